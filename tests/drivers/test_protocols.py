"""QUIC and OpenVPN across the testbed. Each run holds many cells, because a run costs seconds."""

import os

import pytest

from optional import if_optional
from pqshake.drivers.openvpn.driver import signature_in
from pqshake.model import algorithms, experiment
from pqshake.pcap import read_capture
from runs import ROOT, measure

PROTOCOLS = ("quic", "quic-nginx", "openvpn")
LAYERS = ("tcp_ms", "hello_ms", "tls_ms", "request_ms", "response_ms")
STUDY_GROUPS = [
    *("secp256r1", "x25519", "p256_mlkem512", "x25519_mlkem512", "mlkem512"),
    *("secp384r1", "x448", "p384_mlkem768", "x448_mlkem768", "mlkem768"),
    *("secp521r1", "p521_mlkem1024", "mlkem1024"),
]
QUIC_GROUPS = [*STUDY_GROUPS, "hqc128", "frodo640aes"]
DELAY_MS = 5

ON_OPENSSL_3_5 = """
[[case]]
group = "mlkem768"
signature = "mldsa44"
stack = "openssl-3.5"
"""
CLEAN = f"""
samples = 1
protocol = {list(PROTOCOLS)}
network.delay = "{DELAY_MS}ms"

[[case]]
protocol = "quic"
group = {QUIC_GROUPS}

[[case]]
group = "X25519MLKEM768"
signature = "ecdsap256"
auth = "mutual"
chain = "rsa2048/ed448"
response = "100KB"

[[case]]
auth = "mutual"
fault = ["no-client-certificate", "untrusted-chain", "missing-group"]

{if_optional(ON_OPENSSL_3_5)}

[[case]]
protocol = ["quic", "quic-nginx"]
signature = "mldsa65"

[[case]]
protocol = "openvpn"
auth = "server"
"""

# More than the packets that any of these connections sends one way.
EVERY_PACKET = list(range(1, 13))
HOSTILE = f"""
samples = 1
deadline = "8s"
protocol = {list(PROTOCOLS)}
group = "X25519MLKEM768"

[[case]]
protocol = ["quic", "quic-nginx"]
network.up.drop = {EVERY_PACKET}

[[case]]
protocol = ["quic", "quic-nginx"]
network.down.drop = {EVERY_PACKET}

[[case]]
protocol = "quic-nginx"
signature = "mldsa65"
network.down.drop = 2

[[case]]
network.loss = "100%"

[[case]]
network.mtu = [576, 1280]
"""

LOSSY_VPN = """
samples = 2
deadline = "30s"
protocol = "openvpn"

[[case]]
group = "mlkem768"
response = ["0B", "20KB"]
network.up.drop = [0, 1, 5]

[[case]]
group = "hqc256"
signature = "mldsa87"
network.down.drop = [0, 4]
"""


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return measure(tmp_path_factory.mktemp("clean"), CLEAN, "--lanes", "1")


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return measure(tmp_path_factory.mktemp("hostile"), HOSTILE)


@pytest.fixture(scope="module")
def lossy_vpn(tmp_path_factory):
    return measure(tmp_path_factory.mktemp("vpn"), LOSSY_VPN)


def costs_of(run, **arm):
    (found,) = [each for each in run.record["costs"] if arm.items() <= each.items()]
    return found


