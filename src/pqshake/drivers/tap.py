"""Times and proves a trial on the packets at its client, with the reader that `pqshake pcap` uses.

The kernel stamps the packets and keeps them. They are read only when the trial is over.
"""

import asyncio
import ctypes
import socket
import struct
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from pqshake.common.errors import RunError
from pqshake.drivers import proof
from pqshake.drivers.base import Attempt, Outcome, classify
from pqshake.drivers.client import outcome_of
from pqshake.model.arm import Arm
from pqshake.pcap import reader
from pqshake.pcap.observation import Observation
from pqshake.pcap.packets import Addressed, CapturedPacket
from pqshake.pcap.streams import Stream
from pqshake.testbed import tools
from pqshake.testbed.hosts import Host

# Linux's numbers, which Python has no names for.
_EVERY_PROTOCOL, _SO_ATTACH_FILTER, _SO_TIMESTAMPNS = 3, 26, 35
_SOL_PACKET, _PACKET_STATISTICS = 263, 6
_LOAD_WORD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_BUFFER_BYTES = 1 << 22
_MORE_FRAGMENTS, _OFFSET_MASK = 0x2000, 0x1FFF
_UNENDED = "the program succeeded, but its packets show no whole handshake"
_LAYERS = {"tcp": "tcp", "hello": "hello", "handshake": "tls", "response": "response"}


def _keep_only(tap: socket.socket, address: str) -> None:
    """Let the tap take the packets from and to an address."""
    number = int.from_bytes(socket.inet_aton(address))
    program = [
        *((_LOAD_WORD, 0, 0, 12), (_JUMP_IF_EQUAL, 2, 0, number)),
        *((_LOAD_WORD, 0, 0, 16), (_JUMP_IF_EQUAL, 0, 1, number)),
        *((_RETURN, 0, 0, 0xFFFF), (_RETURN, 0, 0, 0)),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    where = struct.pack("HP", len(program), ctypes.addressof(code))
    tap.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, where)


def _open(host: Host) -> socket.socket:
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
    tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
    tap.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
    _keep_only(tap, "255.255.255.255")
    tap.bind((host.interface, _EVERY_PROTOCOL))
    return tap


def _wall_clock_offset_ns() -> int:
    """Take the tightest of three readings, because we may be preempted between any two."""
    readings = [(time.monotonic_ns(), time.time_ns(), time.monotonic_ns()) for _ in range(3)]
    before, wall, after = min(readings, key=lambda each: each[2] - each[0])
    return wall - (before + after) // 2


def _drain(tap: socket.socket) -> Iterator[tuple[int, bytes]]:
    """Yield each IP packet with its time on CLOCK_MONOTONIC."""
    offset_ns = _wall_clock_offset_ns()
    while True:
        try:
            packet, [(_, _, stamp)], _, _ = tap.recvmsg(0xFFFF, socket.CMSG_SPACE(16))
        except BlockingIOError:
            break
        seconds, nanoseconds = struct.unpack("qq", stamp)
        yield seconds * 10**9 + nanoseconds - offset_ns, packet
    if struct.unpack("II", tap.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8))[1]:
        raise RunError("some of a trial's packets were missed; raise the sysctl net.core.rmem_max")


