"""Which columns hold the times of single attempts, and in what unit. What is not sure is asked."""

import re
from itertools import pairwise
from statistics import median

from pqshake.importing import words
from pqshake.importing.columns import Column, Table, quoted
from pqshake.importing.numbers import is_number, split_unit
from pqshake.importing.options import FACTORS, TIME_UNITS, TIMES, algorithm_columns

# Typical times outside these are more likely to be in another unit than the assumed one.
_PLAUSIBLE = {"ms": (0.5, 100_000.0), "s": (0.0, 10.0)}
_DAY_MS = 86_400_000
_SUMMARY_ROW = re.compile(
    r"mean|average|avg|median|sd|std|stdd?ev|p(5|10|25|50|75|90|95|99[.,]?\d*)|\d\d?th\b.*"
)
_TOTAL_ROW = re.compile(r"(grand |sub)?totals?|sum|min|max|count")


def settle(table: Table) -> None:
    """Give the times their role, group and unit, and add to the table's questions."""
    for number, column in enumerate(table.columns, 1):
        if number > 1 and column.role == "index" and not column.heading and any(column.cells):
            table.questions.append(
                f"column {number} has no heading; name it, or add {table.option('ignore', column)}"
            )
    _refuse_summaries(table)
    is_wide = not table.of(*TIMES) or any(words.is_known_algorithm(e.name) for e in table.of(""))
    if is_wide and not any(each.is_named for each in table.of(*TIMES)):
        _choose_groups(table)
    if table.repeats or any(each.group for each in table.of(*TIMES)):
        for column in table.of("total_ms"):
            column.role = ""  # it belongs to none of the row's attempts
    # The gaps of a time that no row has are no failures.
    absent = [e for e in table.of(*TIMES) if not any(map(is_number, e.cells))]
    if table.of("handshake_ms") and table.of("total_ms") and len(absent) == 1:
        table.note(f"no row has a time under {quoted(absent)}, so that was left out.")
        absent[0].role = "ignore"
    if any(is_number(each.heading) and not each.heading.isdigit() for each in table.of(*TIMES)):
        raise table.refuse("this line has both words and times; correct it, or add a header")
    _ask_about_twins(table)
    _settle_units(table, table.of(*TIMES))
    _ask_for_group(table)


def _refuse_summaries(table: Table) -> None:
    times = table.of(*TIMES) or [e for e in table.of("") if words.is_like_an_algorithm(e.name)]
    others = table.of("", "index")
    if found := [each for each in (*table.of(*TIMES), *others) if _summarises(each, times)]:
        problem = (
            f"the figures under {quoted(found)} summarise attempts, and a report needs the attempts"
            " themselves; import the time of each one (from hyperfine, with --export-json)"
        )
        timed = times or [each for each in others if each.unit in TIME_UNITS]
        if not timed or {*timed} & {*found}:
            raise table.refuse(problem)
        table.questions.append(
            f"{problem}. If each row is one attempt after all, add"
            f" {table.option('ignore', *found)}, or name under column.condition what sets rows"
            " apart"
        )
        for column in found:
            column.role = "ignore"
    for row, cells in enumerate(zip(*(each.cells for each in table.columns), strict=True)):
        first = next(filter(None, cells))
        for text in (first, *(each.cells[row] for each in others)):
            word = text.casefold().rstrip(":")
            if _SUMMARY_ROW.fullmatch(word) or (text is first and _TOTAL_ROW.fullmatch(word)):
                problem = f"'{text}' is a summary and no attempt; remove such rows"
                raise table.sheet.error(table.lines[row], problem)


def _summarises(column: Column, times: list[Column]) -> bool:
    numbers = column.numbers
    if not numbers or column.counts_rows or words.is_known_algorithm(column.name):
        return False
    if words.is_count(column.heading) and not column.is_named:
        return max(numbers) > 1
    # Percentiles under any heading climb to 100% as the times rise.
    climbs = len(numbers) > 3 and all(a < b for a, b in pairwise(numbers)) and column not in times
    is_rank = climbs and (95 <= numbers[-1] <= 100 or 0.95 <= numbers[-1] <= 1)
    rise = any(len(set(e.numbers)) > 1 and e.numbers == sorted(e.numbers) for e in times[:1])
    return words.is_statistic(column.heading) or (is_rank and rise and not column.is_named)


def _choose_groups(table: Table) -> None:
    """Take each column that is named after an algorithm, and ask about those written like one."""
    filled = [each for each in table.of("") if any(each.cells)]
    numeric = [each for each in filled if each.numbers and not each.counts_rows]
    # Nothing but 0 and 1 under a heading such as `hybrid` is a flag.
    sure = [e for e in filled if {*e.numbers} - {0, 1} and words.is_like_an_algorithm(e.name)]
    sure += [e for e in filled if e not in sure and words.is_known_algorithm(e.name)]
    if not sure or table.of("group"):
        return _ask_for_times(table, table.of(*TIMES) or numeric)

    def form(column: Column) -> tuple[object, ...]:
        return column.unit, all(number.is_integer() for number in column.numbers)

    alike = [e for e in numeric if form(e) == form(sure[0]) and not words.is_quantity(e.name)]
    taken = [each for each in filled if each in sure or each in alike]
    if unsure := [each for each in alike if each not in sure]:
        table.questions.append(
            f"{quoted(unsure)} may be a group or another quantity. For a group, add"
            f" {table.option('handshake_ms', *taken)}; otherwise {table.option('ignore', *unsure)}"
        )
    # The merged layout's spacers are empty and have a number for a heading.
    if empty := [e for e in table.of("") if e not in filled and not is_number(e.heading)]:
        table.note(f"no attempts under {quoted(empty)}.")
    for column in table.of(*TIMES):
        column.role = ""
        filled.append(column)
    if left := [each for each in filled if each not in taken]:
        table.note(
            f"not read as times, since they name no group: {quoted(left)}."
            " --set column.handshake_ms=NAME,NAME chooses the columns."
        )
    for column in taken:
        column.role, column.group = "handshake_ms", column.name


