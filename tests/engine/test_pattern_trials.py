import pytest

from runs import measure, pqshake, settings

PROTOCOLS = ("tls", "quic", "openvpn")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    grid = settings(f"protocol={','.join(PROTOCOLS)}", "group=x25519", "signature=ed25519")
    sizes = settings("network.loss=5%", "samples=1", "patterns=36", "deadline=1300ms")
    return measure(tmp_path_factory.mktemp("patterns"), "loss", *grid, *sizes)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_patterns_and_samples_name_the_packets_that_they_lost(run, protocol):
    rows = run.rows("pattern", protocol=protocol)
    assert len(rows) == 36
    assert {"none", "u1", "d1", "u2", "d2"} <= {row["pattern"] for row in rows}
    assert {row["loss"] + row["loss_pct"] for row in rows} == {""}
    (sample,) = run.rows(protocol=protocol)
    assert (sample["loss"], sample["pattern_set"]) == ("5%", "")
    for row in (*rows, sample):
        for side in ("up", "down"):
            assert row["pattern"].count(side[0]) == int(row[f"drops_{side}"])
            assert row[f"pattern_packets_{side}"] == row[f"packets_{side}"]
            assert int(row[f"pattern_handshake_{side}"]) <= int(row[f"packets_{side}"])


def test_the_handshakes_packets_are_counted_apart_from_those_of_the_request(run):
    for row in run.rows("pattern", protocol="tls", pattern="none"):
        assert 3 <= int(row["pattern_handshake_down"]) < int(row["pattern_packets_down"])


def test_a_pattern_that_loses_the_syn_waits_for_its_timer_and_does_so_again_when_explained(run):
    row = run.rows("pattern", protocol="tls", pattern="u1")[0]
    assert float(row["handshake_ms"]) >= 1000
    done = pqshake("explain", run.directory, row["trial"])
    assert "SYN lost: SYN timer" in done.stdout, done.stderr
    assert done.stdout.count("X") == 1
