"""Go and Rust: finding each compiler, and downloading what it builds.

These steps run in the user's own environment, which may name a proxy. The build scripts do not
get that environment, and never use the network.
"""

import hashlib
import os
import tomllib
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.common.resources import resource
from pqshake.software import cache
from pqshake.software.sources import Pin, Source, fetch, from_conda_forge, new_enough, said

_OLDEST_RUST = (1, 85)
# From this version on, the go command downloads and checks the version that it is asked for.
_OLDEST_GO = (1, 21)
_CONDA_GO = "toolchains/go"  # in the cache
# Where Debian and Ubuntu keep the compilers that have a version in their package's name.
_VERSIONED = Path("/usr/lib")


def find_rust() -> Path | None:
    """Return the folder that holds a new enough rustc and its cargo."""
    rustc = new_enough("rustc", _VERSIONED.glob("rust-1.*/bin/rustc"), "--version", _OLDEST_RUST)
    if rustc is None:
        return None
    # rustup's commands only pass on to the real ones, which they find through the environment.
    folder = Path(said(rustc, "--print", "sysroot")) / "bin"
    return next((each for each in (folder, rustc.parent) if (each / "cargo").exists()), None)


def rust_version() -> str:
    """Return rustc's version. A Rust library serves only the compiler that built it."""
    folder = find_rust()
    return said(folder / "rustc", "--version") if folder else ""


def rust_variables() -> dict[str, str]:
    """Return the variables that give a script the Rust compiler."""
    folder = find_rust()
    if folder is None:
        raise RunError("building rustls needs rustc and cargo 1.85 or later; install them")
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def crates() -> list[Source]:
    """Return the pinned crates of the rustls stack."""
    listed = tomllib.loads(resource("pkgs/rustls/crates.toml").read_text("utf-8"))["crates"]
    return [Source(version, name, version, sha256) for name, version, sha256 in listed]


def gather_crates(workspace: Path) -> dict[str, str]:
    """Put the checked archive of every pinned crate into one folder of a build's workspace."""
    folder = workspace / "crates"
    folder.mkdir()
    for crate in crates():
        archive = crate.archive()
        (folder / archive.name).symlink_to(archive)
    return rust_variables() | {"CRATES": str(folder)}


def find_go() -> Path | None:
    """Return a go command that can download the pinned version of Go."""
    from_conda = cache.root() / _CONDA_GO / "bin/go"
    found = new_enough("go", _VERSIONED.glob("go-1.*/bin/go"), "version", _OLDEST_GO)
    return found or (from_conda if from_conda.exists() else None)


def _install_go() -> Path:
    """Debian 12's own Go is too old to download another, so conda-forge's stands in."""
    from_conda_forge("Go", "go-nocgo", cache.root() / _CONDA_GO)
    if go := find_go():
        return go
    raise RunError(
        "the go stack needs Go 1.21 or later, or micromamba to install it; put either on PATH. "
        "Debian 12 has such a Go in bookworm-backports"
    )


def go_pin() -> Pin:
    """Return the measured version of Go, and the hash of its cryptography's source."""
    return Pin(**tomllib.loads(resource("pkgs/go/pin.toml").read_text("utf-8"))["go"])


def go_variables() -> dict[str, str]:
    """Return the variables that give a script the pinned Go, downloading it if need be."""
    go, pin = find_go() or _install_go(), go_pin()
    wanted = {"GOTOOLCHAIN": f"go{pin.version}", "GOWORK": "off"}
    root = Path(fetch(f"Go {pin.version}", go, "env", "GOROOT", env=wanted))
    found = source_digest(root / "src/crypto")
    if found != pin.sha256:
        raise RunError(
            f"the source in {root}/src/crypto has the SHA-256 {found}, not the pinned "
            f"{pin.sha256}, so it was not built; use an unchanged Go {pin.version}"
        )
    path = f"{root / 'bin'}:{os.environ['PATH']}"
    return {"PATH": path, "GOROOT": str(root), "GOTOOLCHAIN": "local"}


def gather_go_modules(workspace: Path) -> dict[str, str]:
    """Copy the modules that go.sum pins into the `vendor` folder of a build's workspace."""
    variables = go_variables()
    go, env = f"{variables['GOROOT']}/bin/go", variables | {"GOWORK": "off"}
    fetch("the go stack's modules", go, "mod", "vendor", cwd=workspace / "native/go", env=env)
    return variables


def source_digest(folder: Path) -> str:
    """Hash the Go and assembly files under a folder, which are the same for every architecture."""
    digest = hashlib.sha256()
    names = (str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
    for name in sorted(name for name in names if name.endswith((".go", ".s"))):
        digest.update(name.encode() + hashlib.sha256((folder / name).read_bytes()).digest())
    return digest.hexdigest()
