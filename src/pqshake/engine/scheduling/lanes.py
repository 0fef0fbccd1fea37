"""Runs trials that have link state of their own, as many at once as the pacer allows."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from heapq import heappop, heappush
from itertools import groupby

from pqshake.engine import warmup
from pqshake.engine.attempts import Result, TrialRunner
from pqshake.engine.events import Emit
from pqshake.engine.job import Backlog, Job
from pqshake.engine.scheduling import bursts, placement
from pqshake.engine.scheduling.calendar import Burst
from pqshake.engine.scheduling.pacer import (
    ORDINARY,
    REALTIME,
    Lane,
    Margins,
    Pacer,
    reservation,
    suits_realtime,
)
from pqshake.model.arm import Arm
from pqshake.model.experiment import Cell
from pqshake.model.network.model import Network
from pqshake.planning import estimate
from pqshake.planning.cost import Cost
from pqshake.planning.plan import Trial

# A trial counts as asleep after this many times its longest loss-free silence, and a little more.
_QUIET_FACTOR, _QUIET_EXTRA_S = 1.5, 0.0005
# Its work is known from the quickest warm-up; most trials end within this share more.
_PROTECTED_SLACK = 0.6
# Learning when an arm computes takes one more trial, which fewer trials than this would not repay.
_LEAST_TO_INTERLEAVE = 10
_LONG_BURST_S = 0.005
_PAGE_LEAD = 2  # losses can make a page this many times as slow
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
    quickest_s: float = 0  # of the trial that `bursts` are from; 0 if they are not to be learnt

    @property
    def has_long_bursts(self) -> bool:
        """Whether it is interleaved, and one of its bursts would show in another trial's time."""
        is_spacing = len(self.bursts) == 1 and self.bursts[0].start_s == 0
        return not is_spacing and any(end - start > _LONG_BURST_S for start, end in self.bursts)

    @property
    def turn_s(self) -> float:
        """About how long after it the next trial starts."""
        return max(sum(end - start for start, end in self.bursts), self.cost.busy_s)

    def learn(self, result: Result, margins: Margins) -> None:
        """Take the bursts of a trial that is the quickest so far: noise can only add time."""
        # The bursts count from the call, so a late first packet must count against the trial.
        if result.since_call_s < self.quickest_s and (found := bursts.of_trial(result, self.cost)):
            self.bursts = reservation(found, self.jitter_s, margins)
            # Under jitter the quickest trial is only the luckiest, so the warm-up's bursts stay.
            self.quickest_s = 0 if self.jitter_s else result.since_call_s


