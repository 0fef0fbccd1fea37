"""The factors and options of an import, from `--set` or from a column of the file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache

from pqshake.common.errors import InputError, suggest
from pqshake.model import algorithms, units
from pqshake.model.factors import reason
from pqshake.model.labels import as_text
from pqshake.model.network import loss
from pqshake.model.options import Options

Columns = dict[str, object]
Timings = tuple[list[Columns], list[str]]  # a file's attempts, and notes on how they were read

TIMES = ("handshake_ms", "total_ms")

# Milliseconds in each unit of time.
TIME_UNITS = {
    **dict.fromkeys(("ns", "nsec", "nanoseconds"), Decimal("1e-6")),
    **dict.fromkeys(("us", "μs", "usec", "microseconds"), Decimal("1e-3")),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), Decimal(1)),
    **dict.fromkeys(("s", "sec", "secs", "seconds"), Decimal(1000)),
}


@cache
def known_name(find: Callable[[str], algorithms.Algorithm], text: str) -> str | None:
    """Return an algorithm's canonical name, if pqshake has it."""
    try:
        return find(text).name
    except ValueError:
        return None


def _loss(text: str) -> Columns:
    model = loss.parse(text)
    return {"loss": model.text, "loss_pct": 100 * model.mean, "loss_burst": model.burst}


# Other tools measure algorithms and protocols that pqshake lacks, so any name is taken.
FACTORS: dict[str, Callable[[str], Columns]] = {
    "protocol": lambda text: {"protocol": as_text(text.casefold())},
    "group": lambda text: {"group": known_name(algorithms.group, text) or as_text(text)},
    "signature": lambda text: {
        "signature": known_name(algorithms.signature, text) or as_text(text)
    },
    "auth": lambda text: {"auth": units.choice(text, ("server", "mutual"))},
    "stack": lambda text: {"stack": as_text(text)},
    "response": lambda text: {"response_bytes": units.size_bytes(text)},
    "host": lambda text: {"host": as_text(text)},
    "network.delay": lambda text: {"delay_ms": units.milliseconds(text)},
    "network.loss": _loss,
    "network.rate": lambda text: {"rate_kbit": units.kilobits(text)},
}


def algorithm_columns(label: str) -> Columns:
    """Return the factor of a wide table's column: a group, unless it is a known signature."""
    signature = known_name(algorithms.signature, label)
    if signature and not known_name(algorithms.group, label):
        return {"signature": signature}
    return FACTORS["group"](label)


# What each `--set column.KEY` says that a column holds.
_ROLES = (*TIMES, "status", "success", "exit", "condition", "ignore", *FACTORS)
_COLUMNS = {f"column.{role.rpartition('.')[2]}": role for role in _ROLES}
_BASELINES = [f"baseline.{key}" for key in ("protocol", "group", "signature", "auth", "stack")]
_KEYS = (*FACTORS, *_COLUMNS, *_BASELINES, "title", "deadline", "margin", "unit", "decimal")


@dataclass
class ImportOptions:
    """What `--set` says."""

    factors: Columns = field(default_factory=dict)
    baseline: Columns = field(default_factory=dict)
    title: str | None = None
    deadline_ms: float | None = None
    margin: tuple[float, float] = Options().margin  # ms, percent
    unit: str | None = None
    decimal_mark: str | None = None
    columns: dict[str, str] = field(default_factory=dict)  # the heading of each named column

    def take(self, key: str, text: str) -> None:
        """Apply one setting, or raise ValueError."""
        if key not in _KEYS:
            raise ValueError(f"unknown key; {suggest(key, _KEYS)}")
        if not text:
            raise ValueError("it has no value; write KEY=VALUE")
        if key in FACTORS:
            if "," in text and key in ("protocol", "group", "signature"):
                raise ValueError("a file has one value of each factor; import the others apart")
            self.factors |= FACTORS[key](text)
        elif key.startswith("baseline."):
            self.baseline |= FACTORS[key.removeprefix("baseline.")](text)
        elif key in _COLUMNS:
            self.columns[_COLUMNS[key]] = text
        elif key == "title":
            self.title = text
        elif key == "deadline":
            self.deadline_ms = units.milliseconds(text)
            if not self.deadline_ms:
                raise ValueError("no attempt meets a deadline of 0; write it like '10s'")
        elif key == "margin":
            self.margin = Options.model_validate({key: text}).margin
        elif key == "unit":
            self.unit = units.choice(text, tuple(TIME_UNITS))
        else:
            self.decimal_mark = {"point": ".", "comma": ","}[units.choice(text, ("point", "comma"))]


def read_settings(assignments: Iterable[str]) -> ImportOptions:
    """Read `KEY=VALUE` strings, or raise InputError."""
    settings = ImportOptions()
    for assignment in assignments:
        key, _, text = (part.strip() for part in assignment.partition("="))
        key = key.casefold()
        key = f"network.{key}" if f"network.{key}" in FACTORS else key
        try:
            settings.take(key, text)
        except ValueError as error:
            raise InputError(f"--set {key}: {reason(error)}") from error
    return settings
