"""A report's first screen, printed. R has written every word of it."""

import csv
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from rich import box
from rich.table import Table
from rich.text import Text

from pqshake.common import console
from pqshake.model.labels import as_written

_Row = dict[str, str]


def print_summary(report_dir: Path) -> None:
    """Print the conclusion, the table and the further findings of a rendered report."""
    lines = _read(report_dir, "answer")

    def said(kind: str) -> list[str]:
        return [line["text"] for line in lines if line["kind"] == kind]

    if said("answer"):
        console.out.print(Text(" ".join(said("answer"))), end="\n\n")
    for failure in said("failed"):
        console.out.print(Text.assemble(("Failed check. ", "bold red"), failure), end="\n\n")
    if rows := _read(report_dir, "overview"):
        shown = _fitted(rows, console.out.width)
        console.out.print(_table(shown))
        captions = said("caption") + ["The report's table has more."] * (shown != rows)
        console.out.print(Text(" ".join(captions), "dim"), end="\n\n")
    findings = Table.grid(padding=(0, 1))
    for finding in said("also"):
        findings.add_row("-", Text(finding, overflow="fold"))
    if findings.rows:
        console.out.print(findings, "")
    if said("note"):
        console.out.print(Text(" ".join(said("note")), "dim"))
    for command in said("command"):
        console.out.print(Text(f"  {command}"), soft_wrap=True)


def _read(report_dir: Path, name: str) -> list[_Row]:
    with (report_dir / "tables" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return [
            {_printable(column): _printable(text) for column, text in row.items()}
            for row in csv.DictReader(file)
        ]


def _printable(text: str) -> str:
    """Undo the guard against spreadsheets, and guard against the terminal instead."""
    text = "".join(each if each.isprintable() else " " for each in as_written(text))
    text = text.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    return text.encode(console.out.encoding, "replace").decode(console.out.encoding)


def _widths(rows: Sequence[_Row]) -> dict[str, int]:
    """Return the width of each column of figures. Only its title may wrap."""
    return {
        name: max(*(len(row[name]) for row in rows), *map(len, name.split()))
        for name in rows[0]
        if name not in ("section", "arm")
    }


def _fitted(rows: list[_Row], width: int) -> list[_Row]:
    """Return the rows as they fit: the later columns lose their intervals, and then their place."""
    names_width = min(max(len(row["arm"]) + bool(row["section"]) for row in rows), width // 3)

    def fits() -> bool:
        return names_width + sum(each + 2 for each in _widths(rows).values()) <= width

    columns = list(_widths(rows))
    for name in reversed(columns[2:]):
        if not fits():
            rows = [row | {name: row[name].split(" [")[0]} for row in rows]
    for name in reversed(columns[1:]):
        if not fits():
            rows = [{key: text for key, text in row.items() if key != name} for row in rows]
    return rows


def _table(rows: Sequence[_Row]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column(overflow="fold")
    widths = _widths(rows)
    for name, width in widths.items():
        table.add_column(Text(name), justify="right", width=width)
    for section, members in groupby(rows, lambda row: row["section"]):
        if section:
            table.add_row(Text(section, style="bold"))
        for row in members:
            cells = [Text(row[name], _style(row[name])) for name in widths]
            table.add_row(Text(" " * bool(section) + row["arm"]), *cells)
    return table


def _style(text: str) -> str:
    if text.startswith(("hangs", "fails")):
        return "bold red"
    return "yellow" if "*" in text or text.endswith(" late") else ""
