"""Each protocol's slope against delay, and two other testbeds' SSH and IKEv2 beside ours.

python benchmarks/ssh_ikev2.py [slopes] [ssh] [ikev2]. Its exit status is 1 if any disagrees.
docs/ssh-ikev2.md names the sources.
"""

import math
import random
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import linear_regression, median, quantiles
from typing import Any, NamedTuple

from pqshake import api
from pqshake.pcap.packets import SYN, Addressed, read_packets
from pqshake.pcap.tshark import Tshark

Row = dict[str, Any]


class Estimate(NamedTuple):
    """A time with its 95% interval."""

    ms: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.ms:.2f} [{self.low:.2f}, {self.high:.2f}]"


SLOPES = """
protocol = ["tls", "http3", "openvpn", "ssh", "ikev2"]
group = ["x25519", "X25519MLKEM768"]
samples = 3
deadline = "20s"
network.delay = ["100ms", "400ms"]
"""
SLOPE_TOLERANCE = 0.15  # round trips

SSH = """
protocol = "ssh"
group = ["x25519", "X25519MLKEM768", "sntrup761x25519"]
samples = 30
case = [{ network.delay = "0ms" }, { network.delay = "25ms", network.rate = "10Mbit" }]
"""
THEIR_ADDED_MS = {
    "X25519MLKEM768": {0: Estimate(0.43, 0.36, 0.59), 25: Estimate(2.05, 1.89, 2.28)},
    "sntrup761x25519": {0: Estimate(37.10, 36.77, 37.39), 25: Estimate(38.33, 38.04, 38.87)},
}

IKEV2 = """
protocol = "ikev2"
group = ["x25519", "X25519MLKEM768"]
signature = "rsa2048"
deadline = "3s"
samples = 400
network = { delay = "100ms", loss = "2.5%" }
"""
THEIR_MEDIAN_MS = {"x25519": 473, "X25519MLKEM768": 687}
THEIR_SLOW = {"x25519": 0.12, "X25519MLKEM768": 0.165}  # beyond 3 s
THEIR_SAMPLES, ROUND_TRIP_MS = 200, 200


