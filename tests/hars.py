"""Small HAR files, as Chrome, Firefox and WebPageTest save them.

    write(tmp_path / "shop.har", firefox(SHOP))

Every host, path, header, cookie, title and body holds SECRET, and every address is ADDRESS.
"""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from pqshake.model.page import Page, Request

SECRET = "s3cr3t"
ADDRESS = "10.83.51.7"
HEADER_BYTES = 300


@dataclass(frozen=True)
class Fetch:
    """One request as it happened. `extra` and `response` are merged into the saved entry."""

    url: str
    size: int = 1000  # of the body on the wire
    start: float = 0  # ms
    end: float = 0
    by: str = ""  # the URL of its initiator
    mime: str = "text/javascript"
    status: int = 200
    location: str = ""
    method: str = "GET"
    headers: dict = field(default_factory=dict)
    cached: bool = False
    extra: dict = field(default_factory=dict)
    response: dict = field(default_factory=dict)


def url(host, path=""):
    return f"https://{SECRET}.{host}.example/{SECRET}/{path}?token={SECRET}"


HOME = url("shop")
DOCUMENT = Fetch(HOME, 20_000, 0, 100, mime="text/html")
SHOP = [
    DOCUMENT,
    Fetch(url("shop", "a.css"), 8_000, 90, 150, HOME, "text/css"),
    Fetch(url("tags", "a.js"), 30_000, 95, 260, HOME),
    Fetch(url("shop", "a.jpg"), 50_000, 96, 280, HOME, "image/jpeg"),
    Fetch(url("fonts", "a.woff2"), 15_000, 160, 330, url("shop", "a.css"), "font/woff2"),
    Fetch(url("ads", "a.gif"), 43, 300, 420, url("tags", "a.js"), "image/gif"),
]
SHOP_PAGE = Page(
    (
        Request(0, 20_000, None),
        Request(0, 8_000, 0),
        Request(1, 30_000, 0),
        Request(0, 50_000, 0),
        Request(2, 15_000, 1),
        Request(3, 43, 2),
    ),
    document=0,
)


def write(path, har):
    path.write_text(json.dumps(har, indent=2), "utf-8")
    return path


def chrome(*loads, load_ms=500):
    """Return a HAR with a page for each list of fetches. The pages start a minute apart."""

    def entry(fetch, start):
        saved = _entry(fetch, start)
        stack = {"type": "script", "stack": {"callFrames": [{"url": fetch.by, "lineNumber": 0}]}}
        by = stack if ".js" in fetch.by else {"type": "parser", "url": fetch.by}
        saved["_initiator"] = by if fetch.by else {"type": "other"}
        saved["_resourceType"] = "document" if "html" in fetch.mime else "other"
        saved["response"] |= {"headersSize": -1, "bodySize": -1, "_transferSize": fetch.size}
        saved["response"] |= {"_error": None, "_fetchedViaServiceWorker": False}
        if not fetch.size:
            saved["response"] |= {"headersSize": HEADER_BYTES, "bodySize": 0}
            saved["response"]["_transferSize"] = HEADER_BYTES
        if fetch.cached:
            saved["_fromCache"] = "disk"
            saved["response"] |= {"bodySize": 0, "_transferSize": 0}
        return saved

    return _har("WebInspector", entry, loads, load_ms)


def firefox(*loads, load_ms=500):
    """As `chrome`. Firefox names no initiators, and puts every load in one page."""

    def entry(fetch, start):
        saved = _entry(fetch, start) | {"_securityState": "secure"}
        if "html" in fetch.mime and not fetch.by:
            saved["request"]["headers"].append({"name": "Sec-Fetch-Dest", "value": "document"})
        saved["response"]["bodySize"] += HEADER_BYTES
        if fetch.cached:
            del saved["serverIPAddress"]
            saved |= {"time": 0, "timings": {}}
            saved["response"] |= {"headersSize": 0, "bodySize": fetch.size}
        return saved

    har = _har("Firefox", entry, loads, load_ms)
    del har["log"]["pages"][1:]
    for saved in har["log"]["entries"]:
        saved["pageref"] = "page_0"
    return har


def webpagetest(*loads, load_ms=500, repeat_views=()):
    """As `chrome`. `repeat_views` are the numbers of the loads that had a warm cache."""

    def entry(fetch, start):
        connect = (fetch.end - fetch.start) // 2
        saved = _entry(fetch, start + connect) | {"_bytesIn": fetch.size, "_initiator": fetch.by}
        saved["timings"] |= {"connect": connect, "wait": saved["time"] - connect}
        saved["response"]["content"]["size"] = fetch.size
        return saved

    loads = [[fetch for fetch in load if not fetch.cached] for load in loads]
    har = _har("WebPagetest", entry, loads, load_ms)
    for number, page in enumerate(har["log"]["pages"]):
        page["_cached"] = int(number in repeat_views)
    return har


EXPORTERS = (chrome, firefox, webpagetest)


def _moment(ms):
    moment = datetime(2025, 3, 1, tzinfo=UTC) + timedelta(milliseconds=ms)
    return moment.isoformat(timespec="milliseconds")


def _entry(fetch, start):
    headers = {"Authorization": f"Bearer {SECRET}", "Cookie": f"id={SECRET}"} | fetch.headers
    cookies = [{"name": "id", "value": SECRET}]
    return {
        "startedDateTime": _moment(start),
        "time": fetch.end - fetch.start,
        "request": {
            "method": fetch.method,
            "url": fetch.url,
            "headers": [{"name": name, "value": value} for name, value in headers.items()],
            "cookies": cookies,
        },
        "response": {
            "status": fetch.status,
            "httpVersion": "HTTP/2",
            "headers": [{"name": "Set-Cookie", "value": f"id={SECRET}"}],
            "cookies": cookies,
            "content": {"size": 3 * fetch.size, "mimeType": fetch.mime, "text": f"{SECRET} café"},
            "redirectURL": fetch.location,
            "headersSize": HEADER_BYTES,
            "bodySize": fetch.size,
        },
        "cache": {},
        "timings": {"dns": -1, "connect": -1, "send": 0, "wait": fetch.end - fetch.start},
        "serverIPAddress": ADDRESS,
    }


def _har(creator, entry, loads, load_ms):
    pages, entries = [], []
    for number, load in enumerate(loads):
        start, name = 60_000 * number, f"page_{number}"
        page = {"startedDateTime": _moment(start), "id": name, "title": f"Orders of {SECRET}"}
        pages.append(page | {"pageTimings": {"onContentLoad": -1, "onLoad": load_ms}})
        for fetch in load:
            saved = {"pageref": name} | entry(fetch, start + fetch.start) | fetch.extra
            saved["response"] |= fetch.response
            entries.append(saved)
    about = {"version": "1.2", "creator": {"name": creator, "version": "1"}}
    return {"log": about | {"pages": pages, "entries": entries}}
