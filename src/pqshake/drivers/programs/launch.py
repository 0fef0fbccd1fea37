"""Starting a program of the user's: its placeholders, its environment and its containment."""

import base64
import hashlib
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pqshake.common.errors import InputError
from pqshake.common.subprocesses import output_of
from pqshake.drivers import openssl
from pqshake.drivers.base import Site
from pqshake.drivers.credentials import Credentials
from pqshake.drivers.programs import code
from pqshake.model import algorithms, ciphers, programs
from pqshake.model.arm import Arm
from pqshake.model.support import Side
from pqshake.pki.authority import HOST_NAME
from pqshake.software import packages

# The testbed has no route to a proxy, the desktop is outside it, and the rest is pqshake's own.
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
_UNSET = (
    *_PROXIES,
    *(name.upper() for name in _PROXIES),
    *("DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "PYTHONPATH", "SSLKEYLOGFILE"),
)


def check_installed(arm: Arm) -> None:
    """Raise InputError if the program of one of an arm's commands cannot be found."""
    for key, spec in zip(programs.COMMAND_KEYS, (arm.client_spec, arm.server_spec), strict=True):
        program = (command := getattr(arm, key)) and programs.program_of(command)
        if not program or (program == "openssl" and spec.is_openssl):
            continue
        if not shutil.which(program, path=packages.search_path()):
            if os.path.isfile(program) and "/" in program:  # noqa: PTH113 (Path can raise)
                raise InputError(f"{key}: {program} cannot be run; allow that with `chmod +x`")
            raise InputError(
                f"{key}: the program {program} was not found; install it, or correct its path"
            )


@dataclass(frozen=True)
class UserProgram:
    """One side's command, with what all its runs for one arm have in common."""

    command: str
    values: Mapping[str, str]  # of the placeholders
    variables: Mapping[str, str]
    contain: Path
    edits: code.EditWatch | None = None

    @classmethod
    def ours(cls, site: Site, command: str) -> Self:
        """Return a command that a driver has written, with only {address} and {port} left open."""
        variables = {"PATH": packages.search_path(), "OPENSSL_CONF": os.devnull}
        return cls(command, {"host": HOST_NAME}, variables, site.installed.tool("pqshake-contain"))

    @classmethod
    async def prepare(
        cls, site: Site, arm: Arm, side: Side, held: Credentials, path: str = "/"
    ) -> Self:
        """Work out the placeholders."""
        folder = site.new_folder(side)
        is_client = side == "client"
        spec = arm.client_spec if is_client else arm.server_spec
        identity = held.client if is_client else held.server
        values = {
            "host": held.host_name,
            "path": path,
            "cipher": ciphers.SUITES.get(arm.cipher) or ":".join(ciphers.SUITES.values()),
            "group": algorithms.group(arm.group if is_client else arm.server_group).tls_name(
                spec.name
            ),
            "ca": str(held.client_trusts if is_client else held.server_trusts or held.server.root),
            "pin": await _pin(site, arm, held),
        }
        if identity:
            # HAProxy looks for the key under the certificate's name, with .key added.
            values["certificate"] = str(shutil.copy(identity.chain, folder / f"{side}.pem"))
            values["key"] = str(shutil.copy(identity.key, folder / f"{side}.pem.key"))
        variables = {"PATH": packages.search_path()}
        if spec.is_openssl:
            ours = site.installed.tool("openssl", spec.name).parent
            variables = site.installed.env(spec.name) | {"PATH": f"{ours}:{variables['PATH']}"}
        if arm.spec.carries_any_data:  # many programs have no option for the group
            variables |= openssl.environment(site, arm, side)
        command = arm.client_command if is_client else arm.server_command
        contain = site.installed.tool("pqshake-contain")
        return cls(command, values, variables, contain, code.EditWatch(arm, side))

    def arguments(
        self, folder: Path, address: str, port: int, keylog: Path | None = None
    ) -> list[str]:
        """Return the command line of one run, which has a new, empty `folder` to itself."""
        if self.edits:
            self.edits.check()
        hosts, own = folder / "hosts", folder / "files"
        own.mkdir()
        hosts.write_text(f"127.0.0.1 localhost\n{address} {self.values['host']}\n")
        values = {**self.values, "address": address, "port": str(port), "folder": str(own)}
        variables = {
            **self.variables,
            **{f"PQSHAKE_{name.upper()}": value for name, value in values.items()},
            **({"SSLKEYLOGFILE": str(keylog)} if keylog else {}),
        }
        settings = [*_UNSET, *(f"{name}={value}" for name, value in variables.items())]
        words = programs.filled(self.command, values)
        return [str(self.contain), str(hosts), *settings, "--", *words]

    def identity(self) -> str:
        """Return the program's path and hash, so that a run can be repeated with the same one."""
        name = programs.program_of(self.command)
        if not (path := shutil.which(name, path=self.variables["PATH"])):
            return name
        return f"{path} (SHA-256 {code.digest(Path(path))[:16]})"


async def _pin(site: Site, arm: Arm, held: Credentials) -> str:
    """Return the hash of the server's public key (RFC 7469), for clients that take no CA file."""
    if arm.fault == "untrusted-chain":
        return base64.b64encode(hashlib.sha256(b"another key").digest()).decode()
    tool = arm.server_spec.certificate_tool
    arguments = ("x509", "-noout", "-pubkey", "-in", held.server.chain)
    text = await output_of(
        [site.installed.tool("openssl", tool), *arguments], site.installed.env(tool)
    )
    key = base64.b64decode("".join(text.splitlines()[1:-1]))
    return base64.b64encode(hashlib.sha256(key).digest()).decode()
