"""A driver in two parts, so that any client can meet any server. An arm picks one of each."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager

from pqshake.drivers import registry
from pqshake.drivers.base import Attempt, Driver, Outcome, Site
from pqshake.drivers.credentials import Credentials, shared_pki
from pqshake.model.arm import Arm
from pqshake.testbed.processes import Process


class Server(ABC):
    """Listens on every server host, for some arms of one protocol and one stack."""

    # Whether it answers the path `/N` with N bytes. If not, any complete answer to `/` will do.
    serves_sizes = True
    serves_one_arm = False  # if so, each arm gets an instance of its own

    def __init__(self, site: Site, credentials: Mapping[Arm, Credentials]) -> None:
        self.site = site
        self.credentials = credentials
        self.arm = next(iter(credentials))  # if it has several, for what they have in common
        self.folder = site.new_folder("server")

    @abstractmethod
    async def start(self) -> Mapping[Arm, str]:
        """Start listening. Return the arms that cannot work, each with the reason."""

    @abstractmethod
    def port(self, arm: Arm, replica: int) -> int:
        """Return an arm's port, which is the same on every server host."""

    async def admit(self, attempt: Attempt) -> Attempt:
        """Wait, untimed, until an attempt can be served. Return it with the replica to use."""
        return attempt

    def forget(self, attempt: Attempt) -> None:  # noqa: B027
        """Drop what is left of a connection that has ended."""

    @abstractmethod
    def alone(self, arm: Arm) -> AbstractAsyncContextManager[tuple[Process, int]]:
        """Run one more process on the first server host, for this arm only, and give its port.

        Its CPU time and memory are then the arm's own.
        """

    def note(self, arm: Arm) -> str | None:
        """Return what a reader of the results must be told about how an arm was served."""
        return None


def _server_key(arm: Arm) -> tuple[type[Server], Arm | str]:
    kind: type[Server] = registry.class_of(arm.server.part)
    return kind, arm if kind.serves_one_arm else arm.server_stack


class Client(Driver):
    """A driver that has the certificates made, and starts the server that each arm picks."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.credentials: Mapping[Arm, Credentials] = {}
        self.servers: dict[Arm, Server] = {}  # of the arms that are served

    @abstractmethod
    async def prepare(self, arms: Sequence[Arm]) -> Mapping[Arm, str]:
        """Get ready for these arms, whose servers are listening. Return those that cannot work."""

    @abstractmethod
    async def connect(self, attempt: Attempt, *, is_first: bool) -> Outcome:
        """Make one connection, which is `failed` unless the arm's handshake is what ran."""

    async def issue(self, arms: Sequence[Arm]) -> tuple[dict[Arm, Credentials], dict[Arm, str]]:
        """Return the keys of the arms that can work, and why the others cannot."""
        return await shared_pki(self.site.installed, self.site.work).prepare(arms)

    async def start(self, arms: Sequence[Arm]) -> Mapping[Arm, str]:
        held, unsupported = await self.issue(arms)
        self.credentials = held
        servers = [
            kind(self.site, {arm: held[arm] for arm in its})
            for (kind, _), its in registry.grouped(held, _server_key).items()
        ]
        for refused in await asyncio.gather(*(server.start() for server in servers)):
            unsupported |= refused
        serving = {arm: server for server in servers for arm in server.credentials}
        self.servers = {arm: server for arm, server in serving.items() if arm not in unsupported}
        return {**unsupported, **await self.prepare(list(self.servers))}

    def port(self, arm: Arm, replica: int = 0) -> int:
        """Return the port of an arm's server."""
        return self.servers[arm].port(arm, replica)

    async def attempt(self, attempt: Attempt, *, is_first: bool = False) -> Outcome:
        attempt = await self.servers[attempt.arm].admit(attempt)
        return attempt.too_narrow() or await self.connect(attempt, is_first=is_first)

    async def preflight(self, attempt: Attempt) -> Outcome:
        return await self.attempt(attempt, is_first=True)

    async def release(self, attempt: Attempt) -> None:
        self.servers[attempt.arm].forget(attempt)

    def notes(self) -> list[str]:
        return [note for arm, server in self.servers.items() if (note := server.note(arm))]
