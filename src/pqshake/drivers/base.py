"""The contract between the scheduler and a protocol."""

import math
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, cast

from pqshake.common.errors import RunError
from pqshake.model import algorithms
from pqshake.model.arm import Arm
from pqshake.model.page import Page
from pqshake.model.target import Target
from pqshake.software import Installation
from pqshake.testbed.hosts import Host
from pqshake.testbed.processes import Process, Supervisor

_EXTRA_PATIENCE_S = 60


@dataclass(frozen=True)
class Site:
    """What a driver may use."""

    installed: Installation
    processes: Supervisor
    work: Path  # in memory, private, gone with the run, and free of spaces: for keys and configs
    clients: Sequence[Host]
    servers: Sequence[Host]
    backend: Host | None  # if there is one, the servers are proxies for it
    replicas: int  # copies of each server on each server host, so that lanes need not queue
    ports: Iterator[int]  # server ports that nobody else has
    deadline_ms: float  # the longest that any attempt may have
    keylog: Path | None  # where clients append their secrets, in a run that is captured
    capture: Callable[[], AbstractAsyncContextManager[Path]]  # a pcapng, complete after the block
    target: Target | None = None  # if there is one, it is the server, and none is started

    @property
    def patience_s(self) -> int:
        """A timeout for a program's settings that cannot undercut the deadline."""
        return math.ceil(self.deadline_ms / 1000) + _EXTRA_PATIENCE_S

    def new_folder(self, purpose: str) -> Path:
        """Return an empty folder in `work`."""
        return Path(tempfile.mkdtemp(prefix=f"{purpose}-", dir=self.work))

    def new_port(self) -> int:
        """Return the next of `ports`."""
        if not (port := next(self.ports, None)):
            raise RunError("the servers have used up their ports; split the experiment")
        return port

    @asynccontextmanager
    async def until_done(self, process: Process) -> AsyncIterator[Process]:
        """End a process when a block ends."""
        try:
            yield process
        finally:
            await self.processes.stop(process)


@dataclass(frozen=True)
class Attempt:
    """One connection to make. The link knows it by `source` and `source_port`, so it must use them.

    If `source_port` is 0, the program chooses. Whatever connects to `destination` has `source`.
    """

    trial: int
    arm: Arm
    client: Host
    server: Host
    replica: int
    source: str
    source_port: int
    destination: str
    mtu: int
    deadline_ms: float
    page: Page | None = None  # if so, its origins take the source ports from `source_port` on
    resumed: Sequence[bool] = ()  # of each connection, in an arm with the key `resumed`

    @property
    def handshakes(self) -> list[Arm]:
        """For each of its connections, the arm whose handshake that must make."""
        resumed = self.resumed or [False] * (self.page.origins if self.page else 1)
        return [self.arm.resuming if resumes else self.arm for resumes in resumed]

    def too_narrow(self) -> "Outcome | None":
        """Return a failure if the path cannot carry a first packet, which QUIC may not fragment."""
        if self.mtu >= (needed := self.arm.smallest_mtu):
            return None
        now_ns = time.monotonic_ns()
        error = f"{self.arm.protocol} needs an MTU of at least {needed}, not {self.mtu}"
        return Outcome("failed", now_ns, now_ns, {"error": error})


@dataclass(frozen=True)
class Outcome:
    """How an attempt ended. The instants are readings of CLOCK_MONOTONIC."""

    status: str  # ok, timeout or failed
    start_ns: int
    end_ns: int
    columns: Mapping[str, object] = field(default_factory=dict)  # of `results.COLUMNS`
    sizes: Mapping[str, int] = field(default_factory=dict)  # of its TLS messages, where known
    cause_if_late: str = ""  # where the driver knows more than the packets of one connection show
    is_cut_short: bool = False  # whether it failed by a reset, a silence or a short response

    @property
    def is_refusal(self) -> bool:
        """Whether the software said no. Only that makes an arm `unsupported`."""
        return self.status == "failed" and not self.is_cut_short


class CpuTimes(NamedTuple):
    """The mean CPU time of some connections, where it is known."""

    client_cpu_ms: float | None
    server_cpu_ms: float | None


class Driver(ABC):
    """Runs the servers and clients of some arms of one protocol.

    Many attempts may be under way at once. A failure of the harness, as against one of the
    connection, raises RunError.
    """

    def __init__(self, site: Site) -> None:
        self.site = site

    def notes(self) -> list[str]:
        """Return what a reader of the results must be told about how the arms ran."""
        return []

    def chooses_port(self, arm: Arm) -> bool:
        """Say whether an arm's client cannot be given its source port."""
        return False

    @abstractmethod
    async def start(self, arms: Sequence[Arm]) -> Mapping[Arm, str]:
        """Start everything for these arms. Return those that cannot work, each with the reason."""

    @abstractmethod
    async def attempt(self, attempt: Attempt) -> Outcome:
        """Make one connection, ending by the deadline whatever the network does."""

    async def preflight(self, attempt: Attempt) -> Outcome:
        """Make an arm's first connection, alone and on a clean link. It must prove what ran."""
        return await self.attempt(attempt)

    async def release(self, attempt: Attempt) -> None:  # noqa: B027
        """Tear a connection down, now that the link lets its packets pass uncounted."""

    async def costs(self, arm: Arm) -> Mapping[str, object]:
        """Return an arm's sizes, CPU time and memory. Called right after its warm-up, alone."""
        return classify(arm)

    @asynccontextmanager
    async def cpu_turns(self, arm: Arm) -> AsyncIterator[AsyncIterator[CpuTimes]]:
        """Start new processes, and give the times of a few connections for one turn or many."""

        async def once() -> AsyncIterator[CpuTimes]:
            found = await self.costs(arm)
            yield CpuTimes(*(cast(float | None, found.get(end)) for end in CpuTimes._fields))

        yield once()


def classify(arm: Arm) -> dict[str, object]:
    """Return the family, kind and NIST level of an arm's group and signature."""
    found = {"group": algorithms.group, "signature": algorithms.signature}
    return {
        f"{factor}_{fact}": getattr(find(name), fact)
        for factor, find in found.items()
        if (name := getattr(arm, factor))
        for fact in ("family", "kind", "level")
    }
