"""Running one stored trial again, alone, from its seed."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from pqshake.common.errors import InputError, RunError
from pqshake.diagnosis.expectation import Expectation, Finding
from pqshake.diagnosis.timeline import Evidence
from pqshake.engine import diagnosing, stored, warmup
from pqshake.engine.attempts import TrialRunner
from pqshake.engine.session import start_drivers
from pqshake.model.design import Design
from pqshake.model.experiment import Cell, Experiment
from pqshake.planning.plan import Trial
from pqshake.software import Installation
from pqshake.store import record, results
from pqshake.store.capture import Draft
from pqshake.store.results import Row, cell_text
from pqshake.testbed.bed import open_testbed

# A replay's time differs from the original's if it is off by more than both of these.
_TIME_SHARE, _TIME_MS = 0.25, 5.0
_MOST_REPLAYS = 3


@dataclass(frozen=True)
class Replayed:
    """What the replay showed."""

    row: Row
    evidence: Evidence
    expected: Expectation
    finding: Finding | None
    capture: bytes  # pcapng, with its secrets


@dataclass(frozen=True)
class Replay:
    """The sandbox's job."""

    experiment: Experiment
    trial: Trial
    original: Mapping[str, str]  # its row
    installed: Installation

    async def __call__(self, work: Path, emit: Callable[[str, Replayed], None]) -> None:
        """Emit "replayed" with the result."""
        cell = self.experiment.cells[self.trial.cell]
        deadline_ms, draft = self.experiment.options.deadline, Draft.within(work)

        async def replay() -> Replayed:
            drivers, unsupported = await start_drivers(
                bed, self.installed, [cell.arm], 1, deadline_ms, draft.keys
            )
            runner = TrialRunner(bed, drivers, Design(self.experiment), time.monotonic_ns())
            clean = Cell(cell.arm, cell.network.cleaned())
            cost = unsupported.get(cell.arm) or await warmup.warm_up(
                runner, clean, count(self.trial.id + 1), lambda *_: None
            )
            if isinstance(cost, str):
                raise RunError(f"the trial's arm does not work here: {cost}")
            # The seed loses packets by their place, and two that leave together can swap places.
            had_drops = {self.original["drops_up"], self.original["drops_down"]} != {"0"}
            for _ in range(_MOST_REPLAYS if had_drops else 1):
                draft.packets.unlink(missing_ok=True)
                await bed.links.capture(draft.packets)
                result = await runner.attempt(self.trial, cell, deadline_ms, private=True)
                await bed.links.capture(None)
                row = await runner.row(result, cost)
                if self.original.get("cause_kind", "") == cell_text(row.get("cause_kind")):
                    break
            draft.append_to(work / "replay.pcapng")
            diagnoser = diagnosing.Diagnoser(cell, self.trial.client, self.trial.server, cost)
            seen = diagnosing.evidence(result.outcome, result.wire, cell.arm.protocol)
            expected, finding = diagnoser.diagnose(result.outcome, seen, self.trial.pattern)
            return Replayed(row, seen, expected, finding, (work / "replay.pcapng").read_bytes())

        async with open_testbed([cell.network], self.installed, work) as bed:
            emit("replayed", await bed.processes.guard(replay()))


def find_trial(directory: Path, number: int) -> tuple[Experiment, Trial, dict[str, str]]:
    """Return a stored trial's experiment, its place in the plan and its row."""
    run = record.read(directory)
    if run["source"] != "run" or not run["design"].get("paired"):
        raise InputError(
            f"{directory} has no seeded trials to replay: it was imported, or its trials shared"
            " their links. For those, run with --capture."
        )
    rows = results.read_rows(directory)
    row = next((row for row in rows if row.get("trial") == str(number)), None)
    if row is None:
        raise InputError(f"{directory} has no trial {number}; take one from its trials.csv")
    if row["role"] == "warmup" or row["status"] == "unsupported":
        what = "a warm-up" if row["role"] == "warmup" else f"unsupported ({row['error']})"
        raise InputError(f"trial {number} is {what}; choose a sample that ran")
    plan = stored.plan_of(run, stored.experiment_of(run))
    if plan.experiment.is_local:
        raise InputError("its trials sent no packets, so there is nothing to replay")
    while plan.earlier and number < plan.first_id:
        plan = plan.earlier
    planned = int(row["solo_of"] or number)
    block = plan.block(int(row["block"])) if int(row["block"]) in plan.block_numbers else []
    trial = next((trial for trial in block if trial.id == planned), None)
    if trial is None or str(trial.seed) != row["seed"]:
        raise InputError(f"trial {number} does not match the plan in run.json; was either edited?")
    return plan.experiment, trial, row


def differences(original: Mapping[str, str], replayed: Row) -> list[str]:
    """Return the ways in which a replay is not the original trial."""
    compared = ("status", "drops_up", "drops_down", "cause_kind")
    keys = [key for key in compared if original.get(key, "") != cell_text(replayed.get(key))]
    if original["total_ms"] and replayed.get("total_ms"):
        was, now = float(original["total_ms"]), float(str(replayed["total_ms"]))
        keys += ["total_ms"] if abs(now - was) > max(_TIME_MS, _TIME_SHARE * min(was, now)) else []
    values = ((key, original.get(key), cell_text(replayed.get(key))) for key in keys)
    return [f"{key} was {old or 'empty'}, now {new or 'empty'}" for key, old, new in values]
