"""Makes one attempt on the live testbed and turns it into a row."""

import socket
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.drivers.base import Attempt, Driver, Outcome
from pqshake.engine.diagnosing import Diagnoser
from pqshake.engine.standstills import StandstillWatch
from pqshake.model.arm import Arm
from pqshake.model.design import Design
from pqshake.model.experiment import Cell
from pqshake.model.network.link import Link
from pqshake.model.page import Page
from pqshake.planning.cost import Cost
from pqshake.planning.patterns import PatternSet
from pqshake.planning.plan import Trial
from pqshake.store.capture import Label
from pqshake.store.results import cell_text
from pqshake.testbed.bed import Testbed
from pqshake.testbed.links import ChosenLosses, FlowEnd, FlowRecord, TrialFlow

# Below the kernel's ephemeral ports, and above the servers' and 11211, which MsQuic never answers.
_SOURCE_PORTS = range(12_000, 32_768)
# A page has an address of its own. The low byte of a port tells the link which origin it is for.
_FIRST_PAGE_PORTS = range(1024, 65_536, 256)
_MOST_UNDER_WAY = 20_000  # fewer than the ports
_ETHERNET_HEADER = 14
_ROUNDING_NS = 1000


@dataclass(frozen=True)
class Result:
    """An attempt, as its driver and the link saw it."""

    trial: Trial
    cell: Cell
    outcome: Outcome
    wire: FlowRecord | None  # None where the link keeps no record of flows
    called_ns: int
    port: int

    @property
    def elapsed_ms(self) -> float:
        """From its first packet to its end."""
        return (self.outcome.end_ns - self.outcome.start_ns) / 1e6

    @property
    def since_call_s(self) -> float:
        """From when it was asked for to its end."""
        return (self.outcome.end_ns - self.called_ns) / 1e9

    @property
    def link_late_ms(self) -> float:
        """The most that the link was late with one of its packets."""
        return self.wire.columns.get("link_late_ms", 0) if self.wire else 0


@dataclass
class _Path:
    """What all trials of a cell between two hosts have in common, worked out once."""

    cell: Cell
    addresses: Sequence[str]
    links: Sequence[Link]
    columns: Mapping[str, object]
    none_chosen: ChosenLosses | None
    page: Page | None
    diagnoser: Diagnoser | None = None


def _check_seen(wire: FlowRecord, attempt: Attempt, outcome: Outcome) -> None:
    """A trial may end before its first packet, but not get an answer that the link did not see."""
    answered = outcome.status == "ok" or {"tcp_ms", "negotiated_group"} & outcome.columns.keys()
    if answered and not wire.columns["packets_up"]:
        raise RunError(
            f"the link saw no packet of {attempt.arm.protocol} trial {attempt.trial}, so it had"
            f" neither its delay nor its losses; the client must send from {attempt.source}"
            + (f", port {attempt.source_port}" if attempt.source_port else "")
        )


def _instant_ns(outcome: Outcome, column: str) -> int | None:
    """The time is rounded, and a packet that counted must not fall just beyond it."""
    time_ms = outcome.columns.get(column)
    if not isinstance(time_ms, float):
        return None
    return outcome.start_ns + round(time_ms * 1e6) + _ROUNDING_NS


