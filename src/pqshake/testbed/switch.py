"""The testbed's switches: private Open vSwitch daemons, or else Linux bridges."""

import ctypes
import os
import socket
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from mininet.node import OVSSwitch, Switch

from pqshake.testbed import tools
from pqshake.testbed.processes import Supervisor

# The user-space datapath polls every port for each frame: with 35 links, 1 ms a round trip.
_USER_SPACE_LINKS = 16
_PIDFD_GETFD = 438  # on every architecture
_BUFFER_BYTES = 1 << 24


class Bridge(Switch):  # type: ignore[misc]
    """A Linux bridge, made with iproute2 alone."""

    def start(self, controllers: Any) -> None:
        """Create the bridge and attach the switch's ports."""
        ports = [interface.name for interface in self.intfList() if interface.link]
        tools.run(["ip", "-batch", "-"], text=bridge_commands(self.name, ports))


def bridge_commands(name: str, ports: list[str]) -> str:
    """Return the `ip` commands that join ports with a bridge that sends nothing of its own."""
    lines = [f"link add name {name} up type bridge forward_delay 0 mcast_snooping 0"]
    lines += [f"link set dev {port} master {name}" for port in ports]
    return "\n".join(lines) + "\n"


def best_kind(links: int) -> tuple[str, str | None]:
    """Return the best kind of switch for a topology of so many links, and why it is a bridge."""
    if tools.succeeds(["ovs-dpctl", "add-dp", "probe"]):
        tools.run(["ovs-dpctl", "del-dp", "probe"])
        return "ovs-kernel", None
    # Without tun, the user-space datapath starts and then forwards nothing.
    if not tools.succeeds(["ip", "tuntap", "add", "probe", "mode", "tap"]):
        return "bridge", "Open vSwitch can use neither its kernel module nor /dev/net/tun here"
    tools.run(["ip", "link", "delete", "probe"])
    if links > _USER_SPACE_LINKS:
        return "bridge", "Open vSwitch has no kernel module here, and so many ports would slow it"
    return "ovs-user", None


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
    daemon = await processes.start("Open vSwitch", None, ["ovs-vswitchd", "-vsyslog:off"])
    processes.on_path.append(daemon)
    OVSSwitch.setup()
    datapath = kind.removeprefix("ovs-")
    # Without `batch`, a switch with many ports forwards nothing.
    return partial(OVSSwitch, datapath=datapath, failMode="standalone", batch=True)


def enlarge_buffers(pid: int) -> None:
    """Give the packet sockets of a user-space switch room for a whole TCP window.

    They hold under a hundred frames, Open vSwitch has no setting for it, and the default is the
    whole machine's. So they are borrowed and set from here, as far as the kernel allows.
    """
    libc = ctypes.CDLL(None)
    with suppress(OSError), os.fdopen(os.pidfd_open(pid), "rb", buffering=0) as process:
        for entry in Path(f"/proc/{pid}/fd").iterdir():
            if not str(entry.readlink()).startswith("socket:"):
                continue
            if (copy := libc.syscall(_PIDFD_GETFD, process.fileno(), int(entry.name), 0)) < 0:
                continue
            with socket.socket(fileno=copy) as borrowed:
                if borrowed.family == socket.AF_PACKET:
                    tools.set_receive_buffer(borrowed, _BUFFER_BYTES)


def frames_lost() -> int:
    """Return how many more frames the switches have taken in than they have sent on."""
    lost = 0
    for line in Path("/proc/self/net/dev").read_text().splitlines():
        name, _, counters = line.partition(":")
        if "-eth" in name:
            numbers = [int(word) for word in counters.split()]
            lost += numbers[1] - numbers[9]
    return lost
