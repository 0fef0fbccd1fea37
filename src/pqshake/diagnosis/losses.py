"""The time that each lost packet cost, and how its loss was made good."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from pqshake.diagnosis import waits
from pqshake.diagnosis.expectation import Expectation, Finding
from pqshake.diagnosis.timeline import Evidence, Fate, Packet
from pqshake.model.causes import Kind

_RTO_LEAST_MS = 195  # TCP's is 200 ms, in whole ticks
_LEAST_TIMER_MS = 20
_NGINX_WINDOW_AFTER_LOSS = 7  # datagrams: CUBIC leaves it 0.7 of its ten
_ENOUGH_PROMPTS = {True: 2, False: 6}  # by whether that window is full; a sound server needs fewer


def find(evidence: Evidence, expected: Expectation) -> Iterator[Finding]:
    """Yield a finding for each wait that a loss caused."""
    return (_tcp_losses if expected.is_tcp else _datagram_losses)(evidence, expected)


def _flight(packet: Packet, evidence: Evidence, expected: Expectation) -> str:
    if packet.label in ("SYN", "SYN-ACK", "ACK", "hard reset", "fragment"):
        return packet.label
    if packet.sequence is not None and packet.label == "retransmission":
        sequence = packet.sequence
        packet = next(p for p in evidence.sent(packet.up) if p.payload and _end(p) > sequence)
    spec = expected.arm.spec
    if spec.exchanges:
        return f"{_exchange(packet, evidence, expected)} {'request' if packet.up else 'response'}"
    turn = evidence.turns().get(packet, 0) - (3 if expected.is_tcp else 1) if spec.flights else -1
    if 0 <= turn < len(spec.flights):
        return spec.flights[turn]
    if not spec.separate_flights:
        return f"{packet.sender} {packet.label} packet"
    if evidence.handshake_ms is not None and packet.sent_ms >= evidence.handshake_ms - 0.5:
        if packet.up:
            return "client flight"
        if packet.sent_ms >= evidence.handshake_ms:
            return "response"
    if not packet.up:
        return "server flight"
    answered = any(p.is_large and p.sent_ms < packet.sent_ms for p in evidence.sent(False))
    opening = takewhile(lambda each: each.up, evidence.packets)
    is_resent = any(p.arrived_ms is None for p in opening) and waits.is_of_hello(packet, evidence)
    if not answered or evidence.hello_retry or is_resent:
        return "ClientHello"
    return "ACK" if packet.sequence is None else "client flight"


def _exchange(packet: Packet, evidence: Evidence, expected: Expectation) -> str:
    """Name a packet's exchange. The next request follows an answer at once, and a copy does not."""
    spec, number, asked_ms = expected.arm.spec, 0, 0.0
    for request in (each for each in evidence.sent(True) if each.sent_ms <= packet.sent_ms):
        is_answered = any(each.ended_ms > asked_ms for each in evidence.heard(request))
        is_prompt = evidence.reaction_ms(request) < expected.recovery.first_timer_ms / 4
        number, asked_ms = number + (is_answered and is_prompt), request.sent_ms
    first, *rest = spec.exchanges
    names = [first, *[spec.further_exchange] * spec.further_exchanges(expected.arm.group), *rest]
    return names[min(number, len(names) - 1)]


def _end(packet: Packet) -> int:
    return (packet.sequence or 0) + max(packet.payload, 1)


