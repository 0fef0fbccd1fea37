"""From a request to a results directory: every refusal first, then installing, then measuring."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from importlib.util import find_spec
from itertools import count
from pathlib import Path

from pqshake import software
from pqshake.common import console
from pqshake.common.errors import InputError, RunError
from pqshake.common.resources import resource
from pqshake.engine import controller, stored
from pqshake.engine.providers import Provider, provider_for
from pqshake.model.experiment import Experiment
from pqshake.planning import patterns
from pqshake.planning.plan import Plan
from pqshake.store import record, results
from pqshake.store.results import Row

MOST_LANES = 1000

Work = Callable[[controller.Recorder], None]
OnRow = Callable[[Row], None] | None


@dataclass(frozen=True)
class Request:
    """An experiment, and how to run it."""

    experiment: Experiment
    out: Path | None = None
    lanes: int | None = None
    report: bool = True
    capture: bool = False
    metrics: str | None = None
    cluster: str | None = None

    @cached_property
    def provider(self) -> Provider:
        """Where its trials run."""
        return provider_for(self.experiment)

    @cached_property
    def plan(self) -> Plan:
        """Its trials."""
        lanes = self.lanes
        if lanes is None and self.out and (self.out / results.RUN_FILE).is_file():
            lanes = record.read(self.out)["design"].get("lanes")  # a run goes on as it began
        return Plan(self.experiment, self.provider.lanes(lanes or MOST_LANES))

    @property
    def needs(self) -> set[str]:
        """What must be installed to measure and, if that is wanted, to report."""
        return self.provider.needs(self.experiment) | ({"report"} if self.report else set())


@dataclass(frozen=True)
class Forecast:
    """What a run would do."""

    title: str
    cells: int
    arms: int
    networks: int
    trials: int  # warm-ups aside
    roles: dict[str, int]
    blocks: int
    estimated_s: float
    is_upper_bound: bool  # a ramp ends early where the server saturates
    to_install: list[str]
    programs: dict[str, list[str]]  # by key: the code of the user's that it runs

    @property
    def size(self) -> str:
        """The counts of cells and trials, in words."""
        return f"{self.cells:,} cell{'s' * (self.cells != 1)}, {self.trials:,} trials"

    @property
    def program_lines(self) -> list[str]:
        """A line for each of `programs`."""
        return [
            f"  {key + ':':<18}{name if name.isprintable() else ascii(name)}"
            for key, names in self.programs.items()
            for name in names
        ]

    @property
    def time(self) -> str:
        """The estimated time, in words."""
        bound = "at most" if self.is_upper_bound else "about"
        return f"{bound} {console.duration(self.estimated_s)}"


def forecast(request: Request, plan: Plan) -> Forecast:
    """Return what a request would do to run a plan."""
    experiment = request.experiment
    # Clients that have different links count as different networks, as they do in the report.
    kinds = {
        network: len({str(network.columns(*ends)) for ends in network.pairs})
        for network in experiment.networks
    }
    return Forecast(
        title=experiment.options.title,
        cells=sum(kinds[experiment.cells[place].network] for place in plan.cells),
        arms=len(experiment.arms),
        networks=sum(kinds.values()),
        trials=plan.size,
        roles={
            role: plan.count(role)
            for role in ("sample", "control", "solo", *["pattern"] * bool(plan.pattern_sets))
        },
        blocks=plan.blocks,
        estimated_s=plan.estimated_s,
        is_upper_bound=experiment.options.ramp,
        to_install=software.missing(request.needs),
        programs=_programs(experiment),
    )


def _programs(experiment: Experiment) -> dict[str, list[str]]:
    keys = ("client_command", "server_command", "provider", "nginx_config")
    found = {key: [getattr(arm, key) for arm in experiment.arms] for key in keys}
    topologies = (network.topology.path for network in experiment.networks)
    found["topology"] = [path for path in topologies if path.parent != resource("topologies")]
    named = {key: [*dict.fromkeys(map(str, filter(None, each)))] for key, each in found.items()}
    return {key: names for key, names in named.items() if names}


def _current_plan(request: Request) -> Plan:
    """Return the plan that the request goes on with: that of the last part of an extended run."""
    if request.out and (request.out / results.RUN_FILE).exists():
        return stored.plan_of(record.read(request.out), request.experiment)
    return request.plan


def dry_run(request: Request) -> Forecast:
    """Refuse what `start` refuses, and otherwise say what it would do. Nothing is changed."""
    with _accepted(request):
        reasons = [arm.why_unsupported() for arm in request.experiment.arms]
        if all(reasons):
            raise controller.nothing_works(filter(None, reasons))
        return forecast(request, _current_plan(request))


def start(request: Request) -> Path:
    """Measure all that has no row yet, and return the results directory."""
    with _accepted(request) as (work, on_row):
        expected = forecast(request, _current_plan(request))
        if expected.programs:
            console.say("\n".join(["It runs these with your rights:", *expected.program_lines]))
        if expected.to_install:
            software.ensure(request.needs)  # together, so that installing and building overlap
        installed = software.ensure(request.provider.needs(request.experiment))
        directory = request.out or _new_directory(request.experiment)
        time = "" if request.cluster else f", {expected.time}"
        console.say(f"{expected.title}: {expected.size}{time}.")
        try:
            controller.measure(request.plan, installed, directory, work, on_row, request.provider)
        except (KeyboardInterrupt, RunError):
            _say_how_to_resume(directory)
            raise
    return directory


@contextmanager
def _accepted(request: Request) -> Iterator[tuple[Work, OnRow]]:
    """Make every check that needs nothing installed, and hold the metrics' port and the cluster."""
    if request.lanes is not None and not 1 <= request.lanes <= MOST_LANES:
        raise InputError(f"lanes is {request.lanes}; choose from 1 to {MOST_LANES}")
    flags = {
        "--capture": request.capture,
        "--metrics": request.metrics,
        "--cluster": request.cluster,
    }
    request.provider.check(request.experiment, {flag for flag, given in flags.items() if given})
    if request.out:
        _check_out(request, request.out)
    else:
        results.refuse_unwritable(Path("results"))
    for note in (*request.experiment.notes, *patterns.notes(request.experiment)):
        console.warn(note)
    on_row: OnRow = None
    work: Work = partial(controller.on_this_machine, capture=request.capture)
    with ExitStack() as held:
        if request.metrics:
            from pqshake.engine import metrics

            where = metrics.address(request.metrics)
            on_row = held.enter_context(metrics.serving(where, request.plan))
        if request.cluster:
            if not find_spec("distributed"):
                raise InputError(
                    "--cluster needs Dask; install pqshake with its extra, '.[cluster]'"
                )
            from pqshake.engine import cluster

            work = partial(cluster.on_cluster, held.enter_context(cluster.connect(request.cluster)))
        yield work, on_row


