"""Addresses, routes and TCP settings of the hosts.

Each distinct MTU, initial window and congestion control has a subnet of its own, whose route
carries them. So trials with different settings interleave, and nothing changes during a run.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pqshake.common.errors import RunError
from pqshake.model.network.model import Transport
from pqshake.model.network.topology import Layout
from pqshake.testbed import tools
from pqshake.testbed.hosts import Host

MTU_PROBING = "ipv4.tcp_mtu_probing"  # 1 tries smaller segments once large ones keep being lost

_OFFLOADS = ("tx", "rx", "sg", "tso", "gso", "gro")
_FIRST_WINDOW_BYTES = 65_535  # what Linux offers at first
_IP_AND_TCP_HEADERS = 40

# A namespace inherits the machine's filter, which would drop replies in overlapping VPN tunnels.
_ANY_PATH = {"ipv4.conf.all.rp_filter": 0, "ipv4.conf.default.rp_filter": 0}

# None is recorded and left alone.
_TCP: Mapping[str, object] = {
    "tcp_no_metrics_save": 1,  # no trial learns from an earlier one
    "tcp_syn_linear_timeouts": 0,  # SYNs at 0, 1, 3, 7 s, as on kernels that lack the setting
    "tcp_syn_retries": 127,  # the deadline ends a trial, not the kernel
    "tcp_synack_retries": 127,
    "tcp_max_syn_backlog": 8192,
    "tcp_syncookies": 0,
    "tcp_fastopen": 0,
    "tcp_ecn": 0,
    "tcp_sack": 1,
    "tcp_timestamps": 1,
    "tcp_window_scaling": 1,
    "tcp_early_retrans": 3,
    "tcp_recovery": 1,
    "tcp_slow_start_after_idle": 1,
    "tcp_wmem": "4096 16384 4194304",  # a new namespace would inherit the machine's
    "tcp_rto_min_us": None,
}


def configure(
    net: Any, layout: Layout, transports: Sequence[Transport], mtu_probing: bool
) -> tuple[dict[str, Host], dict[str, str]]:
    """Set every host up. Return the hosts by name, and their TCP settings."""
    if len(transports) > 256:
        raise RunError("a run can have 256 combinations of mtu, initcwnd and congestion; split it")
    hosts = {}
    for number, node in enumerate(net.hosts, 1):
        addresses = (f"10.{net}.{number // 256}.{number % 256}" for net in range(len(transports)))
        hosts[node.name] = Host(node.name, node.pid, node.defaultIntf().name, tuple(addresses))
        node.defaultIntf().ip = hosts[node.name].addresses[0]  # for Mininet's CLI

    # The receiver must have room for the whole initial window, or raising that changes nothing.
    buffer = max(131_072, *(4 * each.initcwnd * each.mtu for each in transports))
    settings = {**_TCP, "tcp_rmem": f"4096 {buffer} {max(buffer, 6_291_456)}"}
    recorded = {}
    for name, host in hosts.items():
        tools.run(
            ["ethtool", "-K", host.interface, *(w for o in _OFFLOADS for w in (o, "off"))], host
        )
        tools.set_sysctls(host, {**_ANY_PATH, MTU_PROBING: int(mtu_probing)})
        recorded = tools.set_sysctls(host, {f"ipv4.{key}": each for key, each in settings.items()})
        peers = [other for other in hosts if other != name and {name, other} & set(layout.servers)]
        neighbours = [(hosts[peer], net[peer].MAC()) for peer in peers]
        _apply(host, _commands(host, transports, neighbours))
    return hosts, {key.removeprefix("ipv4."): value for key, value in recorded.items()}


def _commands(
    host: Host, transports: Sequence[Transport], neighbours: Sequence[tuple[Host, str]]
) -> list[str]:
    device = f"dev {host.interface}"
    lines = ["link set dev lo up", f"link set {device} gso_max_segs 1", f"address flush {device}"]
    for subnet, (address, transport) in enumerate(zip(host.addresses, transports, strict=True)):
        lines += route_commands(host, address, f"10.{subnet}.0.0/16", transport)
    for peer, mac in neighbours:
        lines += [neighbour_command(host, address, mac) for address in peer.addresses]
    return lines


def route_commands(host: Host, address: str, prefix: str, transport: Transport) -> list[str]:
    """Return the lines for `ip` that add an address, and a route from it with those settings."""
    window = max(transport.initcwnd, _FIRST_WINDOW_BYTES // (transport.mtu - _IP_AND_TCP_HEADERS))
    return [
        f"address replace {address}/32 dev {host.interface}",
        f"route add {prefix} dev {host.interface} src {address} mtu {transport.mtu}"
        f" initcwnd {transport.initcwnd} initrwnd {window} congctl {transport.congestion}",
    ]


def neighbour_command(host: Host, address: str, mac: str) -> str:
    """Return the line for `ip` that spares a host from asking for a neighbour over the link."""
    return f"neighbour replace {address} lladdr {mac} dev {host.interface} nud permanent"


def _apply(host: Host, commands: list[str]) -> None:
    try:
        tools.batch("ip", commands, host)
    except RunError as error:
        if "congestion" not in str(error):
            raise
        listing = Path("/proc/sys/net/ipv4/tcp_available_congestion_control")
        have = listing.read_text().strip() if listing.exists() else "others"
        raise RunError(
            f"this kernel lacks a network.congestion that was asked for; it has {have}."
            " Choose one of those, or load the module with `modprobe tcp_NAME`."
        ) from error
