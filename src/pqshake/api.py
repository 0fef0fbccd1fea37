"""pqshake as functions. This module is the public Python interface; see docs/api.md.

Nothing here exits the process. Bad input raises InputError, and a fault of the harness RunError.
"""

import os
from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from pqshake import check as checking
from pqshake.check import Findings
from pqshake.common.errors import InputError, PqshakeError, RunError
from pqshake.engine import explanation, launch, plugins, resuming
from pqshake.engine.explanation import Explanation
from pqshake.engine.launch import Forecast
from pqshake.importing import import_into
from pqshake.model import settings
from pqshake.model.experiment import load, repeat
from pqshake.pcap.conversion import convert_into
from pqshake.reporting import render
from pqshake.reporting.opened import Results
from pqshake.store import inputs, record

__all__ = [
    "Explanation",
    "Findings",
    "Forecast",
    "InputError",
    "PqshakeError",
    "Results",
    "RunError",
    "check",
    "explain",
    "import_timings",
    "open",
    "plan",
    "plan_resume",
    "read_captures",
    "report",
    "resume",
    "run",
]

Place = str | PathLike[str]
# Keys and their values, as in a file; or texts of the form KEY=VALUE, as for --set.
Overrides = Mapping[str, object] | Iterable[str] | None


class RunOptions(TypedDict, total=False):
    """The options of `pqshake run`."""

    out: Place | None
    full: bool
    lanes: int | None
    report: bool
    capture: bool
    metrics: str | None
    cluster: str | None


class ResumeOptions(TypedDict, total=False):
    """The options of `pqshake resume`."""

    report: bool
    metrics: str | None
    cluster: str | None


def _path(results: Results | Place) -> Path:
    return results.path if isinstance(results, Results) else Path(results)


def _paths(files: Place | Iterable[Place]) -> list[Path]:
    return [Path(files)] if isinstance(files, str | PathLike) else [*map(Path, files)]


def _listed(overrides: Overrides) -> Mapping[str, object] | list[str]:
    if isinstance(overrides, Mapping):
        return overrides
    return [overrides] if isinstance(overrides, str) else [*(overrides or ())]


def _request(
    experiment: Place, overrides: Overrides, *, out: Place | None = None, **options: Any
) -> launch.Request:
    plugins.load()
    name, listed, full = fspath(experiment), _listed(overrides), options.pop("full", False)
    if name.casefold() in settings.built_in() or not os.path.isdir(name):  # noqa: PTH112
        loaded = load(name, listed, full=full)
    else:
        run = record.read(Path(name))
        if run["source"] != "run":
            raise InputError(f"{name} was read from other files; only a run can be repeated")
        if full:
            raise InputError(f"{name} is repeated with the grid that it had; leave out --full")
        loaded = repeat(run, inputs.stored(Path(name)), listed)
    return launch.Request(loaded, Path(out) if out else None, **options)


def plan(experiment: Place, overrides: Overrides = None, **options: Unpack[RunOptions]) -> Forecast:
    """Say what `run` would do with the same arguments, or raise what it would raise."""
    return launch.dry_run(_request(experiment, overrides, **options))


def run(experiment: Place, overrides: Overrides = None, **options: Unpack[RunOptions]) -> Results:
    """Run an experiment, by its built-in name, its path or its results, and report on it."""
    results = Results(launch.start(_request(experiment, overrides, **options)))
    if options.get("report", True):
        report(results)
    return results


def plan_resume(
    results: Results | Place, overrides: Overrides = None, **options: Unpack[ResumeOptions]
) -> Forecast:
    """Say what `resume` would do with the same arguments, or raise what it would raise."""
    plugins.load()
    return resuming.Resumption(_path(results), _listed(overrides), **options).dry_run()


def resume(
    results: Results | Place, overrides: Overrides = None, **options: Unpack[ResumeOptions]
) -> Results:
    """Finish a stored run. More `samples` or `patterns`, or a longer list, extend it."""
    plugins.load()
    resumed = Results(resuming.Resumption(_path(results), _listed(overrides), **options).start())
    if options.get("report", True):
        report(resumed)
    return resumed


def open(path: Results | Place) -> Results:
    """Open a results directory."""
    record.read(_path(path))
    return Results(_path(path))


def import_timings(
    files: Place | Iterable[Place], overrides: Overrides = None, *, out: Place
) -> Results:
    """Turn other tools' tables of timings, or hyperfine's JSON, into a new results directory."""
    if isinstance(overrides, Mapping):
        overrides = [f"{key}={value}" for key, value in overrides.items()]
    import_into(Path(out), _paths(files), [*(overrides or ())])
    return Results(Path(out))


def check(server: str, *, ca: Place | None = None) -> Findings:
    """Test whether post-quantum hellos reach a server of yours, named as HOST[:PORT]."""
    return checking.check(server, Path(ca) if ca else None)


def read_captures(
    files: Place | Iterable[Place],
    keylog: Place | Iterable[Place] | None = None,
    *,
    at: Literal["client", "server"] | None = None,
    out: Place,
) -> Results:
    """Turn packet captures into a new results directory, with one row for each connection.

    `at` is the end where they were taken, if that is known.
    """
    convert_into(Path(out), _paths(files), _paths(keylog or ()), at)
    return Results(Path(out))


def report(
    *results: Results | Place, out: Place | None = None, template: Place | None = None
) -> Path:
    """Render the report of one results directory, or compare several. Return its page."""
    if not results:
        raise InputError("there is nothing to report on; name a results directory")
    paths = [_path(each) for each in results]
    return render.render(paths, Path(out) if out else None, Path(template) if template else None)


def explain(results: Results | Place, trial: int, *, out: Place | None = None) -> Explanation:
    """Replay one trial from its seed, and say where its time went."""
    plugins.load()
    return explanation.explain(_path(results), trial, Path(out) if out else None)
