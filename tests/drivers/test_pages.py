"""Whole pages, and mixes of full and resumed connections."""

import csv
import tomllib

import pytest

import hars
from pqshake.common.errors import InputError
from pqshake.model import experiment, har
from pqshake.model.arm import Arm
from pqshake.model.page import Page, Request
from runs import ROOT, Run, measure, pqshake

RTT_MS = 40
IN_A_ROW = Page((Request(0, 2000, None), Request(1, 2000, 0), Request(2, 2000, 1)), document=0)
PROTOCOLS = ("http2", "http3")


def waterfall(row):
    return [[float(ms) for ms in each.split("/")] for each in row["waterfall"].split()]


def table(run, name):
    with (run.directory / "tables" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    hars.write(folder / "shop.har", hars.chrome(hars.SHOP))
    (folder / "shop.toml").write_text(f"""
        page = "shop.har"
        protocol = {list(PROTOCOLS)}
        group = ["x25519", "X25519MLKEM768"]
        baseline.group = "x25519"
        traffic = "1000/s"
        cpu_rounds = 5
        samples = 6
        network.delay = "{RTT_MS / 2}ms"
    """)
    done = pqshake("run", "shop.toml", "--capture", "--out", "out", cwd=folder)
    assert done.returncode == 0, done.stderr
    return Run(folder / "out", done.stderr + done.stdout)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_each_origin_has_one_connection_and_waits_for_what_it_depends_on(shop, protocol):
    rows = shop.rows(protocol=protocol)
    assert len(rows) == 12
    for row in rows:
        assert (row["status"], row["negotiated_group"]) == ("ok", row["group"])
        assert int(row["connections"]) == hars.SHOP_PAGE.origins
        assert int(row["bytes_down"]) > hars.SHOP_PAGE.body_bytes
        own, tags, fonts, ads = waterfall(row)
        document_ms = float(row["document_ms"])
        assert own[1] + RTT_MS <= document_ms + 0.1 <= tags[0] + 0.2
        assert fonts[0] >= document_ms + RTT_MS - 0.5  # after the style sheet
        assert ads[0] >= tags[2] - 0.1
        last_ms = max(end for *_, end in waterfall(row))
        assert float(row["total_ms"]) == pytest.approx(last_ms, abs=0.1)


def test_nothing_of_a_har_but_its_shape_reaches_the_results(shop):
    files = [path for path in shop.directory.rglob("*") if path.is_file()]
    assert {"report.html", "capture.pcapng", "shop.har"} <= {path.name for path in files}
    for content in (shop.stderr.encode(), *(path.read_bytes() for path in files)):
        assert hars.SECRET.encode() not in content
        assert hars.ADDRESS.encode() not in content
    stored = experiment.load(str(shop.directory / "experiment.toml"))
    assert stored.arms[0].loaded_page == hars.SHOP_PAGE
    assert stored.arms[0].columns()["page"] == shop.rows()[0]["page"]


def test_the_bill_has_the_bytes_of_the_larger_keys(shop):
    [row] = [row for row in table(shop, "bill") if row["protocol"] == "http2"]
    tb_for_a_byte = 1000 * 30 * 24 * 3600 / 1e12
    assert 1088 <= float(row["added_sent_tb"]) / tb_for_a_byte < 2 * 1088
    assert float(row["added_received_tb"]) / tb_for_a_byte >= 1000
    low, cores, high = (float(row[f"added{part}_cores"]) for part in ("_low", "", "_high"))
    assert low < cores < high
    assert {row["until"] for row in table(shop, "page")} == {"document", "page"}
    assert (shop.directory / "figures/waterfall.png").exists()
    assert "6 requests to 4 origins" in shop.stderr


def test_a_page_can_be_explained(shop):
    done = pqshake(
        "explain", shop.directory, shop.rows()[0]["trial"], "--out", shop.directory.parent
    )
    assert done.returncode == 0, done.stderr
    assert "its first document came after" in " ".join(done.stdout.split())


def test_origins_in_a_row_each_pay_for_a_large_chain_unless_they_resume(tmp_path):
    (tmp_path / "row.har").write_text(har.shape_text(IN_A_ROW))
    run = measure(
        tmp_path,
        f"""page = "row.har"
        padding = [0, 14000]
        resumed = ["0%", "100%"]
        samples = 3
        network.delay = "{RTT_MS / 2}ms"
        """,
    )
    for row in run.rows(resumed_pct=0, padding_bytes=14000):
        assert all(secure - start >= 3 * RTT_MS - 1 for start, secure, _ in waterfall(row))
        assert float(row["total_ms"]) >= (9 + 3) * RTT_MS - 2
    assert {row["round_trips"] for row in run.rows(resumed_pct=0, padding_bytes=0)} == {"2"}
    resumed = run.rows(resumed_pct=100)
    assert len(resumed) == 6
    assert {(row["resumed_connections"], row["round_trips"]) for row in resumed} == {("3", "2")}
    assert all(int(row["bytes_down"]) < 14_000 for row in resumed)


def test_more_requests_than_streams_end_and_a_slow_page_is_a_timeout(tmp_path):
    many = Page((Request(0, 500, None), *[Request(0, 900, 0)] * 1200, Request(1, 0, 1200)), 0)
    (tmp_path / "many.har").write_text(har.shape_text(many))
    run = measure(
        tmp_path,
        f"""page = "many.har"
        protocol = {list(PROTOCOLS)}
        samples = 1
        deadline = "3s"
        network = {{ delay = "5ms", rate = ["1gbit", "1mbit"] }}
        """,
    )
    assert [row["status"] for row in run.rows(rate_kbit=1_000_000)] == ["ok"] * 2
    slow = [(r["status"], r["total_ms"], bool(r["document_ms"])) for r in run.rows(rate_kbit=1000)]
    assert slow == [("timeout", "", True)] * 2


def test_the_same_connections_resume_in_every_arm_without_a_page(tmp_path):
    run = measure(
        tmp_path,
        """protocol = ["tls", "http2", "http3"]
        signature = ["ed25519", "mldsa44"]
        resumed = "40%"
        samples = 20
        """,
    )
    by_seed = {}
    for row in run.rows():
        assert row["status"] == "ok"
        assert (row["negotiated_signature"] == "") == (row["resumed_connections"] == "1")
        by_seed.setdefault(row["seed"], set()).add(row["resumed_connections"])
    assert {tuple(kinds) for kinds in by_seed.values()} == {("0",), ("1",)}


def test_the_share_that_resumes_is_the_one_asked_for():
    page = har.read(har.find("heavy", ROOT))
    drawn = [each for seed in range(300) for each in Arm(resumed="40%").draw_resumed(seed, page)]
    assert sum(drawn) / len(drawn) == pytest.approx(0.4, abs=0.02)


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        (["response=10KB"], "leave `response` out"),
        (["resumed=40%", "mode=retry"], "leave `mode` out"),
        (["resumed=0.4"], "ambiguous"),
        (["page=absent.har"], "light, typical, heavy"),
    ],
)
def test_keys_that_contradict_a_page_or_a_bill_are_refused(overrides, said):
    with pytest.raises(InputError, match=said):
        experiment.load("page", overrides)


def test_a_bill_needs_something_to_compare():
    with pytest.raises(InputError, match="add an arm to compare"):
        experiment.load("loss", ["group=x25519", "traffic=10/s"])


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"page": "light", "protocol": "tls"}, "use http2 or http3"),
        ({"page": "light", "protocol": "quic"}, "use http2 or http3"),
        ({"page": "light", "stack": "go"}, "go has no http2 client"),
        ({"resumed": "40%", "stack": "rustls"}, "resumed"),
        ({"protocol": "http2", "mode": "early-data"}, "early data"),
    ],
)
def test_programs_that_cannot_do_it_say_so(keys, said):
    assert said in Arm(**keys).why_unsupported()


def test_the_experiment_page_has_the_arms_and_the_users_of_migration():
    page, migration = (
        tomllib.loads((ROOT / f"experiments/{name}.toml").read_text("utf-8"))
        for name in ("page", "migration")
    )
    for key in ("case", "weights", "network", "baseline", "group", "hello", "certificate"):
        assert page[key] == migration[key]
