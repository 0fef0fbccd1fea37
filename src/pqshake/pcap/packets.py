"""The first pass over a capture: its TCP and UDP packets, with their payloads left alone."""

import re
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from io import BufferedIOBase
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pqshake.diagnosis.timeline import ETHERNET_HEADER
from pqshake.pcap.files import DAMAGE, opened
from pqshake.pcap.tshark import Tshark, TsharkError
from pqshake.store.capture import PCAPNG, Label

FIN, SYN, RST, ACK = 0x01, 0x02, 0x04, 0x10

_IPV4_HEADER, _IPV6_HEADER, _IPV6_FRAGMENT_HEADER, _UDP_HEADER = 20, 40, 8, 8

_FIELDS = (
    *("frame.time_epoch", "frame.interface_id", "sll.ifindex"),
    *("ip.src", "ip.dst", "ip.len", "ip.fragment.count"),
    *("ipv6.src", "ipv6.dst", "ipv6.plen", "ipv6.fragment.count"),
    *("tcp.srcport", "tcp.dstport", "tcp.flags", "tcp.seq_raw", "tcp.ack_raw"),
    *("tcp.len", "udp.srcport", "udp.dstport", "udp.length", "tcp.hdr_len", "tcp.options.mss_val"),
    *("tcp.payload", "udp.payload", "frame.comment", "frame.file_off", "frame.cap_len"),
)

_TCP_LENGTH, _UDP_LENGTH, _TCP_PAYLOAD, _UDP_PAYLOAD = map(
    _FIELDS.index, ("tcp.len", "udp.length", "tcp.payload", "udp.payload")
)
_COMMENT = _FIELDS.index("frame.comment")
_PCAP_RECORD, _PCAPNG_RECORD = 16, 28  # bytes before the frame
_HEX = re.compile(r"[0-9a-f: ]+")

_TUNNELS = {4789: "vxlan", 8472: "vxlan", 6081: "geneve", 2152: "gtp"}
_OPTIONS = (
    "-dtcp.port==1-65535,data",
    # A tunnel sends from a higher port, and a rule for that would come before the tunnel's own.
    "-dudp.port==1-32767,data",
    "--disable-protocol=quic",
    # The last occurrence of each field is then that of the packet inside the tunnel.
    *(f"-dudp.port=={port},{tunnel}" for port, tunnel in _TUNNELS.items()),
    # An ICMP error quotes a packet, which would count twice.
    "--disable-protocol=icmp",
    "--disable-protocol=icmpv6",
    "-otcp.analyze_sequence_numbers:false",
    "-otcp.calculate_timestamps:false",
    "-otcp.desegment_tcp_streams:false",
    "-oudp.calculate_timestamps:false",
    "-oframe.show_file_off:true",
    "-oipv6.tso_support:true",
    # This pass needs no history, so tshark may forget it and stay small.
    "-M100000",
)

_COMPLAINTS_OF_DAMAGE = ("cut short", "corrupt", "decompress", "isn't a capture file")
# A crash can leave a file's end full of zeros, which tshark reads as millions of empty frames.
_MOST_EMPTY_FRAMES = 100

Endpoint = tuple[str, int]


class CapturedPacket(NamedTuple):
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
    tcp_header_bytes: int = 0
    mss: int = 0  # that a SYN announces
    label: Label | None = None  # of its trial, in a run's own capture


class Addressed(NamedTuple):
    """A packet with its way."""

    tcp: bool
    source: Endpoint
    destination: Endpoint
    packet: CapturedPacket


