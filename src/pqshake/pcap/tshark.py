"""Runs tshark, unaffected by the user's Wireshark profile and locale."""

import fcntl
import os
import subprocess
import tempfile
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pqshake.common.errors import RunError

# Enough for tshark to carry on while Python is busy elsewhere.
_PIPE_BYTES = 1 << 20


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
        self, capture: Path, names: Sequence[str], options: Sequence[str], whole: bool, last: bool
    ) -> Generator[list[str], None, None]:
        """Yield the fields of each frame: all occurrences of each, or only the `last`.

        Unless they must be `whole`, long values show only their start, for half of 4.0's work.
        """
        if whole:
            output = ["-Tfields", f"-Eoccurrence={'l' if last else 'a'}"]
            output += (f"-e{name}" for name in names)
        else:
            columns = ",".join(f'"{name}","%Cus:{name}:{-1 if last else 0}:U"' for name in names)
            output = ["-Ttabs", f"-ogui.column.format:{columns}"]
        command = [str(self.program), "-n", "-r", str(capture.absolute()), *options, *output]
        env = {**os.environ, "LC_ALL": "C", "WIRESHARK_CONFIG_DIR": str(self.work)}
        with (
            tempfile.TemporaryFile(dir=self.work) as log,
            subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                env=env,
                bufsize=_PIPE_BYTES,
            ) as process,
        ):
            assert process.stdout is not None
            with suppress(OSError):
                fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
            try:
                for line in process.stdout:
                    row = line[:-1].decode(errors="replace").split("\t")
                    # Only a tshark that was killed leaves half a line, and its status says so.
                    if len(row) == len(names):
                        yield row
            except BaseException:
                process.kill()
                raise
            if process.wait():
                log.seek(0)
                said = log.read().decode(errors="replace")
                complaint = " ".join(said.partition("tshark: ")[2].split())
                raise TsharkError(process.returncode, complaint or "it gave no reason")
