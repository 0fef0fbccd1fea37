"""The names that users give to arms, and how such text stands in a table."""

from pqshake.model import units

_LONGEST = 60
_STARTS_A_FORMULA = ("=", "+", "-", "@")


def read(value: object) -> str:
    """Read a label."""
    label = units.clean(value)
    if len(label) > _LONGEST:
        raise ValueError(f"it has {len(label):,} characters; shorten it to {_LONGEST}")
    if not label.isprintable():
        raise ValueError("it holds a character that cannot be printed; remove that")
    return label


def as_text(text: str) -> str:
    """Return others' text so that a spreadsheet will not run it as a formula."""
    return f"'{text}" if text.startswith(_STARTS_A_FORMULA) else text


def as_written(text: str) -> str:
    """Undo `as_text`."""
    return text[1:] if text[:1] == "'" and text[1:2] in _STARTS_A_FORMULA else text