def _ask_for_times(table: Table, numeric: list[Column]) -> None:
    timed = [each for each in numeric if each.unit in TIME_UNITS or each.is_curls] or numeric
    if not timed:
        raise table.refuse("no column holds times; name one 'time_ms', or each after its group")
    if table.sheet.has_header:
        chosen = timed[0]
        several = ". Name several as A,B if each is a group, or as FIRST..LAST if they are repeats"
        question = (
            f"no column is known to hold the handshake's time. It may be {quoted(timed)}; say"
            f" which, as in {table.option('handshake_ms', chosen)}{several * (len(timed) > 1)}"
        )
    else:
        chosen = timed[-1]
        question = "the numbers have no header above them. "
        if timed[1:] and table.columns[2:] and table.columns[0].numbers:
            question += "If a row has a loss in percent and then its times, add"
            question += f" --set column.loss=1_pct --set column.handshake_ms=2..{chosen.heading}"
        else:
            ends = (timed[0], chosen) if timed[2:] else (chosen,)
            option = table.option("handshake_ms", *ends, joint="..")
            question += f"Give the times by the number of their column, as in {option}"
        if timed[1:] and "group" not in table.options.factors:
            question += ". If each column is an algorithm instead, add a line with their names"
    table.questions.append(question)
    chosen.role = "handshake_ms"


def _ask_about_twins(table: Table) -> None:
    seen: dict[object, Column] = {}
    for column in table.of(*TIMES, *FACTORS):
        group = column.group and str(algorithm_columns(column.group))
        earlier = seen.setdefault((column.role, group), column)
        if earlier is not column and not (table.repeats and column.role == "handshake_ms"):
            option = table.option("ignore", column) if group else table.option(column.role, earlier)
            table.questions.append(
                f"{quoted([earlier, column])} mean the same; choose, as in {option}"
            )
            return


def _settle_units(table: Table, times: list[Column]) -> None:
    given = table.options.unit
    assumed = "s" if any(each.is_curls and not each.unit for each in table.columns) else "ms"
    bare = [e for e in times if any(is_number(c) and not split_unit(c)[1] for c in e.cells)]
    if (unstated := [each for each in bare if not each.unit]) and not given:
        _check_assumed_unit(table, unstated, assumed)
    for column in times:
        column.unit = column.unit or given or assumed
        if column.unit not in TIME_UNITS:
            raise table.refuse(f"'{column.heading}' is in {column.unit}; name a column of times")
        if TIME_UNITS[given or column.unit] != TIME_UNITS[column.unit]:
            raise table.refuse(f"'{column.heading}' contradicts --set unit; leave that out")
    for column in bare if not table.questions else ():
        if _typical(column) * float(TIME_UNITS[column.unit or assumed]) > _DAY_MS:
            raise table.refuse(
                f"'{column.heading}' holds times of over a day, so it may be a clock; name the"
                " column of durations with --set column.handshake_ms=NAME"
            )


def _typical(column: Column) -> float:
    return median([number for number in column.numbers if number > 0] or [0])


def _check_assumed_unit(table: Table, bare: list[Column], unit: str) -> None:
    name = {"ms": "milliseconds", "s": "seconds"}[unit]
    typical = max(map(_typical, bare))
    least, most = _PLAUSIBLE[unit]
    if unit == "ms" and all(re.fullmatch(r"\d[.,]\d{6}", c) for c in bare[0].cells if is_number(c)):
        least = 1.0  # as curl writes seconds
    is_whole = all(number.is_integer() for each in bare for number in each.numbers)
    if typical and (not least <= typical < most or (unit == "s" and is_whole)):
        table.questions.append(
            f"no unit is given for {quoted(bare)}, and a typical time of {typical:g} is unlikely to"
            f" be in {name}; say which with --set unit=s, unit=ms, unit=us or unit=ns"
        )
    why = ", as curl writes them" if unit == "s" else ""
    table.note(f"times without a unit were read as {name}{why}; --set unit changes that.")


def _ask_for_group(table: Table) -> None:
    said = [each.role for each in table.of("group", "signature") if any(each.cells)]
    if {"group", "signature"} & {*said, *table.options.factors} or table.of(*TIMES)[0].group:
        return
    names = (
        e for e in table.of("", "index") if any(map(words.mentions_an_algorithm, e.cells[:20]))
    )
    option = next((table.option("group", each) for each in names), "--set group=NAME")
    table.questions.append(f"the table does not say what was measured; add {option}")
