"""What the controller asks of a provider."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pqshake.engine.events import Emit
from pqshake.model.arm import Arm
from pqshake.model.experiment import Cell, Experiment
from pqshake.model.network.model import Network
from pqshake.planning.plan import Plan, Trial
from pqshake.software import Installation
from pqshake.store.capture import Draft
from pqshake.store.results import Row


@dataclass(frozen=True)
class Job:
    """The trials of some networks and blocks that have no row yet."""

    experiment: Experiment
    networks: Sequence[Network]  # those that fit one testbed
    blocks: Container[int]
    installed: Installation
    lanes: int
    done: bytes  # not 0 at the id of each trial that has its row
    written_off: frozenset[int]  # the cells that have their `unsupported` row
    slices: Sequence[Mapping[str, Any]]  # of `run.json`, so far
    first_warmup_id: int
    earlier_s: float  # how long the run's earlier jobs measured
    capture: Draft | None = None
    stored_plan: Plan | None = None  # without one, the plan follows from the experiment

    @property
    def plan(self) -> Plan:
        """The plan of the whole run."""
        return self.stored_plan or Plan(self.experiment, self.lanes)

    @cached_property
    def clean_network(self) -> Network:
        """Its hosts with nothing in their way, for warm-ups."""
        return max(self.networks, key=lambda network: network.transport.mtu).cleaned()

    @property
    def cells(self) -> dict[int, Cell]:
        """Its cells that have trials, by their place in the experiment."""
        networks, cells = set(self.networks), self.experiment.cells
        return {
            place: cells[place] for place in self.plan.cells if cells[place].network in networks
        }


class Backlog:
    """Picks out the trials that a job must run. An unsupported cell gets one row in their place."""

    def __init__(
        self,
        job: Job,
        unsupported: Mapping[Arm, str],
        identity: Callable[[Trial, Cell], Row],
        emit: Emit,
    ) -> None:
        self._job, self._cells, self._written_off = job, job.cells, set(job.written_off)
        self._unsupported, self._identity, self._emit = unsupported, identity, emit

    def among(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        """Yield those of the trials that are this job's and still to do."""
        for trial in trials:
            cell = self._cells.get(trial.cell)
            if cell is None or trial.block not in self._job.blocks or self._job.done[trial.id]:
                continue
            reason = self._unsupported.get(cell.arm)
            if reason is None and trial.cell not in self._written_off:
                yield trial
            elif trial.role == "sample" and trial.cell not in self._written_off:
                self._written_off.add(trial.cell)
                outcome = {"status": "unsupported", "error": reason}
                self._emit("row", {**self._identity(trial, cell), **outcome})
            else:
                self._emit("skipped", 1)
