"""An experiment, checked and expanded into its cells."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from pqshake.common.errors import InputError, suggest
from pqshake.common.files import printable
from pqshake.model import budget as budgets
from pqshake.model import mix, protocols, provided_names, units
from pqshake.model import settings as written
from pqshake.model import target as targets
from pqshake.model.arm import Arm
from pqshake.model.factors import Reader, Readers, reason
from pqshake.model.keys import key_readers
from pqshake.model.network.link import link_readers
from pqshake.model.network.model import BACKENDS, Network, Transport
from pqshake.model.options import Options
from pqshake.model.settings import Setting, Table, WrittenExperiment

T = TypeVar("T")
Presets = Mapping[str, Mapping[str, str]]  # settings that stand in for those of today's presets

CELLS_LIMIT = 50_000
TRIALS_LIMIT = 100_000_000
_THRESHOLDS_LIMIT = 20
_CPU_ROUNDS_FOR_A_BILL = 20
_PAGE_DEADLINE_MS = 60_000.0
_NETWORK, _BASELINE = "network.", "baseline."


@dataclass(frozen=True)
class Cell:
    """One arm on one network."""

    arm: Arm
    network: Network


@dataclass(frozen=True)
class Experiment:
    """Everything that decides which trials a run makes."""

    name: str
    options: Options
    baseline: Mapping[str, object]  # values of Arm's fields
    cells: Sequence[Cell]
    resolved: Mapping[str, Any]  # as a file without overrides would have it
    notes: Sequence[str] = ()  # for the user: the sweeps that overrides removed
    earlier_presets: Presets = field(default_factory=dict)
    weights: Mapping[str, float] = field(default_factory=dict)  # in percent, by preset
    budget: Mapping[str, budgets.Limit] = field(default_factory=dict)  # by statistic

    @cached_property
    def arms(self) -> list[Arm]:
        """The arms, in the file's order."""
        return list(dict.fromkeys(cell.arm for cell in self.cells))

    @cached_property
    def networks(self) -> list[Network]:
        """The networks, in the file's order."""
        return list(dict.fromkeys(cell.network for cell in self.cells))

    @cached_property
    def paired(self) -> bool:
        """Whether every trial can have link state of its own."""
        return not any(network.shared for network in self.networks)

    @property
    def is_local(self) -> bool:
        """Whether it times operations on this machine, with no network."""
        return self.arms[0].spec.is_local

    @cached_property
    def labelled_settings(self) -> list[str]:
        """The keys of [network] that tell labelled arms apart, such as a larger `initcwnd`.

        An operator chooses these as they choose a certificate, so such an arm is compared with
        the baseline on the same link.
        """
        if not all(arm.label for arm in self.arms):
            return []

        def goes_with_the_label(key: str) -> bool:
            values: dict[str, set[object]] = {}
            for cell in self.cells:
                values.setdefault(cell.arm.label, set()).add(getattr(cell.network.transport, key))
            return len(set(map(frozenset, values.values()))) > 1

        return [key for key in ("initcwnd", "congestion") if goes_with_the_label(key)]

    @cached_property
    def baseline_cells(self) -> list[int]:
        """The places of the cells that others are compared with."""
        return list(dict.fromkeys(self.baseline_of))

    @cached_property
    def baseline_of(self) -> list[int]:
        """For each cell, the first in its network that matches the baseline, or else the first."""
        first: dict[Network, int] = {}
        matching: dict[Network, int] = {}
        for place, network in enumerate(self._compared_on):
            first.setdefault(network, place)
            if self._is_baseline(self.cells[place].arm):
                matching.setdefault(network, place)
        return [matching.get(network, first[network]) for network in self._compared_on]

    @cached_property
    def _compared_on(self) -> list[Network]:
        """Each cell's network, without the settings that belong to its label."""
        usual = {key: getattr(Transport(), key) for key in self.labelled_settings}
        networks = (cell.network for cell in self.cells)
        return [replace(n, transport=n.transport.model_copy(update=usual)) for n in networks]

    def _is_baseline(self, arm: Arm) -> bool:
        return all(getattr(arm, key) == value for key, value in self.baseline.items())

    def references_of(self, place: int) -> set[int]:
        """Return the cells that the report may compare a cell with.

        Among several baselines it takes the nearest, and for a resumed arm the resumed one.
        """
        own, first = self.cells[place].arm, self.baseline_of[place]
        network = self._compared_on[place]
        beside = {i: self.cells[i].arm for i, on in enumerate(self._compared_on) if on == network}

        def differences(one: Arm, other: Arm) -> set[str]:
            theirs = other.columns()
            return {key for key, value in one.columns().items() if value != theirs[key]}

        baselines = [i for i, arm in beside.items() if self.baseline and self._is_baseline(arm)]
        nearest = min(baselines, key=lambda i: len(differences(own, beside[i])), default=first)
        alike = (i for i in beside if differences(beside[i], beside[nearest]) <= {"label", "mode"})
        return {first, nearest, *(i for i in alike if own.resumes and beside[i].mode == own.mode)}

    def samples_of(self, network: Network) -> int:
        """Return how many samples each cell on a network has: every client makes as many."""
        wanted = self.options.samples
        if network.load and self.options.duration:
            wanted = max(1, round(network.load * self.options.duration / 1000))
        return math.ceil(wanted / network.clients) * network.clients


