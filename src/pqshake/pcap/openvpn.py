"""OpenVPN: from the hard reset to the last new control packet, and to the first data packet."""

from collections.abc import Sequence

from pqshake.pcap import headers, notes
from pqshake.pcap.dissect import Unit
from pqshake.pcap.handshake import read_handshake
from pqshake.pcap.observation import Observation
from pqshake.pcap.records import RecordConversation
from pqshake.pcap.streams import Stream
from pqshake.pcap.tcp import Tcp

_TCP_PREFIX = 2


def packets_over_tcp(connection: Tcp) -> list[Unit]:
    """Return the OpenVPN packets in a TCP connection; none if it is something else."""
    first = next(connection.streams[True].units(_TCP_PREFIX), None)
    if first is None or not headers.openvpn_reset(first[1][_TCP_PREFIX:]):
        return []
    packets = (
        Unit(up, stream.readable_ns(offset + len(data)), data[_TCP_PREFIX:])
        for up, stream in connection.streams.items()
        for offset, data in stream.units(_TCP_PREFIX)
    )
    return sorted(packets, key=lambda packet: packet.time_ns)


class OpenvpnConversation(RecordConversation):
    """The packets that follow a client's hard reset."""

    def __init__(self, packets: Sequence[Unit], seen: Observation) -> None:
        self.seen = seen
        self.streams = {True: Stream(), False: Stream()}
        self.last_control: Unit | None = None
        seen.reach("start", packets[0])
        reset = headers.openvpn_reset(packets[0].data)
        self.header_bytes = reset.header_bytes if reset else None
        # A client sends more than hard resets only once the server has answered.
        self.only_client_captured = all(packet.up for packet in packets) and any(
            packet.data[:1] != packets[0].data[:1] for packet in packets
        )
        sent = [packet for packet in packets if packet.data]
        self.first_data = next((p for p in sent if p.data[0] >> 3 in headers.OPENVPN_DATA), None)
        set_up = sent[: sent.index(self.first_data)] if self.first_data else sent
        self._time_resets(set_up)
        if self.header_bytes is not None:
            self._reassemble(set_up, self.header_bytes)
        super().__init__(self.streams, seen)  # only now are the streams whole

    def _time_resets(self, packets: Sequence[Unit]) -> None:
        reply = next((packet for packet in packets if not packet.up), None)
        if reply is None:
            return
        self.seen.answered(False, reply.time_ns - packets[0].time_ns)
        for packet in packets[packets.index(reply) :]:
            if packet.up and packet.data[0] != packets[0].data[0]:
                self.seen.answered(True, packet.time_ns - reply.time_ns)
                return

    def _reassemble(self, packets: Sequence[Unit], header_bytes: int) -> None:
        messages: dict[tuple[bool, int], bytes] = {}
        expected = {True: 1, False: 1}  # message 0 is the hard reset
        for packet in packets:
            up = packet.up
            if packet.data[0] & 7 or packet.data[0] >> 3 not in headers.OPENVPN_CONTROL:
                continue
            number, piece = headers.openvpn_message(packet.data, header_bytes)
            if (up, number) in messages:
                continue
            messages[up, number] = piece
            if not up:
                self.last_control = packet
            elif number == 1:
                self.seen.reach("hello", packet)
            stream = self.streams[up]
            while (up, expected[up]) in messages:
                stream.add(len(stream.data), messages[up, expected[up]], packet.time_ns)
                expected[up] += 1

    def conclude(self) -> None:
        seen = self.seen
        seen.handshake = read_handshake(self.records)
        if seen.handshake.tls_1_3:
            self.client_finished()  # which tells the auth
        if self.header_bytes is None:
            seen.notes.append(notes.TLS_CRYPT)
        if self.only_client_captured:
            seen.notes.append(notes.ONLY_CLIENT_CAPTURED)
            seen.missing = notes.NO_SERVER_PACKETS
        if self.first_data is not None:
            if self.last_control is not None:
                seen.reach("handshake", self.last_control)
                seen.reach("request", self.first_data)  # as in a run: there is no response
            seen.finish("response", self.first_data)
            if seen.handshake.group and not seen.handshake.signature:
                seen.notes.append(notes.HANDSHAKE_WITHOUT_KEYS)
        elif not self.fail_on_alert():
            seen.stop("timeout", "no data packet was captured")
