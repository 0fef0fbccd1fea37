"""The results directory: `run.json` and `trials.csv`. docs/results.md describes the format."""

import csv
import fcntl
import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from pqshake.common.errors import InputError, RunError
from pqshake.model import units
from pqshake.model.columns import COLUMNS
from pqshake.store import upgrade
from pqshake.store.capture import CAPTURE_FILE, KEYS_FILE
from pqshake.store.upgrade import FORMAT_VERSION

RUN_FILE = "run.json"
TRIALS_FILE = "trials.csv"
EXPERIMENT_FILE, INPUTS_FOLDER = "experiment.toml", "inputs"
_DEPTH_LIMIT = 40  # a record has about six levels

csv.field_size_limit(1 << 24)  # `pattern_gaps` has a word for each packet

_NEEDED_COLUMNS = {"trial", "block", "role", "status", "error", "handshake_ms", "total_ms"}

Row = Mapping[str, object]


def cell_text(value: object) -> str:
    """Write a value as it stands in `trials.csv`."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return units.number(value)
    return " ".join(str(value).splitlines())


def _line(values: Iterable[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(map(cell_text, values))
    return text.getvalue().encode(errors="replace")


@contextmanager
def writing(directory: Path) -> Iterator[None]:
    """Turn a failure to write into a RunError."""
    try:
        yield
    except OSError as error:
        raise RunError(
            f"cannot write to {directory}: {error.strerror}. What is there is intact; make room"
            " or choose another --out."
        ) from error


def read_run(directory: Path) -> dict[str, Any]:
    """Read a results directory's `run.json`."""
    path = directory / RUN_FILE
    try:
        run = json.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(
            f"{directory} has no {RUN_FILE}; name a directory that pqshake wrote"
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a run's record; restore it") from None
    if _depth(run) > _DEPTH_LIMIT:
        raise InputError(f"{path} is nested over {_DEPTH_LIMIT} levels deep; restore it")
    if not isinstance(run, dict) or not isinstance(run.get("format_version"), int):
        raise InputError(f"{path} has no format_version; name a directory that pqshake wrote")
    if run["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} has format {run['format_version']}; upgrade pqshake to read it")
    return upgrade.record(run)


def _depth(document: object) -> int:
    depth, level = 0, [document]
    while level := [each for each in level if isinstance(each, dict | list)]:
        depth += 1
        level = [x for each in level for x in (each.values() if isinstance(each, dict) else each)]
    return depth


def write_run(directory: Path, run: Mapping[str, Any]) -> None:
    """Replace `run.json` in one step, so that it is never half written."""
    draft = directory / f".{RUN_FILE}"
    with writing(directory):
        # The bytes of a file's name that are no text become JSON's escapes, and so read back.
        with draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
            json.dump({"format_version": FORMAT_VERSION, **run}, file, indent=1, ensure_ascii=False)
            file.write("\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(directory / RUN_FILE)


def read_rows(directory: Path) -> Iterator[dict[str, str]]:
    """Read the whole lines of `trials.csv`, one at a time."""
    path = directory / TRIALS_FILE
    try:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            whole = csv.DictReader(line for line in file if line.endswith("\n"))
            yield from map(upgrade.row, whole)
    except (OSError, csv.Error) as error:
        raise InputError(f"cannot read {path}: {error}") from error


def refuse_occupied(directory: Path) -> None:
    """Raise InputError unless new results can go there without replacing anything."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file; give --out a new directory")
    for name in (RUN_FILE, TRIALS_FILE):
        if (directory / name).exists() and (directory / name).stat().st_size:
            raise InputError(f"{directory} already holds {name}; give --out a new directory")


def refuse_unwritable(directory: Path) -> None:
    """Raise InputError unless a directory can be written to, or made."""
    existing = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"{existing} is a file; give --out a directory")
    if not os.access(existing, os.W_OK):
        raise InputError(f"cannot write to {existing}; give --out a directory that you can")


def refuse_in_use(directory: Path) -> None:
    """Raise InputError if a run is writing to a directory."""
    with suppress(FileNotFoundError), (directory / TRIALS_FILE).open("rb") as file:
        _lock(file, directory)


def _lock(file: IO[bytes], directory: Path) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise InputError(
            f"another run is writing to {directory}; wait for it, or choose another --out"
        ) from None


def write_results(directory: Path, run: Mapping[str, Any], rows: Iterable[Row]) -> None:
    """Write a finished results directory in one go. It never overwrites one."""
    refuse_occupied(directory)
    rows = list(rows)
    columns = list(dict.fromkeys([*COLUMNS, *(key for row in rows for key in row)]))
    with TrialLog(directory) as log:
        log.begin(columns)
        for row in rows:
            log.append(row)
        write_run(directory, run)


def give_to_caller(path: Path) -> None:
    """Under sudo, make a file, or a directory and its contents, the caller's."""
    if os.geteuid() != 0 or not os.environ.get("SUDO_UID", "").isdigit():
        return
    owner = int(os.environ["SUDO_UID"]), int(os.environ.get("SUDO_GID", -1))
    for each in (path, *path.rglob("*")):
        with suppress(OSError):
            os.chown(each, *owner, follow_symlinks=False)


def claim(directory: Path) -> bool:
    """Create a directory, and say whether it is new."""
    created = [each for each in (directory, *directory.parents) if not each.exists()]
    with writing(directory):
        try:
            directory.mkdir(parents=True)
        except FileExistsError:
            return False
    give_to_caller(created[-1] if created else directory)
    return True


class TrialLog:
    """`trials.csv`, locked and open for appending."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._columns: Sequence[str] = ()
        claim(directory)
        with writing(directory):
            self._file = (directory / TRIALS_FILE).open("a+b", buffering=0)
        _lock(self._file, directory)

    def begin(self, columns: Sequence[str], needed: Iterable[str] = ()) -> None:
        """Write the header, or take the one that is there and cut off a torn last line.

        That one may lack columns, unless they are `needed`.
        """
        self._columns = columns
        with writing(self._directory):
            size = self._file.seek(0, os.SEEK_END)
            tail_start = self._file.seek(max(0, size - (1 << 20)))
            whole = tail_start + self._file.read().rfind(b"\n") + 1
            header = _line(columns)
            if whole:
                first = os.pread(self._file.fileno(), 1 << 16, 0).partition(b"\n")[0]
                self._columns = first.decode(errors="replace").split(",")
            if whole and not {*needed, *_NEEDED_COLUMNS} & set(columns) <= set(
                self._columns
            ) <= set(columns):
                raise InputError(
                    f"the columns of {self._directory / TRIALS_FILE} were changed, so the run"
                    " cannot be resumed; choose another --out"
                )
            self._file.truncate(whole)
        if not whole:
            self._write(header)

    def widen(self, columns: Sequence[str], defaults: Row) -> None:
        """Add the columns that the file lacks. Its rows get the default there, or nothing."""
        all_columns = list(dict.fromkeys([*self._columns, *columns]))
        if len(all_columns) == len(self._columns):
            return
        draft = self._directory / f".{TRIALS_FILE}"
        with writing(self._directory):
            wider = draft.open("a+b", buffering=0)
            _lock(wider, self._directory)
            with draft.open("wb") as new:
                new.write(_line(all_columns))
                rows = ({**defaults, **row} for row in read_rows(self._directory))
                new.writelines(_line(map(row.get, all_columns)) for row in rows)
            os.fsync(wider.fileno())
            draft.replace(self._directory / TRIALS_FILE)
        self._file.close()
        self._file, self._columns = wider, all_columns

    def append(self, row: Row) -> None:
        """Add a row. It is with the operating system when this returns."""
        self._write(_line(row.get(column) for column in self._columns))

    def _write(self, data: bytes) -> None:
        with writing(self._directory):
            while data:
                data = data[self._file.write(data) :]

    def __enter__(self) -> "TrialLog":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
        # The directory may be one like /tmp, which has other owners' files.
        for name in (
            RUN_FILE,
            TRIALS_FILE,
            CAPTURE_FILE,
            KEYS_FILE,
            EXPERIMENT_FILE,
            INPUTS_FOLDER,
        ):
            give_to_caller(self._directory / name)
