"""The plan and the R estimates together, on a protocol whose true distribution is known."""

from statistics import fmean

import pytest

import simulated

_, PROTOCOLS = simulated.SCENARIOS["independent"]
SMALL = ("network.loss=3%", "patterns=300", "samples=100")


def run_of(seed, *overrides):
    return simulated.simulate(simulated.experiment(seed, PROTOCOLS, *overrides), PROTOCOLS)


def with_slower_samples(run, rows):
    """A fault that only the samples of one arm meet."""
    for row in rows:
        if (row["role"], row["group"], row["status"]) == ("sample", "bikel1", "ok"):
            row["handshake_ms"] += 400 * (row["trial"] % 2)
    return run, rows


def without_a_pattern(run, rows):
    rows.remove(next(row for row in rows if (row["role"], row["group"]) == ("pattern", "bikel1")))
    return run, rows


def with_a_further_batch(run, rows):
    """All arms but the twin run more patterns."""
    more, added = run_of(99, *SMALL, "patterns=900")
    run["design"]["pattern_sets"] += more["design"]["pattern_sets"]
    kept = (row for row in added if row["role"] == "pattern" and row["group"] != "x448")
    return run, rows + [row | {"trial": row["trial"] + len(rows)} for row in kept]


def without_recorded_losses(run, rows):
    return run, [row if row["role"] == "pattern" else row | {"pattern": None} for row in rows]


def with_marked_samples(run, rows):
    """The twin's loss-free samples take 2.8 ms, and no trial of any other kind does."""
    for row in rows:
        if (row["role"], row["group"], row["pattern"]) == ("sample", "x448", "none"):
            row["handshake_ms"] = 2.8
    return run, rows


@pytest.fixture(scope="module")
def experiments():
    names = ("independent", "gemodel", "outages", "one-sided")
    grids = [simulated.SCENARIOS[name][0] for name in names]
    return [simulated.experiment(seed, PROTOCOLS, *grid) for seed, grid in enumerate(grids)]


@pytest.fixture(scope="module")
def found(tmp_path_factory, experiments):
    changes = (with_slower_samples, without_a_pattern, with_a_further_batch)
    changes += (without_recorded_losses, with_marked_samples)
    runs = {change.__name__: change(*run_of(1, *SMALL)) for change in changes}
    runs["loss-free"] = run_of(1, "network.loss=0%,3%", "samples=30", "pattern_loss=16%")
    runs |= {seed: simulated.simulate(each, PROTOCOLS) for seed, each in enumerate(experiments)}
    analysed = simulated.analyse(tmp_path_factory.mktemp("simulated"), runs.values())
    return dict(zip(runs, analysed, strict=True))


def methods(rows):
    return {(row["group"], row["method"]) for row in rows}


def test_the_intervals_cover_the_truth_at_least_93_times_in_100(found, experiments):
    covered = [
        holds
        for seed, each in enumerate(experiments)
        for _, _, holds in simulated.coverage(each, PROTOCOLS, found[seed])
    ]
    assert len(covered) > 300
    assert fmean(covered) >= 0.93


def test_identical_arms_are_not_called_different_and_the_samples_agree(found, experiments):
    for seed in range(len(experiments)):
        assert not simulated.twins_differ(found[seed])
        assert not simulated.check_failed(found[seed])


def test_under_light_loss_the_mean_is_known_to_a_few_percent(found):
    for row in (row for row in found[0]["tail"] if row["loss"] == "1%"):
        low, high = (float(row[f"restricted_mean_{end}_ms"]) for end in ("low", "high"))
        assert high / low < 1.1


def test_the_mean_is_covered_in_a_run_that_never_lost_the_end_of_a_long_flight(tmp_path):
    grid, protocols = simulated.SCENARIOS["long-flight"]
    one_arm = {"x25519": protocols["x25519"]}
    experiment = simulated.experiment(13, one_arm, *grid)
    (analysed,) = simulated.analyse(tmp_path, [simulated.simulate(experiment, one_arm)])
    (row,) = (row for row in analysed["tail"] if row["loss"] == "0.3%")
    true_ms = simulated.truth(one_arm["x25519"], experiment.networks[0].link)["mean"]
    assert float(row["restricted_mean_ms"]) < 0.95 * true_ms
    assert true_ms < float(row["restricted_mean_high_ms"]) < 2 * true_ms


def test_the_verdict_has_one_row_for_each_cell_and_statistic(found):
    rows = [(row["group"], row["loss"], row["statistic"]) for row in found[0]["verdict"]]
    assert len(rows) == len(set(rows)) == 2 * 4 * 8
    shares = {"stall", "much_longer", "slower_than_1100ms"}
    assert {row[2] for row in rows} == {*simulated.QUANTILES, "mean", *shares}


@pytest.mark.parametrize("name", ["with_slower_samples", "without_a_pattern"])
def test_an_arm_whose_patterns_cannot_be_trusted_falls_back_to_its_samples(found, name):
    assert simulated.check_failed(found[name]) == (name == "with_slower_samples")
    assert methods(found[name]["verdict"]) == {("x448", "patterns"), ("bikel1", "samples")}
    assert methods(found[name]["tail"]) - methods(found[name]["verdict"]) == {
        ("x25519", "patterns")
    }


def test_samples_whose_losses_were_recorded_count_beside_the_patterns(found):
    alone, joined = (
        next(row for row in found[name]["tail"] if row["group"] == "x448")
        for name in ("without_recorded_losses", "with_marked_samples")
    )
    assert int(alone["trials"]) == 300 == int(joined["trials"]) - 100
    assert float(joined["median_ms"]) == 2.8 != float(alone["median_ms"])
    assert float(joined["stall_pct"]) == pytest.approx(float(alone["stall_pct"]), rel=0.1)


def test_a_loss_free_cell_with_few_samples_has_its_p95_from_all_loss_free_trials(found):
    rows = [row for row in found["loss-free"]["tail"] if row["loss"] == "0%"]
    assert [row["method"] for row in rows] == ["patterns"] * 3
    for row in rows:
        assert 2.8 < float(row["p95_low_ms"]) <= float(row["p95_high_ms"]) < 3
        assert float(row["much_longer_pct"]) == 0 < float(row["much_longer_high_pct"])


def test_batches_are_pooled_and_two_arms_are_compared_on_those_that_both_ran(found):
    pooled, first = found["with_a_further_batch"], found["without_a_pattern"]
    assert [int(row["trials"]) for row in pooled["tail"]] == [1300, 400, 1300]
    twins = [[r for r in each["verdict"] if r["group"] == "x448"] for each in (pooled, first)]
    assert [r["added_ms"] for r in twins[0]] == [r["added_ms"] for r in twins[1]]
    link = simulated.experiment(1, PROTOCOLS, *SMALL).networks[0].link
    true_ms = simulated.truth(PROTOCOLS["x25519"], link)["mean"]
    assert float(pooled["tail"][0]["restricted_mean_ms"]) == pytest.approx(true_ms, rel=0.05)
