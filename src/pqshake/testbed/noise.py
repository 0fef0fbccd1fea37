"""Whether the machine and the emulator kept up while the trials ran."""

import os
import time
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pqshake.testbed import switch
from pqshake.testbed.bed import Testbed
from pqshake.testbed.hosts import Host
from pqshake.testbed.processes import descendants

# A trial needs a core, and the link most of another.
_CORES_WANTED = 2
_CORES_SPARE = 0.3
_SATURATED = 0.9
_LATE_PCT = 1.0
_STEAL_NAMED = 0.02  # the link is late for about half as many packets as the share that is stolen
_LEAST_TICKS = 100  # below this the kernel's accounting is too coarse


def _own_ticks() -> int:
    """Return the CPU time of this process and of all that descend from it, ended or not."""
    own = round(sum(os.times()[:4]) * os.sysconf("SC_CLK_TCK"))
    return own + sum(sum(map(int, stat[11:15])) for stat in descendants(os.getpid()).values())


def _machine_ticks(cpus: Set[int]) -> dict[str, int]:
    """Return how these cores have spent their time."""
    names = {f"cpu{number}" for number in cpus}
    lines = map(str.split, Path("/proc/stat").read_text().splitlines())
    cores = (map(int, words[1:9]) for words in lines if words[0] in names)
    user, nice, system, idle, waiting, irq, soft, steal = map(sum, zip(*cores, strict=True))
    own = _own_ticks()
    busy = user + nice + system + irq + soft
    return {"all": busy + idle + waiting + steal, "own": own, "other": busy - own, "steal": steal}


def _datagrams_without_room(host: Host) -> int:
    """Return how many UDP datagrams have found their socket full."""
    lines = Path(f"/proc/{host.pid}/net/snmp").read_text().splitlines()
    names, counts = (line.split() for line in lines if line.startswith("Udp:"))
    return int(counts[names.index("RcvbufErrors")])


@dataclass(frozen=True)
class NoiseMeter:
    """Counters as they stood before the first trial."""

    bed: Testbed | None
    cpus: Set[int]  # those that the run may use; a ramp later pins this process to some of them
    before: Mapping[str, int]
    started_s: float = field(default_factory=time.monotonic)

    @staticmethod
    async def _counters(bed: Testbed | None, cpus: Set[int]) -> dict[str, int]:
        if not bed:
            return _machine_ticks(cpus)
        link = {**await bed.links.counters(), "lost": switch.frames_lost()}
        link["overflowed"] = sum(map(_datagrams_without_room, (*bed.clients, *bed.servers)))
        return link | _machine_ticks(cpus)

    @classmethod
    async def start(cls, bed: Testbed | None = None) -> Self:
        """Begin measuring the machine, and the links if there is a testbed."""
        cpus = os.sched_getaffinity(0)
        return cls(bed, cpus, await cls._counters(bed, cpus))

    async def read(self) -> dict[str, Any]:
        """Return the `noise`, `noise_s` and `warnings` entries of `run.json`."""
        now = await self._counters(self.bed, self.cpus)
        change = {key: now[key] - self.before[key] for key in now}
        change["late_max_ns"] = now.get("late_max_ns", 0)
        return judge(change, len(self.cpus)) | {
            "noise_s": round(time.monotonic() - self.started_s, 3)
        }


def judge(change: Mapping[str, int], cores: int) -> dict[str, Any]:
    """Turn the counters' growth into figures and warnings."""
    shares = (max(change[key], 0) / max(change["all"], 1) for key in ("own", "other", "steal"))
    own, other, steal = shares
    # One or two frames may be inside a switch at the moment of counting.
    lost = change.get("missed", 0) + (change["lost"] if change.get("lost", 0) > 2 else 0)
    overflowed = change.get("overflowed", 0)
    noise: dict[str, float] = {
        "own_cpu_pct": round(100 * own, 1),
        "other_cpu_pct": round(100 * other, 1),
        "steal_pct": round(100 * steal, 1),
    }
    warnings = {}
    if "sent" in change:
        noise |= {"harness_drops": lost + overflowed, "link_packets": change["sent"]}
    if "dropped" in change:
        noise["link_drops"] = change["dropped"]
    if "late" in change:
        late_pct = noise["link_late_pct"] = round(100 * change["late"] / max(change["sent"], 1), 2)
        noise["link_late_max_ms"] = round(change["late_max_ns"] / 1e6, 3)
        if late_pct > _LATE_PCT:
            remedy = (
                f"The hypervisor gave {100 * steal:.0f}% of this machine's CPU time to others. Run"
                " again later, or on a machine with cores of its own."
                if steal >= _STEAL_NAMED
                else "Lower the rate or the load, or run as root on an idle machine."
            )
            warnings["emulator"] = (
                f"The emulator could not keep up: {late_pct}% of packets left over 1 ms late, so"
                f" times are too long. {remedy}"
            )
    if lost:
        warnings["switch"] = (
            f"The testbed could not keep up and lost {lost} packets that the experiment did not"
            " ask it to lose. Set or lower network.rate, or lower the load."
        )
    elif overflowed:
        warnings["switch"] = (
            f"The programs' UDP sockets were full and lost {overflowed} packets that the experiment"
            " did not ask to lose. Raise the limit with `sudo sysctl net.core.rmem_max=33554432`,"
            " or lower the response or the load."
        )
    free = cores * (1 - other - steal)
    measurable = change["all"] >= _LEAST_TICKS * cores
    if measurable and free < min(cores, _CORES_WANTED) - _CORES_SPARE:
        warnings["host"] = (
            f"The machine was busy: other work took {100 * (other + steal):.0f}% of its {cores}"
            " cores, so times may be too long. Run again when it is idle."
        )
    elif measurable and cores > 1 and own + other + steal > _SATURATED:
        warnings["host"] = (
            f"The run kept all {cores} cores busy, so its times include waiting for the CPU. Lower"
            " the load or the number of clients, or use more cores."
        )
    return {
        "noise": noise,
        "warnings": [{"check": check, "message": text} for check, text in warnings.items()],
    }
