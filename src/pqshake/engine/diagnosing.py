"""Gives `diagnosis/` what a trial's driver and the link saw, and makes columns of its findings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import cast

from pqshake.diagnosis import cause, flights, timeline
from pqshake.diagnosis.expectation import Expectation, Finding
from pqshake.diagnosis.timeline import Evidence
from pqshake.drivers.base import Outcome
from pqshake.model import protocols
from pqshake.model.causes import Kind
from pqshake.model.experiment import Cell
from pqshake.planning.cost import Cost
from pqshake.planning.patterns import Pattern
from pqshake.testbed.links import FlowRecord

# Following a trial's flights would slow a run on an instant link, or one with long responses.
_FOLLOWED_IF_COSTLY, _MANY_PACKETS = 20, 200


def evidence(outcome: Outcome, wire: FlowRecord | None, protocol: str) -> Evidence:
    """Return what can tell where a trial's time went.

    Of a page, that is its first connection until the first document has come.
    """
    record = wire.timeline if wire else ""
    handshake_ms, total_ms = map(outcome.columns.get, ("handshake_ms", "total_ms"))
    # Where a write of the client's ends the trial, the link's record goes on to its ACK.
    ends_early = protocols.spec(protocol).carries_any_data and isinstance(total_ms, float)
    elapsed_ms = cast(float, total_ms) if ends_early else (outcome.end_ns - outcome.start_ns) / 1e6
    return Evidence(
        packets=timeline.parse(record, outcome.start_ns, protocol),
        elapsed_ms=cast(float, outcome.columns.get("document_ms", elapsed_ms)),
        handshake_ms=handshake_ms if isinstance(handshake_ms, float) else None,
        status=outcome.status,
        hello_retry=outcome.columns.get("hello_retry") in ("true", True),
        cut=timeline.is_cut(record),
        link_late_ms=wire.columns.get("link_late_ms", 0) if wire else 0,
    )


@dataclass
class Diagnoser:
    """Diagnoses the trials of one cell between two hosts."""

    cell: Cell
    client: int
    server: int
    cost: Cost
    _followed: int = 0  # how many of its trials have the columns of their flights

    @cached_property
    def expected(self) -> Expectation:
        """What its trials take if nothing goes wrong."""
        cell, cost = self.cell, self.cost
        route = cell.network.route(self.client, self.server)
        compute_ms = 1000 * (cost.busy_s - cost.untimed_s)
        # A HelloRetryRequest's round trip is a delay with a cause, even if the arm asks for it.
        least = replace(cost, round_trips=min(cost.round_trips, cell.arm.full_round_trips))
        minimum_ms = 1000 * (least.duration_s(route) - cost.untimed_s)
        hosts = cell.network.transport
        return Expectation(cell.arm, route, compute_ms, minimum_ms, hosts.initcwnd, hosts.mtu)

    def diagnose(
        self, outcome: Outcome, seen: Evidence, pattern: Pattern | None
    ) -> tuple[Expectation, Finding | None]:
        """Return what a trial needed at least, and why it was late or did not finish."""
        expected = cause.minimum_for(seen, self.expected)
        if "document_ms" in outcome.columns:  # no one cause decides a page's time
            return expected, None
        networks = pattern.of.networks if pattern else [self.cell.network]
        routes = (network.route(self.client, self.server) for network in networks)
        bursts = any(way.loss.to_bad for route in routes for way in route.directions)
        found = cause.find(seen, expected, bursts)
        if found and outcome.cause_if_late:
            found = Finding.of(found.ms, Kind.OVERTAKEN)
        return expected, found

    def columns(
        self, outcome: Outcome, wire: FlowRecord | None, pattern: Pattern | None = None
    ) -> Mapping[str, object]:
        """Return a trial's cause and, unless it lost packets or is a pattern, its flights."""
        # Most trials need no cause, and reading their packets would slow a run.
        seen = cache(lambda: evidence(outcome, wire, self.cell.arm.protocol))
        columns: dict[str, object] = {}
        is_late = self.expected.is_late((outcome.end_ns - outcome.start_ns) / 1e6)
        is_late |= self.expected.compute_ms >= cause.TCP_ACK_TIMER_MS
        is_page = "document_ms" in outcome.columns
        if (is_late or outcome.status != "ok") and not is_page:
            _, found = self.diagnose(outcome, seen(), pattern)
            columns = {"cause": found.text, "cause_kind": found.kind.value} if found else {}
        if not wire or outcome.status != "ok" or pattern:
            return columns
        costly = self.expected.is_instant or wire.columns["packets_down"] > _MANY_PACKETS
        enough = costly and self._followed >= _FOLLOWED_IF_COSTLY
        drops = wire.columns["drops_up"] + wire.columns["drops_down"]
        if enough or (drops and (not is_page or seen().dropped())):
            return columns
        self._followed += 1
        return columns | flights.columns(seen(), self.expected, outcome.sizes)
