"""What the scheduler asks of the emulated links, whichever backend provides them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.model.network.link import Link


@dataclass(frozen=True)
class ChosenLosses:
    """The fates of a flow's first packets on one link: "0" is sent and "1" is lost."""

    edge: int
    up: str
    down: str
    first_outage_ms: float | None = None  # its start, from the first packet; None to draw it


@dataclass(frozen=True)
class TrialFlow:
    """The packets of one trial: those of the client's address, and of its port if that is set."""

    port: int  # the client's; with `any_port`, only the number by which the flow is closed
    links: Sequence[Link] | None  # its private settings; None to share the links' state
    seed: int
    quiet_s: float  # after so long a silence it is asleep
    on_wake: Callable[[bool], None] | None  # told False when it falls asleep, True when it wakes
    protected_for_s: float = 0  # for so long, a flow that wakes may wait for this one's end
    chosen: ChosenLosses | None = None
    address: str | None = None  # the client's
    any_port: bool = False
    is_page: bool = False  # whether each of its connections has draws of its own
    label: str = ""  # the comment on its packets in a capture


@dataclass(frozen=True)
class FlowEnd:
    """Which of a flow's packets count."""

    end_ns: int
    handshake_ns: int | None = None  # a flow with chosen losses is also counted until then
    client_port: int = 0  # if set, the timeline has only that connection
    timeline_ns: int | None = None  # if the timeline ends sooner


@dataclass(frozen=True)
class FlowRecord:
    """The record of a flow."""

    columns: Mapping[str, float]
    largest_frame: int
    longest_gap_s: float
    timeline: str  # see `pqshake.diagnosis.timeline`
    pattern: Mapping[str, object] = field(default_factory=dict)  # columns, if losses were chosen


class Links:
    """A testbed's links, in the order of the layout's edges. These are those of a real network."""

    async def share(self, links: Sequence[Link], seed: int = 0) -> None:
        """Start the links afresh with these settings, for all packets without private state."""

    async def open(self, flow: TrialFlow) -> None:
        """Get ready for a trial's packets."""

    async def close(self, port: int, end: FlowEnd) -> FlowRecord | None:
        """End a flow, and return the record of its packets if one is kept."""
        return None

    async def capture(self, path: Path | None) -> None:
        """Start writing what the clients' interfaces see, as pcapng; or stop."""
        raise RunError("a real network cannot be captured; use tcpdump and `pqshake pcap`")

    async def counters(self) -> Mapping[str, int]:
        """Return the totals so far: `sent`, and whatever else the backend counts."""
        return {}
