"""One trial's packets, as the link saw them; see `report_timeline` in `native/link/flow.c`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from pqshake.model import protocols

# The link's record ends here. A packet has an entry for each link that it crosses.
MOST_ENTRIES = 2000
SMALL = 200  # a datagram's payload up to this may be nothing but an acknowledgement
ETHERNET_HEADER = 14


class Fate(StrEnum):
    """What became of a packet, in the order of the link's numbers."""

    DELIVERED = "delivered"
    LOST = "lost"
    QUEUE_FULL = "queue full"
    TOO_BIG = "too big"
    TOO_BIG_ICMP = "too big, with ICMP"
    FRAGMENT = "fragment"
    MIDDLEBOX = "middlebox"
    MIDDLEBOX_RESET = "middlebox, with a reset"
    # A capture at one end shows less than the link does.
    UNANSWERED = "unanswered"  # at its sender
    MISSING = "missing"  # at its receiver, where later data shows the gap


_FATES = tuple(Fate)
_FRAGMENT, _RST, _FIN = 1, 2, 4


@dataclass(frozen=True, eq=False)
class Packet:
    """A frame on its way. Times are milliseconds from the trial's start."""

    sent_ms: float
    arrived_ms: float | None  # None if it was dropped
    up: bool
    fate: Fate
    size: int
    payload: int
    label: str
    sequence: int | None  # of a TCP segment's first byte, from the SYN

    @property
    def carries_data(self) -> bool:
        """Whether its loss must be made good; not so for a bare acknowledgement."""
        return self.label not in ("ACK", "FIN", "RST")

    @property
    def is_large(self) -> bool:
        """Whether it is sure to hold more than an acknowledgement."""
        return self.payload > (SMALL if self.sequence is None else 0)

    @property
    def ended_ms(self) -> float:
        """When it arrived or was dropped."""
        return self.sent_ms if self.arrived_ms is None else self.arrived_ms

    @property
    def sender(self) -> str:
        """The end that sent it, in words."""
        return "client" if self.up else "server"


@dataclass(frozen=True)
class Evidence:
    """What is known of one trial."""

    packets: Sequence[Packet]
    elapsed_ms: float
    handshake_ms: float | None = None
    status: str = "ok"
    hello_retry: bool = False
    cut: bool = False  # whether the link's record may end before the trial did
    link_late_ms: float = 0  # the most by which a packet came later than its `arrived_ms`

    def sent(self, up: bool) -> list[Packet]:
        """Return the packets of one direction."""
        return [packet for packet in self.packets if packet.up == up]

    def dropped(self) -> list[Packet]:
        """Return the packets that did not arrive."""
        return [packet for packet in self.packets if packet.arrived_ms is None]

    def heard(self, packet: Packet) -> list[Packet]:
        """Return what a packet's sender had received by then."""
        arrived = (p for p in self.packets if p.up != packet.up and p.arrived_ms is not None)
        return [each for each in arrived if each.ended_ms <= packet.sent_ms]

    def reaction_ms(self, packet: Packet) -> float:
        """Return how long before sending a packet its sender last received one."""
        return packet.sent_ms - max((each.ended_ms for each in self.heard(packet)), default=0)

    def silences(self) -> Iterator[tuple[float, float, Packet | None]]:
        """Yield each time with no packet on its way: its start, its length and what ended it."""
        busy_until = 0.0
        for packet in self.packets:
            if packet.sent_ms > busy_until:
                yield busy_until, packet.sent_ms - busy_until, packet
            busy_until = max(busy_until, packet.ended_ms)
        if self.elapsed_ms > busy_until:
            yield busy_until, self.elapsed_ms - busy_until, None

    def turns(self) -> dict[Packet, int]:
        """Give each packet with new data its turn, from 1: one more than its sender last heard."""
        turns: dict[Packet, int] = {}
        arrivals = {up: [(-math.inf, 0)] for up in (True, False)}
        for packet in self.packets:
            # A server that speaks first waits for the end of TCP's opening.
            opens = packet.up and packet.sequence is not None and arrivals[True][-1][1] == 1
            if opens or (packet.carries_data and packet.label != "retransmission"):
                heard = (n for ms, n in reversed(arrivals[not packet.up]) if ms <= packet.sent_ms)
                turns[packet] = next(heard) + 1
                # A lost segment comes again as a retransmission, and a lost datagram as a new one.
                if packet.arrived_ms is not None or packet.sequence is not None:
                    arrivals[packet.up].append((packet.ended_ms, turns[packet]))
        return turns

    @property
    def has_quic_retry(self) -> bool:
        """Whether a QUIC server asked the client to prove its address first."""
        return any(packet.label == "Retry" for packet in self.packets)


def is_cut(text: str) -> bool:
    """Say whether a flow's record may end before the trial did."""
    return len(text.split()) >= MOST_ENTRIES


def parse(text: str, start_ns: int, protocol: str) -> list[Packet]:
    """Read a flow's record. A packet that crosses several links is one packet."""
    sightings = [[int(number) for number in entry.split(",")] for entry in text.split()]
    spec = protocols.spec(protocol)
    packets = []
    origins: dict[int, int] = {}
    highest: dict[int, int] = {}
    for sighting in _joined(sightings):
        arrival_ns, due_ns, down, _, fate, size, payload, kind, raw, first_byte, flags = sighting
        sequence = None
        if kind:
            sequence = (raw - origins.setdefault(down, raw)) % 2**32
            label = "retransmission" if sequence + payload <= highest.get(down, 0) else "data"
            if kind == 2:
                label = "SYN-ACK" if down else "SYN"
            elif payload:
                highest[down] = max(highest.get(down, 0), sequence + payload)
            else:
                label = "RST" if flags & _RST else "FIN" if flags & _FIN else "ACK"
        else:
            label = (
                "fragment" if flags & _FRAGMENT and not payload else spec.packet_label(first_byte)
            )
        arrived_ms = None if fate else (due_ns - start_ns) / 1e6
        sent_ms = (arrival_ns - start_ns) / 1e6
        packets.append(
            Packet(sent_ms, arrived_ms, not down, _FATES[fate], size, payload, label, sequence)
        )
    return packets


def _joined(sightings: list[list[int]]) -> list[list[int]]:
    """Give each packet's first sighting the time and fate of its last."""
    firsts: list[list[int]] = []
    for sighting in sightings:
        if sighting[3]:
            firsts.append(sighting)
            continue
        # It is the like packet that left the last link nearest in time.
        alike = [f for f in firsts if not f[4] and f[2] == sighting[2] and f[5:] == sighting[5:]]
        if alike:
            first = min(alike, key=lambda each: abs(each[1] - sighting[0]))
            first[1], first[4] = sighting[1], sighting[4]
    return firsts
