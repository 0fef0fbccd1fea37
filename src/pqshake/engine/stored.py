"""The plan of a stored run, as its record gives it."""

from itertools import chain
from pathlib import Path

from pqshake.common.errors import InputError
from pqshake.model.experiment import Experiment, restore
from pqshake.planning import extension
from pqshake.planning.plan import Part, Plan
from pqshake.store import record, results
from pqshake.store.schema import RunRecord


def experiment_of(run: RunRecord) -> Experiment:
    """Return a run's experiment, if the files that it names are as they were."""
    experiment = restore(run)
    if record.fingerprint(experiment) != run.get("fingerprint"):
        raise InputError(
            "a topology, trace or certificate file has changed since the run; put it back first"
        )
    return experiment


def plan_of(run: RunRecord, experiment: Experiment) -> Plan:
    """Return the plan of a run's last part. Its `earlier` leads to the parts before."""
    extensions = run.get("extensions", [])
    first, *later = (
        *(restore({"name": run["name"], "experiment": each["earlier"]}) for each in extensions),
        experiment,
    )
    design = run["design"]
    sets = design.get("pattern_sets", ())
    plan = Plan(first, design.get("lanes") or 1, Part(solos=design.get("solos"), stored_sets=sets))
    for each, extended_to in zip(extensions, later, strict=True):
        plan = extension.extended(plan, extended_to, each["first_trial"], each["solos"], sets)
    return plan


def missing_solos(run: RunRecord, plan: Plan, directory: Path) -> list[int]:
    """Choose the solos of a record that does not list them: as many, and those that ran."""
    first = plan.size - plan.count("solo") + 1
    rows = results.read_rows(directory) if (directory / results.TRIALS_FILE).exists() else ()
    ran = {row["trial"]: int(row["solo_of"]) for row in rows if row.get("solo_of", "").isdigit()}
    samples = (t.id for n in plan.block_numbers for t in plan.block(n) if t.role == "sample")
    others = (each for each in chain(plan.solo_ids, samples) if each not in ran.values())
    ids = range(first, run["design"].get("planned_trials", 0) + 1)
    return [ran.get(str(id_)) or next(others) for id_ in ids]
