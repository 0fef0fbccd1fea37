"""Runs tshark, unaffected by the user's Wireshark profile and locale."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pqshake.errors import RunError


class TsharkError(RunError):
    """tshark stopped early. The rows before that are valid."""

    def __init__(self, status: int, complaint: str) -> None:
        super().__init__(f"tshark ended with status {status}: {complaint}")
        self.complaint = complaint


@dataclass(frozen=True)
class Tshark:
    """The program, and a private folder for the files that it is given."""

    program: Path
    work: Path

    def rows(
        self, capture: Path, fields: Sequence[str], options: Sequence[str]
    ) -> Iterator[list[str]]:
        """Yield the fields of each frame, as tshark reads them."""
        command = [str(self.program), "-n", "-r", str(capture.absolute()), "-T", "fields", *options]
        command += [f"-e{field}" for field in fields]
        env = {**os.environ, "LC_ALL": "C", "WIRESHARK_CONFIG_DIR": str(self.work)}
        with (
            tempfile.TemporaryFile(dir=self.work) as log,
            subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                env=env,
                encoding="latin-1",
            ) as process,
        ):
            assert process.stdout is not None
            try:
                for line in process.stdout:
                    row = line[:-1].split("\t")
                    # Only a tshark that was killed leaves half a line, and its status says so.
                    if len(row) == len(fields):
                        yield row
            except BaseException:
                process.kill()
                raise
            if process.wait():
                log.seek(0)
                said = log.read().decode(errors="replace")
                complaint = " ".join(said.partition("tshark: ")[2].split())
                raise TsharkError(process.returncode, complaint or "it gave no reason")
