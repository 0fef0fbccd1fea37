"""Single operations and whole commands, timed on this machine with no network."""

from collections.abc import Mapping, Set
from contextlib import AsyncExitStack
from pathlib import Path

from pqshake.common.errors import InputError
from pqshake.engine.events import Emit
from pqshake.engine.job import Job
from pqshake.engine.local.command import CommandTimer
from pqshake.engine.local.loopback import loopback_site
from pqshake.engine.local.primitive import PrimitiveTimer
from pqshake.engine.local.sweep import LocalSweep
from pqshake.engine.local.timer import Timer
from pqshake.engine.providers.base import Provider
from pqshake.model import protocols
from pqshake.model.experiment import Experiment
from pqshake.model.network.model import Network
from pqshake.store.schema import RunDesign

_TIMERS: Mapping[str, type[Timer]] = {
    protocols.PRIMITIVE.name: PrimitiveTimer,
    protocols.COMMAND.name: CommandTimer,
}


def _timer(experiment: Experiment) -> type[Timer]:
    return _TIMERS[experiment.arms[0].protocol]


class LocalProvider(Provider):
    """Times strictly one operation at a time."""

    def check(self, experiment: Experiment, flags: Set[str]) -> None:
        if flags:
            raise InputError(
                f"{experiment.name} uses no network; leave out --capture, --metrics and --cluster"
            )
        several = len({arm.protocol for arm in experiment.arms}) > 1
        if several or experiment.networks != [Network.of({})]:
            raise InputError(
                f"{experiment.name}: protocol {experiment.arms[0].protocol} runs by itself, with no"
                " network; remove `load`, the [network] keys and any other protocol"
            )

    def needs(self, experiment: Experiment) -> set[str]:
        return set(_timer(experiment).needs).union(*(arm.needs() for arm in experiment.arms))

    def lanes(self, wanted: int) -> int:
        return 1

    def design(self, experiment: Experiment) -> RunDesign:
        chosen = experiment.options.report
        usual = experiment.arms[0].spec.report
        return {"deadline_ms": None, "report": usual if chosen == "default" else chosen}

    async def work_on(self, job: Job, work: Path, emit: Emit) -> None:
        deadline_ms = job.experiment.options.deadline
        async with loopback_site(job.installed, deadline_ms) as site, AsyncExitStack() as cleanup:
            timer = _timer(job.experiment)(site, cleanup)
            await site.processes.guard(LocalSweep(job, timer, emit).run())
