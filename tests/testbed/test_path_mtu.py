"""The link's path MTU beside that of a real Linux router, packet for packet."""

import asyncio
import socket
import struct
import time
from contextlib import suppress

import pytest
from mininet.node import Node

from pqshake.testbed import probe, tools
from pqshake.testbed.hosts import Host
from testbeds import network, on_testbed

PATH_MTU = 1400
IP_MTU_DISCOVER, DONT, PROBE, IP_MTU = 10, 0, 3, 14
IPV4 = 0x0800


def routed_ends(icmp):
    """A client and a server with a router between them, whose route to the server is narrow."""
    client, router, server = (Host(name, Node(name).pid, "", ()) for name in ("c", "r", "s"))
    for number, host in enumerate((client, server), 1):
        pair = f"name eth0 netns {host.pid} type veth peer name port{number} netns {router.pid}"
        tools.run(["ip", "link", "add", *pair.split()])
        for node, device, own in ((host, "eth0", 2), (router, f"port{number}", 1)):
            script = f"address add 10.{number}.0.{own}/24 dev {device}\nlink set {device} up\n"
            tools.run(["ip", "-batch", "-"], node, script)
        tools.run(["ethtool", "-K", "eth0", "tx", "off", "tso", "off", "gso", "off"], host)
        tools.run(["ip", "route", "add", "default", "via", f"10.{number}.0.1"], host)
    tools.set_sysctls(router, {"ipv4.ip_forward": 1, "ipv4.icmp_ratemask": 0})
    script = f"route add 10.2.0.2/32 dev port2 mtu lock {PATH_MTU}\n"
    if not icmp:
        script += "rule add iif lo blackhole\n"  # the router's own packets
    tools.run(["ip", "-batch", "-"], router, script)
    return (client, "10.1.0.2"), (server, "10.2.0.2")


def overhear(end):
    def opened():
        return socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(IPV4))

    return tools.inside(end[0], opened)


def heard(tap, protocol):
    time.sleep(0.2)
    packets = []
    with suppress(BlockingIOError):
        while True:
            packets.append(tap.recv(2000, socket.MSG_DONTWAIT))
    return [packet for packet in packets if packet[9] == protocol]


def observe(client, server):
    found = {}
    with (
        overhear(client) as at_client,
        overhear(server) as at_server,
        probe.sockets(client, 2) as (sender, asker),
        probe.sockets(server) as (receiver,),
    ):
        # The kernel cuts the second in two, and the path cuts its first fragment again.
        sender.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, DONT)
        sent = [bytes(range(256)) * 5 + bytes(size - 1308) for size in (1500, 2500)]
        receiver.settimeout(10)
        for data in sent:
            sender.sendto(data, receiver.getsockname())
        found["reassembled"] = [receiver.recv(3000) for _ in sent] == sent
        # Their lengths and places. A switch may change their order.
        found["fragments"] = sorted(struct.unpack_from("!H2xH", p, 2) for p in heard(at_server, 17))

        with (
            probe.sockets(client, kind=socket.SOCK_STREAM) as (near,),
            probe.sockets(server, kind=socket.SOCK_STREAM) as (listener,),
        ):
            listener.listen()
            near.connect(listener.getsockname())
            near.send(bytes(1448))
            found["segments"] = [len(each) for each in heard(at_server, 6) if len(each) > 60]
            found["icmp"] = {(len(each), each[20:22], each[24:28]) for each in heard(at_client, 1)}
            near.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

        sender.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, PROBE)
        for size in (PATH_MTU - 1, PATH_MTU, PATH_MTU + 1, 1500):
            sender.sendto(bytes(size - 28), receiver.getsockname())
        found["whole"] = [len(each) for each in heard(at_server, 17)]
        asker.connect(receiver.getsockname())
        return found | {"learnt": asker.getsockopt(socket.IPPROTO_IP, IP_MTU)}


async def observe_both(bed):
    found = {}
    ends = [(host, host.addresses[0]) for host in (bed.clients[0], bed.servers[0])]
    for icmp in (False, True):
        await bed.links.share(network(up_path_mtu=PATH_MTU, icmp=icmp).route())
        both = (asyncio.to_thread(observe, *each) for each in (ends, routed_ends(icmp)))
        found[icmp] = await asyncio.gather(*both)
    return found


@pytest.fixture(scope="module")
def observed():
    return on_testbed(observe_both)


@pytest.mark.parametrize("icmp", [False, True])
def test_the_link_does_what_a_linux_router_does(observed, icmp):
    link, router = observed[icmp]
    assert link == router
    assert link["reassembled"]
    assert len(link["fragments"]) == 5
    assert link["whole"] == [PATH_MTU - 1, PATH_MTU]
    assert link["segments"] == [PATH_MTU, 152] * icmp
    assert link["learnt"] == (PATH_MTU if icmp else 1500)
    assert len(link["icmp"]) == icmp
