"""The CPU time of each arm's two ends, in rounds so that differences have an interval."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from random import Random
from statistics import mean

from pqshake.drivers.base import CpuTimes, Driver
from pqshake.model.arm import Arm
from pqshake.model.design import Design
from pqshake.store.schema import Columns

_TURNS = 6


async def measure(
    drivers: Mapping[Arm, Driver], rounds: Sequence[str], design: Design
) -> list[Columns]:
    """Return an entry for each arm and named round, each from new processes."""
    return [
        {**design.arm_values(arm), "round": name, **_means(turns)}
        for name in rounds
        for arm, turns in (await _round(drivers, Random(name))).items()
    ]


async def _round(drivers: Mapping[Arm, Driver], random: Random) -> dict[Arm, list[CpuTimes]]:
    """The arms take short turns in a shuffled order, so that the machine's drift falls on all."""
    found: dict[Arm, list[CpuTimes]] = {arm: [] for arm in drivers}
    async with AsyncExitStack() as running:
        starts = (running.enter_async_context(each.cpu_turns(arm)) for arm, each in drivers.items())
        turns = dict(zip(drivers, await asyncio.gather(*starts), strict=True))
        for _ in range(_TURNS):
            for arm in random.sample(list(turns), len(turns)):
                if times := await anext(turns[arm], None):
                    found[arm].append(times)
    return found


def _means(turns: Sequence[CpuTimes]) -> dict[str, float]:
    by_end = zip(CpuTimes._fields, zip(*turns, strict=True), strict=False)
    return {end: round(mean(times), 4) for end, times in by_end if None not in times}
