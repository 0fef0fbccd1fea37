"""One testbed's part of a run, from building the network to the last row."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path

from pqshake.drivers import registry
from pqshake.drivers.base import Driver, Site
from pqshake.engine import cpu_rounds, warmup
from pqshake.engine.attempts import TrialRunner
from pqshake.engine.events import Emit
from pqshake.engine.job import Backlog, Job
from pqshake.engine.scheduling import placement
from pqshake.engine.scheduling.lanes import Lanes
from pqshake.engine.scheduling.shared import SharedLinks
from pqshake.model.arm import Arm
from pqshake.model.design import Design
from pqshake.model.experiment import Cell
from pqshake.model.target import Target
from pqshake.planning.cost import Cost
from pqshake.software import Installation
from pqshake.store.schema import as_facts
from pqshake.testbed import calibration
from pqshake.testbed.bed import Testbed
from pqshake.testbed.noise import NoiseMeter

# Copies of each server, so that a trial seldom shares one with a sleeper that wakes.
_REPLICAS = 4
_REFUSED_BY_BROWSERS = {2049, 3659, 4045, 4190, 5060, 5061, 6000, 6566, *range(6665, 6698)}
_SERVER_PORTS = [port for port in range(2_001, 10_000) if port not in _REFUSED_BY_BROWSERS]

DriverLookup = Callable[[Arm], type[Driver]]


async def start_drivers(
    bed: Testbed,
    installed: Installation,
    arms: Sequence[Arm],
    replicas: int,
    deadline_ms: float,
    keylog: Path | None = None,
    target: Target | None = None,
    driver: DriverLookup = registry.driver_for,
) -> tuple[dict[Arm, Driver], dict[Arm, str]]:
    """Start servers and clients. Return each arm's driver, and the arms that cannot work."""
    site = Site(
        installed=installed,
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
        target=target,
    )
    return await registry.start(site, arms, driver)


class Session:
    """One job on the hosts and links that a provider has opened for it."""

    def __init__(self, job: Job, bed: Testbed, driver: DriverLookup, emit: Emit) -> None:
        self._job, self._bed, self._driver, self._emit = job, bed, driver, emit
        self._experiment = job.experiment
        self._replicas = _REPLICAS if job.experiment.paired else 1
        self._unsupported: dict[Arm, str] = {}
        self._costs: dict[Arm, Cost] = {}
        self._warmup_ids = count(job.first_warmup_id)

    def _emit_facts(self, entries: Mapping[str, object]) -> None:
        self._emit("facts", as_facts(entries))

    async def run(self) -> None:
        """Prove the network, warm up, and run every trial that has no row yet."""
        job, bed, options = self._job, self._bed, self._experiment.options
        self._emit_facts(bed.facts)
        if bed.is_emulated:
            self._emit_facts(await calibration.calibrate(bed, job.networks))
        arms = list(dict.fromkeys(cell.arm for cell in job.cells.values()))
        keylog = job.capture.keys if job.capture else None
        drivers, self._unsupported = await start_drivers(
            bed,
            job.installed,
            arms,
            self._replicas,
            options.deadline,
            keylog,
            options.target,
            self._driver,
        )
        notes = (note for each in dict.fromkeys(drivers.values()) for note in each.notes())
        self._emit("facts", {"notes": list(dict.fromkeys(notes))})
        meter = await NoiseMeter.start(bed if bed.is_emulated else None)
        if bed.is_emulated:
            shares = placement.share_out(os.sched_getaffinity(0), ramp=options.ramp)
            placement.pin(bed, shares)
            self._emit("facts", {"testbed": {"pinned": shares}})
        origin_ns = time.monotonic_ns() - round(job.earlier_s * 1e9)
        design = Design(self._experiment)
        runner = TrialRunner(bed, drivers, design, origin_ns, job.plan.pattern_sets)
        with runner.standstills.watching():
            await self._warm_up(runner, arms)
            if job.capture:
                await runner.capture(job.capture.packets)
            await self._sweep(runner)
        wall_s = round((time.monotonic_ns() - origin_ns) / 1e9, 3)
        standstills = runner.standstills.facts(origin_ns)
        noise = await meter.read()
        if standstills and "link_late_max_ms" in noise["noise"]:
            noise["noise"]["link_late_max_ms"] = runner.latest_packet_ms
        self._emit("facts", standstills)
        self._emit_facts({"wall_s": wall_s, **noise, **calibration.frames(runner.largest_frames)})
        if job.capture:
            await runner.capture(None)

        await bed.clear_links()
        working = [
            arm for arm, cost in self._costs.items() if not (arm.must_fail or cost.is_guessed)
        ]
        costs = [{**design.arm_values(arm), **await drivers[arm].costs(arm)} for arm in working]
        self._emit("facts", {"costs": costs})
        # `costs` has one arm after another, so the machine's drift spoils their ratios.
        if job.plan.block_numbers.start in job.blocks:  # one of a cluster's jobs is enough
            rounds = [f"{job.first_warmup_id}-{n}" for n in range(options.cpu_rounds)]
            measured = await cpu_rounds.measure({a: drivers[a] for a in working}, rounds, design)
            self._emit("facts", {"cpu_rounds": measured})

    async def _warm_up(self, runner: TrialRunner, arms: Sequence[Arm]) -> None:
        for arm in arms:
            if arm not in self._unsupported:
                cell = Cell(arm, self._job.clean_network)
                found = await warmup.warm_up(runner, cell, self._warmup_ids, self._emit)
                if isinstance(found, str):
                    self._unsupported[arm] = found
                else:
                    self._costs[arm] = found

    async def _sweep(self, runner: TrialRunner) -> None:
        job, plan = self._job, self._job.plan
        backlog = Backlog(job, self._unsupported, runner.identity, self._emit)
        blocks = (plan.block(n) for n in plan.block_numbers if n in job.blocks)
        planned = backlog.among(trial for block in blocks for trial in block)
        if self._experiment.paired:
            lanes = Lanes(job, runner, self._costs, self._warmup_ids, self._emit)
            await lanes.run(planned, backlog, self._replicas)
        else:
            shared = SharedLinks(self._experiment, runner, self._costs, self._emit)
            await shared.run(planned, job.slices)
