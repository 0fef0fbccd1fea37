"""ssh, run and contained as any program is, and proved on every trial's packets."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pqshake.common.subprocesses import output_of
from pqshake.drivers.base import Attempt, Outcome, Site
from pqshake.drivers.credentials import Credentials
from pqshake.drivers.programs.client import CommandClient
from pqshake.drivers.programs.launch import UserProgram
from pqshake.drivers.ssh.server import COMMAND, USERS, options_of
from pqshake.drivers.tap import Taps
from pqshake.model.arm import Arm
from pqshake.pki.authority import HOST_NAME, Identity
from pqshake.software import openssh


class SshClient(CommandClient):
    """Runs ssh once for each trial, with a key of the host key's algorithm."""

    needs_no_tls = True

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._taps = Taps()
        self._keys: dict[tuple[str, str], Identity] = {}

    @cached_property
    def _openssh(self) -> openssh.OpenSsh:
        return openssh.ensure()

    async def issue(self, arms: Sequence[Arm]) -> tuple[dict[Arm, Credentials], dict[Arm, str]]:
        has = [
            name
            for kind in ("kex", "key-sig")
            for name in (await output_of([self._openssh.ssh, "-Q", kind], {})).split()
        ]
        lacking = {
            arm: f"{self._openssh.version} has no {name}; put OpenSSH 10.5 or later on PATH"
            for arm in arms
            for name in (arm.spec.groups[arm.group], arm.spec.signatures[arm.signature])
            if name not in has
        }
        return {arm: await self._credentials(arm) for arm in arms if arm not in lacking}, lacking

    async def _credentials(self, arm: Arm) -> Credentials:
        host, user = await self._key("host", arm), await self._key("user", arm)
        known = await self._key("stranger", arm) if arm.fault == "untrusted-chain" else host
        client = None if arm.fault == "no-client-certificate" else user
        return Credentials(HOST_NAME, host, known.root, client, user.chain)

    async def _key(self, role: str, arm: Arm) -> Identity:
        """Return a public key, its private key, and a list of known hosts that has it."""
        if (role, arm.signature) not in self._keys:
            key = self.site.new_folder("ssh") / role
            kind = arm.spec.signatures[arm.signature]
            rsa = re.fullmatch(r"rsa(\d+)", arm.signature)
            choice = ["-t", "rsa", "-b", rsa[1]] if rsa else ["-t", kind]
            await output_of([self._openssh.keygen, "-q", "-N", "", "-f", key, *choice], {})
            public, known = key.with_suffix(".pub"), Path(f"{key}.known")
            known.write_text(f"{HOST_NAME} {public.read_text()}")
            self._keys[role, arm.signature] = Identity(public, key, known)
        return self._keys[role, arm.signature]

    async def program(self, arm: Arm) -> UserProgram:
        held, signature = self.credentials[arm], arm.spec.signatures[arm.signature]
        options = options_of(
            Port="{port}",
            User="{user}",
            KexAlgorithms=arm.spec.groups[arm.group],
            HostKeyAlgorithms=signature,
            PubkeyAcceptedAlgorithms=signature,
            HostKeyAlias=held.host_name,
            StrictHostKeyChecking="yes",
            UserKnownHostsFile=held.client_trusts,
            GlobalKnownHostsFile="none",
            IdentityFile=held.client.key if held.client else "none",
            IdentityAgent="none",
            BatchMode="yes",
            LogLevel="ERROR",
        )
        ssh = [str(self._openssh.ssh), "-n", "-s", "-F", "none", *options, "{address}", COMMAND]
        return UserProgram.ours(self.site, shlex.join(ssh))

    def program_of(self, attempt: Attempt) -> UserProgram:
        program, user = super().program_of(attempt), USERS[attempt.trial % len(USERS)]
        return replace(program, values={**program.values, "user": user})

    async def connect(self, attempt: Attempt, *, is_first: bool) -> Outcome:
        async with self._taps.watch(attempt) as watched:
            answer = await self.run(attempt, None)
        # Its last sentence is the reason, and those before it name this run's files.
        error = answer.get("error", "").replace("client_command", "ssh")
        error = re.sub(r"(?<=: ).*\. ", "", error)
        return watched.outcome(answer["status"], error)

    async def costs(self, arm: Arm) -> Mapping[str, object]:
        return self._taps.costs(arm)

    def notes(self) -> list[str]:
        return [
            f"SSH ran {self._openssh.version} on both sides. Each trial's ssh and sshd had started"
            " before its first packet, and its command is built into sshd, so no program's start"
            " is in the times. sshd still forks twice after the login."
        ]
