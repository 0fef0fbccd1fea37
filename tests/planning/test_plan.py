from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from pqshake import api
from pqshake.engine.progress import time_left_s
from pqshake.model.experiment import load
from pqshake.planning.plan import Plan


def plan_of(*overrides, lanes=64):
    return Plan(load("loss", ["samples=100", "patterns=0", *overrides]), lanes)


def trials_of(plan):
    return [trial for number in range(1, plan.blocks + 1) for trial in plan.block(number)]


@hypothesis_settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(st.integers(1, 260), st.integers(0, 10**6), st.integers(1, 3))
def test_every_cell_gets_its_samples_once_with_ids_that_leave_no_gap(samples, seed, clients):
    plan = plan_of(
        *(f"samples={samples}", f"seed={seed}", "group=x25519,mlkem768", "network.loss=0%,3%"),
        *("network.topology=dumbbell", f"network.clients={clients}"),
    )
    trials = trials_of(plan)
    each = -(-samples // clients) * clients
    assert Counter((trial.cell, trial.role) for trial in trials) == {
        **{(cell, "sample"): each for cell in range(4)},
        **{(cell, "control"): each for cell in (0, 2)},
    }
    everything = trials + plan.solos[0] + plan.solos[1]
    assert [trial.id for trial in everything] == list(range(1, plan.size + 1))
    assert sorted(plan.ids(range(1, plan.blocks + 1))) == list(range(1, plan.size + 1))


def test_a_block_and_repeat_share_one_seed_that_no_other_has():
    seeds = defaultdict(set)
    for trial in trials_of(plan_of()):
        seeds[trial.block, trial.repeat].add(trial.seed)
    assert {len(shared) for shared in seeds.values()} == {1}
    assert len(set.union(*seeds.values())) == 100


def test_every_block_holds_every_cell_in_an_order_of_its_own():
    plan = plan_of()
    orders = [tuple(trial.cell for trial in plan.block(n)) for n in range(1, plan.blocks + 1)]
    assert len(set(orders)) == plan.blocks == 20
    assert {frozenset(order) for order in orders} == {frozenset(range(30))}


@pytest.mark.parametrize("patterns", ["patterns=0", "patterns=200"])
def test_the_seed_alone_decides_the_plan(patterns):
    trials = trials_of(plan_of("seed=4", patterns))
    assert trials == trials_of(plan_of("seed=4", patterns, lanes=1))
    assert trials != trials_of(plan_of("seed=5", patterns))


def test_solos_repeat_samples_lossy_ones_among_them():
    plan = plan_of()
    by_id = {trial.id: trial for trial in trials_of(plan)}
    solos = plan.solos[0] + plan.solos[1]
    assert len(solos) == 60
    for solo in solos:
        original = by_id[solo.solo_of]
        assert (original.role, original.cell, original.seed) == ("sample", solo.cell, solo.seed)
    losses = {plan.experiment.cells[solo.cell].network.link.up.loss.text for solo in solos}
    assert {"0%", "12%"} <= losses


def test_serial_runs_and_dead_links_have_no_solos():
    assert plan_of(lanes=1).count("solo") == plan_of("network.loss=100%").count("solo") == 0


def test_a_load_and_a_duration_fix_the_samples():
    plan = plan_of("load=100/s", "duration=5min", "group=x25519", "network.loss=0%")
    assert (plan.count("sample"), plan.blocks, plan.experiment.paired) == (30_000, 20, False)


def test_a_ramp_climbs_its_rates_in_order():
    plan = Plan(load("capacity"), 1)
    rates = [plan.experiment.cells[trial.cell].network.load for trial in plan.block(1)]
    assert rates == sorted(rates)
    assert plan.count("control") == 0


def test_the_estimate_counts_that_trials_interleave_only_on_a_long_link():
    def estimated_s(delay):
        grid = ["network.loss=0%", f"network.delay={delay}", "samples=400", "patterns=0"]
        return plan_of(*grid, "group=x25519,hqc256", "stack=oqs-unpatched").estimated_s

    # An hqc256 trial computes for 90 ms, and needs eight crossings of the link.
    assert 400 * 0.09 < estimated_s("100ms") < 400 * 0.45
    assert estimated_s("2ms") > 400 * (0.09 + 8 * 0.002)


def test_a_star_is_estimated_by_its_slowest_client_and_has_a_cell_for_each_link():
    def forecast(*presets):
        links = {f"network.access.c{n}": preset for n, preset in enumerate(presets, 1)}
        grid = {"network.topology": "star", "network.delay": "0ms", "samples": 60}
        grid |= {"group": ["x25519", "mlkem768", "hqc128"], "signature": "mldsa44"}
        return api.plan("delay", grid | links)

    mixed, slow = forecast("datacentre", "broadband", "satellite"), forecast(*["satellite"] * 3)
    assert (mixed.cells, mixed.networks, slow.cells) == (9, 3, 3)
    assert mixed.estimated_s > 0.6 * slow.estimated_s > 60


def test_the_time_left_starts_as_the_estimate_and_ends_as_the_rate_so_far():
    plan = plan_of()
    assert time_left_s(plan, plan.size, 0, 0) == pytest.approx(plan.estimated_s)
    half, slow_s = plan.size // 2, 3 * plan.estimated_s
    assert time_left_s(plan, half, half, slow_s) == pytest.approx(slow_s, rel=0.1)
    assert time_left_s(plan, plan.size - 3, 3, 0.01) > 0.9 * plan.estimated_s


def test_the_time_left_allows_for_the_last_solos_which_run_alone():
    plan = plan_of()
    late = plan.solos[1]
    left_s = time_left_s(plan, len(late), plan.size - len(late), 1)
    assert left_s == pytest.approx(plan.alone_s(late))
    assert time_left_s(plan, 0, plan.size, 1) == 0
