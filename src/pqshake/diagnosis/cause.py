"""Why a trial took longer than its loss-free minimum, from the link's record of its packets.

Each possible cause is given the time that the record shows for it. The largest is the cause, if it
accounts for enough of the excess; otherwise the cause is unknown.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile
from typing import NamedTuple

from pqshake.diagnosis.timeline import Packet
from pqshake.model import protocols
from pqshake.model.network.link import Link
from pqshake.model.protocols import ProtocolSpec, Recovery

UNKNOWN = "unknown"
CONGESTION_WINDOW = "congestion window"

_ENOUGH = 0.4  # of the excess
_RTO_LEAST_MS = 195  # TCP's is 200 ms, in whole ticks
_DELAYED_ACK_MS = 15  # QUIC waits up to 25 ms, and TCP 40
_REACTION_MS = 1.0  # how soon a kernel answers a packet
_DATAGRAM = 1500
_SMALL = 200  # a datagram below this may be nothing but an acknowledgement
_PLAIN_RECOVERY = Recovery("retransmission timer", first_timer_ms=1000)


@dataclass(frozen=True)
class Expectation:
    """What a trial would take if nothing went wrong."""

    protocol: str
    route: Sequence[Link]
    compute_ms: float  # on a link with no delay
    minimum_ms: float
    initcwnd: int | None = None

    @property
    def spec(self) -> ProtocolSpec:
        """What is known of the protocol."""
        return protocols.spec(self.protocol)

    @property
    def recovery(self) -> Recovery:
        """How the protocol makes good a loss."""
        return self.spec.recovery or _PLAIN_RECOVERY

    @cached_property
    def rtt_ms(self) -> float:
        """The round trip."""
        return sum(link.up.delay + link.down.delay for link in self.route)

    @cached_property
    def slack_ms(self) -> float:
        """The excess that ordinary variation explains."""
        jitter_ms = sum(link.up.jitter + link.down.jitter for link in self.route)
        return max(1.0, self.compute_ms / 2) + self.rtt_ms / 10 + 2 * jitter_ms

    def is_late(self, elapsed_ms: float) -> bool:
        """Say whether a trial that took so long needs a cause."""
        return elapsed_ms > self.minimum_ms + self.slack_ms


@dataclass(frozen=True)
class Evidence:
    """What is known of one trial."""

    packets: Sequence[Packet]
    elapsed_ms: float
    handshake_ms: float | None
    finished: bool
    hello_retry: bool
    cut: bool = False  # whether the link's record may end before the trial did


class Finding(NamedTuple):
    """A cause, and the time that it took."""

    ms: float
    cause: str


class _Silence(NamedTuple):
    """A time with no packet on its way, and the packet that ended it."""

    start_ms: float
    end_ms: float
    packet: Packet | None

    @property
    def ms(self) -> float:
        return self.end_ms - self.start_ms


def find(evidence: Evidence, expected: Expectation) -> Finding:
    """Return the main cause of a late trial."""
    if evidence.cut:  # the time after the record's end would pass for a silence
        return Finding(evidence.elapsed_ms - expected.minimum_ms, UNKNOWN)
    losses = _tcp_losses if expected.spec.transport == "tcp" else _datagram_losses
    findings = [
        *losses(evidence, expected),
        *_window_waits(evidence, expected),
        _queueing(evidence, expected),
        _spurious_retransmissions(evidence, expected),
        *_host_time(evidence, expected),
    ]
    if evidence.hello_retry:
        findings.append(Finding(expected.rtt_ms, "HelloRetryRequest"))
    if expected.minimum_ms >= evidence.elapsed_ms:
        return Finding(evidence.elapsed_ms, "deadline below the loss-free time")
    totals: dict[str, float] = {}
    for ms, cause in findings:
        totals[cause] = totals.get(cause, 0) + ms
    best = max(Finding(ms, cause) for cause, ms in totals.items())
    excess_ms = evidence.elapsed_ms - expected.minimum_ms
    # Several losses in one trial are still loss, and the longest stands for them.
    alike = [ms for cause, ms in totals.items() if (" lost" in cause) and (" lost" in best.cause)]
    if max(best.ms, sum(alike)) < _ENOUGH * excess_ms:
        return Finding(excess_ms, UNKNOWN)
    return Finding(min(best.ms, excess_ms), best.cause)


def _silences(evidence: Evidence) -> Iterator[_Silence]:
    busy_until = 0.0
    for packet in evidence.packets:
        if packet.sent_ms > busy_until:
            yield _Silence(busy_until, packet.sent_ms, packet)
        busy_until = max(busy_until, packet.arrived_ms or packet.sent_ms)
    if evidence.elapsed_ms > busy_until:
        yield _Silence(busy_until, evidence.elapsed_ms, None)


def _flight(packet: Packet, evidence: Evidence, spec: ProtocolSpec) -> str:
    if packet.label in ("SYN", "SYN-ACK", "ACK", "hard reset"):
        return packet.label
    if not spec.separate_flights:
        return f"{'client' if packet.up else 'server'} {packet.label} packet"
    if packet.sequence is not None and packet.label == "retransmission":
        packet = next(
            each
            for each in evidence.packets
            if each.up == packet.up and each.payload and _end(each) > packet.sequence
        )
    if evidence.handshake_ms is not None and packet.sent_ms >= evidence.handshake_ms - 0.5:
        if packet.up:
            return "client flight"
        if packet.sent_ms >= evidence.handshake_ms:
            return "response"
    if not packet.up:
        return "server flight"
    answered = any(
        not each.up and each.payload > _SMALL and each.sent_ms < packet.sent_ms
        for each in evidence.packets
    )
    if not answered or evidence.hello_retry or _hello_is_incomplete(packet, evidence):
        return "ClientHello"
    return "ACK" if packet.sequence is None else "client flight"


def _hello_is_incomplete(packet: Packet, evidence: Evidence) -> bool:
    """Say whether a QUIC server still lacked part of the ClientHello when a packet was sent.

    MsQuic acknowledges the other parts in padded datagrams, which look like its answer.
    """
    opening = takewhile(lambda each: each.up, evidence.packets)
    if packet.label != "Initial" or all(each.arrived_ms is not None for each in opening):
        return False
    end_ms = evidence.handshake_ms or evidence.elapsed_ms
    replies = [each for each in evidence.packets if not each.up and each.sent_ms < end_ms]
    # A small flight shares its datagrams with Initial packets, and is then the last that was sent.
    answer = [each for each in replies if each.label == "Handshake"][:1]
    answer = answer or (replies[-1:] if evidence.handshake_ms else [])
    return not answer or packet.sent_ms < _heard_ms(answer[0], evidence)


def _end(packet: Packet) -> int:
    return (packet.sequence or 0) + max(packet.payload, 1)


def _heard_ms(packet: Packet, evidence: Evidence) -> float:
    """Return when a packet's sender last received something."""
    times = (each.arrived_ms for each in evidence.packets if each.up != packet.up)
    return max((ms for ms in times if ms is not None and ms <= packet.sent_ms), default=0.0)


