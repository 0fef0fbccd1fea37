"""Are the pages' times true? python benchmarks/pages.py [PART]...

chromium      What a larger chain adds to the light page, in our replay and in headless Chromium.
first-visit   The same for a Chromium that has never met the page's origins.
chromium-row  The same for three origins in a row.
row           Those pay three round trips for a chain over the window, and none if they resume.
size          The cost in percent falls as the response grows.
"""

import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

import chromium

from pqshake import api, software
from pqshake.engine.sandbox import sandboxed
from pqshake.model import experiment, har
from pqshake.model.page import Page, Request

LOADS = 10
PADDINGS = (0, 6000, 14_000)  # the last does not fit the window
IN_A_ROW = Page((Request(0, 2000, None), Request(1, 2000, 0), Request(2, 2000, 1)), document=0)
CHAINS = f"""
group = "X25519MLKEM768"
hello = "browser"
signature = "ecdsap256"
padding = {list(PADDINGS)}
samples = {LOADS}
"""
# For each page, the delay and the rates down and up of two networks.
NETWORKS = {
    "light": [("40ms", "10mbit", "5mbit"), ("25ms", "4mbit", "1mbit")],
    "row.har": [("25ms", "20mbit", "5mbit"), ("75ms", "1.6mbit", "750kbit")],
}
CASE = '[[case]]\nnetwork = {{ delay = "{}", down.rate = "{}", up.rate = "{}" }}\n'
SIZES = """
hello = "browser"
response = ["0B", "50KiB", "200KiB", "1MiB"]
samples = 7
network = { delay = "17.5ms", rate = "1mbit" }
deadline = "30s"
[[case]]
label = "classical"
signature = "ecdsap256"
chain = 2
[[case]]
label = "post-quantum"
group = "X25519MLKEM768"
signature = "mldsa44"
chain = 2
"""
Times = dict[tuple[Any, ...], list[float]]


def measured(folder: Path, text: str, columns: tuple[str, ...], *times: str) -> Times:
    """Run an experiment, and return its samples' times by some columns and the time's name."""
    (folder / "pages.toml").write_text(text)
    out = Path(tempfile.mkdtemp(dir=folder))
    found: Times = defaultdict(list)
    for row in api.run(str(folder / "pages.toml"), out=out, report=False).trials():
        for name in times if row["role"] == "sample" else ():
            found[*(row[column] for column in columns), name].append(row[name])
    return found


def in_chromium(page: str, knows_origins: bool, folder: Path) -> Iterator[bool]:
    """A browser that does not know the origins makes further connections, and need not agree."""
    installation = software.ensure(["tls", "testbed", "examples"])
    (folder / "browser.conf").write_text(chromium.DIRECTIVES)
    cases = "".join(CASE.format(*network) for network in NETWORKS[page])
    text = f'page = "{page}"\nnginx_config = "browser.conf"{CHAINS}{cases}'
    ours = measured(folder, text, ("delay_ms", "padding_bytes"), "document_ms", "total_ms")
    loaded = experiment.load(str(folder / "pages.toml"))
    program = shutil.which("chromium") or "chromium"
    with sandboxed(chromium.Loads(loaded, LOADS, knows_origins, installation, program)) as events:
        theirs = dict(events)["times"]
    print(
        f"{'RTT':>5}{'padding':>9}{'until':>10}{'ours':>8}{'Chromium':>10}{'ours adds':>11}", end=""
    )
    print(f"{'Chromium':>10}{'its connections':>17}")
    for key in sorted(ours):
        delay_ms, padding, name = key
        own, real = (fmean(each[key]) for each in (ours, theirs))
        added, truly = (fmean(e[key]) - fmean(e[delay_ms, 0, name]) for e in (ours, theirs))
        missed = knows_origins and abs(added - truly) > max(0.2 * abs(truly), 2 * delay_ms / 4)
        print(
            f"{2 * delay_ms:5}{padding:9}{name[:-3]:>10}{own:8.0f}{real:10.0f}{added:11.1f}"
            f"{truly:10.1f}{median(theirs[delay_ms, padding, 'connections']):17}"
            + "  MISSED"
            * missed
        )
        yield not missed


def row(folder: Path) -> Iterator[bool]:
    text = f'page = "row.har"\nresumed = ["0%", "100%"]{CHAINS}network.delay = "50ms"'
    times = measured(folder, text, ("resumed_pct", "padding_bytes"), "total_ms")
    for resumed, expected in ((0, 3), (100, 0)):
        small, _, large = (median(times[resumed, each, "total_ms"]) for each in PADDINGS)
        print(f"{resumed}% resumed: the large chain adds {(large - small) / 100:.2f} round trips")
        yield abs((large - small) / 100 - expected) < 0.25


def size(folder: Path) -> Iterator[bool]:
    times = measured(folder, SIZES, ("response_bytes", "label"), "total_ms")
    last_pct = float("inf")
    for response in sorted({key[0] for key in times}):
        old, new = (median(times[response, x, "total_ms"]) for x in ("classical", "post-quantum"))
        added_pct = 100 * (new / old - 1)
        print(f"{response:>9,} bytes: {old:7.0f} ms, {new - old:+5.0f} ms, {added_pct:+5.1f}%")
        yield added_pct < last_pct
        last_pct = added_pct


def main(names: list[str]) -> int:
    parts: dict[str, Callable[[Path], Iterator[bool]]] = {
        "chromium": partial(in_chromium, "light", True),
        "first-visit": partial(in_chromium, "light", False),
        "chromium-row": partial(in_chromium, "row.har", True),
        "row": row,
        "size": size,
    }
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "row.har").write_text(har.shape_text(IN_A_ROW))
        met = [each for part in names or parts for each in parts[part](Path(name))]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