def _tcp_losses(evidence: Evidence, expected: Expectation) -> Iterator[Finding]:
    dropped, covered_until = evidence.dropped(), 0.0
    for lost in (packet for packet in dropped if packet.carries_data):
        sent = [packet for packet in evidence.sent(lost.up) if packet.carries_data]
        copies = (p for p in sent if (p.sequence or 0) <= (lost.sequence or 0) < _end(p))
        copy = next((packet for packet in copies if packet.arrived_ms is not None), None)
        if copy and copy.sent_ms < lost.sent_ms:
            continue  # it had already arrived
        if not copy:
            kind = Kind.NOT_RECOVERED
        elif lost.label.startswith("SYN"):
            kind = Kind.SYN_TIMER
        else:
            kind = _tcp_recovery(sent[sent.index(lost) : sent.index(copy) + 1], evidence, expected)
        # Losses that overlap in time are one wait.
        until_ms = copy.sent_ms if copy else evidence.elapsed_ms
        ms = until_ms - max(lost.sent_ms, covered_until)
        covered_until = max(covered_until, until_ms)
        if ms > 0:
            yield Finding(ms, kind, f"{_flight(lost, evidence, expected)} lost: {kind.label}")
    probes = set(probes_after_lost_acks(evidence, expected))
    for _, ms, packet in evidence.silences():
        if packet in probes:
            yield Finding(ms, Kind.TAIL_LOSS_PROBE, f"ACK lost: {Kind.TAIL_LOSS_PROBE.label}")
        elif packet and packet.label == "retransmission":
            earlier = [each for each in dropped if each.sent_ms < packet.sent_ms]
            if earlier and not any(each.carries_data for each in earlier):
                kind = Kind.RETRANSMISSION_TIMEOUT if ms >= _RTO_LEAST_MS else Kind.TAIL_LOSS_PROBE
                yield Finding(ms, kind, f"ACK lost: {kind.label}")


def _is_new_probe(last: Packet, packet: Packet, evidence: Evidence, expected: Expectation) -> bool:
    """A tail loss probe takes new data if there is some, as when Nagle's algorithm held it back."""
    least_ms = max(_RTO_LEAST_MS, expected.compute_ms)
    is_late = packet.label == "data" and packet.sent_ms - last.sent_ms >= least_ms
    return is_late and evidence.reaction_ms(packet) >= least_ms / 2


def probes_after_lost_acks(evidence: Evidence, expected: Expectation) -> Iterator[Packet]:
    """Yield the new data that TCP sent as a probe, because every ACK of its last was lost."""
    for up in (True, False) if expected.is_tcp and evidence.dropped() else ():
        for last, packet in pairwise(each for each in evidence.sent(up) if each.carries_data):
            if last.arrived_ms is not None and _is_new_probe(last, packet, evidence, expected):
                since = [p for p in evidence.sent(not up) if last.ended_ms <= p.sent_ms]
                acks = [each for each in since if each.sent_ms < packet.sent_ms]
                if acks and all(not p.carries_data and p.arrived_ms is None for p in acks):
                    yield packet


def _tcp_recovery(sent: Sequence[Packet], evidence: Evidence, expected: Expectation) -> Kind:
    """Name the longest timer among the sender's packets from a loss to its repair."""
    pauses = [
        (min(later.sent_ms - earlier.sent_ms, evidence.reaction_ms(later)), index)
        for index, (earlier, later) in enumerate(pairwise(sent), 1)
        if later.label == "retransmission" or _is_new_probe(earlier, later, evidence, expected)
    ]
    ms, index = max(pauses, default=(0.0, 0))
    if ms <= waits.REACTION_MS + evidence.link_late_ms:
        return Kind.FAST_RETRANSMIT
    # A probe repeats the last segment; a timeout, the first that is missing.
    is_last = _end(sent[index]) >= max(map(_end, sent[:index]))
    if is_last and (ms < _RTO_LEAST_MS or sent[index].sequence != sent[0].sequence):
        return Kind.TAIL_LOSS_PROBE
    return Kind.RETRANSMISSION_TIMEOUT if ms >= _RTO_LEAST_MS else Kind.REORDERING_TIMER


