"""One testbed's part of a run, from building the network to the last row. It runs in the sandbox."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from pqshake.arm import Arm
from pqshake.design import Design
from pqshake.drivers import driver_for
from pqshake.drivers.base import Driver, Site
from pqshake.experiment import Cell, Experiment
from pqshake.network.model import Network
from pqshake.plan import Plan, Trial
from pqshake.results import Row
from pqshake.scheduler import warmup
from pqshake.scheduler.bench import Bench
from pqshake.scheduler.pacer import Cost
from pqshake.scheduler.sweep import Sweep
from pqshake.stack import Stack
from pqshake.testbed import calibration
from pqshake.testbed.bed import Testbed, open_testbed
from pqshake.testbed.noise import NoiseMeter

# Copies of each server, so that a trial seldom shares one with a sleeper that wakes.
_REPLICAS = 4
_SERVER_PORTS = range(2_000, 10_000)

# Takes "row" and a row, "skipped" and a count of trials, or "facts" and entries for run.json.
Emit = Callable[[str, Any], None]


async def start_drivers(
    bed: Testbed,
    stack: Stack,
    arms: Sequence[Arm],
    replicas: int,
    deadline_ms: float,
    keylog: Path | None = None,
) -> tuple[dict[str, Driver], dict[Arm, str]]:
    """Start the servers and clients. Return each protocol's driver, and the arms that cannot work."""
    site = Site(
        stack=stack,
        processes=bed.processes,
        work=bed.work,
        clients=bed.clients,
        servers=bed.servers,
        backend=bed.backend,
        replicas=replicas,
        ports=iter(_SERVER_PORTS),
        deadline_ms=max(deadline_ms, warmup.DEADLINE_MS),
        keylog=keylog,
        capture=bed.capture,
    )
    unsupported = {arm: reason for arm in arms if (reason := arm.obstacle())}
    drivers = {}
    for protocol in dict.fromkeys(arm.protocol for arm in arms if arm not in unsupported):
        drivers[protocol] = driver_for(protocol)(site)
        its_arms = [arm for arm in arms if arm.protocol == protocol and arm not in unsupported]
        unsupported |= await drivers[protocol].start(its_arms)
    return drivers, unsupported


@dataclass(frozen=True)
class Job:
    """What the controller asks of a sandbox."""

    experiment: Experiment
    networks: Sequence[Network]  # those that fit one testbed
    stack: Stack
    lanes: int
    done: bytes  # not 0 at the id of each trial that has its row
    written_off: frozenset[int]  # the cells that have their `unsupported` row
    first_warmup_id: int
    earlier_s: float  # how long the run's earlier jobs measured

    async def __call__(self, work: Path, emit: Emit) -> None:
        """Do the job."""
        async with open_testbed(self.networks, self.stack, work) as bed:
            await bed.processes.guard(_Session(self, bed, emit).run())


class _Session:
    def __init__(self, job: Job, bed: Testbed, emit: Emit) -> None:
        self._job, self._bed, self._emit = job, bed, emit
        self._experiment = job.experiment
        networks = set(job.networks)
        self._cells = {i: c for i, c in enumerate(job.experiment.cells) if c.network in networks}
        self._written_off = set(job.written_off)
        self._replicas = _REPLICAS if job.experiment.paired else 1
        self._unsupported: dict[Arm, str] = {}

    def _emit_row(self, row: Row) -> None:
        self._emit("row", row)

    async def run(self) -> None:
        """Prove the network, warm up, and run every trial that has no row yet."""
        job, bed = self._job, self._bed
        self._emit("facts", bed.facts)
        self._emit("facts", await calibration.calibrate(bed, job.networks))
        arms = list(dict.fromkeys(cell.arm for cell in self._cells.values()))
        drivers, self._unsupported = await start_drivers(
            bed, job.stack, arms, self._replicas, self._experiment.options.deadline
        )
        meter = await NoiseMeter.start(bed)
        origin_ns = time.monotonic_ns() - round(job.earlier_s * 1e9)
        bench = Bench(bed, drivers, origin_ns)
        costs = await self._warm_up(bench, arms)
        await self._sweep(bench, costs)
        wall_s = round((time.monotonic_ns() - origin_ns) / 1e9, 3)
        self._emit("facts", {"wall_s": wall_s, **await meter.read()})
        self._emit("facts", calibration.frames(bench.largest_frames))

        await bed.clear_links()
        design = Design(self._experiment)
        for arm in costs:
            if not arm.must_fail:
                measured = await drivers[arm.protocol].costs(arm)
                self._emit("facts", {"costs": [{**design.arm_values(arm), **measured}]})

    async def _warm_up(self, bench: Bench, arms: Sequence[Arm]) -> dict[Arm, Cost]:
        ids = count(self._job.first_warmup_id)
        roomiest = max(self._job.networks, key=lambda network: network.transport.mtu).cleaned()
        costs = {}
        for arm in arms:
            if arm not in self._unsupported:
                found = await warmup.warm_up(bench, Cell(arm, roomiest), ids, self._emit_row)
                if isinstance(found, str):
                    self._unsupported[arm] = found
                else:
                    costs[arm] = found
        return costs

    async def _sweep(self, bench: Bench, costs: dict[Arm, Cost]) -> None:
        plan = Plan(self._experiment, self._job.lanes)
        sweep = Sweep(self._experiment, bench, costs, self._replicas, self._emit_row)
        planned = (trial for number in range(1, plan.blocks + 1) for trial in plan.block(number))
        if not self._experiment.paired:
            await sweep.shared(self._to_run(planned, bench))
            return
        before, after = plan.solos
        await sweep.in_lanes(self._to_run(before, bench), 1)
        await sweep.in_lanes(self._to_run(planned, bench), plan.lanes)
        await sweep.in_lanes(self._to_run(after, bench), 1)

    def _to_run(self, trials: Iterable[Trial], bench: Bench) -> Iterator[Trial]:
        """Yield the trials that are ours and still to do; an unsupported cell gets one row."""
        for trial in trials:
            cell = self._cells.get(trial.cell)
            if cell is None or self._job.done[trial.id]:
                continue
            reason = self._unsupported.get(cell.arm)
            if reason is None and trial.cell not in self._written_off:
                yield trial
            elif trial.role == "sample" and trial.cell not in self._written_off:
                self._written_off.add(trial.cell)
                outcome = {"status": "unsupported", "error": reason}
                self._emit_row(bench.identity(trial, cell) | outcome)
            else:
                self._emit("skipped", 1)
