"""Our client and server on MsQuic; see `native/quic/library.h`.

Each arm has processes of its own, because MsQuic has one group for a whole process.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import cast

from pqshake.drivers import openssl
from pqshake.drivers.base import Attempt, Outcome, Site
from pqshake.drivers.client import NativeClient, forget
from pqshake.drivers.credentials import Credentials
from pqshake.drivers.proof import WireProof
from pqshake.drivers.tls.listeners import Listener
from pqshake.drivers.tls.native_server import NativeServer
from pqshake.drivers.tls.timing_client import TimingClient
from pqshake.model import algorithms
from pqshake.model.arm import Arm
from pqshake.testbed.hosts import Host
from pqshake.testbed.processes import Process

_FIRST_LOOPBACK_PORT = 20_000
# MsQuic loops for ever on a flight beyond 32 KiB. The rest is room for the smaller messages.
_LARGEST_FLIGHT_BYTES = 31_000


class MsQuicServer(NativeServer):
    """Answers a size on one stream with that many bytes."""

    serves_one_arm = True

    def __init__(self, site: Site, credentials: Mapping[Arm, Credentials]) -> None:
        super().__init__(site, credentials)
        self.processes: dict[tuple[Host, int], Process] = {}  # by port

    async def start(self) -> Mapping[Arm, str]:
        certificates = self.credentials[self.arm].server.chain.stat().st_size * 3 // 4
        key_share = algorithms.group(self.arm.group).ciphertext_bytes or 0
        if certificates + key_share > _LARGEST_FLIGHT_BYTES:
            return {self.arm: "MsQuic cannot send more than 32 KiB of key share and certificates"}
        return await super().start()

    def program(self) -> tuple[Path, Mapping[str, str]]:
        env = openssl.environment(self.site, self.arm, "server")
        return self.site.installed.tool("pqshake-msquic-server"), env

    async def launch(self, host: Host, ports: Mapping[Listener, int]) -> Process:
        [port] = ports.values()
        self.processes[host, port] = await super().launch(host, ports)
        return self.processes[host, port]


class MsQuicClient(TimingClient):
    """Has one profile, and cannot tell which algorithms it used."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._proof = WireProof(site)
        self._loopback_ports = count(_FIRST_LOOPBACK_PORT)  # MsQuic frees a port only later

    def process_key(self, arm: Arm) -> Hashable:
        return arm

    async def launch(self, host: Host, arms: Sequence[Arm], keylog: Path | None) -> NativeClient:
        [arm], site, program = arms, self.site, "pqshake-msquic-client"
        profile = openssl.profile(arm, self.credentials[arm]) | {"timeout_s": site.patience_s}
        env = openssl.environment(site, arm, "client")
        return await openssl.start_client(site, host, program, "oqs", {"": profile}, env)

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
        self._forget(attempt, self.port(attempt.arm, attempt.replica))

    def _forget(self, attempt: Attempt, port: int) -> None:
        server = cast(MsQuicServer, self.servers[attempt.arm])
        forget(server.processes[attempt.server, port], attempt)

    async def ask_inside(
        self, client: NativeClient, attempt: Attempt, port: int, **options: object
    ) -> dict[str, str]:
        attempt = replace(attempt, source_port=next(self._loopback_ports))
        answer = await client.run(attempt, port, **self.request(attempt), **options)
        self._forget(attempt, port)
        return answer

    def notes(self) -> list[str]:
        note = "MsQuic fetches its response on a plain QUIC stream, without the framing of HTTP/3."
        return [note] if any(not arm.spec.stack for arm in self.servers) else []
