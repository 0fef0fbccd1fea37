"""Asks `diagnosis/` why a captured connection did not finish.

The link of a run knows which packets arrived. Here that is told from the other end's answers.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from pqshake.diagnosis import broken_path
from pqshake.diagnosis.expectation import Finding
from pqshake.diagnosis.timeline import Evidence, Fate, Packet
from pqshake.pcap.flows import CapturedFlow
from pqshake.pcap.observation import Observation
from pqshake.pcap.packets import ACK, FIN, RST, SYN, CapturedPacket
from pqshake.pcap.tcp import Tcp

_LASTING_NS = 1_000_000_000  # a sender tries again at least twice in this time
_ANSWER_MS = 800  # more than a working server needs
_PLAIN_TCP_HEADERS, _LEAST_SEGMENT = 20, 256


def cause(flow: CapturedFlow, tcp: Tcp | None, seen: Observation) -> Finding | None:
    """Return the fault of the path that stopped a connection, if its packets show one."""
    if seen.status not in ("timeout", "failed") or seen.missing or not flow.server_seen:
        return None
    ways = (_segments(flow, tcp, up) if tcp else _datagrams(flow, up) for up in (True, False))
    packets = sorted((packet for way in ways for packet in way), key=lambda p: p.sent_ms)
    elapsed_ms = ((seen.end_ns or flow.last_ns) - seen.first_ns) / 1e6
    return broken_path.find(Evidence(packets, elapsed_ms, status=seen.status), _ANSWER_MS)


def _packet(flow: CapturedFlow, up: bool, captured: CapturedPacket, fate: Fate) -> Packet:
    ms = (captured.time_ns - flow.packets[0][1].time_ns) / 1e6
    label = "RST" if captured.flags & RST else "FIN" if captured.flags & FIN else "ACK"
    size, payload = captured.ethernet_bytes, len(captured.payload)
    arrived_ms = ms if fate is Fate.DELIVERED else None
    return Packet(ms, arrived_ms, up, fate, size, payload, "data" if payload else label, None)


def _segments(flow: CapturedFlow, tcp: Tcp, up: bool) -> Iterator[Packet]:
    """Yield one direction's segments as the wire carried them, whatever offloads made of them."""
    acknowledged, highest, gap = tcp.acknowledged[up], 0, False
    acks = (p for way, p in flow.packets if way != up and p.flags & (SYN | RST | ACK) == ACK)
    last_ack_ns = max((packet.time_ns for packet in acks), default=0)
    for offset, captured in tcp.segments[up]:
        headers = captured.ethernet_bytes - len(captured.payload)
        full = max(_LEAST_SEGMENT, tcp.mss - (captured.tcp_header_bytes - _PLAIN_TCP_HEADERS))
        whole = _packet(flow, up, captured, Fate.DELIVERED)
        # At the receiver, what never arrived shows only as a gap before later packets.
        missing = offset - acknowledged if len(tcp.streams[up].data) <= acknowledged else 0
        if missing > 1 and not gap and _has_lasted(flow, captured):
            gap, payload = True, min(missing, full)
            lost = replace(whole, arrived_ms=None, fate=Fate.MISSING, label="gap")
            yield replace(lost, size=headers + payload, payload=payload)
        # Behind unacknowledged data, nothing shows that an empty packet arrived.
        if not captured.payload and (offset <= acknowledged + 1 or missing > 1):
            yield whole
        for start in range(0, len(captured.payload), full):
            payload, sequence = min(full, len(captured.payload) - start), offset + start
            label = "data" if sequence + payload > highest else "retransmission"
            highest = max(highest, sequence + payload)
            packet = replace(
                whole, size=headers + payload, payload=payload, label=label, sequence=sequence
            )
            # A short segment behind the first that is missing brings a duplicate acknowledgement.
            is_echoed = (
                sequence > acknowledged and payload < full and captured.time_ns < last_ack_ns
            )
            if sequence + payload <= acknowledged or missing > 0 or is_echoed:
                yield packet
            else:
                yield replace(packet, arrived_ms=None, fate=Fate.UNANSWERED)


def _has_lasted(flow: CapturedFlow, captured: CapturedPacket) -> bool:
    """Say whether a gap stayed open for long. A FIN shows one only when its sender gives up."""
    first = flow.packets[0][1]
    since = first if captured.flags & FIN and first.flags & SYN else captured
    return flow.last_ns - since.time_ns >= _LASTING_NS


def _datagrams(flow: CapturedFlow, up: bool) -> Iterator[Packet]:
    """Datagrams of one size are unanswered if they go on after the other end's last packet."""
    last_heard_ns = max((p.time_ns for way, p in flow.packets if way != up), default=0)
    sent = [packet for way, packet in flow.packets if way == up]
    late = [packet for packet in sent if packet.time_ns > last_heard_ns]
    counts = Counter(packet.ethernet_bytes for packet in late)
    is_lasting = bool(late) and late[-1].time_ns - last_heard_ns >= _LASTING_NS
    for packet in sent:
        fate = Fate.DELIVERED
        if is_lasting and counts[packet.ethernet_bytes] > 1:
            fate = Fate.FRAGMENT if packet.frames > 1 else Fate.UNANSWERED
        if fate is not Fate.DELIVERED or packet.time_ns < last_heard_ns:
            yield _packet(flow, up, packet, fate)
