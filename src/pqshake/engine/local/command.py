"""`protocol = "command"`: one run of the `openssl` program, timed from outside by hyperfine."""

import asyncio
import os
import shlex
import statistics
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack

from pqshake.common.errors import RunError
from pqshake.common.subprocesses import ToolError, output_of
from pqshake.drivers import costs, openssl
from pqshake.drivers.base import Site
from pqshake.drivers.credentials import shared_pki
from pqshake.drivers.primitives import primitives
from pqshake.drivers.tls.timing_client import TimingClient
from pqshake.engine.local.timer import Timer
from pqshake.importing import hyperfine
from pqshake.model.arm import Arm
from pqshake.store.results import Row

_IN_PROCESS_REPEATS = 15
# The provider cannot write the key of a group that has no identifier. This one is for examples.
_EXAMPLE_OID = "2.999.1"
_WITH_KEM_KEYS = "-kem-keys"  # the second module of pkgs/oqs-provider/build.sh


def _connection(arm: Arm) -> Arm:
    """Return the TLS arm that an `s_client` arm connects to."""
    written = {key: getattr(arm, key) for key in ("group", "signature", "chain", "stack", "fault")}
    return Arm.model_validate({key: value for key, value in written.items() if value})


class CommandTimer(Timer):
    """Runs hyperfine without a shell, and keeps each run's time and exit status."""

    needs = frozenset({"hyperfine"})

    def __init__(self, site: Site, cleanup: AsyncExitStack) -> None:
        super().__init__(site, cleanup)
        self._tls = TimingClient(site)
        self._commands: dict[Arm, list[str]] = {}

    async def start(self, arms: Sequence[Arm]) -> Mapping[Arm, str]:
        """Try each arm once. Return those that cannot work, each with the reason."""
        connections = {arm: _connection(arm) for arm in arms if arm.operation == "s_client"}
        refused = await self._tls.start(list(dict.fromkeys(connections.values())))
        unsupported = {arm: refused[tls] for arm, tls in connections.items() if tls in refused}
        for arm in arms:
            if arm in unsupported:
                continue
            program = self.site.installed.tool("openssl", arm.stack)
            self._commands[arm] = [os.fspath(program), arm.operation, *await self._arguments(arm)]
            try:
                await self._run(arm, self._commands[arm], 1)
            except ToolError as error:
                if not arm.must_fail:
                    unsupported[arm] = f"openssl {arm.operation} fails: {error}"
        return unsupported

    async def _arguments(self, arm: Arm) -> list[str]:
        if arm.operation == "version":
            return []
        if arm.operation == "genpkey":
            key_type, size = arm.uses()[0].key_type(arm.stack)
            return ["-quiet", "-algorithm", key_type, *(["-pkeyopt", size] if size else [])]
        tls = _connection(arm)
        credentials, _ = await shared_pki(self.site.installed, self.site.work).prepare([tls])
        profile = openssl.profile(tls, credentials[tls])
        options = {
            "-connect": f"{costs.LOOPBACK}:{self._tls.port(tls)}",
            "-groups": profile["groups"],
            "-sigalgs": profile["signatures"],
            "-servername": profile["host"],
            "-verify_hostname": profile["host"],
            "-CAfile": profile["trust"],
        }
        # Without -verify_return_error, s_client succeeds whatever the certificate.
        flags = ["-tls1_3", "-brief", "-no-CApath", "-no-CAstore", "-verify_return_error"]
        return [*flags, *(str(word) for pair in options.items() for word in pair)]

    async def _run(self, arm: Arm, command: Sequence[str], repeats: int) -> str:
        env = self.site.installed.env(arm.stack)
        if arm.operation == "genpkey" and arm.group:
            env = {**env, f"OQS_OID_{arm.group.upper()}": _EXAMPLE_OID}
            env["OPENSSL_MODULES"] += _WITH_KEM_KEYS
        limit_s = repeats * self.site.deadline_ms / 1000
        try:
            return await asyncio.wait_for(output_of(command, env), limit_s)
        except TimeoutError:
            raise RunError(
                f"openssl {arm.operation} with {arm.group or arm.signature or 'no algorithm'} ran"
                " past the deadline, and hyperfine cannot stop a single run; raise `deadline`"
            ) from None

    async def sample(self, arm: Arm, repeats: int) -> list[Row]:
        """Return the outcome columns of that many runs."""
        export = self.site.work / "hyperfine.json"
        command = [
            os.fspath(self.site.installed.tool("hyperfine")),
            *("--shell=none", "--ignore-failure", "--style=none", f"--runs={repeats}"),
            *(f"--export-json={export}", shlex.join(self._commands[arm])),
        ]
        try:
            await self._run(arm, command, repeats)
        except ToolError as error:
            raise RunError(f"hyperfine failed: {error}") from error
        try:
            rows = hyperfine.benchmarks(export.read_bytes())[0].outcomes()
        except ValueError as error:
            raise RunError(
                f"cannot read what this version of hyperfine exports: {error}"
            ) from error
        if any(row["status"] != "ok" for row in rows):
            await self.site.processes.confirm_health()
        return [*rows]

    async def costs(self, arm: Arm) -> Mapping[str, object]:
        """Return the median time of the same work in a process that is already running."""
        times: list[float] = []
        if arm.operation == "genpkey":
            async with primitives(self.site.installed, arm.stack) as tool:
                times = await tool.times_ms(arm.uses()[0], "keygen", _IN_PROCESS_REPEATS)
        elif arm.operation == "s_client":
            for _ in range(_IN_PROCESS_REPEATS):
                outcome = await self._tls.attempt(costs.loopback(self.site, _connection(arm)))
                if isinstance(time_ms := outcome.columns.get("handshake_ms"), float):
                    times.append(time_ms)
        return {"in_process_ms": round(statistics.median(times), 4)} if times else {}
