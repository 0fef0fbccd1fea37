"""What `run`, `resume` and `report` print: text for people, and with --json one document."""

import json
import math
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import asdict
from pathlib import Path

from pqshake import api
from pqshake.common import console
from pqshake.common.errors import BudgetError
from pqshake.reporting import budget, terminal

Document = dict[str, object]

# Those of the report's tables that answer the question, where the run has them.
_TABLES = (
    "verdict",
    "summary",
    "tail",
    "mix",
    "headroom",
    "options",
    "page",
    "bill",
    "budget",
    "checks",
)


@contextmanager
def document(wanted: bool) -> Iterator[Document]:
    """Give a document to fill. If it is wanted, standard output gets it and nothing else."""
    entries: Document = {}
    with redirect_stdout(sys.stderr) if wanted else nullcontext():
        yield entries
    if wanted:
        print(json.dumps(_finite(entries), indent=1, default=str, allow_nan=False))
    if isinstance(rows := entries.get("budget"), list):
        _enforce_budget(rows)


def _enforce_budget(rows: list[dict[str, object]]) -> None:
    failed = Counter(row["outcome"] for row in rows if row["outcome"] != "within")
    if failed or not rows:
        counts = ", ".join(f"{outcome}: {count}" for outcome, count in failed.items())
        raise BudgetError(
            f"{len(rows) - failed.total()} of {len(rows)} comparisons are shown to be within the"
            f" budget ({counts or 'no arm has samples yet'}); the report lists them in"
            " tables/budget.csv"
        )


def _finite(value: object) -> object:
    """JSON has no infinity, so a bound that is not known becomes null."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def show_forecast(forecast: api.Forecast) -> Document:
    """Print what a run would do."""
    roles = ", ".join(f"{count:,} {role}s" for role, count in forecast.roles.items())
    blocks = f"{forecast.blocks} block{'s' * (forecast.blocks != 1)}"
    lines = {
        "cells": f"{forecast.cells:,} (arms: {forecast.arms:,}, networks: {forecast.networks:,})",
        "trials": f"{forecast.trials:,} ({roles}) in {blocks}, after the warm-up",
        "estimated time": forecast.time,
        "to install first": ", ".join(forecast.to_install) or "nothing",
    }
    console.out.print(forecast.title, style="bold", soft_wrap=True)
    for label, text in lines.items():
        console.out.print(f"  {label + ':':<18}{text}", soft_wrap=True)
    if forecast.programs:
        console.out.print("It runs these with your rights, and the estimate leaves out their time:")
    for line in forecast.program_lines:
        console.out.print(line, soft_wrap=True)
    return asdict(forecast)


def describe(results: api.Results) -> Document:
    """Return what identifies a run, and how it went."""
    run = results.record
    return {
        "path": results.path,
        "name": run["name"],
        "title": run["title"],
        "complete": run["complete"],
        "samples": results.statuses(),
        "warnings": [each["message"] for each in run.get("warnings", ())],
        "report": None,
        **({"budget": []} if run["design"].get("budget") else {}),
    }


def show_results(results: api.Results, *, reported: bool) -> Document:
    """Print where the results are, or the answer of their report."""
    if reported and results.report:
        return describe(results) | show_report(results.report)
    console.out.print(f"Results: {results.path}", soft_wrap=True)
    entries = describe(results)
    return entries | {"budget": budget.judge(results.path)} if "budget" in entries else entries


def show_report(page: Path) -> Document:
    """Print the answer of a report."""
    terminal.print_summary(page.parent)
    console.out.print(f"\nReport: {page}", soft_wrap=True)
    report = api.Results(page.parent)
    tables = {name: report.table(name) for name in _TABLES if name in report.tables()}
    return {"report": page, "answer": report.table("answer"), **tables}
