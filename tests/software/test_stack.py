"""The real builds."""

import os
import pickle
import re
import subprocess

import pytest
from click.testing import CliRunner

from optional import if_optional
from pqshake import software
from pqshake.commands._main import cli
from pqshake.common.errors import RunError

SLOW_FAMILIES = ("sphincs", "mayo", "cross")


@pytest.fixture(scope="module")
def full():
    return software.ensure(
        ["compression", "msquic", "openvpn", *if_optional([*SLOW_FAMILIES, "openssl-3.5"])]
    )


def openssl(built, *arguments, name="oqs", stdin=None):
    command = [built.tool("openssl", name), *arguments]
    return subprocess.check_output(command, env=os.environ | built.env(name), input=stdin)


def provided(built, kind):
    return openssl(built, "list", f"-{kind}-algorithms").count(b"@ oqsprovider")


@pytest.mark.optional
def test_the_provider_has_the_slow_signatures_only_when_asked(full):
    assert (provided(full, "kem"), provided(full, "signature")) == (53, 89)
    assert provided(software.ensure(["tls"]), "signature") == 37


@pytest.mark.optional
def test_openssl_3_5_reads_the_providers_ml_dsa_keys(full):
    public = openssl(
        full, "pkey", "-pubout", stdin=openssl(full, "genpkey", "-algorithm", "mldsa65")
    )
    read = openssl(full, "pkey", "-pubin", "-noout", "-text", name="openssl-3.5", stdin=public)
    assert read.startswith(b"ML-DSA-65 Public-Key")


@pytest.mark.optional
@pytest.mark.parametrize("name", ["oqs", "openssl-3.5"])
def test_no_program_falls_back_on_the_systems_openssl(full, name):
    tools = [full.tool(tool, name) for tool in ("openssl", "nginx", "pqshake-tls-client")]
    libraries = os.path.realpath(full.env(name)["LD_LIBRARY_PATH"])
    for program in (program for tool in tools for program in tool.parent.iterdir()):
        # The loader lists what it would load, and does not run the program.
        loaded = subprocess.check_output([program], env={"LD_TRACE_LOADED_OBJECTS": "1"}, text=True)
        assert "not found" not in loaded
        found = re.findall(r"lib(?:ssl|crypto)\.so\.3 => (.+)/", loaded)
        assert found or program not in tools
        assert {os.path.realpath(folder) for folder in found} <= {libraries}, program


def test_the_measured_provider_has_no_decoders_for_the_keys_of_groups(full):
    decoders = openssl(full, "list", "-decoders")
    assert b"mldsa65" in decoders
    assert b"mlkem" not in decoders.lower()


@pytest.mark.parametrize("name", ["oqs", *if_optional(["openssl-3.5"])])
def test_openssl_loads_each_compression_library(full, name):
    text = b"certificate " * 100
    for library in ("zlib", "brotli", "zstd"):
        packed = openssl(full, library, name=name, stdin=text)
        assert len(packed) < len(text) / 10
        assert openssl(full, library, "-d", name=name, stdin=packed) == text


def test_openvpn_runs_on_the_measured_openssl(full):
    said = subprocess.check_output([full.tool("openvpn"), "--version"], env=full.env(), text=True)
    assert "library versions: OpenSSL 3.4.1" in said


def test_provenance_has_each_components_version_hash_and_flags(full):
    provenance = pickle.loads(pickle.dumps(full)).provenance()
    assert provenance["openssl"]["version"].encode() in openssl(full, "version")
    assert "enable-ec_nistp_64_gcc_128" in provenance["openssl"]["flags"]
    assert all(len(entry["sha256"]) == 64 and entry["recipe"] for entry in provenance.values())


def test_a_stack_without_openssl_does_not_offer_the_systems():
    with pytest.raises(RunError, match="openssl is not installed"):
        software.ensure([]).tool("openssl")


def test_doctor_reports_what_is_absent_and_builds_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("PQSHAKE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("PQSHAKE_STACK", raising=False)
    result = CliRunner().invoke(cli, ["doctor"])
    assert result.exit_code == 0
    assert re.search(r"^namespaces +ok", result.output, re.MULTILINE)
    assert re.search(r"^msquic +absent", result.output, re.MULTILINE)
    assert not (tmp_path / "cache").exists()
