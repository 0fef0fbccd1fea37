"""Delimited text as people save it: any delimiter and encoding, with titles and blank rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from statistics import median_low

from pqshake.common import files
from pqshake.common.errors import InputError
from pqshake.importing.numbers import is_number
from pqshake.model import units

LIMIT_BYTES = 10**9
COLUMNS_LIMIT = 2000
_WIDEST_SPREADSHEET = 16_384  # which may save its empty columns too

# What stands in place of a time when the attempt gave none.
FAILURES = {"na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "fail", "failed", "error"}
TIMEOUTS = {"timeout", "timed out", "inf", "+inf", "infinity"}

_SAMPLE_ROWS = 200
_PACKED = {
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "is a workbook; save the sheet as CSV"),
    ".gz": "is compressed; unpack it with gunzip",
}
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\u200b\u200e\u200f\u2060\ufeff]")
_UNIT_ALONE = re.compile(r"[(\[]?(ns|us|μs|ms|s|%|b|bytes|-*)[)\]]?", re.IGNORECASE)

Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Sheet:
    """A table with a header. Its rows are read anew each time, so a large one is never held."""

    path: Path
    text: str
    delimiter: str
    header: list[str]
    header_line: int
    has_header: bool = True  # if not, that line is the first row, and `header` has numbers

    def rows(self) -> Iterator[Line]:
        """Yield each row under the header with its line number, as wide as the header."""
        width = len(self.header)
        unterminated = self.text.count("\n") + 1
        for number, cells in _split(self.path, self.text, self.delimiter):
            is_header = self.has_header and (number == self.header_line or cells == self.header)
            if number < self.header_line or is_header or _is_comment(cells):
                continue
            if any(cells[width:]):
                raise self.error(
                    number,
                    f"{len(cells)} values under {width} headings; if the numbers have decimal"
                    " commas, save the file with semicolons",
                )
            if len(cells) < width and number == unterminated:
                raise self.error(number, "the row is cut short; restore the file, or remove it")
            yield number, cells[:width] + [""] * (width - len(cells))

    def error(self, line: int, problem: str, column: str | None = None) -> InputError:
        """Return an error that names the place."""
        where = f", column '{column}'" if column else ""
        return InputError(f"{self.path}, line {line}{where}: {problem}")


def read_text(path: Path) -> str:
    """Read a text file in any usual encoding, or raise InputError."""
    try:
        return files.read_text(path, LIMIT_BYTES)
    except ValueError as error:
        packed = _PACKED.get(path.suffix.casefold())
        raise InputError(f"{path} {packed}" if packed else str(error)) from error


def read_sheet(path: Path, text: str) -> Sheet:
    """Find the delimiter and the header, or raise InputError."""
    delimiter = _find_delimiter(path, text)
    sample = list(islice(_split(path, text, delimiter), _SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{path} is empty; it needs a header and a row for each attempt")
    named = [sample[0], *(line for line in sample[1:] if not _is_units(line[1]))]
    index, has_header = _find_header(path, named)
    line, header = named[index]
    if not has_header:
        width = max(len(cells) for _, cells in sample)
        return Sheet(path, text, delimiter, [str(n + 1) for n in range(width)], line, False)
    below = next(each for each in sample if each[0] > line)
    if _is_units(below[1]):
        line = below[0]
        header = [_with_unit(*pair) for pair in zip_longest(header, below[1], fillvalue="")]
    return Sheet(path, text, delimiter, header, line)


def _is_units(cells: list[str]) -> bool:
    return all(_UNIT_ALONE.fullmatch(cell) for cell in cells)


def _with_unit(name: str, unit: str) -> str:
    unit = unit.strip("()[]-")
    stated = not unit or re.search(rf"[ _(\[]{unit}[)\]]?$", name)
    return name if stated else f"{name} ({unit})"


def _split(path: Path, text: str, delimiter: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    last = 0
    try:
        for row in reader:
            if len(row) > _WIDEST_SPREADSHEET:
                raise InputError(
                    f"{path}, line {last + 1}: {len(row):,} columns are above the limit of"
                    f" {COLUMNS_LIMIT:,}; give each attempt a row"
                )
            cells = [_tidy(cell) for cell in row]
            if any(cells):
                yield last + 1, cells
            last = reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {last + 1}: {error}; look for an unclosed quote") from error


def plain_text(text: str) -> str:
    """Return text without colour codes, invisible characters and typographic spaces."""
    return units.clean(_INVISIBLE.sub("", text))


def _tidy(cell: str) -> str:
    cell = cell.strip() if cell.isascii() and cell.isprintable() else plain_text(cell)
    # Spreadsheets keep a number as text in these two ways.
    if cell[:1] in ("'", "=") and (kept := re.fullmatch(r"'([0-9.,]+)|=\"(.*)\"", cell)):
        return kept[1] or kept[2]
    return cell


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith(("# ", "```")) or cells[0] == "#"


def _find_delimiter(path: Path, text: str) -> str:
    start = text[:100_000]
    if declared := re.match(r'"?sep=([^\w\n"])"?\n', start):
        return declared[1]
    lines = [line for line in start.split("\n")[:_SAMPLE_ROWS] if line.strip()]
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]
    # Commas come last, since they may be decimal marks.
    for delimiter in "\t;|":
        if 2 * sum(delimiter in line for line in unquoted) > len(lines):
            return delimiter
    commas = [line for line in unquoted if "," in line]
    if commas and not all(re.fullmatch(r"[0-9.]+,[0-9]+", line.strip()) for line in commas):
        return ","
    rows = [cells for _, cells in islice(_split(path, start, " "), _SAMPLE_ROWS)]
    spaced = sum(sum(map(_is_value, cells)) > 1 for cells in rows)
    return " " if 2 * spaced > len(rows) else "\t"


def _is_value(cell: str) -> bool:
    return is_number(cell) or cell.casefold() in FAILURES | TIMEOUTS


def _find_header(path: Path, sample: list[Line]) -> tuple[int, bool]:
    """Return the index of the table's first row, and whether that is a header."""
    rows = [cells for _, cells in sample]
    body = rows[len(rows) // 2 :]
    votes = Counter[int]()
    for cells in body:
        votes.update({i: 1 if _is_value(cell) else -1 for i, cell in enumerate(cells) if cell})
    width = max(median_low(map(len, rows)), len(rows[len(rows) // 2]))
    numeric = {column for column, count in votes.items() if count > 0 and column < width}

    def is_heading(cells: list[str]) -> bool:
        under = [cells[column] for column in numeric if column < len(cells) and cells[column]]
        return 2 * len(under) > len(numeric) and not all(map(_is_value, under))

    def is_data(cells: list[str]) -> bool:
        values = sum(_is_value(cells[column]) for column in numeric if column < len(cells))
        return 2 * values > len(numeric) and (is_number(cells[0]) or not is_heading(cells))

    words_only = [
        n for n, row in enumerate(rows) if is_heading(row) and not any(map(is_number, row))
    ]
    for index, cells in enumerate(rows):
        # A line of a preamble, such as "Samples,500", can look like data.
        is_whole = len(cells) > max(numeric, default=0) and all(map(_is_value, cells))
        if is_data(cells) and (is_whole or index > max(words_only, default=-1)):
            return index, False
        # A title can look like a header, but has the real one close below it.
        below = [row for row in rows[index + 1 : index + 4] if row != cells and is_heading(row)]
        if (
            is_heading(cells)
            and rows[index + 1 :]
            and all(any(map(is_number, row)) for row in below)
        ):
            return index, True
    raise InputError(f"{path} has no header with times under it; it needs a row for each attempt")
