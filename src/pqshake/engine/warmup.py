"""Before the samples: prove that each arm works, warm its processes, and learn what it costs."""

import asyncio
from collections.abc import Iterator, Sequence
from functools import partial
from statistics import median

from pqshake.engine.attempts import Result, TrialRunner
from pqshake.engine.events import Emit
from pqshake.model.experiment import Cell
from pqshake.model.target import DEFAULT_LOAD_PER_S
from pqshake.planning import estimate
from pqshake.planning.cost import Cost
from pqshake.planning.plan import Trial

# However short the experiment's deadline, an arm gets this long to show that it works.
DEADLINE_MS = 10_000.0

# Beside a handshake this slow, a process's first use is lost in the noise.
_SLOW_S = 0.1
# Only a handshake this quick is measurably slower with cold caches.
_CACHE_SENSITIVE_S = 0.01
_LEAST = 4


async def warm_up(runner: TrialRunner, cell: Cell, ids: Iterator[int], emit: Emit) -> Cost | str:
    """Return an arm's cost, or why its software refuses it. The links must be clean."""
    arm, bed = cell.arm, runner.bed
    driver = runner.drivers[arm]
    replicas = driver.site.replicas

    async def once(index: int) -> Result:
        if not bed.is_emulated:
            await asyncio.sleep(1 / DEFAULT_LOAD_PER_S)
        client, server = index % len(bed.clients), index // replicas % len(bed.servers)
        trial = Trial(next(ids), "warmup", 0, 0, 0, 0, client, server)
        attempt = partial(runner.attempt, trial, cell, driver.site.deadline_ms)
        result = await runner.standstills.undisturbed(
            partial(attempt, replica=index % replicas, preflight=index == 0)
        )
        emit("row", await runner.row(result))
        return result

    first = await once(0)
    if first.outcome.status != "ok" and not arm.must_fail:
        # A hang or a reset is a result, so such an arm's trials are made like any other's.
        is_refusal = first.outcome.is_refusal
        return str(first.outcome.columns.get("error", "")) if is_refusal else estimate.cost_of(cell)

    results = [first, await once(1)]
    if results[1].since_call_s < _SLOW_S and bed.is_emulated:
        every_process = max(len(bed.clients), len(bed.servers) * replicas)
        results += [await once(index) for index in range(2, every_process + _LEAST)]
    return _cost(results[-_LEAST:], arm.round_trips)


async def warm_up_cpu(
    runner: TrialRunner, cell: Cell, cost: Cost, ids: Iterator[int], emit: Emit
) -> None:
    """Bring an idle machine back to the state that trials in lanes find it in.

    After a sleep, caches are cold and a handshake takes a few tenths of a millisecond longer.
    """
    site = runner.drivers[cell.arm].site
    for replica in range(site.replicas if cost.busy_s < _CACHE_SENSITIVE_S else 0):
        trial = Trial(next(ids), "warmup", 0, 0, 0, 0, 0, 0)
        attempt = partial(runner.attempt, trial, cell, site.deadline_ms, replica=replica)
        emit("row", await runner.row(await runner.standstills.undisturbed(attempt)))


def _cost(results: Sequence[Result], round_trips: float) -> Cost:
    # Whatever else the machine does can only add time.
    quickest = min(results, key=lambda result: result.since_call_s)
    busy_s = quickest.since_call_s
    wires = [result.wire for result in results if result.wire]
    if not wires:
        return Cost(busy_s, busy_s, 0, 0, round_trips)
    return Cost(
        busy_s=busy_s,
        longest_silence_s=median(wire.longest_gap_s for wire in wires),
        bytes_up=median(wire.columns["bytes_up"] for wire in wires),
        bytes_down=median(wire.columns["bytes_down"] for wire in wires),
        round_trips=round_trips,
        untimed_s=(quickest.outcome.start_ns - quickest.called_ns) / 1e9,
    )
