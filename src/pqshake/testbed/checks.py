"""A setting of the links beside its measurement, and the path on which probes measure it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pqshake.common.errors import RunError
from pqshake.model import units
from pqshake.model.network.link import DIRECTIONS, Direction, Link
from pqshake.model.network.model import Network
from pqshake.testbed import probe
from pqshake.testbed.bed import Testbed
from pqshake.testbed.hosts import Host

_UNITS = {"ms": " ms", "pct": "%", "kbit": " kbit/s", "bytes": " bytes"}


@dataclass(frozen=True)
class Check:
    """A requested value beside the measured one."""

    network: str
    quantity: str
    requested: float
    measured: float
    ok: bool
    plainly_wrong: bool = False

    @property
    def is_far_too_slow(self) -> bool:
        """Whether it is a round trip so long that it would stop the run."""
        return self.plainly_wrong and self.quantity == "rtt_ms" and self.measured > self.requested

    def entry(self) -> dict[str, object]:
        """Return it as `run.json` has it."""
        return {
            "network": self.network,
            "quantity": self.quantity,
            "requested": round(self.requested, 4),
            "measured": round(self.measured, 4),
            "ok": self.ok,
        }

    def __str__(self) -> str:
        name, _, unit = self.quantity.rpartition("_")
        measured, requested = (
            units.number(float(f"{each:.4g}")) + _UNITS[unit]
            for each in (self.measured, self.requested)
        )
        name = name.replace("rtt", "round trip").replace("_", " ").replace("mtu", "MTU")
        return f"the {name} measures {measured} where {requested} was asked for ({self.network})"


# Takes the number of the attempt, from 0. None if this machine cannot measure it.
Measure = Callable[[int], Awaitable[Check | None]]


class ProbedPath:
    """The way between one client and one server, under one network's settings."""

    def __init__(self, bed: Testbed, network: Network, client: Host, server: Host) -> None:
        self.bed, self.network, self.client, self.server = bed, network, client, server
        self.links = network.links(bed.layout)
        self.edges = bed.layout.routes[client.name, server.name]
        self.mtu = network.transport.mtu
        self._addresses = bed.addresses(network.transport, client, server)

    def ends(self, direction: str) -> tuple[probe.End, probe.End]:
        """Return the sender and the receiver of what goes up or down."""
        client, server = zip((self.client, self.server), self._addresses, strict=True)
        return (client, server) if direction == "up" else (server, client)

    def settings(self, direction: str) -> list[Direction]:
        """Return the settings that a packet meets, going up or down."""
        return [getattr(self.links[edge], direction) for edge in self.edges]

    def with_one(self, edge: int, link: Link) -> list[Link]:
        """Return settings for the testbed's links in which all others are clear."""
        return [link if each == edge else Link() for each in range(len(self.links))]

    async def keep_only(self, *keys: str) -> None:
        """Set the links to these of their settings, so that each is measured by itself."""
        await self.bed.links.share([link.only(*keys) for link in self.links])

    async def train(self, direction: str, count: int, **options: Any) -> probe.Train:
        """Send datagrams up or down."""
        return await asyncio.to_thread(probe.send_train, *self.ends(direction), count, **options)

    async def both_ways(self, count: int, **options: Any) -> list[probe.Train]:
        """Send datagrams up and down, or raise RunError if one way passes none."""
        trains = await asyncio.gather(*(self.train(way, count, **options) for way in DIRECTIONS))
        if not all(train.arrived_ns for train in trains):
            names = f"{self.client.name} and {self.server.name}"
            raise RunError(f"no packet passes between {names}; try `pqshake doctor`")
        return trains
