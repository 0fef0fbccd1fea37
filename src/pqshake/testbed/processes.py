"""The long-lived processes of a run. If one of them dies, the run stops."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pqshake.common.errors import RunError
from pqshake.common.subprocesses import Command
from pqshake.testbed.hosts import Host
from pqshake.testbed.lines import Lines

T = TypeVar("T")

_START_LIMIT_S = 60
_LOG_END_BYTES = 2000
_PARENT = 1


def descendants(ancestor: int) -> dict[int, list[bytes]]:
    """Return each living descendant's fields in /proc/PID/stat, from its state on."""
    children = defaultdict(list)
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # it has just ended
            stat = path.read_bytes().rpartition(b")")[2].split()
            children[int(stat[_PARENT])].append((int(path.parent.name), stat))
    found = children[ancestor]
    for pid, _ in found:
        found += children[pid]
    return dict(found)


class StartError(RunError):
    """A process ended before it was ready, or took too long; then `returncode` is None."""

    returncode: int | None = None
    last_words = ""


@dataclass(frozen=True)
class Process:
    """A running program whose standard error goes to `log`."""

    name: str
    host: Host | None
    handle: asyncio.subprocess.Process
    log: Path
    output: Lines | None
    is_wrapper: bool = False  # of `pqshake-contain`, whose grandchild does the work

    @property
    def pid(self) -> int:
        """Its process id."""
        return self.handle.pid

    def workers(self) -> list[int]:
        """Return the ids of the processes that do its work."""
        if not self.is_wrapper:
            return [self.pid]
        family = descendants(self.pid)
        return [pid for pid, stat in family.items() if int(stat[_PARENT]) in family]

    def send(self, data: bytes) -> None:
        """Write to its standard input."""
        assert self.handle.stdin
        self.handle.stdin.write(data)

    async def read_line(self) -> bytes:
        """Read from its standard output; empty at the end."""
        assert self.output
        return await self.output.next()

    def listen(self, listener: Callable[[bytes], None]) -> None:
        """Pass each later line of its standard output to a function."""
        assert self.output
        self.output.listen(listener)

    def last_words(self) -> str:
        """Return the end of its log, on one line."""
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - _LOG_END_BYTES))
            lines = log.read().decode(errors="replace").splitlines()
        said = " / ".join(lines[-4:])
        return "".join(each if each.isprintable() else " " for each in said) or "no message"


class Supervisor:
    """Starts processes, and turns the death of any into a RunError."""

    def __init__(self, logs: Path) -> None:
        self._logs = logs
        self._started = 0
        self._watchers: dict[Process, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Future[object]] = set()
        self._fault: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()

    async def start(
        self,
        name: str,
        host: Host | None,
        command: Command,
        env: Mapping[str, str] | None = None,
        *,
        ready: Callable[[Process], bool] | None = None,
        pipes: bool = False,
        limit_s: float = _START_LIMIT_S,
        is_wrapper: bool = False,
    ) -> Process:
        """Start a process, and wait until `ready` holds for it.

        With `pipes` its standard input and output are ours; otherwise its output is logged too.
        An exit before it is ready raises StartError here, which the caller may catch.
        """
        self._started += 1
        log = self._logs / f"{self._started}.log"
        reading, writing = os.pipe() if pipes else (None, None)
        with (
            log.open("ab") as errors,
            os.fdopen(writing or os.dup(errors.fileno()), "wb") as output,
        ):
            handle = await asyncio.create_subprocess_exec(
                *(host.enter(command) if host else command),
                env={**os.environ, **(env or {})},
                stdin=asyncio.subprocess.PIPE if pipes else asyncio.subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                process_group=0,  # out of reach of a Ctrl-C on the terminal
            )
        lines = Lines(reading, self.fault) if reading else None
        process = Process(name, host, handle, log, lines, is_wrapper)
        give_up = asyncio.get_running_loop().time() + limit_s
        while ready and not ready(process):
            if handle.returncode is not None or asyncio.get_running_loop().time() > give_up:
                error = StartError(f"{name} did not start: {process.last_words()}")
                error.returncode, error.last_words = handle.returncode, process.last_words()
                await self.stop(process)
                raise error
            await asyncio.sleep(0.005)
        self._watchers[process] = asyncio.create_task(self._watch(process))
        return process

    @property
    def running(self) -> list[Process]:
        """The processes that have started and have not been stopped."""
        return list(self._watchers)

    async def _watch(self, process: Process) -> None:
        status = await process.handle.wait()
        how = f"signal {-status}" if status < 0 else f"exit status {status}"
        self.fault(RunError(f"{process.name} died with {how}: {process.last_words()}"))

    async def stop(self, process: Process) -> None:
        """End a process that has done its job."""
        if watcher := self._watchers.pop(process, None):
            watcher.cancel()
        with suppress(ProcessLookupError):
            process.handle.kill()
        await process.handle.wait()

    def background(self, work: Awaitable[object]) -> None:
        """Run a task whose exception stops the run."""
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Future[object]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.fault(error)

    def fault(self, error: BaseException) -> None:
        """Stop the run for a failure of the harness. The first one stands."""
        if not self._fault.done():
            self._fault.set_result(error)

    async def confirm_health(self) -> None:
        """Give the death of a process time to show, before its effect is taken for a result."""
        with suppress(TimeoutError):
            raise await asyncio.wait_for(asyncio.shield(self._fault), 0.05)

    async def guard(self, work: Awaitable[T]) -> T:
        """Do `work`, unless the harness fails first."""
        task = asyncio.ensure_future(work)
        either: list[asyncio.Future[T] | asyncio.Future[BaseException]] = [task, self._fault]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if self._fault.done():
            task.cancel()
            raise self._fault.result()
        return task.result()

    async def close(self) -> None:
        """End everything that was started."""
        for task in list(self._tasks):
            task.cancel()
        for watcher in self._watchers.values():
            watcher.cancel()
        await asyncio.gather(*(self.stop(process) for process in list(self._watchers)))


def threads(pids: Iterable[int]) -> list[int]:
    """Return the ids of these processes' threads, any of which may end at any time."""
    return [int(task.name) for pid in pids for task in Path(f"/proc/{pid}/task").glob("*")]


def pin_threads(pids: Iterable[int], cores: Collection[int]) -> None:
    """Keep these processes on some cores. What they start later stays there too."""
    for thread in threads(pids):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(thread, cores)
