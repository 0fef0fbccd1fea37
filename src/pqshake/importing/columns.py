"""A table's columns, each with the role that `--set` or its heading gives it."""

import re
import shlex
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

from pqshake.common.errors import InputError, suggest
from pqshake.importing import numbers, words
from pqshake.importing.options import FACTORS, TIME_UNITS, TIMES, ImportOptions
from pqshake.importing.sheet import COLUMNS_LIMIT, Sheet

T = TypeVar("T")

OUTCOMES = ("status", "success", "exit", "http", "error", "timeout")
LINES_LIMIT = 5_000_000
CELLS_LIMIT = 20_000_000
_SAMPLE = 2000
_MOST_QUOTED = 8
_LONGEST_NAME = 200
_UNITS = "|".join((*TIME_UNITS, "%|pct|percent|[km]bit(?:/s)?|[km]bps"))
_WITH_UNIT = re.compile(rf"(.*?)(?: in |[ _/,]*[ _/(\[])({_UNITS})[)\]]?", re.IGNORECASE)
_TIME_OF = re.compile(r"(.+?)[ _](?:handshake[ _])?(?:time|latency|duration)", re.IGNORECASE)
_BYTES_OF = re.compile(r"(.+?)[ _(\[]+bytes(?:[ _](\w+))?[)\]]?", re.IGNORECASE)


def _name_and_unit(text: str) -> tuple[str, str | None]:
    name = text.removeprefix("# ")[:_LONGEST_NAME]
    if match := _WITH_UNIT.fullmatch(name):
        return match[1], re.sub("pct|percent", "%", match[2].casefold())
    return name, words.bare(name) if words.bare(name) in TIME_UNITS else None


class Column:
    """`role` is one of words.ROLES, "condition", "index", "ignore", or "" if it is not known."""

    def __init__(self, heading: str, cells: Sequence[str]) -> None:
        self.heading, self.cells = heading, cells
        self.name, self.unit = _name_and_unit(heading)
        self.is_named = False  # by --set
        self.is_curls = bool(words.CURL.fullmatch(words.bare(self.name)))
        self.role = words.ROLES.get(words.bare(self.name), "")
        self.group = ""  # that its times or bytes belong to, in a wide table
        # `kem_ms` is the time of an operation, and no algorithm's name.
        if self.role in FACTORS.keys() - {"network.delay"} and self.unit in TIME_UNITS:
            self.role = ""
        elif not self.role and words.INDEX.fullmatch(words.bare(self.name)):
            self.role = "index"
        elif not self.role and (match := _BYTES_OF.fullmatch(self.name)):
            self.role = words.ROLES.get(words.bare(f"bytes{match[2] or ''}"), "ignore")
            self.group = match[1]
        if match := _TIME_OF.fullmatch(self.name):
            self.name = match[1]

    @cached_property
    def numbers(self) -> list[float]:
        """The numbers in its first rows, without their units."""
        digits = [numbers.split_unit(c)[0] for c in self.cells[:_SAMPLE] if numbers.is_number(c)]
        mark = numbers.find_decimal_mark(digits, "") or "."
        return [float(numbers.read_number(each, mark)) for each in digits]

    @property
    def counts_rows(self) -> bool:
        """Whether it numbers the rows, perhaps anew for each algorithm."""
        first = self.numbers[:1]
        steps = all(b in (a, a + 1, *first) for a, b in pairwise(self.numbers))
        is_whole = all(map(str.isdigit, self.cells[:_SAMPLE]))
        return first in ([0], [1]) and len(set(self.numbers)) > 1 and steps and is_whole


def quoted(columns: Sequence[Column]) -> str:
    """Name some columns in a message."""
    names = ", ".join(f"'{each.heading}'" for each in columns[:_MOST_QUOTED])
    more = len(columns) - _MOST_QUOTED
    return f"{names} and {more} more" if more > 0 else names


