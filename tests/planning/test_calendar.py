import asyncio
import math
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pqshake.diagnosis.timeline import Packet
from pqshake.engine.attempts import Result
from pqshake.engine.scheduling import bursts
from pqshake.engine.scheduling.calendar import Burst, Calendar
from pqshake.engine.scheduling.lanes import _Timing, like_together
from pqshake.engine.scheduling.pacer import ORDINARY, REALTIME, Pacer, reservation, suits_realtime
from pqshake.model.arm import Arm
from pqshake.model.experiment import Cell
from pqshake.planning.cost import Cost
from pqshake.planning.plan import Trial
from testbeds import network

SHAPES = st.lists(st.tuples(st.integers(1, 40), st.integers(1, 12)), min_size=1, max_size=4)


def shape(gaps_and_lengths):
    end, found = 0, []
    for gap, length in gaps_and_lengths:
        found.append(Burst((end + gap) / 1000, (end := end + gap + length) / 1000))
    return found


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(SHAPES, min_size=2, max_size=30))
def test_bursts_that_were_fitted_never_overlap(trials):
    calendar, now, placed = Calendar(), 0.0, []
    for trial in map(shape, trials):
        now = calendar.first_fit_s(trial, now)
        calendar.reserve(reserved := [each.shifted(now) for each in trial])
        placed += reserved
    assert all(one.end_s <= other.start_s for one, other in pairwise(sorted(placed)))


def test_a_trial_takes_the_first_gap_and_a_cancelled_burst_frees_its_time():
    calendar = Calendar()
    calendar.reserve([Burst(1, 3), Burst(4, 9)])
    assert calendar.first_fit_s([Burst(0, 0.9)], 2) == pytest.approx(3)
    assert calendar.first_fit_s([Burst(0, 0.9)], 2, slack_s=0.2) == pytest.approx(9)
    calendar.cancel([Burst(1, 3)])
    assert calendar.first_fit_s([Burst(0, 0.9)], 2) == 2


@pytest.mark.parametrize(("bursts", "overlap"), [([], False), ([Burst(30, 30.01)], True)])
def test_heavy_trials_interleave_only_when_their_bursts_are_known(bursts, overlap):
    async def second_starts():
        pacer = Pacer(256, 1)
        await pacer.admit(20, 110, bursts)
        second = asyncio.ensure_future(pacer.admit(20, 110, bursts))
        return bool((await asyncio.wait([second], timeout=60 if overlap else 0.2))[0])

    assert asyncio.run(second_starts()) == overlap


def test_a_burst_too_short_to_matter_is_not_reserved_unless_there_is_no_longer_one():
    answer, work = Burst(0.015, 0.0151), Burst(0.03, 0.032)
    assert [round(each.start_s, 2) for each in reservation([answer, work])] == [0.03]
    assert len(reservation([answer])) == 1


def test_a_burst_that_is_a_small_part_of_its_trials_work_is_not_reserved():
    request, work = Burst(0.099, 0.0995), Burst(0.03, 0.05)
    assert reservation([work, request], margins=REALTIME) == [pytest.approx((0.03, 0.053))]


@pytest.mark.parametrize(
    ("margins", "busy_s", "gap_s"),
    [
        (ORDINARY, 0.002, 0.01),
        (REALTIME, 0.0005, 0.002),
        (REALTIME, 0.0011, 0.0022),
        (REALTIME, 0.004, 0.0025),
    ],
)
def test_light_trials_leave_the_harness_time_between_their_starts(margins, busy_s, gap_s):
    async def starts():
        pacer = Pacer(256, 1, margins)
        return [(await pacer.admit(busy_s, 0.06, [Burst(0.045, 0.0455)])).started for _ in range(9)]

    assert margins.gap_s(busy_s) == pytest.approx(gap_s)
    assert min(later - one for one, later in pairwise(asyncio.run(starts()))) > 0.999 * gap_s


@pytest.mark.parametrize(
    ("busy_s", "delay", "own", "suits"),
    [
        (0.02, "15ms", {}, True),
        (0.3, "15ms", {}, False),
        (0.003, "0ms", {}, True),
        (0.02, "0ms", {}, False),
        *(
            (0.003, "15ms", {key: "own"}, False)
            for key in ("client_command", "server_command", "provider")
        ),
    ],
)
def test_real_time_priority_is_only_for_our_programs_and_work_with_pauses(
    busy_s, delay, own, suits
):
    cell = Cell(Arm().model_copy(update=own), network(delay=delay))
    assert suits_realtime([(cell, Cost(busy_s, 0, 0, 0, 2))]) == suits


@pytest.mark.parametrize(("delay", "suits"), [("0ms", True), ("1ms", False)])
def test_a_heavy_arm_may_have_real_time_priority_if_it_takes_turns_with_light_ones(delay, suits):
    light = (Cell(Arm(), network(delay="0ms")), Cost(0.003, 0, 0, 0, 2))
    heavy = (Cell(Arm(), network(delay=delay)), Cost(0.02, 0, 0, 0, 2))
    assert suits_realtime([light, light, heavy]) == suits


def test_trials_with_long_bursts_go_last_and_first_in_turn_and_stay_in_their_block():
    trials = [Trial(n, "sample", 0, 1 + n // 4, 0, 0, 0, 0) for n in range(8)]
    ordered = like_together(trials, lambda trial: trial.id % 2 == 1)
    assert [trial.id for trial in ordered] == [0, 2, 1, 3, 5, 7, 4, 6]


def packet(sent_ms, up, label="data"):
    return Packet(sent_ms, sent_ms + 15, up, "sent", 100, 0 if label != "data" else 50, label, 0)


def in_ms(found):
    return [(round(1000 * start), round(1000 * end)) for start, end in found]


HANDSHAKE = [
    *(packet(0, True, "SYN"), packet(15, False, "SYN-ACK"), packet(30, True, "ACK")),
    *(packet(34, True), packet(49, False, "ACK"), packet(57, False)),
]


def test_a_burst_runs_from_what_a_host_last_saw_to_what_it_writes():
    found = bursts.of_packets([*HANDSHAKE, packet(84, True)], 0.114, busy_s=0.024)
    assert in_ms(found) == [(0, 0), (15, 15), (30, 34), (49, 57), (72, 84), (114, 114)]


def test_work_that_no_packet_shows_is_placed_where_the_answer_arrives():
    found = bursts.of_packets([*HANDSHAKE, packet(72, True, "ACK")], 0.114, busy_s=0.024)
    assert (72, 84) in in_ms(found)


def test_unseen_work_is_no_longer_than_what_is_left_of_the_clients_cpu_time():
    packets = [*HANDSHAKE, packet(72, True, "ACK")]
    assert (72, 77) in in_ms(bursts.of_packets(packets, 0.114, busy_s=0.024, client_s=0.009))


def test_a_trial_whose_first_packet_was_late_does_not_set_its_arms_bursts(monkeypatch):
    def ended(first_ms, last_ms):
        outcome = SimpleNamespace(start_ns=first_ms * 1e6, end_ns=last_ms * 1e6)
        return Result(None, None, outcome, None, 0, 0)

    monkeypatch.setattr(bursts, "of_trial", lambda made, _: [Burst(0, made.outcome.start_ns / 1e9)])
    timing = _Timing(None, None, 0.09, 0, quickest_s=math.inf)
    for first_ms, last_ms in ((2, 94), (1, 92), (9, 99)):
        timing.learn(ended(first_ms, last_ms), REALTIME)
    assert timing.bursts == reservation([Burst(0, 0.001)], 0, REALTIME)
