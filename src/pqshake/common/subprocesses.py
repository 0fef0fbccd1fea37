"""Other programs, run so that none outlives pqshake."""

import asyncio
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | os.PathLike[str]]


# When its input closes, as it does however pqshake ends, this stops its process group and removes
# the folder $0. A program that is still ending may write there once more.
_JANITOR = """trap '' TERM; read -r _; kill -TERM 0; rm -rf "$0" || { sleep 2; rm -rf "$0"; }"""


class Scratch(NamedTuple):
    """A temporary folder, and the process group for the programs that work in it."""

    folder: Path
    process_group: int


@contextmanager
def scratch(prefix: str, parent: str | None = None) -> Iterator[Scratch]:
    """Give a folder that goes with its programs after a block, even if pqshake is killed."""
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    with subprocess.Popen(
        ["bash", "-c", _JANITOR, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as janitor:
        yield Scratch(folder, janitor.pid)


def run(
    *command: str | Path, cwd: str | Path | None = None, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Run a short command with no input, and keep what it prints. `env` adds to ours."""
    return subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )


class ToolError(Exception):
    """A command refused its work. The message is the end of what it said."""


async def output_of(command: Command, env: Mapping[str, str]) -> str:
    """Return what a command prints, or raise ToolError."""
    process = await asyncio.create_subprocess_exec(
        *command,
        env={**os.environ, **env},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        output, complaints = await process.communicate()
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    if process.returncode:
        lines = complaints.decode(errors="replace").strip().splitlines()
        raise ToolError(" / ".join(lines[-2:]) or f"exit status {process.returncode}")
    return output.decode(errors="replace")
