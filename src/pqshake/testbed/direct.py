"""No testbed at all: this machine, its real network, and a server that the user names."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from pqshake.model.network.model import Network
from pqshake.model.target import Target
from pqshake.testbed.bed import Testbed
from pqshake.testbed.hosts import Host
from pqshake.testbed.links import Links
from pqshake.testbed.processes import Supervisor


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
            links=Links(),
            processes=processes,
            work=work,
            facts={"notes": [f"The server was {target} at {address}, over the real network."]},
        )
    finally:
        await processes.close()
