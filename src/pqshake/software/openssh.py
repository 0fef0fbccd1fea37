"""An OpenSSH with ML-KEM: the system's if it is new enough, and otherwise conda-forge's."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.common.subprocesses import run
from pqshake.software import cache, packages
from pqshake.software.sources import from_conda_forge

# An older sshd starts its second program only once the client has spoken, and so in the times.
_OLDEST = (10, 3)
_FROM_CONDA = "10.5p1"
_PROGRAMS = ("ssh", "sshd", "ssh-keygen")


@dataclass(frozen=True)
class OpenSsh:
    """Its programs, and its version as the client gives it."""

    ssh: Path
    sshd: Path
    keygen: Path
    version: str


def _prefix() -> Path:
    return cache.root() / f"programs/openssh-{_FROM_CONDA}"


def find() -> OpenSsh | None:
    """Return an OpenSSH that is new enough on both sides."""
    for path in (str(_prefix() / "bin"), packages.search_path()):
        found = [Path(each) for name in _PROGRAMS if (each := shutil.which(name, path=path))]
        if len(found) == len(_PROGRAMS):
            ssh, sshd, keygen = found
            versions = [_version(ssh), _version(sshd)]
            if all(_number(version) >= _OLDEST for version in versions):
                return OpenSsh(ssh, sshd, keygen, versions[0])
    return None


def ensure(may_install: bool = True) -> OpenSsh:
    """Return such an OpenSSH, installing one into the cache if there is none."""
    if not (found := find()) and may_install:
        from_conda_forge(f"OpenSSH {_FROM_CONDA}", f"openssh={_FROM_CONDA}", _prefix())
        found = find()
    if found:
        return found
    client = shutil.which("ssh")
    has = f"this machine's ssh is {_version(Path(client))}" if client else "this machine has none"
    raise RunError(
        f"SSH needs both ssh and sshd of OpenSSH {_OLDEST[0]}.{_OLDEST[1]} or later, and {has};"
        " put those on PATH, or micromamba to install them, or use `nix run .#full`"
    )


def _version(program: Path) -> str:
    return run(program, "-V").stderr.strip()


def _number(version: str) -> tuple[int, ...]:
    found = re.search(r"OpenSSH_(\d+)\.(\d+)", version)
    return tuple(map(int, found.groups())) if found else ()
