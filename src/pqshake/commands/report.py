"""`pqshake report`: render stored results, or compare several."""

from pathlib import Path

import click

from pqshake import api
from pqshake.commands import _options, _output
from pqshake.common.resources import resource


@click.command(
    "report",
    epilog=f"\b\nTo use the analysis in an R session, source\n{resource('reports') / 'load.R'}",
)
@click.argument("results", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Where the report goes.  [default: RESULTS, or for several a new folder in results/]",
)
@click.option(
    "--template",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Your own R Markdown file, in place of the built-in report.",
)
@_options.as_json
def command(
    results: tuple[Path, ...], out: Path | None, template: Path | None, as_json: bool
) -> None:
    """Render the report of a results directory, or compare several."""
    with _output.document(as_json) as document:
        page = api.report(*results, out=out, template=template)
        if len(results) == 1:
            document |= _output.describe(api.open(results[0]))
        document |= _output.show_report(page)
