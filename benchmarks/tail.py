"""What chosen loss patterns gain, and whether they are right: python benchmarks/tail.py [CASE...]

targets      `run loss` beside the same command of version 0.1.0, in alternating pairs
release      the same without patterns, which should be no slower
coverage     intervals and verdicts on a simulated protocol whose distribution is known
tls, quic    the patterns' prediction against 20,000 plain samples a cell
paquin       the percentiles that Paquin, Stebila and Tamvada published
buffers      their FrodoKEM percentiles, from samples that lose whole send buffers as theirs did

A missed target is marked, and makes the exit status 1.
"""

import argparse
import csv
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from operator import truediv
from pathlib import Path
from statistics import NormalDist, fmean, median, stdev

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

import buffer_loss
from speed import missed, show

import simulated
from pqshake import api, stack
from pqshake.engine import controller
from pqshake.model.experiment import load
from runs import COMMAND, ROOT, settings
from testbeds import on_testbed

RELEASE = "a8be9ab"
DECIDED = ("real", "negligible")
THRESHOLDS_MS = (100, 500, 1100, 2500)
PUBLISHED_SAMPLES = 5000
PAQUIN = ("signature=ecdsap256", "network.delay=15.458ms", "network.rate=1000mbit")
BUFFER_SAMPLES = 1000


def table(directory, name):
    with (directory / "tables" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def interval(row, name, unit="ms"):
    return float(row[f"{name}_low_{unit}"]), float(row[f"{name}_high_{unit}"])


def run_loss(checkout, out, *overrides):
    """Return the seconds that a checkout takes for `run loss` with its report."""
    started = time.monotonic()
    subprocess.run(
        [*COMMAND, "run", "loss", "--out", out, *settings(*overrides)],
        env={**os.environ, "PYTHONPATH": str(checkout / "src")},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return time.monotonic() - started


def decided(directory, statistic, most_pct=100):
    rows = (row for row in table(directory, "verdict") if 0 < float(row["loss_pct"]) <= most_pct)
    return sum(row["statistic"] == statistic and row["verdict"] in DECIDED for row in rows)


def mean_width_ms(rows, loss_pct):
    ends = (interval(row, "restricted_mean") for row in rows if float(row["loss_pct"]) == loss_pct)
    return fmean(high - low for low, high in ends)


def built_release(folder, options):
    """Return a checkout of 0.1.0, once it and this one have built what they need."""
    released = options.released or folder / "released"
    if not released.exists():
        released.mkdir()
        tar = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        subprocess.run(["tar", "-x", "-C", released], input=tar, check=True)
    quick = ("samples=1", "network.loss=0%")
    run_loss(released, folder / "old-warm", *quick)
    run_loss(ROOT, folder / "new-warm", *quick, "patterns=0")
    return released


def side_by_side(folder, options, *overrides):
    """Yield the results of 0.1.0 and of this checkout, and the ratio of their times.

    The first pair has the default seed, and each further one the next. The order alternates.
    """
    released = built_release(folder, options)
    for seed in range(1, options.pairs + 1):
        old, new = folder / f"old-{seed}", folder / f"new-{seed}"
        runs = {old: (released, old, f"seed={seed}"), new: (ROOT, new, f"seed={seed}", *overrides)}
        seconds = {out: run_loss(*runs[out]) for out in [old, new][:: 1 if seed % 2 else -1]}
        steal = (json.loads((out / "run.json").read_text())["noise"]["steal_pct"] for out in runs)
        print(f" seed {seed}; the hypervisor took {next(steal)}% and {next(steal)}%")
        show(f"seconds over the {seconds[old]:.1f} of 0.1.0", seconds[new] / seconds[old])
        yield old, new, seconds[new] / seconds[old]


def release(folder, options):
    ratios = [ratio for *_, ratio in side_by_side(folder, options, "patterns=0")]
    show("the median of those", median(ratios), most=1)


def targets(folder, options):
    ratios = []
    for old, new, ratio in side_by_side(folder, options):
        ratios.append(ratio)
        show("p95 decided under loss, of 20, in 0.1.0", decided(old, "p95"))
        show("p95 decided under loss, of 20", decided(new, "p95"), 15)
        show("p99 decided at 1 and 3% loss, of 8", decided(new, "p99", 3), 6)
        # Each arm has no more patterns than it has samples in its five lossy cells.
        for pct in (1, 3, 6):
            widths = (mean_width_ms(table(*at), pct) for at in ((new, "tail"), (old, "summary")))
            show(f"mean's interval over 0.1.0's, {pct}% loss", truediv(*widths), most=0.2)
    show("the median of the ratios of seconds", median(ratios), most=1.5)


def coverage(folder, options):
    for name, (overrides, protocols) in simulated.SCENARIOS.items():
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
        losses = ["3%", "9%", "gemodel 1.5% 24.5%"]
        overrides = {"protocol": protocol, "group": "X25519MLKEM768", "network.loss": losses}
        overrides |= {"signature": signature, "samples": options.samples, "patterns": 2000}
        overrides |= {"slower_than": [f"{ms}ms" for ms in THRESHOLDS_MS]}
        # A baseline that cannot run has no control, which would repeat every sample.
        overrides |= {"fault": ["no-client-certificate", "none"]}
        results = api.run("loss", overrides, out=folder / "out")
        samples = [
            t for t in results.trials() if t["role"] == "sample" and t["status"] != "unsupported"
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
  cat(times$time_ms[findInterval(ends, cumsum(times$weight)) + 1], "\\n")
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
    programs = stack.ensure(controller.needs(experiment))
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
    "targets": targets,
    "release": release,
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
    parser.add_argument("--released", type=Path, help="a checkout of 0.1.0 [default: from git]")
    parser.add_argument("--pairs", type=int, default=4, help="of runs in targets and release")
    parser.add_argument("--runs", type=int, default=100, help="of each simulation")
    parser.add_argument("--samples", type=int, default=20_000, help="in each cell of tls and quic")
    parser.add_argument("--keep", type=Path, help="a new folder to keep the results in")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no case {', '.join(unknown)}; choose from {', '.join(CASES)}")
    for case_name in arguments.cases or CASES:
        print(case_name, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            place = (arguments.keep or Path(scratch)) / case_name
            place.mkdir(parents=True, exist_ok=True)
            CASES[case_name](place, arguments)
    sys.exit(bool(missed))
