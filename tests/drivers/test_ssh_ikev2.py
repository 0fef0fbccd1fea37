"""Real OpenSSH and strongSwan on the testbed."""

import runpy
from pathlib import Path

import pytest

from pqshake import api
from pqshake.common.errors import RunError
from pqshake.model.arm import Arm
from pqshake.pcap import read_capture
from pqshake.software import openssh
from runs import ROOT, measure

pytestmark = pytest.mark.optional

HYBRID = "X25519MLKEM768"
CASES = f"""
samples = 1
deadline = "8s"
network.delay = "10ms"
case = [
  {{ protocol = "ssh", label = "ssh", group = ["{HYBRID}", "sntrup761x25519"] }},
  {{ protocol = "ssh", label = "ssh key", signature = ["mldsa44_ed25519", "rsa2048"] }},
  {{ protocol = "ssh", label = "ssh loss", network.down.drop = 1 }},
  {{ protocol = "ssh", fault = ["untrusted-chain", "missing-group", "no-client-certificate"] }},
  {{ protocol = "ikev2", label = "ike", group = ["{HYBRID}", "mlkem768"], chain = 2 }},
  {{ protocol = "ikev2", label = "ike loss", group = "{HYBRID}", network.up.drop = 2 }},
  {{ protocol = "ikev2", fault = ["untrusted-chain", "missing-group"] }},
]
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return measure(tmp_path_factory.mktemp("ssh-ikev2"), CASES, "--capture")


def test_each_key_exchange_is_proved_from_the_wire(run):
    rows = run.rows(label="ssh") + run.rows(label="ike")
    assert len(rows) == 4
    for row in rows:
        assert (row["status"], row["negotiated_group"]) == ("ok", row["group"])
        assert min(int(row["bytes_up"]), int(row["bytes_down"])) > 2000
    assert any("childless" in note for note in run.record["notes"])


def test_host_keys_are_proved_or_else_the_version_that_lacks_them_is_named(run):
    for row in run.rows(label="ssh key"):
        if row["status"] == "unsupported":  # as with nixpkgs' version
            assert "has no ssh-mldsa44" in row["error"]
        else:
            assert (row["status"], row["negotiated_signature"]) == ("ok", row["signature"])


@pytest.mark.parametrize(
    ("protocol", "fault", "reason"),
    [
        ("ssh", "untrusted-chain", "Host key verification failed"),
        ("ssh", "missing-group", "no key exchange in common"),
        ("ssh", "no-client-certificate", "Permission denied"),
        ("ikev2", "untrusted-chain", "no trusted"),
        ("ikev2", "missing-group", "NO_PROPOSAL_CHOSEN"),
    ],
)
def test_a_fault_fails_with_its_reason(run, protocol, fault, reason):
    [row] = run.rows(protocol=protocol, fault=fault)
    assert row["status"] == "failed"
    assert reason in row["error"]


def test_an_additional_key_exchange_takes_a_round_trip(run):
    trips = {row["group"]: row["round_trips"] for row in run.rows(label="ike")}
    assert trips == {HYBRID: "3", "mlkem768": "2"}


def test_a_loss_waits_for_the_protocols_timer_and_is_explained(run):
    [ssh], [ike] = run.rows(label="ssh loss"), run.rows(label="ike loss")
    assert (ssh["cause_kind"], float(ssh["handshake_ms"]) > 1000) == ("syn-timer", True)
    assert float(ike["handshake_ms"]) > 4000
    assert ike["cause"] == "IKE_INTERMEDIATE request lost: retransmission timer"
    assert api.explain(run.directory, int(ike["trial"])).cause == ike["cause"]


def test_sshs_delayed_acks_are_named_and_explained(run):
    rows = run.rows(label="ssh")
    assert [row["cause"] for row in rows] == ["Nagle's algorithm and a delayed ACK"] * 2
    assert min(float(row["total_ms"]) for row in rows) > 11 * 20 + 2 * 35
    explained = api.explain(run.directory, int(rows[0]["trial"]))
    assert (explained.status, explained.cause_kind) == ("ok", "nagle")
    assert [each.protocol for each in read_capture(explained.capture).connections] == ["ssh"]


def test_the_capture_gives_the_runs_own_handshakes(run):
    found = read_capture(run.directory / "capture.pcapng").connections
    by_trial = {str(each.label.trial): each for each in found}
    for row in run.rows(status="ok"):
        seen = by_trial[row["trial"]]
        assert (seen.protocol, seen.handshake.group) == (row["protocol"], row["group"])
        assert seen.times_ms["handshake_ms"] >= 2 * 20


def test_ikes_own_fragments_against_ips_on_broken_paths(tmp_path):
    run = measure(
        tmp_path,
        """
        samples = 1
        deadline = "3s"
        signature = "rsa2048"
        chain = 2
        case = [
          { protocol = ["ikev2", "ikev2-ip-fragments"], network.fragments = ["pass", "drop"] },
          { protocol = "ikev2", group = "mlkem1024", network.fragments = ["pass", "drop"] },
          { protocol = "ikev2", group = ["x25519", "mlkem768"], network.path_mtu = 1400 },
          { protocol = "ikev2-ip-fragments", network.path_mtu = 1400 },
        ]
        """,
    )
    hung = [(r["protocol"], r["group"], r["cause_kind"]) for r in run.rows(status="timeout")]
    assert sorted(hung) == [
        ("ikev2", "mlkem1024", "fragments-dropped"),
        ("ikev2", "mlkem768", "path-mtu"),
        ("ikev2-ip-fragments", "x25519", "fragments-dropped"),
    ]
    assert len(run.rows(status="ok")) == 6
    # A fragment has no DF flag, so the narrow link splits it again.
    [narrow] = run.rows(protocol="ikev2-ip-fragments", path_mtu=1400)
    assert (narrow["status"], int(narrow["bytes_up"]) > 2000) == ("ok", True)


def test_delay_adds_at_least_the_round_trips_that_a_capture_shows(tmp_path):
    experiment = f"""
    protocol = ["tls", "http3", "openvpn", "ssh", "ikev2"]
    group = "{HYBRID}"
    samples = 1
    deadline = "20s"
    network.delay = ["100ms", "300ms"]
    """
    run = measure(tmp_path, experiment, "--capture")
    count = runpy.run_path(Path(ROOT, "benchmarks/ssh_ikev2.py"))["counted_round_trips"]
    far = run.rows(delay_ms=300)
    counts = count(run.directory / "capture.pcapng", far)
    assert len(far) == 5
    for row in far:
        counted, [near] = (
            counts[int(row["trial"])],
            run.rows(protocol=row["protocol"], delay_ms=100),
        )
        assert counted == Arm(protocol=row["protocol"], group=HYBRID).round_trips
        assert float(near["total_ms"]) >= counted * 200
        assert float(row["total_ms"]) >= counted * 600


def test_an_openssh_that_is_too_old_is_refused_with_the_remedy(tmp_path, monkeypatch):
    for name in ("ssh", "sshd", "ssh-keygen"):
        (tmp_path / name).write_text("#!/bin/sh\necho OpenSSH_9.2p1 >&2\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PQSHAKE_CACHE", str(tmp_path / "cache"))
    with pytest.raises(RunError, match=r"10\.3 or later.*OpenSSH_9\.2p1.*micromamba"):
        openssh.ensure()