def load(name: str, overrides: written.Overrides = (), *, full: bool = False) -> Experiment:
    """Read an experiment by its built-in name or its path, or raise InputError."""
    path = written.find(name)
    return _build(written.read(path, overrides, full=full), printable(path.stem), path.name)


def restore(run: Mapping[str, Any], overrides: written.Overrides = ()) -> Experiment:
    """Return the experiment that a `run.json` records, or raise InputError."""
    stored = written.from_toml(run["experiment"], Path("run.json"))
    layer = WrittenExperiment(dict(written.assignments(overrides, "run.json")))
    settings = stored.overridden_by(layer) if layer.table else stored
    return _build(settings, run["name"], "run.json", run.get("earlier_presets"))


def repeat(
    run: Mapping[str, Any], file: Path | None, overrides: written.Overrides = ()
) -> Experiment:
    """Return a stored run's experiment: from its own file, which has its inputs, if it has one."""
    if not file:
        return restore(run, overrides)
    return _build(written.read(file, overrides), run["name"], file.name, run.get("earlier_presets"))


def _build(
    settings: WrittenExperiment, name: str, file: str, presets: Presets | None = None
) -> Experiment:
    settings = provided_names.marked_in(settings)
    whole, readers = key_readers()
    fixed = {key: _one(key, each, readers) for key, each in settings.table.items() if key in whole}
    options = {key: value for key, value in fixed.items() if key in Options.model_fields}
    cells = _cells(settings, readers, whole, file, presets or {})
    if "target" in options:
        options["target"] = replace(options["target"], ca=fixed.get("target_ca"))
        cells = _aimed_at_target(cells, settings)
    if "traffic" in options:
        options.setdefault("cpu_rounds", _CPU_ROUNDS_FOR_A_BILL)
    if any(cell.arm.page for cell in cells):
        options.setdefault("deadline", _PAGE_DEADLINE_MS)
    experiment = Experiment(
        name=name,
        options=Options.model_construct(**{"title": name, **options}),
        baseline=_under(_BASELINE, fixed),
        cells=cells,
        resolved=settings.as_toml(),
        notes=settings.notes,
        earlier_presets=presets or {},
        weights=_under(mix.PREFIX, fixed),
        budget=_under(budgets.PREFIX, fixed),
    )
    _check(experiment, settings, file)
    _check_question(experiment, settings, file)
    return experiment


