import gzip
import json
import os
import random
from pathlib import Path

import pytest

from pqshake.common.errors import InputError
from pqshake.importing import import_files
from pqshake.importing.trials import readable_trials
from pqshake.store import results
from runs import pqshake

CLEAN = "x25519,mlkem768\n2.5,1234.5\n2.25,NA\n3,4.75\n"
EXPECTED = [
    *[("x25519", "ok", ms) for ms in (2.5, 2.25, 3.0)],
    ("mlkem768", "ok", 1234.5),
    ("mlkem768", "failed", None),
    ("mlkem768", "ok", 4.75),
]


def attempts(rows, column="handshake_ms"):
    return [(row["group"], row["status"], row.get(column)) for row in rows]


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": "x25519;mlkem768\n2,5;1.234,5\n2,25;NA\n3;4,75\n",
    "quoted decimal commas": 'x25519,mlkem768\n"2,5","1234,5"\n"2,25",NA\n3,"4,75"\n',
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "narrow spaces": CLEAN.replace("1234.5", "1\u202f234.5"),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "spaces": CLEAN.replace(",", "   "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "a declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Handshakes, second try\nExported,2026\n,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n,\n\n"),
    "a repeated header": CLEAN.replace("3,4", "x25519,mlkem768\n3,4"),
    "units in the header": "X25519 (ms),ML-KEM-768 [s]\n2.5,1.2345\n2.25,NaN\n3,0.00475\n",
    "units under the header": "x25519,mlkem768\nµs,ms\n2500,1234.5\n2250,#N/A\n3000,4.75\n",
    "units in the cells": CLEAN.replace("2.5,", "2.5 ms,").replace("1234.5", "1.2345s"),
    "an index": ",x25519,mlkem768\n0,2.5,1234.5\n1,2.25,\n2,3,4.75\n",
    "long": "KEM,Time (ms)\n" + "".join(f"{name},{ms or 'NA'}\n" for name, _, ms in EXPECTED),
}
SAVED["a preamble with numbers"] = "Samples,3\nDelay,5\nSeed,1\nYear,2026\n" + SAVED["long"]


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_imports_like_a_clean_one(imported, form):
    assert attempts(imported(SAVED[form])[1]) == EXPECTED


def test_any_times_survive_any_locale(imported):
    rng = random.Random(1)
    for _ in range(40):
        times = [round(rng.lognormvariate(5, 3), 2) for _ in range(8)]
        mark, between = rng.choice([(".", ""), (".", ","), (",", "."), (",", " "), (".", "'")])
        cells = [f"{ms:_.2f}".replace(".", mark).replace("_", between) for ms in times]
        delimiter = rng.choice(",;\t")
        text = f"id{delimiter}x25519\n" + "".join(f'1{delimiter}"{cell}"\n' for cell in cells)
        assert [row["handshake_ms"] for row in imported(text)[1]] == times


def test_one_column_with_decimal_commas_is_not_two(imported):
    assert [row["handshake_ms"] for row in imported("x25519\n2,5\n3,25\n")[1]] == [2.5, 3.25]


def test_an_ambiguous_separator_is_asked_about_and_not_guessed(imported):
    text = "x25519;mlkem768\n1.234;2.345\n"
    with pytest.raises(InputError, match=r"line 2, column 'x25519'.*1.234 or 1234.*--set decimal"):
        imported(text)
    assert imported(text, "decimal=point")[1][0]["handshake_ms"] == 1.234
    assert imported(text, "decimal=comma")[1][0]["handshake_ms"] == 1234


def test_the_merged_layout_keeps_bytes_and_says_that_columns_are_ragged(imported):
    run, rows = imported(
        "Handshake_ID,P-256_Time_ms,P-256_Bytes_TLS,P-256_Bytes_Total,3,hqc128_Time_ms,"
        "hqc128_Bytes_Total\n1,2.5,10,1888.0,,40,9000.0\n2,,,,,41,9001.0\n"
    )
    assert [(row["group"], row["handshake_ms"], row["bytes_total"]) for row in rows] == [
        ("secp256r1", 2.5, 1888),
        ("hqc128", 40, 9000),
        ("hqc128", 41, 9001),
    ]
    assert "from 1 to 2 attempts" in run["notes"][0]


def test_a_long_table_brings_its_own_factors_and_outcomes(imported):
    run, rows = imported(
        "machine;protocol;kex;delay (ms);loss;status;handshake_us\n"
        "pi;QUIC;x25519;2,5;3%;ok;1500\npi;QUIC;x25519;2,5;3%;timeout;9000000\n",
        "signature=ML-DSA-65",
    )
    factors = {"protocol": "quic", "signature": "mldsa65", "delay_ms": 2.5, "loss": "3%"}
    assert rows[0].items() >= factors.items()
    assert attempts(rows) == [("x25519", "ok", 1.5), ("x25519", "timeout", None)]
    assert run["host"] == {"name": "pi"}
    assert run["design"]["paired"] is False


def test_rows_that_differ_in_an_unknown_column_are_not_pooled(imported):
    run, rows = imported("link,time_ms\nwifi,5\nwire,1\nwifi,6\nwire,2\n", "group=x25519")
    assert [row["condition"] for row in rows] == ["wifi", "wire", "wifi", "wire"]
    assert "condition" in run["design"]["network_factors"]


def test_files_that_hold_the_same_cells_are_not_pooled(tmp_path):
    for name in ("near", "far"):
        (tmp_path / f"{name}.csv").write_text(CLEAN)
    run, rows = import_files([tmp_path / "near.csv", tmp_path / "far.csv"])
    assert [row["file"] for row in rows] == ["near"] * 6 + ["far"] * 6
    assert "file" in run["design"]["network_factors"]


