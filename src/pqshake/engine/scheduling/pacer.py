"""Wait in parallel, compute alone: when the next trial may start.

A trial that sleeps in a retransmission timer holds up nobody. Trials whose bursts of computing are
known start at times that keep those bursts apart. Any other trial that is awake holds up the next,
unless both spend so long on the wire that the other's whole work could not matter to them.
"""

import asyncio
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from pqshake.engine.scheduling.calendar import Burst, Calendar
from pqshake.model.experiment import Cell
from pqshake.model.network.model import Network
from pqshake.planning.cost import HARMLESS, SPACING, Cost

# A burst under this time, such as the kernel's answer to a SYN, or under this share of its trial's
# work, is not worth its room in the calendar.
_HARMLESS_BURST_S, _HARMLESS_BURST_SHARE = 0.0003, 0.05
# Linux pauses real-time programs that keep a core for most of a second. On a short link, trials
# follow each other with only the scheduler's millisecond between them.
_REALTIME_BUSY_S, _REALTIME_MEAN_IN_TURNS_S = 0.05, 0.01


@dataclass(frozen=True)
class Margins:
    """The room that interleaved trials leave around the bursts of their quickest one."""

    late_share: float  # of the work so far, by which a burst may end later
    each_end_s: float  # before and after a burst
    timer_s: float  # how late the event loop may wake
    least_gap_s: float
    most_gap_s: float
    # Trials whose bursts are not placed only start this many times their work apart.
    spacing: float
    places_short_bursts: bool  # unless jitter would move them out of any reservation

    def gap_s(self, busy_s: float) -> float:
        """Return the time until the next start.

        The link, the switch and the scheduler also work on each trial. A quick machine needs less
        time for that, and a light trial's own work shows how quick it is.
        """
        return min(max(SPACING * busy_s, self.least_gap_s), self.most_gap_s)


ORDINARY = Margins(
    late_share=0.25,
    each_end_s=0.0005,
    timer_s=0.001,
    least_gap_s=0.01,
    most_gap_s=0.01,
    spacing=4.0,
    places_short_bursts=True,
)
# When the bursts of real-time programs touch, the kernel moves one to another core at once.
REALTIME = Margins(
    late_share=0.15,
    each_end_s=0,
    timer_s=0.0005,
    least_gap_s=0.002,
    most_gap_s=0.0025,
    spacing=1.0,
    places_short_bursts=False,
)


def suits_realtime(cells: Iterable[tuple[Cell, Cost]]) -> bool:
    """Say whether some cells' trials are sure to give up their core. The user's code might not."""
    in_turns_s: dict[Network, list[float]] = {}  # a network's arms are shuffled together
    for cell, cost in cells:
        arm = cell.arm
        is_own = arm.client_command or arm.server_command or arm.provider
        if is_own or cost.busy_s >= _REALTIME_BUSY_S:
            return False
        if not cost.can_interleave(cost.duration_s(cell.network.route())):
            in_turns_s.setdefault(cell.network, []).append(cost.busy_s)
    return all(fmean(each) < _REALTIME_MEAN_IN_TURNS_S for each in in_turns_s.values())


def reservation(
    bursts: Sequence[Burst], jitter_s: float = 0, margins: Margins = ORDINARY
) -> list[Burst]:
    """Return the times to keep free for a trial's bursts, which may come late and last longer."""
    all_s = sum(end_s - start_s for start_s, end_s in bursts)
    usual_wait_s = all_s / 2 / margins.spacing
    is_placed = margins.places_short_bursts and jitter_s < all_s / 2
    if bursts and not is_placed and usual_wait_s <= HARMLESS * bursts[-1].end_s:
        return [Burst(0, margins.spacing * all_s)]
    work_s, spare_s, reserved = 0.0, margins.each_end_s, []
    longest_s = max((end_s - start_s for start_s, end_s in bursts), default=0)
    least_s = min(max(_HARMLESS_BURST_S, _HARMLESS_BURST_SHARE * all_s), longest_s)
    for start_s, end_s in bursts:
        work_s += end_s - start_s
        late_s = margins.late_share * work_s + min(jitter_s, end_s - start_s)
        if end_s - start_s >= least_s:
            reserved.append(Burst(start_s - spare_s, end_s + late_s + spare_s))
    return reserved


