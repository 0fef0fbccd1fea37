"""One sshd for each trial, started before the trial's first packet by `native/standby/main.c`."""

import asyncio
import shlex
import shutil
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, suppress
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.drivers.base import Attempt, Site
from pqshake.drivers.credentials import Credentials
from pqshake.drivers.parts import Server
from pqshake.drivers.programs.launch import UserProgram
from pqshake.model.arm import Arm
from pqshake.software import openssh
from pqshake.testbed.hosts import Host
from pqshake.testbed.processes import Process

# sshd sleeps for 5 to 9 ms in each login, by a hash of the user's name and the host key. With one
# name, that would pass for a difference between two signatures.
USERS, _USER_ID = [f"user{number:02}" for number in range(97)], 1000
# As root, sshd would need an account and a folder of the system's. So it runs as a user who exists
# only in its own namespaces, and who has no rights but to run one command.
_AS_USER = (
    'mount --bind "$0" /etc/passwd &&'
    f' exec unshare --user --map-user={_USER_ID} --map-group={_USER_ID} "$@"'
)
# Any other command would start a shell. This one prints a short list, from inside sshd.
COMMAND, _BUILT_IN = "list", "internal-sftp -Q requests"
_START_LIMIT_S = 60


def options_of(**values: object) -> list[str]:
    """Return the arguments that give ssh or sshd these options."""
    return [f"-o{name}={value}" for name, value in values.items()]


class SshServer(Server):
    """sshd with one key exchange and one host key."""

    serves_sizes, serves_one_arm = False, True

    def __init__(self, site: Site, credentials: Mapping[Arm, Credentials]) -> None:
        super().__init__(site, credentials)
        self._port = site.new_port()
        self._standbys: dict[Host, tuple[Process, Path]] = {}
        self._requests: dict[int, asyncio.StreamWriter] = {}  # of each trial under way

    async def start(self) -> Mapping[Arm, str]:
        # The user's shell fails, so a trial that started it would too.
        account = f":*:{_USER_ID}:{_USER_ID}::{self.folder}:{shutil.which('false')}\n"
        (self.folder / "passwd").write_text("".join(user + account for user in USERS))
        self._standbys = {host: await self._start_standby(host) for host in self.site.servers}
        return {}

    async def _start_standby(self, host: Host) -> tuple[Process, Path]:
        site, folder = self.site, self.site.new_folder("sshd")
        control = folder / "control"
        standby = [
            str(site.installed.tool("pqshake-standby")),
            str(control),
            *self._command(self.arm),
        ]
        command = shlex.join(["sh", "-c", _AS_USER, str(self.folder / "passwd"), *standby])
        process = await site.processes.start(
            f"sshd on {host.name}",
            host,
            UserProgram.ours(site, command).arguments(folder, "0.0.0.0", self._port),
            ready=lambda started: "listening" in started.last_words(),
            is_wrapper=True,
        )
        return process, control

    def _command(self, arm: Arm) -> list[str]:
        held, signature = self.credentials[arm], arm.spec.signatures[arm.signature]
        options = options_of(
            KexAlgorithms=arm.spec.groups[arm.server_group],
            HostKey=held.server.key,
            HostKeyAlgorithms=signature,
            PubkeyAcceptedAlgorithms=signature,
            AuthorizedKeysFile=held.server_trusts,
            AuthenticationMethods="publickey",
            Subsystem=f"{COMMAND} {_BUILT_IN}",
            ForceCommand=_BUILT_IN,
            DisableForwarding="yes",
            StrictModes="no",
            LogLevel="ERROR",
            LoginGraceTime=0,  # only the trial's deadline may end it
        )
        return [str(openssh.ensure().sshd), "-i", "-e", "-f", "/dev/null", *options]

    def port(self, arm: Arm, replica: int) -> int:
        return self._port

    async def admit(self, attempt: Attempt) -> Attempt:
        """Start the trial's sshd, and wait until it has written its version and is idle."""
        process, control = self._standbys[attempt.server]
        with suppress(OSError):  # which a timeout is too
            async with asyncio.timeout(_START_LIMIT_S):
                answers, request = await asyncio.open_unix_connection(control)
                self._requests[attempt.trial] = request
                request.write(f"{attempt.destination} {self._port}\n".encode())
                if await answers.readline() == b"ready\n":
                    return attempt
        await self.site.processes.confirm_health()
        raise RunError(f"{process.name} did not start: {process.last_words()}")

    def forget(self, attempt: Attempt) -> None:
        self._requests.pop(attempt.trial).close()

    def alone(self, arm: Arm) -> AbstractAsyncContextManager[tuple[Process, int]]:
        raise NotImplementedError("no sshd outlives its trial, so none has a CPU time to read")
