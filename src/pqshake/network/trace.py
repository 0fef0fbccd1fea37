"""Mahimahi traces: each line is the millisecond of one chance to send 1500 bytes."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from pqshake.files import read_text

_SIZE_LIMIT = 100_000_000
_TIME_LIMIT_MS = 2**32 - 1


@dataclass(frozen=True)
class Trace:
    """A checked trace."""

    name: str
    sha256: str
    mean_kbit: float
    text: str = field(compare=False, repr=False)  # bare numbers, one a line


def read(path: Path) -> Trace:
    """Read a trace, or raise ValueError with the line that is wrong."""
    times: list[int] = []
    for number, line in enumerate(read_text(path, _SIZE_LIMIT).splitlines(), 1):
        word = line.partition("#")[0].strip()
        if not word:
            continue
        where = f"line {number} of {path}"
        if not (word.isascii() and word.isdigit() and len(word) < 20):
            raise ValueError(f"{where} is '{word[:40]}'; each line must be a whole millisecond")
        if int(word) > _TIME_LIMIT_MS:
            raise ValueError(f"{where} is {word}; times count in milliseconds from the start")
        if times and int(word) < times[-1]:
            raise ValueError(f"{where} goes back from {times[-1]} to {word}; sort the times")
        times.append(int(word))
    if not times or times[-1] == 0:
        raise ValueError(f"{path} has no time above 0, so it has no length; add a later line")
    text = "".join(f"{time}\n" for time in times)
    digest = hashlib.sha256(text.encode()).hexdigest()
    return Trace(path.name, digest, len(times) * 1500 * 8 / times[-1], text)
