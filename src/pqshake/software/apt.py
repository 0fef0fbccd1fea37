"""Installing system packages, with the user's consent."""

import os
import shutil
import subprocess
from collections.abc import Sequence

import click

from pqshake.common import console
from pqshake.common.errors import RunError
from pqshake.common.subprocesses import run
from pqshake.software.packages import Package

_SERVICES = (
    "openvswitch-switch",
    "prometheus",
    "haproxy",
    "redis-server",
    "mosquitto",
    "postgresql",
)
_OPTIONS = ("-y", "-o", "DPkg::Lock::Timeout=600")


def prepare(packages: Sequence[Package]) -> None:
    """Say what will be installed, ask on a terminal, and get the right to install it."""
    names = " ".join(package.name for package in packages)
    if shutil.which("apt-get") is None:
        raise RunError(
            f"these are missing, under Debian's names: {names}. Install them with this system's "
            "package manager, or use Nix, which brings everything: nix run .#experiment-loss"
        )
    console.say(f"pqshake needs these system packages, from apt: {names}")
    for package in packages:
        if package.name in _SERVICES:
            console.say(
                f"{package.name} starts a system service, which pqshake does not use: "
                f"`sudo systemctl disable --now {package.name}` turns it off."
            )
    by_hand = f"install them with `sudo apt-get install {names}` and run the command again"
    asking = _can_ask()
    if asking and not click.confirm("Install them?", default=True, err=True):
        raise RunError(f"nothing was installed; {by_hand}")
    if os.geteuid() != 0:
        sudo = ["sudo", "true"] if asking else ["sudo", "-n", "true"]
        if shutil.which("sudo") is None or subprocess.run(sudo, check=False).returncode != 0:
            raise RunError(f"installing packages needs root; {by_hand}")


def update() -> None:
    """Refresh apt's lists. One broken source fails this, so only `install` decides."""
    _apt_get("update")


def install(packages: Sequence[Package]) -> None:
    """Install the packages, never removing another."""
    names = [
        next((name for name in p.preferred if run("apt-cache", "madison", name).stdout), p.name)
        for p in packages
    ]
    done = _apt_get("install", "--no-install-recommends", "--no-remove", *names)
    if done.returncode != 0:
        raise RunError(
            f"apt could not install {' '.join(names)}; install them by hand, or use Nix. It said:\n"
            + "\n".join(done.stdout.splitlines()[-15:])
        )


def _can_ask() -> bool:
    return os.isatty(0) and os.isatty(2)


def _apt_get(*arguments: str) -> subprocess.CompletedProcess[str]:
    sudo = [] if os.geteuid() == 0 else ["sudo", "-n"]
    return subprocess.run(
        [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", *_OPTIONS, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        # Out of Ctrl-C's reach: an interrupted dpkg leaves the system in need of repair.
        process_group=0,
        check=False,
    )
