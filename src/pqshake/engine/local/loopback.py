"""A site without a testbed: client and server on this machine's loopback interface."""

import socket
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NoReturn

from pqshake.common.errors import RunError
from pqshake.drivers.base import Site
from pqshake.drivers.costs import LOOPBACK
from pqshake.software import Installation
from pqshake.testbed.hosts import Host
from pqshake.testbed.processes import Supervisor


def _free_ports() -> Iterator[int]:
    given: set[int] = set()
    while True:
        with socket.create_server((LOOPBACK, 0)) as probe:
            port: int = probe.getsockname()[1]
        if port not in given:
            given.add(port)
            yield port


def _no_capture() -> NoReturn:
    raise RunError("packets can only be captured in the testbed")


@asynccontextmanager
async def loopback_site(installed: Installation, deadline_ms: float) -> AsyncIterator[Site]:
    """Provide a site for the length of a block, and then end all that was started in it."""
    host = Host("localhost", None, "lo", (LOOPBACK,))
    # Not in TMPDIR, whose name could hold anything and would reach nginx's configuration.
    with tempfile.TemporaryDirectory(prefix="pqshake-", dir="/tmp") as folder:
        processes = Supervisor(Path(folder))
        try:
            yield Site(
                installed=installed,
                processes=processes,
                work=Path(folder),
                clients=[host],
                servers=[host],
                backend=None,
                replicas=1,
                ports=_free_ports(),
                deadline_ms=deadline_ms,
                keylog=None,
                capture=_no_capture,
            )
        finally:
            await processes.close()
