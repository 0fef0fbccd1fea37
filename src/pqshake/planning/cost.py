"""What an arm takes on a clean link, and so how its trials can share the machine."""

from dataclasses import dataclass

from pqshake.model.network.route import Route

# Another trial's work is harmless if it is under this share of one's own time, or is so rare that
# it keeps the CPU for under this share of the time.
HARMLESS = 0.02
# Overlapping trials start this many times their CPU time apart, so that no queue builds up.
SPACING = 2.0
# A page's work is spread over its time, and is mostly the carrying of its packets. Pages start this
# many times their work apart, and further if they are quick, since others' work would show in them.
_PAGE_SPACING, _QUICK_PAGE_SPACING = 2.3, 30.0
# With less time on the wire than this, even the scheduler's own work between two bursts would be
# over the harmless share.
_LEAST_WIRE_S = 0.04


@dataclass(frozen=True)
class Cost:
    """Measured in the warm-up, or guessed for a forecast."""

    busy_s: float  # its whole time there, all of which keeps the machine busy
    longest_silence_s: float
    bytes_up: float
    bytes_down: float
    round_trips: float
    untimed_s: float = 0.0  # of `busy_s`, before the first packet
    is_guessed: bool = False  # as for an arm that hangs or is reset even on a clean link

    def duration_s(self, route: Route) -> float:
        """Return about how long it takes on a route without loss."""
        sending_s = route.sending_s(self.bytes_up, self.bytes_down)
        return self.busy_s + self.round_trips * route.rtt_ms / 1000 + sending_s

    def overlaps_with_itself(self, duration_s: float) -> bool:
        """Say whether two such trials may be awake at once."""
        return self.busy_s <= HARMLESS * duration_s

    def page_turn_s(self, duration_s: float) -> float:
        """Return how long after such a page the next one may start."""
        return self.busy_s * (_PAGE_SPACING + _QUICK_PAGE_SPACING * self.busy_s / duration_s)

    def can_interleave(self, duration_s: float) -> bool:
        """Say whether such a trial is long enough on the wire for others to compute meanwhile."""
        return duration_s - self.busy_s >= _LEAST_WIRE_S
