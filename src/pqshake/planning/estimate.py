"""Rough costs of a cell, for `--dry-run` and the solos' budget. No result ever uses them.

The CPU times are typical of a virtual x86 server.
"""

import math
from collections import Counter
from dataclasses import dataclass

from pqshake.model.arm import Arm
from pqshake.model.experiment import Cell
from pqshake.model.network.route import Route
from pqshake.planning.cost import SPACING, Cost

SET_UP_S = 2.3
CPU_ROUND_S = 0.07  # for each arm

_BETWEEN_TURNS_S, _LEAST_BETWEEN_STARTS_S = 0.0006, 0.004
# An interleaved trial takes this many times its work from the run, with real-time priority.
_INTERLEAVED = 1.4
_FRAMING = 1.05
_PACKET_BYTES = 1514
# By a word in the name: milliseconds a handshake at NIST levels 1, 3 and 5.
_EXTRA_MS = {
    "hqc": (0.5, 1.2, 2.5),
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
_REFERENCE_HQC_MS = (17, 48, 87)
_KEYGEN_MS = {"2048": 65, "3072": 300, "4096": 900, "falcon": 18}


@dataclass(frozen=True)
class Guess:
    """Seconds that one trial of a cell takes from the run."""

    serial_s: float  # alone
    lane_s: float  # among its like in lanes
    round_s: float  # for a round of all its clients, on shared links
    clean_s: float  # alone, and without loss


def _extra_ms(arm: Arm) -> float:
    extra = _EXTRA_MS | ({"hqc": _REFERENCE_HQC_MS} if arm.stack == "oqs-unpatched" else {})
    return sum(
        times[((algorithm.level or 1) - 1) // 2]
        for algorithm in arm.uses()
        for word, times in extra.items()
        if word in algorithm.name.lower()
    )


def _connections(arm: Arm) -> int:
    return arm.loaded_page.origins if arm.loaded_page else 1


def _busy_s(arm: Arm) -> float:
    others_ms = (_connections(arm) - 1) * (0.5 + _extra_ms(arm))
    responses_ms = sum(arm.response_sizes) / (200e3 if arm.page else 50e3)
    return (arm.spec.rough.trial_ms + _extra_ms(arm) + others_ms + responses_ms) / 1000


def warm_up_s(arm: Arm) -> float:
    """Return the time that an arm takes before and after its samples."""
    if arm.spec.is_local:
        return 0.0
    return 0.2 + arm.spec.rough.first_trial_s + 8 * _busy_s(arm)


def local_s(arm: Arm, samples: int) -> float:
    """Return the time of an arm that uses no network. An operation is a third of a handshake's."""
    each_ms = arm.spec.rough.trial_ms + _extra_ms(arm) / 3
    if arm.operation == "keygen":
        each_ms += sum(ms for word, ms in _KEYGEN_MS.items() if word in arm.signature)
    return samples * each_ms / 1000


def cost_of(cell: Cell) -> Cost:
    """Guess what the warm-up would measure."""
    arm, initcwnd = cell.arm, cell.network.transport.initcwnd
    group, *signatures = arm.uses()
    sizes = sum(each.public_key_bytes + 2 * (each.signature_bytes or 0) for each in signatures)
    chain = sizes * len(arm.issuers) / max(len(signatures), 1)
    stapled = ((arm.scts or 0) + arm.ocsp) * max(
        (s.signature_bytes or 0 for s in signatures), default=0
    )
    up = 800 + _FRAMING * (group.public_key_bytes + (chain if arm.auth == "mutual" else 0))
    flight = (group.ciphertext_bytes or 0) + chain + stapled + arm.padding
    down = 1200 + _FRAMING * (flight * _connections(arm) + sum(arm.response_sizes))
    # The congestion window doubles with each round trip.
    windows = math.floor(math.log2(down / (initcwnd * _PACKET_BYTES) + 1))
    return Cost(_busy_s(arm), 0, up, down, arm.round_trips + windows, is_guessed=True)


def _waiting_s(arm: Arm, route: Route, deadline_s: float) -> float:
    """Return the mean time that a trial loses to retransmissions."""
    loss = 1 if route.may_hang else route.loss
    stall_s = arm.spec.rough.retransmission_s + route.rtt_ms / 1000
    return min(3.5 * stall_s * loss / (1 - loss) ** 3 if loss < 1 else math.inf, deadline_s)


def _round_s(cell: Cell, cost: Cost, deadline_s: float) -> float:
    """Return the time until the last of a network's clients has made one connection."""
    network, layout = cell.network, cell.network.layout
    links = network.links(layout)
    ways = [layout.routes[name, layout.servers[0]] for name in layout.clients[: network.clients]]
    users = Counter(edge for way in ways for edge in way)
    slowest_s, waits_s = 0.0, []
    for way in ways:
        route = Route(links[edge] for edge in way)
        queueing_s = sum(
            (users[edge] - 1) * Route([links[edge]]).sending_s(cost.bytes_up, cost.bytes_down)
            for edge in way
        )
        queueing_s = max(queueing_s, (network.clients - 1) * cost.busy_s / 2)
        slowest_s = max(slowest_s, cost.duration_s(route) + queueing_s)
        waits_s.append(_waiting_s(cell.arm, route, deadline_s))
    # Clients wait at the same time, so the longest wait grows with the logarithm of their number.
    waiting_s = max(waits_s) and max(waits_s) * (1 + math.log(sum(waits_s) / max(waits_s)))
    return min(slowest_s + waiting_s, deadline_s)


def guess(cell: Cell, deadline_s: float, lanes: int) -> Guess:
    """Estimate a cell."""
    arm, network = cell.arm, cell.network
    if arm.spec.is_local:
        each_s = local_s(arm, 1)
        return Guess(each_s, each_s, each_s, each_s)
    cost, route = cost_of(cell), network.route()
    clean_s = min(cost.duration_s(route), deadline_s)
    serial_s = min(clean_s + _waiting_s(arm, route, deadline_s), deadline_s)
    if route.loss == 1:
        turn_s = _BETWEEN_TURNS_S
    elif arm.page:
        turn_s = cost.page_turn_s(clean_s)
    elif cost.overlaps_with_itself(clean_s):
        turn_s = max(SPACING * cost.busy_s, _LEAST_BETWEEN_STARTS_S)
    elif cost.can_interleave(clean_s) and not route.has_trace:
        turn_s = _INTERLEAVED * cost.busy_s
    else:
        turn_s = clean_s + _BETWEEN_TURNS_S
    return Guess(
        serial_s=serial_s,
        lane_s=max(turn_s, serial_s / lanes),
        round_s=network.clients / network.load
        if network.load
        else _round_s(cell, cost, deadline_s),
        clean_s=clean_s,
    )
