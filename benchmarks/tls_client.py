"""What the TLS timing client adds to a bare OpenSSL loop: python benchmarks/tls_client.py

The two take turns against one nginx on loopback, where the client's share of the time is largest.
The figure is the median ratio within a pair of turns, which the machine's drift does not move.
"""

import asyncio
import os
import random
import subprocess
import sys
from pathlib import Path
from statistics import median

from pqshake import software
from pqshake.common.resources import resource
from pqshake.drivers import costs, openssl
from pqshake.drivers.base import Site
from pqshake.drivers.credentials import shared_pki
from pqshake.drivers.tls.timing_client import TimingClient
from pqshake.engine.local.loopback import loopback_site
from pqshake.model.arm import Arm

LIMIT = 1.05
CONNECTIONS = 1000
ARMS = [
    Arm(group="x25519", signature="ed25519"),
    Arm(group="mlkem768", signature="mldsa65"),
    Arm(group="X25519MLKEM768", signature="mldsa65"),
]


def compile_bare_client(site: Site, library: str = "openssl") -> Path:
    prefix, program = site.installed.components[library].prefix, site.work / f"bare-{library}"
    source = Path(__file__).with_name("bare_client.c")
    flags = ["-O2", "-Wall", "-Wextra", "-Werror", f"-I{resource('native')}", f"-I{prefix}/include"]
    libraries = [f"-L{prefix}/lib", "-lssl", "-lcrypto"]
    subprocess.run(
        [os.environ.get("CC", "cc"), *flags, source, "-o", program, *libraries], check=True
    )
    return program


async def times_ms(
    site: Site, driver: TimingClient, program: Path, arm: Arm, connections: int = CONNECTIONS
) -> tuple[list[float], list[float]]:
    credentials, _ = await shared_pki(site.installed, site.work).prepare([arm])
    port, held = driver.port(arm), credentials[arm]
    signature = openssl.signature_list(arm)
    command = [program, str(port), arm.group, signature, held.client_trusts, held.host_name]
    command += ["quic"] if arm.spec.transport == "udp" else []
    bare = await site.processes.start(
        "the bare client", None, command, site.installed.env(arm.client_stack), pipes=True
    )

    async def time_ours() -> float:
        outcome = await driver.attempt(costs.loopback(site, arm))
        await driver.release(costs.loopback(site, arm))
        return float(str(outcome.columns["total_ms"]))

    async def time_bare() -> float:
        bare.send(b"\n")
        return int(await bare.read_line()) / 1e6

    times: dict[object, list[float]] = {time_ours: [], time_bare: []}
    order = random.Random(1)
    for _ in range(connections):
        for connect in order.sample([time_ours, time_bare], 2):
            times[connect].append(await connect())
    return times[time_ours], times[time_bare]


async def main() -> int:
    ratios = []
    async with loopback_site(software.ensure(["tls"]), deadline_ms=10_000) as site:
        driver, program = TimingClient(site), compile_bare_client(site)
        await driver.start(ARMS)
        for arm in ARMS:
            ours, bare = await site.processes.guard(times_ms(site, driver, program, arm))
            ratios.append(median(a / b for a, b in zip(ours, bare, strict=True)))
            print(
                f"{arm.group:15} {arm.signature:8} pqshake {median(ours):.3f} ms,"
                f" bare {median(bare):.3f} ms, ratio {ratios[-1]:.3f} (limit {LIMIT})"
            )
    return int(max(ratios) > LIMIT)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
