"""Every client against every server: all of them on loopback, and some across the testbed."""

import asyncio
import json
import subprocess
from itertools import product

import pytest

from pqshake import software
from pqshake.drivers import costs, registry
from pqshake.engine.local.loopback import loopback_site
from pqshake.model import algorithms, stacks
from pqshake.model.arm import Arm
from pqshake.software.needs import OPTIONAL_STACKS, OTHER_LIBRARIES
from runs import measure, pqshake

pytestmark = pytest.mark.optional

HYBRID = "X25519MLKEM768"
# MsQuic meets only itself, and oqs-unpatched has the programs of oqs.
MIXING = [each for each in stacks.SPECS.values() if each.name not in ("msquic", "oqs-unpatched")]
PARTS = {name: [each.name for each in MIXING if name in each.clients] for name in ("tls", "http3")}
PAIRS = [
    Arm(protocol=protocol, client_stack=client, server_stack=server, group=HYBRID, signature=name)
    for protocol, parts in PARTS.items()
    for client, server in product(parts, parts)
    for name in ("ecdsap256", "mldsa44")
]
NEW = ("openssl-4.1", *OTHER_LIBRARIES)
# The others of SLH-DSA take up to a second to sign. tests/model/test_algorithms.py knows them all.
SIGNATURES = [e for e in algorithms.signatures() if e.family != "SLH-DSA" or "128f" in e.name]
LISTED = [
    Arm(stack=name, **{key: entry.name})
    for key, entries in (("group", algorithms.groups()), ("signature", SIGNATURES))
    for entry in entries
    for name in NEW
    if name in entry.stacks and entry.name not in ("rsa3072", "rsa4096")  # slow to generate
]


def against_openssl(side, **keys):
    """Each other library on one side, with each protocol that it has."""
    return [
        Arm(protocol=protocol, stack="openssl-4.1", **{f"{side}_stack": name}, **keys)
        for protocol, parts in PARTS.items()
        for name in OTHER_LIBRARIES
        if name in parts
    ]


def on_either_side(**keys):
    return against_openssl("client", **keys) + against_openssl("server", **keys)


SETTINGS = [
    {"auth": "mutual", "signature": "ecdsap256"},
    {"auth": "mutual", "signature": "mldsa65"},
    {"mode": "retry", "group": HYBRID},
    {"mode": "resume"},
    {"mode": "early-data"},
    {"hello": "browser", "group": HYBRID},
    {"ocsp": True},
    {"cipher": "chacha20poly1305"},
    {"compression": "brotli", "chain": 2},
    {"compression": "zlib", "chain": 2},
    {"compression": "zlib", "ocsp": True},
    {"client_slowdown": 2},
    {"scts": 2, "padding": "700B", "chain": "mldsa44/ecdsap384"},
    {"response": "1MB"},
]
WITH_SETTINGS = [arm for keys in SETTINGS for arm in on_either_side(**keys)]
FAULTS = [
    *against_openssl("client", fault="untrusted-chain"),
    *on_either_side(fault="missing-group"),
    *on_either_side(fault="no-client-certificate", auth="mutual", signature="ecdsap256"),
]


@pytest.fixture(scope="module")
def results():
    """Each arm's outcome, or the reason for which it is unsupported."""
    arms = list(dict.fromkeys([*PAIRS, *LISTED, *WITH_SETTINGS, *FAULTS]))

    async def connect(site):
        drivers, found = await registry.start(site, arms)
        for arm, driver in drivers.items():
            attempt = costs.loopback(site, arm)
            found[arm] = await driver.attempt(attempt)
            await driver.release(attempt)
        return found

    async def main():
        installed = software.ensure([*OPTIONAL_STACKS, "compression"])
        async with loopback_site(installed, deadline_ms=20_000) as site:
            return await site.processes.guard(connect(site))

    return asyncio.run(main())


def name_of(arm):
    keys = arm.model_dump(exclude_defaults=True, exclude={"stack", "client_stack", "server_stack"})
    return "-".join([arm.client_stack, "to", arm.server_stack, *map(str, keys.values())])


def not_ok(results, arms):
    said = {name_of(arm): results[arm] for arm in arms}
    return {
        name: found if isinstance(found, str) else found.columns["error"]
        for name, found in said.items()
        if isinstance(found, str) or found.status != "ok"
    }


def test_every_pair_finishes_a_verified_hybrid_handshake_with_ecdsa_and_with_ml_dsa(results):
    assert len([arm for arm in PAIRS if arm.protocol == "tls"]) == 6 * 6 * 2
    assert not_ok(results, PAIRS) == {}
    for arm in PAIRS:
        columns = results[arm].columns
        assert columns["negotiated_group"] == HYBRID
        assert columns["negotiated_signature"] == arm.signature
        assert 0 < columns["handshake_ms"] <= columns["first_byte_ms"] <= columns["total_ms"]


def test_each_stack_has_the_algorithms_that_are_listed_for_it(results):
    assert {arm.signature for arm in LISTED} >= {"slhdsa_sha2_128f", "slhdsa_shake_128f"}
    assert not_ok(results, LISTED) == {}


def test_a_setting_works_unless_it_is_refused_beforehand(results):
    able = [arm for arm in WITH_SETTINGS if not arm.why_unsupported()]
    assert {arm.mode for arm in able} >= {"full", "retry", "resume"}
    assert not_ok(results, able) == {}


