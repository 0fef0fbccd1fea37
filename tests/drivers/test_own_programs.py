"""The user's own server, client, nginx directives and provider, in real runs."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pqshake import software
from runs import ROOT, measure, pqshake, settings

EXAMPLES = ROOT / "examples/programs"
DELAY_MS, DEADLINE_MS, COPIES = 5, 4000, 4
S_CLIENT = (
    "openssl s_client -connect {host}:{port} -groups {group} -CAfile {ca} -verify_return_error"
)
S_SERVER = "openssl s_server -www -accept {port} -cert {certificate} -key {key} -groups {group}"
LIMITS = {
    "LISTEN_LIMIT_S": "drivers.programs.server",
    "START_LIMIT_S": "drivers.programs.client",
    "EXIT_LIMIT_S": "drivers.programs.client",
    "DEADLINE_MS": "engine.warmup",
}
HTTP3_NGINX = """
daemon off; master_process off; user root root; error_log stderr; pid $PQSHAKE_FOLDER/pid;
events { }
http { access_log off; server {
    listen $PQSHAKE_PORT quic; ssl_ecdh_curve $PQSHAKE_GROUP;
    ssl_certificate $PQSHAKE_CERTIFICATE; ssl_certificate_key $PQSHAKE_KEY;
} }
"""


def python_client(behaviour, *more):
    script = Path(__file__).with_name("own_client.py")
    return " ".join(
        [sys.executable, str(script), behaviour, "https://{host}:{port}{path} {ca}", *more]
    )


def python_server(habit):
    return f"{sys.executable} {Path(__file__).with_name('own_server.py')} {habit} {{port}}"


def cases(**by_label):
    return "".join(
        f'[[case]]\nlabel = "{label}"\n'
        + "".join(f"{key} = {json.dumps(str(value))}\n" for key, value in keys.items())
        for label, keys in by_label.items()
    )


def with_limits(folder, **limits):
    """The environment of a run whose programs are given up sooner."""
    lines = (
        f"import pqshake.{LIMITS[name]} as module\nmodule.{name} = {value}\n"
        for name, value in limits.items()
    )
    (folder / "limits.py").write_text("".join(lines))
    return {"PQSHAKE_PLUGINS": str(folder / "limits.py")}


def is_running(text):
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if os.fsencode(text) in path.read_bytes():
                return True
        except OSError:
            continue
    return False


@pytest.fixture(scope="module")
def lossy(tmp_path_factory):
    ours = {"client_stack": "oqs", "server_stack": "oqs"}
    text = f"""
    group = "X25519MLKEM768"
    samples = 12
    patterns = 0
    deadline = "{DEADLINE_MS}ms"
    network = {{ delay = "{DELAY_MS}ms", loss = "10%" }}
    """ + cases(
        ours={},
        client={"client_command": S_CLIENT, **ours},
        server={"server_command": S_SERVER, "network.loss": "0%", "network.up.drop": 1, **ours},
    )
    return measure(tmp_path_factory.mktemp("lossy"), text)


def test_a_client_that_chooses_its_port_meets_the_same_losses_and_causes_as_ours(lossy):
    def lost_syn(label):
        return {row["seed"] for row in lossy.rows(label=label) if row["cause"].startswith("SYN ")}

    assert lost_syn("client") == lost_syn("ours") != set()
    for row in lossy.rows(label="client", status="ok"):
        assert int(row["client_port"]) >= 32_768
        assert row["negotiated_group"] == "X25519MLKEM768"
        assert float(row["handshake_ms"]) >= (
            1000 if row["seed"] in lost_syn("ours") else 4 * DELAY_MS
        )


def test_the_results_say_what_ran_and_how_it_was_timed(lossy):
    client, server = (
        next(note for note in lossy.record["notes"] if note.startswith(f"{side}_command"))
        for side in ("client", "server")
    )
    assert "bin/openssl (SHA-256 " in client
    assert "timed on its packets" in client
    assert "one connection at a time" in server


def test_a_server_that_takes_turns_does_not_pass_one_trial_s_loss_to_the_next(lossy):
    """Each trial loses its SYN, so all would wait at once if the copies did not take turns."""
    spans = [
        (start := float(row["start_s"]), start + float(row["total_ms"] or DEADLINE_MS) / 1000)
        for row in lossy.rows(label="server")
    ]
    assert len(spans) > COPIES
    assert max(sum(start <= at < end for start, end in spans) for at, _ in spans) <= COPIES


@pytest.fixture(scope="module")
def assorted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own $ programs")
    installed = software.ensure(["tls"])
    headers = installed.components["openssl"].prefix / "include"
    source = EXAMPLES / "toy_provider.c"
    build = ["cc", "-shared", "-fPIC", "-Wall", "-Werror", f"-I{headers}", "-o", folder / "toy.so"]
    subprocess.run([*build, source], check=True)
    oqs = Path(installed.env()["OPENSSL_MODULES"], "oqsprovider.so").read_bytes()
    (folder / "fork.so").write_bytes(re.sub(rb"falcon512(?!_)", b"mysign512", oqs))
    (folder / "header.conf").write_text(f"add_header Filler {'x' * 1200};\r\n")
    (folder / "wrong.conf").write_text("\nssl_bufer_size 4k;\n")
    (folder / "http3.sh").write_text(
        f"cat >$PQSHAKE_FOLDER/c <<END{HTTP3_NGINX}END\n"
        f"exec {installed.tool('nginx')} -e stderr -p $PQSHAKE_FOLDER -c c"
    )
    marker = tmp_path_factory.mktemp("marker") / "seen"
    on_ours = {"client_stack": "oqs"}
    (folder / "chatty.sh").write_text(
        "head -c 30000000 /dev/zero\n"
        f'du -k "$PQSHAKE_FOLDER"/../../*/*.log | cut -f1 | sort -n >{marker}.kb\n'
        "echo enough; exit 4"
    )
    text = "samples = 1\n" + cases(
        plain={},
        python={"client_command": python_client("orphan", str(marker)), "response": "100kB"},
        mutual={
            "client_command": S_CLIENT + " -cert {certificate} -key {key}",
            "auth": "mutual",
            **on_ours,
        },
        anonymous={"client_command": S_CLIENT, "auth": "mutual", **on_ours},
        failing={"client_command": python_client("fail")},
        short={"client_command": python_client("head"), "response": "1MB"},
        reset={"server_command": python_server("reset")},
        reset_seen={
            "server_command": python_server("reset"),
            "client_command": python_client("ok"),
        },
        chatty_client={"client_command": "sh -c 'seq 100000; exit 3'"},
        chatty={"server_command": "sh ./chatty.sh"},
        other_group={
            "client_command": S_CLIENT.replace("{group}", "secp384r1"),
            "server_command": S_SERVER.replace("{group}", "secp384r1"),
            "server_stack": "oqs",
            **on_ours,
        },
        exiting={"server_command": "sh -c 'echo no licence; exit 3'"},
        http3={"server_command": "sh ./http3.sh", "protocol": "http3"},
        header={"nginx_config": "header.conf"},
        wrong={"nginx_config": "wrong.conf"},
        toy={"provider": "toy.so", "group": "toykem", "signature": "mldsa44"},
        misspelt={"provider": "toy.so", "group": "toykme"},
        fork={"provider": "fork.so", "group": "mlkem512", "signature": "mysign512"},
    )
    run = measure(folder, text, "--lanes", "1", env={"https_proxy": "http://127.0.0.1:9"})
    run.marker = marker
    return run


def sample(run, label):
    [row] = run.rows(label=label)
    return row


@pytest.mark.parametrize("label", ["python", "mutual", "http3", "header", "toy", "fork"])
def test_a_program_that_does_its_job_is_measured_and_its_group_proved(assorted, label):
    row = sample(assorted, label)
    assert (row["status"], row["error"]) == ("ok", "")
    assert row["negotiated_group"] == row["group"]


@pytest.mark.parametrize(
    ("label", "error"),
    [
        ("anonymous", "the client was not seen to authenticate"),
        ("failing", "client_command exited with status 1: the answer was wrong"),
        ("other_group", "the group was secp384r1, not x25519"),
        ("exiting", "server_command exited with status 3 before it listened: no licence"),
        ("chatty", "enough"),
        ("chatty_client", " 99998 99999 100000"),
        ("wrong", 'unknown directive "ssl_bufer_size" in line 2'),
        ("misspelt", "toy.so offers TLS no group called toykme"),
    ],
)
def test_a_program_that_does_not_is_named_with_the_end_of_its_output(assorted, label, error):
    row = sample(assorted, label)
    assert row["status"] == "unsupported"
    assert error in row["error"]


@pytest.mark.parametrize(
    ("label", "error"),
    [
        ("short", "bytes at most, not 1000000"),
        ("reset", "the server reset the connection"),
        ("reset_seen", "before the end of a handshake"),
    ],
)
def test_a_reset_or_a_short_response_is_a_failed_trial_with_no_time(assorted, label, error):
    row = sample(assorted, label)
    assert (row["status"], row["total_ms"]) == ("failed", "")
    assert error in row["error"]


def test_only_the_end_of_a_servers_output_is_kept(assorted):
    sizes_kb = assorted.marker.with_suffix(".kb").read_text().split()
    assert 0 < int(sizes_kb[-1]) < 2000


def test_a_hang_is_a_timeout_and_never_unsupported(tmp_path):
    text = 'samples = 1\ndeadline = "300ms"\n' + cases(
        client={"client_command": python_client("hang")},
        server={"server_command": python_server("silent")},
    )
    run = measure(tmp_path, text, env=with_limits(tmp_path, EXIT_LIMIT_S=0, DEADLINE_MS=300))
    assert [row["status"] for row in run.rows()] == ["timeout"] * 2


def test_a_server_that_never_listens_is_given_up_and_ended(tmp_path):
    text = cases(deaf={"server_command": f"sh -c 'sleep 100' {tmp_path / 'marker'}"})
    (tmp_path / "test.toml").write_text(text)
    command = ("run", tmp_path / "test.toml", "--no-report", "--out", tmp_path / "out")
    done = pqshake(*command, env=with_limits(tmp_path, LISTEN_LIMIT_S=0.2))
    assert "give it {address} and {port}" in done.stderr
    assert not is_running(tmp_path / "marker")


def test_directives_providers_and_responses_show_on_the_wire(assorted):
    def added(label, column):
        return int(sample(assorted, label)[column]) - int(sample(assorted, "plain")[column])

    assert added("header", "bytes_down") >= 900
    assert added("toy", "bytes_up") >= 3000 - 32
    assert added("python", "bytes_down") >= 100_000
    assert sample(assorted, "fork")["negotiated_signature"] == "mysign512"


def test_a_program_sees_only_its_host_and_nothing_of_it_outlives_the_run(assorted):
    assert assorted.marker.read_text() == "['c1-eth0', 'lo'] None"
    assert not is_running(assorted.marker)


def test_a_client_that_never_connects_stops_the_run_with_its_output(tmp_path):
    command = python_client("silent", str(tmp_path / "marker"))
    done = pqshake(
        *("run", EXAMPLES / "curl.toml", "--no-report", "--out", tmp_path / "out"),
        *settings(f"client_command={command}", "client_stack=own", "network.loss=0%"),
        env=with_limits(tmp_path, START_LIMIT_S=1),
    )
    assert done.returncode == 1
    assert "client_command sent the server nothing in 1 s" in done.stderr
    assert not is_running(tmp_path / "marker")


@pytest.mark.optional
@pytest.mark.parametrize("name", ["curl", "s_server", "haproxy", "chromium"])
def test_the_examples_finish_a_hybrid_handshake_across_the_link(tmp_path, name):
    software.ensure(["examples"])
    folder = shutil.copytree(EXAMPLES, tmp_path / "a copy")
    few = settings("samples=1", "group=X25519MLKEM768", "network.loss=0%")
    rows = measure(tmp_path, str(folder / f"{name}.toml"), "--lanes", "1", *few).rows()
    assert {(row["status"], row["negotiated_group"]) for row in rows} == {("ok", "X25519MLKEM768")}
    assert all(float(row["total_ms"]) >= float(row["handshake_ms"]) + 20 >= 60 for row in rows)