class Table:
    """The columns of one file, the notes on how they were read, and the questions left open."""

    def __init__(self, sheet: Sheet, options: ImportOptions) -> None:
        self.sheet, self.options = sheet, options
        self.notes: list[str] = []
        self.questions: list[str] = []
        self.repeats = False  # whether a row has several attempts of one group
        lines, width = sheet.text.count("\n"), len(sheet.header)
        named = sum(not each.isdigit() for each in sheet.header if each)
        if lines > LINES_LIMIT or lines * width > CELLS_LIMIT or named > COLUMNS_LIMIT:
            raise InputError(
                f"{sheet.path} is above the limit of {LINES_LIMIT:,} lines, {COLUMNS_LIMIT:,}"
                f" columns or {CELLS_LIMIT:,} cells; remove some columns, or import it in parts"
            )
        if not (rows := list(sheet.rows())):
            raise self.refuse("there is no attempt under the header")
        self.lines = [number for number, _ in rows]
        self.columns = [*map(Column, sheet.header, zip(*(cells for _, cells in rows), strict=True))]
        for role, names in options.columns.items():
            self._name(role, names)
        is_said = bool(self.of("handshake_ms")) or "handshake_ms" in options.columns
        for column in self.of("vague"):
            # Beside another time, `latency` may as well be the network's.
            has_rival = any(each.unit in TIME_UNITS for each in self.of(""))
            is_unsure = has_rival and words.is_setting(column.heading)
            column.role = "" if is_said or is_unsure else "handshake_ms"

    def _name(self, role: str, names: str) -> None:
        """Give a role to the columns that `--set column.…` names, in place of any that had it."""
        found = self._find(role, names)
        for column in self.of(*(OUTCOMES if role == "status" else [role])):
            if not column.is_named and role != "ignore" and column not in found:
                column.role = "ignore" if role == "status" else ""
        for column in found:
            if column.is_named:
                raise self.refuse(
                    f"--set names '{column.heading}' for two columns; give each its own"
                )
            column.role = column.role if role == "status" and column.role in OUTCOMES else role
            column.is_named = True
            column.group = column.name if role in TIMES and found[1:] and not self.repeats else ""

    def _find(self, role: str, names: str) -> list[Column]:
        if names in self.sheet.header or role not in ("handshake_ms", "condition", "ignore"):
            return [self._one(role, names)]
        if ".." not in names:
            return [self._one(role, name) for name in names.split(",")]
        self.repeats |= role == "handshake_ms"
        first, last = sorted(self.columns.index(self._one(role, e)) for e in names.split("..", 1))
        return self.columns[first : last + 1]

    def _one(self, role: str, text: str) -> Column:
        """Find a column by its heading or its number, either of which may add the unit."""
        name, unit = _name_and_unit(text.strip())
        headed = [each for each in self.columns if each.heading]
        found = (
            [each for each in headed if each.heading == text.strip()]
            or [each for each in headed if words.bare(each.heading) == words.bare(text)]
            or [each for each in headed if words.bare(each.name) == words.bare(name)]
            or [each for number, each in enumerate(self.columns, 1) if str(number) == name]
        )
        option = f"--set column.{role.rpartition('.')[2]}"
        if not found:
            nearest = suggest(text, self.sheet.header)
            raise self.refuse(f"{option}: there is no column '{text}'; {nearest}")
        if found[1:]:
            raise self.refuse(f"{option}: several columns are called '{text}'; give its number")
        found[0].unit = found[0].unit or unit
        return found[0]

    def of(self, *roles: str) -> list[Column]:
        """Return the columns with some roles."""
        return [column for column in self.columns if column.role in roles]

    def option(self, role: str, *columns: Column, joint: str = ",", unit: str = "") -> str:
        """Return the words to type that give a role to these columns."""
        if role in ("ignore", "condition"):  # the option takes the place of an earlier one
            columns = (*(e for e in self.of(role) if e.is_named and e not in columns), *columns)

        def spelt(column: Column) -> str:
            is_plain = self.sheet.header.count(column.heading) == 1 and "," not in column.heading
            return (is_plain and column.heading) or str(self.columns.index(column) + 1)

        value = joint.join(map(spelt, columns)) + unit
        return "--set " + shlex.quote(f"column.{role.rpartition('.')[2]}={value}")

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark, as `find_decimal_mark` gives it."""
        cells = {cell for column in self.of("", *TIMES, *FACTORS) for cell in column.cells}
        return self.options.decimal_mark or numbers.find_decimal_mark(cells, self.sheet.delimiter)

    def note(self, text: str) -> None:
        """Tell the user, and the report's reader, about something that was assumed."""
        self.notes.append(f"{self.sheet.path.name}: {text}")

    def refuse(self, *problems: str) -> InputError:
        """Return an error that asks every open question, so that one more try is enough."""
        text = ".\nAlso, ".join((*self.questions, *problems))
        return self.sheet.error(self.sheet.header_line, text)

    def read(self, column: Column, read: Callable[[str, Column], T]) -> list[T]:
        """Read a column's cells, or raise an InputError that names the place."""
        known: dict[str, T] = {}
        for line, text in zip(self.lines, column.cells, strict=True):
            try:
                if text not in known:
                    known[text] = read(text, column)
            except ValueError as error:
                problem = str(error)
                if isinstance(error, numbers.AmbiguousError):
                    problem += "; say which with --set decimal=point or --set decimal=comma"
                problem = ".\nAlso, ".join((problem, *self.questions))
                raise self.sheet.error(line, problem, column.heading) from error
        return [known[text] for text in column.cells]
