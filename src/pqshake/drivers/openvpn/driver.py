"""OpenVPN, unmodified, in server mode on tun devices; `native/vpn/client.c` times its packets."""

import asyncio
import os
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from ipaddress import IPv4Network
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.drivers import costs, openssl
from pqshake.drivers.base import Attempt, Driver, Outcome, Site, classify
from pqshake.drivers.client import forget, start_native
from pqshake.drivers.credentials import shared_pki
from pqshake.drivers.openvpn.config import CONTROL_PACKET_BYTES, OpenVpnConfig
from pqshake.drivers.openvpn.server import OpenVpnServer, RefusedError
from pqshake.drivers.packet_timer import PacketTimer
from pqshake.drivers.proof import WireProof
from pqshake.model import algorithms
from pqshake.model.arm import Arm
from pqshake.model.ciphers import SUITES
from pqshake.pki.pem import write_private
from pqshake.testbed.hosts import Host
from pqshake.testbed.processes import Process

TUN = Path("/dev/net/tun")

_TUNNELS = IPv4Network("100.64.0.0/10")
_SUBNET_PREFIX = 21
_START_LIMIT_S = 60
_LOG_POLL_S = 0.05
_COST_REPEATS = 3


class OpenVpnDriver(Driver):
    """Standing servers for each arm, and a new client process for each trial."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._proof = WireProof(site)
        self._subnets = _TUNNELS.subnets(new_prefix=_SUBNET_PREFIX)
        self._origin_port = site.new_port()
        self._origins: dict[str, Process] = {}
        self._settings: dict[Arm, OpenVpnConfig] = {}
        self._servers: dict[tuple[Arm, str, int, int], OpenVpnServer] = {}
        self._starting = asyncio.Lock()
        self._timer = PacketTimer(site, "pqshake-vpn-client", _START_LIMIT_S)
        self._commands: dict[tuple[Arm, int], list[object]] = {}
        self._first_attempts: dict[Arm, Attempt] = {}

    async def start(self, arms: Sequence[Arm]) -> Mapping[Arm, str]:
        try:
            os.close(os.open(TUN, os.O_RDWR))
        except OSError as error:
            reason = f"OpenVPN needs tun devices, but {TUN} cannot be opened: {error.strerror}"
            return dict.fromkeys(arms, reason)
        credentials, refused = await shared_pki(self.site.installed, self.site.work).prepare(arms)
        for arm, held in credentials.items():
            self._settings[arm] = OpenVpnConfig(held, self.site.patience_s, SUITES.get(arm.cipher))
            try:
                for host in self.site.servers:
                    for replica in range(self.site.replicas):
                        await self._server(arm, host, replica, CONTROL_PACKET_BYTES)
            except RefusedError as error:
                refused[arm] = str(error)
        if credentials.keys() - refused.keys():
            await asyncio.gather(self._timer.start(), *map(self._start_origin, self.site.servers))
            self.site.processes.background(self._pass_on_refusals())
        return refused

    async def _server(self, arm: Arm, host: Host, replica: int, mtu: int) -> OpenVpnServer:
        """Return a server. One for a path narrower than its packets starts when it is first met."""
        key = arm, host.name, replica, min(mtu, CONTROL_PACKET_BYTES)
        if key not in self._servers:
            async with self._starting:
                if key not in self._servers:
                    self._servers[key] = await self._start_server(arm, host, mtu)
        return self._servers[key]

    async def _start_server(self, arm: Arm, host: Host, mtu: int) -> OpenVpnServer:
        if not (subnet := next(self._subnets, None)):
            raise RunError("the OpenVPN servers have used up their addresses; run fewer arms")
        env = openssl.environment(self.site, arm, "server")
        server = await OpenVpnServer.start(self.site, host, self._settings[arm], env, subnet, mtu)
        tool = arm.server_spec.certificate_tool
        measured = self.site.installed.components["openssl" if tool == "oqs" else tool]
        if server.openssl_version != measured.version:
            raise RunError(
                f"openvpn loaded OpenSSL {server.openssl_version}, not the measured"
                f" {measured.version}; install one that links OpenSSL 3 dynamically"
            )
        return server

    async def _start_origin(self, host: Host) -> None:
        command = [str(self.site.installed.tool("pqshake-vpn-origin")), str(self._origin_port)]
        name = "the server inside the tunnels"
        self._origins[host.name], _ = await start_native(self.site, name, host, command, {})

    async def _pass_on_refusals(self) -> None:
        """Poll, because to follow the logs would be to wake up inside every handshake."""
        while True:
            await asyncio.sleep(_LOG_POLL_S)
            for server in self._servers.values():
                server.pass_on_refusals()

    def _command(self, arm: Arm, mtu: int) -> list[object]:
        """Return what all runs of an arm's client have in common."""
        if (arm, mtu) not in self._commands:
            tool, config = self.site.installed.tool, self.site.new_folder("openvpn") / "client.conf"
            login = write_private(config.with_suffix(".login"), b"nobody\nnothing\n")
            config.write_text(self._settings[arm].client(mtu, login))
            variables = openssl.environment(self.site, arm, "client")
            env = [tool("env"), *(f"{name}={value}" for name, value in variables.items())]
            self._commands[arm, mtu] = [*env, tool("openvpn"), "--config", config]
        return self._commands[arm, mtu]

    async def _ask(self, attempt: Attempt, server: OpenVpnServer, response: int) -> dict[str, str]:
        folder, device = self.site.new_folder("client"), f"vpn{attempt.source_port}"
        origin, port = server.tunnel_address, self._origin_port
        tunnel = {"device": device, "origin": origin, "origin_port": port}
        with server.expecting(attempt, folder / "pid") as client:
            words = [
                *self._command(attempt.arm, attempt.mtu),
                *("--dev", device, "--writepid", client.pid_file),
                *("--local", attempt.source, "--lport", attempt.source_port),
                *("--remote", attempt.destination, server.port),
            ]
            answer = await self._timer.run(
                attempt, server.port, folder, words, response_bytes=response, **tunnel
            )
        if client.refusal and answer["status"] == "failed":
            answer["error"] = f"the server refused the client: {client.refusal}"
        return answer

    async def _server_of(self, attempt: Attempt) -> OpenVpnServer:
        return await self._server(attempt.arm, attempt.server, attempt.replica, attempt.mtu)

    def _outcome(self, arm: Arm, answer: Mapping[str, str]) -> Outcome:
        signature = signature_in(answer.get("channel", ""))
        return self._proof.outcome(arm, {**answer, "signature_name": signature})

    async def attempt(self, attempt: Attempt) -> Outcome:
        """Set up one tunnel, ending by the deadline whatever the network does."""
        answer = await self._ask(attempt, await self._server_of(attempt), attempt.arm.response)
        return self._outcome(attempt.arm, answer)

    async def preflight(self, attempt: Attempt) -> Outcome:
        """Set up an arm's first tunnel, read its group from the wire, and fetch through it."""
        self._first_attempts[attempt.arm] = attempt
        connect = self._ask(attempt, await self._server_of(attempt), max(attempt.arm.response, 1))
        return self._outcome(attempt.arm, await self._proof.watch(attempt, connect))

    async def release(self, attempt: Attempt) -> None:
        """Make the servers forget the client."""
        await self._forget(attempt, await self._server_of(attempt))

    async def _forget(self, attempt: Attempt, server: OpenVpnServer) -> None:
        forget(self._origins[attempt.server.name], attempt)
        await server.forget(attempt)

    async def costs(self, arm: Arm) -> Mapping[str, object]:
        """Return an arm's sizes, CPU time and memory, from a few tunnels to a server of its own.

        They cross the link, since a tunnel from a host to itself would carry nothing.
        """
        attempt = replace(self._first_attempts[arm], source_port=self.site.new_port())
        server = await self._start_server(arm, attempt.server, attempt.mtu)
        async with self.site.until_done(server.process):
            # The server's first client pays for lazy set-up.
            _, *spent = [await self._spend(attempt, server) for _ in range(1 + _COST_REPEATS)]
        found = classify(arm) | self._proof.sizes(arm)
        if all(spent):
            found |= {name: statistics.median(each[name] for each in spent) for name in spent[0]}
            found["crypto_ms"] = await costs.crypto_ms(self.site, arm)
        return found

    async def _spend(self, attempt: Attempt, server: OpenVpnServer) -> dict[str, float]:
        before_ms = costs.cpu_ms(server.process.pid)
        answer = await self._ask(attempt, server, attempt.arm.response)
        server_ms = costs.cpu_ms(server.process.pid) - before_ms
        await self._forget(attempt, server)
        if answer["status"] != "ok":
            return {}
        return {
            "client_cpu_ms": round(int(answer["client_cpu_ns"]) / 1e6, 4),
            "server_cpu_ms": round(server_ms, 4),
            "client_peak_kb": round(int(answer["client_peak_kib"]) * 1.024),
            "server_peak_kb": costs.peak_kb(server.process.pid),
        }


def signature_in(channel: str) -> str:
    """Return the signature of the key that OpenVPN's log describes, or else that description."""
    if not (found := re.match(r"peer certificate: (\d+) bits ([^,]+)", channel)):
        return channel
    bits, key_type = found.groups()
    if key_type == "RSA":
        return f"rsa{bits}"
    try:
        return algorithms.signature(f"P-{bits}" if key_type.startswith("EC") else key_type).name
    except ValueError:
        return key_type
