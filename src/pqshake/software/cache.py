"""The per-user folder that holds sources, builds and their logs."""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pqshake.common.errors import InputError


class Cancelled(Exception):
    """The work was given up, because other work failed or the user interrupted it."""


def root() -> Path:
    """Return the cache's folder, which may not exist yet."""
    if chosen := os.environ.get("PQSHAKE_CACHE"):
        folder = Path(chosen).absolute()
    else:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pqshake"
    if any(separator in str(folder) for separator in ":;"):
        raise InputError(
            f"libraries cannot be loaded from {folder}, which has a colon or a semicolon in it; "
            "set PQSHAKE_CACHE to another folder"
        )
    return folder


def folder(name: str) -> Path:
    """Return a folder of the cache, made if need be."""
    path = root() / name
    path.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def lock(name: str, cancel: threading.Event) -> Iterator[None]:
    """Wait until no other process works on `name`. A process that dies lets go."""
    descriptor = os.open(folder("locks") / name, os.O_RDONLY | os.O_CREAT, 0o644)
    try:
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if cancel.wait(0.2):
                    raise Cancelled from None
        yield
    finally:
        os.close(descriptor)