class Lanes:
    """Starts a job's trials in their planned order, between the two sets of solos."""

    def __init__(
        self,
        job: Job,
        runner: TrialRunner,
        costs: Mapping[Arm, Cost],
        warmup_ids: Iterator[int],
        emit: Emit,
    ) -> None:
        self._job, self._experiment, self._runner, self._costs = job, job.experiment, runner, costs
        self._warmup_ids, self._emit = warmup_ids, emit
        self._timings: dict[int, _Timing] = {}  # by the cell's place
        self._alike: dict[Cell, _Timing] = {}
        self._admitting = asyncio.Lock()

    def _timing(self, place: int) -> _Timing:
        if place not in self._timings:
            arm, network = self._experiment.cells[place].arm, self._experiment.cells[place].network
            cost, route = self._costs[arm], network.route()
            steady = Cell(arm, _with_only(network, *_STEADY))
            timing = _Timing(steady, cost, cost.duration_s(route), route.jitter_ms / 1000)
            if arm.page:
                timing.bursts = [Burst(0, cost.page_turn_s(timing.duration_s))]
            lossless = Cell(arm, _with_only(network, *_STEADY, "jitter", "trace"))
            self._timings[place] = self._alike.setdefault(lossless, timing)
        return self._timings[place]

    async def run(self, planned: Iterable[Trial], backlog: Backlog, replicas: int) -> None:
        """Run trials, and the solos that are still to do, until each has its row."""
        plan, bed = self._job.plan, self._runner.bed
        cells = (cell for cell in self._job.cells.values() if cell.arm in self._costs)
        is_realtime = bed.facts.get("testbed", {}).get("realtime") and suits_realtime(
            (cell, self._costs[cell.arm]) for cell in cells
        )
        pacer = Pacer(plan.lanes, replicas, REALTIME if is_realtime else ORDINARY)
        # Bursts are learnt from the solos too, with their pacer's margins.
        one_lane = Pacer(1, replicas, pacer.margins)
        if plan.lanes > 1:
            await self._learn_bursts(pacer)
        interleaves = any(timing.bursts for timing in self._alike.values())
        if any(timing.has_long_bursts for timing in self._alike.values()):
            planned = like_together(planned, lambda trial: self._timing(trial.cell).has_long_bursts)
        elif plan.lanes > 1:
            planned = self._slow_ones_sooner(planned)
        with ExitStack() as priority:
            # Patterns are precise enough to show the few trials that waited for a core. The solos
            # have the same priority, so that they differ from their originals only in being alone.
            if is_realtime and (interleaves or (plan.pattern_sets and plan.lanes > 1)):
                self._emit("facts", {"testbed": {"realtime_ends": True}})
                priority.enter_context(placement.realtime_ends(bed))
            await self._alone(backlog.among(plan.solos[0]), one_lane)
            await self._run(map(self._with_timing, planned), pacer)
            await self._alone(backlog.among(plan.solos[1]), one_lane)

    def _slow_ones_sooner(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        """Move trials forward by their likely length, so that the run need not end by waiting.

        Trials that are compared move alike, and samples of a handshake keep their order.
        """
        experiment = self._experiment
        most_s = experiment.options.deadline / 1000

        @cache
        def page_s(baseline: int) -> float:
            cell = experiment.cells[baseline]
            length_s = estimate.cost_of(cell).duration_s(cell.network.route())
            return _PAGE_LEAD * length_s if cell.arm.page else 0

        waiting: list[tuple[float, int, Trial]] = []
        clock_s = 0.0
        for place, trial in enumerate(trials):
            clock_s += self._timing(trial.cell).turn_s
            pattern = trial.pattern
            lead_s = (
                pattern.likely_wait_s if pattern else page_s(experiment.baseline_of[trial.cell])
            )
            heappush(waiting, (clock_s - min(lead_s, most_s), place, trial))
            while waiting[0][0] < clock_s - most_s:
                yield heappop(waiting)[-1]
        yield from (trial for *_, trial in sorted(waiting))

    async def _alone(self, solos: Iterable[Trial], pacer: Pacer) -> None:
        working = [arm for arm, cost in self._costs.items() if not cost.is_guessed]
        for solo in solos:
            if self._experiment.cells[solo.cell].arm not in working:
                self._emit("skipped", 1)  # each would keep the whole run waiting for the deadline
                continue
            quickest = min(working, key=lambda arm: (arm.must_fail, self._costs[arm].busy_s))
            cell, cost = Cell(quickest, self._job.clean_network), self._costs[quickest]
            await warmup.warm_up_cpu(self._runner, cell, cost, self._warmup_ids, self._emit)
            await self._run([self._with_timing(solo)], pacer)

    def _with_timing(self, trial: Trial) -> tuple[Trial, Cell, _Timing]:
        return trial, self._experiment.cells[trial.cell], self._timing(trial.cell)

    async def _learn_bursts(self, pacer: Pacer) -> None:
        """Run a warm-up without loss for each arm and link whose trials can be interleaved."""
        counts: Counter[_Timing] = Counter()
        for place, cell in self._job.cells.items():
            cost, route = self._costs.get(cell.arm), cell.network.route()
            if cost and not (cost.is_guessed or route.has_trace or cell.arm.page):
                counts[self._timing(place)] += self._experiment.samples_of(cell.network)
        least = _LEAST_TO_INTERLEAVE - self._experiment.options.patterns
        timings = [t for t in counts if counts[t] >= least and t.cost.can_interleave(t.duration_s)]
        if all(each.cost.overlaps_with_itself(each.duration_s) for each in timings):
            return  # they overlap freely as it is
        for timing in timings:
            timing.quickest_s = math.inf
        warm_ups = (
            (Trial(next(self._warmup_ids), "warmup", 0, 0, 0, 0, 0, 0), t.cell, t) for t in timings
        )
        await self._run(warm_ups, pacer)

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
            await self._runner.standstills.until_all_run()
            return await pacer.admit(timing.cost.busy_s, timing.duration_s, timing.bursts)

    async def _until_recorded(
        self, trial: Trial, cell: Cell, timing: _Timing, pacer: Pacer, lane: Lane
    ) -> None:
        admitted = [lane]

        async def make() -> Result:
            lane = admitted.pop() if admitted else await self._admit(timing, pacer)
            return await self._in_lane(trial, cell, timing.cost, pacer, lane)

        standstills = self._runner.standstills
        result = await standstills.undisturbed(make, start_ns=lambda made: made.called_ns)
        timing.learn(result, pacer.margins)
        row = await self._runner.row(result, None if trial.role == "warmup" else timing.cost)
        before_s = time.monotonic()
        self._emit("row", row)
        # While the controller takes no rows, nothing here runs.
        standstills.note_delay("the run", time.monotonic() - before_s, time.monotonic_ns())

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
        self._runner.standstills.note_delay("the link emulator", late_s, time.monotonic_ns())
        return result
