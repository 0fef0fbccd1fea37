"""The links as `pqshake-link` provides them; see `native/link/control.h`."""

import asyncio
import socket
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from pqshake.common import messages
from pqshake.common.errors import RunError
from pqshake.model.network.link import DIRECTIONS, MIDDLEBOXES, Direction, Link
from pqshake.model.network.topology import Layout
from pqshake.testbed import tools
from pqshake.testbed.hosts import Host
from pqshake.testbed.links import FlowEnd, FlowRecord, Links, TrialFlow
from pqshake.testbed.processes import Process, Supervisor
from pqshake.testbed.wiring import wire_ports

_COUNTS = [f"{count}_{way}" for count in ("packets", "drops", "bytes") for way in DIRECTIONS]


def _pattern_columns(record: Mapping[str, str]) -> dict[str, object]:
    lost = [way[0] + number for way in DIRECTIONS for number in record[f"lost_{way}"].split()]
    return {
        "pattern": " ".join(lost) or "none",
        **{f"pattern_packets_{way}": int(record[f"offered_{way}"]) for way in DIRECTIONS},
        **{f"pattern_handshake_{way}": int(record[f"marked_{way}"]) for way in DIRECTIONS},
        **({"pattern_gaps": record["gaps"].strip()} if "gaps" in record else {}),
    }


def _nanoseconds(milliseconds: float | None) -> int | None:
    return None if milliseconds is None else round(min(milliseconds, 1e12) * 1e6)


class Emulator(Links):
    """The running emulator."""

    def __init__(self, process: Process, wire: Host, work: Path) -> None:
        self.process = process
        self._indexes = {name: index for index, name in tools.inside(wire, socket.if_nameindex)}
        self._work = work
        self._answers: deque[asyncio.Future[dict[str, str]]] = deque()
        self._listeners: dict[int, Callable[[bool], None]] = {}
        self._shapes: dict[Direction, int] = {}

    @classmethod
    async def start(
        cls, program: Path, wire: Host, mtu: int, processes: Supervisor, work: Path
    ) -> Self:
        """Start the emulator on the wire node, with nothing to do yet."""
        process = await processes.start("the link emulator", wire, [program, str(mtu)], pipes=True)
        emulator = cls(process, wire, work)
        process.listen(emulator._hear)
        return emulator

    async def carry(self, layout: Layout) -> None:
        """Take over the frames of a layout's links."""
        for edge in range(len(layout.edges)):
            up, down = (self._indexes[port] for port in wire_ports(edge))
            await self._ask("link", up=up, down=down, captured=int(edge in layout.nearest))

    async def tap(self, layout: Layout) -> None:
        """Only capture the frames of a layout's links, which something else carries."""
        for edge in layout.nearest:
            await self._ask("tap", interface=self._indexes[wire_ports(edge)[0]])

    def _hear(self, line: bytes) -> None:
        verb, fields = messages.decode(line)
        if verb == "error":
            raise RunError("the link emulator refused a command; please report this")
        if verb != "ok":
            if listener := self._listeners.get(int(fields["port"])):
                listener(verb == "awake")
        elif not (answer := self._answers.popleft()).cancelled():
            answer.set_result(fields)

    def _ask(self, verb: str, **fields: object) -> asyncio.Future[dict[str, str]]:
        self._answers.append(asyncio.get_running_loop().create_future())
        self.process.send(messages.encode(verb, fields))
        return self._answers[-1]

    def _shape(self, direction: Direction) -> int:
        if (number := self._shapes.get(direction)) is None:
            number = self._shapes[direction] = len(self._shapes)
            trace = None
            if direction.trace:
                trace = self._work / f"{direction.trace.sha256}.trace"
                if not trace.exists():
                    trace.write_text(direction.trace.text)
            first, last = direction.drop or (0, 0)
            outages = direction.loss.outages
            self._ask(
                "shape",
                delay_ns=_nanoseconds(direction.delay),
                jitter_ns=_nanoseconds(direction.jitter),
                rate_bps=round((direction.rate or 0) * 1000),
                queue=direction.queue,
                **direction.loss.chain(),
                outage_share=outages and outages.share,
                outage_ns=outages and _nanoseconds(outages.mean_ms),
                drop_first=first,
                drop_last=last,
                trace=trace,
                path_mtu=direction.path_mtu,
                icmp=int(direction.icmp),
                mss_clamp=int(direction.mss_clamp),
                drop_fragments=int(direction.fragments == "drop"),
                reorder=direction.reorder / 100,
                middlebox=(None, *MIDDLEBOXES).index(direction.middlebox),
            )
        return number

    def _lanes(self, links: Sequence[Link]) -> str:
        return ",".join(
            f"{edge}:{self._shape(link.up)}:{self._shape(link.down)}"
            for edge, link in enumerate(links)
        )

    async def share(self, links: Sequence[Link], seed: int = 0) -> None:
        await self._ask("share", seed=seed, lanes=self._lanes(links))

    async def label(self, flow: TrialFlow) -> None:
        """Have the capture comment on a flow's packets."""
        port = 0 if flow.any_port else flow.port
        await self._ask("label", address=flow.address, port=port, text=flow.label)

    async def open(self, flow: TrialFlow) -> None:
        if flow.label:
            await self.label(flow)
        if flow.on_wake:
            self._listeners[flow.port] = flow.on_wake
        lanes = self._lanes(flow.links) if flow.links else None
        times = {
            "quiet_ns": round(flow.quiet_s * 1e9),
            "protected_ns": round(flow.protected_for_s * 1e9),
        }
        fates: dict[str, object] = {}
        if chosen := flow.chosen:
            fates = {"pattern_link": chosen.edge, "up": chosen.up, "down": chosen.down}
            fates["first_outage_ns"] = _nanoseconds(chosen.first_outage_ms)
        client = {"port": flow.port, "address": flow.address, "any_port": flow.any_port or None}
        client["page"] = flow.is_page or None
        await self._ask("open", **client, seed=flow.seed, lanes=lanes, **times, **fates)

    async def close(self, port: int, end: FlowEnd) -> FlowRecord:
        times = {"end_ns": end.end_ns, "mark_ns": end.handshake_ns, "timeline_ns": end.timeline_ns}
        record = await self._ask("close", port=port, client_port=end.client_port or None, **times)
        self._listeners.pop(port, None)
        columns: dict[str, float] = {key: int(record[key]) for key in _COUNTS}
        columns["link_late_ms"] = int(record["late_ns"]) // 1000 / 1000
        columns["held_ms"] = int(record["held_ns"]) // 1000 / 1000
        gap_s = int(record["longest_gap_ns"]) / 1e9
        pattern = _pattern_columns(record) if "lost_up" in record else {}
        return FlowRecord(columns, int(record["largest_frame"]), gap_s, record["timeline"], pattern)

    async def capture(self, path: Path | None) -> None:
        await self._ask("capture", path=path)

    async def counters(self) -> Mapping[str, int]:
        return {key: int(value) for key, value in (await self._ask("stats")).items()}
