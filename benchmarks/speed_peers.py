"""The rates of OpenSSL's own timing tools, across the same link to the same nginx."""

import os
import re
import subprocess
import time

from pqshake import software
from pqshake.drivers.credentials import shared_pki
from pqshake.engine.session import start_drivers
from pqshake.model.arm import Arm

SECONDS = 2


async def peer_rates(bed):
    installed, arm = software.ensure(["tls", "testbed"]), Arm()
    drivers, _ = await start_drivers(bed, installed, [arm], 1, 10_000)
    held, _ = await shared_pki(installed, bed.work).prepare([arm])
    address = f"{bed.servers[0].addresses[0]}:{drivers[arm].port(arm)}"

    def openssl(tool, *options):
        command = [installed.tool("openssl"), tool, "-connect", address, *options]
        return subprocess.run(
            bed.clients[0].enter([*command, "-CAfile", held[arm].client_trusts]),
            env=os.environ | installed.env(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=tool != "s_time",  # with -new, it exits with 1 after a success too
        ).stdout

    started = time.monotonic()
    for _ in range(100):
        openssl("s_client", "-verify_return_error", "-groups", arm.group)
    rates = {"s_client": 100 / (time.monotonic() - started)}

    # Its own rate divides by CPU time, so only its count is used. /0 is the empty page.
    started = time.monotonic()
    output = openssl("s_time", "-new", "-www", "/0", "-verify", "2", "-time", str(SECONDS))
    count = int(re.findall(r"(\d+) connections in", output)[-1])
    return rates | {"s_time": count / (time.monotonic() - started)}
