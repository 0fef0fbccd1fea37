"""The links as the kernel's netem provides them: a bridge on the wire node, shaped each way."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from pqshake import units
from pqshake.errors import RunError
from pqshake.network.link import Direction, Link
from pqshake.testbed import tools
from pqshake.testbed.hosts import Host
from pqshake.testbed.links import Flow, Links
from pqshake.testbed.switch import bridge_commands
from pqshake.testbed.wiring import wire_ports

# netem's limit also counts the packets that only wait out the delay; without a rate, those are all.
_NO_LIMIT = 1_000_000


def options(direction: Direction) -> str:
    """Return tc's words for one direction."""
    words = [f"limit {direction.queue if direction.rate else _NO_LIMIT}"]
    if direction.delay:
        words.append(f"delay {units.number(direction.delay)}ms {units.number(direction.jitter)}ms")
    if direction.loss.mean:
        words.append(f"loss {direction.loss.text}")
    if direction.rate or direction.jitter:
        # A rate, however high, is what keeps jittered packets in order.
        words.append(f"rate {round((direction.rate or 1e8) * 1000)}bit")
    return " ".join(words)


class Netem(Links):
    """netem cannot tell flows apart, so it keeps no record of each."""

    def __init__(self, wire: Host, edges: int) -> None:
        self._wire = wire
        self._earlier = {"sent": 0, "dropped": 0}
        if not tools.succeeds(["tc", "qdisc", "add", "dev", "near0", "root", "netem"], wire):
            raise RunError(
                "this kernel has no netem. Load it with `modprobe sch_netem`, or leave"
                " network.link at 'emulator', which needs nothing from the kernel."
            )
        script = "".join(bridge_commands(f"join{e}", [*wire_ports(e)]) for e in range(edges))
        tools.run(["ip", "-batch", "-"], wire, script)

    async def share(self, links: Sequence[Link], seed: int = 0) -> None:
        self._earlier = dict(await self.counters())
        script = ""
        for edge, link in enumerate(links):
            for port, direction in zip(wire_ports(edge), (link.down, link.up), strict=True):
                # Changing a netem in place would keep the settings that are not named.
                script += f"qdisc replace dev {port} root pfifo\n"
                script += f"qdisc replace dev {port} root netem {options(direction)}\n"
        tools.run(["tc", "-batch", "-"], self._wire, script)

    async def open(self, flow: Flow) -> None:
        assert flow.links is None

    async def close(self, port: int, end_ns: int) -> None:
        return None

    async def capture(self, path: Path | None) -> None:
        raise RunError("a capture needs network.link = 'emulator'; so does protocol = 'quic'")

    async def counters(self) -> Mapping[str, int]:
        listing = json.loads(tools.run(["tc", "-json", "-stats", "qdisc"], self._wire))
        queues = [queue for queue in listing if queue["kind"] == "netem"]
        return {
            "sent": self._earlier["sent"] + sum(queue["packets"] for queue in queues),
            "dropped": self._earlier["dropped"] + sum(queue["drops"] for queue in queues),
        }
