"""Where a sender had more to send but left the link idle, and what held it back.

An idle round trip alone proves nothing. Each kind of wait has a sign of its own in the packets, and
a wait that shows none of them is not reported.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from pqshake.diagnosis.expectation import Expectation
from pqshake.diagnosis.timeline import ETHERNET_HEADER, Evidence, Packet
from pqshake.model.causes import Kind

REACTION_MS = 1.0  # how soon a kernel answers a packet
VISIBLE_WAIT = 0.25  # of a round trip: less means that the link was still busy sending
_DELAYED_ACK_MS = 15  # QUIC waits up to 25 ms, and TCP 40
_DATAGRAM = 1500
_LEAST_SEND_WINDOW = 4  # packets, in OpenVPN


class Wait(NamedTuple):
    """A sender's wait for an acknowledgement."""

    kind: Kind
    ms: float
    delayed_ack_ms: float  # the part of `ms` for which the receiver kept back its acknowledgement
    in_flight: Sequence[Packet]
    held: Packet  # the first packet after the wait


def find(evidence: Evidence, expected: Expectation) -> Iterator[Wait]:
    """Yield the waits of both ends."""
    rtt_ms = expected.rtt_ms
    for up in (True, False):
        sent = [packet for packet in evidence.sent(up) if packet.is_large]
        for count, (last, held) in enumerate(pairwise(sent), 1):
            if last.arrived_ms is None or held.label == "retransmission":
                continue
            idle_ms = held.sent_ms - (last.arrived_ms - expected.delay_ms[up])
            if idle_ms <= (VISIBLE_WAIT * rtt_ms or _DELAYED_ACK_MS):
                continue
            heard = [packet for packet in evidence.heard(held) if packet.ended_ms > last.sent_ms]
            if not heard:
                continue
            ack_ms = _ack_delay_ms(heard[-1], evidence, expected)
            is_delayed = not heard[-1].is_large and ack_ms >= _DELAYED_ACK_MS
            # A QUIC receiver that is silent during the handshake is computing.
            is_delayed &= heard[-1].label in ("ACK", "1-RTT")
            in_flight = [p for p in sent[:count] if p.sent_ms >= last.sent_ms - rtt_ms]
            ms = idle_ms - evidence.reaction_ms(held)
            if any(packet.sent_ms < held.sent_ms for packet in evidence.dropped()):
                ms = min(ms, rtt_ms + ack_ms * is_delayed)  # any more is the loss's doing
            wait = Wait(Kind.UNKNOWN, ms, min(ms, ack_ms) if is_delayed else 0, in_flight, held)
            limit = _tcp_limit if expected.is_tcp else _datagram_limit
            kind = limit(wait, heard, evidence, expected) if ms > 0 else None
            if kind:
                yield wait._replace(kind=kind)


def _ack_delay_ms(ack: Packet, evidence: Evidence, expected: Expectation) -> float:
    """TCP's timer runs from the data's arrival, whatever bare ACKs come meanwhile."""
    data_ms = [packet.ended_ms for packet in evidence.heard(ack) if packet.carries_data]
    return ack.sent_ms - max(data_ms) if expected.is_tcp and data_ms else evidence.reaction_ms(ack)


def _tcp_limit(
    wait: Wait, heard: Sequence[Packet], evidence: Evidence, expected: Expectation
) -> Kind | None:
    held = wait.held
    is_answer = any(packet.payload for packet in heard)
    if len(wait.in_flight) >= expected.initcwnd and not is_answer:
        return Kind.CONGESTION_WINDOW  # however slowly the sender then went on
    promptly_ms = REACTION_MS + expected.rtt_ms / 20 + evidence.link_late_ms
    if evidence.reaction_ms(held) > promptly_ms or (is_answer and not wait.delayed_ack_ms):
        return None
    # Linux keeps back a short segment while an earlier short one is unacknowledged.
    full = expected.mtu + ETHERNET_HEADER
    if held.size < full and any(packet.size < full for packet in wait.in_flight):
        return None if _lost_before(held, evidence) else Kind.NAGLE
    # A loss makes the window smaller, by an amount that the packets do not show.
    return Kind.CONGESTION_WINDOW if _lost_before(held, evidence) and not is_answer else None


def _datagram_limit(
    wait: Wait, heard: Sequence[Packet], evidence: Evidence, expected: Expectation
) -> Kind | None:
    held, last, recovery = wait.held, wait.in_flight[-1], expected.recovery
    if recovery.window == Kind.SEND_WINDOW.label:
        is_full = len(wait.in_flight) >= _LEAST_SEND_WINDOW
        return Kind.SEND_WINDOW if is_full and not any(p.is_large for p in heard) else None
    if recovery.amplification is None:
        return None  # it is not QUIC, and nothing is known of its limits
    if not held.up:
        if last.sent_ms < (evidence.handshake_ms or evidence.elapsed_ms) <= held.sent_ms:
            return None  # the response is another flight
        if _is_at_amplification_limit(last, evidence, recovery.amplification):
            return Kind.AMPLIFICATION_LIMIT
    # After a datagram's loss, waiting on a congestion window is part of the recovery.
    if _lost_before(held, evidence):
        return None
    is_hello = held.up and is_of_hello(held, evidence)
    if len(wait.in_flight) >= expected.window_packets(held.up, last.payload) - 1:
        is_answer = held.up and not is_hello and any(packet.is_large for packet in heard)
        return None if is_answer else Kind.CONGESTION_WINDOW
    only_acks = all(p.label == "Initial" and not p.is_large for p in heard)
    return Kind.HELD_HELLO if is_hello and only_acks and not evidence.dropped() else None


def _lost_before(packet: Packet, evidence: Evidence) -> bool:
    earlier = (p for p in evidence.dropped() if p.up == packet.up and p.sent_ms < packet.sent_ms)
    return any(each.is_large or each.label.startswith("SYN") for each in earlier)


def is_of_hello(packet: Packet, evidence: Evidence) -> bool:
    """Say whether a QUIC client sent a packet before the server had all of its ClientHello.

    MsQuic acknowledges the other parts in padded datagrams, which look like its answer.
    """
    end_ms = evidence.handshake_ms or evidence.elapsed_ms
    replies = [each for each in evidence.sent(False) if each.sent_ms < end_ms]
    # A small flight shares its datagrams with Initial packets, and is then the last that was sent.
    answer = [each for each in replies if each.label == "Handshake"][:1]
    answer = answer or (replies[-1:] if evidence.handshake_ms else [])
    return packet.label == "Initial" and (not answer or packet.ended_ms <= answer[0].sent_ms)


def allowance(evidence: Evidence, factor: int | None, before: Packet) -> int | None:
    """Return how much more a QUIC server might send before a packet, or None if it had no limit."""
    heard = evidence.heard(before)
    validated = evidence.has_quic_retry or any(packet.label == "Handshake" for packet in heard)
    if factor is None or validated:
        return None
    sent = takewhile(lambda packet: packet is not before, evidence.sent(False))
    return factor * sum(packet.payload for packet in heard) - sum(p.payload for p in sent)


def _is_at_amplification_limit(last: Packet, evidence: Evidence, factor: int) -> bool:
    left = allowance(evidence, factor, last)
    return left is not None and abs(left - last.payload) < _DATAGRAM
