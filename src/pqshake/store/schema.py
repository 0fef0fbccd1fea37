"""The types of `run.json`. docs/results.md says what each entry means."""

from typing import Any, Literal, NotRequired, Required, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

T = TypeVar("T")

# A later release may add entries, and they must survive being read and written by this one.
_OPEN = with_config(ConfigDict(extra="allow"))

# Values by the name of their column, such as an arm's factors and its costs.
Columns = dict[str, Any]


@_OPEN
class FailedCheck(TypedDict):
    """A validity check that failed while the trials ran."""

    check: str
    message: str


@_OPEN
class Calibration(TypedDict):
    """A setting of the links, as it was asked for and as it was measured."""

    network: str
    quantity: str
    requested: int | float
    measured: int | float | None
    ok: bool
    host: NotRequired[str]


@_OPEN
class RecordedStandstill(TypedDict):
    """A time for which a part of the harness stood still."""

    what: str
    start_s: float
    seconds: float
    remade: int  # trials that were made again


@_OPEN
class Extension(TypedDict):
    """Trials that `pqshake resume` added to a finished run."""

    started: str
    changes: list[str]
    first_block: int
    first_trial: int
    solos: list[int]
    cells_in_full: NotRequired[list[int]]  # the new cells, and those that they are compared with
    earlier: dict[str, Any]  # the experiment as it stood before
    earlier_stack: dict[str, dict[str, Any]]


@_OPEN
class RunDesign(TypedDict, total=False):
    """What a report needs to know about the experiment, and what resuming needs of the plan."""

    arm_factors: list[str]
    network_factors: list[str]
    arms: list[Columns]
    baseline: Columns
    protocols: dict[str, dict[str, Any]]
    cause_kinds: list[dict[str, Any]]
    deadline_ms: int | float | None
    samples: int | None
    paired: bool
    ramp: bool
    margin_ms: int | float
    margin_pct: int | float
    report: str
    blocks: int | None
    lanes: int | None
    planned_trials: int
    slower_than_ms: list[float]
    weights: dict[str, float]  # in percent, by preset
    mix_factors: list[str]  # the network's columns that are swept beside the presets
    traffic_per_s: float
    clients_need: list[str]  # for each of `arms`
    budget: list[dict[str, Any]]
    pattern_sets: list[dict[str, Any]]  # see docs/tail.md
    solos: list[int]  # the trials that are repeated alone, in the order of the repeats


@_OPEN
class Facts(TypedDict, total=False):
    """What a job learns while it runs. `record.merge` adds it to the record."""

    wall_s: float
    host: dict[str, Any]
    hosts: list[dict[str, Any]]
    testbed: dict[str, Any]
    topologies: list[dict[str, str]]
    traces: list[dict[str, Any]]
    calibration: list[Calibration]
    noise: dict[str, int | float]
    noise_s: float  # the time that `noise` covers; an interrupted job leaves none
    stalls: list[RecordedStandstill]
    costs: list[Columns]
    cpu_rounds: list[Columns]
    slices: list[Columns]
    warnings: list[FailedCheck]
    notes: list[str]


@_OPEN
class RunRecord(Facts, total=False):
    """The whole of `run.json`."""

    format_version: int
    source: Required[Literal["run", "import", "pcap"]]
    name: Required[str]
    title: Required[str]
    description: str
    pqshake_version: str
    started: str
    complete: Required[bool]
    experiment: dict[str, Any]
    fingerprint: str
    design: Required[RunDesign]
    stack: dict[str, dict[str, Any]]
    programs: dict[str, str]  # a digest of each of the user's programs and their files
    earlier_presets: dict[str, dict[str, str]]  # the settings that presets had, if not today's
    extensions: list[Extension]


_FACTS, _RECORD = TypeAdapter(Facts), TypeAdapter(RunRecord)


def _checked(adapter: TypeAdapter[T], entries: object) -> T:
    try:
        return adapter.validate_python(entries)
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error


def as_facts(entries: object) -> Facts:
    """Return entries as facts, or raise ValueError."""
    return _checked(_FACTS, entries)


def as_record(entries: object) -> RunRecord:
    """Return entries as a record, or raise ValueError."""
    return _checked(_RECORD, entries)
