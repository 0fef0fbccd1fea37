"""Sorts packets into flows, one per connection, even where connections share their ports."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pqshake.pcap import headers
from pqshake.pcap.packets import ACK, FIN, RST, SYN, Addressed, Endpoint, Packet

_SECOND = 1_000_000_000
_LINGER_NS = 3 * _SECOND
_IDLE_NS = 150 * _SECOND  # above the longest retransmission timer, Linux's 120 s
_SWEEP_PACKETS = 500

# Only the first exchange is timed, so the rest of a long transfer need not be held in memory.
KEPT_BYTES = 16_000_000


@dataclass(slots=True, eq=False)
class Flow:
    """The packets of one connection. `up`, here and elsewhere, is from client to server."""

    tcp: bool
    client: Endpoint
    server: Endpoint
    names: set[bytes | int]  # the initial sequence number, session ID or connection IDs
    protocol: str = ""  # empty for TCP, where only the reassembled stream tells
    packets: list[tuple[bool, Packet]] = field(default_factory=list)
    size: int = 0
    last_ns: int = 0
    closed_by: frozenset[bool] = frozenset()

    @property
    def overflowed(self) -> bool:
        """Whether later packets were left out."""
        return self.size > KEPT_BYTES

    def add(self, up: bool, packet: Packet) -> None:
        """Take the next packet."""
        self.last_ns = packet.time_ns
        if not self.overflowed:
            self.packets.append((up, packet))
            self.size += packet.ethernet_bytes
        if packet.flags & RST:
            self.closed_by = frozenset((True, False))
        elif packet.flags & FIN:
            self.closed_by |= {up}
        elif packet.flags & SYN:
            self.closed_by = frozenset()

    def is_over(self, now_ns: int) -> bool:
        """Whether no more packets are to be expected."""
        return now_ns - self.last_ns > (_LINGER_NS if len(self.closed_by) == 2 else _IDLE_NS)

    def settle(self) -> "Flow":
        """Put the packets in order, as seen from one interface if several saw them."""
        self.packets.sort(key=lambda item: item[1].time_ns)
        interface = self.packets[0][1].interface
        there = [item for item in self.packets if item[1].interface == interface]
        if {up for up, _ in there} == {up for up, _ in self.packets}:
            self.packets = there
        return self


_Table = dict[tuple[bool, Endpoint, Endpoint], list[Flow]]


def split_flows(packets: Iterable[Addressed]) -> Iterator[Flow]:
    """Yield each flow whose start was captured, soon after it is over."""
    table: _Table = {}
    unswept = 0
    for tcp, source, destination, packet in packets:
        key = (tcp, source, destination) if source < destination else (tcp, destination, source)
        known = table.get(key, [])
        flow = (_tcp_flow if tcp else _udp_flow)(known, source, destination, packet)
        if flow is not None:
            if not flow.packets:
                table.setdefault(key, known).append(flow)
            flow.add(source == flow.client, packet)
        unswept += 1
        if unswept >= _SWEEP_PACKETS + 2 * len(table):
            unswept = 0
            yield from _sweep(table, packet.time_ns)
    while table:
        yield from (flow.settle() for flow in table.popitem()[1])


def _sweep(table: _Table, now_ns: int) -> Iterator[Flow]:
    over = [(key, flow) for key, flows in table.items() for flow in flows if flow.is_over(now_ns)]
    for key, flow in over:
        table[key].remove(flow)
        if not table[key]:
            del table[key]
        yield flow.settle()


def _tcp_flow(
    known: list[Flow], source: Endpoint, destination: Endpoint, packet: Packet
) -> Flow | None:
    if packet.flags & (SYN | ACK) == SYN:
        if not known or packet.seq not in known[-1].names:
            return Flow(True, source, destination, {packet.seq})
    elif not known:
        late = headers.opens_tls(packet.payload)  # the capture began after the SYN
        return Flow(True, source, destination, set()) if late else None
    return known[-1]


def _udp_flow(
    known: list[Flow], source: Endpoint, destination: Endpoint, packet: Packet
) -> Flow | None:
    if reset := headers.openvpn_reset(packet.payload):
        if not known or reset.session not in known[-1].names:
            return Flow(False, source, destination, {reset.session}, "openvpn")
    elif header := headers.quic_long_header(packet.payload):
        for flow in reversed(known):
            if source == flow.client and header.destination_id in flow.names:
                return flow
            if source == flow.server and header.destination_id in flow.names:
                flow.names.add(header.source_id)
                return flow
        if header.kind is headers.QuicKind.INITIAL:
            names: set[bytes | int] = {header.destination_id, header.source_id}
            return Flow(False, source, destination, names, "quic")
    elif len(known) > 1:
        for flow in reversed(known):
            ids = tuple(name for name in flow.names if name and isinstance(name, bytes))
            if packet.payload.startswith(ids, 1):
                return flow
    return known[-1] if known else None
