"""Whole runs on each topology, the shell, and running without root."""

import os
import pty
import re
import select
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from pqshake import software
from pqshake.software import cache
from runs import COMMAND, ROOT, environment, measure, pqshake, settings

DOCS = (ROOT / "docs/networks.md").read_text()
SMALL = 'samples = 2\ngroup = "X25519MLKEM768"\nsignature = "mldsa44"\n'
NOBODY = 65534


def example(language, containing):
    blocks = re.findall(rf"```{language}\n(.*?)```", DOCS, re.DOTALL)
    return next(block for block in blocks if containing in block)


def test_every_client_of_a_dumbbell_finishes_and_they_share_its_queue(tmp_path):
    keys = "{ topology = 'dumbbell', clients = 8, servers = 2, rate = '2mbit' }"
    rows = measure(tmp_path, f"{SMALL}network = {keys}", *settings("samples=16")).rows()
    met = Counter((row["client"], row["server"]) for row in rows if row["status"] == "ok")
    assert met == {(f"c{client}", f"s{server}"): 1 for client in range(1, 9) for server in (1, 2)}

    together = [row for row in rows if row["block"] == "1"]
    starts = [1000 * float(row["start_s"]) for row in together]
    ends = [start + float(row["total_ms"]) for start, row in zip(starts, together, strict=True)]
    assert max(starts) < sorted(ends)[1]
    # Retransmissions may still be queued at the end, so this counts one flight each.
    assert max(ends) - min(starts) > 8 * 7500 * 8 / 2000


def test_each_client_of_the_docs_star_gets_its_own_link(tmp_path):
    run = measure(tmp_path, SMALL + example("toml", "access.c1"), *settings("samples=6"))
    expected = {"c1": ("broadband", 10, 1), "c2": ("lte", 25, 5), "c3": ("c3", 5, 0)}
    for client, (access, delay_ms, jitter_ms) in expected.items():
        rows = run.rows(client=client, access=access, delay_ms=delay_ms, status="ok")
        assert len(rows) == 2
        assert all(float(row["tcp_ms"]) > 2 * (delay_ms - jitter_ms) for row in rows)
    rtts = [each for each in run.record["calibration"] if each["quantity"] == "rtt_ms"]
    assert [each["requested"] for each in rtts] == [20, 50, 10]


def test_the_docs_worked_topology_runs(tmp_path):
    source = example("python", "class Campus")
    (tmp_path / "campus.py").write_text(source)
    _, _, *words = shlex.split(example("sh", "campus.py"))
    run = measure(
        tmp_path,
        *words,
        *settings("samples=4", "signature=ecdsap256", "group=x25519"),
        cwd=tmp_path,
    )
    for client, access, rtt_ms in (
        ("desk", "default", 20),
        ("phone", "delay 15ms, jitter 2ms", 46),
    ):
        rows = run.rows(client=client, server="web", access=access, delay_ms=10)
        assert [row["status"] for row in rows] == ["ok"] * 2
        assert all(float(row["tcp_ms"]) > rtt_ms for row in rows)
    assert run.record["topologies"] == [{"name": "campus.py", "source": source}]


def test_a_proxy_fetches_from_its_backend_across_any_link_between_them(tmp_path):
    source = (ROOT / "topologies/proxy.py").read_text()
    slow = source.replace('role="backend"))', 'role="backend"), emulated={"delay": "40ms"})')
    (tmp_path / "far.py").write_text(slow)
    run = measure(tmp_path, f"{SMALL}response = '40KB'\nnetwork.topology = ['proxy', 'far.py']")
    assert [row["status"] for row in run.rows()] == ["ok"] * 4
    assert all(40_000 < int(row["bytes_down"]) < 80_000 for row in run.rows())
    assert all(float(row["response_ms"]) > 80 for row in run.rows(topology="far.py"))


def test_netem_is_used_where_it_exists_and_refused_elsewhere(tmp_path):
    software.ensure(["testbed"])
    probe = ["unshare", "--map-root-user", "--net", "tc", "qdisc", "add", "dev", "lo", "root"]
    exists = subprocess.run([*probe, "netem"], capture_output=True).returncode == 0
    keys = settings("samples=1", "network.link=netem", "network.delay=5ms")
    done = pqshake("run", "delay", *keys, "--no-report", "--out", tmp_path / "out")
    assert done.returncode == (0 if exists else 1)
    assert ("this kernel has no netem" in done.stderr) != exists
    assert "Traceback" not in done.stderr


def test_a_congestion_control_that_the_kernel_lacks_is_refused_with_those_it_has(tmp_path):
    have = Path("/proc/sys/net/ipv4/tcp_available_congestion_control").read_text().split()
    done = pqshake("shell", "delay", *settings("network.congestion=cdg", "signature=ed25519"))
    if done.returncode == 0:
        pytest.skip("this kernel has even cdg")
    assert done.returncode == 1
    assert all(name in done.stderr.partition("lacks a network.congestion")[2] for name in have)


