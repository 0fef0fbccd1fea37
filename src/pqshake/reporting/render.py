"""Rendering results with R. Every statistic is computed there; this module only moves files."""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from pqshake import software
from pqshake.common import subprocesses
from pqshake.common.errors import InputError, RunError
from pqshake.common.files import printable
from pqshake.common.resources import resource
from pqshake.importing.trials import readable_trials
from pqshake.model import protocols
from pqshake.software import cache, nix
from pqshake.store import record, report_files
from pqshake.store.report_files import REPORT_FILE
from pqshake.store.results import TRIALS_FILE, refuse_unwritable, writing

_MOST_CORES = 4  # for drawing; each takes memory, and a report has only a dozen figures

# R must read UTF-8 and write decimal points whatever the user's locale.
_R_ENVIRONMENT = {"LC_ALL": "C.UTF-8", "LANGUAGE": "en", "TZ": "UTC"}
# The user's own packages were compiled for the system's R, and can crash the one from Nix.
_NO_USER_LIBRARY = {"R_LIBS": "", "R_LIBS_USER": os.devnull, "R_ENVIRON_USER": os.devnull}


def render(results: Sequence[Path], out: Path | None = None, template: Path | None = None) -> Path:
    """Write the report of one or more results directories, and return the path of its page.

    It goes into `out`: by default the directory itself, or a new one for a comparison.
    """
    runs = [record.read(directory) for directory in results]
    if len({directory.resolve() for directory in results}) < len(results):
        raise InputError("a results directory is named twice; name each once")
    if out is None:
        stamp = datetime.now().astimezone().strftime("%Y%m%d-%H%M%S")
        out = results[0] if len(results) == 1 else Path("results", f"comparison-{stamp}")
    refuse_unwritable(out)

    with subprocesses.scratch("pqshake-report-") as place:
        scratch = place.folder
        trials = [
            readable_trials(directory, scratch / f"{index}.csv", complete=bool(run.get("complete")))
            for index, (directory, run) in enumerate(zip(results, runs, strict=True))
        ]
        failure = _run_r(
            place,
            results=[_for_r(path, scratch) for path in results],
            trials=[_for_r(path, scratch) for path in trials],
            named=[printable(str(path)) for path in results],
            protocols={each.name: each.describe() for each in protocols.specs()},
            template=template and _for_r(template, scratch),
            cores=min(len(os.sched_getaffinity(0)), _MOST_CORES),
        )
        if failure is not None and failure.is_input:
            reason = failure.reason
            for directory, copy in zip(results, trials, strict=True):
                reason = reason.replace(_for_r(copy, scratch), str(directory / TRIALS_FILE))
            raise InputError(reason)
        if failure is not None and template is not None:
            raise InputError(f"the template {template} did not render: {failure.reason}")
        if failure is not None:
            again = shlex.join(["pqshake", "report", *map(str, results)])
            raise RunError(
                f"R could not render the report: {failure.reason}\n"
                f"The data is safe. Render it again with: {again}"
            )
        report_files.publish(scratch / "out", out)
    return out / REPORT_FILE


def timeline_figure(packets: Path, title: str, stem: Path) -> Path:
    """Draw a CSV file of packets as a ladder, in `stem`.pdf and `stem`.png, and return the PNG."""
    with subprocesses.scratch("pqshake-timeline-") as place:
        if failure := _run_r(place, packets=_for_r(packets, place.folder), title=title):
            raise RunError(f"R could not draw the packets in {packets}: {failure.reason}")
        with writing(stem.parent):
            for suffix in (".pdf", ".png"):
                shutil.copyfile(place.folder / f"out{suffix}", f"{stem}{suffix}")
    return Path(f"{stem}.png")


class _Failure(NamedTuple):
    reason: str
    is_input: bool = False


def _for_r(path: Path, scratch: Path) -> str:
    """Return a path in UTF-8, which is all that R's request can hold: its own, or a copy's."""
    name = os.fsencode(path.absolute())
    try:
        return name.decode()
    except UnicodeDecodeError:
        folder = scratch / hashlib.sha256(name).hexdigest()
        folder.mkdir(exist_ok=True)
        stand_in = folder / re.sub(r"[^ -~]", "_", path.absolute().name)
        if path.is_file():  # readr would follow a link back to the name
            shutil.copyfile(path, stand_in)
        elif not stand_in.is_symlink():
            stand_in.symlink_to(path.absolute())
        return str(stand_in)


def _run_r(place: subprocesses.Scratch, **task: object) -> _Failure | None:
    """Have R write `out` in a scratch folder, and return why that failed, if it did."""
    scratch = place.folder
    rscript = software.ensure(["report"]).tool("Rscript")
    error_file = scratch / "error.txt"
    request = {
        **task,
        "loader": _for_r(resource(""), scratch) + "/reports/load.R",
        "out": str(scratch / "out"),
        "error_file": str(error_file),
    }
    (scratch / "request.json").write_text(json.dumps(request), encoding="ascii")
    own = {
        "PQSHAKE_CACHE": str(cache.root()),
        "PQSHAKE_REQUEST": str(scratch / "request.json"),
        "TMPDIR": str(scratch),
    }
    finished = subprocess.run(
        [rscript, "--no-init-file", resource("reports") / "render.R"],
        env=os.environ | _R_ENVIRONMENT | (_NO_USER_LIBRARY if nix.in_use() else {}) | own,
        cwd=scratch,
        process_group=place.process_group,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if finished.returncode == 0:
        return None
    if not error_file.exists():
        return _Failure(finished.stderr.strip()[-2000:] or f"exit status {finished.returncode}")
    reason = error_file.read_text(encoding="utf-8", errors="replace").strip()
    return _Failure(reason, finished.returncode == InputError.exit_status)
