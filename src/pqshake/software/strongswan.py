"""strongSwan with ML-KEM. Debian's binaries lack that plugin, so its source package is built."""

import hashlib
import re
import shutil
from functools import partial
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.software.installed import Installation
from pqshake.software.sources import Pin, fetch

PIN = Pin("6.0.1", "212368cbc674fed31f3292210303fff06da8b90acad2d1387375ed855e6879c4")

_SUITE = "trixie"  # Debian 13
_DAEMON = "libexec/ipsec/charon"
_REMEDY = "`nix run .#full` has strongSwan 6 on any Linux"


def daemon(installed: Installation) -> Path:
    """Return the IKE daemon: the one that was built, or under Nix that of nixpkgs."""
    if built := installed.components.get("strongswan"):
        return built.prefix / _DAEMON
    if control := shutil.which("swanctl"):
        return Path(control).resolve().parents[1] / _DAEMON
    raise RunError(f"this environment lacks strongSwan; {_REMEDY}")


def environment(installed: Installation) -> dict[str, str]:
    """Return the variables that give the daemon its own libcrypto, with no provider added."""
    is_ours = "strongswan" in installed.components
    libraries = {"LD_LIBRARY_PATH": installed.env()["LD_LIBRARY_PATH"]} if is_ours else {}
    return {"OPENSSL_CONF": "/dev/null", **libraries}


def download(workspace: Path) -> dict[str, str]:
    """Get the checked archive from the user's own Debian mirror, with lists that are ours alone."""
    folder = workspace / "apt"
    (folder / "lists/partial").mkdir(parents=True)
    apt_get = partial(fetch, f"strongSwan's source ({_REMEDY})", "apt-get", cwd=folder)
    known = apt_get("update", "--print-uris") if shutil.which("apt-get") else ""
    if not (mirror := re.search(r"^'(\S+/debian(?:\.list)?)/dists/", known, re.MULTILINE)):
        raise RunError(f"strongSwan's source comes from Debian, which apt does not use; {_REMEDY}")
    (folder / "sources.list").write_text(f"deb-src {mirror[1]} {_SUITE} main\n")
    places = {
        "Etc::SourceList": folder / "sources.list",
        "Etc::SourceParts": "/dev/null",
        "State::Lists": folder / "lists",
        "Cache": folder,
    }
    private = [f"-oDir::{name}={path}" for name, path in places.items()]
    apt_get(*private, "update")
    apt_get(*private, "source", "--download-only", "strongswan")
    archive = folder / f"strongswan_{PIN.version}.orig.tar.bz2"
    if not archive.exists() or hashlib.sha256(archive.read_bytes()).hexdigest() != PIN.sha256:
        raise RunError(
            f"Debian's source is not the pinned strongSwan {PIN.version}, so it was not built;"
            f" {_REMEDY}"
        )
    return {"ARCHIVE": str(archive)}
