"""The pinned source archives: downloaded by cargo, and used only if their hash is right."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pqshake.common import console
from pqshake.common.errors import RunError
from pqshake.common.subprocesses import run

# `cargo info` downloads one crate without its dependencies, and came with this version.
_OLDEST_CARGO = (1, 82)
_VERSIONED_CARGOS = Path("/usr/bin")


@dataclass(frozen=True)
class Pin:
    """The version and hash of a measured source that is not one archive."""

    version: str
    sha256: str


@dataclass(frozen=True)
class Source:
    """One entry of pkgs/sources.toml."""

    version: str
    crate: str
    crate_version: str
    sha256: str

    def downloaded(self) -> Path | None:
        """Return the archive in cargo's own cache, if it is there."""
        home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
        return min(
            home.glob(f"registry/cache/*/{self.crate}-{self.crate_version}.crate"), default=None
        )

    def archive(self) -> Path:
        """Return the checked archive, downloading it if need be."""
        path = self.downloaded() or self._download()
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if found != self.sha256:
            raise RunError(
                f"{path} has the SHA-256 {found}, not the pinned {self.sha256}, so it was not "
                "built; delete it to download it again"
            )
        return path

    def _download(self) -> Path:
        name = f"{self.crate}@{self.crate_version}"
        cargo = find_cargo()
        if cargo is None:
            raise RunError(f"downloading {name} needs cargo 1.82 or later; install it")
        # A versioned cargo finds its own rustc only beside its real file.
        path = f"{os.environ['PATH']}:{cargo.resolve().parent}"
        # In a folder with a Cargo.toml, cargo would answer for that project.
        with tempfile.TemporaryDirectory() as empty:
            done = run(
                cargo, "info", "--registry", "crates-io", name, cwd=empty, env={"PATH": path}
            )
        archive = self.downloaded()
        if archive is None:
            raise RunError(
                f"cargo could not download {name}; check the network and run the command again.\n"
                + done.stderr.strip()
            )
        return archive


def find_cargo() -> Path | None:
    """Return a cargo that is new enough; Ubuntu gives those a name with the version in it."""
    return new_enough("cargo", _VERSIONED_CARGOS.glob("cargo-1.*"), "--version", _OLDEST_CARGO)


def new_enough(
    name: str, others: Iterable[Path], option: str, oldest: tuple[int, int]
) -> Path | None:
    """Return the program on PATH, or else the latest of the others, if it has that version."""
    found = map(shutil.which, [name, *sorted(map(str, others), reverse=True)])
    for program in (Path(each).absolute() for each in found if each):
        version = re.search(r"(\d+)\.(\d+)", said(program, option))
        if version and (int(version[1]), int(version[2])) >= oldest:
            return program
    return None


def said(*command: str | Path) -> str:
    """Ask a compiler from the root folder, where no project chooses a version of its own."""
    return run(*command, cwd="/").stdout.strip()


def from_conda_forge(what: str, package: str, prefix: Path) -> None:
    """Install a package into a folder of its own, if there is a micromamba to do it."""
    if micromamba := shutil.which("micromamba"):
        console.say(f"Installing {what} from conda-forge ...")
        create = [micromamba, "create", "--quiet", "--yes", "--prefix", str(prefix)]
        fetch(what, *create, "--override-channels", "--channel", "conda-forge", package)


def fetch(
    what: str, *command: str | Path, cwd: str | Path = "/", env: dict[str, str] | None = None
) -> str:
    """Run a command that downloads, and return what it prints."""
    done = run(*command, cwd=cwd, env=env)
    if done.returncode != 0:
        raise RunError(
            f"could not download {what}; check the network and run the command again.\n"
            + done.stderr.strip()
        )
    return done.stdout.strip()
