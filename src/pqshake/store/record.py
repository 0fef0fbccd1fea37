"""A run's `run.json`: how it starts, how it grows, and whether it can be resumed."""

import hashlib
import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

from pqshake import __version__
from pqshake.common import machine
from pqshake.common.errors import InputError
from pqshake.model.arm import Arm
from pqshake.model.design import Design
from pqshake.model.experiment import Experiment
from pqshake.model.factors import flatten
from pqshake.model.network.link import Link
from pqshake.model.network.model import Network
from pqshake.software import Installation
from pqshake.store import results
from pqshake.store.schema import Columns, Facts, RunDesign, RunRecord, as_record

_PLAN_ENTRIES = ("blocks", "lanes", "planned_trials", "solos", "pattern_sets")


def new_record(experiment: Experiment, installed: Installation, **design: object) -> RunRecord:
    """Return the record of a run that has not begun. `design` adds to that entry."""
    return as_record(
        {
            "source": "run",
            "name": experiment.name,
            "title": experiment.options.title,
            "description": experiment.options.description,
            "pqshake_version": __version__,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "complete": False,
            "experiment": experiment.resolved,
            "fingerprint": fingerprint(experiment),
            "design": Design(experiment).describe() | design,
            "host": machine.describe(),
            "stack": installed.provenance(),
            "warnings": [],
            "notes": Design(experiment).notes,
            **(
                {"earlier_presets": experiment.earlier_presets}
                if experiment.earlier_presets
                else {}
            ),
        }
    )


def read(directory: Path) -> RunRecord:
    """Return the record of a results directory, or raise InputError."""
    try:
        return as_record(results.read_run(directory))
    except ValueError as error:
        path = directory / results.RUN_FILE
        raise InputError(f"{path} is not as pqshake wrote it ({error}); restore it") from error


def fingerprint(experiment: Experiment) -> str:
    """Digest all that decides the trials, however it was spelt, and the files that it names.

    Defaults are left out, so that a new factor does not change the digest of a stored run.
    """
    options = experiment.options
    digest = hashlib.sha256()

    def add(*facts: object) -> None:
        digest.update(json.dumps(facts, sort_keys=True).encode())

    add(
        options.seed, options.deadline, options.ramp, str(options.target), experiment.baseline_cells
    )
    if options.patterns:
        add(options.patterns)
    if options.pattern_loss:
        add(options.pattern_loss)
    places = {network: place for place, network in enumerate(experiment.networks)}
    arms = {
        arm: _unusual(arm.columns() | {"hello": arm.hello}, Arm().columns())
        for arm in experiment.arms
    }
    for cell in experiment.cells:
        add(arms[cell.arm], places[cell.network])
    for network in places:
        layout = network.layout
        add(_unusual(network.columns(), Network.of({}).columns()), experiment.samples_of(network))
        add(layout.backend, sorted(layout.routes.items()))
        for link in network.links(layout):
            traces = [side.trace and side.trace.sha256 for side in (link.up, link.down)]
            add(_unusual(link.columns(), Link().columns()), traces)
    return digest.hexdigest()


def _unusual(columns: Mapping[str, object], usual: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in columns.items() if value != usual.get(key)}


def merge(record: RunRecord, facts: Facts) -> None:
    """Add what one job learnt to the record, which may hold that of other jobs.

    Each arm keeps its first costs, and the noise covers every job. Other lists grow, tables are
    updated, and plain values are replaced.
    """
    entries = cast(dict[str, Any], record)
    for key, value in facts.items():
        if key == "noise":
            record["noise"] = _noise_of_both(record.get("noise", {}), facts["noise"])
        elif key == "noise_s":
            record["noise_s"] = round(record.get("noise_s", 0) + facts["noise_s"], 3)
        elif key == "costs":
            factors = record.get("design", {}).get("arm_factors", [])
            record["costs"] = _first_of_each([*record.get("costs", []), *facts["costs"]], factors)
        elif isinstance(value, list):
            known = entries.setdefault(key, [])
            known += [each for each in value if each not in known]
        elif isinstance(value, dict):
            entries.setdefault(key, {}).update(value)
        else:
            entries[key] = value


