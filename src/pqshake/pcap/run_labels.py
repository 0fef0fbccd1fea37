"""The connections in a run's own capture, as the trials that they were."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from pqshake.common.errors import InputError
from pqshake.pcap.observation import Observation
from pqshake.store import results
from pqshake.store.capture import CAPTURE_FILE, Label


def from_trials_file(capture: Path, connections: Sequence[Observation]) -> None:
    """Label a capture that has no labels from the `trials.csv` beside it, if it is a run's."""
    if capture.name != CAPTURE_FILE or any(each.label for each in connections):
        return
    by_port = defaultdict(list)
    try:
        run = results.read_run(capture.parent)
        factors = [run["design"][f"{kind}_factors"] for kind in ("arm", "network")]
        for row in results.read_rows(capture.parent) if run["source"] == "run" else ():
            if row["client_port"] and row["start_s"]:
                values = ({key: row[key] for key in keys} for keys in factors)
                label = Label(int(row["trial"]), row["role"], "", "", *values)
                by_port[int(row["client_port"])].append((float(row["start_s"]), label))
    except (InputError, KeyError, TypeError, ValueError):
        return
    known = [each for each in connections if each.client_port in by_port]
    if not known:
        return
    # Ports are used again in a long run, so the time chooses among a port's trials.
    origin_s = median(each.first_ns / 1e9 - by_port[each.client_port][0][0] for each in known[:100])
    for each in known:
        start_s = each.first_ns / 1e9 - origin_s
        each.label = min(by_port[each.client_port], key=lambda trial: abs(trial[0] - start_s))[1]


def measured(connections: Sequence[Observation], left_out: Counter[str]) -> list[Observation]:
    """Return the connections that the run kept as results, and count the others."""
    labels = [each.label for each in connections if each.label]
    last_attempt = {(label.run, label.trial): label.attempt for label in labels}
    kept = []
    for each in connections:
        if each.label and each.label.role == "warmup":
            left_out["the run's warm-up connections"] += 1
        elif each.label and each.label.attempt != last_attempt[each.label.run, each.label.trial]:
            left_out["first attempts at trials that the run made again"] += 1
        else:
            kept.append(each)
    return kept
