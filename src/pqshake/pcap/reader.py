"""Reads a capture: packets, then flows, then dissection in batches, then connections."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from pqshake.diagnosis.timeline import ETHERNET_HEADER
from pqshake.model import protocols
from pqshake.model.protocols import OPENVPN, QUIC, TLS
from pqshake.pcap import hangs, headers, names, notes, openvpn, run_labels, times
from pqshake.pcap.dissect import Conversation, Unit, dissect
from pqshake.pcap.flows import KEPT_BYTES, CapturedFlow, split_flows
from pqshake.pcap.keylog import embedded_secrets, read_keylog
from pqshake.pcap.observation import UNSEEN, End, Mark, Observation
from pqshake.pcap.one_direction import ClientOnlyConversation
from pqshake.pcap.packets import ACK, Addressed, CapturedPacket, read_packets
from pqshake.pcap.quic import QuicConversation
from pqshake.pcap.tcp import Tcp
from pqshake.pcap.times import NEAR_NS
from pqshake.pcap.tls import TlsConversation
from pqshake.pcap.tshark import Tshark
from pqshake.pcap.wire_readers import WireReader, readers

_BATCH_FLOWS, _BATCH_BYTES = 2_500, 30_000_000
_LARGEST_FRAME = ETHERNET_HEADER + 1500
_HTTPS_PORT = 443
_SOONEST_RETRANSMISSION_NS = 100_000_000  # of a first packet; most clients wait a second

Dissector = Callable[[Sequence[Conversation]], None]
_Job = tuple[CapturedFlow, Observation, Tcp | None, Conversation | None]


@dataclass(frozen=True)
class Capture:
    """The connections of one file, in the order in which they began."""

    path: Path
    connections: Sequence[Observation]
    warnings: Sequence[str]  # sentences about what was damaged or had to be left out
    left_out: Counter[str]  # the connections that are no results, by what they are


def read_capture(
    path: Path,
    keylog: Path | Sequence[Path] | None = None,
    *,
    tshark: Path | str = "tshark",
    at: End | None = None,
) -> Capture:
    """Read the connections of a pcap or pcapng file.

    Secrets stored in the file are used along with `keylog`. `at` names the end where the capture
    was taken; without it, that is told from how quickly each end answers.
    """
    warnings: list[str] = []
    secrets = embedded_secrets(path)
    for log in [keylog] if isinstance(keylog, Path) else keylog or ():
        for random, lines in read_keylog(log, warnings).items():
            secrets[random] = secrets.get(random, b"") + lines
    with tempfile.TemporaryDirectory(prefix="pqshake-pcap-") as work:
        tool = Tshark(Path(tshark), Path(work))
        packets = read_packets(tool, path, warnings)
        return connections_in(
            path, packets, lambda batch: dissect(tool, batch, secrets), warnings, at
        )


def connections_in(
    path: Path,
    packets: Iterable[Addressed],
    dissect: Dissector,
    warnings: list[str],
    at: End | None,
) -> Capture:
    """Follow the connections in a capture's packets. This part runs no tshark of its own."""
    observations = _observe(dissect, packets)
    observations.sort(key=lambda seen: seen.first_ns)
    ours = _ours(observations)
    _doubt_unanswered(ours)
    unseen = Counter(seen.missing for seen in ours if seen.status == UNSEEN)
    warnings += (
        f"{count} of the connections in {path.name} could not be followed and have no row: {why}."
        for why, count in unseen.items()
    )
    connections = [seen for seen in ours if seen.status != UNSEEN]
    times.fill_in(connections, at)
    run_labels.from_trials_file(path, connections)
    left_out = Counter[str]()
    connections = run_labels.measured(connections, left_out)
    left_out["connections of other protocols"] = len(observations) - len(ours)
    return Capture(path, connections, warnings, +left_out)


