"""Headless Chromium, loading a page's shape from our nginx. It can resolve no other name."""

import asyncio
import json
import os
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from pqshake import software
from pqshake.diagnosis import timeline
from pqshake.drivers.parts import Client
from pqshake.engine.session import start_drivers
from pqshake.model import experiment
from pqshake.model.page import Page
from pqshake.testbed.bed import Testbed, open_testbed
from pqshake.testbed.hosts import Host
from pqshake.testbed.links import FlowEnd, TrialFlow

_MEASURES = ("document_ms", "total_ms", "connections")
DIRECTIVES = """
types { text/html html; }
add_header Access-Control-Allow-Origin *;
add_header Cache-Control no-store;
"""
# It stands at the document's end, so that it runs after the last byte.
_SCRIPT = """<link rel=icon href="data:,"><script>
const get = (origin, path) => fetch(`https://origin${origin}.test:${location.port}/${path}`);
const ended = [Promise.resolve()];
for (const [origin, bytes, after] of REQUESTS.slice(1)) {
  const path = `${bytes}?${ended.length}`;
  ended.push(ended[after].then(() => get(origin, path)).then(answer => answer.arrayBuffer()));
}
window.loaded = Promise.all(ended).then(() => new Promise(r => setTimeout(r, 50))).then(() => {
  const [own] = performance.getEntriesByType("navigation");
  const ends = [own, ...performance.getEntriesByType("resource")].map(each => each.responseEnd);
  return [ends[0] - own.connectStart, Math.max(...ends) - own.connectStart, ends.length];
});
</script>"""


def document(page: Page) -> str:
    """Return HTML of the first document's size that makes the page's other requests."""
    script = _SCRIPT.replace("REQUESTS", json.dumps(page.requests, separators=(",", ":")))
    return script.rjust(page.requests[0].body_bytes)


class Browser:
    """Speaks the DevTools protocol over Chromium's pipes."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process, self._ids, self._unread = process, count(1), b""

    def _hear(self) -> Any:
        assert self._process.stdout
        while b"\0" not in self._unread:
            if not (more := os.read(self._process.stdout.fileno(), 1 << 16)):
                raise RuntimeError("Chromium has ended")
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def _ask(self, method: str, session: str | None = None, **params: object) -> Any:
        assert self._process.stdin
        request = {"id": next(self._ids), "method": method, "params": params}
        request |= {"sessionId": session} if session else {}
        os.write(self._process.stdin.fileno(), json.dumps(request).encode() + b"\0")
        while (answer := self._hear()).get("id") != request["id"]:
            pass
        return answer["result"]

    @contextmanager
    def tab(self) -> Iterator[str]:
        """Open a tab that shares no connection, ticket or cache with another."""
        context = self._ask("Target.createBrowserContext")
        target = self._ask("Target.createTarget", url="about:blank", **context)
        session = self._ask("Target.attachToTarget", flatten=True, **target)["sessionId"]
        self._ask("Page.enable", session)
        yield session
        self._ask("Target.disposeBrowserContext", **context)

    def load(self, tab: str, page: Page, url: str) -> tuple[float, float]:
        """Return the milliseconds from the first packet to the document's end and to the page's."""
        if error := self._ask("Page.navigate", tab, url=url).get("errorText"):
            raise RuntimeError(f"Chromium could not load the page: {error}")
        while self._hear().get("method") != "Page.domContentEventFired":
            pass
        found = self._ask(
            "Runtime.evaluate", tab, expression="loaded", awaitPromise=True, returnByValue=True
        )
        document_ms, page_ms, requests = found["result"]["value"]
        assert requests == len(page.requests)
        return document_ms, page_ms

    def visit(self, tab: str, page: Page, url: str) -> None:
        """Let it learn that the origins speak HTTP/2, and keep nothing else of them.

        To an origin that it does not know, it opens a connection for each waiting request.
        """
        self.load(tab, page, url)
        self._ask("Runtime.evaluate", tab, expression="chrome.benchmarking.closeConnections()")
        self._ask("Page.navigate", tab, url="about:blank")


@contextmanager
def started(program: str, host: Host, server_address: str, home: Path) -> Iterator[Browser]:
    """Run Chromium on a host of the testbed."""
    command = [
        *("sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, "--headless"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
        *("--remote-debugging-pipe", f"--user-data-dir={home}", "--ignore-certificate-errors"),
        *("--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"),
        *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
        *("--enable-benchmarking", "--enable-net-benchmarking"),
        f"--host-resolver-rules=MAP *.test {server_address}, MAP * ~NOTFOUND",
    ]
    pipe, env = subprocess.PIPE, os.environ | {"HOME": str(home)}
    with subprocess.Popen(host.enter(command), stdin=pipe, stdout=pipe, env=env) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()


@dataclass
class Loads:
    """Loads each cell's page on the testbed. Its times go by delay and padding."""

    loaded: experiment.Experiment
    repeats: int
    knows_origins: bool
    installation: software.Installation
    program: str

    async def __call__(self, work: Path, emit: Callable[[str, Any], None]) -> None:
        async with open_testbed(self.loaded.networks, self.installation, work) as bed:
            emit("times", await bed.processes.guard(self._measure(bed)))

    async def _measure(self, bed: Testbed) -> dict[tuple[float, int, str], list[float]]:
        drivers, _ = await start_drivers(bed, self.installation, self.loaded.arms, 1, 60_000)
        client, server = bed.clients[0], bed.servers[0]
        found: dict[tuple[float, int, str], list[float]] = defaultdict(list)
        with started(self.program, client, server.addresses[0], bed.work) as browser:
            for cell in [self.loaded.cells[0], *list(self.loaded.cells) * self.repeats]:
                driver, page = drivers[cell.arm], cell.arm.loaded_page
                assert isinstance(driver, Client)
                assert page
                folder = driver.servers[cell.arm].folder
                (folder / "www/page.html").write_text(document(page))
                url = f"https://origin0.test:{driver.port(cell.arm)}/page.html"
                links = cell.network.links(bed.layout)
                address = client.addresses[0]
                flow = TrialFlow(1, links, 0, 0, None, address=address, any_port=True, is_page=True)
                with browser.tab() as tab:
                    if self.knows_origins:
                        await asyncio.to_thread(browser.visit, tab, page, url)
                    await asyncio.sleep(0.3)  # for the tab's processes to settle
                    await bed.links.open(flow)
                    times = await asyncio.to_thread(browser.load, tab, page, url)
                    wire = await bed.links.close(1, FlowEnd(time.monotonic_ns()))
                assert wire
                packets = timeline.parse(wire.timeline, 0, cell.arm.protocol)
                syns = sum(packet.label == "SYN" for packet in packets)
                for name, value in zip(_MEASURES, (*times, syns), strict=True):
                    found[cell.network.route().rtt_ms / 2, cell.arm.padding, name].append(value)
        return {key: times[-self.repeats :] for key, times in found.items()}
