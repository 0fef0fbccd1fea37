"""Notices when a part of the harness stands still, so that no trial is blamed for it."""

import asyncio
import os
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

from pqshake.common.errors import RunError
from pqshake.store.schema import Facts, RecordedStandstill
from pqshake.testbed.processes import Supervisor

T = TypeVar("T")

_TICK_S = 0.05
# A busy machine is late by less than this. Such noise is measured and reported, not made good.
_LEAST_S = 0.25
_LONGEST_S = 900
_MOST_ATTEMPTS = 10
_SIGNALS = os.WSTOPPED | os.WCONTINUED | os.WNOHANG


@dataclass
class Standstill:
    """A time for which something did not run. The instants are readings of CLOCK_MONOTONIC."""

    what: str
    start_ns: int
    end_ns: int | None  # None while it lasts
    remade: int = 0


def _clocks_ns() -> tuple[int, int]:
    """Read the monotonic clock, and the one that also runs while the machine is suspended."""
    return time.monotonic_ns(), time.clock_gettime_ns(time.CLOCK_BOOTTIME)


class StandstillWatch:
    """Sees this process pause, as under a closed lid, and any of its programs being stopped."""

    def __init__(self, processes: Supervisor) -> None:
        self._found: list[Standstill] = []
        self._processes = processes
        self._stopped: dict[int, Standstill] = {}
        self._lock = threading.Lock()
        self._last_ns = self._last_boot_ns = 0  # of the last look; 0 while nothing is watched

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Look regularly during a block, from a thread: a busy event loop is no standstill."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(_TICK_S):
                self._look()

        self._last_ns, self._last_boot_ns = _clocks_ns()
        thread = threading.Thread(target=watch, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            self._last_ns = 0

    def _look(self) -> None:
        if not self._last_ns:
            return
        with self._lock:
            now_ns, boot_ns = _clocks_ns()
            if (boot_ns - self._last_boot_ns) / 1e9 > _TICK_S + _LEAST_S:
                self._found.append(Standstill("the machine", self._last_ns, now_ns))
            with suppress(ChildProcessError):
                while child := os.waitid(os.P_ALL, 0, _SIGNALS):
                    self._note_signal(child.si_pid, child.si_code == os.CLD_CONTINUED, now_ns)
            self._last_ns, self._last_boot_ns = now_ns, boot_ns

    def _note_signal(self, pid: int, continued: bool, now_ns: int) -> None:
        if pid not in self._stopped:
            names = {process.pid: process.name for process in self._processes.running}
            if pid not in names and os.getpid() != 1:
                return  # outside the sandbox, it is a child of the program that called the API
            self._stopped[pid] = Standstill(names.get(pid, "a program"), self._last_ns, None)
            self._found.append(self._stopped[pid])
        if continued:
            self._stopped.pop(pid).end_ns = now_ns

    def note_delay(self, what: str, seconds: float, end_ns: int) -> None:
        """Take a delay that was seen in another way. A long one is a standstill."""
        start_ns = end_ns - round(seconds * 1e9)
        if seconds > _LEAST_S and not self._during(start_ns, end_ns):
            self._found.append(Standstill(what, start_ns, end_ns))

    def _during(self, start_ns: int, end_ns: int) -> Standstill | None:
        self._look()
        overlapping = (
            each
            for each in self._found
            if each.start_ns <= end_ns and (each.end_ns is None or each.end_ns >= start_ns)
        )
        return next(overlapping, None)

    async def undisturbed(
        self,
        make: Callable[[], Awaitable[T]],
        trials: int = 1,
        start_ns: Callable[[T], int] | None = None,
    ) -> T:
        """Make some trials, and again for as long as something stood still meanwhile."""
        for _ in range(_MOST_ATTEMPTS):
            await self.until_all_run()
            called_ns = time.monotonic_ns()
            made = await make()
            standstill = self._during(
                start_ns(made) if start_ns else called_ns, time.monotonic_ns()
            )
            if not standstill:
                return made
            standstill.remade += trials
        raise RunError(
            f"{self._found[-1].what} stood still during the same trial {_MOST_ATTEMPTS} times in a"
            " row; resume the run when the machine is less busy"
        )

    async def until_all_run(self) -> None:
        """Wait while a program is stopped."""
        while stopped := next(iter(list(self._stopped.values())), None):
            if (time.monotonic_ns() - stopped.start_ns) / 1e9 > _LONGEST_S:
                raise RunError(f"{stopped.what} has been stopped for {_LONGEST_S} s; run it again")
            await asyncio.sleep(_TICK_S)

    def facts(self, origin_ns: int) -> Facts:
        """Return the entries of `run.json` for the standstills that cost a trial."""
        standstills = [
            RecordedStandstill(
                what=each.what,
                start_s=round((each.start_ns - origin_ns) / 1e9, 3),
                seconds=round(((each.end_ns or time.monotonic_ns()) - each.start_ns) / 1e9, 3),
                remade=each.remade,
            )
            for each in self._found
            if each.remade
        ]
        if not standstills:
            return {}
        names = " and ".join(dict.fromkeys(each["what"] for each in standstills))
        seconds, remade = (
            sum(s["seconds"] for s in standstills),
            sum(s["remade"] for s in standstills),
        )
        note = (
            f"For {seconds:.1f} s, {names} stood still. The trials under way ({remade:,}) were made"
            " again with their seeds, and their first attempts are not in the results."
        )
        return {"stalls": standstills, "notes": [note]}
