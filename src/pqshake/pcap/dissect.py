"""The second pass: tshark decrypts and dissects connections that are already put in order.

Each TLS record or QUIC packet becomes one frame of a new capture, and each connection gets an
address of its own and port 443. So the result does not depend on how a version of tshark copes
with loss, reused ports, offloads or OpenVPN's framing, and a batch bounds its memory.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from pqshake.common.errors import RunError
from pqshake.pcap.keylog import Secrets
from pqshake.pcap.tshark import Tshark

_TLS_FIELDS = (
    "tls.record.content_type",
    "tls.alert_message.level",
    "tls.alert_message.desc",
    "tls.handshake.type",
    "tls.handshake.length",
    "tls.handshake.version",
    "tls.handshake.ciphersuite",
    "tls.handshake.extension.type",
    "tls.handshake.extensions.supported_version",
    "tls.handshake.extensions_key_share_group",
    "tls.handshake.extensions_key_share_key_exchange_length",
    "tls.handshake.server_named_curve",
    "tls.handshake.p_len",
    "tls.handshake.extensions.psk.identity.selected",
    "tls.handshake.sig_hash_alg",
    "tls.handshake.sig_len",
    "tls.handshake.client_cert_vrfy.sig_len",
    "http.request",
    "http.response.code",
    "http2.type",
    "http2.flags",
    "http2.streamid",
    "http2.headers.status",
)
_QUIC_FIELDS = (
    "tls.handshake.extensions_alpn_str",
    "quic.packet_number",
    "quic.frame_type",
    "quic.ack.largest_acknowledged",
    "quic.stream.stream_id",
    "quic.stream.offset",
    "quic.stream.length",
    "quic.stream_data",
    "quic.cc.error_code",
    "quic.nci.connection_id",
)

_OPTIONS = (
    "-dudp.port==443,quic",
    "-otcp.analyze_sequence_numbers:false",
    "-otcp.calculate_timestamps:false",
    # Records are whole already, and tshark 4.4 would hold them back for a body that ends at FIN.
    "-otcp.desegment_tcp_streams:false",
    "-ohttp.decompress_body:false",
    # What bodies hold is of no interest, and slow to dissect.
    *(f"--disable-protocol={name}" for name in ("data-text-lines", "json", "xml")),
)

_COLUMN_LIMIT = 2000  # beyond it tshark may have cut a list, even inside a number

_RAW_IP_PCAP = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 18, 101)
_FRAME = struct.Struct("<8xII")
_IP = struct.Struct(">BxH4xBB2xII")
_TCP = struct.Struct(">HHIIBBH4x")
_UDP = struct.Struct(">HHH2x")
_SERVER, _FIRST_CLIENT = 0xC0000201, 0x0A000001
_SERVER_PORT, _CLIENT_PORT = 443, 50000


@dataclass(slots=True, eq=False)
class Unit:
    """A TLS record or a QUIC packet, and what tshark finds in it."""

    up: bool
    time_ns: int  # when it was whole, and for a record all before it too
    data: bytes
    fields: dict[str, str] = field(default_factory=dict)

    def numbers(self, name: str) -> list[int]:
        """Return each occurrence of a numeric field."""
        text = self.fields.get(name, "")
        if len(text) >= _COLUMN_LIMIT:
            text = text.rpartition(",")[0]
        return [int(number, 0) for number in text.split(",")] if text else []


class Conversation(Protocol):
    """A connection that waits for tshark."""

    quic: bool

    def to_dissect(self, secrets: Secrets) -> tuple[Sequence[Unit], bytes]:
        """Return the units worth dissecting, in order, and the key log lines known to be its."""

    def conclude(self) -> None:
        """Draw the conclusions, now that the units have their fields."""


def dissect(tshark: Tshark, batch: Sequence[Conversation], secrets: Secrets) -> None:
    """Fill in the fields of the conversations' units."""
    capture, keylog = tshark.work / "batch.pcap", tshark.work / "batch.keys"
    quic = any(conversation.quic for conversation in batch)
    units: list[Unit] = []
    with capture.open("wb") as frames, keylog.open("wb") as keys:
        frames.write(_RAW_IP_PCAP)
        for client, conversation in enumerate(batch, _FIRST_CLIENT):
            chosen, lines = conversation.to_dissect(secrets)
            units += chosen
            frames.writelines(_frames(client, conversation.quic, chosen))
            if not quic:
                keys.write(lines)
        if quic:  # whose client random is itself encrypted
            keys.writelines(secrets.values())
    if not units:
        return
    names = _TLS_FIELDS + (_QUIC_FIELDS if quic else ())
    options = (*_OPTIONS, f"-otls.keylog_file:{keylog}")
    done = 0
    for row in tshark.rows(capture, names, options, whole=quic, last=False):
        units[done].fields = {name: value for name, value in zip(names, row, strict=True) if value}
        done += 1
    if done != len(units):
        raise RunError(f"tshark dissected {done} of {len(units)} frames; try another version of it")


def _frames(client: int, udp: bool, units: Sequence[Unit]) -> Iterator[bytes]:
    sequence = {True: 1, False: 1}
    for unit in units:
        hosts = (client, _SERVER) if unit.up else (_SERVER, client)
        ports = (_CLIENT_PORT, _SERVER_PORT) if unit.up else (_SERVER_PORT, _CLIENT_PORT)
        if udp:
            transport = _UDP.pack(*ports, _UDP.size + len(unit.data))
        else:
            transport = _TCP.pack(*ports, sequence[unit.up], sequence[not unit.up], 0x50, 0x18, 1)
            sequence[unit.up] += len(unit.data)
        size = _IP.size + len(transport) + len(unit.data)
        ip = _IP.pack(0x45, size, 64, 17 if udp else 6, *hosts)
        yield _FRAME.pack(size, size) + ip + transport + unit.data