def _tcp_losses(evidence: Evidence, expected: Expectation) -> Iterator[Finding]:
    packets = evidence.packets
    covered_until = 0.0
    for index, lost in enumerate(packets):
        if lost.arrived_ms is not None or not lost.carries_data:
            continue
        copies = [
            each
            for each in packets
            if each.up == lost.up
            and each.carries_data
            and each.arrived_ms is not None
            and (each.sequence or 0) <= (lost.sequence or 0) < _end(each)
        ]
        if copies and copies[0].sent_ms < lost.sent_ms:
            continue  # it had already arrived
        until_ms = copies[0].sent_ms if copies else evidence.elapsed_ms
        if not copies:
            how = "not recovered"
        elif lost.label.startswith("SYN"):
            how = "SYN timer"
        else:
            how = _tcp_recovery([p for p in packets[index:] if p.sent_ms <= until_ms], evidence)
        # Losses that overlap in time are one stall.
        stall_ms = until_ms - max(lost.sent_ms, covered_until)
        covered_until = max(covered_until, until_ms)
        if stall_ms > 0:
            yield Finding(stall_ms, f"{_flight(lost, evidence, expected.spec)} lost: {how}")
    for silence in _silences(evidence):
        resent = silence.packet and silence.packet.label == "retransmission"
        if resent and silence.packet and _only_acks_lost(silence, evidence):
            how = "retransmission timeout" if silence.ms >= _RTO_LEAST_MS else "tail loss probe"
            yield Finding(silence.ms, f"ACK lost: {how}")


