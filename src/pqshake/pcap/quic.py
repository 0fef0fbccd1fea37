"""QUIC: the handshake, and the exchange on the client's first bidirectional stream."""

import re
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from pqshake.pcap import finished, notes, one_direction
from pqshake.pcap.dissect import Unit
from pqshake.pcap.flows import ID_PREFIX_BYTES, CapturedFlow
from pqshake.pcap.handshake import FINISHED, alert_sentence, read_handshake
from pqshake.pcap.headers import QuicKind, quic_packets
from pqshake.pcap.keylog import Secrets
from pqshake.pcap.observation import Observation
from pqshake.pcap.records import mark
from pqshake.pcap.streams import Stream

_ACK, _CRYPTO, _STREAM, _CLOSE = {0x02, 0x03}, 0x06, range(0x08, 0x10), {0x1C, 0x1D}
_HAS_OFFSET, _HAS_LENGTH, _HAS_FIN = 4, 2, 1
_APPLICATION_ERROR = 0x0C  # stands for the application's own close, before 1-RTT keys
_ALERT_ERRORS = range(0x100, 0x200)
_ALPN = "tls.handshake.extensions_alpn_str"
_ANSWERING = ("h3", "hq", "doq")  # the ALPN names of protocols that answer every request
_SOONEST_PROBE_NS = 100_000_000
_WHOLE_ID = re.compile(r"(?:[0-9a-f]{2})+")
_LARGEST_FRAME = 65_000  # that IPv4 can carry to the second pass


class _StreamFrame(NamedTuple):
    stream: int
    offset: int
    length: int
    fin: bool


