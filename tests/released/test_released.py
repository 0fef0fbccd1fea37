"""Results of each release keep opening. Each folder here holds those of one release."""

import json
import shutil
from pathlib import Path

import pytest

from pqshake import api, software
from pqshake.commands._main import cli
from pqshake.common import machine
from pqshake.engine import replay
from pqshake.model import keys_page, settings
from pqshake.model.causes import Kind
from pqshake.model.experiment import load, restore

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/tables.json"))
IDENTITY = ("trial", "block", "repeat", "seed", "role", "group", "loss", "solo_of")


STORED = [
    (each, kind) for each in RELEASES for kind in json.loads((each / "tables.json").read_text())
]


@pytest.mark.parametrize(("release", "kind"), STORED, ids=lambda each: Path(each).name)
def test_stored_results_are_reported_whole_with_every_column_of_their_tables(
    release, kind, tmp_path
):
    stored, report = api.open(release / kind), api.Results(tmp_path)
    api.report(stored, out=tmp_path)
    for table, columns in json.loads((release / "tables.json").read_text())[kind].items():
        assert set(columns) <= set(report.table(table)[0]), table
    assert sum(row["n"] for row in report.table("summary")) == sum(stored.statuses().values())


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_an_interrupted_run_is_finished_with_the_same_trials_and_can_be_explained(
    release, tmp_path
):
    resumed = api.open(shutil.copytree(release / "interrupted", tmp_path / "resumed"))
    before = resumed.trials()
    # Only the same machine and builds may go on with a run.
    run = json.loads((resumed.path / "run.json").read_text())
    run |= {"host": machine.describe(), "stack": software.ensure(["tls", "testbed"]).provenance()}
    (resumed.path / "run.json").write_text(json.dumps(run))
    api.run(release / "experiment.toml", out=resumed.path, report=False)

    def planned(results):
        rows = (row for row in results.trials() if row["role"] != "warmup")
        return sorted([row[key] for key in IDENTITY] for row in rows)

    assert [
        {key: row[key] for key in before[0]} for row in resumed.trials()[: len(before)]
    ] == before
    assert planned(resumed) == planned(api.open(release / "finished"))
    lossy = next(row for row in before if row["role"] == "sample" and row["drops_down"])
    assert any(each.arrived_ms is None for each in api.explain(resumed, lossy["trial"]).packets)


@pytest.mark.parametrize("name", ["a8be9ab/finished", "4cabf24/finished", "4cabf24/extended"])
def test_stored_trials_keep_their_place_in_the_plan_and_their_causes_get_a_kind(name):
    stored = api.open(Path(__file__).parent / name)
    rows = [row for row in stored.trials() if row["role"] == "sample"]
    for row in rows[::23]:
        experiment, trial, _ = replay.find_trial(stored.path, row["trial"])
        cell = experiment.cells[trial.cell]
        assert (cell.arm.group, cell.network.link.up.loss.text) == (row["group"], row["loss"])
    kinds = {row["cause_kind"] for row in rows if row["cause"]}
    assert kinds - {"unknown"} and kinds <= set(Kind)


def test_a_stored_run_keeps_the_meaning_that_its_preset_had():
    stored = api.open(Path(__file__).parent / "4cabf24/extended")
    (network,) = restore(stored.record).networks
    assert (network.link.preset, network.link.up.loss.text) == ("bursty", "gemodel 0.5% 24.5%")
    (today,) = load("loss", {"network.preset": "bursty"}).networks
    assert today.link.up.loss.outages


def test_every_documented_flag_key_and_experiment_is_still_there():
    shown = json.loads((Path(__file__).parent / "interface.json").read_text())
    for name, flags in shown["flags"].items():
        assert set(flags) <= {f for each in cli.get_command(None, name).params for f in each.opts}
    assert set(shown["keys"]) <= {entry.name for entry in keys_page.entries()}
    assert set(shown["experiments"]) <= set(settings.built_in())
