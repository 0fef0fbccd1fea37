"""`client_command`: a client of the user's. `native/command/client.c` judges each run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from pqshake.drivers.base import Attempt, Outcome, Site, classify
from pqshake.drivers.packet_timer import PacketTimer
from pqshake.drivers.parts import Client
from pqshake.drivers.programs.launch import UserProgram
from pqshake.drivers.proof import WireProof
from pqshake.model.arm import Arm
from pqshake.model.causes import Kind

# To send its first packet, and to exit once the deadline has passed. Neither is timed.
START_LIMIT_S, EXIT_LIMIT_S = 20, 5


class CommandClient(Client):
    """Runs the command once for each trial. It succeeds if it ends a handshake and exits with 0."""

    needs_no_tls = False  # whether it may send anything, whatever the arm's protocol

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._programs: dict[Arm, UserProgram] = {}
        self._timer = PacketTimer(site, "pqshake-command-client", START_LIMIT_S)
        self._proof = WireProof(site)

    def chooses_port(self, arm: Arm) -> bool:
        return True

    async def program(self, arm: Arm) -> UserProgram:
        """Return what to run for an arm."""
        path = f"/{arm.response}" if self.servers[arm].serves_sizes else "/"
        return await UserProgram.prepare(self.site, arm, "client", self.credentials[arm], path)

    async def prepare(self, arms: Sequence[Arm]) -> Mapping[Arm, str]:
        self._programs = {arm: await self.program(arm) for arm in arms}
        await self._timer.start()
        return {}

    def program_of(self, attempt: Attempt) -> UserProgram:
        """Return what to run for one trial."""
        return self._programs[attempt.arm]

    async def run(self, attempt: Attempt, keylog: Path | None) -> dict[str, str]:
        """Run the program once, and return the timer's answer."""
        arm, folder = attempt.arm, self.site.new_folder("client")
        port = self.port(arm, attempt.replica)
        words = self.program_of(attempt).arguments(folder, attempt.destination, port, keylog)
        answer = await self._timer.run(
            attempt,
            port,
            folder,
            words,
            exit_limit_s=EXIT_LIMIT_S,
            udp=1 if arm.spec.transport == "udp" else None,
            any_data=1 if arm.spec.carries_any_data or self.needs_no_tls else None,
            response_bytes=arm.response,
        )
        del answer["client_cpu_ns"]
        return answer

    async def _run_first(self, attempt: Attempt) -> dict[str, str]:
        """Read the connection with tshark, and with its keys if the program gives them."""
        arm, keylog = attempt.arm, self.site.keylog or self.site.new_folder("keys") / "keys"
        answer = await self._proof.watch(attempt, self.run(attempt, keylog), keylog)
        # Many clients exit with 0 whatever the answer, and a refusal must not pass for speed.
        seen = self._proof.first.get(arm)
        if seen and seen.status == "failed" and self.servers[arm].serves_sizes:
            answer |= {"status": "failed", "error": f"{seen.error}; ask for {{path}}"}
        return answer

    async def connect(self, attempt: Attempt, *, is_first: bool) -> Outcome:
        running = self._run_first(attempt) if is_first else self.run(attempt, self.site.keylog)
        outcome = self._proof.outcome(attempt.arm, answer := await running)
        if answer.get("later_connection") == "1":
            return replace(outcome, cause_if_late=Kind.OVERTAKEN.label)
        return outcome

    async def costs(self, arm: Arm) -> Mapping[str, object]:
        """Return no CPU time or memory, since most of a command's goes on starting up."""
        return classify(arm) | self._proof.sizes(arm)

    def notes(self) -> list[str]:
        ran = (
            f"client_command ran {program.identity()}. It was timed on its packets, from the first"
            " that it sent, so its start-up is not in the times."
            for program in self._programs.values()
        )
        return [*ran, *super().notes()]
