"""Runs trials that share their links: in rounds of all clients, or arriving at a rate."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby, repeat
from typing import Any, TypeVar

from pqshake.engine import usage
from pqshake.engine.attempts import Result, TrialRunner
from pqshake.engine.events import Emit
from pqshake.model.arm import Arm
from pqshake.model.experiment import Experiment
from pqshake.planning.cost import Cost
from pqshake.planning.plan import Trial
from pqshake.store.results import Row

T = TypeVar("T")


class SharedLinks:
    """Runs trials and emits their rows."""

    def __init__(
        self, experiment: Experiment, runner: TrialRunner, costs: Mapping[Arm, Cost], emit: Emit
    ) -> None:
        self._experiment = experiment
        self._cells = experiment.cells
        self._deadline_ms = experiment.options.deadline
        self._runner = runner
        self._costs = costs
        self._emit = emit

    def _start(self, work: Awaitable[T]) -> asyncio.Future[T]:
        task = asyncio.ensure_future(work)
        self._runner.bed.processes.background(task)
        return task

    async def _record_all(
        self, results: Sequence[Result], extra: Iterable[Row] = repeat({})
    ) -> None:
        rows = (self._runner.row(result, self._costs[result.cell.arm]) for result in results)
        for row, more in zip(await asyncio.gather(*rows), extra, strict=False):
            self._emit("row", {**row, **more})

    async def run(self, trials: Iterable[Trial], slices: Sequence[Mapping[str, Any]]) -> None:
        """Run each cell's trials of a block as one time slice, on links that they all share.

        `slices` are those of earlier jobs, so that a resumed ramp knows where it stopped.
        """
        bed = self._runner.bed
        limited = [each for each in slices if each["limit"]]
        for _, group in groupby(trials, lambda trial: (trial.block, trial.cell, trial.role)):
            batch = list(group)
            network = self._cells[batch[0].cell].network
            which = self._runner.slice_identity(batch[0], self._cells[batch[0].cell])
            if self._experiment.options.ramp and any(_same_ramp(which, each) for each in limited):
                self._emit("skipped", len(batch))
                continue
            restart = partial(bed.links.share, network.links(bed.layout), batch[0].seed)
            if network.load:
                summary = which | await self._at_rate(batch, network.load, restart)
                limited += [summary] if summary["limit"] else []
                self._emit("facts", {"slices": [summary]})
            else:
                await restart()
                await self._in_rounds(batch, network.clients)

    async def _in_rounds(self, trials: Sequence[Trial], clients: int) -> None:
        """Start every client at once, and again when the last has ended.

        A round's rows are made after it, so that a resumed run has no round with fewer clients.
        """
        for _, group in groupby(trials, lambda trial: (trial.repeat - 1) // clients):
            together = list(group)
            make = partial(self._at_once, together)
            await self._record_all(await self._runner.standstills.undisturbed(make, len(together)))

    async def _at_once(self, trials: Sequence[Trial]) -> list[Result]:
        return await asyncio.gather(*(self._start(self._attempt(trial)) for trial in trials))

    async def _at_rate(
        self, trials: Sequence[Trial], per_second: float, restart: Callable[[], Awaitable[None]]
    ) -> dict[str, Any]:
        """Start trials on a fixed schedule, whether or not the earlier ones have ended.

        The rows are made after the slice, since all of it is made again if the harness standstills.
        """
        offsets_ns = [round(index / per_second * 1e9) for index in range(len(trials) + 1)]

        async def make() -> tuple[int, list[Result], dict[str, float]]:
            await restart()
            before = usage.cpu_seconds(self._runner.bed)
            first_ns = time.monotonic_ns()
            started = []
            for trial, offset_ns in zip(trials, offsets_ns, strict=False):
                await _sleep_until(first_ns + offset_ns)
                started.append(self._start(self._attempt(trial)))
            await _sleep_until(first_ns + offsets_ns[-1])
            results = await asyncio.gather(*started)
            after = usage.cpu_seconds(self._runner.bed)
            return first_ns, results, {key: round(after[key] - before[key], 6) for key in after}

        first_ns, results, used = await self._runner.standstills.undisturbed(make, len(trials))
        outcomes = [result.outcome for result in results]
        late = (
            {"late_ms": (outcome.start_ns - first_ns - offset_ns) // 1000 / 1000}
            for outcome, offset_ns in zip(outcomes, offsets_ns, strict=False)
        )
        await self._record_all(results, late)
        cell = self._cells[trials[0].cell]
        propagation_s = cell.arm.round_trips * cell.network.route().rtt_ms / 1000
        achieved = usage.achieved_per_s(outcomes, per_second, first_ns, propagation_s)
        return {
            "handshakes": sum(outcome.status == "ok" for outcome in outcomes),
            "achieved_per_s": round(achieved, 2),
            **used,
            "limit": usage.limit(used, achieved, per_second),
        }

    async def _attempt(self, trial: Trial) -> Result:
        return await self._runner.attempt(trial, self._cells[trial.cell], self._deadline_ms)


def _same_ramp(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    return all(value == other.get(key) for key, value in one.items() if key != "load_per_s")


async def _sleep_until(due_ns: int) -> None:
    await asyncio.sleep(max(0, due_ns - time.monotonic_ns()) / 1e9)