class TrialRunner:
    """Makes trials on a testbed, through its drivers."""

    def __init__(
        self,
        bed: Testbed,
        drivers: Mapping[Arm, Driver],
        design: Design,
        origin_ns: int,
        pattern_sets: Sequence[PatternSet] = (),
    ) -> None:
        self.bed = bed
        self._design = design
        # On a link with patterns, the samples' losses are recorded in the same way.
        self._none_chosen = {
            network: ChosenLosses(bed.layout.edges.index(each.edge), "", "")
            for each in pattern_sets
            for network in each.networks
            if each.edge in bed.layout.edges
        }
        self._paths: dict[tuple[int, int, int], _Path] = {}
        self.drivers = drivers
        self.largest_frames: dict[int, int] = {}  # by MTU
        self.standstills = StandstillWatch(bed.processes)
        self.latest_packet_ms = 0.0  # of the trials that have a row
        self._origin_ns = origin_ns
        self._run = ""  # its name in the labels of a capture, while there is one
        self._factors: Mapping[str, Sequence[str]] = {}
        self._ports = cycle(_SOURCE_PORTS)
        self._page_ports = cycle(_FIRST_PAGE_PORTS)
        self._ports_in_use: set[int] = set()

    def _path(self, trial: Trial, cell: Cell) -> _Path:
        key = id(cell), trial.client, trial.server  # hashing a cell would take longer than the rest
        if key not in self._paths:
            ends = self.bed.clients[trial.client], self.bed.servers[trial.server]
            client, server = (host.name for host in ends)
            self._paths[key] = _Path(
                cell,
                self.bed.addresses(cell.network.transport, *ends),
                cell.network.links(self.bed.layout),
                {"host": socket.gethostname(), "client": client, "server": server}
                | self._design.arm_values(cell.arm)
                | self._design.network_values(cell.network, client, server),
                self._none_chosen.get(cell.network),
                cell.arm.loaded_page,
            )
        return self._paths[key]

    async def attempt(
        self,
        trial: Trial,
        cell: Cell,
        deadline_ms: float,
        *,
        replica: int = 0,
        private: bool = False,
        quiet_s: float = 0,
        protected_for_s: float = 0,
        on_wake: Callable[[bool], None] | None = None,
        preflight: bool = False,
    ) -> Result:
        """Make one connection. With `private` it has link state of its own, from its seed."""
        bed, network, driver = self.bed, cell.network, self.drivers[cell.arm]
        client, server = bed.clients[trial.client], bed.servers[trial.server]
        port = self._free_port()
        path = self._path(trial, cell)
        source, destination = path.addresses
        page, chooses_port = path.page, driver.chooses_port(cell.arm)
        any_port = chooses_port or page is not None
        own_port = next(self._page_ports) if page else port
        resumes = cell.arm.resumed_pct and trial.role != "warmup"
        if is_lent := any_port or network.teaches_hosts:
            source, destination = await bed.trial_addresses.take(client, server, network.transport)
        attempt = Attempt(
            trial=trial.id,
            arm=cell.arm,
            client=client,
            server=server,
            replica=replica,
            source=source,
            source_port=own_port if bed.is_emulated and not chooses_port else 0,
            destination=destination,
            mtu=network.transport.mtu,
            deadline_ms=deadline_ms,
            page=page,
            resumed=cell.arm.draw_resumed(trial.seed, page) if resumes else (),
        )
        self._ports_in_use.add(port)
        links = path.links if private else None
        chosen = path.none_chosen if trial.role in ("sample", "control") else None
        if pattern := trial.pattern:
            links = pattern.links(path.links, bed.layout)
            edge = pattern.edge(bed.layout)
            chosen = ChosenLosses(edge, pattern.up, pattern.down, pattern.first_outage_ms)
        flow = TrialFlow(
            port,
            links,
            trial.seed,
            quiet_s,
            on_wake,
            protected_for_s,
            chosen,
            source,
            any_port,
            page is not None,
        )
        await bed.links.open(replace(flow, label=self._label(trial, cell)) if self._run else flow)
        called_ns = time.monotonic_ns()
        outcome = await (driver.preflight if preflight else driver.attempt)(attempt)
        if resumes:
            drawn = {"resumed_connections": sum(attempt.resumed)}
            outcome = replace(outcome, columns={**outcome.columns, **drawn})
        used_port = int(str(outcome.columns.get("client_port", attempt.source_port)))
        handshake_ns, document_ns = (
            _instant_ns(outcome, f"{x}_ms") for x in ("handshake", "document")
        )
        end = FlowEnd(outcome.end_ns, handshake_ns, used_port, document_ns)
        wire = await bed.links.close(port, end)
        await driver.release(attempt)
        self._ports_in_use.remove(port)
        if is_lent:
            bed.trial_addresses.give_back((source, destination))
        if wire:
            _check_seen(wire, attempt, outcome)
            self._check_frame(wire.largest_frame, attempt)
        return Result(trial, cell, outcome, wire, called_ns, used_port)

    def _free_port(self) -> int:
        if len(self._ports_in_use) >= _MOST_UNDER_WAY:
            raise RunError(
                f"{_MOST_UNDER_WAY:,} connections are under way at once, which is all that the"
                " testbed can hold; lower `load`, or shorten `deadline`"
            )
        return next(port for port in self._ports if port not in self._ports_in_use)

    async def capture(self, path: Path | None) -> None:
        """Start capturing, with each trial's packets labelled; or stop."""
        self._run = f"{zlib.crc32(bytes(path)):08x}" if path else ""
        self._factors = self._design.describe() if path else {}
        await self.bed.links.capture(path)

    def _label(self, trial: Trial, cell: Cell) -> str:
        columns = self.identity(trial, cell)
        arm, network = (
            {key: cell_text(columns[key]) for key in self._factors[f"{kind}_factors"]}
            for kind in ("arm", "network")
        )
        attempt = f"{time.time_ns() // 1000:x}"
        return str(Label(trial.id, trial.role, self._run, attempt, arm, network))

    def _check_frame(self, size: int, attempt: Attempt) -> None:
        self.largest_frames[attempt.mtu] = max(size, self.largest_frames.get(attempt.mtu, 0))
        if size > attempt.mtu + _ETHERNET_HEADER:
            raise RunError(
                f"{attempt.arm.protocol} sent a frame of {size} bytes on a link whose MTU is"
                f" {attempt.mtu}, so its losses would be wrong; raise network.mtu"
            )

    def identity(self, trial: Trial, cell: Cell) -> dict[str, object]:
        """Return the columns that say which trial a row is."""
        planned, columns = trial.role != "warmup", self._path(trial, cell).columns
        return {
            "trial": trial.id,
            "block": trial.block if planned else None,
            "repeat": trial.repeat if planned else None,
            "seed": trial.seed if planned else None,
            "role": trial.role,
            "solo_of": trial.solo_of,
            **(trial.pattern.columns(columns) if trial.pattern else columns),
        }

    def slice_identity(self, trial: Trial, cell: Cell) -> dict[str, object]:
        """Return the entries that say which time slice a trial is in."""
        factors = self._design.arm_values(cell.arm) | self._design.network_values(cell.network)
        return factors | {"block": trial.block, "role": trial.role}

    async def row(self, result: Result, cost: Cost | None = None) -> dict[str, object]:
        """Return a result's row, once it is sure that no fault of the harness is behind it."""
        outcome = result.outcome
        self.latest_packet_ms = max(self.latest_packet_ms, result.link_late_ms)
        if outcome.status != "ok":
            await self.bed.processes.confirm_health()
        trial, cell = result.trial, result.cell
        diagnosed: Mapping[str, object] = {}
        if cost and self.bed.is_emulated:
            path = self._path(trial, cell)
            path.diagnoser = path.diagnoser or Diagnoser(cell, trial.client, trial.server, cost)
            diagnosed = path.diagnoser.columns(outcome, result.wire, trial.pattern)
        return {
            **self.identity(trial, cell),
            "start_s": round((outcome.start_ns - self._origin_ns) / 1e9, 6),
            "status": outcome.status,
            "client_port": result.port or None,
            **outcome.columns,
            **diagnosed,
            **({**result.wire.columns, **result.wire.pattern} if result.wire else {}),
        }
