"""The Python end of `pqshake-primitives`, which times public-key operations in its own process."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from pqshake.common import messages
from pqshake.common.errors import RunError
from pqshake.common.subprocesses import ToolError
from pqshake.model.algorithms import Algorithm
from pqshake.software import Installation

_MOST_REPEATS = 1000


class Primitives:
    """Answers one request at a time. An operation that OpenSSL refuses raises ToolError."""

    def __init__(self, process: asyncio.subprocess.Process, stack: str) -> None:
        self._process = process
        self._stack = stack

    async def times_ms(
        self, algorithm: Algorithm, operation: str, repeats: int, *, cpu: bool = False
    ) -> list[float]:
        """Run an operation several times, and return the time, or the CPU time, of each."""
        times: list[float] = []
        while left := min(repeats - len(times), _MOST_REPEATS):
            answer = await self._ask(
                "time", algorithm, operation=operation, repeats=left, cpu=cpu or None
            )
            times += [int(time_ns) / 1e6 for time_ns in answer["ns"].split(",")]
        return times

    async def describe(self, algorithm: Algorithm) -> Mapping[str, str]:
        """Return what the libraries say of a key: its strength, identifier and sizes."""
        return await self._ask("describe", algorithm)

    async def _ask(self, verb: str, algorithm: Algorithm, **fields: object) -> Mapping[str, str]:
        process = self._process
        assert process.stdin
        assert process.stdout
        assert process.stderr
        key_type, option = algorithm.key_type(self._stack)
        subject = {"name": algorithm.name, "type": key_type, "option": option}
        process.stdin.write(
            messages.encode(verb, {**subject, "digest": algorithm.digest, **fields})
        )
        line = await process.stdout.readline()
        if not line:
            words = (await process.stderr.read()).decode(errors="replace").strip()
            status = await process.wait()
            raise RunError(f"pqshake-primitives died on {algorithm.name} ({status}): {words}")
        status_word, answer = messages.decode(line)
        if status_word != "done":
            raise ToolError(answer["error"])
        return answer


@asynccontextmanager
async def primitives(installed: Installation, stack: str) -> AsyncIterator[Primitives]:
    """Run the program on one stack for the length of a block."""
    process = await asyncio.create_subprocess_exec(
        installed.tool("pqshake-primitives", stack),
        env={**os.environ, **installed.env(stack)},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,  # so that Ctrl-C is not taken for its death
    )
    try:
        yield Primitives(process, stack)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
