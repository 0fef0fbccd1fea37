"""What one connection costs its two programs: the parts of `Driver.costs` that drivers share."""

import os
import re
import statistics
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pqshake.drivers.base import Attempt, CpuTimes, Outcome, Site, classify
from pqshake.drivers.primitives import primitives
from pqshake.model import algorithms, stacks
from pqshake.model.arm import Arm
from pqshake.testbed.processes import pin_threads

LOOPBACK = "127.0.0.1"

_MOST_REPEATS = 15
_CONNECTIONS_A_TURN = 5
_CONNECTIONS_BUDGET_S = 0.1
_OPERATION_BUDGET_MS = 20
_SCHEDULER_CLOCK = 2

# By the run's folder, stack, algorithm and operation.
_operation_ms: dict[tuple[Path, str, str, str], float] = {}


class Pair(NamedTuple):
    """A client and a server that do nothing else, and the way to connect them once."""

    connect: Callable[[], Awaitable[Outcome]]
    client_pid: int
    server_pids: Sequence[int]

    def spent_ms(self) -> tuple[float, float]:
        """Return the CPU time of the client and of the server so far."""
        return cpu_ms(self.client_pid), sum(map(cpu_ms, self.server_pids))


def loopback(site: Site, arm: Arm) -> Attempt:
    """Return an attempt that stays inside the first server host, where the link does not see it."""
    return Attempt(
        trial=0,
        arm=arm,
        client=site.servers[0],
        server=site.servers[0],
        replica=0,
        source=LOOPBACK,
        source_port=0,
        destination=LOOPBACK,
        mtu=1500,
        deadline_ms=site.deadline_ms,
    )


def cpu_ms(pid: int) -> float:
    """Return the CPU time of all of a process's threads; /proc has it only in ticks of 10 ms."""
    clock = (~pid << 3) | _SCHEDULER_CLOCK  # what clock_getcpuclockid(3) returns
    return time.clock_gettime_ns(clock) / 1e6


def peak_kb(pid: int) -> int:
    """Return a process's peak resident memory in KB of 1,000 bytes."""
    status = Path(f"/proc/{pid}/status").read_bytes()
    return round(int(re.findall(rb"VmHWM:\s*(\d+)", status)[0]) * 1.024)


async def _spend(pair: Pair, most: int) -> list[tuple[float, float]]:
    """Return both sides' CPU times for each of a few connections, or none if one fails."""
    spent: list[tuple[float, float]] = []
    stop = time.monotonic() + _CONNECTIONS_BUDGET_S
    while len(spent) < most and (not spent or time.monotonic() < stop):
        client_ms, server_ms = pair.spent_ms()
        if (await pair.connect()).status != "ok":
            return []
        client_after_ms, server_after_ms = pair.spent_ms()
        spent.append((client_after_ms - client_ms, server_after_ms - server_ms))
    return spent


async def turns(pair: Pair) -> AsyncIterator[CpuTimes]:
    """Yield means, which a server's capacity follows: the time to sign with ML-DSA is skewed.

    Both sides get the same core. On two, each would be slower while the other ran.
    """
    await pair.connect()  # it pays for lazy set-up
    pin_threads([pair.client_pid, *pair.server_pids], {max(os.sched_getaffinity(0))})
    while spent := await _spend(pair, _CONNECTIONS_A_TURN):
        yield CpuTimes(*map(statistics.mean, zip(*spent, strict=True)))


async def measure(site: Site, arm: Arm, pair: Pair) -> dict[str, object]:
    """Return an arm's costs, from a few connections.

    The first is left out of the CPU times, since it pays for lazy set-up.
    """
    first = await pair.connect()
    spent = await _spend(pair, _MOST_REPEATS) if first.status == "ok" else []
    if not spent:
        return classify(arm)
    client_ms, server_ms = zip(*spent, strict=True)
    # The median of two kinds of handshake would be the cost of one of them.
    typical = statistics.mean if arm.resumed_pct else statistics.median
    is_openssl = stacks.spec(arm.client_spec.library).is_openssl
    has_primitives = arm.stack and is_openssl and not (arm.provider or arm.resumed_pct)
    return {
        **classify(arm),
        "client_cpu_ms": round(typical(client_ms), 4),
        "server_cpu_ms": round(typical(server_ms), 4),
        "client_peak_kb": peak_kb(pair.client_pid),
        "server_peak_kb": sum(map(peak_kb, pair.server_pids)),
        **({"crypto_ms": await crypto_ms(site, arm)} if has_primitives else {}),
        **first.sizes,
    }


def operations(arm: Arm) -> Counter[tuple[algorithms.Algorithm, str]]:
    """Count the public-key operations of one handshake, on both sides."""
    group, leaf = algorithms.group(arm.group), algorithms.signature(arm.signature)
    counts = Counter((group, name) for name in ("keygen", "encapsulate", "decapsulate"))
    if arm.mode == "retry":
        counts[algorithms.group(arm.other_group), "keygen"] += 1
    if arm.has_second_key_share:
        counts[algorithms.group("x25519"), "keygen"] += 1
    if arm.resumes:
        return counts
    server = arm.server_issuers
    stapled = [arm.issuers[0]] if arm.ocsp else []
    timestamps = [arm.log_signature] * arm.scts if arm.client.verifies_scts else []
    counts.update((algorithms.signature(name), "verify") for name in (*stapled, *timestamps))
    for issuers in (server, arm.issuers) if arm.auth == "mutual" else (server,):
        counts.update([(leaf, "sign"), (leaf, "verify")])
        counts.update((algorithms.signature(name), "verify") for name in issuers)
    return counts


async def crypto_ms(site: Site, arm: Arm) -> float:
    """Return the summed median CPU times of a handshake's public-key operations, run alone."""
    total_ms = 0.0
    async with primitives(site.installed, arm.client_spec.library) as tool:
        for (algorithm, operation), count in operations(arm).items():
            key = (site.work, arm.stack, algorithm.name, operation)
            if key not in _operation_ms:
                times = await tool.times_ms(algorithm, operation, 1, cpu=True)
                repeats = min(int(_OPERATION_BUDGET_MS / times[0]), _MOST_REPEATS)
                times += await tool.times_ms(algorithm, operation, repeats, cpu=True)
                _operation_ms[key] = statistics.median_low(times)
            total_ms += count * _operation_ms[key]
    return round(total_ms, 4)
