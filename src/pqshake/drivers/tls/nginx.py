"""The nginx servers of a driver, over TCP or QUIC."""

import asyncio
import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.common.subprocesses import Command, ToolError, output_of
from pqshake.drivers.base import Attempt, Site
from pqshake.drivers.credentials import Credentials
from pqshake.drivers.tls.listeners import Listener, ListeningServer
from pqshake.drivers.tls.nginx_config import ERROR_PAGES, NginxConfig
from pqshake.model.arm import Arm
from pqshake.testbed.hosts import Host
from pqshake.testbed.processes import Process

_CONNECTIONS = 8192
_CONNECTIONS_ALONE = 64
_LOG_BYTES = 1 << 20


class Nginx(ListeningServer):
    """nginx on one stack."""

    def __init__(self, site: Site, credentials: Mapping[Arm, Credentials]) -> None:
        super().__init__(site, credentials)
        spec = self.arm.spec
        self._settings = NginxConfig(
            self.folder, site.patience_s, _CONNECTIONS, spec.transport == "udp", spec.is_http2
        )
        self._backend: str | None = None
        self._logs: list[Path] = []

    async def start(self) -> Mapping[Arm, str]:
        self._write_files(size for arm in self.credentials for size in arm.response_sizes)
        if host := self.site.backend:
            port = self.site.new_port()
            await self._run(host, "oqs", self._settings.backend(host, port))
            self._backend = f"{host.addresses[0]}:{port}"
        listeners = list(self.ports[0])
        for text in {listener.own_directives for listener in listeners} - {""}:
            self._settings.file_of(text).write_text(text, "utf-8")
        return self.refusals(await self._start_accepted(listeners))

    async def launch(self, host: Host, ports: Mapping[Listener, int]) -> Process:
        """Start an nginx that is no proxy, and has little memory set aside for connections."""
        config = replace(self._settings, connections=_CONNECTIONS_ALONE).server(host, ports, None)
        return await self._run(host, self.arm.server_stack, config)

    def forget(self, attempt: Attempt) -> None:
        """The user's directives may log every connection, and the logs are in memory."""
        for log in self._logs if attempt.arm.nginx_config else ():
            if log.stat().st_size > _LOG_BYTES:
                os.truncate(log, 0)

    def _write_files(self, sizes: Iterable[int]) -> None:
        folder = self._settings.folder
        (folder / "www/errors").mkdir(parents=True)
        for size in {0, *sizes}:
            with (folder / "www" / str(size)).open("wb") as file:
                file.truncate(size)
        for status, text in ERROR_PAGES.items():
            (folder / "www/errors" / str(status)).write_text(text)

    async def _start_accepted(self, listeners: Sequence[Listener]) -> dict[Listener, str]:
        """Start the listeners, leaving out any that would take nginx down."""
        try:
            await self._start_replicas(listeners)
        except RunError:
            refused = await self._find_refused(listeners)
            if not refused:
                raise
            if accepted := [listener for listener in listeners if listener not in refused]:
                await self._start_replicas(accepted)
            return refused
        return {}

    async def _start_replicas(self, listeners: Sequence[Listener]) -> None:
        starts = [
            self._run(host, self.arm.server_stack, self._config(host, listeners, replica))
            for host in self.site.servers
            for replica in range(len(self.ports))
        ]
        started = await asyncio.gather(*starts, return_exceptions=True)
        if errors := [found for found in started if isinstance(found, BaseException)]:
            for process in started:
                if isinstance(process, Process):
                    await self.site.processes.stop(process)
            raise errors[0]

    async def _find_refused(self, listeners: Sequence[Listener]) -> dict[Listener, str]:
        """Bisect, because nginx stops at its first error and seldom says which block it was in."""
        host, stack = self.site.servers[0], self.arm.server_stack
        command, _ = self._command(stack, self._config(host, listeners, 0))
        try:
            await output_of(host.enter([*command, "-t", "-q"]), self.site.installed.env(stack))
        except ToolError as error:
            if len(listeners) > 1:
                half = len(listeners) // 2
                first = await self._find_refused(listeners[:half])
                return first | await self._find_refused(listeners[half:])
            if reason := _reason(str(error)):
                return {listeners[0]: reason}
            if listeners[0].own_directives:
                return {listeners[0]: _fault_in_own_directives(str(error))}
        return {}

    def _config(self, host: Host, listeners: Sequence[Listener], replica: int) -> str:
        ports = {listener: self.ports[replica][listener] for listener in listeners}
        return self._settings.server(host, ports, self._backend)

    def _command(self, stack: str, config: str) -> tuple[Command, Path]:
        """Return the command that runs a configuration, and the file it writes once it listens."""
        home = Path(tempfile.mkdtemp(dir=self._settings.folder))
        (home / "nginx.conf").write_text(f"pid {home}/pid;\n{config}")
        nginx = self.site.installed.tool("nginx", stack)
        return [nginx, "-e", "stderr", "-p", home, "-c", home / "nginx.conf"], home / "pid"

    async def _run(self, host: Host, stack: str, config: str) -> Process:
        command, pid_file = self._command(stack, config)
        if host.pid is None:  # there is no PID namespace to end it if pqshake is killed
            command = [self.site.installed.tool("setpriv"), "--pdeathsig", "KILL", *command]
        process = await self.site.processes.start(
            f"nginx on {host.name}",
            host,
            command,
            self.site.installed.env(stack),
            ready=lambda _: pid_file.exists(),
        )
        self._logs.append(process.log)
        return process


def _fault_in_own_directives(complaint: str) -> str:
    said = complaint.partition("[emerg] ")[2].partition(" / ")[0] or complaint
    said = re.sub(r" in \S+/own-\w+\.conf:", " in line ", re.sub(r"^\d+#\d+: ", "", said))
    return f"nginx refuses the nginx_config: {said}"


def _reason(complaint: str) -> str | None:
    """Reword nginx's complaint if it is about an arm's keys or algorithms, and not the machine."""
    if not re.search(r"SSL_|cannot load certificate", complaint):
        return None
    causes = re.findall(r"error:[0-9A-F]{8}:[^:]*:[^:]*:([^:)]+?)(?=[:)]| error:)", complaint)
    return f"nginx refuses it: {'; '.join(dict.fromkeys(causes)) or complaint}"
