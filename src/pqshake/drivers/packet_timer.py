"""Runs a program once for each trial, timed on its packets; see `native/command/program.h`."""

import asyncio
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from pqshake.drivers.base import Attempt, Site
from pqshake.drivers.client import Answer, NativeClient
from pqshake.testbed.hosts import Host


class PacketTimer:
    """One of our timers on each client host. `start_limit_s` is for a program's first packet."""

    def __init__(self, site: Site, timer: str, start_limit_s: int) -> None:
        self._site, self._timer, self._start_limit_s = site, timer, start_limit_s
        self._clients: dict[Host, NativeClient] = {}

    async def start(self) -> None:
        """Start the timers."""
        for host in self._site.clients:
            command = [str(self._site.installed.tool(self._timer)), host.interface]
            self._clients[host] = await NativeClient.start(self._site, host, command, {})

    async def run(
        self, attempt: Attempt, port: int, folder: Path, words: Sequence[object], **options: object
    ) -> Answer:
        """Run a command against a server's port, and then remove the trial's own `folder`."""
        arguments = folder / "arguments"
        arguments.write_bytes(b"".join(os.fsencode(str(word)) + b"\0" for word in words))
        answer = await self._clients[attempt.client].run(
            attempt, port, arguments=arguments, start_limit_s=self._start_limit_s, **options
        )
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
        return answer
