"""The links as the kernel's netem provides them.

netem's limit counts the packets that only wait out the delay, so by itself its queue would shrink
as the delay grows. Each direction therefore has two: one to lose and queue, and one to delay.

    near <-bridge-> up <-veth-> down <-bridge-> far        on the wire node
"""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.model import units
from pqshake.model.network.link import Direction, Link
from pqshake.model.network.topology import Layout
from pqshake.testbed import tools
from pqshake.testbed.emulator import Emulator
from pqshake.testbed.hosts import Host
from pqshake.testbed.links import Links, TrialFlow
from pqshake.testbed.switch import bridge_commands
from pqshake.testbed.wiring import wire_ports

_NO_LIMIT = 1_000_000


def stages(direction: Direction) -> tuple[str, str]:
    """Return tc's words for the two netems of one direction."""
    queue = f"limit {_NO_LIMIT}"
    if direction.rate:
        queue = f"limit {direction.queue} rate {round(direction.rate * 1000)}bit"
    if direction.loss.mean:
        queue += f" loss {direction.loss.text}"
    delay = f"limit {_NO_LIMIT} delay {units.number(direction.delay)}ms"
    if direction.jitter:
        # A rate, however high, is what keeps jittered packets in order.
        delay += f" {units.number(direction.jitter)}ms rate 100gbit"
    return queue, delay


class Netem(Links):
    """netem cannot tell flows apart, so it keeps no record of each."""

    def __init__(
        self, wire: Host, layout: Layout, mtu: int, start_tap: Callable[[], Awaitable[Emulator]]
    ) -> None:
        self._wire, self._layout, self._start_tap = wire, layout, start_tap
        self._tap: Emulator | None = None
        self._earlier = {"sent": 0, "dropped": 0}
        try:
            tools.run(["tc", "qdisc", "add", "dev", wire_ports(0)[0], "root", "netem"], wire)
        except RunError as error:
            raise RunError(
                f"this kernel has no netem ({error}). Load it with `modprobe sch_netem`, or leave"
                " network.link at 'emulator', which needs nothing from the kernel."
            ) from error
        for edge in range(len(layout.edges)):
            (near, far), up, down = wire_ports(edge), f"up{edge}", f"down{edge}"
            lines = [f"link add name {up} mtu {mtu} type veth peer name {down} mtu {mtu}"]
            lines += [f"link set dev {up} up", f"link set dev {down} up"]
            lines += bridge_commands(f"left{edge}", [near, up])
            lines += bridge_commands(f"right{edge}", [far, down])
            tools.batch("ip", lines, wire)

    async def share(self, links: Sequence[Link], seed: int = 0) -> None:
        self._earlier = dict(await self.counters())
        lines = []
        for edge, link in enumerate(links):
            near, far = wire_ports(edge)
            ports = (f"up{edge}", far, f"down{edge}", near)
            for port, words in zip(ports, (*stages(link.up), *stages(link.down)), strict=True):
                # Changing a netem in place would keep the settings that are not named.
                lines.append(f"qdisc replace dev {port} root pfifo")
                lines.append(f"qdisc replace dev {port} root netem {words}")
        tools.batch("tc", lines, self._wire)

    async def open(self, flow: TrialFlow) -> None:
        assert flow.links is None
        if self._tap and flow.label:
            await self._tap.label(flow)

    async def capture(self, path: Path | None) -> None:
        if not self._tap:
            self._tap = await self._start_tap()
            await self._tap.tap(self._layout)
        await self._tap.capture(path)

    async def counters(self) -> Mapping[str, int]:
        listing = json.loads(tools.run(["tc", "-json", "-stats", "qdisc"], self._wire))
        queues = [queue for queue in listing if queue["kind"] == "netem"]
        exits = [queue for queue in queues if queue["dev"].startswith(("near", "far"))]
        return {
            "sent": self._earlier["sent"] + sum(queue["packets"] for queue in exits),
            "dropped": self._earlier["dropped"] + sum(queue["drops"] for queue in queues),
        }
