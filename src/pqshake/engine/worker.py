"""Process 1 of the sandbox: does the job that `sandbox.py` sends."""

import asyncio
import os
import resource
import select
import sys
import threading
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from pqshake.common.errors import PqshakeError, RunError
from pqshake.engine import plugins
from pqshake.engine.event_loop import new_event_loop
from pqshake.testbed import tools

# Hidden under a private tmpfs. All of /run would be too much: on NixOS, programs live there.
_MOUNT_POINTS = (Path("/run/lock"), Path("/dev/shm"))


def _exit_with_parent(connection: Connection) -> None:
    watch = select.poll()
    watch.register(connection.fileno(), select.POLLRDHUP)
    watch.poll()
    os._exit(0)


def _private_folder() -> Path:
    work = next((path for path in _MOUNT_POINTS if path.is_dir()), _MOUNT_POINTS[-1])
    tools.run(["mount", "--no-mtab", "-t", "tmpfs", "-o", "mode=0700", "pqshake", work])
    return work


def main() -> None:
    """Receive the job, do it, and report how it ended."""
    connection = Connection(int(sys.argv[1]))
    os.set_inheritable(connection.fileno(), False)
    threading.Thread(target=_exit_with_parent, args=(connection,), daemon=True).start()

    def emit(kind: str, value: Any) -> None:
        try:
            connection.send((kind, value))
        except OSError:
            os._exit(0)

    try:
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65_536), most_files))
        plugins.load()
        with asyncio.Runner(loop_factory=new_event_loop) as runner:
            runner.run(connection.recv()(_private_folder(), emit))
        emit("end", None)
    except PqshakeError as error:
        emit("end", error)
    except EOFError:
        pass
    except Exception as error:
        traceback.print_exc()
        emit("end", RunError(f"the testbed broke ({error!r}); please report this"))
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
