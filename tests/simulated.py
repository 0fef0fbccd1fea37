"""A simulated handshake whose exact distribution is known, run through the real plan and analysis.

It is shaped like TLS over TCP. A lost SYN or SYN-ACK costs 1 s, and the last packet of a flight
200 ms, both doubling. Any other segment costs 5 ms, and an acknowledgement nothing. For outages, a
packet follows the last by that wait and 4 ms.
"""

import csv
import io
import math
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from random import Random
from typing import NamedTuple

from pqshake.model.design import Design
from pqshake.model.experiment import load
from pqshake.planning.plan import Plan
from pqshake.store import results
from runs import ROOT

UP, DOWN = 0, 1
DEADLINE_MS = 10_000
QUANTILES = {"median": 0.5, "p95": 0.95, "p99": 0.99, "p999": 0.999}
_WORK_MS, _GAP_MS, _MUCH_LONGER_MS = 2, 4, 100

_ANALYSE = """
arguments <- commandArgs(TRUE)
source(arguments[1])
for (directory in arguments[-1]) {
  analysis <- analyse(read_results(directory))
  tables <- lapply(analysis[c("tail", "verdict")], merge, analysis$cells, by = "cell")
  tables$checks <- analysis$checks
  for (name in names(tables)) {
    write.csv(tables[[name]], file.path(directory, paste0(name, ".csv")), na = "")
  }
}
"""


class State(NamedTuple):
    step: int = 0
    tries: int = 0
    wait_ms: int = 0
    stalled: bool = False


@dataclass(frozen=True)
class Protocol:
    """A handshake with so many segments in the client's flight and in the server's."""

    hello: int
    flight: int

    @property
    @cache  # noqa: B019
    def steps(self):
        steps = [(UP, "opening"), (DOWN, "opening"), (UP, "ack")]
        for side, segments in ((UP, self.hello), (DOWN, self.flight)):
            steps += [(side, "middle"), (1 - side, "ack")] * (segments - 1)
            steps += [(side, "last"), (1 - side, "ack")]
        return steps

    def is_over(self, state):
        return state.step == len(self.steps) or state.wait_ms >= DEADLINE_MS

    def after(self, state, lost):
        step, tries, wait_ms, stalled = state
        kind = self.steps[step][1]
        if not lost or kind == "ack":
            return State(step + 1, tries if step == 0 else 0, wait_ms, stalled)
        if kind == "middle":
            return State(step, 0, wait_ms + 5, stalled)
        again, timer_ms = (0, 1000) if kind == "opening" else (step, 200)
        return State(again, tries + 1, wait_ms + timer_ms * 2**tries, True)


def _arms(flight):
    """The first two are identical."""
    return {
        "x25519": Protocol(1, flight),
        "x448": Protocol(1, flight),
        "bikel1": Protocol(2, flight + 1),
    }


_BURSTS = "gemodel 0.5% 24.5%,gemodel 10% 50% 70% 10%"
# Each has overrides of the built-in `loss`, and each group's protocol.
SCENARIOS = {
    "independent": (["network.loss=1%,3%,6%,12%"], _arms(8)),
    "harsh": (["network.loss=1%,3%,6%,12%", "pattern_loss=16%", "patterns=1200"], _arms(3)),
    "gemodel": ([f"network.loss={_BURSTS}"], _arms(8)),
    "outages": (["network.loss=bursts 2% 50ms,bursts 8% 400ms"], _arms(8)),
    "one-sided": (["network.up.loss=0%,2%", "network.down.loss=5%"], _arms(8)),
    "long-flight": (
        ["network.loss=0.3%,2%", "response=200KB", "baseline.response=200KB"],
        _arms(150),
    ),
    "heavy-loss": (["network.loss=15%", "patterns=400", "samples=60"], _arms(12)),
    "few-patterns": (["network.loss=2%,8%", "patterns=200", "samples=100"], _arms(8)),
}


def experiment(seed, protocols, *overrides):
    common = [f"group={','.join(protocols)}", "samples=20", "slower_than=1100ms", f"seed={seed}"]
    common += ["patterns=800", "pattern_loss=0%", "network.delay=0ms"]
    return load("loss", [*common, *overrides])


def _spread_ms(wait_ms):
    return 1 + 0.03 * wait_ms


