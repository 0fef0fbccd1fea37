"""Session secrets, from a key log file and from inside a pcapng file."""

import codecs
import gzip
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from pqshake.errors import InputError

Secrets = dict[bytes, bytes]  # a connection's key log lines, by its client random

_LINE = re.compile(r"([A-Z][A-Z_0-9]*)\s+([0-9A-F]{64})\s+((?:[0-9A-F]{2}){32,64})", re.IGNORECASE)
_SECTION, _LITTLE_ENDIAN = b"\n\r\r\n", b"\x4d\x3c\x2b\x1a"
_SECRETS_BLOCK, _TLS_KEY_LOG = 0x0A, 0x544C534B
_BLOCK_START = 12  # the type, the length and the first word of the body


def read_keylog(path: Path, warnings: list[str]) -> Secrets:
    """Read a file in the SSLKEYLOGFILE format, however an editor or a shell has saved it."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the key log {path}: {error.strerror}") from None
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    secrets: Secrets = {}
    bad = _collect(data.decode("utf-16" if wide else "utf-8", "replace").splitlines(), secrets)
    if bad and not secrets:
        raise InputError(
            f"{path} is not a key log: line {bad[0]} is not 'LABEL CLIENT_RANDOM SECRET'; "
            "give the file that SSLKEYLOGFILE or -keylogfile wrote"
        )
    if bad:
        warnings.append(
            f"{path.name} has lines that are not 'LABEL CLIENT_RANDOM SECRET' and were skipped "
            f"({len(bad)} in all, the first is line {bad[0]})."
        )
    return secrets


def embedded_secrets(capture: Path) -> Secrets:
    """Read the secrets that `editcap --inject-secrets` stores, which tshark 4.0 cannot export."""
    secrets: Secrets = {}
    try:
        for text in _secret_blocks(capture):
            _collect(text.decode(errors="replace").splitlines(), secrets)
    except (EOFError, gzip.BadGzipFile, zlib.error, struct.error):
        pass  # reading the packets reports the damage
    return secrets


def _collect(lines: Iterable[str], secrets: Secrets) -> list[int]:
    """Add the secrets in the one spelling that tshark reads; return the bad lines' numbers."""
    bad = []
    for number, written in enumerate(lines, 1):
        line = written.replace("\ufeff", "").partition("#")[0].strip()
        if found := _LINE.fullmatch(line):
            label, random, secret = found.groups()
            key = bytes.fromhex(random)
            secrets[key] = secrets.get(key, b"") + f"{label.upper()} {random} {secret}\n".encode()
        elif line and not line.startswith("RSA "):  # obsolete, but OpenSSL still writes them
            bad.append(number)
    return bad


def _secret_blocks(capture: Path) -> Iterator[bytes]:
    with capture.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        order = ""
        while len(start := file.read(_BLOCK_START)) == _BLOCK_START:
            if start.startswith(_SECTION):
                order = "<" if start.endswith(_LITTLE_ENDIAN) else ">"
            if not order:
                return
            kind, length, first_word = struct.unpack(order + "III", start)
            if length < _BLOCK_START:
                return
            body = file.read(length - _BLOCK_START)
            if (kind, first_word) == (_SECRETS_BLOCK, _TLS_KEY_LOG):
                yield body[4 : 4 + struct.unpack_from(order + "I", body)[0]]
