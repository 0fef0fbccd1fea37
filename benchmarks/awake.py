"""Keeping a virtual machine's cores awake.

A core that has halted must wait for the hypervisor when it wakes. On a busy host that adds
milliseconds to a handshake, which hide whatever smaller effect a benchmark looks for.
"""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def cores_awake(folder):
    """Run an idle loop on each core, which gives way to every other process."""
    source, program = Path(__file__).with_suffix(".c"), folder / "awake"
    subprocess.run([os.environ.get("CC", "cc"), "-O2", source, "-o", program], check=True)
    with ExitStack() as loops:
        for core in os.sched_getaffinity(0):
            idle = ["setpriv", "--pdeathsig", "KILL", "chrt", "--idle", "0"]
            loop = subprocess.Popen([*idle, "taskset", "--cpu-list", str(core), program])
            loops.enter_context(loop)
            loops.callback(loop.kill)
        yield
