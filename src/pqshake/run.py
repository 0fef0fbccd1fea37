"""The controller: takes an experiment to a results directory, through one sandbox at a time."""

import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from pqshake import console, record, results
from pqshake.design import Design
from pqshake.drivers import driver_for
from pqshake.errors import InputError, RunError
from pqshake.experiment import Experiment
from pqshake.plan import Plan
from pqshake.results import Row, TrialLog
from pqshake.scheduler.session import Job
from pqshake.stack import Stack
from pqshake.testbed.bed import by_testbed
from pqshake.testbed.sandbox import sandboxed

_PLAIN_PROGRESS_S = 30


def needs(experiment: Experiment) -> set[str]:
    """Return what must be installed to run an experiment."""
    each = (arm.needs() | driver_for(arm.protocol).needs(arm) for arm in experiment.arms)
    return {"tls", "testbed"}.union(*each)


class Ledger:
    """Which planned trials have their row."""

    def __init__(self, size: int) -> None:
        self.done = bytearray(size + 1)
        self.next_warmup_id = size + 1
        self.statuses: Counter[str] = Counter()
        self.unsupported: dict[int, str] = {}
        self.last_start_s = 0.0

    def note(self, row: Row) -> None:
        """Count a row, new or read back."""
        trial = int(str(row["trial"]))
        self.last_start_s = max(self.last_start_s, float(str(row.get("start_s") or 0)))
        if row["role"] == "warmup":
            self.next_warmup_id = max(self.next_warmup_id, trial + 1)
            return
        self.done[trial] = 1
        self.statuses[str(row["status"])] += 1
        if row["status"] == "unsupported":
            self.unsupported[trial] = str(row["error"])

    def written_off(self, plan: Plan) -> frozenset[int]:
        """Return the cells that have their `unsupported` row."""
        blocks = range(1, plan.blocks + 1) if self.unsupported else ()
        return frozenset(t.cell for n in blocks for t in plan.block(n) if t.id in self.unsupported)


def measure(
    plan: Plan, stack: Stack, directory: Path, on_row: Callable[[Row], None] | None = None
) -> None:
    """Run every trial of a plan that has no row in the directory yet."""
    experiment = plan.experiment
    fresh = record.new_record(
        experiment, stack, blocks=plan.blocks, lanes=plan.lanes, planned_trials=plan.size
    )
    record.continued(directory, fresh)  # so that a refusal leaves nothing behind
    with TrialLog(directory) as log:
        run = record.continued(directory, fresh)
        results.write_run(directory, run)
        log.begin(Design(experiment).columns)
        ledger = _read_ledger(plan, directory)
        if run["complete"]:
            console.say(f"{directory} is already complete.")
        else:
            if ledger.statuses:
                console.say(f"Resuming after {ledger.statuses.total():,} of {plan.size:,} trials.")
                record.add_facts(run, {"notes": ["The run was interrupted and resumed."]})
                run["wall_s"] = max(run.get("wall_s", 0), round(ledger.last_start_s, 3))
            with (
                _progress(experiment.name, plan.size, ledger) as advance,
                closing(_events(plan, stack, ledger, run)) as events,
            ):
                for kind, value in events:
                    if kind == "facts":
                        _take_facts(run, value)
                        results.write_run(directory, run)
                    elif kind == "row":
                        log.append(value)
                        ledger.note(value)
                        if on_row:
                            on_row(value)
                    advance(value if kind == "skipped" else 0)
            results.write_run(directory, run | {"complete": True})
    if ledger.statuses.keys() == {"unsupported"}:
        reasons = "; ".join(list(dict.fromkeys(ledger.unsupported.values()))[:3])
        raise RunError(f"nothing in this experiment can work here: {reasons}")


def _read_ledger(plan: Plan, directory: Path) -> Ledger:
    ledger = Ledger(plan.size)
    for line, row in enumerate(results.read_rows(directory), 2):
        try:
            ledger.note(row)
        except (ValueError, IndexError):
            raise InputError(
                f"line {line} of {directory / results.TRIALS_FILE} is no trial of this run;"
                " remove that line to resume"
            ) from None
    return ledger


def _events(
    plan: Plan, stack: Stack, ledger: Ledger, run: dict[str, Any]
) -> Generator[tuple[str, Any], None, None]:
    for networks in by_testbed(plan.experiment.networks):
        job = Job(
            experiment=plan.experiment,
            networks=networks,
            stack=stack,
            lanes=plan.lanes,
            done=bytes(ledger.done),
            written_off=ledger.written_off(plan),
            first_warmup_id=ledger.next_warmup_id,
            earlier_s=run.get("wall_s", 0),
        )
        with sandboxed(job) as events:
            yield from events


def _take_facts(run: dict[str, Any], facts: dict[str, Any]) -> None:
    for note in facts.get("notes", ()):
        console.say(note)
    for warning in facts.get("warnings", ()):
        console.warn(warning["message"])
    record.add_facts(run, facts)


@contextmanager
def _progress(name: str, total: int, ledger: Ledger) -> Iterator[Callable[[int], None]]:
    """Show a bar on a terminal, and a line now and then elsewhere. The callback adds skips."""
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(compact=True),
        TextColumn("left  {task.fields[trouble]}"),
        console=console.err,
        refresh_per_second=1,  # drawing takes CPU from the trials
        transient=True,
        disable=not console.err.is_terminal,
    )
    task = bar.add_task(name, total=total, completed=ledger.statuses.total(), trouble="")
    skipped, shown = 0, 0.0
    spoken = time.monotonic()

    def advance(skips: int) -> None:
        nonlocal skipped, shown, spoken
        skipped += skips
        if (now := time.monotonic()) - shown < 0.25:
            return
        shown, done = now, ledger.statuses.total() + skipped
        trouble = ", ".join(
            f"{n} {status}" for status, n in ledger.statuses.items() if status != "ok"
        )
        bar.update(task, completed=done, trouble=trouble)
        if bar.disable and now - spoken > _PLAIN_PROGRESS_S:
            spoken, left_s = now, bar.tasks[0].time_remaining
            left = f", about {console.duration(left_s)} left" if left_s else ""
            console.say(f"{done:,} of {total:,} trials{left}")

    with bar:
        yield advance
