"""One client and one server.

c1 ~~~ sw1 --- s1        ~~~ is the emulated link
"""

from mininet.topo import Topo


class Pair(Topo):
    def build(self) -> None:
        switch = self.addSwitch("sw1")
        self.addLink(self.addHost("c1", role="client"), switch, emulated=True)
        self.addLink(switch, self.addHost("s1", role="server"))


topos = {"pair": Pair}
