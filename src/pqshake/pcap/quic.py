"""QUIC: the handshake, and the exchange on the client's first bidirectional stream."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pqshake.pcap import notes
from pqshake.pcap.dissect import Unit
from pqshake.pcap.flows import Flow
from pqshake.pcap.handshake import FINISHED, alert_sentence, read_handshake
from pqshake.pcap.headers import QuicKind, quic_packets
from pqshake.pcap.keylog import Secrets
from pqshake.pcap.observation import Observation
from pqshake.pcap.records import mark
from pqshake.pcap.streams import Stream

_STREAM, _CLOSE = range(0x08, 0x10), {0x1C, 0x1D}
_HAS_OFFSET, _HAS_LENGTH, _HAS_FIN = 4, 2, 1
_APPLICATION_ERROR = 0x0C  # stands for the application's own close, before 1-RTT keys
_ALERT_ERRORS = range(0x100, 0x200)
_SAME_BURST_NS = 100_000
_LARGEST_FRAME = 65_000  # that IPv4 can carry to the second pass


class _StreamFrame(NamedTuple):
    stream: int
    offset: int
    length: int
    fin: bool


class QuicConversation:
    """The datagrams that follow a client's Initial packet."""

    quic = True

    def __init__(self, flow: Flow, seen: Observation) -> None:
        self.seen = seen
        self.kinds: dict[Unit, QuicKind] = {}
        self.server_ids: set[bytes] = set()
        id_length = {True: 0, False: 0}
        for up, datagram in flow.packets:
            for packet in quic_packets(datagram.payload[:_LARGEST_FRAME], id_length[up]):
                if packet.kind is not QuicKind.SHORT:
                    id_length[not up] = len(packet.source_id)
                if packet.kind is QuicKind.INITIAL and not up:
                    self.server_ids.add(packet.source_id)
                self.kinds[Unit(up, datagram.time_ns, packet.data)] = packet.kind
        self.packets = list(self.kinds)

    def to_dissect(self, secrets: Secrets) -> tuple[Sequence[Unit], bytes]:
        # A receiver keeps packets that overtake the ServerHello, and tshark does not.
        stages: list[tuple[QuicKind, ...]] = [(QuicKind.INITIAL, QuicKind.RETRY)]
        stages += [(QuicKind.EARLY, QuicKind.HANDSHAKE), (QuicKind.SHORT,)] if secrets else []
        chosen = [p for kinds in stages for p in self.packets if self.kinds[p] in kinds]
        replies = [p for p in chosen if not p.up and self.kinds[p] is QuicKind.INITIAL]
        if len(self.server_ids) > 1:
            # MsQuic may change its ID between Initial packets, and tshark learns only the first.
            # A copy of the last that does not decrypt tells it that ID and nothing else.
            spoilt = replies[-1].data[:-1] + bytes([replies[-1].data[-1] ^ 1])
            chosen.insert(chosen.index(replies[0]), Unit(False, 0, spoilt))
        return chosen, b""

    def conclude(self) -> None:
        seen = self.seen
        if "quic.frame_type" not in self.packets[0].fields:
            seen.protocol = ""  # the capture began at the server's reply, or this is not QUIC
            return
        seen.reach("start", mark(self.packets[0]))
        seen.handshake = read_handshake(self.packets)
        self._time_acknowledgements()
        if any(self._is_decrypted(packet, QuicKind.HANDSHAKE) for packet in self.packets):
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
        """A client sends short headers only once it has finished, and Finished ahead of them."""
        before = None
        for packet in (packet for packet in self.packets if packet.up):
            if self.kinds[packet] is QuicKind.HANDSHAKE:
                before = packet
            elif self.kinds[packet] is QuicKind.SHORT:
                if before is not None and packet.time_ns - before.time_ns < _SAME_BURST_NS:
                    self.seen.reach("handshake", mark(before))
                    self.seen.notes.append(notes.QUIC_WITHOUT_KEYS)
                else:
                    self.seen.notes.append(notes.FINISHED_UNSEEN)
                return
        self._explain_stop("during the handshake")

    def _with_keys(self) -> None:
        seen = self.seen
        ours = [packet for packet in self.packets if packet.up]
        finished = next((p for p in ours if FINISHED in p.numbers("tls.handshake.type")), None)
        if finished is None:
            if any(self.kinds[packet] is QuicKind.SHORT for packet in ours):
                seen.blind = seen.blind or "the client's Finished could not be read"
            self._explain_stop("during the handshake")
            return
        seen.reach("handshake", mark(finished))
        request = next(((p, f) for p in ours for f in _stream_frames(p) if f.stream % 4 == 0), None)
        if request is not None:
            seen.reach("request", mark(request[0]))
            if last := self._response(request[1].stream):
                seen.finish("response", mark(last))
                return
        short = (packet for packet in self.packets if self.kinds[packet] is QuicKind.SHORT)
        # A client that has finished and asks for nothing may close with any code; MsQuic's does.
        if self._fail_on_error(ignore_client=request is None):
            return
        if not all("quic.frame_type" in packet.fields for packet in short):
            seen.notes.append(notes.QUIC_UNREADABLE)
        elif request is None:
            seen.finish("handshake", mark(finished))
            seen.notes.append(notes.NO_REQUEST)
        else:
            self._explain_stop("before the response was complete")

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

    def _explain_stop(self, stage: str) -> None:
        if self._fail_on_error():
            return
        close = next((p for p in self.packets if _CLOSE & {*p.numbers("quic.frame_type")}), None)
        if close is None:
            self.seen.stop("timeout", f"nothing more was captured {stage}")
        elif close.up:
            self.seen.stop("timeout", f"the client gave up {stage}", mark(close))
        else:
            self.seen.stop("failed", f"the server closed the connection {stage}", mark(close))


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
