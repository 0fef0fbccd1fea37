"""The attempts in a table whose columns have their roles."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any

from pqshake.importing import layout, outcomes, words
from pqshake.importing.columns import LINES_LIMIT, OUTCOMES, Column, Table, quoted
from pqshake.importing.numbers import is_number, read_number, split_unit
from pqshake.importing.options import (
    FACTORS,
    TIME_UNITS,
    TIMES,
    Columns,
    ImportOptions,
    Timings,
    algorithm_columns,
)
from pqshake.importing.sheet import FAILURES, TIMEOUTS, Sheet
from pqshake.model.labels import as_text

_MOST_CONDITIONS = 50
_MOST_LEVELS = 1000
_COARSEST_TICKS = 2  # a clock that gives this few for one handshake may give none for another

_Series = tuple[list[Column], Sequence[int]]  # the columns of an attempt's times, and the rows


def read_table(sheet: Sheet, settings: ImportOptions) -> Timings:
    """Read a wide or a long table, or raise InputError."""
    table = Table(sheet, settings)
    if {"trial", "role", "solo_of"} <= set(sheet.header):
        raise table.refuse("this is a trials.csv already; give its directory to `pqshake report`")
    layout.settle(table)
    said = outcomes.read(table)
    factors = _factors(table, said)
    times = table.of(*TIMES)
    if table.questions:
        if table.mark is None:  # that may be one more
            table.read(times[0], partial(_time, mark=None))
        raise table.refuse()
    if not times[0].group:
        _note_doubts(table, factors)
    if not (table.repeats or times[0].group):
        return _attempts(table, [(times, range(len(said)))], factors, said), table.notes
    if len(times) * len(table.lines) > LINES_LIMIT:
        raise table.refuse(f"the limit is {LINES_LIMIT:,} attempts; import the table in parts")
    if times[1:] and set(said) - {"ok", ""}:
        ends = table.of(*OUTCOMES)
        raise table.refuse(
            f"{quoted(ends)} cannot say which of a row's attempts failed; write NA in place of"
            f" each failed attempt's time, and add {table.option('ignore', *ends)}"
        )
    return _attempts(table, _series(table, times), factors, said), table.notes


def _factors(table: Table, said: list[str]) -> list[Columns]:
    def factor(text: str, column: Column) -> Columns:
        if not text:
            if column.role != "network.rate":
                raise ValueError("it is empty; repeat the value on every row")
            return {}
        if not (column.role.startswith("network.") and is_number(text)):
            return FACTORS[column.role](text)
        digits, unit = split_unit(text)
        number = read_number(digits, table.mark)
        try:
            return FACTORS[column.role](f"{number:f}{unit or column.unit or ''}")
        except ValueError as error:
            usual = {"network.loss": "_pct", "network.delay": "_ms"}.get(column.role, "_mbit")
            remedy = f", or give its unit, as in {table.option(column.role, column, unit=usual)}"
            raise ValueError(f"{error}{'' if unit or column.unit else remedy}") from error

    rows: list[Columns] = [{} for _ in table.lines]
    for column in table.of(*FACTORS, "condition"):
        if len(set(column.cells)) > _MOST_LEVELS:
            raise table.refuse(
                f"'{column.heading}' has over {_MOST_LEVELS:,} values, which is too many for a"
                f" factor; if it is a measurement, add {table.option('ignore', column)}"
            )
        if column.role in FACTORS and any(column.cells):
            for row, found in zip(rows, table.read(column, factor), strict=True):
                row |= found
    if conditions := _conditions(table, said):
        for row, *cells in zip(rows, *(each.cells for each in conditions), strict=True):
            pairs = zip(conditions, cells, strict=True)
            texts = (f"{each.heading} {text}" if is_number(text) else text for each, text in pairs)
            row["condition"] = as_text(", ".join(texts))
    return rows


def _conditions(table: Table, said: list[str]) -> list[Column]:
    """Return the columns in which rows differ by a few words or a setting, or as `--set` says."""
    found = []
    for column in table.of(""):
        values = set(column.cells)
        is_few = 1 < len(values) <= min(_MOST_CONDITIONS, len(said) / 2) and all(values)
        if is_few and (words.is_setting(column.heading) or not any(map(is_number, values))):
            found.append(column)
    ended_well = [end in ("ok", "") for end in said]
    if doubtful := [e for e in found if {*compress(e.cells, ended_well)} != {*e.cells}]:
        table.questions.append(
            f"some values under {quoted(doubtful)} have only failures, so they may describe the"
            f" outcome. If so, add {table.option('ignore', *doubtful)}; if they set rows apart,"
            " name them under column.condition"
        )
    for column in found:
        column.role = "condition"
    if found:
        table.note(
            f"rows that differ in {quoted(found)} are kept apart; --set column.ignore pools them."
        )
    return table.of("condition")


def _note_doubts(table: Table, factors: list[Columns]) -> None:
    times = table.of(*TIMES)
    lookups = [
        each for each in table.of("") if each.is_curls and "lookup" in each.heading.casefold()
    ]
    if lookups and all(each.is_curls or not each.is_named for each in times):
        lookups[0].role, lookups[0].unit = "lookup", lookups[0].unit or times[0].unit
        table.note(f"'{lookups[0].heading}' was subtracted, since pqshake never times DNS.")
    if unused := table.of(""):
        table.note(
            f"not used, so rows that differ only there are pooled: {quoted(unused)}."
            " --set column.condition=NAME keeps them apart."
        )
    if not table.of("handshake_ms"):
        table.note("no column is known as the handshake's; --set column.handshake_ms names it.")
    if factors[1:] and not table.repeats and max(Counter(map(str, factors)).values()) == 1:
        table.note("each cell has one row. If its time is a mean, it is no single attempt.")


def _time(text: str, column: Column, *, mark: str | None) -> float | str:
    """Return milliseconds, or the outcome that stands in their place."""
    if text.casefold() in TIMEOUTS:
        return "timeout"
    if not text or text.casefold() in FAILURES:
        return "failed"
    digits, unit = split_unit(text)
    unit = unit.casefold() or column.unit or "ms"
    if unit not in TIME_UNITS or not is_number(text):
        raise ValueError(f"'{text[:40]}' is no time; write a number, or NA for a failure")
    if (number := read_number(digits, mark)) < 0:
        raise ValueError(f"'{text}' is negative; write NA for a failure")
    return float(number * TIME_UNITS[unit])


def _size(text: str, _: Column, *, mark: str | None) -> float | None:
    return float(read_number(text, mark)) if text and text.casefold() not in FAILURES else None


def _attempts(
    table: Table, series: list[_Series], factors: list[Columns], said: list[str]
) -> list[Columns]:
    time, size = partial(_time, mark=table.mark), partial(_size, mark=table.mark)
    lookups = table.read(table.of("lookup")[0], time) if table.of("lookup") else [0.0] * len(said)
    byte_columns = table.of("bytes_total", "bytes_up", "bytes_down")
    codes = table.of("http")[0].cells if table.of("http") else [""] * len(said)
    attempts, zeros, reused = [], [], []
    for times, rows in series:
        read = {each.role: table.read(each, time) for each in times}
        sizes = {e.role: table.read(e, size) for e in byte_columns if e.group == times[0].group}
        group = algorithm_columns(times[0].group) if times[0].group else {}
        for row in rows:
            ms = {role: values[row] for role, values in read.items()}
            was_answered = said[row] == "ok" or re.fullmatch(r"[1-5]\d\d", codes[row])
            if was_answered and ms.get("handshake_ms", ms.get("total_ms")) == 0:
                reused.append(table.lines[row])
                continue
            if said[row] in ("", "ok") and 0 in ms.values():
                zeros.append(table.lines[row])
            outcome = _ending(said[row], ms, lookups[row])
            if any(outcome.get(role, 1) <= 0 for role in TIMES):
                option = table.option("ignore", *table.of("lookup"))
                problem = f"the name's lookup ends after the handshake; add {option}"
                raise table.sheet.error(table.lines[row], problem)
            attempts.append(factors[row] | group | outcome | {k: v[row] for k, v in sizes.items()})
    if zeros:
        table.note(f"a time of zero was counted as a failure, on {_lines(zeros)}.")
    if reused:
        _explain_reused(table, reused, attempts)
    return attempts


def _series(table: Table, times: list[Column]) -> list[_Series]:
    """Empty cells at the end of a group's column, or of a row of repeats, are no attempts."""
    runs = [each.cells for each in times]
    runs = [*zip(*runs, strict=True)] if table.repeats else runs
    lengths = [max((n for n, text in enumerate(cells, 1) if text), default=0) for cells in runs]
    if not any(lengths):
        raise table.refuse(f"there is no time under {quoted(times)}")
    if gaps := sum(cells[:length].count("") for cells, length in zip(runs, lengths, strict=True)):
        table.note(f"{gaps} empty cells between times were counted as failures.")
    if min(lengths) < max(lengths):
        table.note(
            f"the {'rows' if table.repeats else 'columns'} hold from {min(lengths)} to"
            f" {max(lengths)} attempts. If the tool left out its failures, every estimate here is"
            " too good."
        )
    if not table.repeats:
        return [([each], range(length)) for each, length in zip(times, lengths, strict=True)]
    return [
        ([each], [row for row, length in enumerate(lengths) if place < length])
        for place, each in enumerate(times)
    ]


