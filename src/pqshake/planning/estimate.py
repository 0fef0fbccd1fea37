"""Rough costs of a cell, for `--dry-run` and the solos' budget. No result ever uses them.

The CPU times are typical of a virtual x86 server.
"""

import math
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pqshake.model.algorithms import Algorithm
from pqshake.model.arm import Arm
from pqshake.model.experiment import Cell
from pqshake.model.network.link import Link
from pqshake.planning.calendar import Burst
from pqshake.planning.pacer import ORDINARY, REALTIME, Cost, Margins, reservation, suits_realtime

SET_UP_S = 2.3

_FRAMING = 1.05
_PACKET_BYTES = 1514
# By a word in the name: milliseconds a handshake at NIST levels 1, 3 and 5.
_EXTRA_MS = {
    "hqc": (17, 48, 87),
    "bike": (1.2, 3.5, 8),
    "aes": (2, 4, 8),
    "0shake": (5, 5, 5),
    "6shake": (15, 15, 15),
    "4shake": (27, 27, 27),
    "p256_": (2, 2, 2),
    "p384": (3, 3, 3),
    "p521": (4, 4, 4),
    "x448": (2, 2, 2),
    "ssimple": (280, 500, 480),
    "fsimple": (22, 35, 60),
    "cross": (4, 8, 15),
    "rsa3072": (2, 2, 2),
    "rsa4096": (4, 4, 4),
    "mldsa": (0.3, 0.5, 0.8),
    "dilithium": (0.3, 0.5, 0.8),
}
_KEYGEN_MS = {"2048": 65, "3072": 300, "4096": 900, "falcon": 18}


@dataclass(frozen=True)
class Guess:
    """Seconds that one trial of a cell takes from the run."""

    serial_s: float  # alone
    lane_s: float  # among its like in lanes
    round_s: float  # for a round of all its clients, on shared links
    clean_s: float  # alone, and without loss
    busy_s: float
    bursts: Sequence[Burst] = ()  # if its trials can be interleaved


def _extra_ms(algorithm: Algorithm) -> float:
    level = ((algorithm.level or 1) - 1) // 2
    return sum(times[level] for word, times in _EXTRA_MS.items() if word in algorithm.name.lower())


def _busy_s(arm: Arm) -> float:
    return (arm.spec.rough.trial_ms + sum(map(_extra_ms, arm.uses())) + arm.response / 50e3) / 1000


def warm_up_s(arm: Arm) -> float:
    """Return the time that an arm takes before and after its samples."""
    if arm.spec.is_local:
        return 0.0
    return 0.2 + arm.spec.rough.first_trial_s + 8 * _busy_s(arm)


def local_s(arm: Arm, samples: int) -> float:
    """Return the time of an arm that uses no network. An operation is a third of a handshake's."""
    each_ms = arm.spec.rough.trial_ms + sum(map(_extra_ms, arm.uses())) / 3
    if arm.operation == "keygen":
        each_ms += sum(ms for word, ms in _KEYGEN_MS.items() if word in arm.signature)
    return samples * each_ms / 1000


def _cost(arm: Arm, initcwnd: int) -> Cost:
    group, *signatures = arm.uses()
    sizes = sum(each.public_key_bytes + 2 * (each.signature_bytes or 0) for each in signatures)
    chain = sizes * len(arm.issuers) / max(len(signatures), 1)
    stapled = ((arm.scts or 0) + arm.ocsp) * max(
        (s.signature_bytes or 0 for s in signatures), default=0
    )
    up = 800 + _FRAMING * (group.public_key_bytes + (chain if arm.auth == "mutual" else 0))
    flight = (group.ciphertext_bytes or 0) + chain + stapled + arm.padding
    down = 1200 + _FRAMING * (flight + arm.response)
    # The congestion window doubles with each round trip.
    windows = math.floor(math.log2(down / (initcwnd * _PACKET_BYTES) + 1))
    return Cost(_busy_s(arm), 0, up, down, arm.round_trips + windows)


