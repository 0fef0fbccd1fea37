"""Real Dask workers on this machine, over loopback."""

import subprocess
import sys
from collections import Counter
from contextlib import ExitStack

import pytest
from distributed import Client

from pqshake import software
from pqshake.engine import cluster
from pqshake.engine import controller as run
from pqshake.model.experiment import load
from pqshake.store import record
from runs import COMMAND, Run, free_port, pqshake, settings, started, wait_until

DASK = [sys.executable, "-m", "dask"]
GRID = settings(
    "patterns=0",
    "group=x25519",
    "fault=none,no-client-certificate",
    "network.loss=0%",
    "samples=40",
)
QUIET = {"stderr": subprocess.DEVNULL}


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    """A scheduler's address, a client of it, and the scheduler and its two workers by name.

    They are slow to start, so one test kills a worker, and the next the scheduler.
    """
    folder = tmp_path_factory.mktemp("workers")
    address = f"tcp://127.0.0.1:{free_port()}"
    local = ["--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    with ExitStack() as running:
        scheduler = started(*DASK, "scheduler", "--host", address, *local, **QUIET)
        processes = {"scheduler": running.enter_context(scheduler)}
        options = [address, "--host=127.0.0.1", "--no-nanny", "--nthreads=1", *local]
        processes |= {
            name: running.enter_context(
                started(*DASK, "worker", *options, f"--name={name}", cwd=folder, **QUIET)
            )
            for name in ("one", "two")
        }
        client = running.enter_context(Client(address, timeout=120))
        client.wait_for_workers(2, timeout=120)
        yield address, client, processes


def test_a_killed_workers_blocks_are_run_again_with_no_row_lost_or_doubled(tmp_path, workers):
    address, client, processes = workers
    out = tmp_path / "out"
    command = [*COMMAND, "run", "loss", *GRID, "--no-report", "--cluster", address, "--out", out]
    with started(*command) as controller:
        wait_until(lambda: (out / "trials.csv").exists() and Run(out).rows(), controller)
        busy = wait_until(
            lambda: [w for w, keys in client.processing().items() if keys], controller
        )
        processes[client.scheduler_info()["workers"][busy[0]]["name"]].kill()
        assert controller.wait(300) == 0

    done = Run(out)
    assert set(Counter(row["trial"] for row in done.rows(None)).values()) == {1}
    assert Counter(row["status"] for row in done.rows()) == {"ok": 40, "unsupported": 1}
    assert len(done.rows("control")) == 40
    assert {row["host"] for row in done.rows(None)} == {h["name"] for h in done.record["hosts"]}
    assert done.record["complete"]
    assert len(client.nthreads()) == 1


def test_a_scheduler_that_dies_stops_the_run_with_the_remedy(tmp_path, workers):
    address, client, processes = workers
    command = [*COMMAND, "run", "loss", *GRID, "--cluster", address, "--out", tmp_path / "out"]
    with started(*command, stderr=subprocess.PIPE, text=True) as controller:
        wait_until(lambda: any(client.processing().values()), controller)
        client.close()
        processes["scheduler"].kill()
        stderr = controller.communicate(timeout=120)[1]
    assert (controller.returncode, "Traceback" in stderr) == (1, False), stderr
    assert "the Dask scheduler went away" in stderr
    assert "pqshake resume" in stderr


def test_a_worker_with_another_stack_is_refused():
    experiment = load("loss")
    recorded = record.new_record(experiment, software.ensure(run.needs(experiment)))
    assert cluster.refusal(recorded) is None
    recorded["stack"]["liboqs"]["version"] = "0.11.0"
    assert "another stack (liboqs: 0.12.0" in cluster.refusal(recorded)
    assert "not 0.0.1" in cluster.refusal(recorded | {"pqshake_version": "0.0.1"})


def test_a_wrong_address_is_bad_input(tmp_path):
    done = pqshake("run", "loss", "--cluster", "tcp://127.0.0.1:no-port", cwd=tmp_path)
    assert (done.returncode, "no Dask scheduler answers" in done.stderr) == (2, True)
    assert "Traceback" not in done.stderr
