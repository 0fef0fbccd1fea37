"""`pqshake check` against servers that the tests start: on loopback, and across the testbed."""

import asyncio
import json
import shlex
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

from firewall import firewall
from pqshake import api, software
from pqshake.check.probe import GROUPS
from pqshake.common import messages
from runs import COMMAND, environment, free_port, pqshake, started, wait_until
from testbeds import network, on_testbed

HYBRID = "X25519MLKEM768"
USUAL = f"{HYBRID}:x25519"
CONNECTIONS, MOST_CONNECTIONS = 10, 48
SERVER_ADDRESSES = ("127.0.0.1", "10.0.0.1", "10.0.0.2")


@dataclass
class Files:
    certificate: Path
    key: Path
    toy_server: Path


def on_stack(name="oqs"):
    installed = software.ensure(["tls"] if name == "oqs" else [name])
    variables = [f"{key}={value}" for key, value in installed.env(name).items()]

    def command(program):
        path = program if isinstance(program, Path) else installed.tool(program, name)
        return ["env", *variables, path]

    return command


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("check")
    made = Files(folder / "certificate.pem", folder / "key.pem", folder / "toy_server")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=test"
    names = "subjectAltName=" + ",".join(f"IP:{address}" for address in SERVER_ADDRESSES)
    more = ["-addext", names, "-keyout", made.key, "-out", made.certificate]
    subprocess.run([*on_stack()("openssl"), *request.split(), *more], check=True)
    openssl = software.ensure(["tls"]).components["openssl"].prefix
    libraries = [f"-I{openssl}/include", f"-L{openssl}/lib", "-lssl", "-lcrypto", "-pthread"]
    source = Path(__file__).with_name("toy_server.c")
    subprocess.run(["cc", "-o", made.toy_server, source, *libraries], check=True)
    return made


@pytest.fixture(autouse=True)
def _no_pause_between_connections(monkeypatch):
    monkeypatch.setattr("pqshake.check.probe.DEFAULT_LOAD_PER_S", 1000)


@contextmanager
def listening(command, port):
    def is_open():
        return f":{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()

    with started(*command, stdin=subprocess.PIPE) as process:
        wait_until(is_open, process)
        yield f"127.0.0.1:{port}"


def toy_command(files, habit, port, groups=USUAL):
    return [*on_stack()(files.toy_server), habit, str(port), groups, files.certificate, files.key]


def toy(files, habit, groups=USUAL):
    port = free_port()
    return listening(toy_command(files, habit, port, groups), port)


def checked(files, server):
    with server as address:
        return api.check(address, ca=files.certificate)


def taken(found):
    assert None not in found.groups.values()
    return [name for name, is_taken in found.groups.items() if is_taken]


def assert_sound(found, groups):
    assert (found.cause, found.exit_status, found.largest_hello_bytes) == (None, 0, None)
    assert (found.large_hello.result, found.split_hello.result) == ("works", "works")
    assert taken(found) == groups
    assert found.connections - found.failed_once == CONNECTIONS


def test_a_sound_server_passes_and_its_chain_is_ready_for_a_migration(files):
    with toy(files, "good") as address:
        as_in_the_shell = software.ensure(["tls"]).env()
        done = pqshake("check", address, "--ca", files.certificate, env=as_in_the_shell)
    assert (done.returncode, "error" in done.stderr) == (0, False), done.stderr
    assert f"{address} takes post-quantum key exchange" in done.stdout
    assert f"it chooses {HYBRID}, with no HelloRetryRequest" in done.stdout
    program, run, experiment, option, setting = shlex.split(done.stdout.splitlines()[-1])
    assert (program, run, option) == ("pqshake", "run", "--set")
    assert Path(setting.partition("=")[2]).read_text() == files.certificate.read_text()
    assert api.plan(experiment, [setting])


def test_nagle_does_not_break_a_server(files):
    assert_sound(checked(files, toy(files, "nagle")), [HYBRID])


