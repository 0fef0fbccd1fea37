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

from pqshake import algorithms, results, stack  # noqa: E402

BLOCKS = 20
DEADLINE_MS = 10_000
SOLOS = 40

# Name, groups, loss rates, samples a cell, and the limits in seconds and megabytes.
CASES = (
    ("default", 6, (0, 1, 3, 6, 9, 12), 100, 20, 2000),
    ("large", 50, (0, 1, 2, 3, 4, 5, 6, 8, 10, 12), 3000, 90, 2000),
)


def attempt(rng: random.Random, rank: int, loss: int) -> dict[str, object]:
    packets = 10 + rank // 5
    drops = sum(rng.random() < loss / 100 for _ in range(packets))
    wait = sum(rng.choice((200, 200, 1000, 3000)) for _ in range(drops))
    work = (1.5 + rank) * rng.lognormvariate(0, 0.1)
    layers = {"tcp_ms": 10.1, "hello_ms": work / 4, "tls_ms": 10 + wait + work * 0.75}
    times = {"handshake_ms": sum(layers.values()), "total_ms": sum(layers.values()) + 10.2}
    times |= layers | {"request_ms": 0.1, "response_ms": 10.1}
    finished = times["total_ms"] < DEADLINE_MS
    return {
        **{column: round(ms, 4) for column, ms in times.items() if finished},
        "status": "ok" if finished else "timeout",
        "cause": ("lost SYN" if wait >= 1000 else "lost server flight") if drops else None,
        **dict.fromkeys(("packets_up", "packets_down"), packets + drops),
        **dict.fromkeys(("bytes_up", "bytes_down"), 700 * (packets + drops)),
        "drops_up": drops,
        "drops_down": 0,
        "client_cpu_ms": round(work / 2, 4),
        "link_late_ms": round(rng.random() / 10, 4),
    }


def trials(groups: list[str], losses: tuple[int, ...], samples: int) -> Iterator[dict[str, object]]:
    rng = random.Random(1)
    numbers = count(1)
    arms = [("control", 0, groups[0]), *(("sample", *each) for each in enumerate(groups))]
    solos = 0
    for block, repeat in product(range(1, BLOCKS + 1), range(samples // BLOCKS)):
        seed = rng.getrandbits(63)
        for (role, rank, group), loss in product(arms, losses):
            number = next(numbers)
            row = attempt(rng, rank, loss) | {
                **{"trial": number, "block": block, "repeat": repeat, "seed": seed, "role": role},
                **{"start_s": number / 100, "host": "bench", "client": "c1", "server": "s1"},
                **{"protocol": "tls", "group": group, "signature": "mldsa65", "auth": "server"},
                **{"delay_ms": 5, "loss": f"{loss}%", "loss_pct": loss, "hello_retry": False},
                **{"negotiated_group": group, "negotiated_signature": "mldsa65"},
            }
            yield row
            if role == "sample" and solos < SOLOS and rng.random() < 0.02:
                solos += 1
                yield row | {"trial": next(numbers), "role": "solo", "solo_of": number}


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
    rows = 0
    with results.TrialLog(directory) as log:
        log.begin([*results.COLUMNS, "client_cpu_ms", "link_late_ms"])
        for row in trials(groups, losses, samples):
            log.append(row)
            rows += 1
    run = {"source": "run", "title": "Benchmark", "complete": True}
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
    stack.ensure(["report"])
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