@dataclass(eq=False)
class Lane:
    """A trial that is under way."""

    busy_s: float
    duration_s: float
    started: float = 0.0
    replica: int = 0
    bursts: Sequence[Burst] = ()  # from its start, if they are known
    reserved: list[Burst] = field(default_factory=list)  # on the clock, in the calendar
    postponed: list[Burst] = field(default_factory=list)  # from when it wakes

    def tolerates(self, other: "Lane", now: float) -> bool:
        """Say whether the other's whole CPU time is harmless to this one."""
        return other.busy_s <= HARMLESS * max(self.duration_s, now - self.started)

    @property
    def density(self) -> float:
        """The share of its time that it computes."""
        return self.busy_s / self.duration_s


class Pacer:
    """Hands out lanes to one caller at a time."""

    def __init__(self, lanes: int, replicas: int, margins: Margins = ORDINARY) -> None:
        self._lanes = lanes
        self.margins = margins
        self._next_interleaved = 0.0
        self._live: set[Lane] = set()
        self._awake: set[Lane] = set()
        self._replica_trials = [0] * replicas
        self._replica_busy_s = [0.0] * replicas
        self._last_replica = 0
        self._calendar = Calendar()
        self._changed = asyncio.Event()

    async def admit(self, busy_s: float, duration_s: float, bursts: Sequence[Burst] = ()) -> Lane:
        """Wait until a trial of that cost may start. `bursts` are the times that it must have."""
        lane = Lane(busy_s, duration_s, bursts=bursts)
        while (wait_s := self._wait_s(lane, time.monotonic())) != 0:
            self._changed.clear()
            timer = wait_s and asyncio.get_running_loop().call_later(wait_s, self._changed.set)
            await self._changed.wait()
            if timer:
                timer.cancel()
        self._enter(lane)
        return lane

    def _enter(self, lane: Lane) -> None:
        lane.replica = self._last_replica = self._least_used_replica()
        self._replica_trials[lane.replica] += 1
        self._replica_busy_s[lane.replica] += lane.busy_s
        self._live.add(lane)
        self._awake.add(lane)
        if lane.bursts:
            self._next_interleaved = lane.started + self.margins.gap_s(lane.busy_s)
        self._reserve(lane, [each.shifted(lane.started) for each in lane.bursts])

    def _reserve(self, lane: Lane, bursts: list[Burst]) -> None:
        self._calendar.cancel(lane.reserved)
        self._calendar.reserve(bursts)
        lane.reserved = bursts

    def _wait_s(self, new: Lane, now: float) -> float | None:
        """Return how long to wait before looking again; None for until something changes."""
        new.started = now
        if len(self._live) >= self._lanes:
            return None
        others = [each for each in self._awake if not (new.bursts and each.bursts)]
        if sum(each.density for each in others if not new.tolerates(each, now)) > HARMLESS:
            return None
        if new.density > HARMLESS and not all(each.tolerates(new, now) for each in others):
            return None
        turn = max([now, *(each.started + SPACING * each.busy_s for each in others)])
        if new.bursts:
            turn = max(turn, self._next_interleaved)
        if turn == now and self._calendar.first_fit_s(new.bursts, now) == now:
            return 0
        return self._calendar.first_fit_s(new.bursts, turn, self.margins.timer_s) - now

    def _least_used_replica(self) -> int:
        """Avoid the servers on which sleepers may wake; among equals, take turns."""
        count = len(self._replica_trials)
        turn = [(self._last_replica + step) % count for step in range(1, count + 1)]
        return min(turn, key=lambda i: self._replica_trials[i] and self._replica_busy_s[i])

    def set_awake(self, lane: Lane, awake: bool) -> None:
        """Note that a trial has woken or fallen asleep. Its remaining bursts move with it."""
        now = time.monotonic()
        if awake:
            self._awake.add(lane)
            self._reserve(lane, [each.shifted(now) for each in lane.postponed])
            return
        # It fell silent a pause ago, and the packet that wakes it must first cross the link.
        left = [each for each in lane.reserved if each.start_s > now - lane.busy_s]
        crossing_s = (lane.duration_s - lane.busy_s) / max(len(lane.bursts), 1)
        lane.postponed = [each.shifted(crossing_s - left[0].start_s) for each in left]
        self._leave(lane)

    def release(self, lane: Lane) -> None:
        """Note that a trial has ended."""
        self._live.remove(lane)
        self._replica_trials[lane.replica] -= 1
        self._replica_busy_s[lane.replica] -= lane.busy_s
        self._leave(lane)

    def _leave(self, lane: Lane) -> None:
        self._awake.discard(lane)
        self._reserve(lane, [])
        self._changed.set()
