"""What pqshake itself reads of a capture: the file's blocks, headers, and reassembly.

tshark is left out. An input is a series of packets as its first pass would give them, and the
second pass finds nothing in them, as with a protocol that it does not know.
"""

import struct
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pqshake.common.errors import InputError
from pqshake.pcap import files, keylog, reader, table
from pqshake.pcap.dissect import Conversation
from pqshake.pcap.packets import ACK, FIN, RST, SYN, Addressed, CapturedPacket

# Its way, TCP's flags, milliseconds since the last, sequence, acknowledgement, MSS and length.
_PACKET = struct.Struct(">BBHIIHH")
_UP, _TCP, _OTHER_PORT, _FRAGMENTED, _CLIPPED, _OTHER_INTERFACE = (1 << bit for bit in range(6))


def _packets(data: bytes) -> Iterator[Addressed]:
    time_ns = 0
    while len(data) >= _PACKET.size:
        way, flags, gap_ms, seq, ack, mss, length = _PACKET.unpack_from(data)
        payload, data = data[_PACKET.size :][:length], data[_PACKET.size + length :]
        time_ns += gap_ms * 10**6
        frames, is_tcp = 1 + bool(way & _FRAGMENTED), bool(way & _TCP)
        numbers = (flags, seq, ack, 20, mss) if is_tcp else (0, 0, 0, 0, 0)
        interface, size = str(way & _OTHER_INTERFACE), 54 + len(payload)
        packet = CapturedPacket(
            time_ns, interface, frames, size, payload, bool(way & _CLIPPED), *numbers
        )
        client, server = ("10.0.0.1", 40000 + (way & _OTHER_PORT)), ("10.0.0.2", 443)
        source, destination = (client, server) if way & _UP else (server, client)
        yield Addressed(is_tcp, source, destination, packet)


def _find_nothing(batch: Sequence[Conversation]) -> None:
    for conversation in batch:
        units, _ = conversation.to_dissect({b"": b""})
        # Without a CRYPTO frame in its first packet, a QUIC connection is followed no further.
        for unit in units[:1] if conversation.quic else ():
            unit.fields["quic.frame_type"] = "6"


def check(data: bytes) -> None:
    """Read an input as a file if it starts like one, and else as packets."""
    if data.startswith((files.PCAPNG, b"\x1f\x8b")):
        with tempfile.NamedTemporaryFile(buffering=0) as file, suppress(InputError):
            file.write(data)
            keylog.embedded_secrets(Path(file.name))
        return
    capture = reader.connections_in(Path("fuzzed.pcap"), _packets(data), _find_nothing, [], None)
    if capture.connections:
        table.tabulate([capture])


def _packet(way: int, payload: bytes, flags: int = ACK, seq: int = 1, ack: int = 1) -> bytes:
    return _PACKET.pack(way, flags, 500, seq, ack, 1460, len(payload)) + payload


def seeds() -> Iterator[bytes]:
    """Yield a short connection of each protocol, a hang, and a file with secrets."""
    hello, reply = b"\x16\3\1\0\4\1\0\0\0", b"\x16\3\3\0\4\2\0\0\0"
    sealed = b"\x17\3\3\0\x35" + bytes(53)
    up, down = _TCP | _UP, _TCP
    opening = _packet(up, b"", SYN, 0) + _packet(down, b"", SYN | ACK, 0) + _packet(up, b"")
    finished = _packet(up, sealed, seq=10, ack=68)
    yield opening + _packet(up, hello) + _packet(down, reply + sealed, ack=10) + finished
    yield _packet(up, b"", SYN, 0) + _packet(up, hello) + finished + _packet(up, b"", FIN | ACK, 68)
    yield opening + _packet(up, b"STARTTLS") + _packet(up, hello, seq=9) + _packet(down, b"", RST)
    yield opening + _packet(up, hello.ljust(1500, b"\0")) * 3 + _packet(down, b"")
    reset, control = b"\x38" + bytes(13), b"\x20" + bytes(12) + b"\1" + hello
    yield _packet(_UP, reset) + _packet(0, b"\x40" + bytes(25)) + _packet(_UP, control)
    yield opening + _packet(up, b"\0\x0e" + reset + b"\0\x17" + control)
    ids = b"\0\0\0\1" + (b"\x08" + bytes(8)) * 2
    initial, handshake = b"\xc0" + ids + b"\0\x20" + bytes(32), b"\xe0" + ids + b"\x3c" + bytes(60)
    yield b"".join(_packet(way, initial + handshake + b"\x40" + bytes(30)) for way in (_UP, 0, _UP))
    line = b"CLIENT_RANDOM " + b"ab" * 32 + b" " + b"cd" * 48 + b"\n"
    length = struct.pack("<I", 20 + len(line))
    secrets = b"\x0a\0\0\0" + length + struct.pack("<II", 0x544C534B, len(line)) + line + length
    yield files.PCAPNG + struct.pack("<II12xI", 28, 0x1A2B3C4D, 28) + secrets
