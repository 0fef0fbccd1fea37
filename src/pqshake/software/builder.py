"""Running one recipe, so that it is either in the cache whole or not at all."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.common.subprocesses import run, scratch
from pqshake.software import cache
from pqshake.software.recipes import Recipe


def build(recipe: Recipe, cancel: threading.Event, advance: Callable[[int], None]) -> None:
    """Build a recipe whose inputs are built, telling `advance` how many lines it has printed."""
    with cache.lock(recipe.prefix.name, cancel):
        if not recipe.is_built:
            _run(recipe, cancel, advance)


def _run(recipe: Recipe, cancel: threading.Event, advance: Callable[[int], None]) -> None:
    archive = recipe.source.archive() if recipe.source else None
    # The script is waited for last, since it is the scratch folder's end that stops it.
    with ExitStack() as last, scratch("pqshake-build-", _plain_temporary_folder()) as made:
        workspace = made.folder
        folder = _lay_out(recipe, archive, workspace)
        variables = _variables(recipe, workspace)
        if recipe.prepare:
            variables |= recipe.prepare(workspace)
        log = cache.folder("logs") / f"{recipe.prefix.name}.log"
        with log.open("wb") as output:
            script = subprocess.Popen(
                ["bash", workspace / recipe.script],
                cwd=folder,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                process_group=made.process_group,
            )
        last.callback(script.wait)
        while script.poll() is None:
            if cancel.wait(0.2):
                raise cache.Cancelled
            advance(log.read_bytes().count(b"\n"))
        if script.returncode != 0:
            raise RunError(_failure(recipe, log))
        _publish(workspace / "out", recipe.prefix)


def _plain_temporary_folder() -> str:
    """Configure scripts and makefiles break on a path with a space, so builds avoid them."""
    usual = os.path.realpath(tempfile.gettempdir())
    return usual if re.fullmatch(r"[\w/.+-]+", usual, re.ASCII) else "/tmp"


def _lay_out(recipe: Recipe, archive: Path | None, workspace: Path) -> Path:
    """Write the scripts and unpack the source; return the folder to build in."""
    for name, content in recipe.files.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_bytes(content)
    if archive is None:
        (workspace / "native").mkdir(exist_ok=True)
        return workspace / "native"
    folder = workspace / "source"
    folder.mkdir()
    done = run(
        "tar", "-xzf", archive.absolute(), "--strip-components=1", "--no-same-owner", cwd=folder
    )
    if done.returncode != 0:
        raise RunError(f"could not unpack {archive}: {done.stderr[-300:]}")
    return folder


def _variables(recipe: Recipe, workspace: Path) -> dict[str, str]:
    """Return the script's whole environment; the user's could change what is built."""
    variables = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    run_path = ["$ORIGIN/../lib"]
    for variable, needed in recipe.inputs.items():
        (workspace / variable).symlink_to(needed.prefix)
        variables[variable] = str(workspace / variable)
        run_path.append(f"$ORIGIN/../../{needed.prefix.name}/lib")
    return (
        variables
        | recipe.settings
        | {
            "PREFIX": str(workspace / "out"),
            "JOBS": str(len(os.sched_getaffinity(0))),
            "PYTHON": sys.executable,
            "TMPDIR": str(workspace),
            "LD_RUN_PATH": ":".join(run_path),
        }
    )


def _publish(built: Path, prefix: Path) -> None:
    partial = prefix.with_name(f".{prefix.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    shutil.copytree(built, partial, symlinks=True)
    partial.rename(prefix)


def _failure(recipe: Recipe, log: Path) -> str:
    lines = log.read_text("utf-8", errors="replace").splitlines()
    ending = "\n".join(line[:200] for line in lines[-15:])
    return (
        f"{recipe.name} did not build. Finished components are kept, so mend the cause and run "
        f"the command again. The log, {log}, ends:\n{ending}"
    )
