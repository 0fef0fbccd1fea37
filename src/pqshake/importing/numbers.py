"""Numbers as spreadsheets write them: `1234.5`, `1,234.5`, `1.234,5`, `1 234,5`."""

import re
from collections.abc import Iterable
from decimal import Decimal

_DIGITS = r"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} '\u2019][0-9]{{3}})+)"
_FORM = rf"[+-]?(?:{_DIGITS}(?:[{{mark}}][0-9]*)?|[{{mark}}][0-9]+)(?:[eE][+-]?[0-9]{{{{1,2}}}})?"

# What a number looks like under each decimal mark. `1,234` fits both.
_FORMS = {
    ".": re.compile(_FORM.format(mark=".", group=",")),
    ",": re.compile(_FORM.format(mark=",", group=".")),
}
_PLAIN = re.compile(r"[0-9]{1,30}(\.[0-9]{1,29})?")
_LONGEST = 60
_QUANTITY = re.compile(r"([+-]?[0-9.,][0-9.,'\u2019 ]*?(?:[eE][+-]?[0-9]+)?) ?([a-zA-Zμ%/]*)")


def split_unit(text: str) -> tuple[str, str]:
    """Split `2.5 ms` into its number and its unit. Anything else comes back whole."""
    match = len(text) <= _LONGEST and _QUANTITY.fullmatch(text)
    return (match[1], match[2]) if match else (text, "")


def _marks(text: str) -> list[str]:
    return [mark for mark, form in _FORMS.items() if len(text) <= _LONGEST and form.fullmatch(text)]


def is_number(text: str) -> bool:
    """Whether the text is a number under either decimal mark, with or without a unit."""
    return bool(_PLAIN.fullmatch(text) or _marks(split_unit(text)[0]))


def find_decimal_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """Return the decimal mark that the numbers show, or None if they show both or neither."""
    fitting = (_marks(split_unit(cell)[0]) for cell in cells)
    shown = {marks[0] for marks in fitting if len(marks) == 1}
    if len(shown) == 1:
        return shown.pop()
    # Only a file that is split at commas, or not at all, is sure to come from a point's locale.
    return "" if not shown and delimiter != ";" else None


def read_number(text: str, mark: str | None) -> Decimal:
    """Read a number, or raise ValueError. `mark` is from `find_decimal_mark`."""
    if mark != "," and _PLAIN.fullmatch(text) and (mark is not None or "." not in text):
        return Decimal(text)
    readings = {
        each: Decimal(re.sub(rf"[^0-9eE+\-{each}]", "", text).replace(",", "."))
        for each in _marks(text)
    }
    if not readings:
        raise ValueError(f"'{text[:40]}' is no number; correct it")
    if len(set(readings.values())) == 1:
        return next(iter(readings.values()))
    if mark == "" and "," not in text:
        return readings["."]
    if not mark:
        raise AmbiguousError(f"'{text}' may be {readings['.']} or {readings[',']}")
    return readings[mark]


class AmbiguousError(ValueError):
    """A separator could be a decimal mark or one between thousands."""