@pytest.mark.parametrize("group", QUIC_GROUPS)
def test_msquic_uses_each_group_as_the_wire_shows(clean, group):
    arm = {"protocol": "quic", "group": group, "signature": "ed25519", "auth": "server"}
    (row,) = clean.rows(**arm)
    assert (row["status"], row["negotiated_group"]) == ("ok", group)
    assert float(row["handshake_ms"]) >= 2 * DELAY_MS
    key_share = costs_of(clean, **arm)["key_share_bytes"]
    assert key_share == algorithms.group(group).public_key_bytes < int(row["bytes_up"])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_mutual_connection_with_a_mixed_chain_fetches_its_response(clean, protocol):
    (row,) = clean.rows(protocol=protocol, signature="ecdsap256")
    assert row["status"] == "ok"
    assert (row["negotiated_group"], row["negotiated_signature"]) == ("X25519MLKEM768", "ecdsap256")
    assert 100_000 < int(row["bytes_down"]) < 130_000
    assert int(row["bytes_down"]) / int(row["packets_down"]) <= 1514
    assert sum(float(row[layer] or 0) for layer in LAYERS) == pytest.approx(float(row["total_ms"]))
    round_trips = 6 if protocol == "openvpn" else 2
    assert float(row["total_ms"]) >= round_trips * 2 * DELAY_MS


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_each_driver_reports_what_a_connection_costs(clean, protocol):
    found = costs_of(clean, protocol=protocol, signature="ecdsap256")
    assert (found["key_share_bytes"], found["server_key_share_bytes"]) == (1216, 1120)
    assert min(found["client_cpu_ms"], found["server_cpu_ms"], found["crypto_ms"]) > 0.1
    assert min(found["client_peak_kb"], found["server_peak_kb"]) > 2000


def test_both_quic_stacks_send_the_same_certificates(clean):
    msquic, nginx = (costs_of(clean, protocol=p, signature="ecdsap256") for p in PROTOCOLS[:2])
    assert msquic["certificate_bytes"] == pytest.approx(nginx["certificate_bytes"], abs=4)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    ("fault", "reasons"),
    [
        (
            "no-client-certificate",
            ("certificate required", "sent no certificate", "did not return a certificate"),
        ),
        ("untrusted-chain", ("unable to get local issuer certificate",) * 3),
        ("missing-group", ("the client offers x25519 and the server has only secp256r1",) * 3),
    ],
)
def test_a_fault_is_a_failure_with_its_reason_and_no_time(clean, protocol, fault, reasons):
    (row,) = clean.rows(protocol=protocol, fault=fault)
    assert (row["status"], row["handshake_ms"], row["total_ms"]) == ("failed", "", "")
    assert reasons[PROTOCOLS.index(protocol)] in row["error"]


@pytest.mark.optional
@pytest.mark.parametrize("protocol", ["quic-nginx", "openvpn"])
def test_openssl_3_5_runs_its_own_algorithms(clean, protocol):
    (row,) = clean.rows(protocol=protocol, stack="openssl-3.5")
    assert row["status"] == "ok"
    assert (row["negotiated_group"], row["negotiated_signature"]) == ("mlkem768", "mldsa44")


@pytest.mark.parametrize(
    ("arm", "remedy"),
    [
        pytest.param(
            {"protocol": "quic", "stack": "openssl-3.5"},
            "msquic has no mldsa44; protocol http3 has",
            marks=pytest.mark.optional,
        ),
        ({"protocol": "quic", "signature": "mldsa65"}, "msquic has no mldsa65; protocol http3 has"),
        ({"protocol": "openvpn", "auth": "server"}, "set it to mutual"),
    ],
)
def test_what_a_program_cannot_do_is_unsupported_with_a_remedy(clean, arm, remedy):
    (row,) = clean.rows(**arm)
    assert row["status"] == "unsupported"
    assert remedy in row["error"]


def test_a_post_quantum_certificate_costs_quic_a_second_round_trip(clean):
    (row,) = clean.rows(protocol="quic-nginx", signature="mldsa65")
    assert row["negotiated_signature"] == "mldsa65"
    assert float(row["handshake_ms"]) >= 4 * DELAY_MS


@pytest.mark.optional
def test_openvpn_takes_four_round_trips_and_then_brings_up_its_device(clean):
    (row,) = clean.rows(protocol="openvpn", stack="openssl-3.5")
    assert float(row["hello_ms"]) >= 2 * DELAY_MS
    assert 8 * DELAY_MS <= float(row["handshake_ms"]) < float(row["total_ms"])


