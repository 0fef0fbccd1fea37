"""What TCP itself tells of a flow: its two streams, its opening and its closing."""

from pqshake.pcap import headers, notes
from pqshake.pcap.flows import CapturedFlow
from pqshake.pcap.observation import Mark, Observation
from pqshake.pcap.packets import ACK, FIN, RST, SYN, CapturedPacket
from pqshake.pcap.streams import Stream

_USUAL_MSS = 1460
_SEQUENCE_SPACE = 1 << 32
_PLAUSIBLE = 1 << 25  # further into a stream than is kept: a leftover of an earlier connection


class Tcp:
    """A TCP connection. Whatever has two directions is indexed by `up`."""

    def __init__(self, flow: CapturedFlow, seen: Observation) -> None:
        self.seen = seen
        self.streams = {True: Stream(), False: Stream()}
        # Each packet, with its offset in its stream.
        self.segments: dict[bool, list[tuple[int, CapturedPacket]]] = {True: [], False: []}
        self.acknowledged = {True: 0, False: 0}
        self.mss = min((packet.mss for _, packet in flow.packets if packet.mss), default=_USUAL_MSS)
        self.closed: Mark | None = None  # the first FIN or RST
        self.reset = False
        # Each time that the client acknowledged more of the server's bytes: when, and up to where.
        self.received: list[tuple[int, int]] = []
        self.repeated = False  # whether the client sent any data twice
        self.only_client_captured = False  # it acknowledged a server of which nothing was captured
        self._follow(flow)

    def _follow(self, flow: CapturedFlow) -> None:
        """Reassemble a flow, and note how quickly each end answers and what the capture missed."""
        first: dict[bool, int] = {}  # the sequence number of each stream's first byte
        sent_ns: dict[tuple[bool, int], int] = {}
        seen, acknowledged = self.seen, self.acknowledged
        for up, packet in flow.packets:
            syn = bool(packet.flags & SYN)
            if syn and up:
                seen.marks.setdefault("start", Mark(packet.time_ns, up))
                first[up] = packet.seq + 1
                self.closed = None  # a reset that only cleared the server's TIME_WAIT
            elif syn and not self.streams[up].data:
                seen.marks.setdefault("tcp", Mark(packet.time_ns, up))
                first[up] = packet.seq + 1
            elif not first:
                first = {up: packet.seq, not up: packet.ack}
            elif up and False not in first and packet.flags & (ACK | RST) == ACK:
                first[False] = packet.ack  # of a SYN-ACK that was not captured
            offset = (packet.seq + syn - first[up]) % _SEQUENCE_SPACE if up in first else 0
            if offset > _PLAUSIBLE:
                continue
            self.segments[up].append((offset, packet))
            if packet.payload and up in first:
                self.repeated |= up and offset < len(self.streams[up].data)
                self.streams[up].add(offset, packet.payload, packet.time_ns)
            if packet.payload or syn:
                sent_ns.setdefault((up, offset + len(packet.payload)), packet.time_ns)
            if packet.flags & ACK and (not up) in first:
                upto = (packet.ack - first[not up]) % _SEQUENCE_SPACE
                if acknowledged[not up] < upto < _PLAUSIBLE:
                    acknowledged[not up] = upto
                    if up:
                        self.received.append((packet.time_ns, upto))
                if (not up, upto) in sent_ns:
                    seen.answered(up, packet.time_ns - sent_ns[not up, upto])
            if packet.flags & (FIN | RST) and self.closed is None:
                self.closed, self.reset = Mark(packet.time_ns, up), bool(packet.flags & RST)
        self.only_client_captured = False in first and not flow.server_seen
        # A FIN takes one sequence number.
        if any(acknowledged[up] > len(self.streams[up].data) + 1 for up in (True, False)):
            seen.missing = (
                seen.missing or "the capture missed packets that their receiver acknowledged"
            )
        # Real ends acknowledge, or else send again.
        if (
            flow.server_seen
            and not self.repeated
            and all(p.payload or p.flags & SYN for _, p in flow.packets)
        ):
            seen.missing = seen.missing or (notes.FILTERED if self.streams[True].data else "")

    def skip_to_tls(self) -> bool:
        """Find a ClientHello, and pass over what came before it, as with STARTTLS or a proxy."""
        starts = (at for at, packet in self.segments[True] if headers.opens_tls(packet.payload))
        sent, received = self.streams[True], self.streams[False]
        is_first = headers.opens_tls(bytes(sent.data[:6]))
        start = 0 if is_first else min(starts, default=len(sent.data))
        if start >= len(sent.data) or (start and self.only_client_captured):
            return False
        if start:
            sent.start, received.start = start, received.length_at(sent.readable_ns(start + 1))
            self.seen.notes.append(notes.LATE_TLS)
        return True

    def explain_stop(self, stage: str) -> None:
        """Say how a connection ended that got no further than `stage`."""
        marks = self.seen.marks
        if self.closed and not self.closed.up and "start" in marks and "tcp" not in marks:
            self.seen.stop("failed", "the server refused the connection", self.closed)
        else:
            self.seen.stop_short(stage, self.closed, "reset" if self.reset else "closed")
