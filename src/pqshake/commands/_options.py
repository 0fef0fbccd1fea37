"""Options that several commands share."""

import click

experiment = click.argument("name", metavar="EXPERIMENT")
overrides = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    help="Override a key of the experiment; commas make a list. May be repeated.",
)
