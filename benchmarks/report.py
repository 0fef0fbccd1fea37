"""Time and peak memory of `pqshake report`, for a default experiment and for 1.5 million rows.

The results are made up from a seed: what matters here is their size and shape.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count, product
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"
sys.path.insert(0, str(SOURCE))

from pqshake import software  # noqa: E402
from pqshake.model import algorithms  # noqa: E402
from pqshake.store import results  # noqa: E402

BLOCKS = 20
DEADLINE_MS = 10_000
SOLOS = 40

# Name, groups, loss rates, samples a cell, and the limits in seconds and megabytes.
CASES = (
    ("default", 6, (0, 1, 3, 6, 9, 12), 100, 20, 2000),
    ("large", 50, (0, 1, 2, 3, 4, 5, 6, 8, 10, 12), 3000, 90, 2000),
)


HEADER = (
    "trial,role,solo_of,block,repeat,seed,start_s,host,client,server,protocol,group,signature,auth,"
    "delay_ms,loss,loss_pct,rate_kbit,error,negotiated_group,negotiated_signature,hello_retry,"
    "status,cause,handshake_ms,total_ms,tcp_ms,hello_ms,tls_ms,request_ms,response_ms,packets_up,"
    "packets_down,drops_up,drops_down,bytes_up,bytes_down,client_cpu_ms,link_late_ms\n"
)


def outcome(rng: random.Random, rank: int, loss: int) -> str:
    """Return a line's columns from `status` on."""
    packets = 10 + rank // 5
    drops = int(rng.expovariate(1) * packets * loss / 100)
    wait = sum(rng.choices((200, 200, 1000, 3000), k=drops))
    work = (1.5 + rank) * (1 + rng.expovariate(10))
    cause = ("SYN lost" if wait >= 1000 else "server flight lost") if drops else ""
    handshake = 20 + wait + work
    times = f"timeout,{cause},,,,,,,"
    if handshake < DEADLINE_MS:
        layers = f"10,{work / 4:.4f},{handshake - 10 - work / 4:.4f},0.1,10.1"
        times = f"ok,{cause},{handshake:.4f},{handshake + 10.2:.4f},{layers}"
    sent = packets + drops
    return f"{times},{sent},{packets},{drops},0,{300 * sent},{900 * packets},{work / 2:.4f},0.05\n"


def lines(groups: list[str], losses: tuple[int, ...], samples: int) -> Iterator[str]:
    rng = random.Random(1)
    numbers = count(1)
    arms = [("control", 0, groups[0]), *(("sample", *each) for each in enumerate(groups))]
    solos = 0
    for block, repeat in product(range(1, BLOCKS + 1), range(samples // BLOCKS)):
        seed = rng.getrandbits(63)
        for (role, rank, group), loss in product(arms, losses):
            number = next(numbers)
            rest = (
                f"{block},{repeat},{seed},{number / 100},bench,c1,s1,tls,{group},mldsa65,server,"
                f"5,{loss}%,{loss},,,{group},mldsa65,false,{outcome(rng, rank, loss)}"
            )
            yield f"{number},{role},,{rest}"
            if role == "sample" and solos < SOLOS and rng.random() < 0.02:
                solos += 1
                yield f"{next(numbers)},solo,{number},{rest}"


def write(directory: Path, size: int, losses: tuple[int, ...], samples: int) -> int:
    groups = [group.name for group in algorithms.groups()][:size]
    design = {
        "baseline": {"group": groups[0]},
        "arms": [{"group": group} for group in groups],
        "deadline_ms": DEADLINE_MS,
        "paired": True,
    }
    costs = [
        {"group": group, "client_cpu_ms": 1 + rank / 2, "server_cpu_ms": 1 + rank / 3}
        for rank, group in enumerate(groups)
    ]
    with (directory / results.TRIALS_FILE).open("w") as file:
        file.write(HEADER)
        rows = sum(bool(file.write(line)) for line in lines(groups, losses, samples))
    run = {"source": "run", "name": "benchmark", "title": "Benchmark", "complete": True}
    results.write_run(directory, run | {"design": design, "costs": costs})
    return rows


def measure(directory: Path) -> tuple[float, float]:
    """Return the seconds that the command takes, and the megabytes of its largest process."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "pqshake", "report", directory],
        env={**os.environ, "PYTHONPATH": str(SOURCE)},
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        sys.exit("pqshake report failed")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def main() -> int:
    software.ensure(["report"])
    met = True
    for name, groups, losses, samples, most_s, most_mb in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            rows = write(Path(scratch), groups, losses, samples)
            seconds, megabytes = measure(Path(scratch))
        within = seconds < most_s and megabytes < most_mb
        met &= within
        print(
            f"{name}: {rows:,} rows in {groups * len(losses)} cells, {seconds:.1f} s and"
            f" {megabytes:.0f} MB ({'within' if within else 'beyond'} {most_s} s and {most_mb} MB)"
        )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
