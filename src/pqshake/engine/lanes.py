"""Runs trials that have link state of their own, as many at once as the pacer allows."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from pqshake.engine import bursts
from pqshake.engine.attempts import Result, TrialRunner
from pqshake.model.arm import Arm
from pqshake.model.experiment import Cell, Experiment
from pqshake.model.network.model import Network
from pqshake.planning.calendar import Burst
from pqshake.planning.pacer import Cost, Lane, Margins, Pacer, reservation
from pqshake.planning.plan import Trial

# A trial counts as asleep after this many times its longest loss-free silence, and a little more.
_QUIET_FACTOR, _QUIET_EXTRA_S = 1.5, 0.0005
# Its work is known from the quickest warm-up; most trials end within this share more.
_PROTECTED_SLACK = 0.6
# Learning when an arm computes takes one more trial, which fewer trials than this would not repay.
_LEAST_TO_INTERLEAVE = 10
_LONG_BURST_S = 0.005
_STEADY = ("delay", "rate", "queue")


def _with_only(network: Network, *keys: str) -> Network:
    access = tuple((client, link.only(*keys)) for client, link in network.access)
    return replace(network, link=network.link.only(*keys), access=access)


def like_together(
    trials: Iterable[Trial], has_long_bursts: Callable[[Trial], bool]
) -> Iterator[Trial]:
    """Within each block, put the trials with long bursts together, last and first in turn.

    Their bursts leave no room for a trial of another shape, nor the other way round.
    """
    for block, own in groupby(trials, lambda trial: trial.block):
        yield from sorted(own, key=has_long_bursts, reverse=block % 2 == 0)


@dataclass(eq=False)
class _Timing:
    """How an arm's trials go on a network when nothing is lost."""

    cell: Cell  # on that network without its losses and jitter
    cost: Cost
    duration_s: float
    jitter_s: float
    bursts: Sequence[Burst] = ()
    quickest_ms: float = 0  # of the trial that `bursts` are from; 0 if they are not to be learnt

    @property
    def has_long_bursts(self) -> bool:
        """Whether it is interleaved, and one of its bursts would show in another trial's time."""
        return any(end_s - start_s > _LONG_BURST_S for start_s, end_s in self.bursts)

    def learn(self, result: Result, margins: Margins) -> None:
        """Take the bursts of a trial that is the quickest so far: noise can only add time."""
        if result.elapsed_ms < self.quickest_ms and (found := bursts.of_trial(result, self.cost)):
            self.bursts = reservation(found, self.jitter_s, margins)
            # Under jitter the quickest trial is only the luckiest, so the warm-up's bursts stay.
            self.quickest_ms = 0 if self.jitter_s else result.elapsed_ms


class Lanes:
    """Starts trials in the order given, and passes each result on."""

    def __init__(
        self,
        experiment: Experiment,
        runner: TrialRunner,
        costs: Mapping[Arm, Cost],
        record: Callable[[Result], Awaitable[None]],
    ) -> None:
        self._experiment, self._runner, self._costs = experiment, runner, costs
        self._record = record
        self._timings: dict[int, _Timing] = {}  # by the cell's place
        self._alike: dict[Cell, _Timing] = {}
        self._admitting = asyncio.Lock()

    def _timing(self, place: int) -> _Timing:
        if place not in self._timings:
            arm, network = self._experiment.cells[place].arm, self._experiment.cells[place].network
            cost, route = self._costs[arm], network.route()
            jitter_s = sum(link.up.jitter + link.down.jitter for link in route) / 1000
            steady = Cell(arm, _with_only(network, *_STEADY))
            timing = _Timing(steady, cost, cost.duration_s(route), jitter_s)
            lossless = Cell(arm, _with_only(network, *_STEADY, "jitter", "trace"))
            self._timings[place] = self._alike.setdefault(lossless, timing)
        return self._timings[place]

    async def learn_bursts(self, places: Iterable[int], ids: Iterator[int], pacer: Pacer) -> None:
        """Run a warm-up without loss for each arm and link whose trials can be interleaved."""
        counts: Counter[_Timing] = Counter()
        for place in places:
            cell = self._experiment.cells[place]
            has_trace = any(link.up.trace or link.down.trace for link in cell.network.route())
            if cell.arm in self._costs and not has_trace:
                counts[self._timing(place)] += self._experiment.samples_of(cell.network)
        least = _LEAST_TO_INTERLEAVE - self._experiment.options.patterns
        timings = [t for t in counts if counts[t] >= least and t.cost.can_interleave(t.duration_s)]
        if all(each.cost.overlaps_with_itself(each.duration_s) for each in timings):
            return  # they overlap freely as it is
        for timing in timings:
            timing.quickest_ms = math.inf
        warm_ups = ((Trial(next(ids), "warmup", 0, 0, 0, 0, 0, 0), t.cell, t) for t in timings)
        await self._run(warm_ups, pacer)

    @property
    def interleaves(self) -> bool:
        """Whether the bursts of some trials are known."""
        return any(timing.bursts for timing in self._alike.values())

    async def run(self, trials: Iterable[Trial], pacer: Pacer) -> None:
        """Run trials until each has been passed on."""
        cells = self._experiment.cells
        if any(timing.has_long_bursts for timing in self._alike.values()):
            trials = like_together(trials, lambda trial: self._timing(trial.cell).has_long_bursts)
        await self._run(((t, cells[t.cell], self._timing(t.cell)) for t in trials), pacer)

    async def _run(self, trials: Iterable[tuple[Trial, Cell, _Timing]], pacer: Pacer) -> None:
        running: set[asyncio.Future[None]] = set()
        for trial, cell, timing in trials:
            lane = await self._admit(timing, pacer)
            task = asyncio.ensure_future(self._until_recorded(trial, cell, timing, pacer, lane))
            running.add(task)
            task.add_done_callback(running.discard)
            self._runner.bed.processes.background(task)
        await asyncio.gather(*running)

    async def _admit(self, timing: _Timing, pacer: Pacer) -> Lane:
        async with self._admitting:
            await self._runner.stalls.until_all_run()
            return await pacer.admit(timing.cost.busy_s, timing.duration_s, timing.bursts)

    async def _until_recorded(
        self, trial: Trial, cell: Cell, timing: _Timing, pacer: Pacer, lane: Lane
    ) -> None:
        admitted = [lane]

        async def make() -> Result:
            lane = admitted.pop() if admitted else await self._admit(timing, pacer)
            return await self._in_lane(trial, cell, timing.cost, pacer, lane)

        stalls = self._runner.stalls
        result = await stalls.undisturbed(make, start_ns=lambda made: made.called_ns)
        timing.learn(result, pacer.margins)
        await self._record(result)

    async def _in_lane(
        self, trial: Trial, cell: Cell, cost: Cost, pacer: Pacer, lane: Lane
    ) -> Result:
        is_robust = lane.bursts or cost.overlaps_with_itself(lane.duration_s)
        result = await self._runner.attempt(
            trial,
            cell,
            self._experiment.options.deadline,
            replica=lane.replica,
            private=True,
            quiet_s=_QUIET_FACTOR * cost.longest_silence_s + _QUIET_EXTRA_S,
            protected_for_s=0 if is_robust else lane.duration_s + _PROTECTED_SLACK * cost.busy_s,
            on_wake=partial(pacer.set_awake, lane),
        )
        pacer.release(lane)
        late_s = result.link_late_ms / 1000
        self._runner.stalls.note_delay("the link emulator", late_s, time.monotonic_ns())
        return result