def of_a_trial(packets: Iterable[Addressed], wire_format: str) -> list[Observation]:
    """Follow one trial of a protocol that has a `WireReader`, from its packets at the client."""
    found = []
    for flow in split_flows(packets):
        if flow.protocol in ("", wire_format):
            seen, tcp = _follow(flow)
            _read_with(readers()[wire_format], flow, tcp, seen)
            if tcp and "handshake" in seen.marks:  # its program says whether that was all
                received = tcp.streams[False]
                seen.finish("response", Mark(received.readable_ns(len(received.data)), False))
            found.append(seen)
    return sorted(found, key=lambda seen: seen.first_ns)


def _follow(flow: CapturedFlow) -> tuple[Observation, Tcp | None]:
    """Note what a flow shows whatever its protocol."""
    seen = Observation(flow.client, flow.server, flow.packets[0][1].time_ns, flow.protocol)
    seen.server_seen, seen.duration_ns = flow.server_seen, flow.last_ns - seen.first_ns
    seen.label = next((packet.label for _, packet in flow.packets if packet.label), None)
    if any(packet.clipped for _, packet in flow.packets):
        seen.missing = "the snapshot length cut packets short (capture with -s 0)"
    elif flow.overflowed:
        seen.missing = f"only the first {KEPT_BYTES // 10**6} MB of a connection are read"
    return seen, Tcp(flow, seen) if flow.tcp else None


def _read_with(reader: WireReader, flow: CapturedFlow, tcp: Tcp | None, seen: Observation) -> None:
    seen.protocol = reader.spec.wire_format
    if tcp is None:
        reader.read_datagrams(flow.packets, seen)
        return
    reader.read_streams(tcp.streams, seen)
    if tcp.only_client_captured:
        seen.leave_out(notes.NO_SERVER_PACKETS)
    elif "handshake" in seen.marks:
        seen.notes.append(notes.SEALED_SESSION)
    elif seen.status == "ok":
        tcp.explain_stop("during the handshake")


def _observe(dissect: Dissector, packets: Iterable[Addressed]) -> list[Observation]:
    """One batch is dissected while the next is read, and no more than that is held."""
    observations: list[Observation] = []
    with ThreadPoolExecutor(1) as worker:
        running: Future[None] | None = None
        for batch in _batches(packets):
            observations += (seen for _, seen, _, _ in batch)
            if running is not None:
                running.result()
            running = worker.submit(_conclude, dissect, batch)
        if running is not None:
            running.result()
    return observations


def _batches(packets: Iterable[Addressed]) -> Iterator[list[_Job]]:
    batch: list[_Job] = []
    size = 0
    unclaimed_ids: set[bytes] = set()
    for flow in split_flows(packets, unclaimed_ids):
        seen, tcp = _follow(flow)
        batch.append((flow, seen, tcp, _recognise(flow, tcp, seen, unclaimed_ids)))
        size += flow.size
        if len(batch) >= _BATCH_FLOWS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _recognise(
    flow: CapturedFlow, tcp: Tcp | None, seen: Observation, unclaimed_ids: set[bytes]
) -> Conversation | None:
    """Tell a connection's protocol by its bytes, and read it now unless that needs tshark."""
    ours = (each for each in readers().values() if tcp and each.recognises(tcp.streams))
    if reader := readers().get(flow.protocol) or next(ours, None):
        _read_with(reader, flow, tcp, seen)
    elif flow.protocol == QUIC.wire_format:
        return QuicConversation(flow, seen, unclaimed_ids)
    elif tcp is None:
        units = [Unit(up, packet.time_ns, packet.payload) for up, packet in flow.packets]
        return openvpn.OpenvpnConversation(units, seen)
    elif units := openvpn.packets_over_tcp(tcp):
        seen.protocol = OPENVPN.wire_format
        return openvpn.OpenvpnConversation(units, seen)
    elif tcp.skip_to_tls():
        seen.protocol = TLS.wire_format
        return (ClientOnlyConversation if tcp.only_client_captured else TlsConversation)(tcp, seen)
    elif headers.answers_tls(flow.packets[0][1].payload):
        seen.protocol = TLS.wire_format
        seen.leave_out(notes.NO_CLIENT_HELLO)
    elif not any(stream.data for stream in tcp.streams.values()):
        seen.carried_no_data = True
        opened = "tcp" in seen.marks or tcp.only_client_captured
        tcp.explain_stop("before the ClientHello" if opened else "before the SYN-ACK")
    return None


