"""Builds a topology in Mininet, with each emulated link cut and led through one hidden node.

c1-eth0 <-veth-> [near0  wire  far0] <-veth-> sw1-eth1
"""

from collections.abc import Sequence
from typing import Any

from mininet.link import Link
from mininet.log import setLogLevel
from mininet.net import Mininet
from mininet.node import Node

from pqshake.common.errors import RunError
from pqshake.model.network.topology import Edge
from pqshake.testbed import tools
from pqshake.testbed.hosts import Host

# Nothing but the trials may cross a link, or it would take their loss draws.
_SILENT = {"ipv6.conf.all.disable_ipv6": 1, "ipv6.conf.default.disable_ipv6": 1}


def wire_ports(edge: int) -> tuple[str, str]:
    """Return the wire node's interfaces for an emulated link: the clients' side, then the other."""
    return f"near{edge}", f"far{edge}"


def build(topo: Any, edges: Sequence[Edge], switch: Any, mtu: int) -> tuple[Any, Host]:
    """Return the started Mininet, and the node that the emulated links pass through."""
    setLogLevel("error")
    Mininet.inited = True  # or it would raise limits for the whole machine
    tools.set_sysctls(None, _SILENT)
    wire = Host("the wire", Node("wire").pid, "", ())
    tools.set_sysctls(wire, _SILENT)
    ports = {}
    for number, edge in enumerate(edges):
        ports[edge.near, edge.far], ports[edge.far, edge.near] = wire_ports(number)

    class WiredLink(Link):  # type: ignore[misc]
        def makeIntfPair(self, *arguments: Any, **_: Any) -> None:
            names, addresses, nodes = arguments[:2], arguments[2:4], arguments[4:6]
            ends = [
                f"name {name} address {address} mtu {mtu} netns {node.pid}"
                for name, address, node in zip(names, addresses, nodes, strict=True)
            ]
            for node in nodes:
                tools.set_sysctls(Host(node.name, node.pid, "", ()), _SILENT)
            pairs = [(ends[0], ends[1])]
            if (key := (nodes[0].name, nodes[1].name)) in ports:
                inner = [f"name {ports[k]} up mtu {mtu} netns {wire.pid}" for k in (key, key[::-1])]
                pairs = list(zip(inner, ends, strict=True))
            tools.batch("ip", (f"link add {one} type veth peer {other}" for one, other in pairs))

    for number, name in enumerate(topo.switches(), 1):
        topo.nodeInfo(name).setdefault("dpid", f"{number:x}")
    try:
        net = Mininet(topo, switch=switch, link=WiredLink, controller=None, autoSetMacs=True)
        net.start()
    except RunError:
        raise
    except (Exception, SystemExit) as error:
        raise RunError(f"Mininet could not build the topology: {error!r}") from error
    return net, wire
