"""The sdist, and the wheel that is built from it."""

import os
import subprocess
import sys
import zipfile

import pytest
import yaml

from pqshake import __version__
from pqshake.common.resources import resource
from pqshake.software import NEEDS
from pqshake.software.recipes import recipes_for


def build(kind, project, out):
    command = [sys.executable, "-m", "hatchling", "build", "--target", kind, "--directory", out]
    subprocess.run(command, cwd=project, check=True, capture_output=True)
    return next(out.iterdir())


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Return a function that runs Python on the unpacked wheel, far from the checkout."""
    folder = tmp_path_factory.mktemp("distribution")
    subprocess.run(
        ["tar", "-xf", build("sdist", resource(""), folder / "sdist")], cwd=folder, check=True
    )
    project = next(folder.glob("pqshake-*"))
    with zipfile.ZipFile(build("wheel", project, folder / "wheel")) as wheel:
        wheel.extractall(folder / "site packages")

    def python(*arguments):
        env = os.environ | {"PYTHONPATH": str(folder / "site packages")}
        return subprocess.check_output([sys.executable, *arguments], cwd=folder, env=env, text=True)

    assert "site packages" in python("-c", "import pqshake; print(pqshake.__file__)")
    return python


def test_the_wheel_has_the_checkouts_recipes_and_c_sources(installed):
    keys = installed(
        "-c",
        "from pqshake.software import NEEDS, recipes\n"
        "print(*(recipe.key for recipe in recipes.recipes_for(NEEDS.keys())))",
    )
    assert keys.split() == [recipe.key for recipe in recipes_for(NEEDS.keys())]


def test_the_wheel_runs_an_experiment_through_to_its_report(installed, tmp_path):
    small = ["--set", "samples=4", "--set", "group=x25519,mlkem768", "--set", "network.loss=0%"]
    small += ["--set", "patterns=0"]
    installed("-m", "pqshake", "run", "loss", *small, "--out", tmp_path / "out")
    assert "ML-KEM-768" in (tmp_path / "out/report.html").read_text("utf-8")


def test_the_wheel_describes_the_keys(installed):
    assert "network.delay" in installed("-m", "pqshake", "list", "keys")


def test_the_citation_names_this_version():
    assert yaml.safe_load(resource("CITATION.cff").read_text())["version"] == __version__