def read_packets(tshark: Tshark, capture: Path, warnings: list[str]) -> Iterator[Addressed]:
    """Yield the packets in the file's order. A damaged file ends early, with a warning."""
    frames = empty_frames = 0
    labels: dict[str, Label] = {}
    try:
        with closing(_rows_with_payloads(tshark, capture)) as rows:
            for row, payload in rows:
                empty_frames = empty_frames + 1 if row[-1] == "0" else 0
                if empty_frames > _MOST_EMPTY_FRAMES:
                    break
                frames += not empty_frames
                if found := _parse(row, payload, _label(row[_COMMENT], labels)):
                    yield found
            else:
                return
    except TsharkError as error:
        if not any(sign in error.complaint for sign in _COMPLAINTS_OF_DAMAGE):
            raise
    warnings.append(
        f"{capture.name} is truncated or damaged after {frames} packets; "
        "only what came before the cut was read."
    )


def _label(comment: str, known: dict[str, Label]) -> Label | None:
    """Only a trial's first packet has its whole label, and the others have the first word."""
    word, _, rest = comment.partition(" ")
    if rest and (label := Label.parse(comment)):
        known[word] = label
    return known.get(word)


def _rows_with_payloads(
    tshark: Tshark, capture: Path
) -> Generator[tuple[list[str], bytes], None, None]:
    """Printing payloads triples tshark's work, so they come from the file while that works."""
    done, read = 0, partial(tshark.rows, capture, _FIELDS, _OPTIONS, last=True)
    with opened(capture) as file, closing(read(whole=False)) as rows:
        record_header = _PCAPNG_RECORD if file.read(4) == PCAPNG else _PCAP_RECORD
        for row in rows:
            if (payload := _stored_payload(file, record_header, row)) is None:
                break
            yield row, payload
            done += 1
        else:
            return
    for row in islice(read(whole=True), done, None):
        yield row, _shown_payload(row)


def _shown_payload(row: list[str]) -> bytes:
    """Return as much of a payload as tshark printed. Its versions differ in the separator."""
    digits = _HEX.search(row[_TCP_PAYLOAD] if row[_TCP_LENGTH] else row[_UDP_PAYLOAD])
    text = digits[0].replace(":", "").replace(" ", "") if digits else ""
    return bytes.fromhex(text[: len(text) // 2 * 2])


def _stored_payload(file: BufferedIOBase, record_header: int, row: list[str]) -> bytes | None:
    """Return the end of a frame if it is the payload, as it is but for fragments and trailers."""
    start = _shown_payload(row)
    length = int(row[_TCP_LENGTH] or int(row[_UDP_LENGTH] or 0) - _UDP_HEADER)
    if len(start) >= length:
        return start
    offset, captured = map(int, row[-2:])
    if not start or length > captured:
        return None
    try:
        file.seek(offset + record_header + captured - length)
        payload = file.read(length)
    except DAMAGE:
        return None
    return payload if len(payload) == length and payload.startswith(start) else None


def _parse(row: list[str], payload: bytes, label: Label | None) -> Addressed | None:
    epoch, interface, cooked_interface = row[:3]
    tcp_source, tcp_destination, flags, seq, ack, tcp_length = row[11:17]
    udp_source, udp_destination, udp_length, tcp_header, mss = row[17:22]
    if not (epoch and (all((flags, seq, ack, tcp_header)) if flags else udp_length)):
        return None
    if row[7] and not 0 < int(row[5] or 0) <= int(row[9] or 0):  # the inner of two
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
        ports = int(tcp_source), int(tcp_destination)
        clipped = len(payload) < int(tcp_length or 0)
        numbers = int(flags, 16), int(seq), int(ack), int(tcp_header), int(mss or 0)
        packet = CapturedPacket(time_ns, interface, 1, size, payload, clipped, *numbers, label)
    else:
        ports, frames = (int(udp_source), int(udp_destination)), int(fragments or 1)
        if fragments:
            size = int(udp_length) + frames * (ETHERNET_HEADER + fragment_header)
        clipped = len(payload) < int(udp_length) - _UDP_HEADER
        packet = CapturedPacket(time_ns, interface, frames, size, payload, clipped, label=label)
    return Addressed(bool(flags), (source, ports[0]), (destination, ports[1]), packet)
