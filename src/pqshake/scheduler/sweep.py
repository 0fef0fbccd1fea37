"""The three ways to run trials: overlapped in lanes, alone, or together on shared links."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby

from pqshake.arm import Arm
from pqshake.experiment import Cell, Experiment
from pqshake.plan import Trial
from pqshake.results import Row
from pqshake.scheduler.bench import Bench
from pqshake.scheduler.pacer import Cost, Lane, Pacer

# A trial counts as asleep after this many times its longest loss-free silence, and a little more.
_QUIET_FACTOR, _QUIET_EXTRA_S = 1.5, 0.0005


class Sweep:
    """Runs trials and emits their rows."""

    def __init__(
        self,
        experiment: Experiment,
        bench: Bench,
        costs: Mapping[Arm, Cost],
        replicas: int,
        emit: Callable[[Row], None],
    ) -> None:
        self._cells = experiment.cells
        self._deadline_ms = experiment.options.deadline
        self._bench = bench
        self._costs = costs
        self._replicas = replicas
        self._emit = emit
        self._durations_s: dict[int, float] = {}
        self._running: set[asyncio.Future[None]] = set()

    def _start(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        self._bench.bed.processes.background(task)

    async def _finish(self) -> None:
        await asyncio.gather(*self._running)

    async def in_lanes(self, trials: Iterable[Trial], lanes: int) -> None:
        """Run trials with private link state, up to `lanes` at once."""
        pacer = Pacer(lanes, self._replicas)
        for trial in trials:
            cell = self._cells[trial.cell]
            cost = self._costs[cell.arm]
            if trial.cell not in self._durations_s:
                self._durations_s[trial.cell] = cost.duration_s(cell.network.route())
            lane = await pacer.admit(cost.cpu_s, self._durations_s[trial.cell])
            self._start(self._in_lane(trial, cell, cost, pacer, lane))
        await self._finish()

    async def _in_lane(
        self, trial: Trial, cell: Cell, cost: Cost, pacer: Pacer, lane: Lane
    ) -> None:
        result = await self._bench.attempt(
            trial,
            cell,
            self._deadline_ms,
            replica=lane.replica,
            private=True,
            quiet_s=_QUIET_FACTOR * cost.longest_silence_s + _QUIET_EXTRA_S,
            on_wake=partial(pacer.set_awake, lane),
        )
        pacer.release(lane)
        self._emit(await self._bench.row(result))

    async def shared(self, trials: Iterable[Trial]) -> None:
        """Run each cell's trials of a block as one time slice, on links that they all share."""
        bed = self._bench.bed
        for _, group in groupby(trials, lambda trial: (trial.block, trial.cell, trial.role)):
            batch = list(group)
            network = self._cells[batch[0].cell].network
            await bed.links.share(network.links(bed.layout), batch[0].seed)
            if network.load:
                await self._at_rate(batch, network.load)
                continue
            for _, together in groupby(batch, lambda trial: (trial.repeat - 1) // network.clients):
                for trial in together:
                    self._start(self._on_shared_links(trial))
                await self._finish()

    async def _at_rate(self, trials: Sequence[Trial], per_second: float) -> None:
        """Start trials on a fixed schedule, whether or not the earlier ones have ended."""
        first_ns = time.monotonic_ns()
        for index, trial in enumerate(trials):
            due_ns = first_ns + round(index / per_second * 1e9)
            await _sleep_until(due_ns)
            self._start(self._on_shared_links(trial, due_ns))
        await _sleep_until(first_ns + round(len(trials) / per_second * 1e9))
        await self._finish()

    async def _on_shared_links(self, trial: Trial, due_ns: int | None = None) -> None:
        result = await self._bench.attempt(trial, self._cells[trial.cell], self._deadline_ms)
        row = await self._bench.row(result)
        if due_ns is not None:
            row["late_ms"] = (result.outcome.start_ns - due_ns) // 1000 / 1000
        self._emit(row)


async def _sleep_until(due_ns: int) -> None:
    await asyncio.sleep(max(0, due_ns - time.monotonic_ns()) / 1e9)