def _parsed(packets: Iterator[tuple[int, bytes]], client: str) -> Iterator[Addressed]:
    """Yield the segments and whole datagrams. The client's leave with their first fragment."""
    pieces: dict[tuple[str, int], Stream] = defaultdict(Stream)
    lengths: dict[tuple[str, int], int] = {}
    for time_ns, ip in packets:
        total, number, fragment, protocol = struct.unpack_from("!2xHHHxB", ip)
        if protocol not in (socket.IPPROTO_TCP, socket.IPPROTO_UDP):
            continue
        source, destination = socket.inet_ntoa(ip[12:16]), socket.inet_ntoa(ip[16:20])
        body, offset = ip[4 * (ip[0] & 15) : total], 8 * (fragment & _OFFSET_MASK)
        if offset or fragment & _MORE_FRAGMENTS:
            whole = pieces[source, number]
            whole.add(offset, body, time_ns)
            if not fragment & _MORE_FRAGMENTS:
                lengths[source, number] = offset + len(body)
            if len(whole.data) != lengths.get((source, number)):
                continue
            body = bytes(pieces.pop((source, number)).data)
            time_ns = whole.readable_ns(1) if source == client else time_ns
        ports, is_tcp = struct.unpack_from("!HH", body), protocol == socket.IPPROTO_TCP
        packet = CapturedPacket(time_ns, "", 1, total, body[8:], False)
        if is_tcp:
            seq, ack, words, flags = struct.unpack_from("!4xIIBB", body)
            payload = body[4 * (words >> 4) :]
            packet = packet._replace(payload=payload, flags=flags, seq=seq, ack=ack)
        yield Addressed(is_tcp, (source, ports[0]), (destination, ports[1]), packet)


@dataclass
class Watched:
    """One attempt, and what its packets showed once it was over."""

    attempt: Attempt
    connections: list[Observation] = field(default_factory=list)

    def outcome(self, status: str, error: str) -> Outcome:
        """Join the program's own verdict to the packets. Both must show a success in time."""
        if not self.connections:
            now_ns = time.monotonic_ns()
            return Outcome("failed", now_ns, now_ns, {"error": error or "no packet was seen"})
        seen, arm = self.connections[-1], self.attempt.arm
        deadline_ns = seen.first_ns + round(self.attempt.deadline_ms * 1e6)
        marks = {f"{_LAYERS[n]}_ns": mark.time_ns for n, mark in seen.marks.items() if n in _LAYERS}
        mismatch = proof.mismatch(arm, seen.handshake, {}) if "response_ns" in marks else _UNENDED
        if status == "ok" and mismatch:
            status, error = "failed", mismatch
        end_ns = marks["response_ns"] if status == "ok" else time.monotonic_ns()
        if status == "timeout" or end_ns > deadline_ns:
            status, error, end_ns = "timeout", "deadline passed", deadline_ns
            marks = {key: ns for key, ns in marks.items() if ns <= end_ns and key != "response_ns"}
        elif status == "failed" and seen.status == "failed":
            error = seen.error
        answer = {
            **marks,
            "status": status,
            "error": error,
            "start_ns": seen.first_ns,
            "end_ns": end_ns,
            "client_port": seen.client[1],
            "negotiated_group": seen.handshake.group,
            "negotiated_signature": seen.handshake.signature,
        }
        outcome = outcome_of({key: str(value) for key, value in answer.items()})
        return replace(outcome, sizes=proof.sizes({}, seen.handshake))


class Taps:
    """Lends a tap to each trial. Opening or closing one takes the kernel milliseconds."""

    def __init__(self) -> None:
        self._idle: dict[Host, list[socket.socket]] = defaultdict(list)
        self._sizes: dict[Arm, dict[str, int]] = {}

    @asynccontextmanager
    async def watch(self, attempt: Attempt) -> AsyncIterator[Watched]:
        """Follow an attempt during a block. Its `destination` must be its alone."""
        host, watched = attempt.client, Watched(attempt)
        if self._idle[host]:
            tap = self._idle[host].pop()
        else:
            tap = await asyncio.to_thread(tools.inside, host, lambda: _open(host))
        _keep_only(tap, attempt.destination)
        yield watched
        _keep_only(tap, "255.255.255.255")
        packets = _parsed(_drain(tap), attempt.source)
        watched.connections = reader.of_a_trial(packets, attempt.arm.spec.wire_format)
        self._idle[host].append(tap)
        for seen in watched.connections:
            if "response" in seen.marks:
                self._sizes.setdefault(attempt.arm, proof.sizes({}, seen.handshake))

    def costs(self, arm: Arm) -> dict[str, object]:
        """Return what the packets tell of an arm's costs: its sizes."""
        return classify(arm) | self._sizes.get(arm, {})
