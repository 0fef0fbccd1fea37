"""Scripted cases on the real testbed: each gets its cause, and its replay says the same."""

import csv

import pytest

from pqshake import api
from pqshake.diagnosis import cause, timeline
from pqshake.engine.replay import differences
from pqshake.model.network.link import Link
from runs import measure, pqshake

# The server's packets are SYN-ACK, ACK and, for Ed25519 with x25519, a flight of one. With an
# ML-DSA-44 certificate its flight is packets 3 to 7.
SCRIPTED = """
samples = 1
deadline = "5s"
network.delay = "60ms"

[[case]]
[[case]]
network.up.drop = 1
[[case]]
network.down.drop = 1
[[case]]
network.up.drop = 3
[[case]]
signature = "mldsa44"
network.down.drop = [3, 7]
[[case]]
signature = "mldsa65"
chain = 3
[[case]]
mode = "retry"
[[case]]
signature = "mldsa44"
network.delay = "0ms"
network.rate = "40kbit"
[[case]]
protocol = "quic-nginx"
signature = "mldsa44"
[[case]]
protocol = "quic"
network.up.drop = 1
[[case]]
protocol = "quic"
group = "X25519MLKEM768"
network.delay = "40ms"
network.up.drop = "2-3"
[[case]]
group = "X25519MLKEM768"
signature = "mldsa87"
"""


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    return measure(tmp_path_factory.mktemp("cause"), SCRIPTED)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"protocol": "tls", "drop_up": 1}, "SYN lost: SYN timer"),
        ({"drop_down": 1}, "SYN-ACK lost: SYN timer"),
        ({"drop_up": 3}, "ClientHello lost: retransmission timeout"),
        ({"drop_down": 3}, "server flight lost: fast retransmit"),
        ({"drop_down": 7}, "server flight lost: retransmission timeout"),
        ({"chain": 3}, "congestion window"),
        ({"rate_kbit": 40}, "spurious retransmission"),
        ({"mode": "retry"}, "HelloRetryRequest"),
        ({"protocol": "quic-nginx"}, "amplification limit"),
        ({"protocol": "quic", "group": "x25519"}, "ClientHello lost: probe timeout"),
        # MsQuic has acknowledged the hello's first half, in a datagram as large as a flight.
        ({"protocol": "quic", "group": "X25519MLKEM768"}, "ClientHello lost: probe timeout"),
        ({"signature": "mldsa87"}, "congestion window"),
    ],
)
def test_a_scripted_case_gets_its_cause(scripted, columns, expected):
    assert [(row["status"], row["cause"]) for row in scripted.rows(**columns)] == [("ok", expected)]


def test_explain_replays_a_trial_and_shows_its_drop(scripted):
    (row,) = scripted.rows(protocol="tls", drop_up=1)
    done = pqshake("explain", scripted.directory, row["trial"])
    assert done.returncode == 0, done.stderr
    assert "---X" in done.stdout
    assert "went on this: SYN lost: SYN timer." in done.stdout
    assert "differs" not in done.stdout
    stem = scripted.directory / "explain" / f"trial-{row['trial']}"
    packets = list(csv.DictReader(stem.with_suffix(".csv").read_text().splitlines()))
    assert [(packet["label"], packet["fate"]) for packet in packets[:3]] == [
        ("SYN", "lost"),
        ("SYN", "delivered"),
        ("SYN-ACK", "delivered"),
    ]
    assert stem.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    assert b"CLIENT_TRAFFIC_SECRET_0" in stem.with_suffix(".pcapng").read_bytes()


def test_explain_says_why_a_flight_below_ten_full_segments_took_another_round_trip(scripted):
    (row,) = scripted.rows(signature="mldsa87")
    sentence = api.explain(scripted.directory, int(row["trial"])).sentence
    assert "Full segments would carry 14,480, which is enough." in sentence
    assert "pieces of 4 KiB" in sentence
    assert "(1448, 1448, 1200 bytes)" in sentence


def test_a_replay_that_differs_says_how():
    original = {"status": "ok", "drops_up": "1", "drops_down": "0", "total_ms": "1030"}
    assert differences(original, {**original, "total_ms": 1050.0}) == []
    assert differences(original, {**original, "drops_up": 0, "total_ms": 3.5}) == [
        "drops_up was 1, now 0",
        "total_ms was 1030, now 3.5",
    ]


