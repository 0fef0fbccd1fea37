"""The code behind a user's command, so that rows from two versions of it never share a cell."""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.model import programs
from pqshake.model.arm import Arm
from pqshake.model.support import SIDES, Side
from pqshake.software import packages

# A word may hold several names, as in `--config=a.cfg` or `sh -c "./a.sh >b"`.
_NAMES = re.compile(r"""\d?>>?|[^\s=,:;|&<>"'()@]+""")
_BEFORE_OUTPUT = re.compile(r"\d?>>?|-[oO]|tee|.*(output|log|log-?_?file|pid-?_?file)", re.I)
_NOT_INPUT = re.compile(r"/(dev|proc|sys)/.*|.*\.(log|pid)")
_SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".mjs", ".rb", ".pl", ".php", ".lua", ".jar", ".java")
_INCLUDE = re.compile(r"""^[^#\n]*?\binclude\s+["']?(/[^;"']+)""", re.M)


def digests(arms: Iterable[Arm]) -> dict[str, str]:
    """Return the SHA-256 of each program, and of each file that a command or directive reads."""
    files = {name: path for arm in arms for name, path in _files_of(arm)}
    return {name: digest(path) for name, path in files.items()}


def digest(path: Path) -> str:
    """Return a file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _files_of(arm: Arm) -> Iterator[tuple[str, Path]]:
    for side in SIDES:
        yield from _named_files(arm, side).items()
    if arm.nginx_config:
        for pattern in _INCLUDE.findall(programs.read_directives(arm.nginx_config)):
            found = Path("/").glob(pattern.strip().lstrip("/"))
            yield from ((str(path), path) for path in found if _is_readable(str(path)))


def _is_readable(name: str) -> bool:
    return os.path.isfile(name) and os.access(name, os.R_OK)  # noqa: PTH113 (Path can raise)


def _named_files(arm: Arm, side: Side) -> dict[str, Path]:
    """Return the programs and files in a side's command, but for those that it seems to write."""
    words = shlex.split(getattr(arm, f"{side}_command"))
    names = [n for word in words for n in ([word] if _is_readable(word) else _NAMES.findall(word))]
    on_openssl = (arm.client_spec if side == "client" else arm.server_spec).is_openssl
    files = {}
    for before, name in pairwise(["", *names]):
        is_output = before and (_BEFORE_OUTPUT.fullmatch(before) or _NOT_INPUT.fullmatch(name))
        if is_output or (name == "openssl" and on_openssl):  # that one is among the run's builds
            continue
        is_file = before and _is_readable(name)
        path = name if is_file else shutil.which(name, path=packages.search_path())
        if path and _is_readable(path):
            files[name] = Path(path).absolute()
    return files


class EditWatch:
    """Notices that a program or script changes while a run starts it again and again."""

    def __init__(self, arm: Arm, side: Side) -> None:
        self._key = f"{side}_command"
        # Any other file may be one that the command writes.
        watched = (
            path
            for path in _named_files(arm, side).values()
            if os.access(path, os.X_OK) or path.suffix in _SCRIPT_SUFFIXES
        )
        self._seen = {path: (_stamp(path), digest(path)) for path in watched}

    def check(self) -> None:
        """Raise RunError if any of them has other contents now."""
        for path, (stamp, content) in self._seen.items():
            now = _stamp(path)
            if now != stamp and not (now and digest(path) == content):
                raise RunError(
                    f"{path}, which {self._key} runs, has changed since the run began; restore it"
                    " and resume, or start a new run"
                )
            self._seen[path] = now, content


def _stamp(path: Path) -> int:
    return path.stat().st_ctime_ns if path.exists() else 0
