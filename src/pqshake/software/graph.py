"""What is built from what, as pkgs/components.toml says. That file explains each field."""

import tomllib
from functools import cache
from typing import NotRequired, TypedDict

from pqshake.common.resources import resource


class NativeFiles(TypedDict):
    folder: str
    endings: list[str]


class Entry(TypedDict):
    """The fields that the plain installer reads."""

    need: str
    folder: NotRequired[str]
    reads: NotRequired[list[str]]
    source: NotRequired[str]
    native: NotRequired[NativeFiles]
    inputs: NotRequired[dict[str, str]]
    settings: NotRequired[dict[str, str]]
    slow_family: NotRequired[bool]
    log_lines: NotRequired[int]


@cache
def components() -> dict[str, Entry]:
    """Return every component by its name, each after those that it is built on."""
    return tomllib.loads(resource("pkgs/components.toml").read_text("utf-8"))


def called_for_by(need: str) -> list[str]:
    """Return the names of a need's components. A stack's first one is its library."""
    return [name for name, entry in components().items() if entry["need"] == need]
