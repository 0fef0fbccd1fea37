"""A client whose program reads profiles and times its trials itself; see docs/clients.md."""

import asyncio
from collections.abc import AsyncIterator, Hashable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from pqshake.drivers import costs, openssl, pages, proof, registry
from pqshake.drivers.base import Attempt, CpuTimes, Outcome, Site
from pqshake.drivers.client import Answer, NativeClient
from pqshake.drivers.parts import Client
from pqshake.model.arm import Arm
from pqshake.testbed.hosts import Host


class TimingClient(Client):
    """One process for each client host and stack, with a profile for each kind of handshake."""

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._sessions: dict[Arm, Path] = {}
        self._names: dict[Arm, str] = {}
        self._processes: dict[tuple[Arm, str], NativeClient] = {}

    def process_key(self, arm: Arm) -> Hashable:
        """Return what the arms that share a process have in common."""
        return arm.client_stack

    def resuming(self, arm: Arm) -> dict[str, object]:
        """Return the fields that resume an arm's session, once it has one."""
        session = self._sessions.get(arm)
        is_early = session and arm.mode == "early-data"
        return {"session": session, "early_data": 1 if is_early else None}

    async def launch(self, host: Host, arms: Sequence[Arm], keylog: Path | None) -> NativeClient:
        """Start one process for some arms."""
        profiles = {
            self._names[each]: openssl.profile(arm, self.credentials[arm])
            | {**self.resuming(each), "keylog": keylog}
            for arm in arms
            for each in arm.handshakes
        }
        program, stack = arms[0].client.program, arms[0].client_stack
        return await openssl.start_client(self.site, host, program, stack, profiles)

    def request(self, attempt: Attempt) -> dict[str, object]:
        """Return the fields of an attempt's `trial` line, beside its addresses."""
        arm = attempt.arm
        profile = {"profile": ",".join(self._names[each] for each in attempt.handshakes)}
        if attempt.page:
            return {**profile, **pages.fields(attempt.page)}
        if self.servers[arm].serves_sizes:
            return {**profile, "response_bytes": arm.response}
        return {**profile, "authority": self.credentials[arm].host_name, "path": "/"}

    def outcome(self, arm: Arm, answer: Mapping[str, str]) -> Outcome:
        """Turn an answer into an outcome, which is `failed` unless the arm's handshake ran."""
        return proof.checked_outcome(arm, answer)

    async def prepare(self, arms: Sequence[Arm]) -> Mapping[Arm, str]:
        handshakes = dict.fromkeys(each for arm in arms for each in arm.handshakes)
        self._names = {each: str(number) for number, each in enumerate(handshakes)}
        unsupported = {}
        for arm in arms:
            if arm.takes_tickets and (error := await self._fetch_session(arm)):
                unsupported[arm] = f"no session to resume: {error}"

        async def start(host: Host, its: Sequence[Arm]) -> None:
            process = await self.launch(host, its, self.site.keylog)
            self._processes |= {(arm, host.name): process for arm in its}

        groups = registry.grouped((a for a in arms if a not in unsupported), self.process_key)
        await asyncio.gather(*(start(h, its) for h in self.site.clients for its in groups.values()))
        return unsupported

    async def ask(self, attempt: Attempt, **options: object) -> Answer:
        """Send an attempt to its process, and return the answer."""
        port = self.port(attempt.arm, attempt.replica)
        process = self._processes[attempt.arm, attempt.client.name]
        return await process.run(attempt, port, **self.request(attempt), **options)

    async def connect(self, attempt: Attempt, *, is_first: bool) -> Outcome:
        park = 1 if attempt.arm.spec.transport == "udp" else None
        answer = await self.ask(attempt, park=park)
        if attempt.page:
            return pages.outcome(attempt.handshakes, answer)
        return self.outcome(attempt.handshakes[0], answer)

    async def release(self, attempt: Attempt) -> None:
        if attempt.arm.spec.transport == "udp":
            await self.ask(replace(attempt, page=None, resumed=()), close=1)
        await super().release(attempt)

    async def ask_inside(
        self, client: NativeClient, attempt: Attempt, port: int, **options: object
    ) -> dict[str, str]:
        """Make a connection inside the first server host, where the link does not see it."""
        return await client.run(attempt, port, **self.request(attempt), **options)

    @asynccontextmanager
    async def alone(self, arm: Arm) -> AsyncIterator[costs.Pair]:
        """Run a client and a server for this arm only. They make single connections, not pages."""
        numbers, loopback = count(), costs.loopback(self.site, arm)

        async def connect() -> Outcome:
            # Evenly spread, so that a few connections have the arm's share of resumed ones.
            number, share = next(numbers), arm.resumed_pct / 100
            resumes = int((number + 1) * share) > int(number * share)
            attempt = replace(loopback, resumed=[resumes])
            return self.outcome(attempt.handshakes[0], await self.ask_inside(client, attempt, port))

        async with self.servers[arm].alone(arm) as (server, port), self._client(arm) as client:
            yield costs.Pair(connect, client.process.pid, server.workers())

    async def costs(self, arm: Arm) -> Mapping[str, object]:
        async with self.alone(arm) as pair:
            return await costs.measure(self.site, arm, pair)

    @asynccontextmanager
    async def cpu_turns(self, arm: Arm) -> AsyncIterator[AsyncIterator[CpuTimes]]:
        async with self.alone(arm) as pair:
            yield costs.turns(pair)

    async def _fetch_session(self, arm: Arm) -> str:
        """Make the full handshake whose ticket the arm's trials resume. Return any error."""
        session = self.site.new_folder("session") / "session"
        async with self._client(arm) as client:
            attempt = costs.loopback(self.site, arm)
            answer = await self.ask_inside(client, attempt, self.port(arm), save_session=session)
        self._sessions[arm.handshakes[-1]] = session
        return answer["error"]

    @asynccontextmanager
    async def _client(self, arm: Arm) -> AsyncIterator[NativeClient]:
        """Run a process for this arm only, on the first server host."""
        client = await self.launch(self.site.servers[0], [arm], None)
        async with self.site.until_done(client.process):
            yield client