def _under(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return {k.removeprefix(prefix): v for k, v in values.items() if k.startswith(prefix)}


def _aimed_at_target(cells: Sequence[Cell], settings: WrittenExperiment) -> list[Cell]:
    """Refuse what only our own servers and links can do, and default to a low rate."""
    for table in (settings.table, *settings.cases):
        for key, setting in table.items():
            ours = key in Arm.model_fields.keys() - {
                "group",
                "signature",
                "hello",
                "label",
                "stack",
            }
            same = ours and all(getattr(c.arm, key) == getattr(Arm(), key) for c in cells)
            if key.startswith(_NETWORK) or key == "ramp" or (ours and not same):
                raise setting.error("a target is a TLS server on the real network; remove this key")
    return [
        Cell(
            arm
            if "signature" in arm.model_fields_set
            else arm.model_copy(update={"signature": ""}),
            replace(network, load=network.load or targets.DEFAULT_LOAD_PER_S),
        )
        for arm, network in ((cell.arm, cell.network) for cell in cells)
    ]


def _check(experiment: Experiment, settings: WrittenExperiment, file: str) -> None:
    trials = sum(experiment.samples_of(cell.network) for cell in experiment.cells)
    if trials > TRIALS_LIMIT:
        raise InputError(f"{file} has {trials:,} trials; lower samples, to {TRIALS_LIMIT:,} in all")
    if len({arm.spec.is_local for arm in experiment.arms}) > 1:
        local = " and ".join(each.name for each in protocols.specs() if each.is_local)
        raise InputError(f"{file}, protocol: {local} need a file of their own")
    labels = {
        str([network.columns(*ends) for ends in network.pairs]) for network in experiment.networks
    }
    if len(labels) < len(experiment.networks):
        raise InputError(
            f"{file}, network: two networks would look the same in the results; give their trace"
            " or topology files different names, and vary only what the links use"
        )
    options = experiment.options
    if options.duration and not any(network.load for network in experiment.networks):
        raise settings.table["duration"].error("it needs an arrival rate; add load = '100/s'")
    if options.ramp and not (options.duration and all(net.load for net in experiment.networks)):
        raise settings.table["ramp"].error("it needs a list of rates in `load`, and a `duration`")
    if max(options.slower_than, default=0) > options.deadline:
        raise settings.table["slower_than"].error(
            f"no trial is followed beyond the deadline of {units.number(options.deadline)}ms;"
            " raise `deadline`, or choose a shorter time"
        )
    if "target_ca" in settings.table and not options.target:
        raise settings.table["target_ca"].error("it needs a server; add target = 'host:port'")


def _check_question(experiment: Experiment, settings: WrittenExperiment, file: str) -> None:
    """Refuse a baseline's label, weights or a budget that the run could give no answer for."""
    named = [arm.label for arm in experiment.arms if arm.label]
    if (wanted := experiment.baseline.get("label")) and wanted not in named:
        remedy = suggest(str(wanted), named) if named else "give a [[case]] that label"
        raise settings.table["baseline.label"].error(f"no arm has the label '{wanted}'; {remedy}")
    if experiment.weights:
        cells = [(cell.arm, cell.network) for cell in experiment.cells]
        try:
            mix.check(experiment.weights, cells, experiment.labelled_settings)
        except ValueError as error:
            raise InputError(f"{file}, weights: {error}") from error
    if experiment.options.traffic and (why := _why_no_cost(experiment, "cpu")):
        raise settings.table["traffic"].error(why)
    for name in experiment.budget:
        if why := _why_unanswerable(experiment, name):
            raise settings.table[budgets.PREFIX + name].error(why)


def _why_no_cost(experiment: Experiment, kind: str) -> str | None:
    if len(experiment.baseline_cells) == len(experiment.cells):
        return "it is about what an arm adds to the baseline; add an arm to compare with it"
    elsewhere = experiment.is_local or experiment.options.target
    if kind in ("round_trips", "cpu") and elsewhere:
        return "it is measured only on pqshake's own servers and links; remove this key"
    return None


def _why_unanswerable(experiment: Experiment, name: str) -> str | None:
    kind = budgets.statistics()[name]["kind"]
    if why := _why_no_cost(experiment, kind):
        return why
    if kind == "round_trips" and not all(
        cell.arm.spec.separate_flights and cell.network.backend == BACKENDS[0]
        for cell in experiment.cells
    ):
        return "round trips are counted only for TLS and QUIC on the emulated link; remove this key"
    if kind == "cpu" and experiment.options.cpu_rounds < budgets.FEWEST_CPU_ROUNDS:
        return f"its interval needs {budgets.FEWEST_CPU_ROUNDS} rounds or more; add cpu_rounds = 10"
    return None


def _reader(key: str, readers: Readers) -> Reader:
    if key.startswith("network.access."):
        return link_readers()[key.split(".", 3)[3]]
    return readers[key]


def _many(key: str, setting: Setting, readers: Readers) -> list[Any]:
    values = setting.value if isinstance(setting.value, list) else [setting.value]
    try:
        read = _reader(key, readers)
        if not values:
            raise ValueError("the list is empty; give it a value, or remove the key")
        if any(isinstance(value, list | dict) for value in values):
            raise ValueError("a list holds plain values; to pair factors, use [[case]] tables")
        if key == "label" and len(values) > 1:
            raise ValueError("it names one arm; write a [[case]] for each label")
        distinct = {repr(value): value for value in values}.values()
        expanded = (each for value in distinct for each in Arm.expand(key, value))
        return list(dict.fromkeys(read(value, setting.base) for value in expanded))
    except ValueError as error:
        raise setting.error(reason(error)) from error


def _one(key: str, setting: Setting, readers: Readers) -> Any:
    values = _many(key, setting, readers)
    if key == "slower_than":  # its list is no sweep
        if len(values) > _THRESHOLDS_LIMIT:
            raise setting.error(f"it has {len(values)} times; keep at most {_THRESHOLDS_LIMIT}")
        return tuple(sorted(values))
    if len(values) > 1:
        raise setting.error("it takes one value, not a list; keep one")
    return values[0]


def _cells(
    settings: WrittenExperiment, readers: Readers, whole: Readers, file: str, presets: Presets
) -> list[Cell]:
    def factors(table: Table) -> dict[str, list[Any]]:
        return {key: _many(key, each, readers) for key, each in table.items() if key not in whole}

    for key, setting in (item for case in settings.cases for item in case.items()):
        if key in whole:
            raise setting.error("it holds for the whole experiment; move it above the cases")
    common = factors(settings.table)
    grids = [common | factors(case) for case in settings.cases or [{}]]
    size = sum(math.prod(map(len, grid.values())) for grid in grids)
    if size > CELLS_LIMIT:
        raise InputError(f"{file} has {size:,} cells; shorten its lists, to {CELLS_LIMIT:,} in all")

    cells: dict[Cell, None] = {}
    for grid in grids:
        of_arm = {key: values for key, values in grid.items() if key in Arm.model_fields}
        of_network = {key: values for key, values in grid.items() if key not in of_arm}
        arms = list(_combinations(of_arm, Arm.model_validate, file))
        for network in _combinations(of_network, partial(_network, presets), f"{file}, network"):
            cells |= dict.fromkeys(Cell(arm, network) for arm in arms)
    return list(cells)


def _combinations(
    grid: Mapping[str, list[Any]], build: Callable[[dict[str, Any]], T], where: str
) -> Iterator[T]:
    for values in product(*grid.values()):
        try:
            yield build(dict(zip(grid, values, strict=True)))
        except ValueError as error:
            raise InputError(f"{where}: {reason(error)}") from error


def _network(presets: Presets, values: dict[str, Any]) -> Network:
    for key in [key for key in values if key.endswith(".preset")]:
        for name, text in presets.get(values[key], {}).items():
            values.setdefault(key.removesuffix("preset") + name, link_readers()[name](text, Path()))
    load_per_s = values.pop("load", None)
    return Network.of(
        {key.removeprefix(_NETWORK): each for key, each in values.items()}, load_per_s
    )
