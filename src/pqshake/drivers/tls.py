"""TLS 1.3 over TCP: our OpenSSL client against nginx."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager

from pqshake import pki
from pqshake.arm import Arm
from pqshake.drivers import openssl
from pqshake.drivers.base import Attempt, Driver, Outcome, Site
from pqshake.drivers.client import NativeClient
from pqshake.drivers.nginx import Nginx
from pqshake.testbed.hosts import Host

_PROGRAM = "pqshake-tls-client"


class TlsDriver(Driver):
    """One client process for each client host and stack, with a profile for each arm."""

    round_trips = 3

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._nginx = Nginx(site)
        self._names: dict[Arm, str] = {}
        self._profiles: dict[Arm, dict[str, object]] = {}
        self._clients: dict[tuple[str, str], NativeClient] = {}

    @staticmethod
    def needs(arm: Arm) -> set[str]:
        """Return what must be installed to run an arm, beside its algorithms."""
        return {"tls"}

    async def start(self, arms: Sequence[Arm]) -> Mapping[Arm, str]:
        """Start everything for these arms. Return those that cannot work, each with the reason."""
        credentials, unsupported = await pki.shared(self.site.stack, self.site.work).prepare(arms)
        unsupported |= await self._nginx.start(credentials)
        self._names = {arm: str(number) for number, arm in enumerate(arms)}
        self._profiles = {
            arm: openssl.profile(arm, held)
            for arm, held in credentials.items()
            if arm not in unsupported
        }
        for arm in [arm for arm in self._profiles if arm.mode == "resume"]:
            if error := await self._fetch_session(arm):
                unsupported[arm] = f"no session to resume: {error}"
                del self._profiles[arm]
        stacks = {arm.stack for arm in self._profiles}
        await asyncio.gather(
            *(self._start_client(host, stack) for host in self.site.clients for stack in stacks)
        )
        return unsupported

    async def _start_client(self, host: Host, stack: str) -> None:
        profiles = {
            self._names[arm]: {**settings, "keylog": self.site.keylog}
            for arm, settings in self._profiles.items()
            if arm.stack == stack
        }
        client = await openssl.start_client(self.site, host, _PROGRAM, stack, profiles)
        self._clients[host.name, stack] = client

    async def attempt(self, attempt: Attempt) -> Outcome:
        """Make one connection, ending by the deadline whatever the network does."""
        arm = attempt.arm
        answer = await self._clients[attempt.client.name, arm.stack].run(
            attempt,
            self._nginx.port(arm, attempt.replica),
            profile=self._names[arm],
            response_bytes=arm.response,
        )
        return openssl.checked_outcome(arm, answer)

    async def _fetch_session(self, arm: Arm) -> str:
        """Make the full handshake whose ticket the arm's trials resume. Return any error."""
        session = self.site.work / f"tls-session-{self._names[arm]}"
        async with self._client_beside_server(arm) as client:
            answer = await client.run(
                Attempt(
                    0,
                    arm,
                    self.site.servers[0],
                    self.site.servers[0],
                    0,
                    "127.0.0.1",
                    0,
                    "127.0.0.1",
                    1500,
                ),
                self._nginx.port(arm, 0),
                profile="alone",
                response_bytes=0,
                save_session=session,
            )
        self._profiles[arm]["session"] = session
        return answer["error"]

    @asynccontextmanager
    async def _client_beside_server(self, arm: Arm) -> AsyncIterator[NativeClient]:
        profiles = {"alone": self._profiles[arm]}
        host = self.site.servers[0]
        client = await openssl.start_client(self.site, host, _PROGRAM, arm.stack, profiles)
        try:
            yield client
        finally:
            await self.site.processes.stop(client.process)


DRIVER = TlsDriver