@pytest.mark.parametrize("protocol", ["quic", "quic-nginx"])
@pytest.mark.parametrize("way", ["up", "down"])
def test_quic_survives_the_loss_of_any_one_packet(hostile, protocol, way):
    arm = {"protocol": protocol, "signature": "ed25519"}
    rows = [row for k in EVERY_PACKET for row in hostile.rows(**arm, **{f"drop_{way}": k})]
    assert [row["status"] for row in rows] == ["ok"] * len(EVERY_PACKET)
    drops = [row[f"drops_{way}"] for row in rows]
    assert drops[:3] == ["1"] * 3
    assert "0" in drops, "the sweep must reach beyond the last packet"


def test_a_stall_of_nginx_is_a_timeout(hostile):
    (row,) = hostile.rows(protocol="quic-nginx", signature="mldsa65")
    assert (row["status"], row["drops_down"], row["handshake_ms"]) == ("timeout", "1", "")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_dead_link_is_a_timeout_after_retries(hostile, protocol):
    (row,) = hostile.rows(protocol=protocol, loss="100%")
    assert (row["status"], row["total_ms"], row["packets_down"]) == ("timeout", "", "0")
    assert row["drops_up"] == row["packets_up"]
    assert int(row["packets_up"]) >= 2


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_path_of_1280_bytes_is_enough(hostile, protocol):
    assert [row["status"] for row in hostile.rows(protocol=protocol, mtu=1280)] == ["ok"]


def test_a_narrow_path_stops_quic_and_takes_openvpn_more_packets(hostile):
    *quic, narrow = (hostile.rows(protocol=protocol, mtu=576)[0] for protocol in PROTOCOLS)
    assert [row["status"] for row in quic] == ["failed", "failed"]
    assert all("needs an MTU of at least 12" in row["error"] for row in quic)
    (wide,) = hostile.rows(protocol="openvpn", mtu=1280)
    assert narrow["status"] == "ok"
    assert int(narrow["packets_down"]) > int(wide["packets_down"])


def test_openvpn_recovers_from_loss_while_other_tunnels_are_up(lossy_vpn):
    rows = lossy_vpn.rows()
    assert [row["status"] for row in rows] == ["ok"] * 16
    assert {(row["negotiated_group"], row["negotiated_signature"]) for row in rows} == {
        ("mlkem768", "ed25519"),
        ("hqc256", "mldsa87"),
    }
    assert sum(int(row["drops_up"]) + int(row["drops_down"]) > 0 for row in rows) == 10


def test_openvpn_is_timed_from_its_first_reset_even_if_that_is_lost(lossy_vpn):
    assert min(float(row["hello_ms"]) for row in lossy_vpn.rows(drop_up=1)) >= 1000


def test_openvpn_sends_its_chain_without_the_root(lossy_vpn):
    group, signature = algorithms.group("hqc256"), algorithms.signature("mldsa87")
    certificate = signature.public_key_bytes + signature.signature_bytes
    needed = group.ciphertext_bytes + certificate + signature.signature_bytes
    least = min(int(row["bytes_down"]) for row in lossy_vpn.rows(group="hqc256"))
    assert needed < least < needed + certificate


def test_more_tunnels_than_a_socket_holds_datagrams_are_no_loss_of_the_harness(tmp_path):
    run = measure(tmp_path, 'protocol = "openvpn"\nsamples = 140')
    assert len(run.rows(role=None, status="ok")) > 280
    assert run.record["noise"]["harness_drops"] == 0


def test_msquic_answers_every_source_port_of_a_long_run(tmp_path):
    rows = measure(tmp_path, 'protocol = "quic"\nsamples = 650').rows(role=None)
    assert len({row["client_port"] for row in rows}) > 1300
    assert {row["status"] for row in rows} == {"ok"}