def _check_out(request: Request, out: Path) -> None:
    if not (out / results.RUN_FILE).exists():
        results.refuse_occupied(out)
    else:
        check_same_run(request, out)
        results.refuse_in_use(out)
    results.refuse_unwritable(out)


def check_same_run(request: Request, out: Path, *, extends: bool = False) -> None:
    """Raise InputError unless a request can go on with the run in a directory."""
    needs = request.provider.needs(request.experiment)
    # A stack that is yet to be built is compared when it is there.
    built = None if software.missing(needs) else software.ensure(needs)
    fresh = controller.new_record(
        request.plan, built or software.Installation({}), request.provider
    )
    if not built:
        fresh["stack"] = record.read(out).get("stack", {})
    record.continued(out, fresh, extends=extends)


def _say_how_to_resume(directory: Path) -> None:
    if (directory / results.RUN_FILE).exists() and not results.read_run(directory)["complete"]:
        out = shlex.quote(str(directory))
        console.say(
            f"The rows so far are safe. To resume, run `pqshake resume {out}`, or the same command"
            f" with --out {out}"
        )


def _new_directory(experiment: Experiment) -> Path:
    stem = f"{experiment.name}-{datetime.now():%Y%m%d-%H%M%S}"
    names = (Path("results", stem if number == 1 else f"{stem}-{number}") for number in count(1))
    return next(path for path in names if results.claim(path))
