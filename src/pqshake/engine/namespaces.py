"""Whether this user may make the testbed's namespaces, and what to do if not."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.common.resources import resource
from pqshake.common.subprocesses import run
from pqshake.software import nix, packages

_NAMESPACES = ("--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child")
_SYSCTLS = Path("/proc/sys")
# Each setting that can forbid them: the value that does, and one that does not.
_SWITCHES = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "15000"),
    "user.max_net_namespaces": ("0", "15000"),
}


def unshare_command() -> list[str]:
    """Return the command that makes the namespaces, having tried it. Nothing need be installed."""
    as_user = ["unshare", "--user", "--map-root-user", *_NAMESPACES]
    ip = shutil.which("ip", path=packages.search_path())
    inside = [ip, "link", "set", "lo", "up"] if ip else ["true"]
    for command in [["unshare", *_NAMESPACES], as_user] if os.geteuid() == 0 else [as_user]:
        try:
            trial = run(*command, *inside)
        except FileNotFoundError:
            raise RunError("`unshare` is missing; install util-linux") from None
        if trial.returncode == 0:
            return command
    raise RunError(f"cannot create the testbed's namespaces ({trial.stderr.strip()}). {remedy()}")


def remedy() -> str:
    """Name the setting that forbids them here, and the two ways round it."""
    changes = [
        f"{name}={allowing}"
        for name, (forbidding, allowing) in _SWITCHES.items()
        if _setting(name) == forbidding
    ]
    allow = f"allow them until the next boot with `sudo sysctl {' '.join(changes)}`"
    if os.geteuid() == 0 and Path("/proc/self/uid_map").read_text().split()[2] != "1":
        return f"As root, {allow}." if changes else "In a container, run it with --privileged."
    as_root = f"Run it as root, with `sudo {shlex.join(_own_command())} ...`"
    return f"{as_root}, or {allow}." if changes else f"{as_root}. A container needs --privileged."


def _setting(name: str) -> str | None:
    try:
        return _SYSCTLS.joinpath(*name.split(".")).read_text().strip()
    except OSError:
        return None


def _own_command() -> list[str]:
    """Return this pqshake by its full path, since sudo drops PATH, and Nix and a venv with it."""
    if nix.in_use():
        wrapper = resource("").parents[1] / "bin/pqshake"
        return [str(wrapper) if wrapper.is_file() else shutil.which("pqshake") or "pqshake"]
    launcher = resource("pqshake")
    return [str(launcher)] if launcher.is_file() else [sys.executable, "-m", "pqshake"]
