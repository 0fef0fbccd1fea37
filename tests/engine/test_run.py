"""The main job on the real testbed."""

import math
import os
from collections import Counter
from itertools import pairwise

import pytest

from pqshake.model import settings as experiments
from pqshake.model.experiment import load
from runs import Run, measure, pqshake, settings

GROUPS = ["x25519", "X25519MLKEM768", "mlkem768", "hqc128"]
LAYERS = ["tcp_ms", "hello_ms", "tls_ms", "request_ms", "response_ms"]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """`run loss` through to its report, at a path with spaces and accents, in another locale."""
    out = tmp_path_factory.mktemp("run") / "mes résultats"
    grid = settings(
        "patterns=0", f"group={','.join(GROUPS)}", "network.loss=0%", "network.delay=0ms,10ms"
    )
    locale = {"LC_ALL": "de_DE.UTF-8", "SUDO_UID": "4321", "SUDO_GID": "4321"}
    done = pqshake("run", "loss", *grid, "--set", "samples=5", "--out", out, env=locale)
    assert done.returncode == 0, done.stderr
    return Run(out, done.stderr), done.stdout


@pytest.fixture(scope="module")
def lossy(tmp_path_factory):
    grid = settings(
        "patterns=0", "group=mlkem768", "network.loss=10%", "samples=400", "deadline=500ms"
    )
    grid += settings("network.delay=0ms", "hello=minimal", "signature=mldsa65")
    return measure(tmp_path_factory.mktemp("lossy"), "loss", *grid)


def test_a_run_ends_with_a_summary_and_the_path_of_its_report(clean):
    run, printed = clean
    assert all(name in printed for name in ("X25519MLKEM768", "ML-KEM-768", "HQC-128"))
    assert printed.splitlines()[-1] == f"Report: {run.directory / 'report.html'}"
    assert "X25519MLKEM768" in (run.directory / "report.html").read_text()


def test_each_group_is_the_one_negotiated(clean):
    rows = clean[0].rows()
    outcomes = Counter((r["group"], r["negotiated_group"], r["status"]) for r in rows)
    assert outcomes == {(group, group, "ok"): 10 for group in GROUPS}
    assert {row["negotiated_signature"] for row in rows} == {"ecdsap256"}


def test_the_layers_add_up_and_take_their_round_trips(clean):
    rows = clean[0].rows(delay_ms=10)
    assert len(rows) == 20
    for row in rows:
        times = [float(row[layer]) for layer in LAYERS]
        assert sum(times) == pytest.approx(float(row["total_ms"]), abs=1e-6)
        assert sum(times[:3]) == pytest.approx(float(row["handshake_ms"]), abs=1e-6)
        assert min(times[0], times[2], times[4]) >= 20


def test_the_record_has_what_it_takes_to_repeat_the_run(clean):
    record = clean[0].record
    assert record["complete"] and record["format_version"] == 2
    assert record["experiment"]["group"] == GROUPS
    assert record["stack"]["openssl"]["version"].startswith("3.4")
    assert record["host"]["tcp"]["tcp_no_metrics_save"] == "1"
    measured = {(c["quantity"], c["requested"]): c["measured"] for c in record["calibration"]}
    assert measured["rtt_ms", 20] >= 20
    assert measured["largest_frame_bytes", 1514] == 1514
    assert record["wall_s"] >= max(float(row["start_s"]) for row in clean[0].rows(None))


def test_results_belong_to_the_caller_of_sudo_and_hold_no_private_key(clean):
    files = [clean[0].directory, *clean[0].directory.rglob("*")]
    assert {path.stat().st_uid for path in files} == {os.geteuid() or 4321}
    assert not any(b"PRIVATE KEY" in path.read_bytes() for path in files if path.is_file())


@pytest.mark.parametrize("side", ["up", "down"])
def test_drops_agree_with_the_requested_loss(lossy, side):
    packets = sum(int(row[f"packets_{side}"]) for row in lossy.rows())
    drops = sum(int(row[f"drops_{side}"]) for row in lossy.rows())
    assert packets > 3000
    assert abs(drops - 0.1 * packets) <= 3.29 * math.sqrt(packets * 0.1 * 0.9)