@pytest.mark.parametrize(("habit", "result"), [("oneread", "reset"), ("silent", "hang")])
def test_a_server_that_reads_once_fails_on_a_split_hello(files, habit, result):
    with toy(files, habit) as address:
        done = pqshake("check", address, "--ca", files.certificate, "--json")
    found = json.loads(done.stdout)
    assert done.returncode == found["exit_status"] == 3
    assert (found["split_hello"]["result"], found["large_hello"]["result"]) == (result, "works")
    assert found["cause"]["kind"] == "split-hello"
    assert found["groups"] == {name: name == HYBRID for name in GROUPS}
    assert found["connections"] > CONNECTIONS  # the failure was repeated


def test_a_limit_on_the_size_is_found_to_the_byte(files):
    found = checked(files, toy(files, "small", "x25519:mlkem1024"))
    assert (found.split_hello.result, found.large_hello.result) == ("works", "hang")
    assert (found.cause.kind, found.cause.path_mtu, found.exit_status) == ("split-hello", None, 3)
    assert found.largest_hello_bytes == 1448 - 5  # less the record's header
    assert taken(found) == ["MLKEM1024"]  # although a hello with its key is above the limit
    assert found.connections <= MOST_CONNECTIONS


def test_a_server_with_no_post_quantum_group_is_not_broken(files):
    with toy(files, "good", "x25519") as address:
        done = pqshake("check", address, "--ca", files.certificate)
    assert done.returncode == 0
    assert "has no post-quantum group. It is not broken" in done.stdout


def test_a_server_with_no_classical_group_and_another_hybrid_needs_a_retry(files):
    found = checked(files, toy(files, "good", "SecP256r1MLKEM768"))
    assert_sound(found, ["SecP256r1MLKEM768"])
    assert (found.negotiated.group, found.negotiated.hello_retry) == ("SecP256r1MLKEM768", True)


def test_a_server_without_tls_1_3_is_not_broken(files):
    port = free_port()
    serve = f"s_server -quiet -tls1_2 -accept 127.0.0.1:{port}".split()
    command = [*on_stack()("openssl"), *serve, "-cert", files.certificate, "-key", files.key]
    found = checked(files, listening(command, port))
    assert_sound(found, [])
    assert found.chain is None


@contextmanager
def guarded(files, verdict):
    with toy(files, "good") as behind, firewall(behind, verdict) as address:
        yield address


def test_an_alert_is_told_from_a_hang_and_a_chance_failure_does_not_move_the_limit(files):
    decode_error, in_the_search = bytes([21, 3, 3, 0, 2, 2, 50]), 4

    def verdict(number, hello):
        return decode_error if len(hello) > 2048 or number == in_the_search else None

    found = checked(files, guarded(files, verdict))
    assert (found.large_hello.result, found.largest_hello_bytes) == ("alert", 2048 - 5)
    assert "decode error" in found.cause.text


def test_a_failure_that_does_not_repeat_is_not_reported(files):
    found = checked(files, guarded(files, lambda n, _: b"" if n == 1 else None))
    assert_sound(found, [HYBRID])
    assert found.failed_once >= 1


def test_a_firewall_that_dislikes_the_group_is_not_taken_for_one_of_size(files):
    hybrid_share = bytes.fromhex("11ec04c0")
    found = checked(files, guarded(files, lambda _, hello: b"" if hybrid_share in hello else None))
    assert (found.large_hello.result, found.cause.kind, found.exit_status) == (
        "works",
        "unknown",
        3,
    )
    assert "the connection is closed" in found.cause.text


