"""Trials on the emulated network, in a sandbox."""

from collections.abc import Set
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path

from pqshake.common.errors import InputError
from pqshake.drivers.programs.launch import check_installed
from pqshake.engine import sandbox
from pqshake.engine.events import Emit
from pqshake.engine.job import Job
from pqshake.engine.providers.network import NetworkProvider
from pqshake.engine.sandbox import sandboxed
from pqshake.model.experiment import Experiment
from pqshake.testbed.bed import Testbed, open_testbed

NO_CAPTURE = "--capture needs the emulated link; otherwise use tcpdump and `pqshake pcap`"


class TestbedProvider(NetworkProvider):
    """Builds a Mininet topology in private namespaces for each job."""

    __test__ = False

    def check(self, experiment: Experiment, flags: Set[str]) -> None:
        for arm in experiment.arms:
            check_installed(arm)
        if {"--capture", "--cluster"} <= flags:
            raise InputError("--capture needs one machine; leave out --cluster")
        if "--capture" in flags and any(n.backend == "netem" for n in experiment.networks):
            raise InputError(NO_CAPTURE)
        if "--cluster" not in flags:
            sandbox.check()

    def needs(self, experiment: Experiment) -> set[str]:
        return super().needs(experiment) | {"testbed"}

    def open(self, job: Job, work: Path) -> AbstractAsyncContextManager[Testbed]:
        return open_testbed(job.networks, job.installed, work)

    def perform(self, job: Job, emit: Emit) -> None:
        with sandboxed(partial(self.work_on, job)) as events:
            for event in events:
                emit(*event)  # type: ignore[call-overload]
