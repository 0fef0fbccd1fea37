"""The chosen loss patterns of an experiment: one set for each link, which all its arms run."""

import hashlib
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from random import Random
from typing import Any

from pqshake.model.arm import Arm
from pqshake.model.experiment import Experiment
from pqshake.model.network import loss
from pqshake.model.network.link import Link
from pqshake.model.network.loss import Loss
from pqshake.model.network.model import Network
from pqshake.model.network.topology import Edge, Layout
from pqshake.planning import proposal

# What the patterns are drawn for if the experiment names no loss.
_USUAL_LOSSES = ("1%", "3%", "10%")
# A flight's packets are guessed from its bytes. A wrong guess costs precision, never accuracy.
_BYTES_A_PACKET, _OTHER_PACKETS, _MOST_PACKETS = 1100, 8, 1000
_MOST_LISTED_SHARE = 1 / 3
_TIMED_PACKETS = 12  # of each direction: about as many as a light trial has
_HEAVY_LOSSES, _EARLY_PACKETS, _HEAVY_OUTAGE_SHARE = 3, 6, 0.2


@dataclass(frozen=True, slots=True)
class Pattern:
    """The losses of one trial."""

    of: "PatternSet" = field(compare=False)
    up: str  # the fates of the first packets: "0" is sent and "1" is lost
    down: str
    later: tuple[Loss, Loss]  # what loses the packets after those, up and down
    first_outage_ms: float | None = None  # from the first packet, if `later` has outages

    @property
    def is_heavy(self) -> bool:
        """Whether it loses so much that it may wait for several timers."""
        if outages := self.later[0].outages:
            return outages.share >= _HEAVY_OUTAGE_SHARE
        # Among frequent losses, nearly every pattern has some beyond a handshake's end.
        early = _EARLY_PACKETS if self.of.least_loss else None
        return (self.up[:early] + self.down[:early]).count("1") >= _HEAVY_LOSSES

    @property
    def likely_wait_s(self) -> float:
        """A generous guess. After a lost first packet, every later timer is a second or more."""
        losses = (self.up[:_TIMED_PACKETS] + self.down[:_TIMED_PACKETS]).count("1")
        return losses * (2.0 if "1" in self.up[:1] + self.down[:1] else 0.5)

    def edge(self, layout: Layout) -> int:
        """Return the place in a layout of the link that loses the packets."""
        return layout.edges.index(self.of.edge)

    def links(self, links: Sequence[Link], layout: Layout) -> list[Link]:
        """Return a layout's links with this pattern's later losses in place of their own."""
        edge = self.edge(layout)
        return [_losing(each, *self.later) if i == edge else each for i, each in enumerate(links)]

    def columns(self, of_cell: Mapping[str, object]) -> dict[str, object]:
        """Return a cell's columns as the row of this pattern has them: it has no loss rate."""
        blank = [key for key in of_cell if key.startswith("loss") or key in self.of.varied]
        return {**of_cell, **dict.fromkeys(blank), "pattern_set": self.of.id}


@dataclass(frozen=True, eq=False)
class PatternSet:
    """The patterns of one link: of the networks that differ in nothing but their loss.

    Outages have a set of their own, since they cannot lose just any choice of packets.
    """

    seed: int
    size: int
    packets: int  # so many of each direction are each lost alone, if there is room
    edge: Edge
    networks: Sequence[Network]
    cells: Sequence[int]  # for each arm that runs it, one of its cells
    mixture: tuple[proposal.Component, ...] = ()  # if not the one that this version would choose
    least_loss: float = 0  # the key `pattern_loss`, from 0 to 1

    def as_stored(self, entries: Iterable[Mapping[str, Any]]) -> "PatternSet":
        """Return the set with the mixture that a run's record has for it, if it has one."""
        for entry in entries:
            if all(entry[key] == self._facts[key] for key in ("link", "batch")):
                stored = tuple(map(proposal.Component.described_by, entry["mixture"]))
                return replace(self, mixture=stored)
        return self

    def _losses(self, network: Network) -> tuple[Loss, Loss]:
        link = network.links(network.layout)[network.layout.edges.index(self.edge)]
        return link.up.loss, link.down.loss

    @cached_property
    def varied(self) -> set[str]:
        """The columns in which its networks differ."""
        first, *others = (network.columns() for network in self.networks)
        return {key for other in others for key in first if other[key] != first[key]}

    @cached_property
    def _components(self) -> tuple[proposal.Component, ...]:
        if self.mixture:
            return self.mixture
        named = dict.fromkeys(map(self._losses, self.networks))
        lossy = [(up, down) for up, down in named if up.mean or down.mean]
        usual = [(loss.parse(text),) * 2 for text in _USUAL_LOSSES]
        return proposal.mixture(lossy or usual, self.least_loss)

    @cached_property
    def _listed(self) -> list[tuple[int, int]]:
        """The packet up and the packet down, or 0, that each listed pattern loses."""
        up, down = (any(c.sources[side].loss.mean for c in self._components) for side in (0, 1))
        listed = [(0, 0)]
        for packet in range(1, 1 if _has_outages(self.networks[0]) else self.packets + 1):
            listed += [(packet, 0)] * up + [(0, packet)] * down
        room = min(len(listed), int(self.size * _MOST_LISTED_SHARE))
        # The others are drawn two at a time.
        return listed[: room - 1 if room else 1] if (self.size - room) % 2 else listed[:room]

    @cached_property
    def patterns(self) -> list[Pattern]:
        """The drawn patterns, stratum by stratum, and then no loss and each single loss."""
        strata = (self.size - len(self._listed)) // 2
        drawn = proposal.draw(self._components, strata, Random(f"{self.seed} patterns"))
        return [
            *(
                Pattern(self, up, down, (each.sources[0].loss, each.sources[1].loss), start_ms)
                for up, down, each, start_ms in drawn
            ),
            *(Pattern(self, _only(up), _only(down), (Loss(), Loss())) for up, down in self._listed),
        ]

    @cached_property
    def _facts(self) -> dict[str, Any]:
        def network_facts(network: Network) -> dict[str, Any]:
            up, down = map(proposal.describe_loss, self._losses(network))
            return {"columns": _given(network.columns()), "up": up, "down": down}

        return {
            "link": _digest(_without_loss(self.networks[0], self.edge)),
            "batch": str(self.seed),
            "size": self.size,
            "drawn": self.size - len(self._listed),
            "singles_up": max((up for up, _ in self._listed), default=0),
            "singles_down": max((down for _, down in self._listed), default=0),
            "head_packets": proposal.HEAD_PACKETS,
            "mixture": [component.describe() for component in self._components],
            "networks": [network_facts(network) for network in self.networks],
        }

    @cached_property
    def id(self) -> str:
        """A name that differs wherever the patterns do. A spreadsheet takes it for text."""
        return f"p{_digest(self._facts)}"

    def describe(self) -> dict[str, Any]:
        """Return its entry in `run.json`: all that is needed to weight its rows."""
        return {"id": self.id, **self._facts}


