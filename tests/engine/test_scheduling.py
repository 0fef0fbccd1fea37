"""The real controller, session and pacer, on a provider that has no namespaces and no programs."""

import asyncio
import time
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from pqshake import api
from pqshake.common.errors import RunError
from pqshake.drivers.base import Driver, Outcome
from pqshake.engine import attempts, controller, warmup
from pqshake.engine.providers.network import NetworkProvider
from pqshake.model.experiment import load
from pqshake.model.target import Target
from pqshake.planning.plan import Plan
from pqshake.software import Installation
from pqshake.testbed.direct import open_direct

GRID = {"group": ["x25519", "mlkem768"], "network.loss": ["0%", "5%"], "samples": 8, "patterns": 0}


class FakeProvider(NetworkProvider):
    def __init__(self, *, lacks=None, breaks_after=None, takes_s=0.0):
        self.started, self.most_at_once = [], 0
        self._lacks, self._breaks_after, self._takes_s = lacks, breaks_after, takes_s

    def check(self, experiment, flags):
        pass

    @asynccontextmanager
    async def open(self, job, work):
        async with open_direct(job.networks[0], Target("127.0.0.1", 1, "/"), work) as bed:
            yield replace(bed, facts={})

    def driver(self, arm):
        provider, under_way = self, set()

        class FakeDriver(Driver):
            async def start(self, arms):
                return {arm: "not here" for arm in arms if arm.group == provider._lacks}

            async def attempt(self, attempt):
                if len(provider.started) == provider._breaks_after:
                    raise RunError("the fake broke")
                provider.started.append(attempt.trial)
                under_way.add(attempt.trial)
                provider.most_at_once = max(provider.most_at_once, len(under_way))
                start_ns = time.monotonic_ns()
                await asyncio.sleep(provider._takes_s if attempt.trial <= provider.planned else 0)
                under_way.remove(attempt.trial)
                return Outcome("ok", start_ns, time.monotonic_ns(), {"handshake_ms": 1.0})

            async def costs(self, arm):
                return {"client_cpu_ms": len(provider.started)}

        return FakeDriver


@pytest.fixture(autouse=True)
def no_pause_between_warm_ups(monkeypatch):
    monkeypatch.setattr(warmup, "DEFAULT_LOAD_PER_S", 1e6)


def measured(directory, provider, lanes=256, **overrides):
    plan = Plan(load("loss", GRID | overrides), lanes)
    provider.planned = plan.size
    controller.measure(plan, Installation({}), directory, provider=provider)
    rows = [row for row in api.open(directory).trials() if row["role"] != "warmup"]
    return plan, rows


def test_trials_start_in_the_order_of_the_plan_between_the_two_sets_of_solos(tmp_path):
    plan, rows = measured(tmp_path, provider := FakeProvider())
    blocks = [trial for number in range(1, plan.blocks + 1) for trial in plan.block(number)]
    expected = [trial.id for trial in (*plan.solos[0], *blocks, *plan.solos[1])]
    assert [trial for trial in provider.started if trial <= plan.size] == expected
    assert Counter(row["role"] for row in rows) == {"sample": 32, "control": 16, "solo": 12}


@pytest.mark.parametrize("lanes", [1, 3])
def test_no_more_trials_are_under_way_than_there_are_lanes(tmp_path, lanes):
    provider = FakeProvider(takes_s=0.02)
    measured(tmp_path, provider, lanes, samples=3, **{"network.delay": "1s"})
    assert (provider.most_at_once > 1, provider.most_at_once <= lanes) == (lanes > 1, True)


def test_an_arm_that_cannot_work_has_one_row_for_each_network(tmp_path):
    _, rows = measured(tmp_path, FakeProvider(lacks="mlkem768"))
    lacking = [(row["status"], row["error"]) for row in rows if row["group"] == "mlkem768"]
    assert lacking == [("unsupported", "not here")] * 2


def test_a_run_that_broke_goes_on_with_each_trial_once(tmp_path):
    with pytest.raises(RunError, match="the fake broke"):
        measured(tmp_path, FakeProvider(breaks_after=50))
    assert not api.open(tmp_path).complete
    plan, rows = measured(tmp_path, FakeProvider())
    assert sorted(row["trial"] for row in rows) == list(range(1, plan.size + 1))
    assert [entry["group"] for entry in api.open(tmp_path).record["costs"]] == GRID["group"]


def test_the_arms_take_turns_for_their_cpu_time_even_in_a_single_round(tmp_path):
    measured(tmp_path, FakeProvider(), cpu_rounds=1)
    assert [entry["group"] for entry in api.open(tmp_path).record["cpu_rounds"]] == GRID["group"]


def test_a_load_that_uses_up_the_ports_stops_the_run_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(attempts, "_MOST_UNDER_WAY", 50)
    load_keys = {"load": "2000/s", "duration": "1s", "deadline": "25s"}
    with pytest.raises(RunError, match="lower `load`, or shorten `deadline`"):
        measured(tmp_path, FakeProvider(takes_s=25), **load_keys)