def test_a_deadline_makes_slower_attempts_timeouts(imported):
    run, rows = imported(CLEAN, "deadline=1s", "margin=2ms or 1%", "baseline.group=ML-KEM-768")
    assert attempts(rows)[3] == ("mlkem768", "timeout", None)
    wanted = {"deadline_ms": 1000, "margin_ms": 2, "baseline": {"group": "mlkem768"}}
    assert run["design"].items() >= wanted.items()


def test_hyperfine_failures_stay_and_parameters_become_factors(imported):
    export = [
        {
            "command": "a",
            "times": [0.02, 0.001],
            "exit_codes": [0, 1],
            "parameters": {"kem": "P-256"},
        },
        {"command": "=b", "times": [0.5]},
    ]
    _, rows = imported(json.dumps({"results": export}), name="times.json")
    assert attempts(rows, "total_ms") == [
        ("secp256r1", "ok", 20),
        ("secp256r1", "failed", None),
        ("'=b", "ok", 500),
    ]


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", [], "is empty"),
        ("x25519,mlkem768\n", [], "no header with times"),
        ("1.5,2.5\n1.6,2.6\n", [], "line 1: the numbers have no header"),
        (CLEAN + "fast,2\n", [], "line 5, column 'x25519': 'fast' is no time"),
        (CLEAN + "-1,2\n", [], "line 5.*negative"),
        (CLEAN + "2,5,3,5\n", [], "line 5: 4 values under 2 headings"),
        ("id,x25519\n1,2.5\n2,3.5\nMean,3\n", [], "line 4: 'Mean' is a summary"),
        ("P-256,prime256v1\n1,2\n", [], "mean the same"),
        ("command,mean,stddev\nls,0.1,0.01\n", [], "summarise attempts"),
        ("time_ms\n1\n2\n", [], "--set group=NAME"),
        ("kem,loss,time_ms\nx25519,0.05,1\n", [], "column 'loss'.*ambiguous"),
        ("kem,status,time_ms\nx25519,0,1\n", [], "'0' is no outcome"),
        ("x25519_ms\n1\n", ["unit=s"], "contradicts --set unit"),
        (CLEAN, ["group=hqc128"], "gives group as 'x25519'"),
        (CLEAN, ["network.dealy=5ms"], "nearest is 'network.delay'"),
        (CLEAN, ["loss=120%"], "above 100%"),
        (CLEAN, ["baseline.group=mlkem512"], "nearest is 'mlkem768'"),
        ('{"results": [{"command": "ls"}]}', [], "lacks the times"),
    ],
)
def test_bad_input_gets_a_message_that_names_the_cause(imported, content, settings, message):
    with pytest.raises(InputError, match=message):
        imported(content, *settings)


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.XLSX", "save the sheet as CSV"), ("a.csv.gz", "with gunzip"), ("a.csv", "is not text")],
)
def test_a_packed_file_is_refused(imported, name, message):
    with pytest.raises(InputError, match=message):
        imported(gzip.compress(CLEAN.encode(), mtime=0), name=name)


def test_a_pipe_is_read_from_its_first_byte():
    reading, writing = os.pipe()
    with os.fdopen(reading), os.fdopen(writing, "w") as pipe:
        pipe.write(CLEAN)
        pipe.close()
        assert attempts(import_files([Path(f"/dev/fd/{reading}")])[1]) == EXPECTED


def test_the_command_never_overwrites_results(tmp_path):
    (tmp_path / "times.csv").write_text(CLEAN)
    arguments = ("import", tmp_path / "times.csv", "--out", tmp_path / "out")
    assert pqshake(*arguments).returncode == 0
    again = pqshake(*arguments, "--set", "unit=s")
    assert (again.returncode, "already holds" in again.stderr) == (2, True)
    assert next(results.read_rows(tmp_path / "out"))["handshake_ms"] == "2.5"


TRIALS = (
    "trial,role,group,loss,loss_pct,status,handshake_ms,total_ms\n"
    "1,sample,x25519,0.5%,0.5,ok,1.234,1200.5\n2,sample,x25519,0.5%,0.5,timeout,,\n"
)


def restore(folder, text, complete=True):
    (folder / "trials.csv").write_bytes(text.encode())
    return readable_trials(folder, folder / "copy.csv", complete=complete)


def test_untouched_trials_are_not_copied(tmp_path):
    assert restore(tmp_path, TRIALS) == tmp_path / "trials.csv"


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TRIALS.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        TRIALS.replace("0.5%", "0.50%").replace("1200.5", '"1,200.50"'),
        TRIALS.replace("0.5%", "0.005").replace(",,\n", ",NA,NA\n,,,,,,,\n"),
        "My trials\n\n" + TRIALS.rstrip(),
    ],
)
def test_trials_from_a_spreadsheet_are_restored_in_a_copy(tmp_path, saved):
    assert restore(tmp_path, saved).read_text() == TRIALS
    assert (tmp_path / "trials.csv").read_bytes() == saved.encode()


def test_half_a_line_is_dropped_only_if_the_run_was_interrupted(tmp_path):
    torn = TRIALS + "3,sample,x25519,0.5%,0.5,ok,12"
    assert restore(tmp_path, torn, complete=False).read_text() == TRIALS
    with pytest.raises(InputError, match="line 4: the row is cut short"):
        restore(tmp_path, torn)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.234", "01.Feb", "line 2, column 'handshake_ms'"),
        ("timeout", "slow", "line 3, column 'status'"),
        ("status", "state", "'status' is missing"),
    ],
)
def test_damaged_trials_get_a_message_that_names_the_place(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        restore(tmp_path, TRIALS.replace(old, new))
