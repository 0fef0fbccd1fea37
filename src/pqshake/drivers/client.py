"""The Python end of our native programs; see `trial.h` and `forget.h` in `native/common`."""

import asyncio
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from pqshake.common import messages
from pqshake.common.errors import RunError
from pqshake.common.subprocesses import Command
from pqshake.drivers.base import Attempt, Outcome, Site
from pqshake.testbed.hosts import Host
from pqshake.testbed.processes import Process

LAYERS = ("tcp", "hello", "tls", "request", "response")
_TEXT_COLUMNS = (
    *("error", "negotiated_group", "negotiated_signature", "negotiated_cipher", "hello_retry"),
)
# The errors of a connection that ended with no alert and no other word of why.
_CUT_SHORT = re.compile(r"the server (reset|closed) the connection$|the response has \d+ bytes")


def settings_file(site: Site, verb: str, lines: Iterable[Mapping[str, object]]) -> Path:
    """Write the `profile` or `listener` lines that are a program's argument."""
    path = site.new_folder(verb) / "settings"
    path.write_bytes(b"".join(messages.encode(verb, line) for line in lines))
    return path


async def start_native(
    site: Site, name: str, host: Host, command: Command, env: Mapping[str, str]
) -> tuple[Process, list[dict[str, str]]]:
    """Start a program, and wait until it is ready. Return it with the lines that it refused."""
    process = await site.processes.start(f"{name} on {host.name}", host, command, env, pipes=True)
    refusals = []
    while (line := await process.read_line()) != b"ready\n":
        if not line.startswith(b"refused\t"):
            raise RunError(f"{process.name} did not start: {process.last_words()}")
        refusals.append(messages.decode(line)[1])
    return process, refusals


class Answer(dict[str, str]):
    """The fields of a `done` line. A page's also has those of its `connection` lines."""

    connections: Sequence[Mapping[str, str]] = ()


class NativeClient:
    """One client process, which runs any number of trials at once."""

    def __init__(self, process: Process) -> None:
        self.process = process
        self._waiting: dict[str, asyncio.Future[Answer]] = {}
        self._connections: dict[str, list[Mapping[str, str]]] = {}
        process.listen(self._hear)

    @classmethod
    async def start(cls, site: Site, host: Host, command: Command, env: Mapping[str, str]) -> Self:
        """Start a client on a host, and wait until it takes trials."""
        process, _ = await start_native(site, "the timing client", host, command, env)
        return cls(process)

    def _hear(self, line: bytes) -> None:
        verb, fields = messages.decode(line)
        if verb == "connection":
            self._connections.setdefault(fields["id"], []).append(fields)
            return
        answer = Answer(fields)
        answer.connections = self._connections.pop(answer["id"], ())
        if answer["status"] == "fault":
            raise RunError(f"{self.process.name} broke: {answer['error']}")
        waiter = self._waiting.pop(answer["id"])
        if not waiter.cancelled():
            waiter.set_result(answer)

    async def run(self, attempt: Attempt, port: int, **options: object) -> Answer:
        """Run one trial against a server's port, and return the fields of the answer."""
        self._waiting[str(attempt.trial)] = asyncio.get_running_loop().create_future()
        request = {
            "id": attempt.trial,
            "source": attempt.source,
            "source_port": attempt.source_port,
            "destination": attempt.destination,
            "destination_port": port,
            "deadline_ns": round(attempt.deadline_ms * 1e6),
        }
        self.process.send(messages.encode("trial", request | options))
        return await self._waiting[str(attempt.trial)]


def outcome_of(answer: Mapping[str, str]) -> Outcome:
    """Turn a client's answer into columns. A failed trial keeps no times."""
    start_ns = int(answer["start_ns"])
    columns: dict[str, object] = {key: answer[key] for key in _TEXT_COLUMNS if key in answer}
    if answer["status"] != "failed":
        if "client_cpu_ns" in answer:
            columns["client_cpu_ms"] = int(answer["client_cpu_ns"]) / 1e6
        # Whole microseconds, so that the layers add up to the total exactly as they are written.
        reached_us = {
            layer: (int(answer[f"{layer}_ns"]) - start_ns) // 1000
            for layer in LAYERS
            if f"{layer}_ns" in answer
        }
        last_us = 0
        for layer, end_us in reached_us.items():
            columns[f"{layer}_ms"] = (end_us - last_us) / 1000
            last_us = end_us
        for column, layer in (("handshake_ms", "tls"), ("total_ms", "response")):
            if layer in reached_us:
                columns[column] = reached_us[layer] / 1000
        if "first_byte_ns" in answer:
            columns["first_byte_ms"] = (int(answer["first_byte_ns"]) - start_ns) // 1000 / 1000
    if "client_port" in answer:
        columns["client_port"] = int(answer["client_port"])
    cut = answer.get("cut_short") == "1" or bool(_CUT_SHORT.search(answer.get("error", "")))
    return Outcome(answer["status"], start_ns, int(answer["end_ns"]), columns, is_cut_short=cut)


def forget(server: Process, attempt: Attempt) -> None:
    """Make a server that takes `forget` lines drop an attempt's connection."""
    server.send(messages.encode("forget", {"source_port": attempt.source_port}))
