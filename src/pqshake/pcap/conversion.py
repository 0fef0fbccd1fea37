"""Packet captures become a results directory."""

import gc
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from rich.text import Text

from pqshake import software
from pqshake.common import console
from pqshake.common.errors import InputError
from pqshake.pcap.reader import read_capture
from pqshake.pcap.table import tabulate
from pqshake.store import results


def convert_into(
    out: Path,
    captures: Sequence[Path],
    keylogs: Sequence[Path] = (),
    at: Literal["client", "server"] | None = None,
) -> None:
    """Write a new results directory with one row for each connection in some captures."""
    results.refuse_occupied(out)
    results.refuse_unwritable(out)
    if not captures:
        raise InputError("there is nothing to read; name at least one capture")
    if len({capture.resolve() for capture in captures}) < len(captures):
        raise InputError("a capture is named twice, and would count twice; name each once")
    if at not in ("client", "server", None):
        raise InputError(
            f"a capture cannot be at '{at}'; say 'client' or 'server', or leave it out"
        )
    tshark = software.ensure(["tshark"]).tool("tshark")
    found, usual_threshold = [], gc.get_threshold()
    gc.set_threshold(100_000)  # there may be millions of packets, with no cycles among them
    try:
        for capture in captures:
            with console.err.status(Text(f"Reading {capture.name}")):
                found.append(read_capture(capture, keylogs, tshark=tshark, at=at))
    finally:
        gc.set_threshold(*usual_threshold)
    for warning in dict.fromkeys(warning for capture in found for warning in capture.warnings):
        console.warn(warning)
    if not any(capture.connections for capture in found):
        remedy = (
            "capture both directions, from before the client connects, on an interface that it"
            " uses (inside any encrypted tunnel, such as WireGuard or IPsec)"
        )
        raise InputError(
            f"no handshake of a known protocol can be read in {', '.join(map(str, captures))}; "
            + ("see the warning above" if any(each.warnings for each in found) else remedy)
        )
    results.write_results(out, *tabulate(found))
