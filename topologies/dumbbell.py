"""Clients and servers on either side of one shared bottleneck.

c1 --+             +-- s1
    sw1 ~~~~~~~~~ sw2          ~~~ is the emulated link
c2 --+             +-- s2
"""

from mininet.topo import Topo


class Dumbbell(Topo):
    def build(self, clients: int = 4, servers: int = 1) -> None:
        left, right = self.addSwitch("sw1"), self.addSwitch("sw2")
        self.addLink(left, right, emulated=True)
        for number in range(1, clients + 1):
            self.addLink(self.addHost(f"c{number}", role="client"), left)
        for number in range(1, servers + 1):
            self.addLink(right, self.addHost(f"s{number}", role="server"))


topos = {"dumbbell": Dumbbell}
