"""A run's packet capture: `capture.pcapng`, with its key log inside it and beside it."""

import mmap
import re
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

CAPTURE_FILE = "capture.pcapng"
KEYS_FILE = "capture.keys"

PCAPNG, _LITTLE_ENDIAN = b"\n\r\r\n", b"\x4d\x3c\x2b\x1a"  # how a section starts
_PACKET_BLOCK, _SECRETS_BLOCK = 0x06, 0x0A
_TLS_KEY_LOG = 0x544C534B
_SMALLEST_BLOCK, _LARGEST_BLOCK = 12, 1 << 30

_LABEL = re.compile(r"trial=(\d{1,15}) role=([a-z]+) run=(\w+) attempt=(\w+)((?: [\w.]+=\S*)*)")
_NETWORK = "network."


@dataclass(frozen=True)
class Label:
    """The comment on a trial's first packet. Its first word is on all of the trial's packets."""

    trial: int
    role: str
    run: str = ""  # tells runs apart in a merged capture
    attempt: str = ""  # differs each time that a trial is made, as after an interruption
    arm: Mapping[str, str] = field(default_factory=dict)
    network: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        factors = {**self.arm, **{_NETWORK + key: value for key, value in self.network.items()}}
        words = (f" {key}={_quoted(value)}" for key, value in factors.items() if value)
        head = f"trial={self.trial} role={self.role} run={self.run} attempt={self.attempt}"
        return head + "".join(words)

    @classmethod
    def parse(cls, comment: str) -> "Label | None":
        """Read a packet's comment, if it is a label."""
        if not (found := _LABEL.fullmatch(comment)):
            return None
        arm, network = {}, {}
        for key, _, value in (word.partition("=") for word in found[5].split()):
            if key.startswith(_NETWORK):
                network[key.removeprefix(_NETWORK)] = unquote(value)
            else:
                arm[key] = unquote(value)
        return cls(int(found[1]), found[2], found[3], found[4], arm, network)


def _quoted(value: str) -> str:
    """Make a value one ASCII word. A percent sign stays as it is where it cannot be misread."""
    return re.sub("%25(?![0-9A-Fa-f]{2})", "%", quote(value, safe="/:,+"))


class Draft(NamedTuple):
    """The files that the link and the clients write while trials run."""

    packets: Path
    keys: Path

    @classmethod
    def within(cls, directory: Path) -> "Draft":
        """Return the draft of a directory."""
        return cls(
            directory.absolute() / ".capture-packets", directory.absolute() / ".capture-keys"
        )

    def append_to(self, capture: Path, keys: Path | None = None) -> None:
        """Move the draft, up to any torn end, to the end of a capture.

        If that fails, as on a full disk, the draft stays and a later call starts it over.
        """
        secrets = _whole_lines(self.keys)
        if self.packets.exists():
            self._append_packets(capture, secrets)
            if keys:
                earlier = _whole_lines(keys)
                known = set(earlier.splitlines(keepends=True))
                with keys.open("ab") as out:
                    out.truncate(len(earlier))
                    out.writelines(x for x in secrets.splitlines(keepends=True) if x not in known)
        self.packets.unlink(missing_ok=True)
        self.keys.unlink(missing_ok=True)

    def _append_packets(self, capture: Path, secrets: bytes) -> None:
        with self.packets.open("rb") as source:
            blocks = _blocks(source)
            header = [next(blocks, b""), next(blocks, b"")]  # the section and the interface
            first = next(blocks, b"")
            if not all(header):
                return
            start = _end_of_earlier_drafts(capture, first)
            try:
                with capture.open("ab") as out:
                    out.truncate(start)
                    # editcap and mergecap need the interface before the secrets, and one section.
                    out.writelines(() if start else header)
                    out.write(_secrets_block(secrets) if secrets else b"")
                    out.write(first)
                    out.writelines(blocks)
            except OSError:
                _cut(capture, start)
                raise


def _cut(capture: Path, size: int) -> None:
    if size:
        with capture.open("r+b") as file:
            file.truncate(size)
    else:
        capture.unlink(missing_ok=True)


def _whole_lines(path: Path) -> bytes:
    data = path.read_bytes() if path.exists() else b""
    return data[: data.rfind(b"\n") + 1]


def _blocks(file: BufferedIOBase) -> Iterator[bytes]:
    """Yield the blocks up to the first that is torn. Each ends with its length again."""
    order = "<"
    while len(head := file.read(_SMALLEST_BLOCK)) == _SMALLEST_BLOCK:
        if head.startswith(PCAPNG):
            order = "<" if head.endswith(_LITTLE_ENDIAN) else ">"
        length = struct.unpack_from(order + "I", head, 4)[0]
        if not _SMALLEST_BLOCK <= length <= _LARGEST_BLOCK:
            return
        block = head + file.read(length - _SMALLEST_BLOCK)
        if len(block) != length or block[-4:] != head[4:8]:
            return
        yield block


def key_logs_in(file: BufferedIOBase) -> Iterator[bytes]:
    """Yield the secrets that are stored in any pcapng file."""
    orders = {struct.pack(order + "II", _SECRETS_BLOCK, _TLS_KEY_LOG): order for order in "<>"}
    for block in _blocks(file):
        if order := orders.get(block[:4] + block[8:12]):
            yield block[16 : 16 + struct.unpack_from(order + "I", block, 12)[0]]


def _end_of_earlier_drafts(capture: Path, first_packet: bytes) -> int:
    """Return where a capture's last whole packet ends, before any copy of this draft's first."""
    end = position = 0
    if capture.exists():
        with capture.open("rb") as file:
            for block in _blocks(file):
                if block == first_packet:  # whose time is in nanoseconds, so it has no double
                    break
                position += len(block)
                if struct.unpack_from("<I", block)[0] == _PACKET_BLOCK:
                    end = position
    return end


def _secrets_block(secrets: bytes) -> bytes:
    padded = secrets + b"\0" * (-len(secrets) % 4)
    length = 20 + len(padded)
    head = struct.pack("<IIII", _SECRETS_BLOCK, length, _TLS_KEY_LOG, len(secrets))
    return head + padded + struct.pack("<I", length)


def trials_in(capture: Path) -> set[int]:
    """Return the trials whose packets a capture has labelled."""
    if not capture.exists() or not capture.stat().st_size:
        return set()
    with capture.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        return set(map(int, re.findall(rb"trial=(\d+) role=", data)))
