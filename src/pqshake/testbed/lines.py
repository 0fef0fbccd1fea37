"""Lines from a pipe, handed over in the same turn of the event loop that finds them.

asyncio's streams take three turns a line, and a trial's lines are on the way to the next trial.
"""

import asyncio
import os
from collections.abc import Callable


class Lines:
    """The reading end of a pipe. Lines wait in a queue until someone listens."""

    def __init__(self, descriptor: int, on_error: Callable[[BaseException], None]) -> None:
        self._descriptor = descriptor
        self._on_error = on_error
        self._rest = b""
        self._queue: asyncio.Queue[bytes] = asyncio.Queue()
        self._listener: Callable[[bytes], None] = self._queue.put_nowait
        asyncio.get_running_loop().add_reader(descriptor, self._read)

    def _read(self) -> None:
        data = os.read(self._descriptor, 1 << 16)
        if not data:
            asyncio.get_running_loop().remove_reader(self._descriptor)
            os.close(self._descriptor)
            self._queue.put_nowait(b"")
            return
        *lines, self._rest = (self._rest + data).split(b"\n")
        try:
            for line in lines:
                self._listener(line + b"\n")
        except Exception as error:
            self._on_error(error)

    async def next(self) -> bytes:
        """Return the next line; empty at the end."""
        return await self._queue.get()

    def listen(self, listener: Callable[[bytes], None]) -> None:
        """Pass every later line to a function. What it raises stops the run."""
        self._listener = listener
