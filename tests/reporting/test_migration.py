"""The built-in migration for a user's own chain, as a team would run it in CI."""

import json

import pytest

from certificates import MIDDLE, certificate_pem, issue
from runs import pqshake, settings

# This leaf has no timestamps, so it takes many names to overflow the window with ML-DSA.
NAMES_BYTES = 4000


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("migration")
    leaf = issue("www.shop.test", MIDDLE, padding_bytes=NAMES_BYTES)
    (folder / "fullchain.pem").write_bytes(certificate_pem(leaf, MIDDLE))
    small = ("samples=6", "patterns=0", "cpu_rounds=1", "network.preset=broadband")
    options = settings("certificate=fullchain.pem", "budget.round_trips=0", *small)
    return folder, pqshake("run", "migration", *options, "--out", "out", "--json", cwd=folder)


def test_a_chain_without_its_key_gets_the_whole_answer_and_is_called_a_model(guarded):
    document = json.loads(guarded[1].stdout)
    mix = {row["label"]: row for row in document["mix"]}
    assert mix["today"]["flight_bytes"] > NAMES_BYTES
    extra = {label for label, row in mix.items() if row["extra_round_trip_pct"] == 100}
    assert extra == {label for label, row in mix.items() if row["spare_bytes"] < 0}
    assert "ML-DSA throughout" in extra
    answer = " ".join(line["text"] for line in document["answer"])
    assert "bytes too many for the initial congestion window" in answer
    assert "aising initcwnd to 20 removes" in answer
    assert "cheapest fully post-quantum handshake" in answer
    assert "Merkle standalone model (Merkle certificates)" in answer
    assert "fullchain.pem is modelled" in answer
    assert len(document["headroom"]) == len(mix) == 10


def test_a_budget_that_is_not_met_gives_status_3_even_without_a_report(guarded):
    folder, done = guarded
    assert done.returncode == 3, done.stderr
    over = {row["label"] for row in json.loads(done.stdout)["budget"] if row["outcome"] == "over"}
    assert "ML-DSA throughout" in over
    assert "ML-DSA leaf only" not in over
    again = pqshake("resume", "out", "--no-report", cwd=folder)
    assert again.returncode == 3, again.stderr
    assert "within the budget" in again.stderr
