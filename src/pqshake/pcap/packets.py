"""The first pass over a capture: its TCP and UDP packets, with their payloads left alone."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pqshake.pcap.tshark import Tshark, TsharkError

FIN, SYN, RST, ACK = 0x01, 0x02, 0x04, 0x10

ETHERNET_HEADER = 14
_IPV4_HEADER, _IPV6_HEADER, _IPV6_FRAGMENT_HEADER, _UDP_HEADER = 20, 40, 8, 8

_FIELDS = (
    *("frame.time_epoch", "frame.interface_id", "sll.ifindex"),
    *("ip.src", "ip.dst", "ip.len", "ip.fragment.count"),
    *("ipv6.src", "ipv6.dst", "ipv6.plen", "ipv6.fragment.count"),
    *("tcp.srcport", "tcp.dstport", "tcp.flags", "tcp.seq_raw", "tcp.ack_raw"),
    *("tcp.len", "tcp.payload"),
    *("udp.srcport", "udp.dstport", "udp.length", "udp.payload"),
)

_OPTIONS = (
    "-Eoccurrence=l",
    "-dtcp.port==1-65535,data",
    "-dudp.port==1-65535,data",
    # An ICMP error quotes a packet, which would count twice.
    "--disable-protocol=icmp",
    "--disable-protocol=icmpv6",
    "-otcp.analyze_sequence_numbers:false",
    "-otcp.calculate_timestamps:false",
    "-otcp.desegment_tcp_streams:false",
    "-oudp.calculate_timestamps:false",
    "-oipv6.tso_support:true",
    # This pass needs no history, so tshark may forget it and stay small.
    "-M100000",
)

_DAMAGE = ("cut short", "corrupt", "decompress", "isn't a capture file")

Endpoint = tuple[str, int]


class Packet(NamedTuple):
    """A TCP segment or a UDP datagram."""

    time_ns: int
    interface: str
    frames: int  # more than one if IP fragmented it
    ethernet_bytes: int  # whatever the link type of the capture
    payload: bytes
    clipped: bool  # by the capture's snapshot length
    flags: int = 0
    seq: int = 0
    ack: int = 0


class Addressed(NamedTuple):
    """A packet with its way."""

    tcp: bool
    source: Endpoint
    destination: Endpoint
    packet: Packet


def read_packets(tshark: Tshark, capture: Path, warnings: list[str]) -> Iterator[Addressed]:
    """Yield the packets in the file's order. A damaged file ends early, with a warning."""
    frames = 0
    try:
        for row in tshark.fields(capture, _FIELDS, _OPTIONS):
            frames += 1
            if found := _parse(row):
                yield found
    except TsharkError as error:
        if not any(sign in error.complaint for sign in _DAMAGE):
            raise
        warnings.append(
            f"{capture.name} is truncated or damaged after {frames} packets; "
            "only what came before the cut was read."
        )


def _parse(row: list[str]) -> Addressed | None:
    epoch, interface, cooked_interface = row[:3]
    tcp_source, tcp_destination, flags, seq, ack, tcp_length, tcp_payload = row[11:18]
    udp_source, udp_destination, udp_length, udp_payload = row[18:]
    if not (epoch and (flags or udp_length)):
        return None
    if row[7]:
        source, destination, length, fragments = row[7:11]
        uncounted, fragment_header = _IPV6_HEADER, _IPV6_HEADER + _IPV6_FRAGMENT_HEADER
    else:
        source, destination, length, fragments = row[3:7]
        uncounted, fragment_header = 0, _IPV4_HEADER
    if not length:
        return None
    seconds, _, fraction = epoch.partition(".")
    time_ns = int(seconds + fraction.ljust(9, "0"))
    interface += ":" + cooked_interface
    size = ETHERNET_HEADER + uncounted + int(length)
    if flags:
        payload = _bytes(tcp_payload)
        clipped = len(payload) < int(tcp_length or 0)
        packet = Packet(
            time_ns, interface, 1, size, payload, clipped, int(flags, 16), int(seq), int(ack)
        )
        return Addressed(
            True, (source, int(tcp_source)), (destination, int(tcp_destination)), packet
        )
    if fragments:
        size = int(udp_length) + int(fragments) * (ETHERNET_HEADER + fragment_header)
    payload = _bytes(udp_payload)
    clipped = len(payload) < int(udp_length) - _UDP_HEADER
    packet = Packet(time_ns, interface, int(fragments or 1), size, payload, clipped)
    return Addressed(False, (source, int(udp_source)), (destination, int(udp_destination)), packet)


def _bytes(field: str) -> bytes:
    return b"" if field.startswith("<") else bytes.fromhex(field)  # "<MISSING>" is empty
