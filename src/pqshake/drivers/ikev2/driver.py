"""Childless IKE SAs between standing daemons, timed and proved on every trial's packets."""

import asyncio
import math
import re
from collections.abc import Mapping, Sequence

from pqshake.drivers.base import Attempt, Driver, Outcome, Site
from pqshake.drivers.credentials import Credentials, shared_pki
from pqshake.drivers.ikev2.daemon import Daemon
from pqshake.drivers.tap import Taps
from pqshake.model.arm import Arm
from pqshake.pki import pem
from pqshake.testbed.hosts import Host

_MOST_AT_ONCE = 128
_USUAL_MTU = 1280  # its fragments fit any path that is at least this wide
_START_MS = 1000  # for its first packet, from which the deadline counts
_FAREWELL_MS = 1000
_REASON = re.compile(r"received \w+ (?:error )?notify(?: error)?|no trusted .*|giving up .*")


class Ikev2Driver(Driver):
    """Each arm has daemons of its own, so that no trial meets another arm's keys or CAs."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._taps = Taps()
        self._credentials: Mapping[Arm, Credentials] = {}
        self._daemons: dict[tuple[Arm, Host, int], Daemon] = {}
        self._loaded: set[tuple[Daemon, str]] = set()
        self._starting = asyncio.Lock()
        self._threads = asyncio.Semaphore(_MOST_AT_ONCE)
        self._version = ""

    def chooses_port(self, arm: Arm) -> bool:
        return True

    async def start(self, arms: Sequence[Arm]) -> Mapping[Arm, str]:
        site = self.site
        self._credentials, refused = await shared_pki(site.installed, site.work).prepare(arms)
        for arm in self._credentials:
            for host in (*site.clients, *site.servers):
                daemon = await self._daemon(arm, host, _USUAL_MTU)
                self._version = self._version or (await daemon.ask("version", {}))["version"]
        return refused

    async def _daemon(self, arm: Arm, host: Host, mtu: int) -> Daemon:
        """Return a daemon. One for a path narrower than its fragments starts when that is met."""
        key = arm, host, min(mtu, _USUAL_MTU)
        async with self._starting:
            if key not in self._daemons:
                self._daemons[key] = await self._start_daemon(*key)
        return self._daemons[key]

    async def _start_daemon(self, arm: Arm, host: Host, mtu: int) -> Daemon:
        held, is_client = self._credentials[arm], host in self.site.clients
        own = held.client if is_client else held.server
        trusts = held.client_trusts if is_client else held.server_trusts
        assert own
        assert trusts
        daemon = await Daemon.start(self.site, host, _MOST_AT_ONCE if is_client else 0, mtu)
        await daemon.load("load-key", {"type": "any", "data": own.key.read_bytes()})
        for issuer in (*pem.read_certificates(own.chain)[1:], *pem.read_certificates(trusts)):
            await daemon.load("load-cert", {"type": "x509", "flag": "CA", "data": issuer})
        if not is_client:
            await daemon.load("load-conn", {"server": self._connection(arm, daemon, False)})
        return daemon

    def _connection(self, arm: Arm, daemon: Daemon, is_client: bool) -> dict[str, object]:
        held = self._credentials[arm]
        own = held.client if is_client else held.server
        assert own
        group = arm.spec.groups[arm.group if is_client else arm.server_group]
        name = {"id": held.host_name}
        leaf = pem.read_certificates(own.chain)[:1]
        return {
            "version": 2,
            "local_port": daemon.port,
            "proposals": [f"aes256gcm16-prfsha256-{group}"],
            "childless": "force",
            "fragmentation": "yes" if arm.spec.fragments_itself else "no",
            "mobike": "no",  # it would move to another port in mid-handshake
            "unique": "never",
            "rekey_time": 0,
            "local": {"auth": "pubkey", "certs": list(leaf), **({} if is_client else name)},
            "remote": {"auth": "pubkey", **(name if is_client else {})},
        }

    async def attempt(self, attempt: Attempt, *, wants_log: bool = False) -> Outcome:
        arm, name = attempt.arm, attempt.destination
        client = await self._daemon(arm, attempt.client, attempt.mtu)
        server = await self._daemon(arm, attempt.server, attempt.mtu)
        if (client, name) not in self._loaded:
            way = {
                "local_addrs": [attempt.source],
                "remote_addrs": [name],
                "remote_port": server.port,
            }
            await client.load("load-conn", {name: self._connection(arm, client, True) | way})
            self._loaded.add((client, name))
        # To follow the log is to wake up inside the handshake.
        log: list[str] | None = [] if wants_log or arm.must_fail else None
        request = {"ike": name, "timeout": math.ceil(attempt.deadline_ms) + _START_MS}
        async with self._threads, self._taps.watch(attempt) as watched:
            answer = await client.ask("initiate", {**request, "loglevel": -(log is None) or 1}, log)
        if answer["success"] == "yes":
            return watched.outcome("ok", "")
        reason = next(filter(_REASON.fullmatch, log or ()), answer["errmsg"])
        return watched.outcome("failed", f"strongSwan: {reason}")

    async def preflight(self, attempt: Attempt) -> Outcome:
        return await self.attempt(attempt, wants_log=True)

    async def release(self, attempt: Attempt) -> None:
        """Delete the SA, and await the answer, which must not reach the address's next trial."""
        client = await self._daemon(attempt.arm, attempt.client, attempt.mtu)
        request = {"ike": attempt.destination, "force": "yes", "timeout": _FAREWELL_MS}
        async with self._threads:
            await client.ask("terminate", {**request, "loglevel": -1})

    async def costs(self, arm: Arm) -> Mapping[str, object]:
        return self._taps.costs(arm)

    def notes(self) -> list[str]:
        return [
            f"IKEv2 ran strongSwan {self._version} on both sides, with its default timers. The SAs"
            " are childless: no ESP tunnel is negotiated or installed, and no data crosses one."
        ]