def _only_acks_lost(silence: _Silence, evidence: Evidence) -> bool:
    dropped = [p for p in evidence.packets if p.arrived_ms is None and p.sent_ms < silence.end_ms]
    return bool(dropped) and not any(packet.carries_data for packet in dropped)


def _tcp_recovery(stall: Sequence[Packet], evidence: Evidence) -> str:
    """Name the longest timer among the sender's packets from a loss to its repair."""
    own = [packet for packet in stall if packet.up == stall[0].up and packet.carries_data]
    waits = [
        (later.sent_ms - max(earlier.sent_ms, _heard_ms(later, evidence)), index)
        for index, (earlier, later) in enumerate(pairwise(own), 1)
        if later.label == "retransmission"
    ]
    wait_ms, index = max(waits, default=(0.0, 0))
    if wait_ms <= _REACTION_MS:
        return "fast retransmit"
    # A probe repeats the last segment; a timeout, the first that is missing.
    is_last = _end(own[index]) >= max(map(_end, own[:index]))
    if is_last and (wait_ms < _RTO_LEAST_MS or own[index].sequence != own[0].sequence):
        return "tail loss probe"
    return "retransmission timeout" if wait_ms >= _RTO_LEAST_MS else "reordering timer"


def _datagram_losses(evidence: Evidence, expected: Expectation) -> Iterator[Finding]:
    """Their contents are hidden, so a stall is blamed on the last large loss before it."""
    dropped = [packet for packet in evidence.packets if packet.arrived_ms is None]

    def blamed(before_ms: float) -> str | None:
        earlier = [packet for packet in dropped if packet.sent_ms <= before_ms]
        large = [packet for packet in earlier if packet.payload > _SMALL] or earlier
        return _flight(large[-1], evidence, expected.spec) if large else None

    timed = False
    for silence in _silences(evidence):
        if silence.ms > expected.compute_ms + _REACTION_MS and (flight := blamed(silence.start_ms)):
            timed = True
            stuck = silence.packet is None and not evidence.finished
            yield Finding(
                silence.ms + expected.rtt_ms,
                f"{flight} lost: {'not recovered' if stuck else expected.recovery.timer}",
            )
    if not timed and any(packet.payload > _SMALL for packet in dropped):
        yield Finding(
            1.25 * expected.rtt_ms, f"{blamed(evidence.elapsed_ms)} lost: fast retransmit"
        )


def _window_waits(evidence: Evidence, expected: Expectation) -> Iterator[Finding]:
    """Find where a sender left the link idle in mid-flight until an acknowledgement came."""
    if not (rtt_ms := expected.rtt_ms):
        return
    tcp, recovery = expected.spec.transport == "tcp", expected.recovery
    first_loss_ms = min(
        (p.sent_ms for p in evidence.packets if p.arrived_ms is None and p.carries_data),
        default=evidence.elapsed_ms,
    )
    for up in (True, False):
        one_way_ms = sum((link.up if up else link.down).delay for link in expected.route)
        sent = [p for p in evidence.packets if p.up == up and p.payload > (0 if tcp else _SMALL)]
        for count, (earlier, later) in enumerate(pairwise(sent), 1):
            if earlier.arrived_ms is None or later.label == "retransmission":
                continue
            idle_ms = later.sent_ms - (earlier.arrived_ms - one_way_ms)
            if idle_ms <= rtt_ms / 4:
                continue
            if _is_new_flight(earlier, later, evidence, tcp):
                continue
            reaction_ms = later.sent_ms - _heard_ms(later, evidence)
            if not up and _amplification_bound(earlier, evidence, recovery.amplification):
                # The bytes prove this wait, however slowly the server then went on.
                yield Finding(max(0.0, idle_ms - reaction_ms), "amplification limit")
            elif reaction_ms > _REACTION_MS + rtt_ms / 20:
                # So does a whole first window that was sent before any of it was acknowledged.
                unanswered = earlier.sent_ms < sent[0].sent_ms + rtt_ms
                if tcp and unanswered and count == expected.initcwnd:
                    yield Finding(max(0.0, idle_ms - reaction_ms), recovery.window)
            # After a datagram's loss, waiting on a congestion window is part of the recovery.
            elif tcp or recovery.window != CONGESTION_WINDOW or later.sent_ms < first_loss_ms:
                yield Finding(idle_ms, recovery.window)


