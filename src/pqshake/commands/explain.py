"""`pqshake explain`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click
from rich.table import Table

from pqshake import api
from pqshake.commands import _options, _output
from pqshake.common import console
from pqshake.diagnosis.timeline import Packet

_SHOWN_PACKETS = 80
_PAUSE_MS = 50  # a longer silence gets a line of its own


@click.command()
@click.argument("directory", metavar="RESULTS", type=click.Path(path_type=Path))
@click.argument("number", metavar="TRIAL", type=int)
@click.option(
    "--out", type=click.Path(path_type=Path), help="For its files [default: RESULTS/explain]."
)
@_options.as_json
def command(directory: Path, number: int, out: Path | None, as_json: bool) -> None:
    """Replay one trial from its seed, and show where its time went."""
    with _output.document(as_json) as document:
        found = api.explain(directory, number, out=out)
        document |= asdict(found)
        console.out.print(found.title, style="bold")
        console.out.print(_table(found.packets))
        console.out.print(found.sentence, style="bold", soft_wrap=True)
        if changes := "; ".join(found.differences):
            console.out.print(f"The replay differs from the original: {changes}.")
        console.out.print(f"Capture: {found.capture}", soft_wrap=True)
        console.out.print(f"Figure: {found.figure}", soft_wrap=True)


def _table(packets: Sequence[Packet]) -> Table:
    table = Table(box=None)
    for heading in ("sent ms", "client    server", "packet", "bytes", "arrived ms"):
        table.add_column(heading, justify="left" if heading == "packet" else "right")
    last_ms = 0.0
    for packet in packets[:_SHOWN_PACKETS]:
        if packet.sent_ms - last_ms > _PAUSE_MS:
            table.add_row("", f"{packet.sent_ms - last_ms:,.0f} ms silent", style="dim")
        last_ms = max(last_ms, packet.arrived_ms or packet.sent_ms)
        dropped = packet.arrived_ms is None
        arrows = (
            ("-------X        ", "        X-------")
            if dropped
            else ("-" * 15 + ">", "<" + "-" * 15)
        )
        table.add_row(
            f"{packet.sent_ms:,.2f}",
            arrows[not packet.up].replace(" ", "\N{NO-BREAK SPACE}"),
            packet.label,
            f"{packet.size:,}",
            packet.fate if dropped else f"{packet.arrived_ms:,.2f}",
            style="bold red" if dropped else None,
        )
    if len(packets) > _SHOWN_PACKETS:
        table.add_row("", f"{len(packets) - _SHOWN_PACKETS:,} more packets", style="dim")
    return table
