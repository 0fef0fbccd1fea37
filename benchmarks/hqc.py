"""HQC on the default stack beside liboqs' reference code: python benchmarks/hqc.py

The two take turns, and each figure is the median CPU time of an operation through OpenSSL.
"""

import asyncio
import platform
import sys
from collections import defaultdict
from statistics import median

from pqshake import software
from pqshake.drivers.primitives import primitives
from pqshake.model import algorithms

TARGET = 15  # on x86_64
ROUNDS, REPEATS = 10, 5
OPERATIONS = ("keygen", "encapsulate", "decapsulate")
REFERENCE, DEFAULT = "oqs-unpatched", "oqs"


async def medians_ms(installed: software.Installation, group: str) -> dict[str, list[float]]:
    algorithm = algorithms.group(group)
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    async with primitives(installed, REFERENCE) as slow, primitives(installed, DEFAULT) as fast:
        for _ in range(ROUNDS):
            for operation in OPERATIONS:
                for name, tool in ((REFERENCE, slow), (DEFAULT, fast)):
                    taken = await tool.times_ms(algorithm, operation, REPEATS, cpu=True)
                    times[name, operation] += taken
    return {
        name: [median(times[name, operation]) for operation in OPERATIONS]
        for name in (REFERENCE, DEFAULT)
    }


def main() -> int:
    installed = software.ensure([REFERENCE])
    print(f"ms, with {installed.provenance()['liboqs-hqc']['multiply']}")
    print(" " * 22 + "".join(f"{name:>12}" for name in (*OPERATIONS, "sum")))
    ratios = []
    for group in ("hqc128", "hqc192", "hqc256"):
        found = asyncio.run(medians_ms(installed, group))
        for name, times in found.items():
            print(f"{group:8}{name:14}" + "".join(f"{ms:12.3f}" for ms in (*times, sum(times))))
        ratios.append(sum(found[REFERENCE]) / sum(found[DEFAULT]))
        print(f"{group:8}{ratios[-1]:.1f} times as fast")
    return int(platform.machine() == "x86_64" and min(ratios) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