@pytest.mark.parametrize("which", ["warm-up", "has no trial"])
def test_explain_refuses_what_it_cannot_replay(scripted, which):
    number = scripted.rows("warmup")[0]["trial"] if which == "warm-up" else 99_999
    done = pqshake("explain", scripted.directory, number)
    assert (done.returncode, which in done.stderr) == (2, True)


def found(exchange, elapsed_ms, **link):
    """The cause for packets given as (sent, arrived, is up, payload), where 62 ms is the least."""
    record, sequences = "", [0, 0]
    for sent, arrived, up, payload in exchange:
        times = f"{int(sent * 1e6)},{int(arrived * 1e6)}"
        record += f"{times},{int(not up)},1,0,{payload + 66},{payload},1,{sequences[up]},0 "
        sequences[up] += payload
    evidence = cause.Evidence(timeline.parse(record, 0, "tls"), elapsed_ms, None, True, False)
    route = [Link.of({"delay": 10.0, **link})]
    return cause.find(evidence, cause.Expectation("tls", route, 2, 62)).cause


def test_time_with_nothing_on_the_wire_is_cpu():
    exchange = [(0, 10, True, 200), (40, 50, False, 900), (51, 61, True, 90), (62, 72, False, 90)]
    assert found(exchange, 72) == "CPU"


def test_time_behind_other_packets_is_queueing():
    assert found([(0, 10, True, 200), (11, 121, False, 900)], 162, rate=10_000.0) == "queueing"


@pytest.mark.parametrize("reaction_ms", [0.5, 20])
def test_the_amplification_limit_is_named_however_slowly_the_server_resumes(reaction_ms):
    def datagram(sent_ms, up, label):
        return timeline.Packet(sent_ms, sent_ms + 60, up, "delivered", 1242, 1200, label, None)

    packets = [
        datagram(0, True, "Initial"),
        *(datagram(62, False, label) for label in ("Initial", "Handshake", "Handshake")),
        datagram(122, True, "Initial"),
        datagram(182 + reaction_ms, False, "Handshake"),
    ]
    end_ms = 243 + reaction_ms
    expected = cause.Expectation("quic-nginx", [Link.of({"delay": 60.0})], 3, 123)
    evidence = cause.Evidence(packets, end_ms, end_ms, True, False)
    assert cause.find(evidence, expected) == (120, "amplification limit")


@pytest.mark.parametrize(
    ("segments", "reaction_ms", "expected"),
    [(10, 0.5, "congestion window"), (10, 20, "congestion window"), (9, 20, "unknown")],
)
def test_a_full_first_window_is_named_however_slowly_the_server_resumes(
    segments, reaction_ms, expected
):
    def segment(sent_ms, up, payload):
        label = "data" if payload else "ACK"
        return timeline.Packet(sent_ms, sent_ms + 60, up, "delivered", 1514, payload, label, 0)

    packets = [
        segment(0, True, 1400),
        *(segment(62, False, 1448) for _ in range(segments)),
        segment(122, True, 0),
        segment(182 + reaction_ms, False, 1448),
    ]
    end_ms = 243 + reaction_ms
    least = cause.Expectation("tls", [Link.of({"delay": 60.0})], 3, 123, initcwnd=10)
    assert cause.find(cause.Evidence(packets, end_ms, end_ms, True, False), least).cause == expected


def test_a_record_that_was_cut_is_not_diagnosed_however_many_links_it_covers():
    """Across two links, the record's 2,000 entries are only 1,000 packets."""
    record = "".join(
        f"{n * 1000 + hop},{n * 1000 + hop + 1},1,{1 - hop},0,1514,1448,1,{n * 1448},0 "
        for n in range(timeline.MOST_ENTRIES // 2)
        for hop in (0, 1)
    )
    packets = timeline.parse(record, 0, "tls")
    assert len(packets) == 1000
    assert not timeline.is_cut(record.partition(" ")[2])
    evidence = cause.Evidence(packets, 500, None, True, False, timeline.is_cut(record))
    assert cause.find(evidence, cause.Expectation("tls", [Link()], 2, 2)) == (498, "unknown")


def test_an_excess_that_nothing_accounts_for_is_unknown():
    assert found([(0, 10, True, 200), (11, 21, False, 900), (500, 510, True, 0)], 510) != "CPU"
    assert cause.find(
        cause.Evidence([], 500, None, False, False), cause.Expectation("tls", [Link()], 2, 2)
    ) == (498, "unknown")
