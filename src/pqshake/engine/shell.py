"""Mininet's command line on a live testbed. It runs in the sandbox."""

import os
import shlex
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mininet.cli import CLI
from mininet.log import lg, setLogLevel

from pqshake.drivers import openssl
from pqshake.drivers.base import Driver
from pqshake.drivers.credentials import Credentials, shared_pki
from pqshake.drivers.parts import Client
from pqshake.engine.session import start_drivers
from pqshake.model.arm import SIDE_STACKS, Arm
from pqshake.model.network.model import Network
from pqshake.model.protocols import TLS
from pqshake.software import Installation
from pqshake.testbed.bed import Testbed, open_testbed

_ARMS_SHOWN = 12


class _Script(CLI):  # type: ignore[misc]
    """Takes its commands from a pipe or a file."""

    def run(self) -> None:
        """Run each line."""
        for line in sys.stdin:
            if self.onecmd(self.precmd(line.strip())):
                return


@dataclass(frozen=True)
class Shell:
    """The job behind `pqshake shell`. It emits "ready" when the terminal becomes its own."""

    network: Network
    arms: Sequence[Arm]
    deadline_ms: float
    installed: Installation

    async def __call__(self, work: Path, emit: Callable[[str, Any], None]) -> None:
        """Do the job."""
        signal.signal(signal.SIGINT, lambda *_: None)  # until the prompt, Ctrl-C is the parent's
        async with open_testbed([self.network], self.installed, work) as bed:
            lines = await bed.processes.guard(self._prepare(bed))
            emit("ready", None)
            print(*bed.facts["notes"], *lines, sep="\n", file=sys.stderr)
            _interact(bed.net)

    async def _prepare(self, bed: Testbed) -> list[str]:
        """Start the servers and shape the links. Return what the user needs to know."""
        drivers, unsupported = await start_drivers(
            bed, self.installed, self.arms, 1, self.deadline_ms
        )
        await bed.links.share(self.network.links(bed.layout))
        working = [arm for arm in self.arms if arm not in unsupported]
        served = _ports(working, drivers)
        shown = next((arm for arm in served if arm.spec == TLS and not arm.must_fail), None)
        _put_on_path(bed, self.installed, shown.client_spec.certificate_tool if shown else "oqs")

        client, server = bed.clients[0], bed.servers[0]
        lines = [*self._describe_network(bed)]
        lines += [f"Not served: {_name(arm)}: {reason}" for arm, reason in unsupported.items()]
        lines += [f"Port {port}: {_name(arm)}" for arm, port in list(served.items())[:_ARMS_SHOWN]]
        if min(len(served), _ARMS_SHOWN) < len(working):
            lines.append(f"`{server.name} ss -lntu` shows every server's port.")
        examples = [f"ping -c 3 {server.name}"]
        if shown:
            held, _ = await shared_pki(self.installed, bed.work).prepare([shown])
            examples.append(_s_client(shown, held[shown], f"{server.addresses[0]}:{served[shown]}"))
        return [
            *lines,
            "Try these, `help`, or `exit`:",
            *(f"  {client.name} {e}" for e in examples),
        ]

    def _describe_network(self, bed: Testbed) -> Iterator[str]:
        yield f"The topology {self.network.topology.name} is up."
        names: dict[str, list[str]] = {}
        for edge, link in zip(bed.layout.edges, self.network.links(bed.layout), strict=True):
            names.setdefault(str(link), []).append(f"{edge.near}-{edge.far}")
        for settings, links in names.items():
            yield f"Link {', '.join(links)}: {settings}"


def _name(arm: Arm) -> str:
    usual = Arm().columns()
    unsaid = SIDE_STACKS if arm.stack else ("stack",)
    rest = [
        f"{key} {value}"
        for key, value in arm.columns().items()
        if value != usual[key] and key not in ("protocol", "group", "signature", *unsaid)
    ]
    return ", ".join([arm.protocol, arm.group, arm.signature, *rest])


def _ports(arms: Sequence[Arm], drivers: Mapping[Arm, Driver]) -> dict[Arm, int]:
    return {arm: driver.port(arm) for arm in arms if isinstance(driver := drivers[arm], Client)}


def _s_client(arm: Arm, held: Credentials, address: str) -> str:
    profile = openssl.profile(arm, held)
    words = ["openssl", "s_client", "-brief", "-connect", address, "-groups", profile["groups"]]
    words += ["-CAfile", held.client_trusts, "-verify_return_error"]
    if held.client:
        chain = held.client.chain
        words += ["-cert", chain, "-cert_chain", chain, "-key", held.client.key]
    return shlex.join(map(str, words)) + " </dev/null"


def _put_on_path(bed: Testbed, installed: Installation, which: str) -> None:
    """Only now, or the switches would have loaded the measured libraries too."""
    folder = installed.tool("openssl", which).parent
    variables = installed.env(which) | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    os.environ.update(variables)
    script = bed.work / "environment.sh"
    script.write_text("".join(f"export {k}={shlex.quote(v)}\n" for k, v in variables.items()))
    for host in bed.net.hosts:
        host.cmd(f". {script}")


def _interact(net: Any) -> None:
    setLogLevel("output")
    for handler in lg.handlers:
        handler.setStream(sys.stdout)
    if sys.stdin.isatty():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        CLI(net)
        return
    # Mininet passes its input on to the running command, which must not get the later lines.
    silent, _ = os.pipe()
    _Script(net, stdin=os.fdopen(silent))
