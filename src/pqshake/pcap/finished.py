"""Finds a TLS 1.3 client's Finished without keys, from the sizes and order of what it sent.

Libraries pack their second flight differently. OpenSSL gives each message a record. BoringSSL and
NSS put several in one, so Chrome's Finished follows its ALPS settings. Java pads every record.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from pqshake.pcap.dissect import Unit
from pqshake.pcap.handshake import Handshake
from pqshake.pcap.headers import QuicKind, QuicPacket

_TAG = 16
_RECORD_OVERHEAD = 5 + 1 + _TAG  # the header, the content's type and the tag
ENCRYPTED_ALERT_BYTES = _RECORD_OVERHEAD + 2
_END_OF_EARLY_DATA = _RECORD_OVERHEAD + 4
_FULL_RECORD = _RECORD_OVERHEAD + 2**14
_JAVA_PADDING = 16

# The message, by cipher suite. AES-CCM-8 has a tag of 8 bytes, which counts as a shorter message.
_FINISHED = {0x1301: 36, 0x1302: 52, 0x1303: 36, 0x1304: 36, 0x1305: 28}
_USUAL_FINISHED = (36, 52)
_SMALLEST_CERTIFICATE = 150

_QUIC_OVERHEAD = 1 + 3 + _TAG  # the packet number, the CRYPTO frame's header and the tag
_QUIC_EXTRAS = 64  # room for an acknowledgement and a short message beside the Finished
_PADDED_DATAGRAM = 1200
_LARGE_PACKET = 500


def _finished_sizes(found: Handshake) -> tuple[int, ...]:
    size = _FINISHED.get(found.cipher_suite or 0)
    return (size,) if size else _USUAL_FINISHED


def in_records(sent: Sequence[Unit], found: Handshake, last_reply_ns: int) -> Unit | None:
    """Search a client's encrypted records, and note the authentication if their sizes show it.

    They are those sent once the server had answered. `last_reply_ns` is when the server last sent
    something that is too long for an alert.
    """
    alone = [_RECORD_OVERHEAD + size for size in _finished_sizes(found)]
    exact = {*alone, *(size + _JAVA_PADDING for size in alone)}
    sent = _after_early_data(sent, found, exact)
    # Shorter than a Finished are an empty Certificate, the client's settings, and an alert.
    while sent and len(sent[0].data) < min(alone):
        if len(sent[0].data) == ENCRYPTED_ALERT_BYTES:
            return None
        sent = sent[1:]
    if not sent:
        return None
    if len(sent[0].data) < max(alone) + _SMALLEST_CERTIFICATE:
        found.auth = "server"
        return sent[0]
    # A Certificate and a CertificateVerify may take several full records each.
    ends = [record for record in sent if len(record.data) < _FULL_RECORD]
    for record in ends[1:3]:
        if len(record.data) in exact:
            found.auth = "mutual"
            return record
    # The whole flight is in one record, if the connection went on after that.
    if ends and (last_reply_ns > ends[0].time_ns or len(ends) > 3):
        return ends[0]
    return None


def _after_early_data(sent: Sequence[Unit], found: Handshake, exact: set[int]) -> Sequence[Unit]:
    """Early data may still be on its way when the server answers, and can have any size."""
    if not found.offered_early_data:
        return sent
    sizes = [len(record.data) for record in sent]
    if _END_OF_EARLY_DATA in sizes:
        return sent[sizes.index(_END_OF_EARLY_DATA) + 1 :]
    # The server turned it down, or the client's library pads.
    return sent[next((place for place, size in enumerate(sizes) if size in exact), len(sent)) :]


@dataclass(slots=True, eq=False, kw_only=True)
class QuicUnit(Unit):
    """A QUIC packet, with the size of the datagram that it ends, or 0 if it ends none."""

    header: QuicPacket
    ends_datagram_bytes: int = 0


def in_packets(packets: Sequence[QuicUnit], found: Handshake) -> QuicUnit | None:
    """Search both directions' QUIC packets.

    A client's Handshake packets hold acknowledgements, which are too short to be mistaken unless
    they are padded, and then its last flight. Its 1-RTT packets follow that flight.
    """
    sizes = [_QUIC_OVERHEAD + size for size in _finished_sizes(found)]
    candidates: list[QuicUnit] = []
    server_went_on = False
    for packet in packets:
        kind, size = packet.header.kind, packet.header.protected_bytes
        if not packet.up:
            server_went_on |= kind is QuicKind.HANDSHAKE and size >= _LARGE_PACKET
        elif kind is QuicKind.HANDSHAKE and size >= min(sizes):
            candidates.append(packet)
            server_went_on = False
        elif kind is QuicKind.SHORT and candidates:
            break
    else:
        return None
    # The first that has just the size is the original, and any later one a retransmission.
    for packet in candidates:
        may_be_padded = packet.ends_datagram_bytes >= _PADDED_DATAGRAM
        if packet.header.protected_bytes <= max(sizes) + _QUIC_EXTRAS and not may_be_padded:
            return packet
    return None if server_went_on else candidates[-1]