class QuicConversation:
    """The datagrams that follow a client's Initial packet."""

    quic = True

    def __init__(
        self, flow: CapturedFlow, seen: Observation, unclaimed_ids: Container[bytes] = ()
    ) -> None:
        self.seen = seen
        self.unclaimed_ids = unclaimed_ids
        self.sent: list[finished.Sent] = []
        id_length = {True: 0, False: 0}
        for up, datagram in flow.packets:
            packets = list(quic_packets(datagram.payload[:_LARGEST_FRAME], id_length[up]))
            for packet in packets:
                if packet.kind is not QuicKind.SHORT:
                    id_length[not up] = len(packet.source_id)
                ends_bytes = len(datagram.payload) if packet is packets[-1] else 0
                unit = Unit(up, datagram.time_ns, packet.data)
                self.sent.append(finished.Sent(unit, packet, ends_bytes))
        self.kinds = {packet.unit: packet.header.kind for packet in self.sent}
        self.packets = list(self.kinds)
        replies = (packet.header for packet in self.sent if not packet.unit.up)
        self.server_ids = {reply.source_id for reply in replies if reply.kind is QuicKind.INITIAL}
        # A client changes the ID, or the level of encryption, only once the server has answered.
        self.only_client_captured = not flow.server_seen and any(
            packet.header.kind is QuicKind.HANDSHAKE
            or packet.header.destination_id not in (b"", self.sent[0].header.destination_id)
            for packet in self.sent
        )
        if flow.may_lack_packets:
            seen.missing = seen.missing or notes.SHARED_PORTS

    def to_dissect(self, secrets: Secrets) -> tuple[Sequence[Unit], bytes]:
        # A receiver keeps packets that overtake the ServerHello, and tshark does not. And tshark
        # can place a packet with a new connection ID only once it has read the offer of that ID.
        announced = {self.sent[0].header.destination_id}
        announced |= {packet.header.source_id for packet in self.sent if not packet.unit.up}
        chosen = [
            unit
            for unit, header, _ in self.sent
            if header.kind in (QuicKind.INITIAL, QuicKind.RETRY)
            and (not unit.up or header.destination_id in announced)
        ]
        replies = [p for p in chosen if not p.up and self.kinds[p] is QuicKind.INITIAL]
        if len(self.server_ids) > 1:
            # MsQuic may change its ID between Initial packets, and tshark learns only the first.
            # A copy of the last that does not decrypt tells it that ID and nothing else.
            damaged = replies[-1].data[:-1] + bytes([replies[-1].data[-1] ^ 1])
            chosen.insert(chosen.index(replies[0]), Unit(False, 0, damaged))
        for up in (False, True) if secrets else ():
            for kinds in ((QuicKind.EARLY, QuicKind.HANDSHAKE), (QuicKind.SHORT,)):
                chosen += (p for p in self.packets if p.up == up and self.kinds[p] in kinds)
        return chosen, b""

    def conclude(self) -> None:
        seen = self.seen
        first = next((p for p in self.packets if self.kinds[p] is QuicKind.INITIAL), None)
        frames = {*first.numbers("quic.frame_type")} if first and first.up else set()
        if _CRYPTO not in frames or frames & _ACK:
            seen.leave_out(notes.NO_CLIENT_HELLO)
            return
        seen.reach("start", mark(self.packets[0]))
        if first is not self.packets[0]:
            seen.notes.append(notes.EARLY_DATA_FIRST)
        seen.handshake = read_handshake(self.packets)
        self._time_acknowledgements()
        if self.only_client_captured:
            one_direction.conclude_quic(self.sent, seen)
        elif any(self._is_decrypted(packet, QuicKind.HANDSHAKE) for packet in self.packets):
            self._with_keys()
        else:
            self._without_keys()

    def _is_decrypted(self, packet: Unit, kind: QuicKind) -> bool:
        return self.kinds[packet] is kind and "quic.frame_type" in packet.fields

    def _time_acknowledgements(self) -> None:
        sent_ns: dict[tuple[bool, QuicKind, int], int] = {}
        for packet, kind in self.kinds.items():
            for number in packet.numbers("quic.packet_number"):
                sent_ns.setdefault((packet.up, kind, number), packet.time_ns)
            for number in packet.numbers("quic.ack.largest_acknowledged"):
                if (key := (not packet.up, kind, number)) in sent_ns:
                    self.seen.answered(packet.up, packet.time_ns - sent_ns[key])

    def _without_keys(self) -> None:
        if self._fail_on_error():
            return
        kinds = [self.kinds[packet] for packet in self.packets if packet.up]
        if last := finished.in_packets(self.sent, self.seen.handshake):
            self.seen.reach("handshake", mark(last))
            self.seen.notes.append(notes.QUIC_WITHOUT_KEYS)
        elif QuicKind.HANDSHAKE in kinds and QuicKind.SHORT in kinds:
            self.seen.notes.append(notes.FINISHED_UNSEEN)
        else:
            self._explain_stop("during the handshake")

    def _with_keys(self) -> None:
        seen = self.seen
        ours = [packet for packet in self.packets if packet.up]
        last = next((p for p in ours if FINISHED in p.numbers("tls.handshake.type")), None)
        handshake = (packet for packet in ours if self.kinds[packet] is QuicKind.HANDSHAKE)
        if last is None and not all("quic.frame_type" in packet.fields for packet in handshake):
            last = finished.in_packets(self.sent, seen.handshake)
        if last is None:
            if any(self.kinds[packet] is QuicKind.SHORT for packet in ours):
                seen.missing = seen.missing or "the client's Finished could not be read"
            self._explain_stop("during the handshake")
            return
        seen.reach("handshake", mark(last))
        request = next(((p, f) for p in ours for f in _stream_frames(p) if f.stream % 4 == 0), None)
        if request is not None:
            seen.reach("request", mark(request[0]))
            if response := self._response(request[1].stream):
                seen.finish("response", mark(response))
                return
        short = (packet for packet in self.packets if self.kinds[packet] is QuicKind.SHORT)
        # A client that has finished and asks for nothing may close with any code; MsQuic's does.
        if self._fail_on_error(ignore_client=request is None):
            return
        if not all("quic.frame_type" in packet.fields for packet in short):
            seen.notes.append(notes.QUIC_UNREADABLE)
        elif request is None and self._has_moved():
            seen.notes.append(notes.RESPONSE_UNSEEN.format(reason=notes.MOVED))
        elif request is None:
            seen.finish("handshake", mark(last))
            seen.notes.append(notes.NO_REQUEST)
        elif self._awaits_response():
            self._explain_stop("before the response was complete")
        else:
            seen.notes.append(notes.NO_RESPONSE)

    def _awaits_response(self) -> bool:
        """Another protocol than HTTP may write without an answer, or leave its stream open."""
        chosen = (packet.fields.get(_ALPN) for packet in self.packets if not packet.up)
        return bool(self.seen.label) or next(filter(None, chosen), "h3").startswith(_ANSWERING)

    def _response(self, stream_id: int) -> Unit | None:
        stream, size = Stream(), None
        for packet in (packet for packet in self.packets if not packet.up):
            for frame in _stream_frames(packet):
                if frame.stream == stream_id:
                    stream.add(frame.offset, bytes(frame.length), packet.time_ns)
                    size = frame.offset + frame.length if frame.fin else size
            if size is not None and len(stream.data) >= size:
                return packet
        return None

    def _fail_on_error(self, ignore_client: bool = False) -> bool:
        for packet in (p for p in self.packets if not (ignore_client and p.up)):
            for code in packet.numbers("quic.cc.error_code"):
                if code in _ALERT_ERRORS:
                    error = alert_sentence(packet.up, code & 0xFF, self.seen.handshake)
                elif code not in (0, _APPLICATION_ERROR):
                    error = f"the {'client' if packet.up else 'server'} sent QUIC error {code:#x}"
                else:
                    continue
                self.seen.stop("failed", error, mark(packet))
                return True
        return False

    def _has_moved(self) -> bool:
        """Say whether one of the connection's IDs turned up between other addresses."""
        ids = {packet.header.source_id for packet in self.sent}
        for packet in self.packets:
            offered = packet.fields.get("quic.nci.connection_id", "").replace(":", "")
            ids.update(bytes.fromhex(each) for each in _WHOLE_ID.findall(offered))
        prefixes = (each[:ID_PREFIX_BYTES] for each in ids if len(each) >= ID_PREFIX_BYTES)
        return any(prefix in self.unclaimed_ids for prefix in prefixes)

    def _explain_stop(self, stage: str) -> None:
        if self._fail_on_error():
            return
        if self._has_moved():
            self.seen.missing = self.seen.missing or notes.MOVED
        close = next((p for p in self.packets if _CLOSE & {*p.numbers("quic.frame_type")}), None)
        # An end that really waits sends a probe, or at least acknowledges.
        answer = next((packet for packet in self.packets if not packet.up), None)
        if answer and not (close or self.seen.label or "handshake" in self.seen.marks):
            rtt_ns = answer.time_ns - self.seen.first_ns
            if self.seen.duration_ns < 2 * rtt_ns + _SOONEST_PROBE_NS:
                self.seen.missing = self.seen.missing or notes.FILTERED
        self.seen.stop_short(stage, mark(close) if close else None)


def _stream_frames(packet: Unit) -> Iterator[_StreamFrame]:
    if not (streams := packet.numbers("quic.stream.stream_id")):
        return
    kinds = (kind for kind in packet.numbers("quic.frame_type") if kind in _STREAM)
    offsets = iter(packet.numbers("quic.stream.offset"))
    lengths = iter(packet.numbers("quic.stream.length"))
    # Only the last frame of a packet can lack its length.
    rest = packet.fields.get("quic.stream_data", "").rpartition(",")[2]
    rest_length = 0 if rest.startswith("<") else len(rest) // 2
    for stream, kind in zip(streams, kinds, strict=False):
        offset = next(offsets, 0) if kind & _HAS_OFFSET else 0
        length = next(lengths, 0) if kind & _HAS_LENGTH else rest_length
        yield _StreamFrame(stream, offset, length, bool(kind & _HAS_FIN))
