"""`server_command`: a server of the user's, with processes of its own for each arm."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.drivers.base import Attempt, Site
from pqshake.drivers.costs import LOOPBACK
from pqshake.drivers.credentials import Credentials
from pqshake.drivers.parts import Server
from pqshake.drivers.programs.launch import UserProgram
from pqshake.model.arm import Arm
from pqshake.testbed import tools
from pqshake.testbed.hosts import Host
from pqshake.testbed.processes import Process, StartError

LISTEN_LIMIT_S = 15

_EVERY_ADDRESS = "0.0.0.0"
_ESTABLISHED, _LISTEN = "01", "0A"
_POLL_S = 0.02
# A record with a ClientHello of no bytes, which every server refuses as soon as it reads it.
_EMPTY_HELLO = bytes.fromhex("160301000401000000")
_IN_TURN_AFTER_S = 1
_BUSY_LIMIT_S = 150  # beyond TCP's longest wait to repeat the end of the last connection


class CommandServer(Server):
    """Each process has a port of its own, and listens on every address of its host."""

    serves_sizes, serves_one_arm = False, True

    def __init__(self, site: Site, credentials: Mapping[Arm, Credentials]) -> None:
        super().__init__(site, credentials)
        self._transport = str(self.arm.spec.transport)
        self._ports = [site.new_port() for _ in range(site.replicas)]
        # Only if it takes one connection at a time: the replicas that have none.
        self._idle: dict[Host, asyncio.Queue[int]] = {}
        self._taken: dict[int, int] = {}  # the replica of each trial

    async def start(self) -> Mapping[Arm, str]:
        site, arm, ports = self.site, self.arm, self._ports
        self._program = await UserProgram.prepare(site, arm, "server", self.credentials[arm])
        started: list[Process] = []
        try:
            for host in site.servers:
                for port in ports:
                    started.append(await self._launch(host, port))
        except StartError as error:
            await asyncio.gather(*map(site.processes.stop, started))
            return {arm: self._why_not(error, port)}
        # With one copy, the trials are meant to meet each other, and a queue is a result.
        may_queue = self._transport == "tcp" and len(ports) > 1
        # A server of an unknown protocol cannot be tried, so it is taken to serve in turn.
        is_unknown = arm.spec.carries_any_data
        if may_queue and (is_unknown or await _serves_in_turn(site.servers[0], ports[0])):
            for host in site.servers:
                self._idle[host] = asyncio.Queue()
                for replica in range(len(ports)):
                    site.processes.background(self._free_when_idle(host, replica))
        return {}

    def _why_not(self, error: StartError, port: int) -> str:
        if error.returncode is None:
            return (
                f"server_command did not listen on {self._transport.upper()} port {port} of"
                f" every address within {LISTEN_LIMIT_S} s; give it {{address}} and {{port}}:"
                f" {error.last_words}"
            )
        remedy = "" if error.returncode else "; keep it in the foreground"
        return (
            f"server_command exited with status {error.returncode} before it listened{remedy}:"
            f" {error.last_words}"
        )

    async def _launch(self, host: Host, port: int) -> Process:
        return await self.site.processes.start(
            f"{self.arm.server.title} on {host.name}",
            host,
            self._program.arguments(self.site.new_folder("server"), _EVERY_ADDRESS, port),
            ready=lambda _: _is_listening(host, port, self._transport),
            limit_s=LISTEN_LIMIT_S,
            is_wrapper=True,
        )

    def port(self, arm: Arm, replica: int) -> int:
        return self._ports[replica % len(self._ports)]

    async def admit(self, attempt: Attempt) -> Attempt:
        """Wait for an idle copy, or a trial's time would hold the losses of the one before it."""
        idle = self._idle.get(attempt.server)
        if idle is None:
            return attempt
        self._taken[attempt.trial] = await idle.get()
        return replace(attempt, replica=self._taken[attempt.trial])

    def forget(self, attempt: Attempt) -> None:
        if attempt.trial in self._taken:
            replica = self._taken.pop(attempt.trial)
            self.site.processes.background(self._free_when_idle(attempt.server, replica))

    async def _free_when_idle(self, host: Host, replica: int) -> None:
        is_idle = _has_no_client if self.arm.spec.carries_any_data else _answers
        if not await is_idle(host, self._ports[replica], _BUSY_LIMIT_S):
            raise RunError(
                f"server_command on {host.name} has taken no new connection for"
                f" {_BUSY_LIMIT_S} s; it must end one that its client has closed"
            )
        self._idle[host].put_nowait(replica)

    @asynccontextmanager
    async def alone(self, arm: Arm) -> AsyncIterator[tuple[Process, int]]:
        port = self.site.new_port()
        process = await self._launch(self.site.servers[0], port)
        async with self.site.until_done(process):
            yield process, port

    def note(self, arm: Arm) -> str | None:
        ran = f"server_command ran {self._program.identity()}."
        if not self._idle:
            return ran
        takes = "may take" if arm.spec.carries_any_data else "takes"
        return (
            f"{ran} It {takes} one connection at a time, so each trial waited for an idle copy of"
            " it before its timer started."
        )


def _sockets(host: Host, port: int, transport: str) -> Iterator[tuple[bool, str]]:
    """Yield, for each socket on a port, whether it is on every address, and its state.

    They come from the host's table, because a connection would warm the server up or end it.
    """
    for table in Path(f"/proc/{host.pid or 'self'}/net").glob(f"{transport}*"):
        for line in table.read_text().splitlines()[1:]:
            _, local, _, state, *_ = line.split()
            if local.endswith(f":{port:04X}"):
                yield local.lstrip("0").startswith(":"), state


def _is_listening(host: Host, port: int, transport: str) -> bool:
    found = _sockets(host, port, transport)
    return any(on_all and (transport == "udp" or state == _LISTEN) for on_all, state in found)


async def _has_no_client(host: Host, port: int, limit_s: float) -> bool:
    """Say whether a server's last client is gone in time."""
    for _ in range(round(limit_s / _POLL_S)):
        sockets = await asyncio.to_thread(list, _sockets(host, port, "tcp"))
        if (False, _ESTABLISHED) not in sockets:
            return True
        await asyncio.sleep(_POLL_S)
    return False


@asynccontextmanager
async def _connection(host: Host, port: int) -> AsyncIterator[socket.socket]:
    """Connect inside the host, where the link does not see it."""
    with await asyncio.to_thread(partial(tools.inside, host, socket.socket)) as connection:
        connection.setblocking(False)
        await asyncio.get_running_loop().sock_connect(connection, (LOOPBACK, port))
        yield connection


async def _answers(host: Host, port: int, limit_s: float) -> bool:
    """Say whether a server turns to a new connection in time."""
    loop = asyncio.get_running_loop()
    try:
        with suppress(ConnectionError):
            async with asyncio.timeout(limit_s), _connection(host, port) as connection:
                await loop.sock_sendall(connection, _EMPTY_HELLO)
                await loop.sock_recv(connection, 1)
    except TimeoutError:
        return False
    return True


async def _serves_in_turn(host: Host, port: int) -> bool:
    """Say whether one silent client keeps the next waiting, as with `openssl s_server`."""
    with suppress(ConnectionError):
        if await _answers(host, port, LISTEN_LIMIT_S):
            async with _connection(host, port):
                return not await _answers(host, port, _IN_TURN_AFTER_S)
    return False