def _is_new_flight(earlier: Packet, later: Packet, evidence: Evidence, tcp: bool) -> bool:
    """Say whether the later packet answers something, as against going on with the same flight."""
    if tcp:
        return any(
            each.up != later.up
            and each.payload
            and earlier.sent_ms < each.arrived_ms <= later.sent_ms
            for each in evidence.packets
            if each.arrived_ms is not None
        )
    end_ms = evidence.handshake_ms or evidence.elapsed_ms
    return later.up or earlier.sent_ms < end_ms <= later.sent_ms


def _amplification_bound(last: Packet, evidence: Evidence, factor: int | None) -> bool:
    """Say whether a QUIC server had used up its allowance for an address it had not validated."""
    heard = [p for p in evidence.packets if p.up and p.arrived_ms and p.arrived_ms <= last.sent_ms]
    if factor is None or any(packet.label != "Initial" for packet in heard):
        return False
    sent = sum(p.payload for p in evidence.packets if not p.up and p.sent_ms <= last.sent_ms)
    return abs(factor * sum(packet.payload for packet in heard) - sent) < _DATAGRAM


def _queueing(evidence: Evidence, expected: Expectation) -> Finding:
    """Add up the time that flights spent behind packets other than the trial's own."""
    total_ms = 0.0
    for up in (True, False):
        sides = [link.up if up else link.down for link in expected.route]
        flight_ms = sum(side.delay + side.jitter for side in sides)
        ms_a_byte = sum(8 / side.mean_kbit for side in sides if side.mean_kbit)
        free_ms = 0.0
        for packet in evidence.packets:
            if packet.up == up and packet.arrived_ms is not None:
                unhindered_ms = max(packet.sent_ms, free_ms) + packet.size * ms_a_byte
                free_ms = min(packet.arrived_ms - flight_ms, evidence.elapsed_ms)
                total_ms += max(0.0, free_ms - unhindered_ms)
    return Finding(total_ms, "queueing")


def _spurious_retransmissions(evidence: Evidence, expected: Expectation) -> Finding:
    """On a slow link a timer can fire while the flight is still being sent, and its copy queues."""
    lost = any(packet.arrived_ms is None for packet in evidence.packets)
    copies = [] if lost else [p for p in evidence.packets if p.label == "retransmission"]
    rates = [
        (packet.size, (link.up if packet.up else link.down).mean_kbit)
        for packet in copies
        for link in expected.route
    ]
    return Finding(sum(size * 8 / rate for size, rate in rates if rate), "spurious retransmission")


def _host_time(evidence: Evidence, expected: Expectation) -> Iterator[Finding]:
    """With nothing lost and nothing on its way, a host is computing or waiting for a core."""
    if not evidence.finished or any(
        p.arrived_ms is None and p.carries_data for p in evidence.packets
    ):
        return
    computing_ms = 0.0
    for silence in _silences(evidence):
        packet = silence.packet
        bare = packet and (
            packet.label == "ACK" or (packet.label == "1-RTT" and packet.payload < 60)
        )
        if bare and silence.ms >= _DELAYED_ACK_MS:
            yield Finding(silence.ms, "delayed ACK")
        elif not (packet and packet.label == "retransmission"):
            computing_ms += silence.ms
    yield Finding(computing_ms - expected.compute_ms, "CPU")