def _only(packet: int) -> str:
    return "1".rjust(packet, "0") if packet else ""


def _digest(facts: object) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:8]


def _given(columns: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in columns.items() if value is not None}


def _losing(link: Link, up: Loss, down: Loss) -> Link:
    sides = link.up.model_copy(update={"loss": up}), link.down.model_copy(update={"loss": down})
    return Link(*sides, link.preset)


def _without_loss(network: Network, edge: Edge) -> list[object]:
    """Return all that decides what becomes of a given pattern on a network."""
    links = [Link(link.up, link.down) for link in network.links(network.layout)]
    return [
        [network.topology.name, network.servers, edge.near, edge.far],
        network.transport.model_dump(),
        [str(_losing(link, Loss(), Loss())) for link in links],
        *["mtu_probing"] * network.mtu_probing,
        *["outages"] * _has_outages(network),
    ]


def _has_outages(network: Network) -> bool:
    return any(link.up.loss.outages and link.up.loss.mean for link in network.links(network.layout))


def _lossy_edges(network: Network) -> list[Edge]:
    pairs = zip(network.layout.edges, network.links(network.layout), strict=True)
    return [edge for edge, link in pairs if link.up.loss.mean or link.down.loss.mean]


def _edge(network: Network) -> Edge:
    """Return the link that has loss, or else the first that would take the experiment's."""
    edges = network.layout.edges
    return (_lossy_edges(network) or [edge for edge in edges if not edge.fixed] or edges)[0]


def _why_no_patterns(experiment: Experiment, network: Network) -> str | None:
    if experiment.is_local or experiment.options.target:
        return "no emulated link carries the trials"
    if not experiment.paired:
        return "trials share their links, so one trial's losses affect the others"
    if any(arm.page for arm in experiment.arms):
        return "a page has too many packets to choose their losses"
    layout = network.layout
    if any(link.up.drop or link.down.drop for link in network.links(layout)):
        return "`drop` already chooses the losses"
    if len(_lossy_edges(network)) > 1:
        return "more than one link loses packets"
    if any(layout.edges.index(_edge(network)) not in route for route in layout.routes.values()):
        return "the lossy link is not on the way to every server"
    return None


def notes(experiment: Experiment) -> list[str]:
    """Return a sentence for each reason why patterns that were asked for are not run."""
    if not experiment.options.patterns:
        return []
    reasons = dict.fromkeys(
        _why_no_patterns(experiment, network) for network in experiment.networks
    )
    return [
        f"No loss patterns are run where {reason}. The random samples give the results there."
        for reason in reasons
        if reason
    ]


def _packets(arms: Iterable[Arm]) -> int:
    def size_bytes(arm: Arm) -> int:
        group, *signatures = arm.uses()
        largest = max(each.public_key_bytes + (each.signature_bytes or 0) for each in signatures)
        chain = largest * (len(arm.issuers) + 1)
        return group.public_key_bytes + (group.ciphertext_bytes or 0) + chain + arm.response

    most = math.ceil(max(map(size_bytes, arms)) / _BYTES_A_PACKET) + _OTHER_PACKETS
    return min(most, _MOST_PACKETS)


def pattern_sets(experiment: Experiment) -> list[PatternSet]:
    """Return a set for each link that loses packets in some cell; if none does, for every link."""
    options = experiment.options
    if not options.patterns:
        return []
    links: dict[str, list[Network]] = {}
    for network in experiment.networks:
        if not _why_no_patterns(experiment, network):
            links.setdefault(_digest(_without_loss(network, _edge(network))), []).append(network)
    lossy = {network for network in experiment.networks if _lossy_edges(network)}
    sets = []
    for networks in links.values():
        wanted = lossy.intersection(networks) if lossy else set(networks)
        cells = {c.arm: i for i, c in enumerate(experiment.cells) if c.network in wanted}
        if cells:
            packets, edge = _packets(experiment.arms), _edge(networks[0])
            made = PatternSet(
                options.seed, options.patterns, packets, edge, networks, [*cells.values()]
            )
            sets.append(replace(made, least_loss=options.pattern_loss / 100))
    return sets
