"""`pqshake doctor`: what this machine can do, and what is installed on it."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click
from rich.table import Table
from rich.text import Text

from pqshake import software
from pqshake.common import console
from pqshake.common.errors import RunError
from pqshake.common.subprocesses import run
from pqshake.engine import sandbox
from pqshake.software import apparmor, cache, nix, packages
from pqshake.software.needs import FOR_TESTS

_STYLES = {"ok": "green", "note": "yellow", "absent": "dim", "broken": "bold red"}


@dataclass(frozen=True)
class Finding:
    subject: str
    state: str
    detail: str


def _judge(subject: str, holds: bool, good: str, bad: str, state: str = "note") -> Finding:
    return Finding(subject, "ok", good) if holds else Finding(subject, state, bad)


def _works(*command: str) -> bool:
    """Try a command in a network namespace of its own, which goes when it ends."""
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    try:
        return not run("unshare", *as_root, "--net", "--mount", *command).returncode
    except OSError:
        return False


def _network() -> Iterator[Finding]:
    try:
        sandbox.check()
    except RunError as error:
        yield Finding("namespaces", "broken", str(error))
        return
    yield Finding("namespaces", "ok", "as root" if os.geteuid() == 0 else "without root")
    if not shutil.which("ip"):
        return
    yield _judge(
        "veth",
        _works("ip", "link", "add", "type", "veth"),
        "hosts can be linked",
        "missing: try `sudo modprobe veth`",
        "broken",
    )
    yield _judge(
        "tun",
        _works("ip", "tuntap", "add", "mode", "tap"),
        "OpenVPN can run",
        "unusable: OpenVPN cannot run; try sudo",
    )
    yield _judge(
        "netem",
        _works("tc", "qdisc", "add", "dev", "lo", "root", "netem"),
        "available beside pqshake's own link",
        'not in this kernel; only link = "netem" needs it',
    )


def _timing() -> Iterator[Finding]:
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    yield _judge("cores", cores > 1, str(cores), "1: client, server and link will delay each other")
    yield _judge("load", load < cores / 2, f"{load:.1f}", f"{load:.1f}: other work will add noise")
    yield _judge(
        "real time",
        _works("chrt", "--fifo", "1", "true"),
        "the link emulator gets priority",
        "refused: on a busy machine the link will be late; try sudo",
    )
    governor = Path("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")
    if governor.exists():
        name = governor.read_text().strip()
        advice = f"{name}: `sudo cpupower frequency-set -g performance` steadies times"
        yield _judge("CPU governor", name == "performance", name, advice)


def _confinement() -> Iterator[Finding]:
    for problem in filter(None, map(apparmor.obstacle, apparmor.PROGRAMS)):
        yield Finding("AppArmor", "note", problem)


def _parts() -> Iterator[Finding]:
    yield Finding("builds", "ok", "from Nix" if nix.in_use() else f"kept in {cache.root()}")
    for need, what in software.NEEDS.items():
        if need not in FOR_TESTS:
            lacking = software.missing([need])
            yield _judge(need, not lacking, what, f"{what}: `pqshake setup {need}`", "absent")


@click.command()
def command() -> None:
    """Check this machine, and show what is installed. Installs nothing.

    What is absent is installed when an experiment first needs it.
    """
    os.environ["PATH"] = packages.search_path()
    findings = [*_network(), *_timing(), *_confinement(), *_parts()]
    table = Table.grid(padding=(0, 2))
    for finding in findings:
        table.add_row(finding.subject, Text(finding.state, _STYLES[finding.state]), finding.detail)
    console.out.print(table)
    for finding in findings:
        if finding.state == "broken":
            raise RunError(f"no testbed can start here: see '{finding.subject}' above")