def counted_round_trips(capture: Path, rows: list[Row]) -> dict[int, int]:
    """Count in each trial how often the client sent something, and heard a round trip later."""
    packets: dict[int, list[Addressed]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as work:
        for each in read_packets(Tshark(Path("tshark"), Path(work)), capture, []):
            if each.packet.label:
                packets[each.packet.label.trial].append(each)
    counts = {}
    for row in rows:
        own = sorted(packets[int(row["trial"])], key=lambda each: each.packet.time_ns)
        count, asked_ms = 0, math.inf
        for _, source, _, packet in own:
            ms = (packet.time_ns - own[0].packet.time_ns) / 1e6
            if source == own[0].source:
                asked_ms = min(asked_ms, ms) if packet.payload or packet.flags & SYN else asked_ms
            elif asked_ms + 1.99 * float(row["delay_ms"]) <= ms <= float(row["total_ms"]) + 1:
                count, asked_ms = count + 1, math.inf
        counts[int(row["trial"])] = count
    return counts


def samples(folder: Path, experiment: str, capture: bool = False) -> dict[Any, list[Row]]:
    """Run an experiment, and return its samples by protocol and group."""
    (folder / "study.toml").write_text(experiment)
    run = api.run(str(folder / "study.toml"), out=folder / "out", report=False, capture=capture)
    found = defaultdict(list)
    for row in run.trials():
        if row["role"] == "sample":
            found[row["protocol"], row["group"]].append(row)
    return found


def slopes(folder: Path) -> bool:
    """Fit the quickest trial at each delay, since other work can only add time."""
    runs, agree = samples(folder, SLOPES, capture=True), True
    every = [row for rows in runs.values() for row in rows]
    counts = counted_round_trips(folder / "out/capture.pcapng", every)
    print(f"{'Round trips':26}{'capture':>8}{'slope':>8}")
    for (protocol, group), rows in sorted(runs.items()):
        delays = sorted({row["delay_ms"] for row in rows})
        times = [min(row["total_ms"] for row in rows if row["delay_ms"] == d) for d in delays]
        slope = linear_regression(delays, times).slope / 2
        counted = min(counts[row["trial"]] for row in rows)
        print(f"{protocol:9}{group:17}{counted:8}{slope:8.2f}")
        agree &= abs(slope - counted) <= SLOPE_TOLERANCE
    return agree


def added_ms(rows: list[Row], baseline: list[Row], column: str) -> Estimate:
    """Return the difference of two medians, with its 95% bootstrap interval."""
    times, base = ([row[column] for row in each] for each in (rows, baseline))
    rng = random.Random(1)
    draws = [
        median(rng.choices(times, k=len(times))) - median(rng.choices(base, k=len(base)))
        for _ in range(2000)
    ]
    low, *_, high = quantiles(draws, n=40)
    return Estimate(median(times) - median(base), low, high)


def ssh(folder: Path) -> bool:
    """Computing depends on the machine, so what the link adds to it is judged.

    Their relay acknowledges at once. So ours is the layer from the key share to NEWKEYS, which has
    no delayed ACK in it.
    """
    runs, agree = samples(folder, SSH), True
    print(f"{'Added to SSH, ms':18}{'delay':>6}{'theirs':>22}{'ours':>22}{'our handshake':>22}")
    for group, theirs in THEIR_ADDED_MS.items():
        ours = {}
        for delay_ms in theirs:
            pair = [
                [row for row in runs["ssh", each] if row["delay_ms"] == delay_ms]
                for each in (group, "x25519")
            ]
            ours[delay_ms] = added_ms(pair[0], pair[1], "tls_ms")
            shown = theirs[delay_ms], ours[delay_ms], added_ms(pair[0], pair[1], "handshake_ms")
            print(f"{group:18}{delay_ms:6}" + "".join(f"{each!s:>22}" for each in shown))
        their_ms, our_ms = (each[25].ms - each[0].ms for each in (theirs, ours))
        error = math.hypot(
            *((each.high - each.low) / 2 for each in (*theirs.values(), *ours.values()))
        )
        print(f"{'  by the link':24}{their_ms:22.2f}{our_ms:22.2f}   sampling error {error:.2f}")
        agree &= abs(our_ms - their_ms) <= error
    return agree


def ikev2(folder: Path) -> bool:
    """Their medians include the start of a program, so whole round trips are compared."""
    runs, agree = samples(folder, IKEV2), True
    print(f"{'IKEv2':16}{'median ms: theirs, ours':>24}{'over 3 s: theirs, ours':>25}   difference")
    for group, theirs in THEIR_SLOW.items():
        rows = runs["ikev2", group]
        ours_ms = median(row["total_ms"] for row in rows if row["status"] == "ok")
        ours = sum(row["status"] != "ok" for row in rows) / len(rows)
        variance = ours * (1 - ours) / len(rows) + theirs * (1 - theirs) / THEIR_SAMPLES
        difference, error = 100 * (ours - theirs), 196 * math.sqrt(variance)
        print(
            f"{group:16}{THEIR_MEDIAN_MS[group]:18}{ours_ms:6.0f}{theirs:18.1%}{ours:7.1%}"
            f"   {difference:+.1f} ± {error:.1f}"
        )
        agree &= abs(difference) <= error
        agree &= ours_ms // ROUND_TRIP_MS == THEIR_MEDIAN_MS[group] // ROUND_TRIP_MS
    return agree


def main() -> int:
    parts = {each.__name__: each for each in (slopes, ssh, ikev2)}
    agree = True
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            agree &= parts[name](Path(folder))
    return int(not agree)


if __name__ == "__main__":
    sys.exit(main())
