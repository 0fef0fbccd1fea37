"""Other tools' timings as pqshake results. docs/import.md describes the layouts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pqshake import __version__
from pqshake.common.errors import InputError, suggest
from pqshake.importing.hyperfine import read_hyperfine
from pqshake.importing.options import (
    TIMES,
    Columns,
    ImportOptions,
    Timings,
    known_name,
    read_settings,
)
from pqshake.importing.rows import read_table
from pqshake.importing.sheet import read_sheet, read_text
from pqshake.model import algorithms
from pqshake.model.labels import as_text
from pqshake.store import results

_ARM_FACTORS = ("protocol", "group", "signature", "auth", "stack", "response_bytes")
_NETWORK_FACTORS = ("delay_ms", "loss", "rate_kbit", "condition", "file")


def import_into(out: Path, paths: Sequence[Path], assignments: Sequence[str] = ()) -> None:
    """Write a new results directory from files of timings."""
    results.refuse_occupied(out)
    results.write_results(out, *import_files(paths, assignments))


def import_files(
    paths: Sequence[Path], assignments: Sequence[str] = ()
) -> tuple[dict[str, Any], list[Columns]]:
    """Return the `run.json` and the rows of some files of timings, or raise InputError.

    `assignments` are `KEY=VALUE` strings that supply what the files lack.
    """
    settings = read_settings(assignments)
    if not paths:
        raise InputError("there is nothing to import; name at least one file")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("a file is named twice, and would count twice; name each once")
    files, notes = {}, []
    for path in paths:
        files[path], its_notes = _read_file(path, settings)
        notes += its_notes
    notes += _keep_files_apart(files)
    rows = [row for each in files.values() for row in each]
    for number, row in enumerate(rows, 1):
        row |= {"trial": number, "role": "sample"}
        _censor(row, settings.deadline_ms)

    names = dict.fromkeys(str(row["group"]) for row in rows if "group" in row)
    if foreign := [name for name in names if not known_name(algorithms.group, name)]:
        notes.append(f"Kept as written, being no group that pqshake knows: {', '.join(foreign)}.")
    design = _design(rows, settings)
    for factor, value in () if settings.baseline else design["baseline"].items():
        name = str(value).removeprefix("'")
        notes.append(f"The baseline is '{name}'; --set baseline.{factor}=NAME chooses another.")
    run = {
        "source": "import",
        "name": "import",
        "title": settings.title or "Imported timings",
        "complete": True,
        "pqshake_version": __version__,
        "inputs": [path.name for path in paths],
        "design": design,
        "notes": notes,
    }
    if len(hosts := {row.get("host") for row in rows}) == 1 and None not in hosts:
        run["host"] = {"name": hosts.pop()}
    return run, rows


def _read_file(path: Path, settings: ImportOptions) -> Timings:
    text = read_text(path)
    is_json = text.lstrip().startswith("{") or path.suffix.casefold() == ".json"
    if not is_json:
        rows, notes = read_table(read_sheet(path, text), settings)
    elif settings.columns:
        raise InputError(f"{path} is hyperfine's JSON and has no columns; leave out --set column")
    else:
        rows, notes = read_hyperfine(path, text, settings)
    for row in rows:
        for column, value in settings.factors.items():
            if row.setdefault(column, value) != value:
                raise InputError(
                    f"{path} gives {column} as '{row[column]}', but --set as '{value}'; use --set"
                    " only for what the file lacks"
                )
        if is_json:
            row.setdefault("protocol", "command")
    return rows, notes


def _keep_files_apart(files: dict[Path, list[Columns]]) -> list[str]:
    """Make the file a factor if two hold the same cell: they may differ in what neither says."""
    factors = (*_ARM_FACTORS, *_NETWORK_FACTORS, "host")
    cells = [{tuple(map(row.get, factors)) for row in rows} for rows in files.values()]
    if sum(map(len, cells)) == len(set().union(*cells)):
        return []
    stems_differ = len({path.stem for path in files}) == len(files)
    for path, rows in files.items():
        for row in rows:
            row["file"] = as_text(path.stem if stems_differ else str(path))
    return [
        "The files hold the same cells, so each is shown by itself. To give each its own factors,"
        " import them one by one with --set, and report them together."
    ]


def _censor(row: Columns, deadline_ms: float | None) -> None:
    for column in TIMES:
        time = row.get(column)
        if deadline_ms and isinstance(time, float) and time > deadline_ms:
            row |= {column: None, "status": "timeout"}


def _design(rows: list[Columns], settings: ImportOptions) -> dict[str, Any]:
    used = {column for row in rows for column in row}
    arm_factors = [column for column in _ARM_FACTORS if column in used]
    distinct = dict.fromkeys(tuple(map(row.get, arm_factors)) for row in rows)
    arms = [dict(zip(arm_factors, values, strict=True)) for values in distinct]
    for column, value in settings.baseline.items():
        present = [str(arm[column]) for arm in arms if arm.get(column)]
        # The baseline's protocol, say, may well come from another import.
        if value not in present and column not in settings.factors:
            raise InputError(
                f"--set baseline.{column}: '{value}' is not in the data;"
                f" {suggest(str(value), present)}"
            )
    default = {}
    # The last factor in which arms differ decides.
    for factor in ("auth", "protocol", "stack", "signature", "group"):
        if len(values := [*dict.fromkeys(arm[factor] for arm in arms if arm.get(factor))]) > 1:
            default = {factor: next((e for e in values if e in ("x25519", "ed25519")), values[0])}
    return {
        "arm_factors": arm_factors,
        "network_factors": [column for column in _NETWORK_FACTORS if column in used],
        "baseline": settings.baseline or default,
        "arms": arms,
        "deadline_ms": settings.deadline_ms,
        "blocks": None,
        "paired": False,
        "margin_ms": settings.margin[0],
        "margin_pct": settings.margin[1],
    }
