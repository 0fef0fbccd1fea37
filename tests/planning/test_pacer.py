import asyncio

import pytest

from pqshake.engine import usage
from pqshake.engine.scheduling.calendar import Burst
from pqshake.engine.scheduling.pacer import REALTIME, Pacer, reservation

QUICK = (0.002, 0.002)  # CPU time and duration: a handshake with no delay
DISTANT = (0.002, 600.0)
HEAVY_DISTANT = (20.0, 600.0)


def admitted(steps, lanes=8):
    """Whether the last trial may start, after `steps(pacer)` has started the others."""

    async def attempt():
        pacer = Pacer(lanes, replicas=2)
        last = await steps(pacer)
        try:
            return await asyncio.wait_for(pacer.admit(*last), 0.2)
        except TimeoutError:
            return None

    return asyncio.run(attempt())


@pytest.mark.parametrize(
    ("first", "asleep", "second", "lanes", "starts"),
    [
        (QUICK, False, QUICK, 8, False),
        (QUICK, True, QUICK, 8, True),
        (QUICK, True, QUICK, 1, False),
        (DISTANT, False, DISTANT, 8, True),
        (DISTANT, False, QUICK, 8, True),
        (DISTANT, False, HEAVY_DISTANT, 8, False),
    ],
)
def test_trials_overlap_only_where_neither_can_delay_the_other(
    first, asleep, second, lanes, starts
):
    async def steps(pacer):
        pacer.set_awake(await pacer.admit(*first), not asleep)
        return second

    assert (admitted(steps, lanes) is not None) == starts


def test_bursts_that_jitter_would_move_are_replaced_by_a_spacing():
    bursts = [Burst(0.05, 0.052), Burst(0.1, 0.102)]
    assert len(reservation(bursts, jitter_s=0.001)) == 2
    assert reservation(bursts, margins=REALTIME) == [pytest.approx((0, 0.004))]
    assert reservation(bursts, jitter_s=0.01) == [pytest.approx((0, 0.016))]
    heavy = [Burst(0.05, 0.07), Burst(0.1, 0.12)]
    assert len(reservation(heavy, jitter_s=0.05)) == 2


def test_a_sleeper_that_wakes_holds_up_the_next_trial():
    async def steps(pacer):
        lane = await pacer.admit(*QUICK)
        pacer.set_awake(lane, False)
        pacer.set_awake(lane, True)
        return QUICK

    assert admitted(steps) is None


def test_a_new_trial_avoids_the_server_of_a_sleeper():
    taken = []

    async def steps(pacer):
        taken.append(await pacer.admit(*QUICK))
        pacer.set_awake(taken[0], False)
        pacer.release(await pacer.admit(*QUICK))
        return QUICK

    assert admitted(steps).replica != taken[0].replica


@pytest.mark.parametrize(
    ("server", "client", "emulator", "other", "achieved", "limit"),
    [
        (1.9, 0.4, 0.2, 0, 99, None),
        (1.9, 0.4, 0.2, 0, 70, "server"),
        (1.2, 1.3, 0.4, 0, 70, "client"),
        (1.2, 0.4, 1.3, 0, 70, "emulator"),
        (0.6, 0.4, 0.2, 2.5, 70, "other work"),
        (0.1, 0.1, 0.1, 0, 70, "network"),
    ],
)
def test_the_server_is_named_the_limit_only_if_it_used_its_core(
    server, client, emulator, other, achieved, limit
):
    used = {"server": server, "client": client, "emulator": emulator, "other": other}
    seconds = {f"{who}_cpu_s": amount for who, amount in used.items()} | {"seconds": 2}
    assert usage.limit(seconds, achieved, offered=100) == limit
