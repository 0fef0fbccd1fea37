"""Our client and server on MsQuic; see `native/quic/library.h`.

Each arm has processes of its own, because MsQuic has one group for a whole process.
"""

import os
from collections.abc import AsyncIterator, Hashable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.common.subprocesses import Command
from pqshake.drivers import openssl
from pqshake.drivers.base import Attempt, Outcome, Site
from pqshake.drivers.client import NativeClient, forget, is_ready
from pqshake.drivers.credentials import Credentials
from pqshake.drivers.parts import Server
from pqshake.drivers.proof import WireProof
from pqshake.drivers.tls.timing_client import TimingClient
from pqshake.model import algorithms
from pqshake.model.arm import Arm
from pqshake.pki.pem import write_private
from pqshake.testbed.hosts import Host
from pqshake.testbed.processes import Process

_FIRST_LOOPBACK_PORT = 20_000
_TICKET_KEY_BYTES = 64
# MsQuic loops for ever on a flight beyond 32 KiB. The rest is room for the smaller messages.
_LARGEST_FLIGHT_BYTES = 31_000


class MsQuicServer(Server):
    """Answers a size on one stream with that many bytes."""

    def __init__(self, site: Site, credentials: Mapping[Arm, Credentials]) -> None:
        super().__init__(site, credentials)
        self._ticket_key = write_private(self.folder / "ticket.key", os.urandom(_TICKET_KEY_BYTES))
        self._ports = {arm: [site.new_port() for _ in range(site.replicas)] for arm in credentials}
        self._processes: dict[tuple[Arm, str, int], Process] = {}

    async def start(self) -> Mapping[Arm, str]:
        return {arm: reason for arm in self.credentials if (reason := await self._start_arm(arm))}

    async def _start_arm(self, arm: Arm) -> str | None:
        certificates = self.credentials[arm].server.chain.stat().st_size * 3 // 4
        key_share = algorithms.group(arm.group).ciphertext_bytes or 0
        if certificates + key_share > _LARGEST_FLIGHT_BYTES:
            return "MsQuic cannot send more than 32 KiB of key share and certificates"
        try:
            for host in self.site.servers:
                for replica, port in enumerate(self._ports[arm]):
                    self._processes[arm, host.name, replica] = await self._launch(arm, host, port)
        except RunError as error:
            if "cannot load the certificates" not in str(error):
                raise
            return "MsQuic refuses the certificate, or the key does not belong to it"
        return None

    async def _launch(self, arm: Arm, host: Host, port: int) -> Process:
        held = self.credentials[arm]
        command: Command = [
            self.site.stack.tool("pqshake-msquic-server"),
            *(["-t", str(self._ticket_key)] if arm.resumes else []),
            *(["-e"] if arm.mode == "early-data" else []),
            *(str(port), str(self.site.patience_s * 1000), held.server.chain, held.server.key),
            *([held.server_trusts] if held.server_trusts else []),
        ]
        env = openssl.environment(self.site, arm, "server")
        return await self.site.processes.start(
            f"MsQuic on {host.name}", host, command, env, ready=is_ready, pipes=True
        )

    def port(self, arm: Arm, replica: int) -> int:
        return self._ports[arm][replica]

    def forget(self, attempt: Attempt) -> None:
        forget(self._processes[attempt.arm, attempt.server.name, attempt.replica], attempt)

    @asynccontextmanager
    async def alone(self, arm: Arm) -> AsyncIterator[tuple[Process, int]]:
        host, port = self.site.servers[0], self.site.new_port()
        usual = self._processes[key := (arm, host.name, 0)]
        async with self.site.until_done(await self._launch(arm, host, port)) as process:
            self._processes[key] = process  # so that it forgets its connections
            yield process, port
        self._processes[key] = usual


class MsQuicClient(TimingClient):
    """Takes its settings as arguments, and cannot tell which algorithms it used."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._proof = WireProof(site)
        self._loopback_ports = count(_FIRST_LOOPBACK_PORT)  # MsQuic frees a port only later

    def process_key(self, arm: Arm) -> Hashable:
        return arm

    async def launch(self, host: Host, arms: Sequence[Arm], keylog: Path | None) -> NativeClient:
        [arm], held = arms, self.credentials[arms[0]]
        command: Command = [
            self.site.stack.tool("pqshake-msquic-client"),
            *(str(self.site.patience_s * 1000), held.host_name, held.client_trusts),
            *((held.client.chain, held.client.key) if held.client else ()),
        ]
        env = openssl.environment(self.site, arm, "client")
        return await NativeClient.start(self.site, host, command, env)

    def request(self, attempt: Attempt) -> dict[str, object]:
        arm = attempt.arm
        return {"mtu": attempt.mtu, "response_bytes": arm.response, **self.resuming(arm)}

    def outcome(self, arm: Arm, answer: Mapping[str, str]) -> Outcome:
        # MsQuic's threads serve all connections, so their time is no single trial's.
        kept = {key: value for key, value in answer.items() if key != "client_cpu_ns"}
        # Only the first connection tells: early data that is lost goes again after the handshake.
        return self._proof.outcome(arm, {"early_data": "1", **kept})

    async def connect(self, attempt: Attempt, *, is_first: bool) -> Outcome:
        if not is_first:
            return self.outcome(attempt.arm, await self.ask(attempt, keylog=self.site.keylog))
        keylog = self.site.keylog or self.site.work / "msquic.keylog"
        answer = await self._proof.watch(attempt, self.ask(attempt, keylog=keylog), keylog)
        answer["early_data"] = "0" if answer.get("early_bytes") == "0" else "1"
        return self.outcome(attempt.arm, answer)

    async def release(self, attempt: Attempt) -> None:
        self.servers[attempt.arm].forget(attempt)

    async def ask_inside(
        self, client: NativeClient, attempt: Attempt, port: int, **options: object
    ) -> dict[str, str]:
        attempt = replace(attempt, source_port=next(self._loopback_ports))
        answer = await client.run(attempt, port, **self.request(attempt), **options)
        await self.release(attempt)
        return answer

    def notes(self) -> list[str]:
        note = "MsQuic fetches its response on a plain QUIC stream, without the framing of HTTP/3."
        return [note] if any(not arm.spec.stack for arm in self.servers) else []
