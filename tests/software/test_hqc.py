"""HQC with the multiplications of native/hqc is HQC: the same bytes, and the same handshakes."""

import re
import subprocess
from pathlib import Path

import pytest

from pqshake import software
from runs import measure

SIZES = (128, 192, 256)


def wrapped_calls(installed, name):
    """Return our functions that the code of liboqs calls in a stack's provider."""
    provider = Path(installed.env(name)["OPENSSL_MODULES"], "oqsprovider.so")
    listing = ""
    for size in SIZES:
        for caller in ("hqc_pke_encrypt", "reed_solomon_decode"):
            command = ["objdump", f"--disassemble=PQCLEAN_HQC{size}_CLEAN_{caller}", provider]
            listing += subprocess.check_output(command, text=True)
    assert listing.count("_CLEAN_hqc_pke_encrypt>:") == len(SIZES)
    return set(re.findall(r"<__wrap_PQCLEAN_HQC(\d+)_CLEAN_(\w+)>", listing))


def test_it_makes_the_same_bytes_as_the_reference_code():
    built = software.ensure(["tls"]).components
    prefixes = [built[name].prefix for name in ("openssl", "liboqs", "liboqs-hqc")]
    subprocess.run([Path(__file__).with_suffix(".sh"), *prefixes], check=True)


def test_the_default_provider_has_it_for_every_size():
    found = wrapped_calls(software.ensure(["tls"]), "oqs")
    assert found == {(str(size), name) for size in SIZES for name in ("vect_mul", "gf_mul")}


@pytest.mark.optional
def test_the_unpatched_provider_does_not():
    assert wrapped_calls(software.ensure(["oqs-unpatched"]), "oqs-unpatched") == set()


@pytest.mark.optional
def test_the_two_builds_finish_handshakes_with_each_other(tmp_path):
    groups = [f"hqc{size}" for size in SIZES]
    sides = [("oqs", "oqs-unpatched"), ("oqs-unpatched", "oqs")]
    cases = ", ".join(f"{{ client_stack = '{c}', server_stack = '{s}' }}" for c, s in sides)
    run = measure(tmp_path, f"samples = 2\ngroup = {groups}\ncase = [{cases}]")
    columns = ("client_stack", "server_stack", "negotiated_group", "status")
    assert {tuple(row[name] for name in columns) for row in run.rows()} == {
        (*pair, group, "ok") for pair in sides for group in groups
    }
    assert run.record["stack"]["liboqs-hqc"]["multiply"] in ("PCLMULQDQ", "PMULL")
