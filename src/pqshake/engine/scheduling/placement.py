"""Which cores the clients, the servers and the link run on, and with what priority."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from pqshake.testbed.bed import Testbed
from pqshake.testbed.emulator import Emulator
from pqshake.testbed.processes import pin_threads, threads

# Two for the emulator and the switch, and two for each end, so that a sleeper that wakes need not
# wait for the trial under way. With fewer, the kernel does better by moving work to an idle core.
_CORES_EACH = 2


def parties(bed: Testbed) -> dict[str, list[int]]:
    """Return the process ids of each party to a trial."""
    running = bed.processes.running
    return {
        "server": [pid for each in running if each.host in bed.servers for pid in each.workers()],
        "client": [process.pid for process in running if process.host in bed.clients],
        "emulator": [bed.links.process.pid] if isinstance(bed.links, Emulator) else [],
        "scheduler": [os.getpid()],
    }


def share_out(cores: Iterable[int], *, ramp: bool) -> dict[str, list[int]]:
    """Return the cores of each party that is to be pinned.

    In a ramp the server has exactly one, which nothing else uses.
    """
    *others, last = every = sorted(cores)
    if ramp and others:
        return dict.fromkeys(("client", "emulator", "scheduler"), others) | {"server": [last]}
    if len(every) < 3 * _CORES_EACH:
        return {}
    link, ends = every[:_CORES_EACH], every[_CORES_EACH:]
    half = len(ends) // 2
    return {"emulator": link, "client": ends[:half], "server": ends[half:]}


def pin(bed: Testbed, shares: Mapping[str, Sequence[int]]) -> None:
    """Keep every thread of the parties on their cores."""
    pids = parties(bed)
    for who, cores in shares.items():
        pin_threads(pids[who], cores)


@contextmanager
def realtime_ends(bed: Testbed) -> Iterator[None]:
    """Let the clients and the servers preempt all but the link, during a block.

    An ordinary process that wakes can wait milliseconds for its core while another core is free.
    """

    def schedule(policy: int, priority: int) -> None:
        pids = parties(bed)
        for thread in threads(pids["client"] + pids["server"]):
            with suppress(ProcessLookupError):
                os.sched_setscheduler(thread, policy, os.sched_param(priority))

    schedule(os.SCHED_RR, 1)
    yield
    schedule(os.SCHED_OTHER, 0)
