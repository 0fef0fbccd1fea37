"""Tells a QUIC connection's first packet from a later one that goes to a new connection ID.

Their headers look alike. But all Initial packets of a connection are protected with keys that come
from the ID in its first one (RFC 9001, section 5.2), so only a first one opens with its own ID.
"""

import hmac

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDFExpand

from pqshake.pcap.headers import QUIC_SALTS, QUIC_V2, QuicPacket

_SAMPLE = slice(4, 20)  # of the bytes from the packet number on


def _expand(secret: bytes, label: str, length: int) -> bytes:
    full = f"tls13 {label}".encode()
    info = length.to_bytes(2) + bytes([len(full)]) + full + b"\0"
    return HKDFExpand(hashes.SHA256(), length, info).derive(secret)


def opens_connection(initial: QuicPacket) -> bool:
    """Say whether a client protected an Initial packet with the keys of its own destination ID."""
    version, start = initial.data[1:5], len(initial.data) - initial.protected_bytes
    header, protected = bytearray(initial.data[:start]), initial.data[start:]
    if len(protected) < _SAMPLE.stop:
        return False
    extracted = hmac.digest(QUIC_SALTS[version], initial.destination_id, "sha256")
    secret = _expand(extracted, "client in", 32)
    prefix = "quicv2" if version == QUIC_V2 else "quic"
    masking = Cipher(algorithms.AES(_expand(secret, f"{prefix} hp", 16)), modes.ECB())
    mask = masking.encryptor().update(protected[_SAMPLE])
    header[0] ^= mask[0] & 0x0F
    width = 1 + (header[0] & 3)
    number = int.from_bytes(protected[:width]) ^ int.from_bytes(mask[1 : 1 + width])
    nonce = int.from_bytes(_expand(secret, f"{prefix} iv", 12)) ^ number
    try:
        AESGCM(_expand(secret, f"{prefix} key", 16)).decrypt(
            nonce.to_bytes(12), protected[width:], bytes(header) + number.to_bytes(width)
        )
    except InvalidTag:
        return False
    return True
