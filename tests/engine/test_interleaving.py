"""Trials that compute in each other's round trips, on the real testbed."""

import os
from collections import defaultdict
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise

import pytest

from pqshake import software
from pqshake.drivers.registry import driver_for
from pqshake.engine.job import Job
from pqshake.engine.scheduling import lanes, placement
from pqshake.engine.scheduling.pacer import REALTIME
from pqshake.engine.session import Session
from pqshake.model.experiment import load
from pqshake.planning.plan import Plan
from runs import measure, settings
from testbeds import on_testbed

HEAVY = ("group=x25519,bikel5", "network.loss=0%", "samples=12", "patterns=0")


def test_heavy_trials_overlap_on_a_long_link_and_keep_their_round_trips(tmp_path):
    run = measure(tmp_path, "loss", *settings(*HEAVY, "network.delay=15ms"))
    rows = sorted(run.rows(group="bikel5"), key=lambda row: float(row["start_s"]))
    assert [row["status"] for row in rows] == ["ok"] * 12
    assert min(float(row["handshake_ms"]) for row in rows) > 60
    assert any(
        float(later["start_s"]) < float(row["start_s"]) + float(row["total_ms"]) / 1000
        for row, later in pairwise(rows)
    )


@pytest.mark.parametrize(
    ("keys", "is_realtime"),
    [({}, False), ({"network.delay": "11ms", "group": "bikel1"}, True), ({"patterns": 1}, True)],
)
def test_interleaved_trials_patterns_and_their_solos_have_real_time_priority(keys, is_realtime):
    """The link and the programs are real. Only the priority is not, so any user can run this."""
    keys = {"group": "x25519", "network.loss": "0%", "network.delay": "0ms", "patterns": 0} | keys
    plan = Plan(load("loss", keys | {"samples": 12}), 256)
    built = software.ensure(["tls", "testbed"])
    job = Job(plan.experiment, plan.experiment.networks, plan.block_numbers, built, 256,
              bytes(plan.size + 1), frozenset(), (), plan.size + 1, 0)  # fmt: skip
    found = on_testbed(partial(priority_by_role, job), *plan.experiment.networks)
    assert found["solo"] == found["sample"] == {is_realtime}
    assert found["margins"] == {REALTIME}


async def priority_by_role(job, bed):
    found, raised, learn = defaultdict(set), [], lanes._Timing.learn

    @contextmanager
    def note_priority(_):
        raised.append(True)
        yield
        raised.clear()

    def emit(kind, row):
        if kind == "row":
            found[row["role"]].add(bool(raised))

    def note_margins(timing, result, margins):
        found["margins"].add(margins)
        learn(timing, result, margins)

    lanes._Timing.learn = note_margins
    placement.realtime_ends = note_priority  # in the sandbox's own process
    bed.facts["testbed"]["realtime"] = True
    lanes.suits_realtime = lambda _: True  # that depends on the machine's load
    await Session(job, bed, driver_for, emit).run()
    return found


async def policies(bed):
    ends = [
        await bed.processes.start("an end", host, ["sleep", "60"])
        for host in (bed.clients[0], bed.servers[0])
    ]

    def of_ends():
        return {os.sched_getscheduler(each.pid) for each in ends}

    during = None
    with suppress(PermissionError), placement.realtime_ends(bed):
        during = of_ends(), os.sched_getscheduler(0)
    return bed.facts["testbed"]["realtime"], during, of_ends()


def test_both_ends_get_real_time_priority_where_the_link_has_it_and_give_it_back():
    is_permitted, during, after = on_testbed(policies)
    assert during == (({os.SCHED_RR}, os.SCHED_OTHER) if is_permitted else None)
    assert after == {os.SCHED_OTHER}
