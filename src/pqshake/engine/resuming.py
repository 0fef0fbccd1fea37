"""Going on with a stored run: finishing it, and extending it."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from pqshake import software
from pqshake.common import console
from pqshake.common.errors import InputError
from pqshake.engine import controller, launch, stored
from pqshake.engine.launch import Forecast, Request
from pqshake.engine.ledger import Ledger
from pqshake.model.design import Design
from pqshake.model.experiment import restore
from pqshake.model.settings import Overrides
from pqshake.planning import extension
from pqshake.planning.plan import Plan
from pqshake.store import inputs, record, report_files, results
from pqshake.store.results import TrialLog
from pqshake.store.schema import Extension, RunRecord


class Resumption:
    """A stored run, and the experiment that it is to become. Making one checks that it can."""

    def __init__(
        self,
        directory: Path,
        overrides: Overrides = (),
        *,
        report: bool = True,
        metrics: str | None = None,
        cluster: str | None = None,
    ) -> None:
        run = record.read(directory)
        if run["source"] != "run":
            raise InputError(f"{directory} was read from other files; only a run can be resumed")
        self._directory, self._is_complete = directory, run["complete"]
        self._begun = Request(
            stored.experiment_of(run),
            out=directory,
            lanes=run["design"].get("lanes") or 1,
            report=report,
            metrics=metrics,
            cluster=cluster,
        )
        self._wanted = replace(self._begun, experiment=restore(run, overrides))
        self._changes = extension.changes(self._begun.experiment, self._wanted.experiment)
        self._in_full = extension.cells_in_full(self._begun.experiment, self._wanted.experiment)

    def _extension(self, run: RunRecord) -> Plan:
        earlier = stored.plan_of(run, self._begun.experiment)
        first_id = Ledger.read(earlier, self._directory).next_warmup_id
        return extension.extended(earlier, self._wanted.experiment, self._in_full, first_id)

    def dry_run(self) -> Forecast:
        """Refuse what `start` refuses, and otherwise describe the last part that it would run."""
        launch.dry_run(replace(self._wanted, out=None))
        forecast = launch.dry_run(self._begun)
        if not self._changes:
            return forecast
        launch.check_same_run(self._begun, self._directory, extends=True)
        return launch.forecast(self._wanted, self._extension(record.read(self._directory)))

    def start(self) -> Path:
        """Finish the stored run, and then measure what the overrides add."""
        is_changed = self._wanted.experiment.resolved != self._begun.experiment.resolved
        if is_changed:
            self.dry_run()
        if not (is_changed and self._is_complete):
            launch.start(self._begun)
        if is_changed:
            self._rewrite_record()
        if self._changes:
            console.say(f"Extending the run: {', '.join(self._changes)}.")
            launch.start(self._wanted)
        return self._directory

    def _rewrite_record(self) -> None:
        """Make the record that of the wanted experiment. Any new trials are then still to do."""
        begun, wanted = self._begun, self._wanted
        with TrialLog(self._directory):
            if self._changes:
                built = software.ensure(begun.provider.needs(begun.experiment))
                run = controller.record_to_go_on_with(
                    begun.plan, built, self._directory, begun.provider, extends=True
                )
                self._add_extension(run)
            else:
                run = record.read(self._directory)
            run["title"] = wanted.experiment.options.title
            run["description"] = wanted.experiment.options.description
            run["experiment"] = dict(wanted.experiment.resolved)
            run["fingerprint"] = record.fingerprint(wanted.experiment)
            record.redesign(
                run, Design(wanted.experiment), wanted.provider.design(wanted.experiment)
            )
            report_files.remove(self._directory)
            inputs.store(self._directory, wanted.experiment.resolved)
            results.write_run(self._directory, run)

    def _add_extension(self, run: RunRecord) -> None:
        plan, provider = self._extension(run), self._wanted.provider
        fresh = controller.new_record(
            plan, software.ensure(provider.needs(plan.experiment)), provider
        )
        added = Extension(
            started=datetime.now(UTC).isoformat(timespec="seconds"),
            changes=self._changes,
            first_block=plan.block_numbers.start,
            first_trial=plan.first_id,
            solos=plan.solo_ids,
            cells_in_full=self._in_full,
            earlier=run["experiment"],
            earlier_stack=run["stack"],
        )
        run["extensions"] = [*run.get("extensions", []), added]
        run["complete"] = False
        run["stack"], run["programs"] = fresh["stack"], fresh["programs"]
        design = run["design"]
        design["blocks"] = plan.block_numbers[-1]
        design["planned_trials"] += plan.size
        if sets := fresh["design"].get("pattern_sets"):
            design["pattern_sets"] = [*design.get("pattern_sets", []), *sets]
        record.merge(run, {"notes": fresh["notes"]})
