"""Measuring a named server: one that the test starts on loopback."""

import subprocess
from collections import Counter
from itertools import pairwise

import pytest

from firewall import HANG, firewall
from pqshake import software
from pqshake.model import target
from runs import free_port, measure, pqshake, settings, started


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The address of an `openssl s_server` that has x25519 and mlkem768, and its certificate."""
    folder, installed, port = (
        tmp_path_factory.mktemp("target"),
        software.ensure(["tls"]),
        free_port(),
    )
    openssl = ["env", *(f"{k}={v}" for k, v in installed.env().items()), installed.tool("openssl")]
    files = ["-keyout", folder / "key.pem", "-out", folder / "cert.pem"]
    request = "req -x509 -newkey ed25519 -noenc -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*openssl, *request.split(), *files], check=True, capture_output=True)
    serve = f"s_server -www -tls1_3 -groups x25519:mlkem768 -accept 127.0.0.1:{port}".split()
    identity = ["-key", folder / "key.pem", "-cert", folder / "cert.pem"]
    with started(*openssl, *serve, *identity, stdout=subprocess.PIPE) as process:
        assert b"ACCEPT\n" in process.stdout
        yield f"127.0.0.1:{port}", folder / "cert.pem"


def test_a_target_is_measured_gently_and_without_emulation(server, tmp_path):
    text = 'samples = 2\ngroup = ["x25519", "mlkem768", "hqc128"]\n'
    run = measure(tmp_path, text, *settings(f"target={server[0]}", f"target_ca={server[1]}"))
    assert Counter((r["group"], r["status"], r["negotiated_signature"]) for r in run.rows()) == {
        ("x25519", "ok", "ed25519"): 2,
        ("mlkem768", "ok", "ed25519"): 2,
        ("hqc128", "unsupported", ""): 1,
    }
    assert {(r["target"], r["delay_ms"], r["loss"], r["packets_up"]) for r in run.rows()} == {
        (server[0], "", "", "")
    }
    timed = run.rows(status="ok") + run.rows("control")
    due_s = sorted(float(row["start_s"]) - float(row["late_ms"]) / 1000 for row in timed)
    assert min(later - earlier for earlier, later in pairwise(due_s)) >= 0.199


def test_a_target_that_is_not_trusted_gives_no_timing(server, tmp_path):
    (tmp_path / "my.toml").write_text(f'target = "{server[0]}"\nsamples = 1\n')
    done = pqshake("run", tmp_path / "my.toml", "--out", tmp_path / "out")
    assert done.returncode == 1
    assert "self-signed certificate" in done.stderr


def test_a_target_is_a_host_a_port_and_a_path():
    assert str(target.parse("https://LocalHost/a?b")) == "localhost:443/a?b"
    for text in ("localhost:0", "local host:443", "localhost:443/a\r\nHost: x"):
        with pytest.raises(ValueError, match=r"write it like|outside"):
            target.parse(text)


def test_a_browsers_hello_is_sent_and_a_fall_back_to_x25519_is_named(server, tmp_path):
    text = 'samples = 1\nhello = "browser"\ngroup = ["mlkem768", "X25519MLKEM768"]\n'
    run = measure(tmp_path, text, *settings(f"target={server[0]}", f"target_ca={server[1]}"))
    assert {row["group"]: (row["status"], row["error"]) for row in run.rows()} == {
        "mlkem768": ("ok", ""),
        "X25519MLKEM768": ("unsupported", "the server chose x25519, not X25519MLKEM768"),
    }
    assert [each["hello_bytes"] for each in run.record["costs"]] == [1780 - 32]


def test_a_hang_is_a_timeout_and_never_unsupported(server, tmp_path):
    with firewall(server[0], lambda _, hello: HANG if len(hello) > 1000 else None) as address:
        text = 'samples = 1\ndeadline = "2s"\ngroup = ["x25519", "mlkem768"]\n'
        run = measure(tmp_path, text, *settings(f"target={address}", f"target_ca={server[1]}"))
    rows = {row["group"]: row for row in run.rows()}
    assert (rows["x25519"]["status"], rows["mlkem768"]["status"]) == ("ok", "timeout")
    assert "was not answered; `pqshake check" in rows["mlkem768"]["error"]
