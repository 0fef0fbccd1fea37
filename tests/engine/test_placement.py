"""Clients, servers and the link each keep to their cores."""

import os

import pytest

from pqshake import software
from pqshake.engine.scheduling import placement
from pqshake.engine.session import start_drivers
from pqshake.model.arm import Arm
from testbeds import on_testbed


@pytest.mark.parametrize("count", [6, 7, 64])
def test_enough_cores_are_all_shared_out_and_none_twice(count):
    cores = range(10, 10 + count)
    shares = placement.share_out(cores, ramp=False)
    assert sorted(core for share in shares.values() for core in share) == list(cores)
    assert min(len(shares[who]) for who in ("client", "server", "emulator")) == 2


def test_few_cores_are_left_to_the_kernel_unless_a_ramp_needs_one():
    assert placement.share_out(range(5), ramp=False) == placement.share_out([0], ramp=True) == {}
    shares = placement.share_out([4, 2], ramp=True)
    assert shares == {"server": [4], "client": [2], "emulator": [2], "scheduler": [2]}


async def cores_once_pinned(bed):
    await start_drivers(bed, software.ensure(["tls", "testbed"]), [Arm()], 2, 1000)
    cores = os.sched_getaffinity(0)
    placement.pin(bed, {"client": [min(cores)], "server": [max(cores)]})
    parties = placement.parties(bed)
    return {who: [os.sched_getaffinity(pid) for pid in pids] for who, pids in parties.items()}


def test_pinning_moves_the_named_parties_only():
    cores = os.sched_getaffinity(0)
    found = on_testbed(cores_once_pinned)
    assert (found["client"], found["server"]) == ([{min(cores)}], [{max(cores)}] * 2)
    assert found["emulator"][-1] == cores
