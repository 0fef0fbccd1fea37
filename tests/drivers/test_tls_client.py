"""The TLS client and driver on loopback: against servers that misbehave, and for every group."""

import asyncio
import os
import socket
import ssl
import stat
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import pytest

from optional import if_optional
from pqshake import software
from pqshake.common.errors import RunError
from pqshake.drivers import costs, openssl, proof
from pqshake.drivers.credentials import shared_pki
from pqshake.drivers.target import TargetDriver
from pqshake.drivers.tls.timing_client import TimingClient
from pqshake.engine.local.loopback import loopback_site
from pqshake.model import algorithms
from pqshake.model.arm import Arm
from pqshake.model.target import Target
from pqshake.pki.authority import HOST_NAME

EMPTY = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
PLAIN = Arm()
BOTH = ("oqs", "openssl-3.5")


def on_loopback(work, needs=("tls",), **changes):
    async def main():
        async with loopback_site(software.ensure(needs), deadline_ms=20_000) as site:
            return await site.processes.guard(work(replace(site, **changes)))

    return asyncio.run(main())


def serve_once(listener, identity, response, pause_s, seen):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(identity.chain, identity.key)
    listener.settimeout(20)
    connection, seen.client = listener.accept()
    connection.recv(1, socket.MSG_PEEK)
    time.sleep(pause_s)
    with connection, suppress(OSError), context.wrap_socket(connection, server_side=True) as tls:
        seen.request = tls.recv(1000)
        time.sleep(pause_s)
        if response is not None:
            tls.sendall(response)
        if response and not response.startswith(b"HTTP/1.0"):
            try:
                os.read(tls.fileno(), 1)
            except ConnectionResetError:
                seen.reset = True


def connect(response=EMPTY, *, pause_s=0.0, arm=PLAIN, profile=None, **attempt):
    """Make one connection to a scripted server, and return the outcome and what the server saw."""
    seen = SimpleNamespace(reset=False)

    async def work(site):
        credentials, _ = await shared_pki(site.installed, site.work).prepare([PLAIN])
        profiles = {"p": openssl.profile(PLAIN, credentials[PLAIN]) | (profile or {})}
        client = await openssl.start_client(
            site, site.clients[0], PLAIN.client.program, "oqs", profiles
        )
        with socket.create_server((costs.LOOPBACK, 0)) as listener:
            identity, port = credentials[PLAIN].server, listener.getsockname()[1]
            trial = replace(costs.loopback(site, arm), **attempt)
            answer, _ = await asyncio.gather(
                client.run(trial, port, profile="p", response_bytes=0),
                asyncio.to_thread(serve_once, listener, identity, response, pause_s, seen),
            )
        return proof.checked_outcome(arm, answer)

    return on_loopback(work), seen


def test_20_ms_spent_in_the_server_show_as_20_ms_or_more():
    outcome, _ = connect(pause_s=0.02)
    times = outcome.columns
    assert outcome.status == "ok"
    assert times["handshake_ms"] >= times["tls_ms"] >= 20
    assert times["response_ms"] >= 20
    layers = ("tcp_ms", "hello_ms", "tls_ms", "request_ms", "response_ms")
    assert sum(times[layer] for layer in layers) == pytest.approx(times["total_ms"], abs=1e-9)


def test_a_trial_comes_from_its_own_address_and_ends_with_a_reset():
    with socket.create_server(("127.0.0.2", 0)) as probe:
        source = probe.getsockname()
    _, seen = connect(source=source[0], source_port=source[1])
    assert seen.client == source
    assert seen.request == b"GET /0 HTTP/1.1\r\nHost: server.pqshake.test\r\n\r\n"
    assert seen.reset


def test_a_silent_server_is_a_timeout_that_keeps_the_times_reached():
    outcome, _ = connect(b"HTTP/1.1 200", deadline_ms=700)
    assert (outcome.status, outcome.end_ns - outcome.start_ns) == ("timeout", 700_000_000)
    assert "handshake_ms" in outcome.columns
    assert "total_ms" not in outcome.columns


