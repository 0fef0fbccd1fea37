"""Which columns are times, in what unit, and whether the rows are attempts at all."""

import json

import pytest

from pqshake import api
from pqshake.common.errors import InputError


def outcomes(rows):
    return [(row["status"], row.get("handshake_ms"), row.get("total_ms")) for row in rows]


def table(header, rows):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        "http_code,time_connect,time_appconnect,time_total\n200,0.02,0.041,0.061\n000,0.02,0,5.0\n",
        "%{time_appconnect} %{time_total}\n0.041000 0.061000\n0.000000 5.000000\n",
        "connect;appconnect;total\n0,020;0,041;0,061\n0,020;0,000;5,000\n",
        "time_appconnect_ms,time_total_ms,exitcode\n41,61,0\n0,5000,35\n",
        "time_namelookup,time_appconnect,time_total\n0.004,0.045,0.065\n0.004,0,5.0\n",
        "time,handshake_ms,total_ms,error\n1790000000,41,61,\n1790000001,3,5000,reset by peer\n",
    ],
)
def test_curls_columns_are_seconds_without_dns_and_its_failures_have_no_time(imported, text):
    assert outcomes(imported(text, "group=x25519")[1]) == [("ok", 41, 61), ("failed", None, None)]


def test_a_time_that_no_row_has_fails_none_of_them(imported):
    _, rows = imported("kem,handshake_ms,total_ms\nx25519,2,\nx25519,3,NA\n")
    assert outcomes(rows) == [("ok", 2, None), ("ok", 3, None)]


def test_a_column_called_timeout_is_an_outcome(imported):
    _, rows = imported("kem,timeout,time_ms\nx25519,0,5\nx25519,1,5\n")
    assert [row["status"] for row in rows] == ["ok", "timeout"]


def test_curls_exit_code_for_a_timeout_is_one(imported):
    _, rows = imported("time_appconnect,exitcode\n0.04,0\n0,28\n", "group=x25519")
    assert [row["status"] for row in rows] == ["ok", "timeout"]


def test_a_time_of_zero_is_a_failure_and_its_line_is_named(imported):
    run, rows = imported("x25519_ms,mlkem768_ms\n2,3\n0,3\n2,0.000\n")
    assert [row["status"] for row in rows] == ["ok", "failed", "ok", "ok", "ok", "failed"]
    assert "zero was counted as a failure, on lines 3, 4" in run["notes"][0]


OWN = "setup,try,drop,verdict,secure_us,whole_s,time\nx25519,0,1%,pass,6000,0.011,7\n"


def test_named_columns_take_the_place_of_those_that_were_recognised(tmp_path):
    (tmp_path / "own.csv").write_text(OWN)
    names = {"group": "Setup", "loss": "drop", "status": "verdict"}
    names |= {"handshake_ms": "secure", "total_ms": "whole_s"}
    settings = {f"column.{key}": name for key, name in names.items()}
    [row] = api.import_timings([tmp_path / "own.csv"], settings, out=tmp_path / "out").trials()
    assert (row["group"], row["loss"], *outcomes([row])) == ("x25519", "1%", ("ok", 6, 11))


def test_several_named_columns_are_groups(imported):
    _, rows = imported("old,new,spare\n1,2,3\n", "column.handshake_ms=old,new")
    assert [(row["group"], row["handshake_ms"]) for row in rows] == [("old", 1), ("new", 2)]


@pytest.mark.parametrize(
    "extra",
    [
        "http_code",
        "cpu_pct",
        "rss_kb",
        "retries",
        "x25519_cpu_ms",
        "is_hybrid",
        "kem_tally",
        "x25519_pk",
        "widgets",
    ],
)
def test_another_quantity_beside_the_algorithms_is_no_group(imported, extra):
    _, rows = imported(f"x25519,{extra},sikep434\n2.5,200,3.5\n2.6,200,3.6\n")
    assert list(dict.fromkeys(row["group"] for row in rows)) == ["x25519", "sikep434"]


def test_a_flag_that_is_named_for_a_kind_of_algorithm_is_no_group(imported):
    _, rows = imported("x25519,hybrid,pq\n2.5,0,3.5\n2.6,1,3.6\n")
    assert list(dict.fromkeys(row["group"] for row in rows)) == ["x25519", "pq"]


@pytest.mark.parametrize(
    ("option", "groups"),
    [("column.handshake_ms=x25519,ours", ["x25519", "ours"]), ("column.ignore=ours", ["x25519"])],
)
def test_an_unknown_name_beside_the_algorithms_is_asked_about(imported, option, groups):
    text = "x25519,ours\n2.5,4.5\n"
    with pytest.raises(InputError, match=f"--set {option}"):
        imported(text)
    assert [row["group"] for row in imported(text, option)[1]] == groups


def test_an_algorithms_name_with_another_word_is_asked_about(imported):
    with pytest.raises(InputError, match=r"column\.ignore=kem_gen"):
        imported("x25519,kem_gen\n2.5,0.5\n")
    names = ["NTRU-HPS-2048-509", "post-quantum", "Kyber768 TLS"]
    assert [row["group"] for row in imported(table(",".join(names), [(2, 3, 4)]))[1]] == names


def test_a_latency_beside_another_time_is_not_taken_for_the_handshakes(imported):
    text = "kem,latency_ms,secure_ms\n" + "x25519,10,43.5\nx25519,50,203.5\n" * 2
    with pytest.raises(InputError, match="It may be 'latency_ms', 'secure_ms'"):
        imported(text)
    _, rows = imported(text, "column.handshake_ms=secure_ms")
    assert (rows[1]["handshake_ms"], rows[1]["condition"]) == (203.5, "latency_ms 50")


