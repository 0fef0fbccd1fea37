"""What lanes gain, and what they cost in bias: python benchmarks/speed.py [CASE...]

Each case is a real run, and each ratio compares figures of that one run. A missed target is marked,
and makes the exit status 1.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from speed_peers import peer_rates

from pqshake import software
from pqshake.engine import controller
from pqshake.engine.launch import MOST_LANES
from pqshake.model.experiment import load
from pqshake.model.settings import built_in
from pqshake.planning.plan import Plan
from runs import Run, measure, settings
from testbeds import on_testbed

missed = []
# A link with no delay leaves the least room for overlapping.
SHORT = ("network.delay=0ms", "hello=minimal", "signature=mldsa65")


def show(label, value, least=None, most=None):
    ok = (least is None or value >= least) and (most is None or value <= most)
    bounds = [
        f"{word} {n:.3g}" for word, n in (("at least", least), ("at most", most)) if n is not None
    ]
    print(
        f"  {label:<46}{value:>9.3f}   {', '.join(bounds)}{'' if ok else '   MISSED'}", flush=True
    )
    if not ok:
        missed.append(label)


def timed_run(folder, name, *overrides, full=False):
    plan = Plan(load(name, overrides, full=full), MOST_LANES)
    started = time.monotonic()
    done = measure(folder, name, *settings(*overrides), *(["--full"] if full else []))
    took_s = time.monotonic() - started
    show("seconds, start to end", took_s)
    show("--dry-run's estimate over that", plan.estimated_s / took_s, 0.7, 1.3)
    for warning in done.record["warnings"]:
        print(f"  warning: {warning['message']}")
    return done


def handshake_ms(row):
    return float(row["handshake_ms"] or 10_000)


def show_bias(done):
    by_id = {row["trial"]: row for row in done.rows()}
    pairs = [(by_id[solo["solo_of"]], solo) for solo in done.rows("solo")]
    laned, alone = ([handshake_ms(pair[side]) for pair in pairs] for side in (0, 1))
    differences = [one - other for one, other in zip(laned, alone, strict=True)]
    difference_pct = median(100 * ms / solo for ms, solo in zip(differences, alone, strict=True))
    show("solo repeats", len(pairs))
    show("lanes minus solo, median, ms", median(differences))
    # The rule is 5% or 0.3 ms.
    bounds = (-5, 5) if abs(median(differences)) > 0.3 else ()
    show("lanes minus solo, median, %", difference_pct, *bounds)
    if short := [ms for ms, solo in zip(differences, alone, strict=True) if solo < 100]:
        show("the same in ms, trials under 100 ms only", median(short))
    p95 = [quantiles(times, n=20, method="inclusive")[-1] for times in (laned, alone)]
    show("lanes over solo, p95", p95[0] / p95[1], 0.85, 1.15)
    same = [all(a[key] == b[key] for key in ("drops_up", "drops_down")) for a, b in pairs]
    show("share with equal drops", sum(same) / len(same), 0.95)


def speed_up(least, *overrides):
    def case(folder):
        done = timed_run(folder, "loss", *SHORT, "patterns=0", "group=mlkem768", *overrides)
        serial_s = sum(map(handshake_ms, done.rows() + done.rows("control"))) / 1000
        show("sum of handshake times over wall_s", serial_s / done.record["wall_s"], least)
        show_bias(done)

    return case


def floor(folder):
    done = timed_run(folder, "loss", "patterns=0", "samples=20", full=True)
    rows = [row for row in done.rows(None) if row["role"] != "warmup"]
    clean_ms = {
        group: median(float(row["total_ms"]) for row in done.rows(group=group, loss="0%"))
        for group in {row["group"] for row in rows}
    }
    floor_s = sum(clean_ms[row["group"]] for row in rows) / 1000 + 10
    show("wall_s over the floor", done.record["wall_s"] / floor_s, most=1.3)
    show_bias(done)


def peers(folder):
    """In turns, because a virtual machine's speed changes within seconds."""
    grid = [*SHORT, "group=x25519", "signature=ed25519", "network.loss=0%", "samples=500"]
    ours, theirs = [], []
    for turn in range(7):
        (folder / str(turn)).mkdir()
        done = measure(folder / str(turn), "loss", *settings(*grid, "patterns=0"))
        starts = [float(row["start_s"]) for row in done.rows() + done.rows("control")]
        ours.append((len(starts) - 1) / (max(starts) - min(starts)))
        theirs.append(on_testbed(peer_rates))
    show("trials a second", median(ours))
    for peer in ("s_client", "s_time"):
        ratios = (own / rates[peer] for own, rates in zip(ours, theirs, strict=True))
        show(f"over openssl {peer}", median(ratios), {"s_client": 5, "s_time": 0.8}[peer])


def estimates(folder):
    """Every built-in experiment that uses the testbed, but for the ramp, which ends early."""
    for name in built_in():
        experiment = load(name)
        if not experiment.is_local and not experiment.options.ramp:
            print(f" {name}")
            (folder / name).mkdir()
            timed_run(folder / name, name)


def load_held(folder):
    # A ramp of one step, so that no control doubles the time.
    grid = ["group=X25519MLKEM768", "response=4KB", "duration=5min", "ramp=true"]
    rows = measure(folder, "layers", *settings(*grid)).rows(status="ok")
    starts = [float(row["start_s"]) for row in rows]
    show("successes", len(rows), 30_000)
    show("achieved a second", (len(starts) - 1) / (max(starts) - min(starts)), 99, 101)
    show("lateness, p99, ms", quantiles((float(row["late_ms"]) for row in rows), n=100)[-1])


def memory(folder):
    """The real plan, ledger and writer, fed one real row for every planned trial."""
    grid = ["group=x25519", "network.loss=0%"]
    (row,) = measure(folder, "loss", *settings(*grid, "samples=1", "patterns=0")).rows()
    plan = Plan(load("loss", ["samples=5000", "patterns=0"], full=True), 256)

    def feed(recorder):
        for number in range(1, plan.blocks + 1):
            for trial in plan.block(number):
                recorder.take("row", row | {"trial": trial.id})

    controller.measure(plan, software.ensure(["tls"]), folder / "large", feed)
    with (Run(folder / "large").directory / "trials.csv").open() as lines:
        show("million rows", sum(1 for _ in lines) / 1e6)
    show("peak MB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000, most=300)


LOSSY = ("network.loss=10%", "signature=ed25519", "samples=2000")
CASES = {
    "memory": memory,
    "loss-1000": speed_up(10, "network.loss=10%", "samples=1000"),
    "loss-3000": speed_up(30, "network.loss=10%", "samples=3000"),
    "delay": speed_up(10, "network.loss=0%", "network.delay=50ms", "samples=1000"),
    "quic": speed_up(5, "protocol=quic", *LOSSY),
    "openvpn": speed_up(10, "protocol=openvpn", *LOSSY),
    "floor": floor,
    "peers": peers,
    "estimates": estimates,
    "load": load_held,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(CASES):
        sys.exit(f"no case {', '.join(unknown)}; choose from {', '.join(CASES)}")
    for name in sys.argv[1:] or CASES:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            CASES[name](Path(scratch))
    sys.exit(bool(missed))
