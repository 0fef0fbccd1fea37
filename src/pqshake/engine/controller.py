"""The controller: takes a plan to a results directory, through a provider, one job at a time."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pqshake.common import console
from pqshake.common.errors import RunError
from pqshake.drivers.programs.code import digests
from pqshake.engine import stored
from pqshake.engine.job import Job
from pqshake.engine.ledger import Ledger
from pqshake.engine.progress import RunProgress
from pqshake.engine.providers import Provider, provider_for
from pqshake.model.design import Design
from pqshake.model.experiment import Experiment
from pqshake.model.network.model import Network
from pqshake.planning import patterns
from pqshake.planning.plan import Plan
from pqshake.software import Installation
from pqshake.store import inputs, record, report_files, results, upgrade
from pqshake.store.capture import CAPTURE_FILE, KEYS_FILE, Draft, trials_in
from pqshake.store.results import Row, TrialLog
from pqshake.store.schema import RunRecord
from pqshake.testbed.bed import by_testbed


def needs(experiment: Experiment) -> set[str]:
    """Return what must be installed to run an experiment."""
    return provider_for(experiment).needs(experiment)


@dataclass(frozen=True)
class Recorder:
    """A run under way: it makes jobs for what is left, and takes what they emit."""

    plan: Plan
    installed: Installation
    directory: Path
    run: RunRecord
    log: TrialLog
    ledger: Ledger
    progress: RunProgress
    on_row: Callable[[Row], None] | None
    provider: Provider

    def job(
        self, networks: Sequence[Network], blocks: Container[int], capture: Draft | None = None
    ) -> Job:
        """Return the job for those trials of some networks and blocks that have no row yet."""
        return Job(
            experiment=self.plan.experiment,
            networks=networks,
            blocks=blocks,
            installed=self.installed,
            lanes=self.plan.lanes,
            done=bytes(self.ledger.done),
            written_off=self.ledger.written_off(),
            slices=list(self.run.get("slices", ())),
            first_warmup_id=self.ledger.next_warmup_id,
            earlier_s=self.run.get("wall_s", 0),
            capture=capture,
            stored_plan=self.plan,
        )

    def take(self, kind: str, value: Any) -> None:
        """Store one event of a job; `events.Emit` has their types."""
        if kind == "row":
            self.log.append(value)
            self.ledger.note(value)
            if self.on_row:
                self.on_row(value)
        elif kind == "facts":
            for note in value.get("notes", ()):
                console.say(note)
            for warning in value.get("warnings", ()):
                console.warn(warning["message"])
            record.merge(self.run, value)
            results.write_run(self.directory, self.run)
        self.progress.advance(value if kind == "skipped" else 0)


def on_this_machine(recorder: Recorder, *, capture: bool = False) -> None:
    """Run all that is left here, one testbed after another."""
    directory, plan = recorder.directory, recorder.plan
    draft = Draft.within(directory)

    def keep_draft() -> None:
        with results.writing(directory):
            draft.append_to(directory / CAPTURE_FILE, directory / KEYS_FILE)

    keep_draft()  # of a run that was killed
    capture |= (directory / CAPTURE_FILE).exists()  # a resumed run goes on capturing
    if capture and recorder.ledger.statuses:
        _warn_of_uncaptured_trials(recorder)
    for networks in by_testbed(plan.experiment.networks):
        job = recorder.job(networks, plan.block_numbers, draft if capture else None)
        try:
            if job.cells:
                recorder.provider.perform(job, recorder.take)
        finally:
            keep_draft()


def _warn_of_uncaptured_trials(recorder: Recorder) -> None:
    captured = trials_in(recorder.directory / CAPTURE_FILE)
    rows = results.read_rows(recorder.directory)
    made = [row for row in rows if row["role"] != "warmup" and row["status"] != "unsupported"]
    if missing := sum(int(row["trial"]) not in captured for row in made):
        message = (
            f"{CAPTURE_FILE} has no labelled packets of {missing:,} of the {len(made):,} trials"
            " that were made before the run was resumed. For a whole capture, run with --capture"
            " and a new --out."
        )
        recorder.take("facts", {"warnings": [{"check": "capture", "message": message}]})


def new_record(plan: Plan, installed: Installation, provider: Provider) -> RunRecord:
    """Return the record with which a run of a plan begins."""
    design = {"blocks": plan.blocks, "lanes": plan.lanes, "planned_trials": plan.size}
    more = {"solos": plan.solo_ids, **plan.pattern_design(), **provider.design(plan.experiment)}
    fresh = record.new_record(plan.experiment, installed, **design, **more)
    fresh["programs"] = digests(plan.experiment.arms)
    fresh["notes"] += patterns.notes(plan.experiment)
    return fresh


def record_to_go_on_with(
    plan: Plan,
    installed: Installation,
    directory: Path,
    provider: Provider,
    *,
    extends: bool = False,
) -> RunRecord:
    """Return a directory's record if it is of the same run, or a new one. Nothing is written."""
    run = record.continued(directory, new_record(plan, installed, provider), extends=extends)
    if "solos" not in run["design"]:
        rows = results.read_rows(directory) if (directory / results.TRIALS_FILE).exists() else ()
        run["design"]["solos"] = upgrade.solos(plan, run["design"].get("planned_trials", 0), rows)
    return run


def measure(
    plan: Plan,
    installed: Installation,
    directory: Path,
    work: Callable[[Recorder], None] = on_this_machine,
    on_row: Callable[[Row], None] | None = None,
    provider: Provider | None = None,
) -> None:
    """Have `work` run every trial of a plan that has no row in the directory yet."""
    experiment = plan.experiment
    provider = provider or provider_for(experiment)
    record_to_go_on_with(
        plan, installed, directory, provider
    )  # a refusal must leave nothing behind
    with TrialLog(directory) as log:
        run = record_to_go_on_with(plan, installed, directory, provider)
        planned = {"solos": plan.solo_ids, **plan.pattern_design()}
        if "extensions" in run or any(run["design"].get(k) != v for k, v in planned.items()):
            plan = stored.plan_of(run, experiment)
        design = Design(experiment)
        factors = [*design.arm_columns, *design.network_columns]
        log.begin(design.columns, () if "extensions" in run else factors)
        ledger = Ledger.read(plan, directory)
        if run["complete"]:
            console.say(f"{directory} is already complete.")
        else:
            if not (directory / results.RUN_FILE).exists():
                inputs.store(directory, experiment.resolved)
            report_files.remove(directory)
            log.widen(design.columns, design.defaults)
            record.redesign(run, design, provider.design(experiment))
            results.write_run(directory, run)
            if ledger.statuses:
                console.say(f"Resuming after {ledger.statuses.total():,} of {plan.size:,} trials.")
                record.merge(run, {"notes": ["The run was interrupted and resumed."]})
                run["wall_s"] = max(run.get("wall_s", 0), round(ledger.last_start_s, 3))
            with RunProgress(plan, ledger.statuses) as progress:
                work(
                    Recorder(
                        plan, installed, directory, run, log, ledger, progress, on_row, provider
                    )
                )
            report_files.remove(directory)  # one that was made in mid-run
            results.write_run(directory, {**run, "complete": True})
    if ledger.statuses.keys() == {"unsupported"}:
        raise nothing_works(ledger.unsupported.values())


def nothing_works(reasons: Iterable[str]) -> RunError:
    """Return the error of an experiment in which every cell is unsupported."""
    some = "; ".join(list(dict.fromkeys(reasons))[:3])
    return RunError(f"nothing in this experiment can work here: {some}")
