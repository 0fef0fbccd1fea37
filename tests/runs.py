"""Running the real command in tests, and reading what it wrote."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from pqshake import results

ROOT = Path(__file__).resolve().parents[1]
COMMAND = [sys.executable, "-P", "-m", "pqshake"]


def environment(**extra):
    path = os.pathsep.join(filter(None, [str(ROOT / "src"), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": path, "COLUMNS": "200", **extra}


def pqshake(*arguments, prefix=(), env=None, **options):
    options.setdefault("input", "")
    return subprocess.run(
        [*prefix, *COMMAND, *map(str, arguments)],
        env=environment(**env or {}),
        capture_output=True,
        text=True,
        timeout=1800,
        **options,
    )


def settings(*pairs):
    return [word for pair in pairs for word in ("--set", pair)]


@dataclass
class Run:
    directory: Path
    stderr: str = ""

    @property
    def record(self):
        return json.loads((self.directory / "run.json").read_text())

    def rows(self, role="sample", **columns):
        """The rows of a role (None for all) whose columns have these values, all as text."""
        wanted = {**({"role": role} if role else {}), **columns}
        return [
            row
            for row in results.read_rows(self.directory)
            if all(row[key] == str(value) for key, value in wanted.items())
        ]


def measure(folder, experiment, *arguments, **options):
    """Run a built-in experiment, or one given as TOML text, without its report."""
    if "=" in experiment:
        (folder / "test.toml").write_text(experiment)
        experiment = folder / "test.toml"
    out = folder / "out"
    done = pqshake("run", experiment, "--no-report", "--out", out, *arguments, **options)
    assert done.returncode == 0, done.stderr
    return Run(out, done.stderr)