def _noise_of_both(one: Mapping[str, float], other: Mapping[str, float]) -> dict[str, float]:
    """Counts add up. A share or a lateness is the worse, so a quiet job cannot hide a busy one."""
    both = {key: (one.get(key, 0), other.get(key, 0)) for key in {**one, **other}}
    return {
        key: max(pair) if key.endswith(("_pct", "_max_ms")) else sum(pair)
        for key, pair in both.items()
    }


def _first_of_each(costs: Sequence[Columns], factors: Sequence[str]) -> list[Columns]:
    by_arm: dict[str, Columns] = {}
    for entry in costs:
        by_arm.setdefault(str([entry.get(key) for key in factors] or entry), entry)
    return list(by_arm.values())


def redesign(record: RunRecord, design: Design, own: RunDesign) -> None:
    """Describe a changed experiment. The entries of the plan stay, and `own` goes on top."""
    plan = {key: value for key, value in record["design"].items() if key in _PLAN_ENTRIES}
    record["design"] = as_record({**record, "design": design.describe() | plan | own})["design"]
    for entry in record.get("costs", ()):
        entry |= {key: design.defaults[key] for key in design.arm_columns if key not in entry}
    for entry in record.get("slices", ()):
        entry |= {key: value for key, value in design.defaults.items() if key not in entry}


def continued(directory: Path, fresh: RunRecord, *, extends: bool = False) -> RunRecord:
    """Return the record to go on with: the directory's own if it is the same run, else refuse.

    The machine and the code matter only if rows are still to come.
    """
    if not (directory / results.RUN_FILE).exists():
        results.refuse_occupied(directory)
        return fresh
    stored = read(directory)
    if stored.get("fingerprint") != fresh["fingerprint"]:
        written = _compare(flatten(stored.get("experiment", {})), flatten(fresh["experiment"]))
        raise InputError(
            f"{directory} holds a different run; choose another --out, or go on with it by"
            " `pqshake resume`. The differences:\n  "
            + "\n  ".join(written or ["a preset, topology, trace or certificate has changed"])
        )
    if (extends or not stored["complete"]) and (changed := list(_changes(stored, fresh))):
        raise InputError(
            f"{directory} holds a different run, whose rows came from another machine or other"
            f" code; to measure it again, use `pqshake run {shlex.quote(str(directory))}`."
            " The differences:\n  " + "\n  ".join(changed)
        )
    return stored


def _compare(there: Mapping[str, Any], here: Mapping[str, Any]) -> list[str]:
    return [
        f"{key}: {there.get(key, 'not set')} there, {here.get(key, 'not set')} here"
        for key in dict.fromkeys([*there, *here])
        if there.get(key) != here.get(key)
    ]


def stack_differences(there: Mapping[str, Any], here: Mapping[str, Any]) -> list[str]:
    """Compare two `stack` entries."""

    def builds(components: Mapping[str, Any]) -> dict[str, str]:
        return {
            name: f"{built.get('version')} (recipe {built.get('recipe')})"
            for name, built in components.items()
        }

    return _compare(builds(there), builds(here))


def _changes(stored: Mapping[str, Any], fresh: Mapping[str, Any]) -> Iterator[str]:
    def setting(run: Mapping[str, Any]) -> dict[str, Any]:
        host = {f"host {key}": run.get("host", {}).get(key) for key in ("name", "cpu")}
        return host | {"lanes": run.get("design", {}).get("lanes")}

    yield from _compare(setting(stored), setting(fresh))
    yield from stack_differences(stored.get("stack", {}), fresh["stack"])
    for name, digest in stored.get("programs", {}).items():
        if fresh.get("programs", {}).get(name, digest) != digest:
            yield f"{name} has changed"
