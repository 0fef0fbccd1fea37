"""A client, nginx as a TLS-terminating proxy, and its plain-HTTP backend.

c1 ~~~ sw1 --- s1        ~~~ is the emulated link
        +----- b1
"""

from mininet.topo import Topo


class Proxy(Topo):
    def build(self) -> None:
        switch = self.addSwitch("sw1")
        self.addLink(self.addHost("c1", role="client"), switch, emulated=True)
        self.addLink(switch, self.addHost("s1", role="server"))
        self.addLink(switch, self.addHost("b1", role="backend"))


topos = {"proxy": Proxy}
