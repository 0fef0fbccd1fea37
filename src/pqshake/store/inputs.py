"""A run's experiment file and the files that it names, kept with its results for repeating it."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from pqshake.common import console
from pqshake.model import har, keys
from pqshake.pki import pem
from pqshake.store.results import EXPERIMENT_FILE, INPUTS_FOLDER, writing

_CERTIFICATE_KEYS = ("certificate", "ca", "target_ca")
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z0-9 ]*(PRIVATE|Static) KEY", re.IGNORECASE)
_LARGEST_SCRIPT_BYTES = 1_000_000
_TEXT = re.compile(r"[^\x00-\x08\x0e-\x1f\ufffd]*")
_HEADING = "# `pqshake run FOLDER` repeats this run. Private keys are never stored here.\n\n"


def stored(directory: Path) -> Path | None:
    """Return a directory's experiment file, if a run wrote it."""
    path = directory / EXPERIMENT_FILE
    return path if path.is_file() and _HEADING.strip().encode() in path.read_bytes() else None


def store(directory: Path, experiment: Mapping[str, Any]) -> None:
    """Write an experiment, whose paths are absolute, so that it needs only that directory."""
    is_taken = any((directory / name).exists() for name in (EXPERIMENT_FILE, INPUTS_FOLDER))
    if is_taken and not stored(directory):
        console.warn(
            f"{directory} has an {EXPERIMENT_FILE} or {INPUTS_FOLDER}/ of your own, so the run's"
            " inputs are not copied there."
        )
        return
    with writing(directory):
        document = _Copier(directory).table(experiment)
        text = _HEADING + tomli_w.dumps(document)
        (directory / EXPERIMENT_FILE).write_text(text, encoding="utf-8", errors="replace")


class _Copier:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._copies: dict[Path, str] = {}
        self._files, self._commands = keys.holding("file"), keys.holding("command")

    def table(self, table: Mapping[str, Any]) -> dict[str, Any]:
        # Without its key, a copy of the user's chain runs, which has the same sizes.
        return {name: self._value(name, value) for name, value in table.items() if name != "key"}

    def _value(self, name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self._value(name, each) for each in value]
        if isinstance(value, dict):
            return self.table(value)
        if name in self._commands:
            return shlex.join(map(self._word, shlex.split(value)))
        path = Path(str(value))
        if name not in self._files or not path.is_absolute():
            return value
        if name in _CERTIFICATE_KEYS:
            return self._copy(path, pem.public_text(path).encode())
        if name == "page":  # a HAR file holds cookies and tokens
            return self._copy(path, har.shape_text(har.read(path)).encode())
        return self._copy(path, path.read_bytes())

    def _word(self, word: str) -> str:
        """Of a command's files, scripts and settings are copied. A binary one could be a key."""
        path = Path(word)
        if path.is_absolute() and os.path.isfile(path) and os.access(path, os.R_OK):  # noqa: PTH113
            content = path.read_bytes() if path.stat().st_size <= _LARGEST_SCRIPT_BYTES else b"\0"
            if _TEXT.fullmatch(content.decode(errors="replace")):
                return self._copy(path, content)
        return word

    def _copy(self, path: Path, content: bytes) -> str:
        """Return the name of a file's copy, or its own if it may not be copied."""
        if _PRIVATE_KEY.search(content):
            return str(path)
        if path not in self._copies:
            # A file keeps its name, which labels its rows, so namesakes get folders of their own.
            namesakes = sum(each.name == path.name for each in self._copies)
            copy = Path(INPUTS_FOLDER, str(namesakes + 1) if namesakes else "", path.name)
            (self._directory / copy).parent.mkdir(parents=True, exist_ok=True)
            (self._directory / copy).write_bytes(content)
            (self._directory / copy).chmod(0o755 if os.access(path, os.X_OK) else 0o644)
            self._copies[path] = f"./{copy}"
        return self._copies[path]