@pytest.mark.parametrize(
    ("script", "error"),
    [
        ({"profile": {"host": "other.pqshake.test"}}, "was refused: hostname mismatch"),
        ({"response": EMPTY.replace(b"200", b"503")}, "HTTP 503"),
        ({"response": EMPTY.replace(b": 0", b": 2") + b"ab"}, "has 2 bytes, not 0"),
        ({"response": None}, "unexpected eof"),
        ({"arm": Arm(group="mlkem768")}, "the group was x25519, not mlkem768"),
        ({"arm": Arm(signature="mldsa65")}, "the signature was ed25519, not mldsa65"),
        ({"arm": Arm(auth="mutual")}, "the client was not seen to authenticate"),
        ({"arm": Arm(mode="resume")}, "the session was not resumed"),
        ({"arm": Arm(mode="retry")}, "sent no HelloRetryRequest"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_connection_that_is_not_what_was_asked_for_fails_without_times(script, error):
    outcome, _ = connect(**script)
    assert outcome.status == "failed"
    assert error in outcome.columns["error"]
    assert not [column for column in outcome.columns if column.endswith("_ms")]


@pytest.mark.parametrize(
    ("response", "host", "error"),
    [
        (b"HTTP/1.0 404 Not Found\r\n\r\nthe end is the close", HOST_NAME, ""),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", HOST_NAME, ""),
        (EMPTY, costs.LOOPBACK, "the server's certificate was refused: IP address mismatch"),
    ],
)
def test_a_named_server_may_give_any_answer_and_signature_but_is_verified(response, host, error):
    seen = SimpleNamespace(reset=False)
    arm = PLAIN.model_copy(update={"signature": ""})
    served = Arm(signature="ecdsap384")

    async def work(site):
        credentials, _ = await shared_pki(site.installed, site.work).prepare([served])
        identity = credentials[served].server
        with socket.create_server((costs.LOOPBACK, 0)) as listener:
            target = Target(host, listener.getsockname()[1], "/", identity.root)
            driver = TargetDriver(replace(site, target=target))
            await driver.start([arm])
            outcome, _ = await asyncio.gather(
                driver.attempt(costs.loopback(site, arm)),
                asyncio.to_thread(serve_once, listener, identity, response, 0, seen),
            )
        return outcome

    outcome = on_loopback(work)
    assert (outcome.status, outcome.columns["error"]) == ("failed" if error else "ok", error)
    assert error or outcome.columns["negotiated_signature"] == "ecdsap384"


def test_a_source_port_in_use_stops_the_run_and_is_no_result():
    async def work(site):
        driver = TimingClient(site)
        await driver.start([PLAIN])
        taken = driver.port(PLAIN)
        await driver.attempt(replace(costs.loopback(site, PLAIN), source_port=taken))

    with pytest.raises(RunError, match="cannot open a socket"):
        on_loopback(work)


def test_secrets_are_appended_to_the_key_log_and_keys_are_private(tmp_path):
    async def work(site):
        driver, arm = TimingClient(site), Arm(auth="mutual", chain=2)
        await driver.start([arm])
        for _ in range(2):
            await driver.attempt(costs.loopback(site, arm))
        return {stat.S_IMODE(path.stat().st_mode) for path in site.work.rglob("*.key")}

    assert on_loopback(work, keylog=tmp_path / "keys") == {0o600}
    lines = [line.split() for line in (tmp_path / "keys").read_text().splitlines()]
    assert len({random for label, random, _ in lines if label == "CLIENT_TRAFFIC_SECRET_0"}) == 2


def test_an_own_post_quantum_chain_runs_with_its_own_key_only():
    async def work(site):
        made = [Arm(signature="mldsa65", chain="falcon512/mldsa87"), Arm(signature="mldsa44")]
        credentials, _ = await shared_pki(site.installed, site.work).prepare(made)
        own, other = (credentials[arm].server for arm in made)
        right = Arm(certificate=own.chain, key=own.key, ca=own.root)
        wrong = Arm(certificate=own.chain, key=other.key)
        assert [entry.name for entry in right.uses()[1:]] == ["mldsa65", "falcon512", "mldsa87"]
        driver = TimingClient(site)
        refused = await driver.start([right, wrong])
        assert refused == {
            wrong: "no usable certificate: the key does not belong to the certificate"
        }
        return await driver.attempt(costs.loopback(site, right))

    assert on_loopback(work).status == "ok"


@pytest.fixture(scope="module")
def every_group():
    stacks = ["oqs", *if_optional(["openssl-3.5"])]
    arms = [
        Arm(group=each.name, stack=name)
        for each in algorithms.groups()
        for name in stacks
        if name in each.stacks
    ]

    async def work(site):
        driver = TimingClient(site)
        assert await driver.start(arms) == {}
        return {arm: await driver.ask(costs.loopback(site, arm)) for arm in arms}

    return on_loopback(work, needs=["tls", *stacks[1:]])


def test_every_group_has_its_listed_code_point_and_key_shares_on_the_wire(every_group):
    for arm, answer in every_group.items():
        entry, sizes = algorithms.group(arm.group), proof.sizes(answer)
        assert proof.checked_outcome(arm, answer).status == "ok", arm
        assert sizes["key_share_bytes"] == entry.public_key_bytes, arm
        assert sizes["server_key_share_bytes"] == entry.ciphertext_bytes, arm


def test_key_shares_have_the_sizes_of_the_standards(every_group):
    expected = {"x25519": 32, "mlkem512": 800, "X25519MLKEM768": 1216, "mlkem1024": 1568}
    found = {name: int(every_group[Arm(group=name)]["key_share_bytes"]) for name in expected}
    assert found == expected


@pytest.mark.optional
@pytest.mark.parametrize("stacks", [BOTH, BOTH[::-1]], ids="-to-".join)
def test_the_two_stacks_interoperate_with_ml_kem_and_ml_dsa(stacks):
    sides = dict(zip(("client_stack", "server_stack"), stacks, strict=True))
    pairs = {"mlkem512": "mldsa44", "X25519MLKEM768": "mldsa65", "mlkem1024": "mldsa87"}
    arms = [Arm(group=g, signature=s, chain=2, auth="mutual", **sides) for g, s in pairs.items()]

    async def work(site):
        driver = TimingClient(site)
        assert await driver.start(arms) == {}
        for arm in arms:
            outcome = await driver.attempt(costs.loopback(site, arm))
            assert outcome.status == "ok", outcome

    on_loopback(work, needs=["openssl-3.5"])


BUSY_CHILD = """
import time
held = b"x" * 60_000_000
while time.process_time() < 0.1:
    pass
print(1000 * time.process_time())
input()
print(1000 * time.process_time())
"""


def test_a_process_is_charged_its_own_cpu_time_and_memory():
    command = [sys.executable, "-uc", BUSY_CHILD]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        before_ms = float(child.stdout.readline())
        spent_ms, peak_kb = costs.cpu_ms(child.pid), costs.peak_kb(child.pid)
        after_ms = float(child.communicate(b"\n")[0])
    assert 100 <= before_ms <= spent_ms <= after_ms
    assert peak_kb >= 60_000
