"""What TCP itself tells of a flow: its two streams, its opening and its closing."""

from dataclasses import dataclass, field

from pqshake.pcap import headers, notes
from pqshake.pcap.flows import CapturedFlow
from pqshake.pcap.observation import Mark, Observation
from pqshake.pcap.packets import ACK, FIN, RST, SYN, CapturedPacket
from pqshake.pcap.streams import Stream

_USUAL_MSS = 1460
_SEQUENCE_SPACE = 1 << 32
_PLAUSIBLE = 1 << 25  # further into a stream than is kept: a leftover of an earlier connection


@dataclass
class Tcp:
    """A TCP connection. Whatever has two directions is indexed by `up`."""

    streams: dict[bool, Stream] = field(default_factory=lambda: {True: Stream(), False: Stream()})
    # Each packet, with its offset in its stream.
    segments: dict[bool, list[tuple[int, CapturedPacket]]] = field(
        default_factory=lambda: {True: [], False: []}
    )
    acknowledged: dict[bool, int] = field(default_factory=lambda: {True: 0, False: 0})
    mss: int = _USUAL_MSS
    syn: Mark | None = None
    syn_ack: Mark | None = None
    closed: Mark | None = None  # the first FIN or RST
    reset: bool = False
    # Each time that the client acknowledged more of the server's bytes: when, and how many in all.
    received: list[tuple[int, int]] = field(default_factory=list)
    repeated: bool = False  # whether the client sent any data twice
    only_client_captured: bool = False  # it acknowledged a server of which no packet was captured


def follow(flow: CapturedFlow, seen: Observation) -> Tcp:
    """Reassemble a flow, and note how quickly each end acknowledges and what the capture missed."""
    tcp = Tcp()
    first: dict[bool, int] = {}  # the sequence number of each stream's first byte
    sent_ns: dict[tuple[bool, int], int] = {}
    acknowledged = tcp.acknowledged
    tcp.mss = min((packet.mss for _, packet in flow.packets if packet.mss), default=tcp.mss)
    for up, packet in flow.packets:
        syn = bool(packet.flags & SYN)
        if syn and up:
            tcp.syn = tcp.syn or Mark(packet.time_ns, up)
            first[up] = packet.seq + 1
            tcp.closed = None  # a reset that only cleared the server's TIME_WAIT
        elif syn and not tcp.streams[up].data:
            tcp.syn_ack = tcp.syn_ack or Mark(packet.time_ns, up)
            first[up] = packet.seq + 1
        elif not first:
            first = {up: packet.seq, not up: packet.ack}
        elif up and False not in first and packet.flags & (ACK | RST) == ACK:
            first[False] = packet.ack  # of a SYN-ACK that was not captured
        offset = (packet.seq + syn - first[up]) % _SEQUENCE_SPACE if up in first else 0
        if offset > _PLAUSIBLE:
            continue
        tcp.segments[up].append((offset, packet))
        if packet.payload and up in first:
            tcp.repeated |= up and offset < len(tcp.streams[up].data)
            tcp.streams[up].add(offset, packet.payload, packet.time_ns)
        if packet.payload or syn:
            sent_ns.setdefault((up, offset + len(packet.payload)), packet.time_ns)
        if packet.flags & ACK and (not up) in first:
            upto = (packet.ack - first[not up]) % _SEQUENCE_SPACE
            if acknowledged[not up] < upto < _PLAUSIBLE:
                acknowledged[not up] = upto
                if up:
                    tcp.received.append((packet.time_ns, upto))
            if (not up, upto) in sent_ns:
                seen.answered(up, packet.time_ns - sent_ns[not up, upto])
        if packet.flags & (FIN | RST) and tcp.closed is None:
            tcp.closed, tcp.reset = Mark(packet.time_ns, up), bool(packet.flags & RST)
    tcp.only_client_captured = False in first and not flow.server_seen
    # A FIN takes one sequence number.
    if any(acknowledged[up] > len(tcp.streams[up].data) + 1 for up in (True, False)):
        seen.missing = seen.missing or "the capture missed packets that their receiver acknowledged"
    # Real ends acknowledge, or else send again.
    if (
        flow.server_seen
        and not tcp.repeated
        and all(p.payload or p.flags & SYN for _, p in flow.packets)
    ):
        seen.missing = seen.missing or (notes.FILTERED if tcp.streams[True].data else "")
    return tcp


def skip_to_tls(tcp: Tcp, seen: Observation) -> bool:
    """Find a ClientHello, and pass over what came before it, as with STARTTLS or a proxy."""
    starts = (at for at, packet in tcp.segments[True] if headers.opens_tls(packet.payload))
    sent, received = tcp.streams[True], tcp.streams[False]
    start = 0 if headers.opens_tls(bytes(sent.data[:6])) else min(starts, default=len(sent.data))
    if start >= len(sent.data) or (start and tcp.only_client_captured):
        return False
    if start:
        sent.start, received.start = start, received.length_at(sent.readable_ns(start + 1))
        seen.notes.append(notes.LATE_TLS)
    return True


def explain_stop(tcp: Tcp, seen: Observation, stage: str) -> None:
    """Say how a connection ended that got no further than `stage`."""
    if tcp.closed and not tcp.closed.up and tcp.syn and not tcp.syn_ack:
        seen.stop("failed", "the server refused the connection", tcp.closed)
    else:
        seen.stop_short(stage, tcp.closed, "reset" if tcp.reset else "closed")
