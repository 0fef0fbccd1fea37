"""The few unencrypted header bytes that tell connections apart and put their data in order."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple


class QuicKind(Enum):
    """The kinds of QUIC packet, in the order of version 1's long header types."""

    INITIAL = 0
    EARLY = 1
    HANDSHAKE = 2
    RETRY = 3
    SHORT = 4


class QuicPacket(NamedTuple):
    """One of the packets in a datagram. A short header does not show its identifiers' length."""

    kind: QuicKind
    data: bytes
    destination_id: bytes = b""
    source_id: bytes = b""
    protected_bytes: int = 0  # after a long header: the packet number, the frames and the tag
    has_token: bool = False


_LONG_HEADER = 0x80
QUIC_V2 = bytes.fromhex("6b3343cf")
# The versions that are read, with the salt of their Initial keys. 0xff0000NN is draft NN.
QUIC_SALTS = {
    version.to_bytes(4): bytes.fromhex(salt)
    for versions, salt in (
        (range(0xFF000017, 0xFF00001D), "c3eef712c72ebb5a11a7d2432bb46365bef9f502"),
        (range(0xFF00001D, 0xFF000021), "afbfec289993d24c9e9786f19c6111e04390a899"),
        ((0xFF000021, 0xFF000022, 1), "38762cf7f55934b34d179ae6a4c80cadccbb7f0a"),
        ((int.from_bytes(QUIC_V2),), "0dede3def700a6db819381be6e269dcbf9bd2ed9"),
    )
    for version in versions
}
_UNMISTAKABLE_ID = 6  # bytes of a connection ID that will not turn up in ciphertext by chance


def quic_long_header(data: bytes) -> QuicPacket | None:
    """Return the first packet of a datagram, if it has a long header of a known version."""
    if not data or not data[0] & _LONG_HEADER or data[1:5] not in QUIC_SALTS:
        return None
    kind = QuicKind(((data[0] >> 4) - (data[1:5] == QUIC_V2)) & 3)
    try:
        middle = 6 + data[5]
        end = middle + 1 + data[middle]
        ids = data[6:middle], data[middle + 1 : end]
        if kind is QuicKind.RETRY:
            return QuicPacket(kind, data, *ids)
        token_start, token_end = _sized(data, end) if kind is QuicKind.INITIAL else (end, end)
        start, end = _sized(data, token_end)
        return QuicPacket(kind, data[:end], *ids, len(data[start:end]), token_end > token_start)
    except IndexError:
        return None


def _sized(data: bytes, at: int) -> tuple[int, int]:
    """Return the start and the end of a field that follows its length."""
    width = 1 << (data[at] >> 6)
    start = at + width
    return start, start + int.from_bytes(data[at:start]) % (1 << (8 * width - 2))


def quic_packets(data: bytes, id_length: int) -> Iterator[QuicPacket]:
    """Split a datagram, or several that segmentation offload left in one frame."""
    while packet := quic_long_header(data):
        yield packet
        data = data[len(packet.data) :].lstrip(b"\0")
    if not data or data[0] & _LONG_HEADER:
        return
    destination = data[1 : 1 + id_length]
    while id_length >= _UNMISTAKABLE_ID and (again := data.find(destination, 2 + id_length)) > 0:
        yield QuicPacket(QuicKind.SHORT, data[: again - 1])
        data = data[again - 1 :]
    yield QuicPacket(QuicKind.SHORT, data)


OPENVPN_CLIENT_RESETS = (7, 10)
OPENVPN_CONTROL = (4, 11)
OPENVPN_DATA = (6, 9)
_SESSION_END = 9  # after the opcode and the session ID
_REPLAY_GUARD = 8  # a counter and a time, with tls-auth and tls-crypt
_HMAC_SIZES = (16, 20, 28, 32, 48, 64)
_EMPTY_RESET = bytes(5)  # no acknowledgements, and message 0
_TLS_CRYPT_RESET = 54


class OpenvpnReset(NamedTuple):
    """A client's hard reset, whose length gives away the layout of all control packets."""

    session: bytes
    header_bytes: int | None  # before the acknowledgements; None if tls-crypt hides them


def openvpn_reset(data: bytes) -> OpenvpnReset | None:
    """Recognise the packet that opens an OpenVPN session."""
    if not data or data[0] & 7 or data[0] >> 3 not in OPENVPN_CLIENT_RESETS:
        return None
    session, header = data[1:_SESSION_END], len(data) - len(_EMPTY_RESET)
    if data.endswith(_EMPTY_RESET) and (
        header == _SESSION_END or header - _SESSION_END - _REPLAY_GUARD in _HMAC_SIZES
    ):
        return OpenvpnReset(session, header)
    sized = len(data) == _TLS_CRYPT_RESET if data[0] >> 3 == 7 else len(data) > _TLS_CRYPT_RESET
    counter_is_small = data[_SESSION_END : _SESSION_END + 3] in (b"\0\0\0", b"\x0f\0\0")
    return OpenvpnReset(session, None) if sized and counter_is_small else None


def openvpn_message(data: bytes, header_bytes: int) -> tuple[int, bytes]:
    """Return a control packet's message number and its part of the TLS stream."""
    acknowledged = int.from_bytes(data[header_bytes : header_bytes + 1])
    at = header_bytes + 1 + (4 * acknowledged + 8 if acknowledged else 0)
    return int.from_bytes(data[at : at + 4]), data[at + 4 :]


def opens_tls(data: bytes) -> bool:
    """Whether a stream starts with a ClientHello."""
    return data[:2] == b"\x16\x03" and data[5:6] == b"\x01"


def answers_tls(data: bytes) -> bool:
    """Whether a stream starts with a ServerHello."""
    return data[:2] == b"\x16\x03" and data[5:6] == b"\x02"
