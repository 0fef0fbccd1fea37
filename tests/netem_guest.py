"""What `scripts/check-netem` runs on Debian's kernel, which has netem and is an older one."""

import math
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

from msquic_flight import FirstFlight
from pqshake import software
from runs import measure
from testbeds import loss_errors, network, on_testbed, train

LINKS = ("emulator", "netem")
LOSSES = ("gemodel 0.5% 24.5%", "gemodel 10% 50% 70% 10%", "gemodel 20% 40% 90% 20%")
PACKETS = 10_000
STANDARD_ERRORS = 4
CAPTURED = 25

# An emulated processor is slow, so the link has to be slower still.
DOWNLOAD = """
samples = 3
deadline = "60s"
group = "X25519MLKEM768"
response = "300KB"
network = { link = ["emulator", "netem"], delay = "100ms", rate = "1mbit" }
"""
# The response is 90 segments. The delay is long, so that round trips stand out from computing.
WINDOWS = """
samples = 1
deadline = "120s"
response = "130KB"
network = { delay = "1s", initcwnd = [10, 45, 100] }
"""


@dataclass
class Figure:
    value: float
    error: float  # what it may be off by


async def probe(bed):
    figures = {}
    for loss in LOSSES:
        shaped = network(loss=loss)
        sent = await train(bed, shaped, PACKETS, patience_s=2)
        share, burst = (STANDARD_ERRORS * each for each in loss_errors(sent, shaped.link.up.loss))
        figures[f"loss in %, {loss}"] = Figure(100 * sent.loss, 100 * share)
        figures[f"burst length, {loss}"] = Figure(mean(sent.bursts), burst)

    # The whole train is offered before its first frame is through.
    for delay in ("0ms", "2s"):
        shaped = network(rate="40kbit", queue=20, delay=delay)
        sent = await train(bed, shaped, 50, frame_bytes=1514, patience_s=3)
        figures[f"drops of 50 at a queue of 20, delay {delay}"] = Figure(50 * sent.loss, 1)
    figures["UDP at 40 kbit/s, in kbit/s"] = Figure(sent.rate_kbit, 0.4)

    await bed.clear_links()
    async with bed.capture() as path:
        for side in ("up", "down"):
            await train(bed, network(), CAPTURED, side=side, frame_bytes=1000, patience_s=2)
    frames = path.read_bytes().count(bytes(900))
    return bed.facts["testbed"]["switch"], frames, figures


def download():
    with tempfile.TemporaryDirectory() as folder:
        run = measure(Path(folder), DOWNLOAD, "--lanes", 1)
        rows = {link: run.rows(link=link) for link in LINKS}
    for link, own in rows.items():
        kbit = median(300 * 8000 / float(row["response_ms"]) for row in own)
        yield link, [row["status"] for row in own], Figure(kbit, 0.03 * kbit)


def check_kernel(judge):
    flight = on_testbed(FirstFlight(software.ensure(["msquic"])))
    numbers = [number for number, _ in flight]
    judge(numbers == [0, 1], f"MsQuic's first packets on the wire, with their sizes: {flight}")

    with tempfile.TemporaryDirectory() as folder:
        run = measure(Path(folder), WINDOWS, "--lanes", 1)
        host, notes = run.record["host"], " ".join(run.record["notes"])
        trips = {row["initcwnd"]: int(float(row["response_ms"]) / 2000) for row in run.rows()}
    is_held_back = trips["100"] > 1
    judge(trips["45"] < trips["10"], f"round trips for 130 KB, by initcwnd: {trips}")
    judge(
        ("initcwnd 100 cannot" in notes) == is_held_back,
        f"the run says whether its first window, of {host['first_window_bytes']} bytes, limits it",
    )
    judge(host["timer_hz"] == int(os.environ["KERNEL_HZ"]), f"the timer has {host['timer_hz']} Hz")


def check_links(judge):
    figures = {}
    for link in LINKS:
        switch, frames, figures[link] = on_testbed(probe, network(link=link))
        judge(switch == "ovs-kernel", f"{link}: the switch is {switch}")
        judge(frames == 2 * CAPTURED, f"{link}: {frames} of {2 * CAPTURED} frames are captured")
    for link, statuses, goodput in download():
        judge(statuses == ["ok"] * 3, f"{link}: handshakes end as {', '.join(statuses)}")
        figures[link]["TLS goodput at 1 Mbit/s, in kbit/s"] = goodput

    print(f"{'':54}{'emulator':>10}{'netem':>10}{'allowed':>10}")
    for name in figures["netem"]:
        ours, theirs = (figures[link][name] for link in LINKS)
        allowed = math.hypot(ours.error, theirs.error)
        agree = abs(ours.value - theirs.value) <= allowed and ours.value > 0
        judge(agree, f"{name:48}{ours.value:10.2f}{theirs.value:10.2f}{allowed:10.2f}")


def main(parts):
    verdicts = []

    def judge(holds, text):
        verdicts.append(holds)
        print(f"{'ok  ' if holds else 'FAIL'}  {text}", flush=True)

    checks = {"kernel": check_kernel, "links": check_links}
    for part in parts or checks:
        checks[part](judge)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    import netem_guest  # the sandbox finds `probe` by its module's name

    sys.exit(netem_guest.main(sys.argv[1:]))
