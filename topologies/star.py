"""Each client on an access link of its own, which [network.access] can set.

c1 ~~~+
c2 ~~ sw1 --- s1        ~~~ is an emulated link
c3 ~~~+
"""

from mininet.topo import Topo


class Star(Topo):
    def build(self, clients: int = 3, servers: int = 1) -> None:
        hub = self.addSwitch("sw1")
        for number in range(1, clients + 1):
            self.addLink(self.addHost(f"c{number}", role="client"), hub, emulated=True)
        for number in range(1, servers + 1):
            self.addLink(hub, self.addHost(f"s{number}", role="server"))


topos = {"star": Star}