class Truth:
    """The exact distribution, from following every state of the protocol and the two chains."""

    def __init__(self, protocol, link):
        chains = link.up.loss, link.down.loss
        starts = [((False, 1 - chain.bad), (True, chain.bad)) for chain in chains]
        live = {(State(), (up, down)): p * q for up, p in starts[UP] for down, q in starts[DOWN]}
        if outages := chains[UP].outages:
            live = {(State(), outages.share): 1.0}
        self.ends = defaultdict(float)
        while live:
            following = defaultdict(float)
            for (state, memory), mass in live.items():
                if protocol.is_over(state):
                    self.ends[state.wait_ms, state.stalled] += mass
                    continue
                for key, chance in _steps(protocol, chains, state, memory):
                    following[key] += mass * chance
            live = {key: mass for key, mass in following.items() if mass > 1e-11}

    def share_within(self, ms):
        return sum(
            mass * min(max((ms - _WORK_MS - wait_ms) / _spread_ms(wait_ms), 0), 1)
            for (wait_ms, _), mass in self.ends.items()
        )

    def quantile(self, p):
        if self.share_within(DEADLINE_MS) < p:
            return math.inf
        low, high = 0, DEADLINE_MS
        for _ in range(40):
            middle = (low + high) / 2
            low, high = (middle, high) if self.share_within(middle) < p else (low, middle)
        return high

    def statistics(self):
        """Return each by its name in verdict.csv."""
        mean_ms = sum(
            mass * min(_WORK_MS + wait_ms + _spread_ms(wait_ms) / 2, DEADLINE_MS)
            for (wait_ms, _), mass in self.ends.items()
        )
        return {name: self.quantile(p) for name, p in QUANTILES.items()} | {
            "mean": mean_ms,
            "stall": 100 * sum(mass for (_, stalled), mass in self.ends.items() if stalled),
            "much_longer": 100 * (1 - self.share_within(_MUCH_LONGER_MS)),
            "slower_than_1100ms": 100 * (1 - self.share_within(1100)),
        }


@cache
def truth(protocol, link):
    return Truth(protocol, link).statistics()


def _steps(protocol, chains, state, memory):
    """Yield what may follow a state, and its chance.

    The link's memory is whether each chain is bad, or the chance that it is out.
    """
    side = protocol.steps[state.step][0]
    outages = chains[side].outages
    loss, turn = (memory, 0) if outages else _chances(chains[side], memory[side])
    for lost, chance in ((True, loss), (False, 1 - loss)):
        after = protocol.after(state, lost)
        if outages:
            yield (after, outages.chance_out(lost, _GAP_MS + after.wait_ms - state.wait_ms)), chance
        else:
            turned = tuple(bad ^ (each == side) for each, bad in enumerate(memory))
            yield (after, memory), chance * (1 - turn)
            yield (after, turned), chance * turn


def _timeline(outages, first_ms, random):
    """Return a function that says whether the link is out at a time, which must not go back."""
    up_ms = outages.mean_ms * (1 - outages.share) / outages.share
    if first_ms is None:
        first_ms = 0 if random.random() < outages.share else random.expovariate(1 / up_ms)
    out, until_ms = False, first_ms

    def is_out(now_ms):
        nonlocal out, until_ms
        while until_ms <= now_ms:
            out = not out
            until_ms += random.expovariate(1 / (outages.mean_ms if out else up_ms))
        return out

    return is_out


def _chances(chain, bad):
    return (chain.loss_bad, chain.to_good) if bad else (chain.loss_good, chain.to_bad)


def _fates(chain, chosen, random):
    """Yield one direction's losses as native/link/channel.c decides them."""
    bad = random.random() < chain.bad
    for packet in range(10**9):
        loss, turn = _chances(chain, bad)
        lost = random.random() < loss
        bad ^= random.random() < turn
        yield chosen[packet] == "1" if packet < len(chosen) else lost