@pytest.mark.parametrize("name", OTHER_LIBRARIES)
def test_each_client_gives_the_sizes_that_openssl_sees(results, name):
    theirs, ours = (
        results[
            Arm(client_stack=each, server_stack="openssl-4.1", group=HYBRID, signature="mldsa44")
        ].sizes
        for each in ("openssl-4.1", name)
    )
    for key in ("certificate_bytes", "signature_bytes"):
        assert ours[key] == theirs[key]


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"client_stack": "go", "mode": "retry"}, "chooses its own key shares"),
        ({"server_stack": "go", "compression": "brotli"}, "no certificate compression"),
        ({"client_stack": "rustls", "mode": "resume"}, "inside one process"),
        ({"client_stack": "rustls", "hello": "900B"}, "does not support hello = 900"),
        ({"client_stack": "go", "client_slowdown": 2}, "does not support client_slowdown"),
        ({"server_stack": "rustls", "protocol": "http3"}, "rustls has no http3 server"),
        ({"server_stack": "boringssl", "group": "mlkem768"}, "boringssl has no mlkem768"),
        ({"client_stack": "openssl-4.1", "client_command": "curl {host}"}, "cannot run on"),
        ({"client_stack": "go", "group": "x448"}, "go has no x448"),
        ({"signature": "slhdsa_sha2_128s"}, "oqs has no slhdsa_sha2_128s"),
    ],
)
def test_what_a_stack_lacks_has_its_reason(keys, reason):
    arm = Arm(**keys)
    assert reason in arm.why_unsupported()


@pytest.mark.parametrize("arm", FAULTS, ids=name_of)
def test_no_stack_accepts_a_connection_that_must_fail(results, arm):
    outcome = results[arm]
    assert (outcome.status, "handshake_ms" in outcome.columns) == ("failed", False)
    reason = "server has only" if arm.fault == "missing-group" else "certificate"
    assert reason in outcome.columns["error"].lower()


DELAY_MS = 5
ACROSS = f"""
report = "stacks"
samples = 1
deadline = "5s"
network.delay = "{DELAY_MS}ms"
case = [
  {{ client_stack = {list(OTHER_LIBRARIES)}, server_stack = {list(OTHER_LIBRARIES)} }},
  {{ protocol = "http3", stack = "go", network.mtu = [1280, 1500] }},
  {{ protocol = "http3", stack = "go", network.up.drop = 1 }},
  {{ protocol = ["tls", "http3"], stack = "go", network.loss = "100%" }},
  {{ stack = "rustls", network.loss = "100%" }},
  {{ protocol = "openvpn", stack = "openssl-4.1" }},
  {{ server_stack = {list(OTHER_LIBRARIES)}, certificate = "own.pem" }},
]
"""


@pytest.fixture(scope="module")
def across(tmp_path_factory):
    folder, built = tmp_path_factory.mktemp("across"), software.ensure(["openssl-3.5"])
    # As OpenSSL writes an ML-DSA key by default: its seed and its expanded form together.
    request = ["req", "-x509", "-newkey", "ML-DSA-44", "-noenc", "-subj", "/CN=shop.test"]
    command = [built.tool("openssl", "openssl-3.5"), *request, "-keyout", "-"]
    (folder / "own.pem").write_bytes(subprocess.check_output(command, env=built.env("openssl-3.5")))
    return measure(folder, ACROSS)


def test_across_the_testbed_tls_takes_two_round_trips_and_quic_go_one(across):
    rows = across.rows(loss="0%", mtu=1500, drop_up="", signature="ed25519", auth="server")
    assert [row["status"] for row in rows] == ["ok"] * 10
    for row in rows:
        trips = 2 if row["protocol"] == "tls" else 1
        assert float(row["handshake_ms"]) >= 2 * trips * DELAY_MS
        assert (row["client_cpu_ms"] == "") == (row["client_stack"] == "go")


def test_quic_go_keeps_its_own_first_timer_and_packet_size(across):
    [lost], [narrow] = across.rows(drop_up=1), across.rows(mtu=1280)
    assert (lost["status"], float(lost["handshake_ms"]) >= 200) == ("ok", True)
    assert "MTU of at least 1308" in narrow["error"]


def test_each_server_reads_the_ml_dsa_key_that_openssl_writes(across):
    assert [row["error"] for row in across.rows(signature="mldsa44")] == [""] * 3


def test_openvpn_is_refused_on_an_openssl_that_it_would_not_load(across):
    [row] = across.rows(protocol="openvpn")
    assert row["status"] == "unsupported"
    assert "cannot load openssl-4.1" in row["error"]


def test_on_a_dead_link_each_client_times_out(across):
    assert [row["status"] for row in across.rows(loss="100%")] == ["timeout"] * 3


def test_the_record_names_each_librarys_version_and_hash(across):
    components = across.record["stack"]
    assert components["go"]["version"] in components["go"]["flags"]
    assert "quic-go v0." in components["go"]["flags"]
    assert all(len(components[name]["sha256"]) == 64 for name in OTHER_LIBRARIES)


def test_the_report_draws_the_matrix(across):
    done = pqshake("report", across.directory)
    assert "combinations of client, server and algorithm" in done.stdout + done.stderr
    assert (across.directory / "figures/glance.png").is_file()


def test_the_list_of_stacks_says_what_each_side_lacks():
    rows = json.loads(pqshake("list", "stacks", "--json").stdout)
    sides = {(row["name"], row["side"]): row for row in rows}
    assert sides["oqs", "client"]["lacks"] == {}
    assert "mode=retry" in sides["go", "client"]["lacks"]
    assert "mode=retry" not in sides["go", "server"]["lacks"]
    assert sides["rustls", "server"]["protocols"] == ["tls"]
