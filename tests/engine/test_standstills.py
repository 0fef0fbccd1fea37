"""A stopped part of the harness leaves no trace in the rows."""

import os
import signal
import subprocess
import time

from processes import descendants
from runs import COMMAND, Run, environment, settings, wait_until

GRID = settings("group=x25519", "network.loss=0%", "network.delay=25ms", "patterns=0")


def test_trials_during_a_stall_are_made_again_with_their_seeds(tmp_path):
    sizes = settings("samples=40", "deadline=950ms")
    command = [*COMMAND, "run", "loss", *GRID, *sizes, "--lanes", "2", "--no-report", "--out"]
    run = Run(tmp_path / "out")

    def samples():
        return len(run.rows()) if (run.directory / "trials.csv").exists() else 0

    with subprocess.Popen([*command, run.directory], env=environment()) as process:
        for name in ("nginx", "pqshake-link", "python"):
            before = samples()
            wait_until(lambda before=before: samples() > before + 2, process)
            family = descendants(process.pid)
            stopped = [pid for pid, its in family.items() if its.startswith(name)]
            assert stopped
            try:
                for pid in stopped:
                    os.kill(pid, signal.SIGSTOP)
                time.sleep(1)
            finally:
                for pid in stopped:
                    os.kill(pid, signal.SIGCONT)
        assert process.wait(120) == 0

    rows = run.rows() + run.rows("control")
    assert [row["status"] for row in rows] == ["ok"] * 80
    assert len({row["trial"] for row in rows}) == 80
    stalls = run.record["stalls"]
    for what in ("nginx", "the link emulator", "the machine"):
        assert any(what in each["what"] and each["seconds"] >= 0.9 for each in stalls), stalls
    assert any("made again with their seeds" in note for note in run.record["notes"])
    kept = max(float(row["link_late_ms"] or 0) for row in run.rows(None))
    assert run.record["noise"]["link_late_max_ms"] == kept, (
        "a trial that was made again does not count"
    )
