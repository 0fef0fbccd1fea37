"""Servers whose processes each listen on many ports: one for every kind of arm."""

import os
import resource
from abc import abstractmethod
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pqshake.drivers.base import Site
from pqshake.drivers.credentials import Credentials
from pqshake.drivers.openssl import signature_list
from pqshake.drivers.parts import Server
from pqshake.model import algorithms, programs
from pqshake.model.arm import Arm
from pqshake.pki.authority import Identity
from pqshake.pki.pem import write_private
from pqshake.testbed.hosts import Host
from pqshake.testbed.processes import Process

# Each listener of each replica takes a port, memory and start-up time.
_LISTENERS_WITH_REPLICAS = 2000
_TICKET_KEY_BYTES = 80  # nginx's size; the others take what they need


@dataclass(frozen=True)
class Listener:
    """What one port offers. It has a single group, since a server announces the others that it
    has, and an arm's bytes must not depend on which arms share its run."""

    stack: str
    group: str
    signatures: str
    identity: Identity
    trusts: Path | None
    tickets: bool
    early_data: bool = False
    compresses: bool = False
    own_directives: str = ""

    @classmethod
    def of(cls, arm: Arm, credentials: Credentials) -> Self:
        """Return the listener that an arm connects to."""
        return cls(
            arm.server_stack,
            algorithms.group(arm.server_group).tls_name(arm.server_stack),
            signature_list(arm, arm.server_stack),
            credentials.server,
            credentials.server_trusts,
            arm.takes_tickets,
            early_data=arm.mode == "early-data",
            compresses=arm.compression != "none",
            own_directives=programs.read_directives(arm.nginx_config) if arm.nginx_config else "",
        )


class ListeningServer(Server):
    """Up to `site.replicas` processes on each server host."""

    def __init__(self, site: Site, credentials: Mapping[Arm, Credentials]) -> None:
        super().__init__(site, credentials)
        # The processes inherit this; a single nginx does not apply `worker_rlimit_nofile`.
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        self.ticket_key = write_private(self.folder / "ticket.key", os.urandom(_TICKET_KEY_BYTES))
        self._listeners = {arm: Listener.of(arm, held) for arm, held in credentials.items()}
        distinct = dict.fromkeys(self._listeners.values())
        replicas = min(site.replicas, max(1, _LISTENERS_WITH_REPLICAS // len(distinct)))
        self._spare_ports = defaultdict[Arm, int](site.new_port)
        self.ports = [{each: site.new_port() for each in distinct} for _ in range(replicas)]

    @abstractmethod
    async def launch(self, host: Host, ports: Mapping[Listener, int]) -> Process:
        """Start one process."""

    def refusals(self, reasons: Mapping[Listener, str]) -> dict[Arm, str]:
        """Return the arms of some refused listeners."""
        return {arm: reasons[found] for arm, found in self._listeners.items() if found in reasons}

    def port(self, arm: Arm, replica: int) -> int:
        return self.ports[replica % len(self.ports)][self._listeners[arm]]

    @asynccontextmanager
    async def alone(self, arm: Arm) -> AsyncIterator[tuple[Process, int]]:
        port = self._spare_ports[arm]
        process = await self.launch(self.site.servers[0], {self._listeners[arm]: port})
        async with self.site.until_done(process):
            yield process, port


def listen_address(host: Host, port: int) -> str:
    """Outside the testbed, a server must not be reachable from other machines."""
    return f"127.0.0.1:{port}" if host.pid is None else f"0.0.0.0:{port}"
