"""How true and how fast `pqshake pcap` is: python benchmarks/pcap.py [--only agreement|scale]

Agreement: trials on the testbed are timed both by their client and from a capture.

Scale: a capture of 100 connections a second, each a real TLS 1.3 session with an HTTP exchange.
The sessions are copies of one, but each has a client random, and so key log lines, of its own.
"""

import csv
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import TextIO

import click

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from pcap_sessions import Session, exchange, handshake, http_response, tls_session
from pcap_testbed import LAYERS, captured_trials
from pcap_wire import ACK, DOWN, UP, Frame, Tcp, in_order, write_pcap

LIMIT_S, LIMIT_MB = 60, 1000
LIMIT_MS = 0.3
PER_SECOND = 100
CLIENT_RANDOM = slice(11, 43)


def frames(session: Session, connections: int, keylog: TextIO) -> Iterator[Frame]:
    model = exchange(handshake(Tcp(0), session), session)
    for at_ms, up in ((41, DOWN), (43.1, UP), (64.1, UP), (66.1, UP), (920.1, UP)):
        model.segment(at_ms, up, ACK, offset=0)
    packets = [(at_ms / 100, packet) for at_ms, packet in in_order(model)]
    original, draw = session.flights[0][CLIENT_RANDOM], random.Random(1)
    for number in range(connections):
        own = draw.randbytes(len(original))
        keylog.write(session.keys.replace(original.hex(), own.hex()))
        port = (32768 + number % 28000).to_bytes(2)  # so that ports come round again
        for at_ms, packet in packets:
            at = 20 if packet[20:22] == bytes(2) else 22
            packet = (packet[:at] + port + packet[at + 2 :]).replace(original, own)
            yield number * 1000 / PER_SECOND + at_ms, packet


def tree_mb(pid: int) -> float:
    """Return the resident memory of a process and its descendants together."""
    try:
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        children = [int(child) for listed in lists for child in listed.read_text().split()]
        status = Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return 0
    kibibytes = status.partition("VmRSS:")[2].split()[:1] or ["0"]
    return int(kibibytes[0]) * 1024 / 1e6 + sum(map(tree_mb, children))


def agreement() -> bool:
    with tempfile.TemporaryDirectory() as folder:
        pairs = captured_trials(Path(folder), samples=20)
    print(f"capture minus client at the median (limit {LIMIT_MS} ms)")
    worst_ms = 0.0
    for protocol in sorted({row["protocol"] for row, _ in pairs}):
        own = [(row, found) for row, found in pairs if row["protocol"] == protocol]
        for row, _ in own:
            row["packets_down"] = int(row["packets_down"]) - int(row["drops_down"])
        gaps = {
            column: median(float(found[column]) - float(row[column]) for row, found in own)
            for column in (*LAYERS, "packets_up", "packets_down")
            if own[0][1][column]
        }
        worst_ms = max(worst_ms, *(abs(gaps.get(layer, 0)) for layer in LAYERS))
        print(f"  {protocol:11}", *(f"{column} {gap:+.2f} " for column, gap in gaps.items()))
    return worst_ms <= LIMIT_MS


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def scale(connections: int, response_bytes: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        capture, keylog, out = (Path(folder, name) for name in ("large.pcap", "keys", "out"))
        session = tls_session(response=http_response(response_bytes))
        with keylog.open("w") as keys:
            write_pcap(capture, frames(session, connections, keys))
        command = [sys.executable, "-m", "pqshake", "pcap", capture, "--keylog", keylog]
        start, cpu_before_s, peak_mb = time.monotonic(), children_cpu_s(), 0.0
        with subprocess.Popen([*command, "--out", out]) as process:
            while process.poll() is None:
                peak_mb = max(peak_mb, tree_mb(process.pid))
                time.sleep(0.1)
        seconds, cpu_s = time.monotonic() - start, children_cpu_s() - cpu_before_s
        with (out / "trials.csv").open() as trials:
            rows = csv.DictReader(trials)
            right = sum(float(row["total_ms"] or 0) == 0.66 for row in rows)
        print(f"capture      {capture.stat().st_size / 1e6:.0f} MB")
    print(f"right rows   {right} of {connections}")
    print(f"time         {seconds:.1f} s (limit {LIMIT_S}); CPU {cpu_s:.1f} s")
    print(f"peak memory  {peak_mb:.0f} MB with both tsharks (limit {LIMIT_MB})")
    return right == connections and seconds < LIMIT_S and peak_mb < LIMIT_MB


@click.command()
@click.option("--only", type=click.Choice(["agreement", "scale"]))
@click.option("--connections", default=30_000)
@click.option("--response-bytes", default=4_000)
def main(only: str | None, connections: int, response_bytes: int) -> None:
    agrees = only == "scale" or agreement()
    scales = only == "agreement" or scale(connections, response_bytes)
    sys.exit(not (agrees and scales))


if __name__ == "__main__":
    main()
