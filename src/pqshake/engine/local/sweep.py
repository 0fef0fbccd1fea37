"""Runs the shuffled blocks of a local experiment, strictly one operation at a time."""

import socket
import time
from collections.abc import Iterable, Iterator
from functools import partial

from pqshake.common import console
from pqshake.drivers.base import classify
from pqshake.engine.events import Emit
from pqshake.engine.job import Backlog, Job
from pqshake.engine.local.timer import Timer
from pqshake.engine.standstills import StandstillWatch
from pqshake.model.arm import Arm
from pqshake.model.design import Design
from pqshake.model.experiment import Cell
from pqshake.planning.plan import Trial
from pqshake.store.results import Row
from pqshake.store.schema import Columns, as_facts
from pqshake.testbed.noise import NoiseMeter


class LocalSweep:
    """One job on this machine."""

    def __init__(self, job: Job, timer: Timer, emit: Emit) -> None:
        self._job, self._timer, self._emit = job, timer, emit
        self._design = Design(job.experiment)

    async def run(self) -> None:
        """Try each arm, and time every trial that has no row yet."""
        job, plan = self._job, self._job.plan
        arms = list(dict.fromkeys(cell.arm for cell in job.cells.values()))
        unsupported = {arm: reason for arm in arms if (reason := arm.why_unsupported())}
        unsupported |= await self._timer.start([arm for arm in arms if arm not in unsupported])
        for reason in unsupported.values():
            console.warn(f"unsupported: {reason}")
        backlog = Backlog(job, unsupported, self._identity, self._emit)
        meter = await NoiseMeter.start()
        origin_s = time.monotonic() - job.earlier_s
        standstills = StandstillWatch(self._timer.site.processes)
        blocks = (backlog.among(plan.block(number)) for number in plan.block_numbers)
        with standstills.watching():
            for batch in (batch for block in blocks for batch in _batches(block)):
                cell = job.experiment.cells[batch[0].cell]
                start_s = round(time.monotonic() - origin_s, 3)
                sample = partial(self._timer.sample, cell.arm, len(batch))
                rows = await standstills.undisturbed(sample, len(batch))
                for trial, row in zip(batch, rows, strict=True):
                    self._emit("row", {**self._identity(trial, cell), "start_s": start_s, **row})
        self._emit("facts", standstills.facts(round(origin_s * 1e9)))
        wall_s = round(time.monotonic() - origin_s, 3)
        self._emit("facts", as_facts({"wall_s": wall_s, **await meter.read()}))
        self._emit("facts", {"costs": [await self._costs(a) for a in arms if a not in unsupported]})

    def _identity(self, trial: Trial, cell: Cell) -> Row:
        return {
            "trial": trial.id,
            "block": trial.block,
            "repeat": trial.repeat,
            "role": trial.role,
            "host": socket.gethostname(),
            **self._design.arm_values(cell.arm),
        }

    async def _costs(self, arm: Arm) -> Columns:
        listed = arm.uses()[0].listing() if arm.group or arm.signature else {}
        sizes = {key: value for key, value in listed.items() if key.endswith("_bytes")}
        return (
            self._design.arm_values(arm)
            | classify(arm)
            | sizes
            | dict(await self._timer.costs(arm))
        )


def _batches(trials: Iterable[Trial]) -> Iterator[list[Trial]]:
    """Keep a cell's repeats together: a timer may have work to do before each batch."""
    batches: dict[tuple[int, str], list[Trial]] = {}
    for trial in trials:
        batches.setdefault((trial.cell, trial.role), []).append(trial)
    return iter(batches.values())
