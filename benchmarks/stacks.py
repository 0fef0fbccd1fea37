"""The figures of docs/stacks.md: python benchmarks/stacks.py [bare] [slopes] [quic-go]

bare     each client in turns with a bare loop on its library, against its own server on loopback
slopes   what a millisecond of one-way delay costs each pair of client and server
quic-go  what a hybrid key exchange adds under loss, beside a published result
"""

import asyncio
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean, linear_regression, median

from tls_client import LIMIT, compile_bare_client, times_ms

from pqshake import api, software
from pqshake.common.resources import resource
from pqshake.drivers.tls.timing_client import TimingClient
from pqshake.engine.local.loopback import loopback_site
from pqshake.model.arm import Arm
from pqshake.software import toolchains

HERE = Path(__file__).resolve().parent
HYBRID = "X25519MLKEM768"

CLIENTS = [
    *(("tls", name) for name in ("openssl-4.1", "boringssl", "go", "rustls")),
    ("http3", "go"),
]
ALGORITHMS = [("x25519", "ecdsap256"), (HYBRID, "mldsa65")]
CONNECTIONS = 1000
WARM_UPS = 3

TOLERANCE = 0.15
ON_TCP = ["oqs", "openssl-3.5", "openssl-4.1", "boringssl", "go", "rustls"]
SLOPES = f"""
samples = 5
group = "{HYBRID}"
signature = "ecdsap256"
network.delay = ["1ms", "10ms", "30ms"]

[[case]]
client_stack = {ON_TCP}
server_stack = {ON_TCP}

[[case]]
protocol = "http3"
client_stack = ["openssl-4.1", "go"]
server_stack = ["openssl-4.1", "go"]
"""

# As in libp2p, which the published result measured, both sides sign with P-256.
# The report then compares the time to the end of the response.
QUIC_GO = f"""
protocol = "http3"
stack = "go"
samples = 2000
group = ["x25519", "{HYBRID}"]
signature = "ecdsap256"
auth = "mutual"
network = {{ delay = "25ms", loss = ["2%", "5%", "10%"] }}
"""
PUBLISHED_MS = {2: "+1.3 [-7, +9]", 5: "-2.3 [-14, +9]", 10: "+22.3 [+3, +42]"}


def compile_bare(site, name):
    program = site.work / f"bare-{name}"
    if name == "go":
        build = ["go", "-C", resource("native/go"), "build", "-o", program, HERE / "bare_client.go"]
        variables = toolchains.go_variables() | {"CGO_ENABLED": "0"}
    elif name == "rustls":
        script = 'source "$1"; rustc "${rust_flags[@]}" -Copt-level=3 -Cpanic=abort -o "$2" "$3"'
        flags = resource("pkgs/native-on-rustls/flags.sh")
        build = ["bash", "-c", script, "-", flags, program, HERE / "bare_client.rs"]
        libraries = site.installed.components["rustls"].prefix
        variables = toolchains.rust_variables() | {"RUSTLS": str(libraries)}
    else:
        return compile_bare_client(site, name)
    subprocess.run(build, env=os.environ | variables, check=True)
    return program


async def compare_with_bare(site, protocol, name, program, title):
    """Print a row for each algorithm, and return the ratios."""
    ratios = []
    for group, signature in ALGORITHMS:
        arm = Arm(protocol=protocol, stack=name, group=group, signature=signature)
        driver = TimingClient(site)
        await driver.start([arm])
        measuring = times_ms(site, driver, program, arm, WARM_UPS + CONNECTIONS)
        every, bare = await site.processes.guard(measuring)
        ours, bare = every[WARM_UPS:], bare[WARM_UPS:]
        ratios.append(median(a / b for a, b in zip(ours, bare, strict=True)))
        first = " ".join(f"{ms / median(ours):.1f}" for ms in every[: WARM_UPS + 1])
        print(
            f"{title:18}{group:16}{signature:10}{median(ours):8.3f}{median(bare):8.3f}"
            f"{ratios[-1]:7.3f}{fmean(ours):8.3f}{fmean(bare):8.3f}  {first}"
            + "  MISSED"
            * (ratios[-1] > LIMIT)
        )
        for process in site.processes.running:
            await site.processes.stop(process)
    return ratios


async def against_bare_loops():
    print(f"{'':44}{'median ms':>16}{'':7}{'mean ms':>16}  the first four,")
    print(f"{'client':44}{'ours':>8}{'bare':>8}{'ratio':>7}{'ours':>8}{'bare':>8}  in medians")
    ratios = []
    installed = software.ensure(name for _, name in CLIENTS)
    async with loopback_site(installed, deadline_ms=10_000) as site:
        programs = {name: compile_bare(site, name) for name in {name for _, name in CLIENTS}}
        for protocol, name in CLIENTS:
            title = f"{name} {protocol}"
            ratios += await compare_with_bare(site, protocol, name, programs[name], title)
        # Runs keep Go's garbage collector, as Go programs do. These rows show what it costs.
        os.environ["GOGC"] = "off"
        await compare_with_bare(site, "tls", "go", programs["go"], "go tls, GOGC=off")
        del os.environ["GOGC"]
    return max(ratios) <= LIMIT


def bare(_):
    return asyncio.run(against_bare_loops())


def run(folder, text, **options):
    (folder / "experiment.toml").write_text(text)
    return api.run(str(folder / "experiment.toml"), out=folder / "out", **options)


def slopes(folder):
    times = defaultdict(lambda: defaultdict(list))
    for row in run(folder, SLOPES, report=False).trials():
        if row["role"] == "sample":
            pair = (row["protocol"], row["client_stack"], row["server_stack"])
            if row["status"] != "ok":
                sys.exit(f"{pair}: {row['status']}: {row['error']}")
            times[pair][row["delay_ms"]].append(row["handshake_ms"])
    found = defaultdict(list)
    misses = 0
    for (protocol, client, server), by_delay in sorted(times.items()):
        slope = linear_regression(list(by_delay), [median(t) for t in by_delay.values()]).slope
        missed = abs(slope - 2 * Arm(protocol=protocol).spec.handshake_round_trips) > TOLERANCE
        misses += missed
        found[protocol].append(slope)
        print(f"{protocol:6}{client:12} to {server:12}{slope:7.3f}{'  MISSED' * missed}")
    for protocol, each in found.items():
        print(f"{protocol}: {len(each)} pairs, from {min(each):.3f} to {max(each):.3f} ms per ms")
    return misses == 0


def quic_go(folder):
    """There is no target, since the two measure different programs on quic-go."""
    print("loss   mean added by the hybrid, ms    published")
    for row in run(folder, QUIC_GO).table("mean-differences"):
        ours = f"{row['added_ms']:+.1f} [{row['low_ms']:+.1f}, {row['high_ms']:+.1f}]"
        print(f"{row['loss_pct']:3}%   {ours:32}{PUBLISHED_MS[row['loss_pct']]}")
    return True


def main():
    parts = {"bare": bare, "slopes": slopes, "quic-go": quic_go}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    held = []
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            held.append(parts[name](Path(folder)))
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
