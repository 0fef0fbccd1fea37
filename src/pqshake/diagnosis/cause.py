"""Why a trial took longer than its loss-free minimum, from the link's record of its packets.

Each possible cause is given the time that the record shows for it. The largest is the cause, if it
accounts for enough of the excess; otherwise the cause is unknown.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from pqshake.diagnosis import broken_path, losses, waits
from pqshake.diagnosis.expectation import Expectation, Finding
from pqshake.diagnosis.timeline import Evidence, Fate
from pqshake.model.causes import Kind

_ENOUGH, _NEARLY_ALL = 0.4, 0.8  # of the excess: for one cause, and for all of them together
TCP_ACK_TIMER_MS = 35  # 40 ms, in whole ticks
_WHOLE_ACK_TIMER_MS = 40
_NAGLE_WITH_TIMER = f"{Kind.NAGLE.label} and a {Kind.DELAYED_ACK.label}"


def minimum_for(evidence: Evidence, expected: Expectation) -> Expectation:
    """Correct the minimum by what only a trial's own packets show.

    Any two programs take as many turns as they like, and a warm-up counts a timer as computing.
    """
    if expected.arm.spec.carries_any_data and evidence.packets:
        further = _turns(evidence) / 2 - expected.arm.spec.round_trips
        expected = replace(expected, minimum_ms=expected.minimum_ms + further * expected.rtt_ms)
    if not expected.is_tcp or expected.compute_ms < TCP_ACK_TIMER_MS:
        return expected
    found = waits.find(evidence, expected)
    timers = sum(wait.kind is Kind.NAGLE and wait.delayed_ack_ms > 0 for wait in found)
    # With no delay a race can save a timer, so the warm-up may have met fewer than this trial.
    timers = min(timers, 1 + int((expected.compute_ms - TCP_ACK_TIMER_MS) // _WHOLE_ACK_TIMER_MS))
    ms = min(timers * _WHOLE_ACK_TIMER_MS, expected.compute_ms)
    return replace(
        expected, compute_ms=expected.compute_ms - ms, minimum_ms=expected.minimum_ms - ms
    )


def find(
    evidence: Evidence, expected: Expectation, bursts_by_packet: bool = False
) -> Finding | None:
    """Return the main cause of a trial that was late or did not finish, or None if it needs none.

    `bursts_by_packet` says that its losses come from a Gilbert-Elliott chain. A timer that all of
    a protocol's connections wait for gives way to any cause that the packets show.
    """
    routine = waits.find(evidence, expected) if expected.arm.spec.routine_waits else ()
    ms = sum(wait.delayed_ack_ms for wait in routine if _is_routine(wait, expected))
    usual = replace(expected, minimum_ms=expected.minimum_ms + ms)
    found = _beyond_routine(evidence, usual, bursts_by_packet)
    is_lesser = not found or (found.kind in (Kind.CPU, Kind.UNKNOWN) and found.ms < ms)
    if not (ms and is_lesser and evidence.status == "ok"):
        return found
    return Finding(ms, Kind.NAGLE, _NAGLE_WITH_TIMER)


def _is_routine(wait: waits.Wait, expected: Expectation) -> bool:
    return wait.kind.value in expected.arm.spec.routine_waits


def _beyond_routine(
    evidence: Evidence, expected: Expectation, bursts_by_packet: bool
) -> Finding | None:
    broken = broken_path.find(evidence, expected.compute_ms + expected.rtt_ms)
    if broken and broken.kind is Kind.SPLIT_HELLO and not evidence.dropped():
        broken = None if expected.arm.spec.carries_any_data else broken  # it may be no hello
    by_chance = sum(p.fate in (Fate.LOST, Fate.QUEUE_FULL) for p in evidence.packets)
    if by_chance > len(evidence.dropped()) / 2:
        broken = None
    if evidence.status == "failed":
        return broken
    if evidence.status == "ok" and not expected.is_late(evidence.elapsed_ms):
        return None
    excess_ms = evidence.elapsed_ms - expected.minimum_ms
    if excess_ms <= 0:
        return Finding.of(evidence.elapsed_ms, Kind.SHORT_DEADLINE)
    if evidence.cut or not evidence.packets:  # the time after them would pass for a silence
        return Finding.of(excess_ms, Kind.UNKNOWN)
    if evidence.status != "ok" and (hang := broken or losses.nginx_stall(evidence, expected)):
        return hang._replace(ms=excess_ms)

    lost = _added_up(losses.find(evidence, expected))
    others = _added_up(_without_loss(evidence, expected))
    best = max(lost + others)
    # Several losses in one trial are still loss, and the longest stands for them.
    lost_ms, others_ms = (sum(max(0, each.ms) for each in found) for found in (lost, others))
    if (lost_ms if best in lost else best.ms) < _ENOUGH * excess_ms and (
        lost_ms + others_ms < _NEARLY_ALL * excess_ms
    ):
        return Finding.of(excess_ms, Kind.UNKNOWN)
    if best in lost and broken:
        best = broken._replace(ms=lost_ms)
    elif best in lost and bursts_by_packet:
        burst_ms = losses.outlasting_burst_ms(evidence, expected)
        if burst_ms >= _ENOUGH * excess_ms:
            text = f"{best.text}, in a {Kind.OUTLASTING_BURST.label}"
            best = Finding(burst_ms, Kind.OUTLASTING_BURST, text)
    return best._replace(ms=min(best.ms, excess_ms))


def _added_up(findings: Iterable[Finding]) -> list[Finding]:
    totals: dict[tuple[Kind, str], float] = {}
    for ms, kind, text in findings:
        totals[kind, text] = totals.get((kind, text), 0) + ms
    return [Finding(ms, *cause) for cause, ms in totals.items()]


def _without_loss(evidence: Evidence, expected: Expectation) -> Iterator[Finding]:
    """Yield each cause other than a loss, some with no time."""
    found = list(waits.find(evidence, expected))
    yield from _of_waits([w for w in found if not _is_routine(w, expected)], evidence, expected)
    yield Finding.of(evidence.hello_retry * expected.rtt_ms, Kind.HELLO_RETRY)
    yield from _in_transit(evidence, expected)
    if not any(packet.carries_data for packet in evidence.dropped()):
        yield _spurious_retransmissions(evidence, expected)
        if evidence.status == "ok":
            yield _further_exchanges(evidence, expected)
            yield _computing(found, evidence, expected)


def _of_waits(
    found: Sequence[waits.Wait], evidence: Evidence, expected: Expectation
) -> Iterator[Finding]:
    retry = Finding.of(expected.rtt_ms, Kind.QUIC_RETRY)
    if evidence.has_quic_retry:
        if any(wait.kind is Kind.HELD_HELLO for wait in found):
            retry = retry._replace(text=f"{retry.text}, and the client held back its hello's end")
        yield retry
    has_timer = any(wait.delayed_ack_ms for wait in found if wait.kind is Kind.NAGLE)
    for wait in found:
        if wait.kind is Kind.NAGLE:
            yield Finding(wait.ms, wait.kind, _NAGLE_WITH_TIMER if has_timer else wait.kind.label)
        elif wait.kind is Kind.HELD_HELLO and evidence.has_quic_retry:
            yield retry._replace(ms=wait.ms)
        else:
            yield Finding.of(wait.ms - wait.delayed_ack_ms, wait.kind)
            yield Finding.of(wait.delayed_ack_ms, Kind.DELAYED_ACK)


def _turns(evidence: Evidence) -> int:
    """Count the turns up to the server's last. A last write of the client's is not waited for."""
    return max((turn for packet, turn in evidence.turns().items() if not packet.up), default=0)


def _further_exchanges(evidence: Evidence, expected: Expectation) -> Finding:
    spec = expected.arm.spec
    further = _turns(evidence) // 2 - spec.round_trips - evidence.hello_retry
    is_counted = expected.is_tcp and not spec.carries_any_data
    return Finding.of(is_counted * max(0, further) * expected.rtt_ms, Kind.FURTHER_EXCHANGES)


def _in_transit(evidence: Evidence, expected: Expectation) -> Iterator[Finding]:
    """Yield the time that packets spent on their way, beyond what their own trial explains."""
    for up in (True, False):
        ways = expected.directions(up)
        flight_ms = sum(way.delay + way.jitter for way in ways)
        ms_a_byte = sum(8 / way.mean_kbit for way in ways if way.mean_kbit)
        arrived = [packet for packet in evidence.sent(up) if packet.arrived_ms is not None]
        free_ms = 0.0
        for index, packet in enumerate(arrived):
            unhindered_ms = max(packet.sent_ms, free_ms) + packet.size * ms_a_byte
            left_ms = min(packet.ended_ms - flight_ms, evidence.elapsed_ms)
            free_ms = max(free_ms, left_ms)
            if left_ms > unhindered_ms:
                overtaken = any(later.ended_ms < packet.ended_ms for later in arrived[index + 1 :])
                # The link holds such a packet back whether or not another comes to overtake it.
                is_held = overtaken or not ms_a_byte
                reorders = is_held and any(way.reorder for way in ways)
                yield Finding.of(
                    left_ms - unhindered_ms, Kind.REORDERING if reorders else Kind.QUEUEING
                )


def _spurious_retransmissions(evidence: Evidence, expected: Expectation) -> Finding:
    """On a slow link a timer can fire while the flight is still being sent, and its copy queues."""
    copies = [] if evidence.dropped() else evidence.packets
    ms = sum(
        packet.size * 8 / way.mean_kbit
        for packet in copies
        for way in (expected.directions(packet.up) if packet.label == "retransmission" else ())
        if way.mean_kbit
    )
    return Finding.of(ms, Kind.SPURIOUS_RETRANSMISSION)


def _computing(found: Sequence[waits.Wait], evidence: Evidence, expected: Expectation) -> Finding:
    """With nothing on its way and no timer running, a host is computing or waiting for a core."""
    timed = {packet for packet in evidence.packets if packet.label == "retransmission"}
    timed.update(losses.probes_after_lost_acks(evidence, expected))
    silent_ms = sum(ms for _, ms, end in evidence.silences() if end not in timed)
    timers_ms = sum(wait.delayed_ack_ms for wait in found)
    return Finding.of(silent_ms - timers_ms - expected.compute_ms, Kind.CPU)
