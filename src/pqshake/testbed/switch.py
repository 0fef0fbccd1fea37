"""The testbed's switches: Open vSwitch if the kernel has its module, or else Linux bridges.

Open vSwitch can also forward in user space, but there it delays every frame and doubles its cost.
"""

import os
from functools import partial
from pathlib import Path
from typing import Any

from mininet.node import OVSSwitch, Switch

from pqshake.testbed import tools
from pqshake.testbed.processes import Supervisor


class Bridge(Switch):  # type: ignore[misc]
    """A Linux bridge, made with iproute2 alone."""

    def start(self, controllers: Any) -> None:
        """Create the bridge and attach the switch's ports."""
        ports = [interface.name for interface in self.intfList() if interface.link]
        tools.batch("ip", bridge_commands(self.name, ports))


def bridge_commands(name: str, ports: list[str]) -> list[str]:
    """Return the `ip` commands that join ports with a bridge that sends nothing of its own."""
    bridge = f"link add name {name} up type bridge forward_delay 0 mcast_snooping 0"
    return [bridge, *(f"link set dev {port} master {name}" for port in ports)]


def best_kind() -> str:
    """Return the kind of switch that this machine gets."""
    if not tools.succeeds(["ovs-dpctl", "add-dp", "probe"]):
        return "bridge"
    tools.run(["ovs-dpctl", "del-dp", "probe"])
    return "ovs-kernel"


async def switch_class(kind: str, processes: Supervisor, work: Path) -> Any:
    """Start what a kind of switch needs, and return its Mininet class."""
    if kind == "bridge":
        return Bridge
    home = work / "ovs"
    home.mkdir()
    os.environ.update({f"OVS_{name}DIR": str(home) for name in ("RUN", "DB", "LOG", "SYSCONF")})
    tools.run(["ovsdb-tool", "create", home / "conf.db"])
    await processes.start(
        "Open vSwitch's database",
        None,
        ["ovsdb-server", home / "conf.db", f"--remote=punix:{home}/db.sock", "-vsyslog:off"],
        ready=lambda _: (home / "db.sock").exists(),
    )
    # Statistics would wake it every few seconds, in the middle of some trial.
    quiet = "other_config:stats-update-interval=86400000"
    tools.run(
        ["ovs-vsctl", "--retry", "--no-wait", "init", "--", "set", "Open_vSwitch", ".", quiet]
    )
    await processes.start("Open vSwitch", None, ["ovs-vswitchd", "-vsyslog:off"])
    OVSSwitch.setup()
    # Without `batch`, a switch with many ports forwards nothing.
    return partial(OVSSwitch, failMode="standalone", batch=True)


def frames_lost() -> int:
    """Return how many more frames the switches have taken in than they have sent on."""
    lost = 0
    for line in Path("/proc/self/net/dev").read_text().splitlines():
        name, _, counters = line.partition(":")
        if "-eth" in name:
            numbers = [int(word) for word in counters.split()]
            lost += numbers[1] - numbers[9]
    return lost
