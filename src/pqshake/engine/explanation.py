"""A replayed trial, put into words and files."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from pqshake import software
from pqshake.diagnosis import waits
from pqshake.diagnosis.flights import OPENSSL_BUFFER
from pqshake.diagnosis.timeline import MOST_ENTRIES, Packet
from pqshake.engine import controller, replay
from pqshake.engine.replay import Replay, Replayed
from pqshake.engine.sandbox import sandboxed
from pqshake.model.causes import Kind
from pqshake.reporting import render
from pqshake.store import results


@dataclass(frozen=True)
class Explanation:
    """Where the time of one trial went."""

    trial: int
    title: str
    status: str
    elapsed_ms: float
    minimum_ms: float  # what its round trips, bytes and computing need
    cause: str | None
    cause_kind: str | None
    sentence: str
    differences: list[str]  # the ways in which the replay is not the original
    packets: list[Packet]
    capture: Path
    timeline: Path
    figure: Path


def explain(directory: Path, number: int, out: Path | None) -> Explanation:
    """Replay a stored trial, and write its capture, its packets and their figure."""
    experiment, trial, original = replay.find_trial(directory, number)
    needs = controller.needs(replace(experiment, cells=[experiment.cells[trial.cell]]))
    with sandboxed(Replay(experiment, trial, original, software.ensure(needs))) as events:
        replayed: Replayed = dict(events)["replayed"]

    title = f"Trial {number}: " + ", ".join(original[k] for k in ("protocol", "group", "signature"))
    stem = (out or directory / "explain") / f"trial-{number}"
    capture, timeline = stem.with_suffix(".pcapng"), stem.with_suffix(".csv")
    results.claim(stem.parent)
    with results.writing(stem.parent):
        capture.write_bytes(replayed.capture)
        _write_csv(timeline, replayed.evidence.packets)
    figure = render.timeline_figure(timeline, title, stem)
    for path in stem.parent.glob(f"{stem.name}.*"):
        results.give_to_caller(path)
    return Explanation(
        trial=number,
        title=title,
        status=str(replayed.row["status"]),
        elapsed_ms=replayed.evidence.elapsed_ms,
        minimum_ms=replayed.expected.minimum_ms,
        cause=replayed.finding.text if replayed.finding else None,
        cause_kind=replayed.finding.kind.value if replayed.finding else None,
        sentence=f"{_sentence(replayed)} {_background(replayed)}".rstrip(),
        differences=replay.differences(original, replayed.row),
        packets=list(replayed.evidence.packets),
        capture=capture,
        timeline=timeline,
        figure=figure,
    )


def _sentence(replayed: Replayed) -> str:
    status, finding = replayed.row["status"], replayed.finding
    elapsed = f"{replayed.evidence.elapsed_ms:,.1f} ms"
    if status == "failed":
        cause = f" The cause was this: {finding.text}." if finding else ""
        return f"It failed after {elapsed}: {replayed.row['error']}.{cause}"
    if document_ms := replayed.row.get("document_ms"):
        ended = f"took {replayed.row['total_ms']:,.1f} ms" if status == "ok" else "timed out"
        return (
            f"The page {ended}, and its first document came after {document_ms:,.1f} ms. The list"
            " has the first connection's packets until then, and the capture has them all."
        )
    took = f"It {'took' if status == 'ok' else 'timed out after'} {elapsed}"
    least = f"the {replayed.expected.minimum_ms:,.1f} ms that its round trips, bytes and CPU need"
    if not finding:
        return f"{took}, about {least}."
    if finding.kind is Kind.UNKNOWN:
        return f"{took} against {least}, and its packets do not tell why."
    return f"{took} against {least}; {finding.ms:,.1f} ms went on this: {finding.text}."


def _background(replayed: Replayed) -> str:
    """Return what a reader should know beside a trial's cause, if there is anything."""
    evidence, expected = replayed.evidence, replayed.expected
    kind, client = replayed.finding and replayed.finding.kind, expected.arm.client
    if evidence.cut:
        return (
            f"The link records only a trial's first {MOST_ENTRIES:,} packets, counted on each link"
            " that they cross, so the list of packets ends early."
        )
    if (
        kind is Kind.PROBE_TIMEOUT
        and client.first_timer_ms
        and not evidence.heard(evidence.dropped()[0])
    ):
        return (
            f"Until it has measured a round trip, {client.title} waits"
            f" {client.first_timer_ms:,.0f} ms; other clients differ."
        )
    if kind is Kind.CONGESTION_WINDOW and expected.is_tcp and not evidence.dropped():
        first = next(wait for wait in waits.find(evidence, expected) if wait.kind is kind)
        return _short_segments(first, evidence.packets)
    return ""


def _short_segments(wait: waits.Wait, packets: Sequence[Packet]) -> str:
    """TCP's window counts segments, however full they are."""
    window = [packet.payload for packet in wait.in_flight]
    later = (packet for packet in packets[packets.index(wait.held) :] if packet.payload)
    rest = takewhile(lambda packet: packet.up == wait.held.up, later)
    total, room = sum(window) + sum(packet.payload for packet in rest), len(window) * max(window)
    said = (
        f"The {wait.held.sender}'s flight has {total:,} bytes, and its first window of"
        f" {len(window)} segments carried {sum(window):,}."
    )
    if sum(window) == room:
        return said
    write = window[: next(at for at, size in enumerate(window, 1) if size < max(window))]
    pieces = "pieces of 4 KiB, as OpenSSL does" if sum(write) == OPENSSL_BUFFER else "pieces"
    return (
        f"{said} Full segments would carry {room:,}, which is"
        f" {'enough' if total <= room else 'still too little'}. But it is written in {pieces}, and"
        f" each piece ends in a short segment ({', '.join(map(str, write))} bytes) that counts as a"
        " whole one."
    )


def _write_csv(path: Path, packets: Sequence[Packet]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["sent_ms", "arrived_ms", "direction", "bytes", "label", "fate"])
        for each in packets:
            values = [each.sent_ms, each.arrived_ms, "up" if each.up else "down", each.size]
            writer.writerow([*map(results.cell_text, values), each.label, each.fate])