def test_a_capture_of_the_run_is_decrypted_and_agrees_with_its_rows(tmp_path):
    grid = f'samples = 1\nprotocol = {list(PROTOCOLS)}\nauth = "mutual"\nnetwork.delay = "20ms"'
    run = measure(tmp_path, grid, "--capture", "--lanes", "1")
    seen = read_capture(run.directory / "capture.pcapng", at="client").connections
    rows = [row for row in run.rows(role=None) if row["role"] != "warmup"]
    assert {row["protocol"] for row in rows} == set(PROTOCOLS)
    for row, connection in zip(rows, seen, strict=True):
        assert (connection.protocol, connection.status) == (row["protocol"].split("-")[0], "ok")
        assert connection.times_ms["total_ms"] >= 80
        if connection.protocol == "quic":
            assert connection.handshake.signature == "ed25519"
        else:
            assert connection.counts["packets_up"] == int(row["packets_up"])


# What no experiment file can ask for. It runs in every process of the run, the sandbox's too.
SABOTAGE = """
from dataclasses import replace
from pathlib import Path
from pqshake.drivers.credentials import Pki
from pqshake.drivers.openvpn import driver as openvpn
from pqshake.model.algorithms import Algorithm

openvpn.TUN = Path("/dev/net/absent")

right_name, right_credentials = Algorithm.tls_name, Pki._credentials
Algorithm.tls_name = lambda self, stack="oqs": right_name(self, stack).replace("768", "786")

async def credentials(self, arm):
    held = await right_credentials(self, arm)
    wrong = {"x448": {"host_name": "other.test"}, "mlkem512": {"server_trusts": held.server.root}}
    wrong["secp384r1"] = {"server": replace(held.server, key=held.client.key)}
    return replace(held, **wrong.get(arm.group, {}))

Pki._credentials = credentials
"""
SABOTAGED = """
samples = 1
protocol = ["quic", "openvpn"]
auth = "mutual"
group = ["x25519", "mlkem768", "x448", "mlkem512", "secp384r1"]
"""


@pytest.fixture(scope="module")
def sabotaged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sabotaged")
    (folder / "sitecustomize.py").write_text(SABOTAGE)
    path = os.pathsep.join(map(str, (folder, ROOT / "src")))
    return measure(folder, SABOTAGED, env={"PYTHONPATH": path})


@pytest.mark.parametrize(
    ("group", "reason"),
    [
        ("mlkem768", "the group was x25519, not mlkem768"),
        ("x448", "hostname mismatch"),
        ("mlkem512", "TLS alert"),
        ("secp384r1", "MsQuic cannot use its certificate"),
    ],
    ids=["a silent fallback", "another host name", "an untrusted client", "another key"],
)
def test_msquic_is_not_timed_when_it_would_let_a_mistake_pass(sabotaged, group, reason):
    assert [row["status"] for row in sabotaged.rows(protocol="quic", group="x25519")] == ["ok"]
    (row,) = sabotaged.rows(protocol="quic", group=group)
    assert row["status"] == "unsupported"
    assert reason in row["error"]


def test_openvpn_is_unsupported_without_tun_devices(sabotaged):
    (row,) = sabotaged.rows(protocol="openvpn", group="x25519")
    assert row["status"] == "unsupported"
    assert "needs tun devices" in row["error"]


@pytest.mark.parametrize(
    ("logged", "name"),
    [
        ("256 bits ED25519, signature: ED25519, peer temporary key: 253 bits X25519", "ed25519"),
        ("521 bits ECsecp521r1, signature: ecdsa-with-SHA256", "ecdsap521"),
        ("3072 bits RSA, signature: ED448", "rsa3072"),
        ("15616 bits ML-DSA-65, signature: id-ml-dsa-65", "mldsa65"),
        ("1024 bits DSA, signature: dsa_with_SHA256", "DSA"),
    ],
)
def test_the_signature_is_that_of_the_key_in_openvpns_log(logged, name):
    assert signature_in(f"peer certificate: {logged}") == name


def test_the_full_experiments_are_the_studies_grids():
    quic, vpn = (experiment.load(name, full=True) for name in ("quic", "vpn"))
    assert {arm.group for arm in quic.arms} == set(STUDY_GROUPS)
    assert len(quic.cells) == 2 * 13 * 9
    assert len(vpn.arms) == 3 * 5 * 2
    assert {arm.auth for arm in vpn.arms} == {"mutual"}