def test_timeouts_stay_in_the_results_with_the_times_that_they_reached(lossy):
    assert Counter(row["role"] for row in lossy.rows(None))["control"] == len(lossy.rows()) == 400
    timeouts = lossy.rows(status="timeout")
    assert {row["total_ms"] for row in timeouts} == {""}
    assert {bool(row["tcp_ms"]) for row in timeouts} == {True, False}
    assert all(float(row["total_ms"]) <= 500 for row in lossy.rows(status="ok"))


def test_a_seed_loses_the_same_syn_in_sample_control_and_solo(lossy):
    connected = {row["seed"]: bool(row["tcp_ms"]) for row in lossy.rows()}
    repeats = lossy.rows("control") + lossy.rows("solo")
    assert len(repeats) > 400
    assert all(bool(row["tcp_ms"]) == connected[row["seed"]] for row in repeats)


def spans(rows, deadline_ms):
    starts = sorted((float(row["start_s"]), float(row["total_ms"] or deadline_ms)) for row in rows)
    return [(start, start + ms / 1000) for start, ms in starts]


def test_samples_overlap_and_solos_do_not(lossy):
    assert any(a[1] > b[0] for a, b in pairwise(spans(lossy.rows(), 500)))
    others = spans([row for row in lossy.rows(None) if row["role"] != "solo"], 500)
    for start, end in spans(lossy.rows("solo"), 500):
        assert not any(other[0] < end - 1e-5 and start < other[1] - 1e-5 for other in others)


def test_one_lane_is_strictly_serial(tmp_path):
    grid = settings(
        "patterns=0", "group=x25519", "network.loss=0%,100%", "samples=3", "deadline=100ms"
    )
    run = measure(tmp_path, "loss", *grid, "--lanes", "1")
    assert len(run.rows(status="timeout", loss="100%")) == 3
    assert all(a[1] <= b[0] + 1e-5 for a, b in pairwise(spans(run.rows(None), 100)))


def test_a_dead_link_gives_one_timeout_for_each_attempt(tmp_path):
    grid = settings(
        "patterns=0", "group=x25519,mlkem768", "network.loss=100%", "samples=50", "deadline=100ms"
    )
    rows = measure(tmp_path, "loss", *grid, *settings("network.delay=0ms")).rows()
    assert Counter((r["status"], r["packets_up"], r["drops_up"], r["cause"]) for r in rows) == {
        ("timeout", "1", "1", "SYN lost: not recovered"): 100
    }


def test_an_unsupported_cell_has_one_row_and_nothing_working_is_an_error(tmp_path):
    text = 'samples = 4\nfault = ["none", "no-client-certificate"]\n'
    run = measure(tmp_path, text)
    assert Counter(row["status"] for row in run.rows()) == {"ok": 4, "unsupported": 1}
    only = settings("fault=no-client-certificate")
    done = pqshake("run", tmp_path / "test.toml", *only, "--out", tmp_path / "none")
    assert done.returncode == 1
    assert "nothing in this experiment can work" in done.stderr


def optional_if_on_another_stack(name):
    other = any({arm.client_stack, arm.server_stack} - {"oqs"} for arm in load(name).arms)
    other |= any(arm.needs() & {"openssh", "strongswan"} for arm in load(name).arms)
    return pytest.param(name, marks=[pytest.mark.optional] if other else [])


@pytest.mark.parametrize("name", [optional_if_on_another_stack(n) for n in experiments.built_in()])
def test_every_built_in_experiment_runs_cut_down(name, tmp_path):
    experiment = load(name)
    first = experiment.arms[0]
    cut = ["samples=1", "patterns=0", "cpu_rounds=1"]
    if experiment.options.duration:
        cut = ["load=20/s", "duration=100ms"]
    if not experiment.is_local:
        cut += [] if first.label else [f"group={first.group}", f"signature={first.signature}"]
        cut += ["deadline=700ms"]
    if first.protocol == "ssh" or first.page:
        cut[-1] = "deadline=5s"  # for their many round trips
    cut += ["page=light", "network.preset=wifi"] if first.page else []
    run = measure(tmp_path, name, *settings(*cut))
    assert run.record["complete"]
    statuses = {row["status"] for row in run.rows()}
    assert "ok" in statuses
    assert "failed" not in statuses
