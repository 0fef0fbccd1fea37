"""`pqshake run`."""

from pathlib import Path
from typing import Any

import click

from pqshake import api
from pqshake.commands import _options, _output
from pqshake.engine.launch import MOST_LANES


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
    type=click.IntRange(1, MOST_LANES),
    help="How many trials may wait at once; 1 is strictly serial. [default: the most]",
)
@_options.dry_run
@_options.no_report
@click.option("--capture", is_flag=True, help="Store the packets, with their keys, as pcapng.")
@_options.metrics
@_options.cluster
@_options.as_json
def command(
    name: str,
    overrides: tuple[str, ...],
    dry_run: bool,
    no_report: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Run an experiment, by its built-in name or its path, or repeat a results directory."""
    with _output.document(as_json) as document:
        if dry_run:
            document |= _output.show_forecast(
                api.plan(name, overrides, report=not no_report, **options)
            )
        else:
            results = api.run(name, overrides, report=not no_report, **options)
            document |= _output.show_results(results, reported=not no_report)
