"""A live testbed. It is only ever built inside the sandbox, and goes with it."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from pqshake.common.errors import RunError
from pqshake.model.network.link import Link
from pqshake.model.network.model import Network, Transport
from pqshake.model.network.topology import Layout
from pqshake.software import Installation
from pqshake.testbed import addressing, first_window, switch, tools, wiring
from pqshake.testbed.emulator import Emulator
from pqshake.testbed.hosts import Host
from pqshake.testbed.links import Links
from pqshake.testbed.netem import Netem
from pqshake.testbed.processes import Supervisor
from pqshake.testbed.trial_addresses import TrialAddresses

_PRIORITY = 10
_NETEM_NOTE = (
    "The links are the kernel's netem, which cannot tell trials apart: losses are not paired, and"
    " packets are counted for the whole run only."
)


@dataclass(frozen=True)
class Testbed:
    """Mininet's hosts, and the links between them."""

    __test__ = False

    net: Any
    layout: Layout
    clients: Sequence[Host]
    servers: Sequence[Host]
    backend: Host | None
    transports: Sequence[Transport]
    links: Links
    processes: Supervisor
    work: Path
    facts: dict[str, Any]  # for run.json

    @property
    def is_emulated(self) -> bool:
        """Whether the network is ours, as against a real one with someone's server on it."""
        return self.net is not None

    def addresses(self, transport: Transport, *hosts: Host) -> list[str]:
        """Return the hosts' addresses whose routes carry those settings."""
        subnet = self.transports.index(transport)
        return [host.addresses[subnet] for host in hosts]

    @cached_property
    def trial_addresses(self) -> TrialAddresses:
        """Addresses that are lent to one trial at a time."""
        return TrialAddresses(self.transports, lambda host: str(self.net[host.name].MAC()))

    async def clear_links(self) -> None:
        """Let everything without private state pass at once."""
        await self.links.share([Link()] * len(self.layout.edges))

    @asynccontextmanager
    async def capture(self) -> AsyncIterator[Path]:
        """Capture what the clients see. The file is complete after the block."""
        path = Path(mkdtemp(dir=self.work)) / "capture.pcapng"
        await self.links.capture(path)
        try:
            yield path
        finally:
            await self.links.capture(None)


def by_testbed(networks: Sequence[Network]) -> list[list[Network]]:
    """Group the networks that one testbed can serve: smaller ones use its first hosts."""
    groups: dict[object, list[Network]] = {}
    for network in networks:
        largest = [each for each in networks if each.topology == network.topology]
        layout = _largest_layout(largest)
        its = network.layout
        fits = all(
            [its.edges[i] for i in route] == [layout.edges[i] for i in layout.routes.get(ends, ())]
            for ends, route in its.routes.items()
        )
        size = None if fits else (network.clients, network.servers)
        key = network.topology, network.backend, network.mtu_probing, size
        groups.setdefault(key, []).append(network)
    # netem goes first, so that a kernel without it is found out before any time is spent.
    return sorted(groups.values(), key=lambda group: group[0].backend != "netem")


def _size(networks: Sequence[Network]) -> tuple[int, int]:
    return max(each.clients for each in networks), max(each.servers for each in networks)


def _largest_layout(networks: Sequence[Network]) -> Layout:
    return networks[0].topology.layout(*_size(networks))


@asynccontextmanager
async def open_testbed(
    networks: Sequence[Network], installed: Installation, work: Path
) -> AsyncIterator[Testbed]:
    """Build the testbed for one group of `by_testbed`."""
    if os.getpid() != 1:
        raise RunError("a testbed can only be built inside the sandbox")
    processes = Supervisor(Path(mkdtemp(dir=work)))
    try:
        yield await processes.guard(_build(networks, installed, work, processes))
    finally:
        await processes.close()


async def _build(
    networks: Sequence[Network], installed: Installation, work: Path, processes: Supervisor
) -> Testbed:
    layout = _largest_layout(networks)
    transports = list(dict.fromkeys(network.transport for network in networks))
    mtu = max(transport.mtu for transport in transports)
    topo = networks[0].topology.build(*_size(networks))
    kind = switch.best_kind()
    switches = await switch.switch_class(kind, processes, work)
    net, wire = wiring.build(topo, layout.edges, switches, mtu)
    hosts, tcp = addressing.configure(net, layout, transports, networks[0].mtu_probing)
    window_bytes = first_window.offered_bytes(hosts[layout.clients[0]])
    notes = first_window.notes(transports, window_bytes)

    start_emulator = partial(
        Emulator.start, installed.tool("pqshake-link"), wire, mtu, processes, work
    )
    links: Links
    is_realtime = True  # the kernel's own links need no priority
    if networks[0].backend == "netem":
        links = Netem(wire, layout, mtu, start_emulator)
        notes.append(_NETEM_NOTE)
    else:
        links = emulator = await start_emulator()
        await emulator.carry(layout)
        is_realtime = tools.make_realtime(emulator.process.pid, _PRIORITY)
    rootless = Path("/proc/self/uid_map").read_text().split()[2] == "1"
    if rootless and kind == "bridge":
        notes.append(
            "The switches are Linux bridges, because Open vSwitch's module is out of reach."
        )
    clients, servers = _size(networks)
    return Testbed(
        net=net,
        layout=layout,
        clients=[hosts[name] for name in layout.clients[:clients]],
        servers=[hosts[name] for name in layout.servers[:servers]],
        backend=hosts[layout.backend] if layout.backend else None,
        transports=transports,
        links=links,
        processes=processes,
        work=work,
        facts={
            "testbed": {"switch": kind, "rootless": rootless, "realtime": is_realtime},
            "host": {"tcp": tcp, "first_window_bytes": window_bytes},
            "notes": notes,
            **_files_used(networks),
        },
    )


def _files_used(networks: Sequence[Network]) -> dict[str, object]:
    topology = networks[0].topology
    links = [link for network in networks for link in network.links(network.layout)]
    traces = dict.fromkeys(each.trace for link in links for each in (link.up, link.down))
    return {
        "topologies": [{"name": topology.name, "source": topology.source}],
        "traces": [
            {"name": trace.name, "sha256": trace.sha256, "mean_kbit": round(trace.mean_kbit, 1)}
            for trace in traces
            if trace
        ],
    }
