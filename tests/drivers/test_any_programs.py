"""`protocol = "tcp"` and `"udp"`: any two programs, timed on their packets."""

import shutil
import sys
from pathlib import Path

import pytest

from pqshake import software
from runs import ROOT, measure, settings

RTT_MS = 40
PLAIN = f"{sys.executable} -S {Path(__file__).with_name('plain.py')}"


def plain(label, protocol, turns, more=""):
    return f"""
    [[case]]
    label = "{label}"
    protocol = "{protocol}"
    server_command = "{PLAIN} {protocol} serve {{address}} {{port}}"
    client_command = "{PLAIN} {protocol} ask {{address}} {{port}} {turns}"
    {more}
    """


WITHOUT_A_GROUP = """
[[case]]
label = "tls"
protocol = "tcp"
group = "mlkem768"
cipher = "chacha20poly1305"
client_stack = "oqs"
server_stack = "oqs"
server_command = "openssl s_server -www -accept {port} -cert {certificate} -key {key}"
client_command = "openssl s_client -connect {host}:{port} -CAfile {ca} -verify_return_error"
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    cases = (
        plain("tcp", "tcp", 3),
        plain("udp", "udp", 3),
        plain("lost write", "tcp", 0, "network.up.drop = 3"),
        WITHOUT_A_GROUP,
    )
    top = f'samples = 1\nnetwork.delay = "{RTT_MS // 2}ms"\n'
    return measure(tmp_path_factory.mktemp("any"), top + "".join(cases), "--lanes", "1")


@pytest.mark.parametrize(("label", "round_trips"), [("tcp", 4), ("udp", 3)])
def test_plain_programs_take_their_round_trips_and_prove_no_algorithm(run, label, round_trips):
    [row] = run.rows(label=label)
    assert (row["status"], row["negotiated_group"], row["handshake_ms"]) == ("ok", "", "")
    assert float(row["total_ms"]) >= round_trips * RTT_MS
    assert int(row["packets_down"]) >= round_trips
    assert any("No algorithm was proved" in note for note in run.record["notes"])


def test_a_last_write_that_is_lost_counts_although_the_client_has_gone(run):
    [row] = run.rows(label="lost write")
    assert (row["status"], row["drops_up"]) == ("ok", "1")
    assert float(row["total_ms"]) >= 2 * RTT_MS
    assert int(row["bytes_up"]) >= 4 * 66 + 2 * len("for the record"), "both copies are recorded"


def test_a_program_with_no_option_for_the_algorithms_gets_them_from_its_configuration(run):
    [row] = run.rows(label="tls")
    assert (row["status"], row["hello_retry"]) == ("ok", "false")
    assert (row["negotiated_group"], row["negotiated_cipher"]) == ("mlkem768", "chacha20poly1305")
    assert float(row["handshake_ms"]) >= 2 * RTT_MS


@pytest.mark.optional
@pytest.mark.parametrize(
    ("name", "group", "round_trips"),
    [
        ("redis", "X25519MLKEM768", 3),
        ("mosquitto", "X25519MLKEM768", 4),
        ("postgresql", "secp256r1", 5),
    ],
)
def test_the_examples_run_and_their_tls_is_proved(tmp_path, name, group, round_trips):
    software.ensure(["examples"])
    folder = shutil.copytree(ROOT / "examples/programs", tmp_path / "a copy")
    link = ("network.preset=ideal", f"network.delay={RTT_MS // 2}ms", "network.loss=0%")
    few = settings("samples=1", f"group={group}", "signature=mldsa44", *link)
    [row] = measure(tmp_path, str(folder / f"{name}.toml"), "--lanes", "1", *few).rows()
    assert (row["status"], row["error"], row["negotiated_group"]) == ("ok", "", group)
    assert float(row["total_ms"]) >= round_trips * RTT_MS
