"""`pqshake check`: whether post-quantum hellos reach the user's own server. See docs/check.md."""

import asyncio
from dataclasses import replace
from pathlib import Path

from pqshake import software
from pqshake.check.diagnosis import Examination
from pqshake.check.findings import Findings
from pqshake.check.probe import Prober
from pqshake.common.errors import InputError
from pqshake.engine.local.loopback import loopback_site
from pqshake.model import target as targets

__all__ = ["Findings", "check"]


def check(server: str, ca: Path | None = None) -> Findings:
    """Test a server, named as HOST[:PORT], and the path to it."""
    try:
        target = targets.parse(server)
        target = replace(target, path="/", ca=ca and targets.read_ca(ca, Path.cwd()))
    except ValueError as error:
        raise InputError(str(error)) from None
    address, installed = target.resolve(), software.ensure(["client"])

    async def examine() -> Findings:
        async with loopback_site(installed, deadline_ms=0) as site:
            return await site.processes.guard(Examination(Prober(site, target, address)).run())

    return asyncio.run(examine())
