"""`pqshake shell`."""

import signal
import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager

import click

from pqshake import software
from pqshake.commands import _options
from pqshake.common import console
from pqshake.common.errors import InputError
from pqshake.engine import controller, sandbox
from pqshake.engine.shell import Shell
from pqshake.model.arm import Arm
from pqshake.model.experiment import load
from pqshake.model.protocols import TLS


@click.command()
@_options.experiment
@_options.overrides
def command(name: str, overrides: tuple[str, ...]) -> None:
    """Open Mininet's command line on an experiment's live network, with its servers up."""
    experiment = load(name, overrides)
    if experiment.is_local:
        raise InputError(f"{experiment.name} has no network; try `pqshake shell delay`")
    for note in experiment.notes:
        console.warn(note)
    sandbox.check()
    network, *others = experiment.networks
    if others:
        console.say(f"This is the first of {len(others) + 1} networks; choose another with --set.")
    arms = [cell.arm for cell in experiment.cells if cell.network == network]
    if all(arm.spec != TLS for arm in arms):  # so that openssl has a server to talk to
        arms.append(Arm(group=arms[0].group, signature=arms[0].signature, stack=arms[0].stack))
    job = Shell(
        network, arms, experiment.options.deadline, software.ensure(controller.needs(experiment))
    )
    with _terminal_restored(), sandbox.sandboxed(job, terminal=True) as events:
        for _ in events:
            # From here on, Ctrl-C stops the command at the prompt.
            if sys.stdin.isatty():
                signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def _terminal_restored() -> Iterator[None]:
    """Mininet changes the terminal's mode, and does not change it back."""
    mode = termios.tcgetattr(sys.stdin) if sys.stdin.isatty() else None
    try:
        yield
    finally:
        if mode:
            termios.tcsetattr(sys.stdin, termios.TCSADRAIN, mode)
