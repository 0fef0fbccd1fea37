"""Trials that compute in each other's round trips, on the real testbed."""

import os
from contextlib import suppress
from itertools import pairwise

from pqshake.engine import placement
from runs import measure, settings
from testbeds import on_testbed

HEAVY = ("group=x25519,hqc128", "network.loss=0%", "samples=12", "patterns=0")


def test_heavy_trials_overlap_on_a_long_link_and_keep_their_round_trips(tmp_path):
    run = measure(tmp_path, "loss", *settings(*HEAVY, "network.delay=15ms"))
    rows = sorted(run.rows(group="hqc128"), key=lambda row: float(row["start_s"]))
    assert [row["status"] for row in rows] == ["ok"] * 12
    assert min(float(row["handshake_ms"]) for row in rows) > 60
    assert any(
        float(later["start_s"]) < float(row["start_s"]) + float(row["total_ms"]) / 1000
        for row, later in pairwise(rows)
    )


def test_only_interleaved_trials_and_runs_with_patterns_have_real_time_priority(tmp_path):
    def testbed(name, *others):
        overrides = settings(*HEAVY, "group=x25519", *others)
        return measure(tmp_path / name, "loss", *overrides).record["testbed"]

    assert "realtime_ends" not in testbed("short")
    for each in testbed("long", "network.delay=11ms"), testbed("patterns", "patterns=1"):
        assert each.get("realtime_ends", False) == each["realtime"]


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