def test_a_script_sees_the_links_and_tcp_settings_of_the_shell():
    keys = ("signature=ed25519", "network.delay=30ms", "network.initcwnd=17")
    connect = "exec 7<>/dev/tcp/10.0.0.2/2001; sleep 0.2"
    script = f"c1 ping -c 1 s1\nc1 {connect}\nc1 ss -ti\ns1 ss -ti\nexit\nsh echo too far\n"
    done = pqshake("shell", "delay", *settings(*keys, "network.congestion=reno"), input=script)
    assert done.returncode == 0
    assert "Port 2001: tls" in done.stderr
    assert float(re.search(r"time=([\d.]+) ms", done.stdout)[1]) >= 60
    assert len(re.findall(r"\sreno .* cwnd:17 ", done.stdout)) == 2
    assert "too far" not in done.stdout


def test_the_shells_example_works_even_after_ctrl_c():
    software.ensure(["tls", "testbed"])
    ours, theirs = pty.openpty()

    def answer(typed, until):
        os.write(ours, typed.encode())
        text = ""
        while until not in text:
            assert select.select([ours], [], [], 120)[0], text
            text += os.read(ours, 4096).decode()
        return text

    keys = settings("signature=mldsa65", "auth=mutual", "network.delay=1ms")
    with subprocess.Popen(
        ["setsid", "--ctty", *COMMAND, "shell", "initcwnd", *keys],
        env=environment(),
        **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
    ) as shell:
        os.close(theirs)
        try:
            line = re.search(r"c1 openssl s_client .*null", answer("", "mininet> "))[0]
            answer("c1 ping s1\n", "icmp_seq=1")
            assert "packet loss" in answer("\x03", "mininet> ")
            handshake = answer(f"{line}\n", "mininet> ")
            assert "Signature type: mldsa65" in handshake
            assert "Verification: OK" in handshake
            os.write(ours, b"exit\n")
            assert shell.wait(60) == 0
        finally:
            shell.kill()
            os.close(ours)


# Opens up, in a mount namespace of its own, folders that only root can enter.
EXPOSE = """
set -e
spare=$1; shift
while [ "$1" != -- ]; do
  mount --rbind "$1" "$spare"
  mount -t tmpfs -o mode=755 open "$1"
  for entry in "$spare"/* "$spare"/.[!.]*; do
    case $NEEDED in *":$1/${entry##*/}/"*)
      mkdir "$1/${entry##*/}"; mount --rbind "$entry" "$1/${entry##*/}"
    esac
  done
  shift
done
shift; exec "$@"
"""


@contextmanager
def unprivileged():
    """Give a folder, and the options that run a command there as a user who is not root."""
    software.ensure(["tls", "testbed"])
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as spare:
        options = {"cwd": home, "env": {"PQSHAKE_CACHE": str(cache.root())}, "prefix": []}
        if os.geteuid() == 0:
            os.chown(home, NOBODY, NOBODY)
            needed = [Path(p).resolve() for p in (ROOT, cache.root(), sys.prefix, sys.base_prefix)]
            closed = {up for path in needed for up in path.parents if not up.stat().st_mode & 1}
            options["env"] |= {"HOME": home, "NEEDED": "".join(f":{path}/" for path in needed)}
            options["prefix"] = [
                *("unshare", "--mount", "sh", "-c", EXPOSE, "sh", spare, *sorted(closed), "--"),
                *("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"),
            ]
        yield Path(home), options


def test_a_user_who_is_not_root_can_run_and_is_told_of_a_bridge():
    keys = "{ topology = 'dumbbell', clients = 2, delay = '100ms', initcwnd = 20 }"
    with unprivileged() as (home, options):
        run = measure(home, f"{SMALL}network = {keys}", **options)
        rows, record = run.rows(status="ok"), run.record
        assert (run.directory / "trials.csv").stat().st_uid != 0
    assert [float(row["handshake_ms"]) > 400 for row in rows] == [True, True]
    assert record["testbed"]["rootless"]
    bridge = record["testbed"]["switch"] == "bridge"
    assert ("Linux bridges" in run.stderr) == ("Linux bridges" in str(record["notes"])) == bridge


def test_blocked_user_namespaces_get_their_remedy(tmp_path):
    software.ensure(["tls", "testbed"])
    # The limit is that of a user namespace made for the purpose, not the machine's.
    block = 'echo 0 >/proc/sys/user/max_user_namespaces && exec setpriv --bounding-set=-all "$@"'
    prefix = ["unshare", "--map-root-user", "sh", "-c", block, "sh"]
    done = pqshake("run", "delay", "--no-report", "--out", tmp_path / "out", prefix=prefix)
    assert done.returncode == 1
    assert "user.max_user_namespaces" in done.stderr
