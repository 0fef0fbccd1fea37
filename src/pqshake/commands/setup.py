"""`pqshake setup`: install and build ahead of time."""

import click

from pqshake import software
from pqshake.common import console
from pqshake.common.errors import RunError
from pqshake.engine import sandbox
from pqshake.software.needs import FIRST_RUN, FOR_TESTS

_PARTS = "\b\nParts:\n" + "\n".join(f"  {need:13} {what}" for need, what in software.NEEDS.items())


@click.command(epilog=_PARTS)
@click.argument("parts", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Everything that any experiment needs.")
def command(parts: tuple[str, ...], everything: bool) -> None:
    """Install and build now what a run would on first use.

    Without PARTS, that is what `pqshake run loss` needs.
    """
    if everything:
        parts += tuple(need for need in software.NEEDS if need not in FOR_TESTS)
    needs = parts or FIRST_RUN
    if "testbed" in needs:
        try:
            sandbox.check()
        except RunError as error:  # an image may well be built where it cannot run
            console.warn(str(error))
    software.ensure(needs)
    # The provider and the clients hold only what a run asks for, so each part has its own.
    for need in needs:
        software.ensure([need])
    console.say(f"Ready: {', '.join(dict.fromkeys(needs))}.")
