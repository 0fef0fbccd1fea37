"""A results directory as Python values."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pqshake.common.errors import InputError, suggest
from pqshake.importing.trials import readable_trials
from pqshake.model.labels import as_written
from pqshake.store import record, results
from pqshake.store.report_files import REPORT_FILE
from pqshake.store.schema import RunRecord

Value = str | int | float | bool | None
Table = list[dict[str, Value]]

# These hold names and sentences, even where all of them look like numbers.
_TEXT_COLUMNS = {
    *("label", "arm", "host", "client", "server", "group", "signature", "pattern", "error", "text"),
    *("negotiated_group", "negotiated_signature", "trace", "topology"),
}
_TRUTH = {"true": True, "false": False}
_READERS: list[tuple[re.Pattern[str], Callable[[str], Value]]] = [
    (re.compile(r"-?\d{1,19}"), int),
    (re.compile(r"-?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf)", re.IGNORECASE), float),
    (re.compile("true|false", re.IGNORECASE), lambda text: _TRUTH[text.casefold()]),
]


@dataclass(frozen=True)
class Results:
    """What a run, an import or a capture left in a directory. Each call reads the files anew."""

    path: Path

    @property
    def record(self) -> RunRecord:
        """The contents of `run.json`."""
        return record.read(self.path)

    @property
    def complete(self) -> bool:
        """Whether every planned trial has its row."""
        return self.record["complete"]

    @property
    def report(self) -> Path | None:
        """The report's page, if one has been rendered."""
        page = self.path / REPORT_FILE
        return page if page.exists() else None

    def trials(self) -> Table:
        """Return the rows of `trials.csv`, with numbers as numbers and None for an empty value."""
        return _typed(self._rows())

    def _rows(self) -> Iterator[Mapping[str, str]]:
        with TemporaryDirectory(prefix="pqshake-") as scratch:
            copy = Path(scratch, results.TRIALS_FILE)
            yield from results.read_rows(
                readable_trials(self.path, copy, complete=self.complete).parent
            )

    def statuses(self) -> dict[str, int]:
        """Return how many samples ended in each way."""
        return dict(Counter(row["status"] for row in self._rows() if row["role"] == "sample"))

    def tables(self) -> list[str]:
        """Return the names of the report's tables."""
        return sorted(path.stem for path in self.path.glob("tables/*.csv"))

    def table(self, name: str) -> Table:
        """Return one of the report's tables, such as "verdict" or "summary"."""
        name = name.removesuffix(".csv")
        if not self.tables():
            raise InputError(
                f"{self.path} has no report of its present data; make one with api.report"
            )
        if name not in self.tables():
            raise InputError(f"the report has no table '{name}'; {suggest(name, self.tables())}")
        with (self.path / "tables" / f"{name}.csv").open(encoding="utf-8-sig", newline="") as file:
            return _typed(csv.DictReader(file))


def _typed(rows: Iterable[Mapping[str, str]]) -> Table:
    """Give each column the first type that all its values have."""
    texts = list(rows)
    readers = {name: _reader(name, {row[name] for row in texts}) for name in next(iter(texts), ())}
    return [
        {name: read(row[name]) if row[name] else None for name, read in readers.items()}
        for row in texts
    ]


def _reader(column: str, texts: set[str]) -> Callable[[str], Value]:
    texts = set(filter(None, texts))
    fitting = (read for form, read in _READERS if all(map(form.fullmatch, texts)))
    read = as_written if column in _TEXT_COLUMNS else next(fitting, as_written)
    return float if read is int and column.endswith(("_ms", "_s", "_pct")) else read
