"""The system packages that each need calls for, and which of them this machine lacks."""

import ctypes
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.common.resources import resource
from pqshake.common.subprocesses import run
from pqshake.software.recipes import Recipe
from pqshake.software.sources import find_cargo
from pqshake.software.toolchains import find_go, find_rust

_SBIN = ("/usr/local/sbin", "/usr/sbin", "/sbin")

# By need: each Debian package, and the programs that show it to be there.
_PROGRAMS: dict[str, dict[str, tuple[str, ...]]] = {
    "testbed": {
        "mininet": ("mnexec",),
        "openvswitch-switch": (
            "ovs-vswitchd",
            "ovs-vsctl",
            "ovs-dpctl",
            "ovsdb-server",
            "ovsdb-tool",
        ),
        "iproute2": ("ip", "tc"),
        "ethtool": ("ethtool",),
        "net-tools": ("ifconfig", "arp"),
        "iputils-ping": ("ping",),
        "procps": ("sysctl",),
        "util-linux": ("unshare", "nsenter", "setpriv"),
        "mount": ("mount",),
    },
    "report": {"r-base-core": ("Rscript",), "pandoc": ("pandoc",)},
    "openvpn": {"openvpn": ("openvpn",)},
    "tshark": {"tshark": ("tshark",)},
    "hyperfine": {"hyperfine": ("hyperfine",)},
    "examples": {
        "curl": ("curl",),
        "haproxy": ("haproxy",),
        "chromium": ("chromium",),
        "redis-server": ("redis-server", "redis-cli"),
        "mosquitto": ("mosquitto",),
        "mosquitto-clients": ("mosquitto_pub",),
        "postgresql": ("psql", "initdb"),
    },
    "prometheus": {"prometheus": ("prometheus",)},
    "develop": {"shellcheck": ("shellcheck",)},
}
# Each linter's package, around the variant of Rust that it goes with.
_RUST_LINTERS = {"clippy-driver": "rust{}-clippy", "rustfmt": "rustfmt{}"}
_TOOLCHAIN = {
    "gcc": ("cc",),
    "g++": ("c++",),
    "make": ("make",),
    "cmake": ("cmake",),
    "ninja-build": ("ninja",),
}
_HEADERS = {
    "libc6-dev": "stdio.h",
    "zlib1g-dev": "zlib.h",
    "libbrotli-dev": "brotli/decode.h",
    "libzstd-dev": "zstd.h",
}
# OpenSSL loads these by their plain names, which Debian puts in the packages for developers.
_COMPRESSION_LIBRARIES = {
    "zlib1g-dev": "libz.so",
    "libbrotli-dev": "libbrotlienc.so",
    "libzstd-dev": "libzstd.so",
}
# By need: the field of DESCRIPTION that lists its R packages.
_R_FIELDS = {"report": "Imports", "develop": "Suggests"}
_PART_OF_R = {
    "base",
    "graphics",
    "grDevices",
    "grid",
    "methods",
    "parallel",
    "stats",
    "tools",
    "utils",
}


@dataclass(frozen=True)
class Package:
    """A package of Debian and Ubuntu."""

    name: str
    for_building: bool = False
    preferred: tuple[str, ...] = ()
    """Other names for it, which are taken first where the distribution has them."""


_CARGO = Package("cargo", True, ("cargo-web", "cargo-1.85", "cargo-1.82"))
_GO = Package("golang-go", True, ("golang-1.24-go", "golang-1.23-go", "golang-1.22-go"))
_ROOTS = Package("ca-certificates", True)


def search_path() -> str:
    """Return PATH with the sbin folders, which an ordinary user's lacks on Debian."""
    folders = os.environ.get("PATH", os.defpath).split(os.pathsep)
    return os.pathsep.join(folders + [folder for folder in _SBIN if folder not in folders])


def absent(needs: Set[str], unbuilt: Sequence[Recipe]) -> list[Package]:
    """Return what is missing to build `unbuilt` and then to serve `needs`."""
    names = [name for need in _PROGRAMS if need in needs for name in _lacking(_PROGRAMS[need])]
    libraries = [name for need in _R_FIELDS if need in needs for name in _r_packages(need)]
    names += [f"r-cran-{name.lower()}" for name in _lacking_in_r(libraries)]
    if "pandoc" in names or "r-base-core" in names:
        # A bare system has no font for the figures.
        names.append("fonts-dejavu-core")
    if "compression" in needs:
        names += [name for name, file in _COMPRESSION_LIBRARIES.items() if not _loads(file)]
    if "rust-linters" in needs:
        names += _absent_rust_linters()
    for_building = [each for each in _absent_for_building(unbuilt) if each.name not in names]
    return for_building + [Package(name) for name in names]