def _waiting_s(arm: Arm, route: Sequence[Link], deadline_s: float) -> float:
    """Return the mean time that a trial loses to retransmissions."""
    loss = 1 - math.prod(1 - (link.up.loss.mean + link.down.loss.mean) / 2 for link in route)
    stall_s = arm.spec.rough.retransmission_s + sum(a.up.delay + a.down.delay for a in route) / 1000
    return min(3.5 * stall_s * loss / (1 - loss) ** 3 if loss < 1 else math.inf, deadline_s)


def _round_s(cell: Cell, cost: Cost, deadline_s: float) -> float:
    """Return the time until the last of a network's clients has made one connection."""
    network, layout = cell.network, cell.network.layout
    links = network.links(layout)
    ways = [layout.routes[name, layout.servers[0]] for name in layout.clients[: network.clients]]
    users = Counter(edge for way in ways for edge in way)
    slowest_s, waits_s = 0.0, []
    for way in ways:
        route = [links[edge] for edge in way]
        queueing_s = sum((users[edge] - 1) * cost.sending_s([links[edge]]) for edge in way)
        queueing_s = max(queueing_s, (network.clients - 1) * cost.busy_s / 2)
        slowest_s = max(slowest_s, cost.duration_s(route) + queueing_s)
        waits_s.append(_waiting_s(cell.arm, route, deadline_s))
    # Clients wait at the same time, so the longest wait grows with the logarithm of their number.
    waiting_s = max(waits_s) and max(waits_s) * (1 + math.log(sum(waits_s) / max(waits_s)))
    return min(slowest_s + waiting_s, deadline_s)


def margins(cells: Sequence[Cell]) -> Margins:
    """Return the margins that these cells are likely to be interleaved with."""
    suited = not any(cell.arm.spec.is_local for cell in cells) and suits_realtime(
        (cell, _cost(cell.arm, cell.network.transport.initcwnd)) for cell in cells
    )
    return REALTIME if suited and os.geteuid() == 0 else ORDINARY


def guess(cell: Cell, deadline_s: float, lanes: int, room: Margins = ORDINARY) -> Guess:
    """Estimate a cell."""
    arm, network = cell.arm, cell.network
    if arm.spec.is_local:
        each_s = local_s(arm, 1)
        return Guess(each_s, each_s, each_s, each_s, each_s)
    cost, route = _cost(arm, network.transport.initcwnd), network.route()
    clean_s = min(cost.duration_s(route), deadline_s)
    serial_s = min(clean_s + _waiting_s(arm, route, deadline_s), deadline_s)
    has_trace = any(link.up.trace or link.down.trace for link in route)
    jitter_s = sum(link.up.jitter + link.down.jitter for link in route) / 1000
    is_interleaved = cost.can_interleave(clean_s) and not has_trace
    bursts = reservation(_bursts(cost, clean_s), jitter_s, room) if is_interleaved else []
    turn_s = 2 * cost.busy_s if bursts or cost.overlaps_with_itself(clean_s) else clean_s
    is_cut_off = any(link.up.loss.mean == link.down.loss.mean == 1 for link in route)
    return Guess(
        serial_s=serial_s,
        lane_s=max(0.001 if is_cut_off else turn_s, serial_s / lanes),
        round_s=network.clients / network.load
        if network.load
        else _round_s(cell, cost, deadline_s),
        clean_s=clean_s,
        busy_s=cost.busy_s,
        bursts=bursts,
    )


def _bursts(cost: Cost, duration_s: float) -> list[Burst]:
    """Key generation, the server's answer and the client's check, one crossing apart."""
    each_s, crossing_s = cost.busy_s / 3, (duration_s - cost.busy_s) / (2 * cost.round_trips)
    starts_s = (2 * crossing_s + turn * (each_s + crossing_s) for turn in range(3))
    return [Burst(start_s, start_s + each_s) for start_s in starts_s]
