"""Hands whole blocks to the workers of a Dask cluster.

A task's rows are stored only when all of it has ended. So when Dask runs the task of a lost worker
again, no row is lost or doubled, and the paired trials of a block are all from one machine.
"""

import logging
import math
import socket
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, cast

from distributed import Client, KilledWorker, as_completed
from distributed.comm.addressing import resolve_address

from pqshake import __version__, software
from pqshake.common import console, machine
from pqshake.common.errors import InputError, PqshakeError, RunError
from pqshake.engine import controller, plugins
from pqshake.engine.controller import Recorder
from pqshake.engine.events import Event
from pqshake.engine.job import Job
from pqshake.engine.providers import provider_for
from pqshake.model.experiment import restore
from pqshake.store import record
from pqshake.store.schema import Facts
from pqshake.testbed.bed import by_testbed

# A task builds a testbed and waits for its last sleeper, so it should not be small; its rows are
# held in memory and redone if it is lost, so it must not be large.
_TASKS_A_WORKER = 2
_TASK_SECONDS, _TASK_TRIALS = 600, 20_000
_MACHINE_LOCK = "\0pqshake-cluster-testbed"

Events = list[Event]


@dataclass(frozen=True)
class Task:
    """A job without the parts that each machine has its own copy of."""

    recorded: Mapping[str, Any]  # the entries of `run.json` that say what to run, and on what
    testbed: int
    job: Job


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """Connect to a Dask scheduler."""
    # It logs a traceback for each lost connection, which is reported as one sentence here.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        resolve_address(address)  # a Client that cannot read it takes 20 s to close
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--cluster: no Dask scheduler answers at {address} ({error}); start one with"
            " `dask scheduler`, and give its address, like tcp://127.0.0.1:8786"
        ) from error
    with client:
        yield client


def refusal(recorded: Mapping[str, Any]) -> str | None:
    """On a worker: return why it must not take part in a run."""
    if recorded["pqshake_version"] != __version__:
        return f"it has pqshake {__version__}, not {recorded['pqshake_version']}; install that"
    try:
        plugins.load()
        experiment = restore(recorded)
    except InputError as error:
        return f"it cannot read the experiment ({error}); put its files at the same paths there"
    if record.fingerprint(experiment) != recorded["fingerprint"]:
        return "its copy of a topology, trace or certificate file differs; copy it again"
    if absent := software.missing(controller.needs(experiment)):
        return f"its stack lacks {', '.join(absent)}; run `pqshake setup --all` there"
    here = software.ensure(controller.needs(experiment)).provenance()
    if other := list(record.stack_differences(here, recorded["stack"])):
        return f"it has another stack ({'; '.join(other)}); install the same pqshake there"
    return None


@contextmanager
def _whole_machine() -> Iterator[None]:
    """Wait until no other worker of this machine has a testbed. The lock ends with its holder."""
    with socket.socket(socket.AF_UNIX) as lock:
        while True:
            with suppress(OSError):
                lock.bind(_MACHINE_LOCK)
                break
            time.sleep(0.5)
        yield


def work_on(task: Task) -> tuple[dict[str, object], Events]:
    """On a worker: do a task. Return the machine's description, and what the job emitted."""
    if reason := refusal(task.recorded):
        raise RunError(f"a worker on {socket.gethostname()} is refused: {reason}")
    experiment = restore(task.recorded)
    job = replace(
        task.job,
        experiment=experiment,
        networks=by_testbed(experiment.networks)[task.testbed],
        installed=software.ensure(controller.needs(experiment)),
    )
    events: Events = []
    with _whole_machine():
        provider_for(experiment).perform(job, lambda *event: events.append(cast(Event, event)))
    return machine.describe(), events


def on_cluster(client: Client, recorder: Recorder) -> None:
    """Run all that is left on the cluster's workers."""
    try:
        _share_out(client, recorder)
    except PqshakeError:
        raise
    except Exception as error:
        # Dask raises many kinds of error when its scheduler dies, by where it was at the time.
        if client.status == "running" and not isinstance(error, OSError | CancelledError):
            raise
        raise RunError("the Dask scheduler went away; start it again") from error


def _share_out(client: Client, recorder: Recorder) -> None:
    keys = ("name", "experiment", "fingerprint", "pqshake_version", "stack")
    recorded = {key: value for key, value in recorder.run.items() if key in keys}
    if not client.nthreads():
        console.say("Waiting for a worker to join the cluster.")
        client.wait_for_workers(1)
    for worker, reason in client.run(refusal, recorded, on_error="return").items():
        if isinstance(reason, Exception):
            reason = f"it cannot run pqshake ({reason!r}); install pqshake beside Dask there"
        if reason:
            raise RunError(f"the worker {worker} is refused: {reason}")

    collector = _Collector(recorder)
    tasks = _tasks(recorder, recorded, len(client.nthreads()))
    for future in as_completed(
        [client.submit(work_on, t, pure=False) for t in tasks], loop=client.loop
    ):
        try:
            collector.store(*future.result())
        except KilledWorker as error:
            raise RunError(f"the same blocks lost one worker after another: {error}") from error
        future.release()


def _tasks(recorder: Recorder, recorded: Mapping[str, Any], workers: int) -> Iterator[Task]:
    plan = recorder.plan
    wanted = max(
        _TASKS_A_WORKER * workers, plan.estimated_s / _TASK_SECONDS, plan.size / _TASK_TRIALS
    )
    step = max(1, math.floor(plan.blocks / wanted))
    for testbed, networks in enumerate(by_testbed(plan.experiment.networks)):
        whole = recorder.job(networks, ())
        for index in range(0, plan.blocks if whole.cells else 0, step):
            blocks = plan.block_numbers[index : index + step]
            if not all(whole.done[trial] for trial in plan.ids(blocks)):
                yield Task(recorded, testbed, replace(whole, blocks=blocks, earlier_s=0))


class _Collector:
    """Fits the events of jobs that knew nothing of each other into one run."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._origin = time.monotonic() - recorder.run.get("wall_s", 0)
        design = recorder.run["design"]
        self._factors = [*design["arm_factors"], *design["network_factors"]]
        self._written_off: set[tuple[object, ...]] = set()

    def store(self, host: dict[str, object], events: Events) -> None:
        """Store one task."""
        now_s = time.monotonic() - self._origin
        took_s = max(event[1].get("wall_s", 0) for event in events if event[0] == "facts")
        for event in events:
            if event[0] == "row":
                self._store_row(dict(event[1]), max(0, now_s - took_s))
            elif event[0] == "facts":
                self._recorder.take("facts", _of_worker(event[1], str(host["name"])))
            else:
                self._recorder.take(*event)
        self._recorder.take("facts", {"hosts": [host], "wall_s": round(now_s, 3)})

    def _store_row(self, row: dict[str, Any], began_s: float) -> None:
        if row["status"] == "unsupported":
            cell = tuple(row[factor] for factor in self._factors)
            if cell in self._written_off:
                self._recorder.take("skipped", 1)
                return
            self._written_off.add(cell)
        else:
            row["start_s"] = round(row["start_s"] + began_s, 6)
        if row["role"] == "warmup":
            row["trial"] = self._recorder.ledger.next_warmup_id
        self._recorder.take("row", row)


def _of_worker(facts: Facts, host: str) -> Facts:
    """Say which machine a job's facts are about."""
    facts.pop("wall_s", None)
    for warning in facts.get("warnings", ()):
        warning["message"] = f"On {host}: {warning['message']}"
    for check in facts.get("calibration", ()):
        check["host"] = host
    for costs in facts.get("costs", ()):
        costs["host"] = host
    return facts
