"""`protocol = "primitive"`: one public-key operation, timed in-process."""

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack

from pqshake.common.subprocesses import ToolError
from pqshake.drivers.base import Site
from pqshake.drivers.primitives import Primitives, primitives
from pqshake.engine.local.timer import Timer
from pqshake.model.arm import Arm
from pqshake.store.results import Row

_FEELS_THE_COLD_MS = 100


class PrimitiveTimer(Timer):
    """One `pqshake-primitives` for each stack, which keeps every algorithm's key pair."""

    def __init__(self, site: Site, cleanup: AsyncExitStack) -> None:
        super().__init__(site, cleanup)
        self._tools: dict[str, Primitives] = {}
        self._slow: set[Arm] = set()

    async def start(self, arms: Sequence[Arm]) -> Mapping[Arm, str]:
        """Try each arm once. Return those that cannot work, each with the reason."""
        for stack in {arm.stack for arm in arms}:
            tool = primitives(self.site.installed, stack)
            self._tools[stack] = await self.cleanup.enter_async_context(tool)
        unsupported = {}
        for arm in arms:
            try:
                if min(await self._times_ms(arm, 1)) > _FEELS_THE_COLD_MS:
                    self._slow.add(arm)
            except ToolError as error:
                unsupported[arm] = f"OpenSSL refuses {arm.operation}: {error}"
        return unsupported

    async def _times_ms(self, arm: Arm, repeats: int) -> list[float]:
        return await self._tools[arm.stack].times_ms(arm.uses()[0], arm.operation, repeats)

    async def sample(self, arm: Arm, repeats: int) -> list[Row]:
        """Return the outcome columns of that many runs. One failure spoils them all."""
        # A first run brings the code back into the caches after the other algorithms.
        warm_ups = 0 if arm in self._slow else 1
        try:
            times = (await self._times_ms(arm, warm_ups + repeats))[warm_ups:]
        except ToolError as error:
            return [{"status": "failed", "error": str(error)}] * repeats
        return [{"status": "ok", "total_ms": time_ms} for time_ms in times]
