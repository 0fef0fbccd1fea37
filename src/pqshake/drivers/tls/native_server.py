"""A server that reads `listener` lines; see docs/clients.md."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from pqshake.drivers.base import Site
from pqshake.drivers.client import settings_file, start_native
from pqshake.drivers.credentials import Credentials
from pqshake.drivers.tls.listeners import Listener, ListeningServer, listen_address
from pqshake.model.arm import Arm
from pqshake.testbed.hosts import Host
from pqshake.testbed.processes import Process


class NativeServer(ListeningServer):
    """The server in a stack's folder of `native/`."""

    def __init__(self, site: Site, credentials: Mapping[Arm, Credentials]) -> None:
        super().__init__(site, credentials)
        self._refused: dict[Listener, str] = {}

    async def start(self) -> Mapping[Arm, str]:
        hosts = self.site.servers
        await asyncio.gather(*(self.launch(host, ports) for host in hosts for ports in self.ports))
        return self.refusals(self._refused)

    def _line(self, listener: Listener, address: str) -> dict[str, object]:
        return {
            "address": address,
            "groups": listener.group,
            "certificate": listener.identity.chain,
            "key": listener.identity.key,
            "ocsp": listener.identity.ocsp,
            "compresses": 1 if listener.compresses else None,
            "trust": listener.trusts,
            "ticket_key": self.ticket_key if listener.tickets else None,
            "early_data": 1 if listener.early_data else None,
            "timeout_s": self.site.patience_s,
        }

    def program(self) -> tuple[Path, Mapping[str, str]]:
        """Return what to run, and its variables."""
        installed, stack = self.site.installed, self.arm.server_stack
        return installed.tool(self.arm.server.program, stack), installed.env(stack)

    async def launch(self, host: Host, ports: Mapping[Listener, int]) -> Process:
        listeners = {listen_address(host, port): listener for listener, port in ports.items()}
        lines = (self._line(listener, address) for address, listener in listeners.items())
        (program, env), title = self.program(), self.arm.server.title
        command = [program, settings_file(self.site, "listener", lines)]
        process, refusals = await start_native(self.site, title, host, command, env)
        for refusal in refusals:
            self._refused[listeners[refusal["address"]]] = f"{title} cannot use {refusal['error']}"
        return process
