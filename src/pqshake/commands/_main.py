"""The `pqshake` command: finds the subcommands and turns failures into exit statuses."""

import importlib
import io
import os
import pkgutil
import sys

import click

from pqshake import __version__, commands
from pqshake.common import console
from pqshake.common.errors import InputError, PqshakeError, beyond_the_locale
from pqshake.engine import plugins

INTERRUPTED = 130


class Commands(click.Group):
    """The modules of `pqshake.commands`, each imported only when it is used."""

    @staticmethod
    def _modules() -> dict[str, str]:
        names = (module.name for module in pkgutil.iter_modules(commands.__path__))
        return {name.rstrip("_"): name for name in names if not name.startswith("_")}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = self._modules().get(cmd_name)
        if module is None:
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{module}").command
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="pqshake")
def cli() -> None:
    """Measure what post-quantum cryptography costs a connection.

    Start with `pqshake run loss`.
    """


def main() -> None:
    """Run the command line and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a locale may lack a title's letters
    # `pqshake shell` and `nix develop` set these for the measured OpenSSL. The one inside
    # cryptography would load the provider too, and complain. Our programs are each given their own.
    if os.access(f"{os.environ.get('OPENSSL_MODULES')}/oqsprovider.so", os.F_OK):
        os.environ.pop("OPENSSL_CONF", None)
    try:
        plugins.load()
        status = cli.main(prog_name="pqshake", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except PqshakeError as error:
        console.fail(str(error))
        status = error.exit_status
    except UnicodeEncodeError as error:
        console.fail(beyond_the_locale(error))
        status = InputError.exit_status
    except (click.Abort, KeyboardInterrupt):
        console.say("Interrupted.")
        status = INTERRUPTED
    sys.exit(status or 0)
