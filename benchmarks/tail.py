"""What chosen loss patterns gain, and whether they are right: python benchmarks/tail.py [CASE...]

These run a built-in experiment beside a checkout of the last release. They need a quiet machine.
time         the seconds of `run loss`
width        the intervals of its added means, against 800 of the release's patterns on its grid
decided      how many of its comparisons of p95 under loss are decided, on each seed
migration    the seconds and the intervals of `run migration`

These check that the estimates are right.
coverage     intervals and verdicts on a simulated protocol whose distribution is known
tls, quic    the patterns' prediction against 20,000 plain samples a cell
paquin       the percentiles that Paquin, Stebila and Tamvada published
buffers      their FrodoKEM percentiles, from samples that lose whole send buffers as theirs did

Cases share their runs, also between calls with the same --keep. A missed target is marked, and
makes the exit status 1.
"""

import argparse
import csv
import math
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import NormalDist, fmean, median, stdev

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import buffer_loss
from speed import missed, show

import simulated
from pqshake import api, software
from pqshake.engine import controller
from pqshake.model.experiment import load
from runs import COMMAND, ROOT, settings
from testbeds import on_testbed

RELEASE = "4cabf24"
DECIDED = ("real", "negligible")
THRESHOLDS_MS = (100, 500, 1100, 2500)
AGREEMENT_LOSSES = ["3%", "9%", "gemodel 1.5% 24.5%", "bursts 2% 50ms"]
PUBLISHED_SAMPLES = 5000
PAQUIN = ("signature=ecdsap256", "network.delay=15.458ms", "network.rate=1000mbit")
PAQUIN += ("hello=minimal", "pattern_loss=0%")
BUFFER_SAMPLES = 1000
# The release on today's grid. Its samples have no part in the intervals of its means under loss.
SAME_GRID = ("network.delay=15ms", "hello=browser", "signature=ecdsap256", "samples=20")


