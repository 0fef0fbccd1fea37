"""Every timing client in the registry keeps to the line protocol of docs/clients.md."""

import asyncio
import socket
import time
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import pytest

from pqshake import software
from pqshake.common.errors import RunError
from pqshake.drivers import costs, openssl
from pqshake.drivers.client import LAYERS
from pqshake.drivers.credentials import shared_pki
from pqshake.drivers.tls.timing_client import TimingClient
from pqshake.engine.local.loopback import loopback_site
from pqshake.model import algorithms, stacks
from pqshake.model.arm import Arm
from pqshake.pki.authority import HOST_NAME

RESPONSE_BYTES, DEADLINE_MS = 100_000, 400

CLIENTS = [
    pytest.param(
        (protocol, name),
        id=f"{protocol}-{name}",
        marks=() if name == stacks.OQS.name else pytest.mark.optional,
    )
    for name, spec in stacks.SPECS.items()
    for protocol, client in spec.clients.items()
    if client.program and name != stacks.OQS_UNPATCHED.name
]


async def converse(site, arm):
    """Put one client process through every case, against nginx and a server that says nothing."""
    driver, is_quic = TimingClient(site), arm.spec.transport == "udp"
    mutual = arm.model_copy(update={"auth": "mutual"})
    stranger = arm.model_copy(update={"fault": "untrusted-chain"})
    assert await driver.start([arm, mutual]) == {}
    held, _ = await shared_pki(site.installed, site.work).prepare([arm, mutual, stranger])
    seen, numbers = SimpleNamespace(), count(1)
    profiles = {
        "plain": openssl.profile(arm, held[arm]) | {"keylog": site.work / "keys"},
        "mutual": openssl.profile(mutual, held[mutual]),
        "stranger": openssl.profile(stranger, held[stranger]),
        "other name": openssl.profile(arm, held[arm]) | {"host": "other.pqshake.test"},
    }
    host = site.clients[0]
    client = await openssl.start_client(site, host, arm.client.program, arm.client_stack, profiles)

    def ask(port, profile="plain", attempt=None, **request):
        trial = replace(costs.loopback(site, arm), trial=next(numbers), **attempt or {})
        return client.run(trial, port, profile=profile, **request or {"response_bytes": 0})

    port = driver.port(arm)
    seen.before_ns = time.monotonic_ns()
    seen.ok = await ask(port, response_bytes=RESPONSE_BYTES)
    seen.after_ns = time.monotonic_ns()
    seen.keys = (site.work / "keys").read_text()
    seen.mutual = await ask(driver.port(mutual), "mutual")
    seen.refused = {name: await ask(port, name) for name in ("stranger", "other name")}
    seen.refused["HTTP error"] = await ask(port, response_bytes=7)
    seen.foreign = await ask(port, authority=HOST_NAME, path="/7")

    kind = socket.SOCK_DGRAM if is_quic else socket.SOCK_STREAM
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.2", 0))
        seen.source = probe.getsockname()
    source = {"source": seen.source[0], "source_port": seen.source[1]}
    with socket.socket(type=kind) as silent:
        silent.bind((costs.LOOPBACK, 0))
        silent.settimeout(10)
        if not is_quic:
            silent.listen()
        seen.timeout, seen.meanwhile = await asyncio.gather(
            ask(silent.getsockname()[1], attempt={**source, "deadline_ms": DEADLINE_MS}), ask(port)
        )
        seen.peer, seen.was_reset = overheard(silent)

    taken = ask(port, attempt={"source_port": port})
    with pytest.raises(RunError) as seen.fault:
        await site.processes.guard(taken)
    client.process.handle.stdin.close()
    seen.exit_status = await asyncio.wait_for(client.process.handle.wait(), 10)
    return seen


def overheard(silent):
    """Return who connected, and whether it left with a reset, which UDP has no need of."""
    if silent.type == socket.SOCK_DGRAM:
        return silent.recvfrom(1)[1], True
    connection, peer = silent.accept()
    with connection:
        connection.settimeout(10)
        try:
            while connection.recv(10_000):
                pass
        except ConnectionResetError:
            return peer, True
    return peer, False


@pytest.fixture(scope="module", params=CLIENTS)
def seen(request):
    protocol, name = request.param
    arm = Arm(
        protocol=protocol,
        client_stack=name,
        group="X25519MLKEM768",
        signature="ecdsap256",
        response=RESPONSE_BYTES,
    )

    async def main():
        async with loopback_site(software.ensure(arm.needs()), deadline_ms=20_000) as site:
            return await converse(site, arm)

    return asyncio.run(main())


def test_its_instants_are_in_order_on_the_monotonic_clock(seen):
    assert (seen.ok["status"], seen.ok["error"]) == ("ok", "")
    assert {"tls_ns", "request_ns", "response_ns"} <= seen.ok.keys()
    names = ("start", *LAYERS[:-1], "first_byte", "response", "end")
    instants = [int(seen.ok[f"{name}_ns"]) for name in names if f"{name}_ns" in seen.ok]
    assert [seen.before_ns, *instants, seen.after_ns] == sorted(
        [seen.before_ns, *instants, seen.after_ns]
    )
    assert seen.ok["end_ns"] == seen.ok["response_ns"]


def test_it_says_what_was_negotiated(seen):
    assert int(seen.ok["group"]) == algorithms.group("X25519MLKEM768").code_point
    assert int(seen.ok["signature"]) == algorithms.signature("ecdsap256").code_point
    assert int(seen.ok["cipher"]) in (0x1301, 0x1302, 0x1303)
    facts = [seen.ok[key] for key in ("hello_retry", "resumed", "client_signed")]
    assert facts == ["false", "0", "0"]
    assert (seen.mutual["status"], seen.mutual["client_signed"]) == ("ok", "1")


def test_it_fails_on_a_wrong_root_a_wrong_name_and_an_http_error(seen):
    for case, answer in seen.refused.items():
        assert answer["status"] == "failed", case
        assert answer["error"], case
        assert ("tls_ns" in answer) == (case == "HTTP error"), case


def test_it_takes_any_whole_answer_from_a_server_that_is_not_ours(seen):
    assert seen.foreign["status"] == "ok"


def test_it_sends_from_the_given_address_and_leaves_nothing_to_retransmit(seen):
    assert seen.peer == seen.source
    assert seen.was_reset


def test_it_ends_a_trial_at_the_deadline_and_runs_others_meanwhile(seen):
    assert seen.timeout["status"] == "timeout"
    assert int(seen.timeout["end_ns"]) - int(seen.timeout["start_ns"]) == DEADLINE_MS * 10**6
    assert "tls_ns" not in seen.timeout
    assert seen.meanwhile["status"] == "ok"
    assert int(seen.meanwhile["start_ns"]) < int(seen.timeout["end_ns"])


def test_it_logs_its_secrets(seen):
    assert "CLIENT_TRAFFIC_SECRET_0 " in seen.keys


def test_a_port_in_use_is_a_fault_and_no_result(seen):
    assert " broke: " in str(seen.fault.value)


def test_it_exits_when_its_input_ends(seen):
    assert seen.exit_status == 0