def _ending(said: str, ms: dict[str, float | str], lookup: float | str) -> dict[str, Any]:
    if said in ("failed", "timeout"):
        # A tool that gives up records how long it waited, which is no handshake time.
        return {"status": said, "error": None}
    ms = {role: value or "failed" for role, value in ms.items()}
    status = next((value for value in ms.values() if isinstance(value, str)), "ok")
    start = 0.0 if isinstance(lookup, str) else lookup
    reached = {role: round(end - start, 9) for role, end in ms.items() if not isinstance(end, str)}
    if "handshake_ms" in ms.keys() - reached.keys():
        reached = {}
    error = "the file gives no time" if status == "failed" else None
    return {"status": status, "error": error, **reached}


def _lines(numbers: list[int]) -> str:
    lines = sorted(set(numbers))
    more = f" and {len(lines) - 5:,} more" if lines[5:] else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:5]))}{more}"


def _explain_reused(table: Table, lines: list[int], attempts: list[Columns]) -> None:
    """A request that succeeds with no handshake reuses a connection, unless the clock is coarse."""
    times = [number for each in table.of("handshake_ms") for number in each.numbers]
    is_coarse = all(map(float.is_integer, times)) and any(0 < n <= _COARSEST_TICKS for n in times)
    if is_coarse or not any(each.get("handshake_ms") for each in attempts):
        raise table.sheet.error(
            lines[0],
            "the attempt succeeded in a time of zero, and no other shows whether it reused a"
            " connection or the clock is too coarse; measure new connections with a finer clock",
        )
    table.note(
        f"{len(lines):,} requests reused a connection and were left out: they were answered with a"
        f" handshake time of zero, on {_lines(lines)}."
    )