@pytest.mark.parametrize(
    ("heading", "cells", "failure"),
    [
        ("timeout", ("1", "1"), "timeout"),
        ("timeout", ("9", "9"), "timeout"),
        ("timeout", ("default", "default"), "timeout"),
        ("error", ("No error", "No error"), "failed"),
        ("error", ("0.25", "0"), "failed"),
    ],
)
def test_a_limit_a_margin_or_a_remark_is_asked_about(imported, heading, cells, failure):
    text = table(f"kem,{heading},time_ms", [("x25519", cell, 5) for cell in cells])
    with pytest.raises(InputError, match=rf"--set column\.ignore={heading}.*column\.status"):
        imported(text)
    assert [row["status"] for row in imported(text, f"column.ignore={heading}")[1]] == ["ok"] * 2
    assert imported(text, f"column.status={heading}")[1][0]["status"] == failure


@pytest.mark.parametrize("setting", ["rtt_ms", "concurrency"])
def test_rows_that_differ_in_a_numeric_setting_are_not_pooled(imported, setting):
    text = table(f"{setting},time_ms", [(level, 5 + i) for level in (10, 80) for i in range(10)])
    _, rows = imported(text, "group=x25519")
    assert [row["condition"] for row in rows[9:11]] == [f"{setting} 10", f"{setting} 80"]


RANKS = [(50, 2.1), (75, 2.4), (90, 3.0), (99, 7.5)]
SUMMARIES = {
    "percentile columns": table("drop_pct,p25,p50,p95", [(0, 1, 2, 3), (1, 1, 2, 9)]),
    "percentiles in words": table("kem,time_ms,95th percentile", [("x25519", 2, 3)] * 2),
    "percentiles of each group": table("x25519_p50,x25519_p99", [(2, 3)] * 2),
    "percentages as headings": table("kem,time_ms,50%,99.9%", [("x25519", 2, 2, 3)] * 2),
    "means of each group": table("loss,x25519 avg (ms),hqc128 avg (ms)", [("1%", 2, 3)] * 2),
    "a spread": table("kem,handshake_ms,stdev_ms", [("x25519", 2, 0.1), ("hqc128", 9, 0.2)]),
    "a sample size": table("kem,n,time_ms", [("x25519", 500, 2), ("hqc128", 500, 9)]),
    "percentile rows": table("Percentage served,Time in ms", RANKS),
    "percentile rows of groups": table("quantile,x25519", RANKS),
    "unnamed percentile rows": table("q,time_ms", RANKS),
    "labelled rows": table("kem,figure,time_ms", [("x25519", "p50", 2), ("x25519", "p99", 9)]),
    "a histogram": table("latency_ms,count", [(1, 20), (2, 400), (3, 31)]),
    "rates": table("round,connections,seconds,per_second", [(1, 9610, 30, 320.3)] * 2),
    "rates of each group": table("x25519 (conn/s),mlkem768 (conn/s)", [(320.3, 300.1)] * 2),
}


@pytest.mark.parametrize("form", SUMMARIES)
def test_summaries_are_refused_and_never_read_as_attempts(imported, form):
    with pytest.raises(InputError, match=r"summarise attempts|a summary and no attempt"):
        imported(SUMMARIES[form], "signature=ed25519")


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        (
            "setup,try,secure_ms,whole_ms\nx25519,0,6.0,11.0\n",
            [],
            "'secure_ms', 'whole_ms'.*column.handshake_ms=secure_ms.*\n.*column.group=setup",
        ),
        ("mode,time_ms\nx25519,2\nhqc128,9\n", [], "add --set column.group=mode"),
        ("kem_ms,sign_ms,kem_time_us\n1,2,3\n", [], "--set column.handshake_ms=kem_ms"),
        (OWN, ["column.group=stup"], "no column 'stup'; the nearest is 'setup'"),
        (OWN, ["column.group=setup", "column.signature=setup"], "for two columns"),
        ("kem,client_mean\nx25519,2\n", ["column.handshake_ms=client_mean"], "summarise"),
        (SUMMARIES["rates"], ["column.handshake_ms=seconds"], "'per_second' summarise"),
        ("kem,handshake\nx25519,0.0124\n", [], "0.0124 is unlikely to be in milliseconds"),
        ("kem,handshake\nx25519,2400000\n", [], "unit=ns"),
        ("time_appconnect\n41.5\n", [], "41.5 is unlikely to be in seconds"),
        ("seconds,ttime\n1790000000,41\n", [], "may be a clock"),
        ("kem,status,time_ms\nx25519,ok,2\nx25519,ok,0\n", [], "line 3.*time of zero"),
        ("x25519,hqc128,http_code\n2,9,200\n2,9,000\n", [], "which of a row's attempts failed"),
        (json.dumps({"results": [{"command": "ls", "times": [0]}]}), [], "--shell=none"),
        (table(",".join(f"c{i}" for i in range(100_000)), []), [], "limit of 2,000"),
        ("x25519\n" + "1\n" * 5_000_001, [], "limit of 5,000,000 lines"),
        (table("kem,time_ms", [(f"k{i}", 1) for i in range(1001)]), [], "over 1,000 values"),
        ("x25519\n1\n1\n1\n" + "9" * 5000, [], "line 5.*is no time"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_cannot_be_known_is_asked_for(imported, content, settings, message):
    with pytest.raises(InputError, match=message):
        imported(content, *settings)