def table(directory, name):
    with (directory / "tables" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def interval(row, name, unit="ms"):
    return float(row[f"{name}_low_{unit}"]), float(row[f"{name}_high_{unit}"])


def checkout(options, is_released):
    if not is_released:
        return ROOT
    released = options.released or options.keep / "released"
    if not released.exists():
        released.mkdir()
        tar = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        subprocess.run(["tar", "-x", "-C", released], input=tar, check=True)
    return released


def built_in(options, name, seed, *overrides, is_released=False):
    """Return the results of a whole command, with its report, and the seconds that it took."""

    def timed(label, *overrides):
        out = options.keep / f"{'old' if is_released else 'new'}-{name}-{label}"
        if not (out / "seconds").exists():
            started = time.monotonic()
            subprocess.run(
                [*COMMAND, "run", name, "--out", out, *settings(*overrides)],
                env={**os.environ, "PYTHONPATH": str(checkout(options, is_released) / "src")},
                stdout=subprocess.DEVNULL,
                check=True,
            )
            (out / "seconds").write_text(str(time.monotonic() - started))
        return out, float((out / "seconds").read_text())

    # The first run of a checkout builds its programs and installs its R package.
    timed("warm", "samples=1", "patterns=0", "cpu_rounds=1")
    return timed(f"{seed}{'-changed' * bool(overrides)}", f"seed={seed}", *overrides)


def side_by_side(options, name, most):
    """Show the ratio of the times, from pairs in alternating order. Return each pair's results."""
    pairs, ratios = [], []
    for seed in range(1, options.pairs + 1):
        order = (True, False) if seed % 2 else (False, True)
        runs = {each: built_in(options, name, seed, is_released=each) for each in order}
        (old, old_s), (new, new_s) = runs[True], runs[False]
        show(f"seed {seed}: {new_s:.0f} s over the release's {old_s:.0f} s", new_s / old_s)
        pairs.append((old, new))
        ratios.append(new_s / old_s)
    show("the median of those", median(ratios), most=most)
    return pairs


def loss_time(_, options):
    side_by_side(options, "loss", 0.6)


def added_mean_width_ms(runs, loss_pct):
    return fmean(
        float(row["high_ms"]) - float(row["low_ms"])
        for out, _ in runs
        for row in table(out, "verdict")
        if (row["statistic"], float(row["loss_pct"])) == ("mean", loss_pct)
    )


def width(_, options):
    seeds = range(1, options.seeds + 1)
    new = [built_in(options, "loss", seed) for seed in seeds]
    old = [built_in(options, "loss", seed, *SAME_GRID, is_released=True) for seed in seeds]
    for pct in (3, 6, 9, 12):
        old_ms, new_ms = (added_mean_width_ms(runs, pct) for runs in (old, new))
        show(f"{pct}% loss: {new_ms:.1f} ms over {old_ms:.1f} ms", new_ms / old_ms, most=0.5)


def decided(_, options):
    for seed in range(1, options.seeds + 1):
        rows = table(built_in(options, "loss", seed)[0], "verdict")
        rows = [row for row in rows if row["statistic"] == "p95" and float(row["loss_pct"])]
        show(f"seed {seed}, of {len(rows)}", sum(row["verdict"] in DECIDED for row in rows), 15)


def migration(_, options):
    def width_ms(runs, name):
        rows = (row for out in runs for row in table(out, "mix") if row[f"added_{name}_ms"])
        return fmean(high - low for low, high in (interval(row, f"added_{name}") for row in rows))

    old, new = zip(*side_by_side(options, "migration", 0.7), strict=True)
    for name in ("median", "p95", "restricted_mean"):
        old_ms, new_ms = width_ms(old, name), width_ms(new, name)
        show(f"added {name}: {new_ms:.2f} ms over {old_ms:.2f} ms", new_ms / old_ms, most=1)


def coverage(folder, options):
    for name in options.scenario or simulated.SCENARIOS:
        overrides, protocols = simulated.SCENARIOS[name]
        print(f" {name}, {options.runs} runs", flush=True)
        experiments = [
            simulated.experiment(seed, protocols, *overrides) for seed in range(options.runs)
        ]
        found = simulated.analyse(
            folder / name, (simulated.simulate(e, protocols) for e in experiments)
        )
        covered = defaultdict(list)
        for experiment, each in zip(experiments, found, strict=True):
            for what, statistic, holds in simulated.coverage(experiment, protocols, each):
                covered[what, statistic].append(holds)
        for (what, statistic), holds in covered.items():
            show(f"{what}, {statistic} ({len(holds)})", fmean(holds), 0.93)
        show(
            "runs that call identical arms different",
            fmean(map(simulated.twins_differ, found)),
            most=0.05,
        )
        show(
            "runs whose check of the patterns fails",
            fmean(map(simulated.check_failed, found)),
            most=0.05,
        )


def sample_interval(times, p):
    reach = 1.96 * math.sqrt(p * (1 - p) * len(times))
    return times[math.floor(p * len(times) - reach)], times[
        min(math.ceil(p * len(times) + reach), len(times) - 1)
    ]


def agreement(protocol, signature):
    def case(folder, options):
        overrides = {
            "protocol": protocol,
            "group": "X25519MLKEM768",
            "network.loss": options.loss or AGREEMENT_LOSSES,
        }
        overrides |= {"signature": signature, "samples": 20, "patterns": 2000}
        overrides |= {"slower_than": [f"{ms}ms" for ms in THRESHOLDS_MS]}
        # A baseline that cannot run has no control, which would repeat every sample.
        overrides |= {"fault": ["no-client-certificate", "none"]}
        results = api.run("loss", overrides, out=folder / "out")
        # A run's own samples count in its estimates, so the plain ones come from another.
        plainly = overrides | {"samples": options.samples, "patterns": 0, "seed": 2}
        plain = api.run("loss", plainly, out=folder / "plain", report=False)
        samples = [
            t for t in plain.trials() if t["role"] == "sample" and t["status"] != "unsupported"
        ]
        rows = [row for row in table(results.path, "tail") if row["method"]]
        # One in twenty runs of the benchmark may miss by chance.
        limit = NormalDist().inv_cdf(1 - 0.025 / (len(rows) * (len(THRESHOLDS_MS) + 1)))
        for row in rows:
            print(f" {row['loss']}, from {row['method']}")
            show("the estimates come from the patterns", row["method"] == "patterns", 1)
            own = (t for t in samples if t["loss"] == row["loss"])
            times = sorted((t["status"] != "failed" and t["handshake_ms"]) or math.inf for t in own)
            compare_means(row, times, limit)
            for name, p in simulated.QUANTILES.items():
                (low, high), (least, most) = interval(row, name), sample_interval(times, p)
                predicted, seen = float(row[f"{name}_ms"]), times[int(p * len(times))]
                show(
                    f"{name}: {predicted:.1f}, {seen:.1f} ms; overlap",
                    low <= most and least <= high,
                    1,
                )

    return case


def compare_means(row, times, limit):
    """Show the patterns' estimate, the samples', and their difference in standard errors."""
    counted = {("restricted_mean", "ms"): [min(ms, 10_000) for ms in times]}
    for threshold in THRESHOLDS_MS:
        counted[f"slower_than_{threshold}ms", "pct"] = [100 * (ms > threshold) for ms in times]
    for (name, unit), values in counted.items():
        predicted, (low, high) = float(row[f"{name}_{unit}"]), interval(row, name, unit)
        error = math.hypot((high - low) / 4, stdev(values) / math.sqrt(len(values)))
        label = f"{name}: {predicted:.2f}, {fmean(values):.2f} {unit}; z"
        show(label, (predicted - fmean(values)) / error, -limit, limit)


_BANDS = f"""
arguments <- commandArgs(TRUE)
source(arguments[1])
analysis <- analyse(read_results(arguments[2]))
for (cell in analysis$cells$cell) for (p in c(0.5, 0.95)) {{
  times <- cell_distribution(analysis, cell)
  ends <- p + c(-1.96, 1.96) * sqrt(p * (1 - p) / {PUBLISHED_SAMPLES})
  cat(times$time_ms[findInterval(ends, 1 - times$slower_pct / 100)], "\\n")
}}
"""


def published_figures():
    """benchmarks/data/paquin.csv has those of xvzcf/pq-tls-benchmark, emulation-exp/data/kex."""
    with (ROOT / "benchmarks/data/paquin.csv").open(newline="") as file:
        published = {(row["group"], row["loss_pct"]): row for row in csv.DictReader(file)}
    groups, rates = (list(dict.fromkeys(key[part] for key in published)) for part in (0, 1))
    return published, groups, rates


def agrees(name, theirs, ours, ends):
    """Show a published percentile beside ours. Say whether it is within 5% of some of our ends."""
    holds = 0.95 * min(ends) <= theirs <= 1.05 * max(ends)
    ranged = f"{ours:.0f} [{min(ends):.0f}, {max(ends):.0f}]"
    print(f"  {name:<32}{theirs:5.0f}, ours {ranged:<18}{'' if holds else '!'}")
    return holds


def paquin(folder, _):
    """A percentile agrees if it is within 5% of our interval, or of the range of 5,000 samples."""
    published, groups, rates = published_figures()
    overrides = [f"group={','.join(groups)}", f"baseline.group={groups[0]}", *PAQUIN]
    overrides += [f"network.loss={'%,'.join(rates)}%", "samples=20", "patterns=3000"]
    out = api.run("loss", overrides, out=folder / "out").path
    printed = subprocess.check_output(
        ["Rscript", "-e", _BANDS, ROOT / "reports/load.R", out], text=True
    )
    bands = ([float(word) for word in line.split()] for line in printed.splitlines())
    agreed = []
    for row in table(out, "tail"):
        for name in ("median", "p95"):
            theirs = float(published[row["group"], row["loss_pct"]][f"{name}_ms"])
            ends = (*interval(row, name), *next(bands))
            holds = agrees(
                f"{row['group']}, {row['loss']}, {name}", theirs, float(row[f"{name}_ms"]), ends
            )
            agreed.append(holds and row["method"] == "patterns")
    show(f"percentiles that agree, of {len(agreed)}", sum(agreed), len(agreed))


def buffers(*_):
    """Here a percentile agrees if it is within 5% of the interval of our plain samples."""
    published, (_, group), rates = published_figures()
    overrides = [f"group={group}", f"baseline.group={group}", "network.loss=0%", *PAQUIN]
    experiment = load("loss", overrides)
    programs = software.ensure(controller.needs(experiment))
    shares = [float(rate) / 100 for rate in rates]
    measure = partial(buffer_loss.sorted_times_ms, experiment, programs, shares, BUFFER_SAMPLES)
    agreed = [
        agrees(
            f"{rate}%, {name}",
            float(published[group, rate][f"{name}_ms"]),
            times[int(p * len(times))],
            sample_interval(times, p),
        )
        for rate, times in zip(rates, on_testbed(measure, *experiment.networks), strict=True)
        for name, p in (("median", 0.5), ("p95", 0.95))
    ]
    show(f"percentiles that agree, of {len(agreed)}", sum(agreed), len(agreed))


CASES = {
    "time": loss_time,
    "width": width,
    "decided": decided,
    "migration": migration,
    "coverage": coverage,
    "tls": agreement("tls", "mldsa65"),
    "quic": agreement("quic", "ed25519"),
    "paquin": paquin,
    "buffers": buffers,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE")
    add = parser.add_argument
    add("--released", type=Path, help=f"a checkout of {RELEASE} [default: from git]")
    add("--pairs", type=int, default=2, help="of runs in time and migration")
    add("--seeds", type=int, default=4, help="in width and decided")
    add("--runs", type=int, default=100, help="of each simulation")
    add("--scenario", action="append", choices=simulated.SCENARIOS, help="simulate only this")
    add("--samples", type=int, default=20_000, help="in each cell of tls and quic")
    add("--loss", action="append", help="the only loss in tls and quic")
    add("--keep", type=Path, help="a folder to keep the results in")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no case {', '.join(unknown)}; choose from {', '.join(CASES)}")
    with tempfile.TemporaryDirectory() as scratch:
        arguments.keep = arguments.keep or Path(scratch)
        arguments.keep.mkdir(parents=True, exist_ok=True)
        for case_name in arguments.cases or CASES:
            print(case_name, flush=True)
            place = Path(tempfile.mkdtemp(prefix=f"{case_name}-", dir=arguments.keep))
            CASES[case_name](place, arguments)
    sys.exit(bool(missed))
