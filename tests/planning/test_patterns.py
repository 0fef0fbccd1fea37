import math
from collections import Counter
from dataclasses import replace
from itertools import product
from random import Random

import pytest

from pqshake.common.errors import InputError
from pqshake.model.experiment import load
from pqshake.model.network import loss
from pqshake.planning import patterns, proposal
from pqshake.planning.plan import Plan


def plan_of(*overrides):
    return Plan(
        load("loss", ["group=x25519,mlkem768", "samples=30", "patterns=151", *overrides]), 64
    )


def trials_of(plan):
    return [trial for number in plan.block_numbers for trial in plan.block(number)]


def test_the_samples_keep_their_ids_order_and_seeds_when_patterns_are_added():
    grid = "network.delay=0ms,5ms"
    plain = trials_of(plan_of(grid, "patterns=0"))
    assert [trial for trial in trials_of(plan_of(grid)) if not trial.pattern] == plain


def test_each_arm_runs_every_pattern_of_each_link_once_and_in_the_same_block():
    plan = plan_of("network.delay=0ms,5ms")
    cells, chosen = plan.experiment.cells, [t for t in trials_of(plan) if t.pattern]
    found = Counter((cells[t.cell].arm, t.pattern.of.id) for t in chosen)
    assert list(found.values()) == [151] * 4
    assert len({(t.repeat, t.block, t.seed) for t in chosen}) == 151
    assert plan.count("pattern") == len(chosen)
    everything = [*trials_of(plan), *plan.solos[0], *plan.solos[1]]
    assert sorted(trial.id for trial in everything) == list(range(1, plan.size + 1))


def test_the_last_blocks_have_no_pattern_with_many_losses():
    chosen = [trial for trial in trials_of(plan_of("patterns=600")) if trial.pattern]
    assert {t.block for t in chosen if t.pattern.is_heavy} == set(range(1, 17))
    assert {t.block for t in chosen if not t.pattern.is_heavy} == set(range(1, 21))


@pytest.mark.parametrize("size", [1, 2, 3, 4, 7, 100])
def test_a_set_has_the_size_that_was_asked_for(size):
    (only,) = plan_of(f"patterns={size}").pattern_sets
    assert len(only.patterns) == size
    assert only.describe()["drawn"] % 2 == 0


def test_no_loss_and_each_single_loss_are_listed_even_for_a_long_flight():
    (only,) = plan_of("patterns=1500", "response=200KB").pattern_sets
    listed = {(each.up, each.down) for each in only.patterns[only.describe()["drawn"] :]}
    singles = ["0" * before + "1" for before in range(160)]
    assert listed >= {("", ""), *product(singles, [""]), *product([""], singles)}


def test_a_direction_that_never_loses_a_packet_loses_none_in_the_patterns():
    (only,) = plan_of("network.up.loss=0%", "network.down.loss=5%").pattern_sets
    assert not any("1" in each.up or each.later[0].mean for each in only.patterns)
    assert any("1" in each.down for each in only.patterns)


def chance(source, fates):
    """Sum over every path of states, where the drawing filters them."""
    total, chain = 0, source.loss
    for states in product((False, True), repeat=len(fates)):
        first = source.bad_at(0, chain.bad)
        mass = first if states[0] else 1 - first
        for packet, (bad, fate) in enumerate(zip(states, fates, strict=True)):
            lost = source.chances(packet)[bad]
            mass *= lost if fate == "1" else 1 - lost
            if packet + 1 < len(fates):
                then_bad = source.bad_at(packet + 1, 1 - chain.to_good if bad else chain.to_bad)
                mass *= then_bad if states[packet + 1] else 1 - then_bad
        total += mass
    return total


def test_every_opening_is_drawn_as_often_as_its_probability_says_to_within_a_stratum():
    models = [(loss.parse(text),) * 2 for text in ("3%", "gemodel 10% 50% 70% 10%")]
    mixture = proposal.mixture(models)
    drawn = proposal.draw(mixture, 500, Random(1))
    found = Counter((each.up[:3], each.down[:3]) for each in drawn)
    for up, down in product(map("".join, product("01", repeat=3)), repeat=2):
        expected = 1000 * sum(
            part.share * chance(part.sources[0], up) * chance(part.sources[1], down)
            for part in mixture
        )
        assert abs(found[up, down] - expected) < 4

    late = sum(each.down[12:].count("1") for each in drawn) / 12_000
    rates = (max(part.sources[1].loss.mean, part.sources[1].least[-1]) for part in mixture)
    shares = (part.share for part in mixture)
    assert math.isclose(late, sum(map(math.prod, zip(rates, shares, strict=True))), rel_tol=0.08)


def test_another_seed_gives_another_set_on_the_same_link():
    (first,), (again,), (second,) = (plan_of(f"seed={seed}").pattern_sets for seed in (1, 1, 2))
    assert first.describe() == again.describe()
    assert [replace(each, of=first) for each in again.patterns] == first.patterns
    assert first.id != second.id
    assert first.describe()["link"] == second.describe()["link"]


def test_only_the_links_that_lose_packets_get_patterns_unless_none_does():
    (only,) = Plan(load("quic"), 1).pattern_sets
    assert len(only.networks) < len(load("quic").networks)
    assert any(network.link.up.loss.mean for network in only.networks)
    assert len(plan_of("network.loss=0%", "network.delay=1ms,2ms").pattern_sets) == 2


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        (["network.topology=dumbbell", "network.clients=2"], "share their links"),
        (["network.link=netem"], "share their links"),
        (["network.down.drop=3"], "`drop`"),
    ],
)
def test_where_patterns_cannot_be_trusted_none_run_and_a_note_says_why(overrides, reason):
    plan = plan_of(*overrides)
    assert plan.count("pattern") == 0
    (note,) = patterns.notes(plan.experiment)
    assert reason in note


def test_slower_than_is_a_list_of_times_within_the_deadline_and_no_sweep():
    experiment = load("loss", ["slower_than=1s,300ms"])
    assert experiment.options.slower_than == (300, 1000)
    assert len(experiment.cells) == 30
    with pytest.raises(InputError, match="raise `deadline`"):
        load("loss", ["slower_than=11s"])


def test_outages_get_a_set_of_their_own_whose_first_outages_are_spread_as_they_should_be():
    packets, outages = plan_of("network.loss=0%,3%,bursts 2% 50ms", "patterns=1000").pattern_sets
    assert [len(each.networks) for each in (packets, outages)] == [2, 1]
    assert outages.as_stored([outages.describe()]).id == outages.id
    for share, drawn in ((0.02, 200), (0.1, 400), (0.3, 400)):
        starts = [p.first_outage_ms for p in outages.patterns if p.later[0].mean == share]
        for ms in (0, 100, 1000):
            later = (1 - share) * math.exp(-ms * share / (50 * (1 - share)))
            assert abs(sum(start > ms for start in starts) - drawn * later) < 4


def test_pattern_loss_makes_far_more_of_the_patterns_differ_in_their_first_packets():
    sets = (plan_of("patterns=800", f"pattern_loss={pct}%").pattern_sets[0] for pct in (0, 20))
    usual, harsh = (len({(p.up[:6], p.down[:6]) for p in each.patterns}) for each in sets)
    assert harsh > 1.5 * usual


def test_with_pattern_loss_most_patterns_lose_just_one_of_the_two_first_packets():
    (made,) = plan_of("patterns=1000", "pattern_loss=16%").pattern_sets
    openings = Counter((p.up[:1], p.down[:1]) for p in made.patterns)
    assert openings["0", "1"] > 2 * openings["1", "0"] > 250
    assert openings["1", "1"] < 100
