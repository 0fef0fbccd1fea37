"""Lay out the stand-in, with where this machine's programs are: prepare.py FOLDER [--eval]

Nix's sandbox gets this machine's libraries but no /usr/bin, so that an undeclared tool or a
`#!/usr/bin/env` line fails as it would with nixpkgs. Programs are reached through FOLDER/usr.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from pqshake.software import NEEDS, toolchains
from pqshake.software.installer import install
from pqshake.software.packages import absent, absent_rust, search_path
from pqshake.software.recipes import recipes_for

HERE = Path(__file__).parent
SETTINGS = """
experimental-features = nix-command flakes
sandbox = true
sandbox-fallback = false
sandbox-paths = {mounts}
build-users-group =
substituters =
flake-registry = {folder}/registry.json
max-jobs = 2
"""


def files_of(distribution: str) -> set[str]:
    """Return the entries of site-packages that a distribution and its requirements own."""
    try:
        found = metadata.distribution(distribution)
    except metadata.PackageNotFoundError:
        return set()
    tops = {file.parts[0] for file in found.files or ()} - {"..", "__pycache__"}
    files = {str(found.locate_file(top)) for top in tops}
    for requirement in map(Requirement, found.requires or ()):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            files |= files_of(requirement.name)
    return files


def gather_inputs(sources: Path) -> None:
    """Install every tool, and copy each archive under the name that fetchCrate gives it."""
    install(absent_rust(NEEDS.keys()), [])
    recipes = recipes_for(NEEDS.keys())
    install(absent(NEEDS.keys(), recipes), [])
    sources.mkdir(exist_ok=True)
    for source in {*(recipe.source for recipe in recipes if recipe.source), *toolchains.crates()}:
        shutil.copyfile(source.archive(), sources / f"{source.crate}-{source.crate_version}.tar.gz")

    os.environ["PATH"] = toolchains.rust_variables()["PATH"]
    os.environ.update(toolchains.go_variables())
    modules = {"GOMODCACHE": str(sources.with_name("go-modules")), "GOFLAGS": "-modcacherw"}
    with tempfile.TemporaryDirectory() as unused:
        vendor = ["go", "mod", "vendor", "-o", f"{unused}/vendor"]
        project = HERE.parents[1] / "native/go"
        subprocess.run(vendor, cwd=project, env=os.environ | modules, check=True)


def main(folder: Path) -> None:
    table = tomllib.loads((HERE / "programs.toml").read_text("utf-8"))
    mounts = {f"{folder}/usr=/usr", f"/usr/include/openssl={folder}/empty", "/bin/sh=/usr/bin/dash"}
    mounts |= {f"/usr/{name}?" for name in ("include", "lib", "lib64", "libexec", "share")}
    modules = folder / "go-modules/cache/download"
    mounts.add(f"{modules}?")
    mounts |= {"/lib=/usr/lib", "/lib64=/usr/lib64?", sysconfig.get_path("purelib")}

    def reachable(program: str) -> str:
        real = Path(program).resolve()
        if real.is_relative_to("/usr"):
            return f"{folder}{real}"
        mounts.add(str(real.parents[1]))
        return str(real)

    names = " ".join((table["programs"] | table["toolchain"]).values()).split()
    found = {name: shutil.which(name, path=search_path()) for name in names}
    read_in = tomllib.loads((HERE / "read-in.toml").read_text("utf-8"))
    packages = " ".join(read_in["python3.pkgs"].values()).split()
    machine = {
        "programs": {name: reachable(path) for name, path in found.items() if path},
        "go": {"version": toolchains.go_pin().version, "modules": str(modules)},
        "python": {
            "program": reachable(sys.executable),
            "version": sysconfig.get_python_version(),
            "files": {name: sorted(files_of(name.removesuffix("-python"))) for name in packages},
        },
    }
    shutil.rmtree(folder / "nixpkgs", ignore_errors=True)
    shutil.copytree(HERE, folder / "nixpkgs")
    (folder / "nixpkgs/machine.json").write_text(json.dumps(machine))
    (folder / "empty").mkdir(exist_ok=True)
    if not os.path.lexists(folder / "usr"):
        (folder / "usr").symlink_to("/usr")
    (folder / "registry.json").write_text('{"version": 2, "flakes": []}')
    (folder / "nix.conf").write_text(
        SETTINGS.format(mounts=" ".join(sorted(mounts)), folder=folder)
    )


if __name__ == "__main__":
    if "--eval" not in sys.argv:
        gather_inputs(Path(sys.argv[1]) / "sources")
    main(Path(sys.argv[1]))
