"""What a capture shows of one connection, up to the end of its first response."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pqshake.diagnosis.expectation import Finding
from pqshake.pcap.dissect import Unit
from pqshake.pcap.handshake import Handshake
from pqshake.pcap.packets import Endpoint
from pqshake.store.capture import Label

UNSEEN = "unseen"
End = Literal["client", "server", "both", "unknown"]


class Mark(NamedTuple):
    """When a packet passed the capture point, and whether the client sent it."""

    time_ns: int
    up: bool


@dataclass(slots=True)
class Observation:
    """Filled in by the module of the connection's protocol, and at last by `times`."""

    client: Endpoint
    server: Endpoint
    first_ns: int  # since the epoch
    protocol: str = ""  # the name of its wire format; stays empty for what is none of them
    carried_no_data: bool = False  # so the protocol of this TCP connection is a guess
    handshake: Handshake = field(default_factory=Handshake)
    # start, tcp, hello, handshake, request and response: those that were seen
    marks: dict[str, Mark] = field(default_factory=dict)
    status: str = "ok"
    error: str = ""
    cause: Finding | None = None  # the fault of the path that stopped it, if one shows
    end_ns: int | None = None  # of the trial; None if it cannot be seen
    missing: str = ""  # what the capture lacks, so that it may not show all that happened
    notes: list[str] = field(default_factory=list)  # each continues "In 3 of 5 connections, "
    answer_ns: dict[bool, int] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)  # by column of trials.csv
    server_seen: bool = True
    duration_ns: int = 0  # from its first packet to its last
    label: Label | None = None  # which trial it was, in a run's own capture
    captured_at: End = "unknown"
    times_ms: dict[str, float] = field(default_factory=dict)  # by column; those unknown are absent
    withheld: list[str] = field(default_factory=list)  # times seen too far from the client

    @property
    def client_port(self) -> int:
        """The port by which a run knows the connection."""
        return self.client[1]

    def answered(self, up: bool, after_ns: int) -> None:
        """Note how long an end took to answer a packet: it cannot be further away than that."""
        self.answer_ns[up] = min(after_ns, self.answer_ns.get(up, after_ns))

    def reach(self, name: str, mark: Mark | Unit | None) -> None:
        """Note the end of a layer, if it was seen."""
        if mark is not None:
            self.marks[name] = Mark(mark.time_ns, mark.up)  # which lets go of a unit's bytes

    def finish(self, name: str, mark: Mark | Unit) -> None:
        """Note the end of the last layer."""
        self.reach(name, mark)
        self.end_ns = mark.time_ns

    def leave_out(self, missing: str) -> None:
        """Note that the capture does not show how the connection fared, so that it has no row."""
        self.status, self.missing = UNSEEN, missing

    def stop_short(self, stage: str, closed: Mark | Unit | None, verb: str = "closed") -> None:
        """Note that it got no further than `stage`, and which end closed it, if either did."""
        if closed is None:
            self.stop("timeout", f"nothing more was captured {stage}")
        elif closed.up:
            self.stop("timeout", f"the client gave up {stage}", closed)
        else:
            self.stop("failed", f"the server {verb} the connection {stage}", closed)

    def stop(self, status: str, error: str, mark: Mark | Unit | None = None) -> None:
        """Note that the connection did not finish."""
        self.status, self.error = status, error
        self.end_ns = mark.time_ns if mark else None