async def check_across(shaped, command, certificate, bed):
    await bed.links.share(shaped.links(bed.layout), 1)
    client, server = bed.clients[0], bed.servers[0]
    await bed.processes.start("the server", server, command, {})
    sockets = Path(f"/proc/{server.pid}/net/tcp")
    await asyncio.to_thread(wait_until, lambda: ":01BB " in sockets.read_text(), limit_s=60)
    words = [*COMMAND, "check", server.addresses[0], "--ca", certificate, "--json"]
    done = await asyncio.to_thread(
        subprocess.run, client.enter(words), env=environment(), capture_output=True, text=True
    )
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def across(files, **keys):
    shaped, command = network(delay="2ms", **keys), toy_command(files, "good", 443)
    return on_testbed(partial(check_across, shaped, command, files.certificate), shaped)


def test_the_size_at_which_a_narrow_path_stops_a_hello_is_found(files):
    found = across(files, **{"up.path_mtu": 1400})
    assert (found["split_hello"]["result"], found["large_hello"]["result"]) == ("works", "hang")
    assert (found["cause"]["kind"], found["cause"]["path_mtu"]) == ("path-mtu", 1400)
    assert found["largest_hello_bytes"] == 1400 - 20 - 32 - 5
    assert found["groups"][HYBRID]


def test_a_path_that_is_narrow_only_from_the_server_is_named(files):
    found = across(files, **{"down.path_mtu": 1400})
    assert (found["large_hello"]["result"], found["cause"]["kind"]) == ("works", "path-mtu")
    assert "from the server" in found["cause"]["text"]


def nginx(files, name, port, folder):
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; error_log stderr; pid {folder}/pid; events {{}}"
        f" http {{ access_log off; client_body_temp_path {folder}; proxy_temp_path {folder};"
        f" server {{ listen 127.0.0.1:{port} ssl; ssl_ecdh_curve {HYBRID}:X25519;"
        f" ssl_certificate {files.certificate}; ssl_certificate_key {files.key}; }} }}"
    )
    return [*on_stack(name)("nginx"), "-c", folder / "nginx.conf"]


def native_server(files, name, port, folder):
    fields = {"address": f"127.0.0.1:{port}", "groups": USUAL, "timeout_s": 20}
    identity = {"certificate": files.certificate, "key": files.key}
    (folder / "listeners").write_bytes(messages.encode("listener", fields | identity))
    return [*on_stack(name)(f"pqshake-{name}-server"), folder / "listeners"]


@pytest.mark.parametrize(
    ("name", "server"),
    [
        ("oqs", nginx),
        pytest.param("boringssl", nginx, marks=pytest.mark.optional),
        pytest.param("go", native_server, marks=pytest.mark.optional),
        pytest.param("rustls", native_server, marks=pytest.mark.optional),
    ],
)
def test_real_servers_pass(files, name, server, tmp_path):
    port = free_port()
    found = checked(files, listening(server(files, name, port, tmp_path), port))
    assert_sound(found, [HYBRID])
    assert (found.negotiated.group, found.negotiated.hello_retry) == (HYBRID, False)


@pytest.mark.optional
def test_every_group_is_asked_for_by_its_registered_number(files, tmp_path):
    port = free_port()
    serve = f"s_server -quiet -accept 127.0.0.1:{port} -groups x25519:{':'.join(GROUPS)}".split()
    command = [*on_stack("openssl-4.1")("openssl"), *serve, "-cert", files.certificate]
    assert_sound(checked(files, listening([*command, "-key", files.key], port)), [*GROUPS])


def test_what_cannot_be_checked_is_an_error_with_its_remedy(files):
    with toy(files, "good") as address, pytest.raises(api.RunError, match="with --ca"):
        api.check(address)
    with pytest.raises(api.RunError, match=r"cannot connect .* refused"):
        api.check(address, ca=files.certificate)
    plain = guarded(files, lambda *_: b"HTTP/1.1 400 Bad Request\r\n\r\n")
    with pytest.raises(api.RunError, match="speaks TLS"):
        checked(files, plain)
    with pytest.raises(api.InputError, match="write it like"):
        api.check("local host")
    with pytest.raises(api.InputError, match="certificate"):
        api.check(address, ca=files.key)
