"""A running OpenVPN server: what its log says of its clients, and its management socket."""

import asyncio
import os
import re
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from ipaddress import IPv4Network
from pathlib import Path
from typing import Self

from pqshake.common.errors import RunError
from pqshake.drivers.base import Attempt, Site
from pqshake.drivers.openvpn.config import OpenVpnConfig
from pqshake.testbed.hosts import Host
from pqshake.testbed.processes import Process

_READY = b"Initialization Sequence Completed"
_VERSIONS = re.compile(r"^OpenVPN (\d+)\.(\d+).*?library versions: OpenSSL ([\d.]+)", re.M | re.S)
_REFUSAL = re.compile(
    r"\b([\d.]+):(\d+) (?:(VERIFY ERROR.*)|OpenSSL: error:\w+:[^:]*:[^:]*:([^:]*))"
)
_ABOUT_KEYS = re.compile(r"Cannot load (?:certificate|private key).*|OpenSSL: error.*")
_LOG_LIMIT_BYTES = 1 << 16


class RefusedError(Exception):
    """OpenVPN does not take an arm's keys."""


@dataclass
class ExpectedClient:
    """The process of a trial under way, and why the server has refused it, if it has."""

    pid_file: Path
    refusal: str = ""


class OpenVpnServer:
    """One process, with one tun device, for one arm."""

    def __init__(self, process: Process, port: int, subnet: IPv4Network, management: Path) -> None:
        self.process = process
        self.port = port
        self.tunnel_address = subnet[1]
        self._management = management
        self._one_at_a_time = asyncio.Lock()
        self._expected: dict[tuple[str, int], ExpectedClient] = {}

        log = process.log.read_text(errors="replace")
        self._read_bytes = 0
        if not (versions := _VERSIONS.search(log)):
            raise RunError("openvpn is not built on OpenSSL; install the distribution's package")
        self.openssl_version = versions[3]
        self._client_prefix = "udp:" if (int(versions[1]), int(versions[2])) >= (2, 7) else ""

    @classmethod
    async def start(
        cls,
        site: Site,
        host: Host,
        settings: OpenVpnConfig,
        env: Mapping[str, str],
        subnet: IPv4Network,
        mtu: int,
    ) -> Self:
        """Start a server, and wait until it takes clients."""
        port = site.new_port()
        config, management = site.work / f"openvpn-{port}.conf", site.work / f"openvpn-{port}"
        config.write_text(settings.server(port, subnet, management, mtu))
        try:
            process = await site.processes.start(
                f"OpenVPN on {host.name}",
                host,
                [site.installed.tool("openvpn"), "--tmp-dir", site.work, "--config", config],
                env,
                ready=lambda started: _READY in started.log.read_bytes(),
            )
        except RunError as error:
            if found := _ABOUT_KEYS.search(str(error)):
                raise RefusedError(f"OpenVPN refuses it: {found[0].split(' / ')[0]}") from None
            raise
        return cls(process, port, subnet, management)

    @contextmanager
    def expecting(self, attempt: Attempt, pid_file: Path) -> Iterator[ExpectedClient]:
        """Within the block, this client is ended if the server refuses it."""
        address = attempt.source, attempt.source_port
        self._expected[address] = ExpectedClient(pid_file)
        try:
            yield self._expected[address]
        finally:
            del self._expected[address]
            # The log is in memory, and has some lines for each client.
            if not self._expected and self.process.log.stat().st_size > _LOG_LIMIT_BYTES:
                os.truncate(self.process.log, 0)
                self._read_bytes = 0

    def pass_on_refusals(self) -> None:
        """End the clients that it has refused, which a 2.6 server tells only its log."""
        if not self._expected:
            return
        with self.process.log.open("rb") as log:
            log.seek(self._read_bytes)
            text, _, _ = log.read().rpartition(b"\n")
        self._read_bytes += len(text)
        for line in text.decode(errors="replace").splitlines():
            found = _REFUSAL.search(line)
            client = found and self._expected.get((found[1], int(found[2])))
            if found and client and not client.refusal:
                client.refusal = found[3] or found[4]
                with suppress(OSError):  # its trial has just ended
                    os.kill(int(client.pid_file.read_text()), signal.SIGTERM)

    async def forget(self, attempt: Attempt) -> None:
        """Drop a client's session, if there is one."""
        client = f"{self._client_prefix}{attempt.source}:{attempt.source_port}"
        # It reports every new client to whoever stays connected, and would do so inside the timer.
        async with self._one_at_a_time:
            with suppress(ConnectionError):  # a dead server is the supervisor's to report
                reader, writer = await asyncio.open_unix_connection(self._management)
                writer.write(f"kill {client}\nexit\n".encode())
                await reader.read()
                writer.close()
