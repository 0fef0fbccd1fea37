import json
import socket
import subprocess
from contextlib import suppress
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
from prometheus_client.parser import text_string_to_metric_families

from pqshake import software
from pqshake.common.errors import InputError
from pqshake.engine import metrics
from pqshake.model.experiment import load
from pqshake.planning.plan import Plan
from runs import COMMAND, free_port, pqshake, settings, started, wait_until


@pytest.mark.parametrize(
    ("text", "where"),
    [
        ("9464", "127.0.0.1"),
        (":9464", "127.0.0.1"),
        ("0.0.0.0:9464", "0.0.0.0"),
        ("[::1]:9464", "::1"),
    ],
)
def test_the_address_is_loopback_unless_told_otherwise(text, where):
    assert metrics.address(text) == (where, 9464)


def test_a_bad_or_busy_address_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="like 9464"):
        metrics.address("localhost")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = pqshake("run", "loss", "--metrics", taken.getsockname()[1], cwd=tmp_path)
    assert (done.returncode, "cannot listen" in done.stderr) == (2, True)
    assert list(tmp_path.iterdir()) == []


def test_a_failure_counts_in_the_histograms_as_slower_than_any_success():
    port, plan = free_port(), Plan(load("loss", []), 1)
    with metrics.serving(("127.0.0.1", port), plan) as count:
        count({"role": "sample", "status": "ok", "handshake_ms": 3.0, "total_ms": 4.0})
        count({"role": "sample", "status": "failed"})
        count({"role": "sample", "status": "unsupported"})
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics") as answer:
            families = list(text_string_to_metric_families(answer.read().decode()))
    for name in ("pqshake_handshake_seconds", "pqshake_total_seconds"):
        [samples] = (family.samples for family in families if family.name == name)
        buckets = [sample.value for sample in samples if "le" in sample.labels]
        assert buckets[-2:] == [1, 2]


@pytest.mark.optional
def test_prometheus_scrapes_a_running_experiment(tmp_path):
    ours, theirs = free_port(), free_port()
    scrape = {"job_name": "pqshake", "static_configs": [{"targets": [f"127.0.0.1:{ours}"]}]}
    config = {"global": {"scrape_interval": "500ms"}, "scrape_configs": [scrape]}
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))

    def query(text):
        url = f"http://127.0.0.1:{theirs}/api/v1/query?{urlencode({'query': text})}"
        with suppress(OSError), build_opener(ProxyHandler({})).open(url, timeout=5) as answer:
            return [float(each["value"][1]) for each in json.load(answer)["data"]["result"]]

    grid = settings(
        "patterns=0", "group=mlkem768", "network.loss=0%,100%", "deadline=200ms", "samples=1000"
    )
    with (
        started(
            software.ensure(["prometheus"]).tool("prometheus"),
            f"--config.file={tmp_path / 'prometheus.yml'}",
            f"--storage.tsdb.path={tmp_path / 'data'}",
            f"--web.listen-address=127.0.0.1:{theirs}",
            stderr=subprocess.DEVNULL,
        ) as prometheus,
        started(
            *COMMAND, "run", "loss", *grid, "--lanes=1", "--metrics", ours, cwd=tmp_path
        ) as run,
    ):
        for status, loss in (("ok", "0%"), ("timeout", "100%")):
            series = f'pqshake_trials_total{{role="sample",status="{status}",loss="{loss}"}} > 0'
            wait_until(lambda series=series: query(series), prometheus, run)
        assert query("pqshake_trials_planned") == [4000]
        assert query('max(pqshake_total_seconds_bucket{loss="100%",le!="+Inf"})') == [0]
        assert query('pqshake_total_seconds_count{loss="100%",group="mlkem768"}')[0] > 0
