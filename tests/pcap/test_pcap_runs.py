"""The capture of a run tells what its clients and its link tell."""

import shutil
import subprocess

import pytest

from pcap_testbed import captured_trials
from pqshake import api, software
from pqshake.pcap import read_capture
from runs import Run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("captured")


@pytest.fixture(scope="module")
def pairs(folder):
    pairs = captured_trials(folder, samples=2)
    assert {row["protocol"] for row, _ in pairs} == {"tls", "quic", "quic-nginx", "openvpn"}
    return pairs


def test_each_trial_is_a_connection_with_the_same_algorithms(pairs):
    for row, found in pairs:
        assert (found["protocol"], found["status"]) == (row["protocol"].partition("-")[0], "ok")
        assert found["negotiated_group"] == row["group"]
        assert found["protocol"] == "openvpn" or found["negotiated_signature"] == row["signature"]


def test_the_packets_lie_inside_the_clients_timer_and_take_their_round_trips(pairs):
    for row, found in pairs:
        round_trips = 2 if found["protocol"] == "quic" else 3
        assert float(found["total_ms"]) >= round_trips * 2 * float(row["delay_ms"])
        if found["protocol"] != "openvpn":  # which is timed on packets itself
            assert float(found["total_ms"]) <= float(row["total_ms"])


def test_the_capture_has_what_the_link_delivered(pairs):
    for row, found in pairs:
        assert int(found["packets_down"]) <= int(row["packets_down"]) - int(row["drops_down"])
    clean = [(r, found) for r, found in pairs if (r["protocol"], r["loss_pct"]) == ("tls", "0")]
    assert any(found["bytes_down"] == row["bytes_down"] for row, found in clean)


def cells(rows, trial):
    return {row[trial]: (row["role"], row["loss"], row["group"]) for row in rows}


def test_each_connection_keeps_its_trial_its_role_and_its_network(pairs, folder):
    run, reduced = Run(folder / "out"), Run(folder / "reduced")
    measured = [row for row in run.rows(None) if row["role"] != "warmup"]
    assert cells(reduced.rows(None), "run_trial") == cells(measured, "trial")
    design = reduced.record["design"]
    assert "loss" in design["network_factors"]
    assert len(design["arms"]) == len(run.record["design"]["arms"])


@pytest.fixture(scope="module")
def stripped(pairs, folder):
    """The capture as Wireshark's tools rewrite it, with neither labels nor keys."""
    tools, copy = software.ensure(["tshark"]), folder / "stripped"
    shutil.copytree(folder / "out", copy)
    merged, capture = copy / "merged.pcapng", copy / "capture.pcapng"
    subprocess.run([tools.tool("mergecap"), "-w", merged, capture], check=True)
    subprocess.run([tools.tool("editcap"), "-F", "nsecpcap", merged, capture], check=True)
    return capture


def test_a_capture_without_labels_takes_them_from_the_trials_beside_it(stripped, folder):
    read = api.read_captures(stripped, at="client", out=folder / "unlabelled")
    labelled = Run(folder / "reduced").rows(None)
    assert cells(Run(read.path).rows(None), "run_trial") == cells(labelled, "run_trial")


def test_without_keys_every_stack_gets_the_handshake_time_that_its_keys_give(stripped, pairs):
    keyless = {each.client_port: each for each in read_capture(stripped, at="client").connections}
    for _, found in pairs:
        time_ms = keyless[int(found["client_port"])].times_ms["handshake_ms"]
        assert time_ms == pytest.approx(float(found["handshake_ms"]))
