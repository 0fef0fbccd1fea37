"""Running the system's networking commands."""

import ctypes
import os
import socket
import subprocess
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from pqshake.common.errors import RunError
from pqshake.common.subprocesses import Command
from pqshake.testbed.hosts import Host

T = TypeVar("T")

_CLONE_NEWNET = 0x40000000
_SO_RCVBUFFORCE = 33
_LIMIT_S = 120


def run(command: Command, host: Host | None = None, text: str = "") -> str:
    """Run a command with `text` as its input, and return its output, or raise RunError."""
    argv = host.enter(command) if host else [os.fspath(word) for word in command]
    name = " ".join(os.fspath(word) for word in command[:4])
    try:
        done = subprocess.run(
            argv, input=text, capture_output=True, text=True, errors="replace", timeout=_LIMIT_S
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RunError(f"cannot run `{name}`: {error}; try `pqshake doctor`") from error
    if done.returncode:
        raise RunError(f"`{name}` failed: {' '.join(done.stderr.split())}")
    return done.stdout


def batch(program: str, lines: Iterable[str], host: Host | None = None) -> None:
    """Have `ip` or `tc` carry out some of its commands."""
    run([program, "-batch", "-"], host, "".join(f"{line}\n" for line in lines))


def succeeds(command: Command, host: Host | None = None) -> bool:
    """Say whether a command works."""
    try:
        run(command, host)
    except RunError:
        return False
    return True


def inside(host: Host | None, action: Callable[[], T]) -> T:
    """Call a function in a host's network namespace. Sockets that it opens stay there."""

    def enter_and_act() -> T:
        if host and host.pid:
            with Path(f"/proc/{host.pid}/ns/net").open() as namespace:
                if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
                    raise RunError(f"cannot enter {host.name}: {os.strerror(ctypes.get_errno())}")
        return action()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(enter_and_act).result()


def set_sysctls(host: Host | None, settings: Mapping[str, object]) -> dict[str, str]:
    """Set those of a namespace's own `net.` settings that this kernel has, and read them back."""

    def write() -> dict[str, str]:
        found = {}
        for key, value in settings.items():
            path = Path("/proc/sys/net", *key.split("."))
            if path.exists():
                if value is not None:
                    path.write_text(f"{value}\n")
                found[key] = " ".join(path.read_text().split())
        return found

    try:
        return inside(host, write)
    except OSError as error:
        raise RunError(
            f"cannot set {error.filename or 'a sysctl'} in the testbed: {error.strerror}."
            " In a container, run it with --privileged."
        ) from error


def set_receive_buffer(target: socket.socket, size_bytes: int) -> None:
    """Enlarge a socket's buffer; without privilege, only as far as the machine's limit."""
    try:
        target.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, size_bytes)
    except PermissionError:
        target.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, size_bytes)


def make_realtime(pid: int, priority: int) -> bool:
    """Let a process preempt ordinary ones, where that is permitted."""
    try:
        os.sched_setscheduler(pid, os.SCHED_FIFO, os.sched_param(priority))
    except OSError:
        return False
    return True
