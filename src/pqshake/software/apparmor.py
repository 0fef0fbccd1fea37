"""AppArmor profiles that keep a system's program from pqshake's files, as Ubuntu 25.10's do."""

import os
import shutil
import subprocess
from collections.abc import Set
from functools import cache
from pathlib import Path

from pqshake.common import console
from pqshake.common.errors import RunError
from pqshake.software.packages import search_path

# What each program must be free to do. Each is also the name of a need.
PROGRAMS = {
    "openvpn": "load the measured OpenSSL or read the run's keys",
    "tshark": "read the capture",
}
_ENABLED = Path("/sys/module/apparmor/parameters/enabled")


def label(program: str) -> str:
    """Return the profile under which a program runs, such as "tshark (enforce)"."""
    path = shutil.which(program, path=search_path())
    if not (path and _ENABLED.exists() and _ENABLED.read_text().startswith("Y")):
        return ""
    # Only root may list the profiles, but anyone may ask about a process of their own.
    quiet = subprocess.DEVNULL
    with subprocess.Popen([path, "--version"], stdin=quiet, stdout=quiet, stderr=quiet) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        try:
            return Path(f"/proc/{process.pid}/attr/current").read_text().strip()
        except OSError:
            return ""


def obstacle(program: str) -> str | None:
    """Return the cause and the remedy, if a profile of its own confines a program."""
    if label(program) != f"{program} (enforce)":
        return None
    return (
        f"AppArmor confines {program} on this machine, so it may not {PROGRAMS[program]}. To have"
        " the profile only log until the next boot, run `sudo apparmor_parser --replace --Complain"
        f" /etc/apparmor.d/{program}`. The {program} of pqshake's Nix flake is not confined."
    )


def check(needs: Set[str]) -> None:
    """Refuse a confined OpenVPN, and warn of a confined tshark."""
    for program in PROGRAMS.keys() & needs:
        if shutil.which(program, path=search_path()):
            _check(program)


@cache
def _check(program: str) -> None:
    if not (problem := obstacle(program)):
        return
    # Without our OpenSSL, OpenVPN would quietly load the system's. tshark would only fail.
    if program == "openvpn":
        raise RunError(problem)
    console.warn(problem)