def _absent_for_building(unbuilt: Sequence[Recipe]) -> list[Package]:
    if not unbuilt:
        return []
    names = _lacking(_TOOLCHAIN)
    names += [
        name
        for name, header in _HEADERS.items()
        if not _succeeds("cc", "-E", "-include", header, "-x", "c", os.devnull)
    ]
    # Every Debian has a perl, but not these modules.
    if not _succeeds("perl", "-MFindBin", "-MIPC::Cmd", "-e", "1"):
        names.append("perl")
    if any(recipe.name == "strongswan" for recipe in unbuilt):
        names += _lacking({"bzip2": ("bzip2",)})
    found = [Package(name, for_building=True) for name in names]
    if any(r.source and not r.source.downloaded() for r in unbuilt) and not find_cargo():
        found += [_CARGO, _ROOTS]
    if any(r.name == "go" for r in unbuilt) and not (find_go() or shutil.which("micromamba")):
        found += [_GO, _ROOTS]
    return list(dict.fromkeys(found))


def absent_rust(needs: Set[str]) -> list[Package]:
    """Return the Rust compiler if it is needed and missing. Its version is part of a recipe."""
    return [_CARGO, _ROOTS] if needs & {"rustls", "rust-linters"} and not find_rust() else []


def _absent_rust_linters() -> list[str]:
    """Clippy reads only its own compiler's libraries, so it must come from beside that rustc."""
    folder = find_rust()
    lacking = [name for name in _RUST_LINTERS if not shutil.which(name, path=folder)]
    variant = _rust_variant(folder) if folder and lacking else ""
    return [_RUST_LINTERS[name].format(variant) for name in lacking]


def _rust_variant(folder: Path) -> str:
    """Return what follows "rustc" in the name of its package, such as "-web" or "-1.85"."""
    said = shutil.which("dpkg-query") and run("dpkg-query", "--search", folder / "rustc").stdout
    if owner := re.match(r"rustc([^:]*):", said or ""):
        return owner[1]
    raise RunError(
        f"the Rust in {folder} lacks clippy or rustfmt, and did not come from apt; "
        "add them with `rustup component add clippy rustfmt`"
    )


def _lacking(packages: Mapping[str, tuple[str, ...]]) -> list[str]:
    # Debian keeps PostgreSQL's server off PATH.
    path = os.pathsep.join([search_path(), *map(str, Path("/usr/lib/postgresql").glob("*/bin"))])
    return [
        name
        for name, programs in packages.items()
        if not all(shutil.which(program, path=path) for program in programs)
    ]


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _succeeds(*command: str) -> bool:
    return shutil.which(command[0]) is not None and run(*command).returncode == 0


def _r_packages(need: str) -> list[str]:
    description = resource("DESCRIPTION").read_text("utf-8")
    field = re.search(rf"^{_R_FIELDS[need]}:(.*(?:\n[ \t].*)*)", description, re.MULTILINE)
    names = re.findall(r"(?:^|,)\s*([\w.]+)", field[1]) if field else []
    return [name for name in names if name not in _PART_OF_R]


def _lacking_in_r(names: list[str]) -> list[str]:
    rscript = shutil.which("Rscript")
    if rscript is None or not names:
        return names

    def not_in(libraries: Sequence[Path]) -> list[str]:
        return [name for name in names if not any((lib / name).is_dir() for lib in libraries)]

    # Starting R takes a quarter of a second, so look in the usual places before asking it.
    home = Path(rscript).resolve().parents[1] / "lib/R"
    if not not_in([home / "site-library", home / "library"]):
        return []
    ask = [rscript, "--default-packages=NULL", "-e", "writeLines(.libPaths())"]
    said = subprocess.run(ask, capture_output=True, check=False).stdout
    return not_in([Path(os.fsdecode(line)) for line in said.splitlines()])
