"""Measures a link's outages: their share of the time, and their mean length.

One link would take minutes to show enough of them, so many private ones are probed side by side.
The probes go up and down in turn, so the length is only right if an outage takes both directions.
"""

import asyncio
import math
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from pqshake.model.network.loss import Outages
from pqshake.testbed import probe
from pqshake.testbed.checks import Check, Measure, ProbedPath
from pqshake.testbed.links import FlowEnd, TrialFlow

_STANDARD_ERRORS = 4
_LANES, _ROUNDS = 250, 50
_SENT_AT_ONCE = 25  # what any buffer on the way can hold
_LONGEST_GAP_S = 0.025
_LENGTHS_MS = (0.01, 1e7)


class Sighting(NamedTuple):
    """The state that one probe found."""

    time_ms: float
    out: bool


Lanes = Sequence[Sequence[Sighting]]


def _exchange(
    clients: Sequence[socket.socket], server: socket.socket, gap_s: float, patience_s: float
) -> Lanes:
    sent_ms: list[list[float]] = [[] for _ in clients]
    arrived: set[tuple[int, int]] = set()
    names, server_name = [each.getsockname() for each in clients], server.getsockname()

    def receive(receiver: socket.socket) -> None:
        with suppress(BlockingIOError):
            while data := receiver.recv(2, socket.MSG_DONTWAIT):
                arrived.add((data[0], data[1]))

    with probe.undisturbed():
        for round_ in range(_ROUNDS):
            next_s = time.monotonic() + gap_s
            for lane, client in enumerate(clients):
                sender, target = (server, names[lane]) if round_ % 2 else (client, server_name)
                sent_ms[lane].append(1000 * time.monotonic())
                sender.sendto(bytes((lane, round_)), target)
                if lane % _SENT_AT_ONCE == _SENT_AT_ONCE - 1:
                    time.sleep(0.0001)
                    receive(server)
            time.sleep(max(next_s - time.monotonic(), 0))
    time.sleep(patience_s)
    for each in (server, *clients):
        receive(each)
    return [
        [Sighting(ms, (lane, round_) not in arrived) for round_, ms in enumerate(times)]
        for lane, times in enumerate(sent_ms)
    ]


async def _observe(path: ProbedPath, edge: int, model: Outages, attempt: int) -> Lanes:
    links, settings = path.bed.links, path.with_one(edge, path.links[edge].only("loss"))
    client, server = path.ends("up")
    # Short outages are over before a round of many lanes is.
    count = min(max(round(10 * model.mean_ms), _SENT_AT_ONCE), _LANES)
    with probe.sockets(client, count) as clients, probe.sockets(server) as (receiver,):
        ports = [each.getsockname()[1] for each in clients]
        for seed, port in enumerate(ports, attempt * _LANES):
            await links.open(TrialFlow(port, settings, seed, 0, None, address=client[1]))
        gap_s = min(model.mean_ms / 2000, _LONGEST_GAP_S)
        lanes = await asyncio.to_thread(_exchange, clients, receiver, gap_s, 0.02 * 10**attempt)
        await asyncio.gather(*(links.close(port, FlowEnd(0)) for port in ports))
    return lanes


def share_check(label: str, model: Outages, lanes: Lanes) -> Check:
    """Compare the share of probes that were lost with the share of the time."""
    count = sum(map(len, lanes))
    # Two probes of a lane are correlated by what the chain remembers over the gaps between them.
    correlations = 0.0
    for lane in lanes:
        with_earlier = 0.0
        for before, after in pairwise(lane):
            gap_ms = after.time_ms - before.time_ms
            memory = model.chance_out(True, gap_ms) - model.chance_out(False, gap_ms)
            with_earlier = memory * (1 + with_earlier)
            correlations += with_earlier
    error = math.sqrt(model.share * (1 - model.share) * (count + 2 * correlations)) / count
    measured = fmean(each.out for lane in lanes for each in lane)
    ok = abs(measured - model.share) <= _STANDARD_ERRORS * error + 2 / count
    return Check(label, "outage_share_pct", 100 * model.share, 100 * measured, ok, not ok)


def length_check(label: str, model: Outages, lanes: Lanes) -> Check | None:
    """Compare how many outages were over at the next probe, if the probes saw enough to tell."""
    steps = [step for lane in lanes for step in pairwise(lane) if step[0].out]
    gaps_ms = [after.time_ms - before.time_ms for before, after in steps]
    lasted = sum(after.out for _, after in steps)

    def chances(mean_ms: float) -> list[float]:
        return [Outages(model.share, mean_ms).chance_out(True, gap_ms) for gap_ms in gaps_ms]

    expected = chances(model.mean_ms)
    error = math.sqrt(sum(each * (1 - each) for each in expected))
    if error < 1:
        return None
    short_ms, long_ms = _LENGTHS_MS
    while long_ms > 1.001 * short_ms:
        middle_ms = math.sqrt(short_ms * long_ms)
        is_short = sum(chances(middle_ms)) < lasted
        short_ms, long_ms = (middle_ms, long_ms) if is_short else (short_ms, middle_ms)
    ok = abs(lasted - sum(expected)) <= _STANDARD_ERRORS * error
    return Check(label, "outage_length_ms", model.mean_ms, long_ms, ok, not ok)


def measures(path: ProbedPath, edge: int) -> dict[object, Measure]:
    """Return what there is to measure of one link's outages, by keys that its equals share."""
    loss = path.links[edge].up.loss
    if not (model := loss.outages) or not model.share:
        return {}
    label, observed = f"loss {loss.text}", dict[int, Lanes]()

    async def lanes(attempt: int) -> Lanes:
        if attempt not in observed:
            observed[attempt] = await _observe(path, edge, model, attempt)
        return observed[attempt]

    async def share(attempt: int) -> Check:
        return share_check(label, model, await lanes(attempt))

    async def length(attempt: int) -> Check | None:
        first = length_check(label, model, await lanes(0))
        return first and length_check(label, model, await lanes(attempt))

    return {(model, "share"): share, (model, "length"): length}
