"""`pqshake run`."""

from datetime import datetime
from itertools import count
from pathlib import Path

import click

from pqshake import console, results, run, stack
from pqshake.commands import _options
from pqshake.experiment import Experiment, load
from pqshake.plan import Plan

DEFAULT_LANES = 256


@click.command()
@_options.experiment
@_options.overrides
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="The results directory [default: results/NAME-TIMESTAMP]. The same one resumes.",
)
@click.option("--full", is_flag=True, help="Use the publication-size grid, the table [full].")
@click.option(
    "--lanes",
    type=click.IntRange(1, 1000),
    default=DEFAULT_LANES,
    show_default=True,
    help="How many trials may wait at once; 1 is strictly serial.",
)
@click.option("--dry-run", is_flag=True, help="Show the cells, trials and time, and stop.")
@click.option("--no-report", is_flag=True, help="Measure, and leave the report for later.")
def command(
    name: str,
    overrides: tuple[str, ...],
    out: Path | None,
    full: bool,
    lanes: int,
    dry_run: bool,
    no_report: bool,
) -> None:
    """Run an experiment, by its built-in name or its path, and report on it."""
    experiment = load(name, overrides, full=full)
    for_report = set() if no_report else {"report"}
    if experiment.is_local:
        from pqshake import local

        if dry_run:
            cells = len(experiment.cells)
            console.out.print(f"{cells:,} cells, {cells * experiment.options.samples:,} trials")
            return
        directory = out or _new_directory(experiment)
        local.run(experiment, directory)
    else:
        plan = Plan(experiment, lanes)
        if dry_run:
            _describe(plan, stack.missing(run.needs(experiment) | for_report))
            return
        if out and not (out / results.RUN_FILE).exists():
            results.refuse_occupied(out)
        if stack.missing(run.needs(experiment) | for_report):
            stack.ensure(run.needs(experiment) | for_report)  # together, so that they overlap
        installed = stack.ensure(run.needs(experiment))
        directory = out or _new_directory(experiment)
        console.say(f"{experiment.options.title}: {_size(plan)}, about {_time(plan)}.")
        try:
            run.measure(plan, installed, directory)
        except KeyboardInterrupt:
            console.say(f"The rows so far are safe. To resume, run again with --out {directory}")
            raise
    _report(directory, skip=no_report)


def _new_directory(experiment: Experiment) -> Path:
    stem = f"{experiment.name}-{datetime.now():%Y%m%d-%H%M%S}"
    names = (Path("results", stem if number == 1 else f"{stem}-{number}") for number in count(1))
    return next(path for path in names if results.claim(path))


def _size(plan: Plan) -> str:
    cells = len(plan.experiment.cells)
    return f"{cells:,} cell{'s' * (cells != 1)}, {plan.size:,} trials"


def _time(plan: Plan) -> str:
    return console.duration(plan.estimated_s())


def _describe(plan: Plan, missing: list[str]) -> None:
    experiment = plan.experiment
    roles = ", ".join(f"{plan.count(role):,} {role}s" for role in ("sample", "control", "solo"))
    lines = {
        "cells": f"{len(experiment.cells):,}"
        f" (arms: {len(experiment.arms):,}, networks: {len(experiment.networks):,})",
        "trials": f"{plan.size:,} ({roles}) in {plan.blocks} blocks, after the warm-up",
        "estimated time": f"about {_time(plan)}",
        "to install first": ", ".join(missing) or "nothing",
    }
    console.out.print(experiment.options.title, style="bold", soft_wrap=True)
    for label, text in lines.items():
        console.out.print(f"  {label + ':':<18}{text}", soft_wrap=True)


def _report(directory: Path, *, skip: bool) -> None:
    if skip:
        console.out.print(f"Results: {directory}", soft_wrap=True)
        return
    from pqshake import report

    try:
        page = report.render([directory])
    finally:
        results.give_to_caller(directory)
    report.print_summary(page.parent)
    console.out.print(f"Report: {page}", soft_wrap=True)
