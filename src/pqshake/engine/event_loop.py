"""An event loop with timers finer than a millisecond, since trials start only a few apart."""

import asyncio
import select
import selectors


class _Selector(selectors.EpollSelector):
    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        """epoll rounds its timeout up to a millisecond, and select does not."""
        if timeout and timeout > 0:
            select.select([self], [], [], timeout)
            timeout = 0
        return super().select(timeout)


def new_event_loop() -> asyncio.AbstractEventLoop:
    """Return such a loop."""
    return asyncio.SelectorEventLoop(_Selector())
