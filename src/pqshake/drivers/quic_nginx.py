"""HTTP/3: OpenSSL's QUIC client against nginx; see `native/quic/h3_client.c`."""

import time

from pqshake.drivers import openssl
from pqshake.drivers.base import Attempt, Outcome
from pqshake.drivers.tls import TlsDriver

_SMALLEST_MTU = 1228


def too_narrow(attempt: Attempt, smallest_mtu: int) -> Outcome | None:
    """Return a failure if the path cannot carry a first packet, which QUIC may not fragment."""
    if attempt.mtu >= smallest_mtu:
        return None
    now_ns = time.monotonic_ns()
    error = f"{attempt.arm.protocol} needs an MTU of at least {smallest_mtu}, not {attempt.mtu}"
    return Outcome("failed", now_ns, now_ns, {"error": error})


class QuicNginxDriver(TlsDriver):
    """The same servers, profiles and checks as for TLS, on other listeners."""

    round_trips = 2
    program = "pqshake-h3-client"
    quic = True

    async def attempt(self, attempt: Attempt) -> Outcome:
        """Make one connection, ending by the deadline whatever the network does."""
        return too_narrow(attempt, _SMALLEST_MTU) or openssl.checked_outcome(
            attempt.arm, await self.ask_client(attempt, park=1)
        )

    async def release(self, attempt: Attempt) -> None:
        """Close the connection, now that the link cannot lose the packet that says so."""
        await self.ask_client(attempt, close=1)


DRIVER = QuicNginxDriver