def _datagram_losses(evidence: Evidence, expected: Expectation) -> Iterator[Finding]:
    """Their contents are hidden, so a wait is blamed on the last large loss before it."""
    dropped, timer = evidence.dropped(), expected.recovery.timer
    is_probe = timer == Kind.PROBE_TIMEOUT.label

    def blamed(before_ms: float) -> str | None:
        earlier = [packet for packet in dropped if packet.sent_ms <= before_ms]
        large = [packet for packet in earlier if packet.is_large] or earlier
        return _flight(large[-1], evidence, expected) if large else None

    timed = False
    for start_ms, ms, packet in evidence.silences():
        if ms > expected.compute_ms + waits.REACTION_MS and (flight := blamed(start_ms)):
            timed = True
            kind, how = Kind.PROBE_TIMEOUT if is_probe else Kind.RETRANSMISSION_TIMEOUT, timer
            if packet is None and evidence.status != "ok":
                kind, how = Kind.NOT_RECOVERED, Kind.NOT_RECOVERED.label
            yield Finding(ms + expected.rtt_ms, kind, f"{flight} lost: {how}")
    if not timed and any(packet.is_large for packet in dropped):
        text = f"{blamed(evidence.elapsed_ms)} lost: {Kind.FAST_RETRANSMIT.label}"
        ms = max(1.25 * expected.rtt_ms, _slowed_flight_ms(evidence, expected))
        yield Finding(ms, Kind.FAST_RETRANSMIT, text)


def _slowed_flight_ms(evidence: Evidence, expected: Expectation) -> float:
    """Return how long the server's flight went on after a loss, which also shrinks its window."""
    end_ms = evidence.handshake_ms or 0
    flight = [p for p in evidence.sent(False) if p.is_large and p.sent_ms < end_ms]
    lost = [packet.sent_ms for packet in flight if packet.arrived_ms is None][:1]
    # What it waited for another reason is not the loss's doing.
    released = [wait.held.sent_ms for wait in waits.find(evidence, expected) if wait.held in flight]
    return flight[-1].sent_ms - max(lost + released) if lost else 0


def nginx_stall(evidence: Evidence, expected: Expectation) -> Finding | None:
    """Find a QUIC server that lost part of its ServerHello, and has no window to send it again.

    The client cannot acknowledge the certificate without the ServerHello, so the window stays full.
    Both ends go on exchanging Initial packets, and the client never gets its keys.
    """
    if expected.is_tcp or not expected.arm.server.title.startswith("nginx"):
        return None
    if any(packet.label in ("Handshake", "1-RTT") for packet in evidence.sent(True)):
        return None  # the client has its keys, and so the whole ServerHello
    replies = evidence.sent(False)
    large = [packet for packet in replies if packet.is_large]
    lost_ms = [p.sent_ms for p in large if p.label == "Initial" and p.arrived_ms is None]
    if not lost_ms:
        return None
    prompts = [packet for packet in evidence.heard(replies[-1]) if packet.ended_ms > lost_ms[-1]]
    if len(prompts) < _ENOUGH_PROMPTS[len(large) >= _NGINX_WINDOW_AFTER_LOSS]:
        return None
    text = "ServerHello lost: nginx's stall, in which it does not send that packet again"
    return Finding(evidence.elapsed_ms - lost_ms[-1], Kind.NGINX_STALL, text)


def outlasting_burst_ms(evidence: Evidence, expected: Expectation) -> float:
    """Return the time lost where one direction dropped the packets on both sides of a silence.

    A Gilbert-Elliott chain moves on only with each packet, so its burst waits out any timer.
    """
    total_ms, silence_ms = 0.0, _LEAST_TIMER_MS + expected.rtt_ms
    for up in (True, False):
        sent, since_ms = evidence.sent(up), None
        for before, packet in pairwise(sent):
            if packet.fate is not Fate.LOST:
                total_ms += 0 if since_ms is None else packet.sent_ms - since_ms
                since_ms = None
            elif before.fate is Fate.LOST and packet.sent_ms - before.sent_ms > silence_ms:
                since_ms = since_ms or packet.sent_ms
        total_ms += 0 if since_ms is None else evidence.elapsed_ms - since_ms
    return total_ms