def _attempt(protocol, trial, link, noise):
    pattern = trial.pattern
    chains = pattern.later if pattern else (link.up.loss, link.down.loss)
    chosen = (pattern.up, pattern.down) if pattern else ("", "")
    fates = [_fates(chains[s], chosen[s], Random(2 * trial.seed + s)) for s in (UP, DOWN)]
    state, offered, losses = State(), [0, 0], ([], [])
    gaps, last_ms = [], 0
    if outages := chains[UP].outages:
        is_out = _timeline(outages, pattern and pattern.first_outage_ms, Random(trial.seed))
    while not protocol.is_over(state):
        side, now_ms = protocol.steps[state.step][0], _GAP_MS * sum(offered) + state.wait_ms
        offered[side] += 1
        lost = is_out(now_ms) if outages else next(fates[side])
        gaps.append(f"{'-' * lost}{1000 * (now_ms - last_ms)}")
        last_ms = now_ms
        if lost:
            losses[side].append(f"{'ud'[side]}{offered[side]}")
        state = protocol.after(state, lost)
    time_ms = _WORK_MS + state.wait_ms + noise.random() * _spread_ms(state.wait_ms)
    row = {"status": "timeout"}
    if time_ms < DEADLINE_MS:
        row = {"status": "ok", "handshake_ms": time_ms, "total_ms": time_ms}
    if state.wait_ms:
        row["cause_kind"] = "retransmission-timeout" if state.stalled else "fast-retransmit"
    if outages:
        row["pattern_gaps"] = " ".join(gaps)
    for side, name in enumerate(("up", "down")):
        row[f"drops_{name}"] = len(losses[side])
        row[f"pattern_packets_{name}"] = row[f"pattern_handshake_{name}"] = offered[side]
    return row | {"pattern": " ".join(losses[UP] + losses[DOWN]) or "none"}


def simulate(experiment, protocols):
    """Return the `run.json` and the rows of a run, given each group's protocol."""
    plan, design = Plan(experiment, 1), Design(experiment)
    noise = Random(experiment.options.seed)
    columns = [
        design.arm_values(c.arm) | design.network_values(c.network) for c in experiment.cells
    ]
    rows = []
    for trial in (trial for block in plan.block_numbers for trial in plan.block(block)):
        cell, own = experiment.cells[trial.cell], columns[trial.cell]
        rows.append(
            {"trial": trial.id, "block": trial.block, "repeat": trial.repeat, "role": trial.role}
            | (trial.pattern.columns(own) if trial.pattern else own)
            | _attempt(protocols[cell.arm.group], trial, cell.network.link, noise)
        )
    run = {"source": "run", "name": "simulated", "title": "Simulated", "complete": True}
    return run | {"design": design.describe() | plan.pattern_design()}, rows


def analyse(folder, runs):
    """Analyse runs in one R process. Return each one's tail, verdict and checks, by name."""
    directories = []
    for number, (run, rows) in enumerate(runs):
        directories.append(folder / str(number))
        results.write_results(directories[-1], run, rows)
    command = ["Rscript", "-e", _ANALYSE, ROOT / "reports/load.R", *directories]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [
        {
            name: list(csv.DictReader(io.StringIO((directory / f"{name}.csv").read_text())))
            for name in ("tail", "verdict", "checks")
        }
        for directory in directories
    ]


def twins_differ(found):
    """Say whether any statistic of the baseline's twin was called different."""
    return any(row["group"] == "x448" and row["verdict"] == "real" for row in found["verdict"])


def check_failed(found):
    (check,) = (row for row in found["checks"] if row["check"] == "Patterns against samples")
    return check["outcome"] == "failed"


def coverage(experiment, protocols, found):
    """Yield (what, statistic, whether its interval holds the truth) for one analysed run."""
    links = {}
    for network in experiment.networks:
        columns = network.columns()
        links[tuple(columns[key] or "" for key in ("loss", "loss_up", "loss_down"))] = network.link

    def true_for(row, group):
        link = links[tuple(row.get(key, "") for key in ("loss", "loss_up", "loss_down"))]
        return truth(protocols[group], link)

    for row in (row for row in found["tail"] if row["method"] == "patterns"):
        for name, value in true_for(row, row["group"]).items():
            stem = "restricted_mean" if name == "mean" else name
            unit = "pct" if f"{stem}_pct" in row else "ms"
            low, high = float(row[f"{stem}_low_{unit}"]), float(row[f"{stem}_high_{unit}"])
            if (low, high) != (0, math.inf):
                yield "estimate", name, low <= value <= high
    baseline = experiment.arms[0].group
    for row in (row for row in found["verdict"] if row["method"] == "patterns" and row["p"]):
        name = row["statistic"]
        added = true_for(row, row["group"])[name] - true_for(row, baseline)[name]
        if not math.isnan(added):
            yield "difference", name, float(row["low_ms"]) <= added <= float(row["high_ms"])
