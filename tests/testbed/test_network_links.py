"""Each setting of a link, as datagrams and handshakes meet it on the live testbed."""

from statistics import mean

import pytest

from runs import measure
from testbeds import loss_errors, network, on_testbed, train

CHAINS = ("gemodel 10% 50% 70% 10%", "gemodel 20% 40% 90% 20%", "gemodel 0.5% 24.5%")


async def send_trains(bed):
    (bed.work / "trace").write_text("20\n20\n50\n")
    shapes = {
        "drop": (network(drop="3-4"), 8),
        "queue": (network(rate="200kbit", queue=5), 30),
        "trace": (network(bed.work, trace="trace"), 12),
        "jitter": (network(delay="30ms", jitter="20ms"), 30),
    }
    trains = {
        name: await train(bed, *shape, frame_bytes=1514, gap_s=0.01 * (name == "jitter"))
        for name, shape in shapes.items()
    }
    trains["other way"] = await train(bed, network(up_loss="100%"), 10, side="down")
    for chain in CHAINS:
        trains[chain] = await train(bed, network(loss=chain), 20_000)
    return trains


@pytest.fixture(scope="module")
def trains():
    return on_testbed(send_trains)


@pytest.mark.parametrize("chain", CHAINS)
def test_losses_on_the_wire_follow_their_model(trains, chain):
    sent, model = trains[chain], network(loss=chain).link.up.loss
    share_error, burst_error = loss_errors(sent, model)
    assert sent.loss == pytest.approx(model.mean, abs=4 * share_error)
    assert mean(sent.bursts) == pytest.approx(model.burst, abs=4 * burst_error)


def test_exactly_the_named_packets_are_dropped(trains):
    assert sorted(trains["drop"].arrived_ns) == [0, 1, 4, 5, 6, 7]


def test_one_direction_leaves_the_other_alone(trains):
    assert trains["other way"].loss == 0


def test_a_full_queue_drops_the_tail_and_each_frame_takes_its_time(trains):
    sent = trains["queue"]
    assert list(sent.arrived_ns)[:5] == [0, 1, 2, 3, 4]
    assert len(sent.arrived_ns) < 15
    for number in range(5):
        assert sent.arrived_ns[number] - sent.sent_ns[0] >= (number + 1) * 1514 * 8 / 200e3 * 1e9


def test_a_trace_sends_only_at_its_chances_and_repeats(trains):
    sent = trains["trace"]
    assert sent.loss == 0
    assert sent.arrived_ns[11] - sent.sent_ns[0] >= 170e6


def test_jitter_varies_the_delay_and_keeps_the_order(trains):
    sent = trains["jitter"]
    assert list(sent.arrived_ns) == list(range(30))
    assert min(sent.delays_ms) >= 10
    assert max(sent.delays_ms) > 40


HANDSHAKES = """
samples = 2
group = "X25519MLKEM768"
signature = "mldsa87"

[[case]]
chain = 2
network = { delay = "100ms", initcwnd = [10, 40] }

[[case]]
signature = "mldsa65"
chain = 3
network = { delay = "100ms", initcwnd = [10, 40] }

[[case]]
network.mtu = [576, 9000]

[[case]]
response = "3MB"
network.delay = "5ms"
"""


@pytest.fixture(scope="module")
def handshakes(tmp_path_factory):
    return measure(tmp_path_factory.mktemp("links"), HANDSHAKES)


@pytest.mark.parametrize(("signature", "chain"), [("mldsa65", 3), ("mldsa87", 2)])
def test_a_flight_of_18_to_28_kb_costs_a_round_trip_at_a_window_of_10_and_none_at_40(
    handshakes, signature, chain
):
    for window, round_trips in ((10, 3), (40, 2)):
        rows = handshakes.rows(signature=signature, chain=chain, initcwnd=window)
        assert len(rows) == 2
        assert all(18_000 < int(row["bytes_down"]) < 28_000 for row in rows)
        assert min(float(row["handshake_ms"]) for row in rows) // 200 == round_trips


def test_the_mtu_sets_the_size_of_frames(handshakes):
    largest = {
        entry["network"]: entry["measured"]
        for entry in handshakes.record["calibration"]
        if entry["quantity"] == "largest_frame_bytes"
    }
    assert largest == {"mtu 576": 590, "mtu 1500": 1514, "mtu 9000": 9014}


def test_the_switch_holds_a_whole_window_of_a_fast_download(handshakes):
    assert [row["status"] for row in handshakes.rows(response_bytes=3_000_000)] == ["ok"] * 2
    assert handshakes.record["noise"]["harness_drops"] == 0
