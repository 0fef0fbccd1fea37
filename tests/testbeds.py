"""Sending probes through a live testbed, with no handshakes."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev

from pqshake import software
from pqshake.engine.sandbox import sandboxed
from pqshake.model.network.model import Network, network_readers
from pqshake.testbed.bed import open_testbed
from pqshake.testbed.checks import ProbedPath


def network(base=Path(), **written):
    """The network of these [network] keys; `up_rate` stands for `up.rate`."""
    values = {re.sub("^(up|down)_", r"\1.", key): value for key, value in written.items()}
    return Network.of({key: network_readers()[key](value, base) for key, value in values.items()})


@dataclass
class _Job:
    action: object
    networks: list
    installed: software.Installation

    async def __call__(self, work, emit):
        async with open_testbed(self.networks, self.installed, work) as bed:
            emit("result", await bed.processes.guard(self.action(bed)))


def on_testbed(action, *networks):
    """Return what `await action(bed)` gives in a sandbox. It must come from an imported module."""
    job = _Job(action, list(networks or [network()]), software.ensure(["tls", "testbed"]))
    with sandboxed(job) as events:
        return dict(events)["result"]


async def train(bed, shaped, count, *, side="up", seed=1, patience_s=0.5, **options):
    """Send datagrams from the first client to the first server, or back, through a network."""
    await bed.links.share(shaped.links(bed.layout), seed)
    path = ProbedPath(bed, shaped, bed.clients[0], bed.servers[0])
    return await path.train(side, count, patience_s=patience_s, **options)


def loss_errors(sent, model):
    """The standard errors of a train's share lost, and of its mean burst length."""
    bursts = sent.bursts
    # Runs in a hidden chain are not quite independent, so their error comes from batches of them.
    size = len(bursts) // 30
    batches = [mean(bursts[start : start + size]) for start in range(0, 30 * size, size)]
    return math.sqrt(model.variance(len(sent.sent_ns))), stdev(batches) / math.sqrt(30)
