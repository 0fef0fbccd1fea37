"""Whatever dies, nothing is left behind, no row is false, and the same command finishes the run."""

import os
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from processes import alive, descendants
from runs import COMMAND, Run, environment, pqshake, settings, wait_until

GRID = settings("patterns=0", "group=x25519", "network.loss=0%", "network.delay=1ms", "deadline=5s")


def arguments(out, samples=250):
    return ["run", "loss", *GRID, "--set", f"samples={samples}", "--no-report", "--out", str(out)]


def host_state():
    commands = ["ip -brief link", "ip route show table all", "ip netns list"]
    names = ["net/core/rmem_max", "net/ipv4/tcp_rmem", "net/ipv4/tcp_no_metrics_save"]
    names += ["net/ipv4/neigh/default/gc_thresh3", "net/ipv6/conf/all/disable_ipv6", "fs/file-max"]
    sysctls = [Path("/proc/sys", name) for name in names]
    path = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    return (
        [subprocess.check_output(command.split(), env=path) for command in commands],
        [sysctl.read_text() for sysctl in sysctls if sysctl.exists()],
        Path("/proc/self/mounts").read_text(),
    )


def interrupted(out, harm):
    """Start a run, do it harm once it has added samples, and wait until all of it has gone."""
    trials = out / "trials.csv"
    before = len(Run(out).rows()) if trials.exists() else 0
    process = subprocess.Popen(
        [*COMMAND, *arguments(out)],
        env=environment(),
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        wait_until(lambda: trials.exists() and len(Run(out).rows()) > before + 3, process)
        family = descendants(process.pid)
        assert {"nginx", "pqshake-link"} <= set(family.values())
        harm(process, family)
        stderr = process.communicate(timeout=60)[1]
    finally:
        process.kill()
    wait_until(lambda: not any(map(alive, family)))
    return process.returncode, stderr


def kill_one(name):
    def harm(_, family):
        os.kill(next(pid for pid, its in family.items() if its == name), signal.SIGKILL)

    return harm


def test_a_run_outlives_every_kind_of_death_and_has_each_trial_once(tmp_path):
    before, out = host_state(), tmp_path / "out"

    status, stderr = interrupted(out, lambda process, _: os.killpg(process.pid, signal.SIGINT))
    assert (status, "To resume" in stderr, "Traceback" in stderr) == (130, True, False)
    assert interrupted(out, lambda process, _: process.kill())[0] == -signal.SIGKILL
    assert not Run(out).record["complete"]
    with (out / "trials.csv").open("a") as torn:
        torn.write("17,1,1,12")
    deaths = {
        "nginx": "nginx",
        "pqshake-link": "the link emulator",
        "ovs-vswitchd": "Open vSwitch",
        "pqshake-tls-cli": "the timing client",
    }
    if Run(out).record["testbed"]["switch"] == "bridge":
        del deaths["ovs-vswitchd"]
    for name, called in deaths.items():
        status, stderr = interrupted(out, kill_one(name))
        assert status == 1
        assert called in stderr.partition("error: ")[2]
        assert "died with signal 9" in stderr

    assert pqshake(*arguments(out)).returncode == 0
    rows = Run(out).rows(None)
    assert {row["status"] for row in rows} == {"ok"}
    assert set(Counter(row["trial"] for row in rows).values()) == {1}
    planned = sorted(int(row["trial"]) for row in rows if row["role"] != "warmup")
    assert planned == list(range(1, Run(out).record["design"]["planned_trials"] + 1))
    assert host_state() == before

    stored = (out / "trials.csv").read_bytes()
    assert "already complete" in pqshake(*arguments(out)).stderr
    other = pqshake(*arguments(out, samples=401))
    assert other.returncode == 2
    assert "samples: 250 there, 401 here" in other.stderr
    record = (out / "run.json").read_text()
    record = record.replace('"complete": true', '"complete": false')
    (out / "run.json").write_text(record.replace('"version": "3.4', '"version": "3.3'))
    assert "openssl: 3.3" in pqshake(*arguments(out)).stderr
    assert (out / "trials.csv").read_bytes() == stored


def test_a_full_disk_stops_the_run_and_the_same_command_finishes_it(tmp_path):
    script = """
        disk=$1; shift
        mount -t tmpfs -o size=44k full "$disk"
        "$@"; echo "first: $?"
        mount -o remount,size=9m "$disk"
        "$@" && cp -r "$disk/out" "$disk/../kept"
    """
    (disk := tmp_path / "disk").mkdir()
    inside = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    prefix = [*inside, "sh", "-c", script, "sh", disk]
    done = pqshake(*arguments(disk / "out", samples=60), prefix=prefix)
    assert "first: 1" in done.stdout
    assert "No space left on device" in done.stderr
    assert "Resuming after" in done.stderr
    assert (
        sorted(Counter(row["trial"] for row in Run(tmp_path / "kept").rows()).values()) == [1] * 60
    )


def test_two_runs_at_once_each_get_a_directory_and_a_network(tmp_path):
    command = [*COMMAND, *arguments("", samples=20)[:-2]]
    runs = [subprocess.Popen(command, env=environment(), cwd=tmp_path) for _ in range(2)]
    assert [run.wait(120) for run in runs] == [0, 0]
    counts = [len(Run(path).rows(status="ok")) for path in (tmp_path / "results").iterdir()]
    assert counts == [20, 20]


@pytest.mark.parametrize("name", ["trials.csv", "run.json"])
def test_someone_elses_file_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("mine\n")
    assert pqshake(*arguments(tmp_path)).returncode == 2
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine\n"}
