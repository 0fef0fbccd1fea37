"""QUIC: the handshake, and the exchange on the client's first bidirectional stream."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pqshake.pcap import finished, notes
from pqshake.pcap.dissect import Unit
from pqshake.pcap.finished import QuicUnit
from pqshake.pcap.flows import ID_PREFIX_BYTES, CapturedFlow
from pqshake.pcap.handshake import FINISHED, alert_sentence, read_handshake
from pqshake.pcap.headers import QuicKind, quic_packets
from pqshake.pcap.keylog import Secrets
from pqshake.pcap.observation import Observation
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

    def __init__(self, flow: CapturedFlow, seen: Observation, unclaimed_ids: set[bytes]) -> None:
        self.seen = seen
        self.unclaimed_ids = unclaimed_ids
        self.packets: list[QuicUnit] = []
        id_length = {True: 0, False: 0}
        for up, datagram in flow.packets:
            found = list(quic_packets(datagram.payload[:_LARGEST_FRAME], id_length[up]))
            for header in found:
                if header.kind is not QuicKind.SHORT:
                    id_length[not up] = len(header.source_id)
                self.packets.append(QuicUnit(up, datagram.time_ns, header.data, header=header))
            if found:
                self.packets[-1].ends_datagram_bytes = len(datagram.payload)
        self.sent = [packet for packet in self.packets if packet.up]
        self.replies = [packet for packet in self.packets if not packet.up]
        if flow.may_lack_packets:
            seen.missing = seen.missing or notes.SHARED_PORTS

    def to_dissect(self, secrets: Secrets) -> tuple[Sequence[Unit], bytes]:
        # A receiver keeps packets that overtake the ServerHello, and tshark does not. And tshark
        # can place a packet with a new connection ID only once it has read the offer of that ID.
        announced = {self.packets[0].header.destination_id}
        announced |= {packet.header.source_id for packet in self.replies}
        chosen: list[Unit] = [
            packet
            for packet in _of(self.packets, QuicKind.INITIAL, QuicKind.RETRY)
            if not packet.up or packet.header.destination_id in announced
        ]
        replies = _of(self.replies, QuicKind.INITIAL)
        if len({reply.header.source_id for reply in replies}) > 1:
            # MsQuic may change its ID between Initial packets, and tshark learns only the first.
            # A copy of the last that does not decrypt tells it that ID and nothing else.
            damaged = replies[-1].data[:-1] + bytes([replies[-1].data[-1] ^ 1])
            chosen.insert(chosen.index(replies[0]), Unit(False, 0, damaged))
        for way in (self.replies, self.sent) if secrets else ():
            chosen += _of(way, QuicKind.EARLY, QuicKind.HANDSHAKE) + _of(way, QuicKind.SHORT)
        return chosen, b""

    def conclude(self) -> None:
        seen = self.seen
        first = next(iter(_of(self.packets, QuicKind.INITIAL)), None)
        frames = {*first.numbers("quic.frame_type")} if first and first.up else set()
        if _CRYPTO not in frames or frames & _ACK:
            seen.leave_out(notes.NO_CLIENT_HELLO)
            return
        seen.reach("start", self.packets[0])
        if first is not self.packets[0]:
            seen.notes.append(notes.EARLY_DATA_FIRST)
        seen.handshake = read_handshake(self.packets)
        self._time_acknowledgements()
        # A client changes the ID, or the level of encryption, only once the server has answered.
        ids = {packet.header.destination_id for packet in self.sent}
        has_new_id = ids - {b"", self.packets[0].header.destination_id}
        if not seen.server_seen and (has_new_id or _of(self.sent, QuicKind.HANDSHAKE)):
            self._without_replies()
        elif any(map(_is_decrypted, _of(self.packets, QuicKind.HANDSHAKE))):
            self._with_keys()
        else:
            self._without_keys()

    def _time_acknowledgements(self) -> None:
        sent_ns: dict[tuple[bool, QuicKind, int], int] = {}
        for packet in self.packets:
            kind = packet.header.kind
            for number in packet.numbers("quic.packet_number"):
                sent_ns.setdefault((packet.up, kind, number), packet.time_ns)
            for number in packet.numbers("quic.ack.largest_acknowledged"):
                if (key := (not packet.up, kind, number)) in sent_ns:
                    self.seen.answered(packet.up, packet.time_ns - sent_ns[key])

    def _without_replies(self) -> None:
        """The client's packets show when it finished, but not why it did not."""
        self.seen.notes.append(notes.ONLY_CLIENT_CAPTURED)
        if last := finished.in_packets(self.packets, self.seen.handshake):
            self.seen.reach("handshake", last)
            # A second ClientHello cannot be read, so the group may not be one that the first had.
            self.seen.handshake.tls_1_3, self.seen.handshake.resumed = True, None
        else:
            self.seen.leave_out(notes.NO_SERVER_PACKETS)

    def _without_keys(self) -> None:
        if self._fail_on_error():
            return
        if last := finished.in_packets(self.packets, self.seen.handshake):
            self.seen.reach("handshake", last)
            self.seen.notes.append(notes.QUIC_WITHOUT_KEYS)
        elif _of(self.sent, QuicKind.HANDSHAKE) and _of(self.sent, QuicKind.SHORT):
            self.seen.notes.append(notes.FINISHED_UNSEEN)
        else:
            self._explain_stop("during the handshake")

    def _with_keys(self) -> None:
        seen, ours = self.seen, self.sent
        last = next((p for p in ours if FINISHED in p.numbers("tls.handshake.type")), None)
        if last is None and not all(map(_is_decrypted, _of(ours, QuicKind.HANDSHAKE))):
            last = finished.in_packets(self.packets, seen.handshake)
        if last is None:
            if _of(ours, QuicKind.SHORT):
                seen.missing = seen.missing or "the client's Finished could not be read"
            self._explain_stop("during the handshake")
            return
        seen.reach("handshake", last)
        request = next(((p, f) for p in ours for f in _stream_frames(p) if f.stream % 4 == 0), None)
        if request is not None:
            seen.reach("request", request[0])
            if response := self._response(request[1].stream):
                seen.finish("response", response)
                return
        # A client that has finished and asks for nothing may close with any code; MsQuic's does.
        if self._fail_on_error(ignore_client=request is None):
            return
        if not all(map(_is_decrypted, _of(self.packets, QuicKind.SHORT))):
            seen.notes.append(notes.QUIC_UNREADABLE)
        elif request is None and self._has_moved():
            seen.notes.append(notes.RESPONSE_UNSEEN.format(reason=notes.MOVED))
        elif request is None:
            seen.finish("handshake", last)
            seen.notes.append(notes.NO_REQUEST)
        elif self._awaits_response():
            self._explain_stop("before the response was complete")
        else:
            seen.notes.append(notes.NO_RESPONSE)

    def _awaits_response(self) -> bool:
        """Another protocol than HTTP may write without an answer, or leave its stream open."""
        chosen = (packet.fields.get(_ALPN) for packet in self.replies)
        return bool(self.seen.label) or next(filter(None, chosen), "h3").startswith(_ANSWERING)

    def _response(self, stream_id: int) -> Unit | None:
        stream, size = Stream(), None
        for packet in self.replies:
            for frame in _stream_frames(packet):
                if frame.stream == stream_id:
                    stream.add(frame.offset, bytes(frame.length), packet.time_ns)
                    size = frame.offset + frame.length if frame.fin else size
            if size is not None and len(stream.data) >= size:
                return packet
        return None

    def _fail_on_error(self, ignore_client: bool = False) -> bool:
        for packet in self.replies if ignore_client else self.packets:
            for code in packet.numbers("quic.cc.error_code"):
                if code in _ALERT_ERRORS:
                    error = alert_sentence(packet.up, code & 0xFF, self.seen.handshake)
                elif code not in (0, _APPLICATION_ERROR):
                    error = f"the {'client' if packet.up else 'server'} sent QUIC error {code:#x}"
                else:
                    continue
                self.seen.stop("failed", error, packet)
                return True
        return False

    def _has_moved(self) -> bool:
        """Say whether one of the connection's IDs turned up between other addresses."""
        ids = {packet.header.source_id for packet in self.packets}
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
        if self.replies and not (close or self.seen.label or "handshake" in self.seen.marks):
            rtt_ns = self.replies[0].time_ns - self.seen.first_ns
            if self.seen.duration_ns < 2 * rtt_ns + _SOONEST_PROBE_NS:
                self.seen.missing = self.seen.missing or notes.FILTERED
        self.seen.stop_short(stage, close)


def _of(packets: Sequence[QuicUnit], *kinds: QuicKind) -> list[QuicUnit]:
    return [packet for packet in packets if packet.header.kind in kinds]


def _is_decrypted(packet: Unit) -> bool:
    return "quic.frame_type" in packet.fields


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
