"""The causes of SSH's trials. The packets follow those of real ones, at 15 ms each way."""

from dataclasses import replace

import pytest

from pqshake.diagnosis import cause
from pqshake.diagnosis.expectation import Expectation
from pqshake.diagnosis.timeline import Evidence, Fate, Packet
from pqshake.model.arm import Arm
from pqshake.model.network.link import Link
from pqshake.model.network.route import Route

# The client's own delayed ACK, at 102 ms, reaches the server just before the server's is due.
KEYS = (
    "0> S | 15< S | 30> 0 22 | 45.4< 0 22 | 60.5> 0 | 60.7> 832 | 45.9< 832 | 102> 0 | 117.5< 0 |"
    " 132.6> 1232 | 152< 1404 | "
)
NEWKEYS = "169> 84 | 226< 0 | 241.1> 44 | "
LOGIN = (
    "256.3< 44 | 271.4> 68 | 288< 112 | 303.1> 140 | 319< 100 | 334.2> 308 | 355< 28 | 370.2> 112 |"
    " 386< 44 | 401.1> 52 | 418< 524"
)


def packets_of(sketch, later_ms=0.0, sent=None):
    """Read bursts such as `30> 0 22`. An x is dropped, and an r repeats the dropped one."""
    packets, sent = [], sent or {True: 1, False: 1}
    for when, *words in filter(None, map(str.split, sketch.split("|"))):
        ms, up = float(when[:-1]) + later_ms, when[-1] == ">"
        for word in words:
            payload, at = int(word.strip("Sxr") or 0), sent[up]
            label = "SYN" if word == "S" else "data" if payload else "ACK"
            if word.endswith("r"):
                label, at = "retransmission", next(p.sequence for p in packets if not p.arrived_ms)
            else:
                sent[up] += payload
            fate, arrived_ms = (Fate.LOST, None) if "x" in word else (Fate.DELIVERED, ms + 15)
            packets.append(Packet(ms, arrived_ms, up, fate, payload + 66, payload, label, at))
    return packets


def diagnosed(packets, warm_up_ms):
    evidence = Evidence(sorted(packets, key=lambda each: each.sent_ms), packets[-1].ended_ms)
    arm, route = Arm(protocol="ssh"), Route([Link.of({"delay": 15})])
    least = Expectation(arm, route, warm_up_ms, warm_up_ms + 30 * arm.round_trips)
    return cause.find(evidence, cause.minimum_for(evidence, least))


@pytest.mark.parametrize("warm_up_ms", [100, 60, 78])
def test_both_delayed_acks_are_named_whether_or_not_the_warm_up_met_both(warm_up_ms):
    found = diagnosed(packets_of(KEYS + NEWKEYS + LOGIN), warm_up_ms)
    assert found.text == "Nagle's algorithm and a delayed ACK"
    assert found.ms == pytest.approx(41.8 + 42)


def test_a_probe_that_takes_the_data_which_nagle_held_is_no_fast_retransmit():
    packets = packets_of(KEYS + "169> 84x | 407> 44 | 422.2< 0 | 437.3> 84r")
    login = packets_of(LOGIN, 196.2, {True: 3000, False: 3000})
    found = diagnosed(packets + login, 100)
    assert found.text == "client's NEWKEYS and login request lost: tail loss probe"


def test_the_wait_for_a_lost_ack_is_not_computing():
    packets = packets_of(KEYS + "169> 84 | 226< 0x | 407> 44")
    login = packets_of(LOGIN, 166, {True: 3000, False: 3000})
    assert diagnosed(packets + login, 100).text == "ACK lost: tail loss probe"


def test_a_loss_is_named_though_it_costs_less_than_the_usual_timers():
    *packets, last = packets_of(KEYS + NEWKEYS + LOGIN)
    copy = replace(last, sent_ms=478, arrived_ms=493, label="retransmission")
    found = diagnosed([*packets, replace(last, fate=Fate.LOST, arrived_ms=None), copy], 100)
    assert found.text == "command's output lost: tail loss probe"
