"""System packages, on a machine that has only the programs that a test gives it."""

import json
import os
import re
import shutil
import tomllib

import pytest

from pqshake import software
from pqshake.common.errors import InputError, RunError
from pqshake.common.resources import resource
from pqshake.engine import controller
from pqshake.model.experiment import load
from pqshake.software import apt, graph, packages, sources
from pqshake.software.packages import Package

REAL_PATH = os.environ["PATH"]


@pytest.fixture
def give(tmp_path, monkeypatch):
    """Empty the machine, and return a function that puts a shell script on it."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/env").symlink_to("/usr/bin/env")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("PQSHAKE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
    monkeypatch.delenv("PQSHAKE_STACK", raising=False)
    monkeypatch.setattr(packages, "_SBIN", ())
    monkeypatch.setattr(sources, "_VERSIONED_CARGOS", tmp_path / "bin")
    monkeypatch.setattr(os, "geteuid", lambda: 0)

    def give(name, script=""):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    return give


@pytest.fixture
def apt_calls(give, tmp_path):
    log = tmp_path / "apt.log"
    log.touch()
    (tmp_path / "bin/ln").symlink_to(shutil.which("ln", path=REAL_PATH))
    give("apt-get", f'echo "$@" >>{log}; for last; do :; done; ln -s ln {tmp_path}/bin/$last')
    give("apt-cache", '[ "$2" = cargo-1.85 ] && echo available')
    return lambda: log.read_text().splitlines()


def test_a_bare_machine_lacks_compilers_cargo_and_every_component(give, tmp_path):
    lacking = software.missing(["tls", "report"])
    assert {"gcc", "libc6-dev", "perl", "cmake", "cargo", "r-cran-ggplot2"} <= set(lacking)
    assert {"openssl", "liboqs", "oqs-provider", "nginx", "native"} <= set(lacking)
    assert not (tmp_path / "cache").exists()


def test_a_slow_family_is_built_only_when_it_is_asked_for(give):
    assert set(software.missing(["mayo"])) - set(software.missing(["tls"])) == {"liboqs-mayo"}


def test_the_compression_libraries_are_installed_even_if_nothing_is_built(give, monkeypatch):
    assert packages.absent({"compression"}, []) == []
    monkeypatch.setitem(packages._COMPRESSION_LIBRARIES, "libzstd-dev", "libzstd-absent.so")
    assert packages.absent({"compression"}, []) == [Package("libzstd-dev")]


def test_an_old_cargo_is_passed_over_for_a_versioned_one(give):
    give("cargo", "echo cargo 1.75.0")
    assert "cargo" in software.missing(["tls"])
    give("cargo-1.85", "echo cargo 1.85.1")
    assert "cargo" not in software.missing(["tls"])


def test_only_what_is_missing_is_announced_and_installed(give, apt_calls, capsys):
    give("tshark")
    software.ensure(["tshark", "hyperfine"])
    assert "from apt: hyperfine\n" in capsys.readouterr().err
    assert [call.split()[-1] for call in apt_calls()] == ["update", "hyperfine"]
    assert "--no-remove" in apt_calls()[-1]


def test_the_newest_cargo_that_the_distribution_has_is_installed(apt_calls):
    apt.install([Package("cargo", True, ("cargo-web", "cargo-1.85"))])
    assert apt_calls()[-1].endswith(" cargo-1.85")


def test_nothing_is_installed_when_the_user_says_no(apt_calls, monkeypatch):
    monkeypatch.setattr(apt, "_can_ask", lambda: True)
    monkeypatch.setattr("click.termui.visible_prompt_func", lambda _: "n")
    with pytest.raises(RunError, match="nothing was installed"):
        software.ensure(["hyperfine"])
    assert apt_calls() == []


def test_a_user_without_sudo_is_given_the_command(apt_calls, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(RunError, match="`sudo apt-get install hyperfine`"):
        software.ensure(["hyperfine"])
    assert apt_calls() == []


def test_a_failure_of_apt_is_passed_on(give):
    give("apt-get", "echo E: the disk is full; exit 100")
    with pytest.raises(RunError, match=r"(?s)could not install hyperfine.*the disk is full"):
        software.ensure(["hyperfine"])


def test_a_package_that_stays_hidden_is_not_passed_over(give):
    give("apt-get")
    with pytest.raises(RunError, match="hyperfine, yet they cannot be found"):
        software.ensure(["hyperfine"])


def test_other_systems_get_the_list_and_are_pointed_to_nix(give):
    with pytest.raises(RunError, match=r"tshark hyperfine\..*Nix"):
        software.ensure(["hyperfine", "tshark"])


def test_a_misspelt_part_names_the_nearest(give):
    with pytest.raises(InputError, match="the nearest is 'msquic'"):
        software.ensure(["msqiuc"])


def test_under_nix_nothing_is_built_or_installed(apt_calls, tmp_path, monkeypatch):
    names = [*graph.components(), "oqs-provider-full", "oqs-provider-unpatched-full"]
    (tmp_path / "stack.json").write_text(json.dumps({name: f"/store/{name}" for name in names}))
    monkeypatch.setenv("PQSHAKE_STACK", str(tmp_path / "stack.json"))

    assert software.missing(["tls"]) == []
    assert software.ensure(["tls"]).env()["OPENSSL_CONF"] == "/store/oqs-provider/etc/openssl.cnf"
    assert software.ensure(["mayo"]).env()["OPENSSL_CONF"].startswith("/store/oqs-provider-full/")
    unpatched = software.ensure(["mayo", "oqs-unpatched"]).env("oqs-unpatched")
    assert unpatched["OPENSSL_CONF"].startswith("/store/oqs-provider-unpatched-full/")
    with pytest.raises(RunError, match="Nix environment lacks hyperfine"):
        software.ensure(["hyperfine"])
    assert apt_calls() == []


def test_the_reference_code_of_hqc_is_built_only_when_it_is_asked_for(give):
    added = set(software.missing(["oqs-unpatched"])) - set(software.missing(["tls"]))
    assert added == {"oqs-provider-unpatched"}


def test_each_component_has_a_need_and_comes_after_its_inputs():
    earlier = set()
    for name, entry in graph.components().items():
        assert entry["need"] in software.NEEDS
        assert set(entry.get("inputs", {}).values()) <= earlier, name
        earlier.add(name)


def test_each_experiment_of_the_flake_has_the_components_that_it_needs():
    def listed(file, start):
        text = resource(file).read_text().partition(start)[2].partition("]")[0]
        return set(re.findall(r'"(.+?)"', text))

    left_out = listed("nix/pqshake.nix", "without =")
    need_full = {
        file.stem
        for file in resource("experiments").glob("*.toml")
        for full in {False, "full" in tomllib.loads(file.read_text("utf-8"))}
        if left_out & software.needs.closure(controller.needs(load(file.stem, full=full)))
    }
    assert need_full == listed("nix/apps.nix", "needFull =")


def test_the_flake_has_every_python_dependency():
    project = tomllib.loads(resource("pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + project["optional-dependencies"]["dev"]
    in_flake = re.findall(r"(?:packages|pkgs)\.([\w-]+)", resource("nix/tools.nix").read_text())
    assert {re.match(r"[\w-]+", requirement)[0] for requirement in wanted} <= set(in_flake)
