"""Topology files: what is refused, and what the rows say of those that are not."""

import subprocess
import sys

import pytest

from pqshake import software
from pqshake.common.errors import InputError
from pqshake.model import experiment
from pqshake.model.network import topology
from pqshake.testbed.bed import by_testbed
from runs import environment, pqshake, settings
from testbeds import network

HEAD = """from mininet.topo import Topo
class Mine(Topo):
    def build(self):
        c, s = self.addHost("c1", role="client"), self.addHost("s1", role="server")
        sw = self.addSwitch("sw1")
"""
WIRED = "self.addLink(c, sw, emulated=True); self.addLink(sw, s); "


def own(folder, body, **keys):
    (folder / "mine.py").write_text(f"{HEAD}        {body}\n")
    return network(folder, topology="mine.py", **keys)


def star(folder, text):
    (folder / "star.toml").write_text(f"[network]\ntopology = 'star'\n{text}")
    return experiment.load(str(folder / "star.toml")).networks


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("self.addLink(c sw)", "line 6: invalid syntax"),
        ("self.addLnk(c, sw)", "line 6: AttributeError: .*addLnk"),
        ("raise SystemExit(3)", "line 6: SystemExit"),
        ("self.addLink(c, sw, emulated=True)", "the host s1 has 0 links"),
        ("self.addLink(c, sw); self.addLink(sw, s)", "no link from c1 to s1 is emulated"),
        ("self.addLink(c, sw); self.addLink(self.addSwitch('b'), s)", "no path leads from c1"),
        (WIRED + "self.addLink(sw, 'sw2')", "line 6: there is no node 'sw2'"),
        (WIRED + "self.addLink(sw, self.addHost('h'))", "the host h needs role="),
        (WIRED + "b = self.addSwitch('b'); self.addLink(sw, b); self.addLink(b, sw)", "a loop"),
        (WIRED + "self.addLink(sw, self.addSwitch('much_too_long'))", "up to 8 letters"),
        (WIRED + "self.addLink(sw, self.addSwitch('b'), bw=10)", "only TCLink reads"),
        (WIRED + "self.addLink(sw, self.addSwitch('b'), emulate=True)", "nearest is 'emulated'"),
        (WIRED + "self.addLink(sw, self.addSwitch('b', cls=object))", "cls=, which the testbed"),
        (WIRED + "self.addLink(sw, self.addSwitch('b'), emulated='lt')", "b, preset: .*'lte'"),
        (WIRED + "self.addLink(sw, self.addSwitch('b'), emulated={'delay': 5})", "has no unit"),
        (WIRED + "\nclass Other(Topo): pass", "defines 2 subclasses"),
    ],
)
def test_a_broken_topology_is_refused_with_its_cause(tmp_path, body, message):
    with pytest.raises(ValueError, match=f"mine.py.*{message}"):
        own(tmp_path, body)


def test_a_broken_topology_is_bad_input_and_starts_nothing(tmp_path):
    (tmp_path / "empty.py").write_text("")
    done = pqshake("run", "delay", *settings("network.topology=empty.py"), cwd=tmp_path)
    assert done.returncode == 2
    assert "empty.py: it defines 0 subclasses of mininet.topo.Topo" in done.stderr
    assert not (tmp_path / "results").exists()


def test_up_is_from_the_client_whichever_way_a_link_was_written(tmp_path):
    layout = own(tmp_path, "self.addLink(s, sw, emulated=True); self.addLink(sw, c)").layout
    assert [(edge.near, edge.far) for edge in layout.edges] == [("sw1", "s1")]


def test_settings_that_no_link_would_take_are_refused(tmp_path):
    with pytest.raises(ValueError, match="no link takes 'delay 5ms'"):
        own(tmp_path, "self.addLink(c, sw, emulated='lte'); self.addLink(sw, s)", delay="5ms")
    with pytest.raises(InputError, match=r"put them in \[network.access\]"):
        star(tmp_path, "loss = '1%'\naccess = { c1 = 'lte', c2 = 'iot' }")


def test_rows_describe_the_link_that_they_crossed(tmp_path):
    body = (
        "self.addLink(c, sw); self.addLink(sw, s, emulated=True);"
        " self.addLink(sw, self.addHost('far', role='server'), emulated='satellite')"
    )
    two_servers = own(tmp_path, body, delay="5ms")
    delays = {server: two_servers.columns("c1", server)["delay_ms"] for server in ("s1", "far")}
    assert delays == {"s1": 5, "far": 300}


def test_a_star_has_as_many_clients_as_its_access_table_names(tmp_path):
    (found,) = star(tmp_path, "delay = '7ms'\naccess = { c1 = 'lte', C4 = { delay = '1ms' } }")
    rows = [found.columns(client) for client, _ in found.pairs]
    assert [(row["access"], row["delay_ms"]) for row in rows] == [
        *(("lte", 25), ("default", 7), ("default", 7), ("c4", 1))
    ]


def test_access_needs_a_client_with_a_link_of_its_own(tmp_path):
    with pytest.raises(InputError, match="no client 'cl'; the nearest is 'c"):
        star(tmp_path, "access.cl = 'lte'")
    with pytest.raises(InputError, match="c1 has no link of its own in dumbbell"):
        experiment.load("contention", ["network.access.c1=lte"])


def test_all_sizes_of_a_dumbbell_interleave_on_one_testbed():
    networks = experiment.load("contention").networks
    assert by_testbed(networks) == [networks]
    assert len(by_testbed([*networks, network()])) == 2


# By itself `mn` raises limits for the whole machine, and after an error it empties part of /tmp.
MN = """
import runpy, shutil
import mininet.clean, mininet.net, mininet.nodelib
from pqshake.testbed.switch import Bridge
mininet.net.Mininet.inited = True
mininet.clean.cleanup = lambda: None
mininet.nodelib.LinuxBridge = Bridge  # which needs no brctl
runpy.run_path(shutil.which("mn"), run_name="__main__")
"""


@pytest.mark.parametrize(
    ("name", "size", "pings"),
    [("pair", "", 2), ("proxy", "", 6), ("star", ",2", 6), ("dumbbell", ",clients=2", 6)],
)
def test_each_topology_works_with_plain_mininet(name, size, pings):
    software.ensure(["testbed"])
    private = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
    custom = ["--custom", topology.built_in()[name], "--topo", name + size]
    plain = ["--switch", "lxbr", "--controller", "none", "--test", "pingall"]
    done = subprocess.run(
        [*private, sys.executable, "-c", MN, *custom, *plain],
        env=environment(),
        capture_output=True,
        text=True,
    )
    assert f"0% dropped ({pings}/{pings} received)" in done.stderr
