"""What is read from a capture file without tshark: its format, and the secrets stored in it."""

import gzip
import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pqshake.common.errors import InputError
from pqshake.store.capture import PCAPNG, key_logs_in

DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error, struct.error)

_GZIP = b"\x1f\x8b"
_PCAP = {struct.pack(order + "I", magic) for magic in (0xA1B2C3D4, 0xA1B23C4D) for order in "<>"}

LARGEST_CAPTURE_BYTES = 10_000_000_000
LARGEST_UNPACKED_BYTES = 1_000_000_000  # of a gzipped one, whose size shows only by unpacking it
_CHUNK_BYTES = 1 << 24


@contextmanager
def opened(capture: Path) -> Iterator[io.BufferedIOBase]:
    """Open a capture, unpacking it if it is gzipped."""
    with capture.open("rb") as raw:
        yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw


def embedded_keylogs(capture: Path) -> list[bytes]:
    """Return what `editcap --inject-secrets` stored, which tshark 4.0 cannot export.

    Any file but a pcap or pcapng is refused here, since tshark takes some text for a capture.
    """
    keylogs: list[bytes] = []
    try:
        if capture.exists() and not capture.is_file():
            raise InputError(f"{capture} is not a regular file; save the capture to one first")
        with opened(capture) as file:
            magic = file.read(4)
            file.seek(0)
            if magic != PCAPNG and magic not in _PCAP:
                raise InputError(
                    f"{capture} is not a capture; give a pcap or pcapng file, plain or gzipped"
                    " (editcap converts other formats)"
                )
            _refuse_if_too_large(capture, file)
            if magic == PCAPNG:
                for keylog in key_logs_in(file):
                    keylogs.append(keylog)
    except DAMAGE:
        pass  # reading the packets reports the damage
    except OSError as error:
        raise InputError(f"cannot read {capture}: {error.strerror}") from None
    return keylogs


def _refuse_if_too_large(capture: Path, file: io.BufferedIOBase) -> None:
    if capture.stat().st_size > LARGEST_CAPTURE_BYTES:
        raise InputError(
            f"{capture} is above the limit of {LARGEST_CAPTURE_BYTES // 10**9} GB; keep only the "
            "traffic that you need with `tcpdump -r`, or split it with `editcap -c`"
        )
    if isinstance(file, gzip.GzipFile):
        with suppress(*DAMAGE):
            while file.read(_CHUNK_BYTES):
                if file.tell() > LARGEST_UNPACKED_BYTES:
                    raise InputError(
                        f"{capture} unpacks to more than {LARGEST_UNPACKED_BYTES // 10**9} GB, the "
                        "limit for a gzipped capture; unpack it with gunzip first"
                    )
        file.seek(0)
