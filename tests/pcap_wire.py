"""Writes captures packet by packet, so that every time in them is known."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path

FIN, SYN, RST, ACK = 0x01, 0x02, 0x04, 0x10
UP, DOWN = True, False
MSS = 1400
EPOCH_S = 1_700_000_000
_LINK_TYPES = {"ethernet": 1, "raw": 101, "sll": 113}

Frame = tuple[float, bytes]  # milliseconds, and an IP packet


def ip_packet(
    source: str, destination: str, protocol: int, body: bytes, fragment: int = 0
) -> bytes:
    addresses = ip_address(source).packed + ip_address(destination).packed
    if ":" in source:
        return struct.pack(">IHBB", 6 << 28, len(body), protocol, 64) + addresses + body
    header = struct.pack(">BxHHHBB2x", 0x45, 20 + len(body), 1, fragment, 64, protocol)
    return header + addresses + body


def write_pcap(
    path: Path, frames: Iterable[Frame], link: str = "ethernet", snaplen: int = 65535
) -> Path:
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, snaplen, _LINK_TYPES[link]))
        for time_ms, packet in frames:
            ether_type = b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00"
            before = {"ethernet": bytes(12), "sll": struct.pack(">HHH8x", 0, 1, 6)}
            frame = before[link] + ether_type + packet if link in before else packet
            seconds, micros = divmod(round(time_ms * 1000), 10**6)
            kept = frame[:snaplen]
            file.write(
                struct.pack("<IIII", EPOCH_S + seconds, micros, len(kept), len(frame)) + kept
            )
    return path


def in_order(*flows: "Udp") -> list[Frame]:
    return sorted((frame for flow in flows for frame in flow.frames), key=lambda frame: frame[0])


@dataclass
class Udp:
    """The packets between two ports. Times count from `start_ms`."""

    client_port: int
    server_port: int = 8443
    client: str = "10.0.0.1"
    server: str = "10.0.0.2"
    start_ms: float = 0
    frames: list[Frame] = field(default_factory=list)

    def ports(self, up: bool) -> bytes:
        ports = (self.client_port, self.server_port)
        return struct.pack(">HH", *(ports if up else reversed(ports)))

    def emit(self, at_ms: float, up: bool, protocol: int, body: bytes, fragment: int = 0) -> None:
        hosts = (self.client, self.server) if up else (self.server, self.client)
        self.frames.append((self.start_ms + at_ms, ip_packet(*hosts, protocol, body, fragment)))

    def send(self, at_ms: float, up: bool, data: bytes) -> None:
        self.emit(at_ms, up, 17, self.ports(up) + struct.pack(">H2x", 8 + len(data)) + data)


@dataclass
class Tcp(Udp):
    """The same for TCP, whose sequence numbers soon wrap around unless `isn` is given."""

    isn: int = 2**32 - 100
    sent: dict[bool, int] = field(default_factory=lambda: {UP: 0, DOWN: 0})

    def segment(
        self, at_ms: float, up: bool, flags: int, offset: int | None = None, data: bytes = b""
    ) -> None:
        """Emit one segment, which acknowledges all that the other end has sent."""
        offset = -1 if flags & SYN else self.sent[up] if offset is None else offset
        numbers = ((self.isn + 1 + count) % 2**32 for count in (offset, self.sent[not up]))
        header = self.ports(up) + struct.pack(">IIBBH4x", *numbers, 0x50, flags, 65535)
        self.emit(at_ms, up, 6, header + data)

    def open(self, syn_ack_ms: float = 20, ack_ms: float = 20.01) -> None:
        self.segment(0, UP, SYN)
        self.segment(syn_ack_ms, DOWN, SYN | ACK)
        self.segment(ack_ms, UP, ACK)

    def send(
        self, at_ms: float, up: bool, data: bytes, times: dict[int, list[float]] | None = None
    ) -> None:
        """Send data. `times` gives, for some segments, each time at which they are seen instead."""
        for number, start in enumerate(range(0, len(data), MSS)):
            for seen_ms in (times or {}).get(number, [at_ms]):
                self.segment(seen_ms, up, ACK, self.sent[up] + start, data[start : start + MSS])
        self.sent[up] += len(data)
