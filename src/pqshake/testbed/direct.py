"""No testbed at all: this machine, its real network, and a server that the user names."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.model.network.link import Link
from pqshake.model.network.model import Network
from pqshake.model.target import Target
from pqshake.testbed.bed import Testbed
from pqshake.testbed.hosts import Host
from pqshake.testbed.links import Links, TrialFlow
from pqshake.testbed.processes import Supervisor


class _RealNetwork(Links):
    async def share(self, links: Sequence[Link], seed: int = 0) -> None:
        pass

    async def open(self, flow: TrialFlow) -> None:
        pass

    async def close(
        self,
        port: int,
        end_ns: int,
        handshake_end_ns: int | None = None,
        client_port: int = 0,
        timeline_end_ns: int | None = None,
    ) -> None:
        return None

    async def capture(self, path: Path | None) -> None:
        raise RunError("a real network cannot be captured; use tcpdump and `pqshake pcap`")

    async def counters(self) -> Mapping[str, int]:
        return {}


@asynccontextmanager
async def open_direct(network: Network, target: Target, work: Path) -> AsyncIterator[Testbed]:
    """Give the scheduler the two ends of a real path."""
    address = target.resolve()
    processes = Supervisor(work)
    try:
        yield Testbed(
            net=None,
            layout=network.layout,
            clients=[Host("local", None, "", ("0.0.0.0",))],
            servers=[Host(target.host, None, "", (address,))],
            backend=None,
            transports=[network.transport],
            links=_RealNetwork(),
            processes=processes,
            work=work,
            facts={"notes": [f"The server was {target} at {address}, over the real network."]},
        )
    finally:
        await processes.close()