def _conclude(dissect: Dissector, batch: Sequence[_Job]) -> None:
    dissect([conversation for *_, conversation in batch if conversation])
    for flow, seen, tcp, conversation in batch:
        if conversation is not None:
            conversation.conclude()
        # What looks like a hang may be a gap in the capture, and a timeout would be a wrong row.
        if seen.missing and seen.status == "timeout":
            if "handshake" in seen.marks:
                seen.stop("ok", "")
                seen.notes.append(notes.RESPONSE_UNSEEN.format(reason=seen.missing))
            else:
                seen.leave_out(seen.missing)
        seen.cause = hangs.cause(flow, tcp, seen)
        if seen.cause and seen.status == "timeout":
            seen.error = seen.cause.text
        if any(map(names.is_code_point, (seen.handshake.group, seen.handshake.signature))):
            seen.notes.append(notes.UNNAMED)
        _count(flow, seen)


def _count(flow: CapturedFlow, seen: Observation) -> None:
    """Count frames until the trial ends; one that timed out ends with its flow at the latest."""
    end_ns = seen.end_ns
    if end_ns is None and seen.status != "ok":
        end_ns = flow.last_ns
    if end_ns is not None:
        for up, way in ((True, "up"), (False, "down")):
            sent = [p for from_client, p in flow.packets if from_client == up]
            sent = [p for p in sent if p.time_ns <= end_ns + (NEAR_NS if up and _is_ack(p) else 0)]
            seen.counts[f"packets_{way}"] = sum(packet.frames for packet in sent)
            seen.counts[f"bytes_{way}"] = sum(packet.ethernet_bytes for packet in sent)
    if finished := seen.marks.get("handshake"):
        sizes = (p.ethernet_bytes for _, p in flow.packets if p.time_ns <= finished.time_ns)
        seen.counts["handshake_bytes"] = sum(sizes)
    if any(p.ethernet_bytes > _LARGEST_FRAME * p.frames for _, p in flow.packets):
        seen.notes.append(notes.LARGE_FRAMES)


def _is_ack(packet: CapturedPacket) -> bool:
    """The kernel acknowledges the last segments before the client has read them."""
    return packet.flags == ACK and not packet.payload


def _ours(observations: Sequence[Observation]) -> list[Observation]:
    """Keep the known protocols, and attempts that died so early that only their port tells."""
    over_tcp = {spec.wire_format for spec in protocols.specs() if spec.transport == "tcp"}
    ports = {_HTTPS_PORT: TLS.wire_format}
    ports |= {
        s.server[1]: s.protocol for s in observations if s.protocol and s.protocol in over_tcp
    }
    nothing_else = all(seen.carried_no_data for seen in observations)
    for seen in observations:
        if seen.carried_no_data and (nothing_else or seen.label or seen.server[1] in ports):
            seen.protocol = ports.get(seen.server[1], TLS.wire_format)
    return [seen for seen in observations if seen.protocol]


def _doubt_unanswered(observations: Sequence[Observation]) -> None:
    """In a file with no server's packet, only a client that tried again is known to have waited."""
    if not any(seen.server_seen or seen.label for seen in observations):
        for seen in observations:
            if seen.status == "timeout" and seen.duration_ns < _SOONEST_RETRANSMISSION_NS:
                seen.leave_out(notes.NO_SERVER_PACKETS)
