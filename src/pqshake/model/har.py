"""Reads the shape of a page from a HAR file, and writes a shape as one.

A HAR holds cookies, tokens and private addresses. So no message quotes it, and no refusal is raised
while handling another library's exception, which would carry the text along.
"""

import json
import os
import re
from bisect import bisect_right, insort
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

from pydantic import AliasPath, BaseModel, Field, ValidationError, ValidationInfo, field_validator

from pqshake.common import files
from pqshake.common.resources import resource
from pqshake.model import programs
from pqshake.model.page import Page, Request

BUILT_IN = ("light", "typical", "heavy")
MOST_ORIGINS, MOST_REQUESTS, MOST_BODY_MB, MOST_FILE_MB = 200, 2_000, 50, 200
# After its load event, a page ends with the first pause of this length, or at the latest time.
_PAUSE_MS, _LATEST_MS = 2_000, 10_000
_SAVE = "open the browser's Network panel, turn on Disable cache, reload, and save all as HAR"


def _at(path: str, default: object = ...) -> Any:
    return Field(default, validation_alias=AliasPath(*path.split(".")))


class _Part(BaseModel, allow_inf_nan=False, coerce_numbers_to_str=True):
    """An object in a HAR. A size or a time that is not known is -1."""

    @field_validator("*", mode="before")
    @classmethod
    def _default_if_empty(cls, value: object, info: ValidationInfo) -> object:
        field = cls.model_fields[str(info.field_name)]
        return field.default if value is None and not field.is_required() else value


class _Visit(_Part):
    id: str = ""
    load_ms: float = _at("pageTimings.onLoad", -1)
    is_repeat_view: bool = _at("_cached", False)


class _Entry(_Part):
    pageref: str | None = None
    started: datetime = _at("startedDateTime")
    time: float = 0
    dns: float = _at("timings.dns", -1)
    connect: float = _at("timings.connect", -1)
    method: str = _at("request.method", "GET")
    url: str = _at("request.url")
    headers: list[dict[str, Any]] = _at("request.headers", [])
    status: int = _at("response.status", 0)
    version: str | None = _at("response.httpVersion", None)
    location: str = _at("response.redirectURL", "")
    mime: str = _at("response.content.mimeType", "")
    decoded_bytes: int = _at("response.content.size", -1)
    header_bytes: int = _at("response.headersSize", -1)
    body_bytes: int = _at("response.bodySize", -1)
    chrome_bytes: int = _at("response._transferSize", -1)
    webpagetest_bytes: int = _at("_bytesIn", -1)
    kind: str = _at("_resourceType", "")
    initiator: Any = _at("_initiator", None)
    from_cache: Any = _at("_fromCache", None)
    from_worker: bool = _at("response._fetchedViaServiceWorker", False)

    @cached_property
    def origin(self) -> str:
        return _normal(self.url).partition(" ")[0]

    @cached_property
    def start_ms(self) -> float:
        """When the request was sent or, except in WebPageTest, asked for."""
        return self.started.replace(tzinfo=self.started.tzinfo or UTC).timestamp() * 1000

    @property
    def asked_ms(self) -> float:
        setup_ms = max(self.dns, 0) + max(self.connect, 0)
        return self.start_ms - (setup_ms if self.webpagetest_bytes >= 0 else 0)

    @property
    def end_ms(self) -> float:
        return self.asked_ms + max(self.time, 0)

    @property
    def is_redirect(self) -> bool:
        return self.status in (301, 302, 303, 307, 308)

    @property
    def is_document(self) -> bool:
        is_html = self.kind == "document" if self.kind else "html" in self.mime.lower()
        return is_html and self._is_answered() and self.status != 204 and not self.is_redirect

    @property
    def is_navigation(self) -> bool:
        """Whether it leaves the page, although its `pageref` may not say so."""
        return False

    @property
    def used_network(self) -> bool:
        starters = set(_urls(self.initiator))
        by_extension = starters and all("-extension://" in url for url in starters)
        return self._is_answered() and not (self._is_local() or by_extension)

    @property
    def size(self) -> int:
        """The body's bytes on the wire. Over HTTP/2, Chrome knows them only with the headers."""
        if self.status in (204, 304):
            return 0
        whole = max(self.chrome_bytes, self.webpagetest_bytes)
        if self.body_bytes > 0 or whole < 0:
            return self.body_bytes
        return max(whole - max(self.header_bytes, 0), 0)

    def header(self, name: str) -> str:
        values = (
            each.get("value") for each in self.headers if str(each.get("name")).lower() == name
        )
        return str(next(values, ""))

    def _is_answered(self) -> bool:
        return bool(self.origin) and 200 <= self.status < 600

    def _is_local(self) -> bool:
        if self.from_cache or self.from_worker or self.chrome_bytes == 0:
            return True
        # The format's own sign of the cache is content that came with no bytes.
        is_hollow = self.size == 0 and self.decoded_bytes > 0 and self.status == 200
        return (is_hollow and self.chrome_bytes < 0) or (self.size < 0 and self.version == "")


class _FirefoxEntry(_Entry):
    """Firefox counts headers in `bodySize`, and gives what it had cached a size too."""

    address: str = _at("serverIPAddress", "")

    @property
    def is_navigation(self) -> bool:
        return self.header("sec-fetch-dest") == "document"

    @property
    def size(self) -> int:
        has_body = self.status not in (204, 304) and not self.is_redirect
        return max(self.body_bytes - self.header_bytes, 0) * has_body

    def _is_local(self) -> bool:
        has_bytes = self.header_bytes > 0 and (self.body_bytes > 0 or self.status != 200)
        return not (has_bytes and (self.time or self.address))


class _Log(_Part):
    creator: str = _at("log.creator.name", "")
    pages: list[_Visit] = _at("log.pages", [])
    entries: list[dict[str, Any]] = _at("log.entries")


def find(value: object, base: Path) -> Path:
    """Return the file of a built-in page, or the absolute path of the user's own."""
    if (name := str(value).strip().casefold()) in BUILT_IN:
        return resource("experiments") / "pages" / f"{name}.har"
    return (base / os.path.expanduser(str(value))).absolute()  # noqa: PTH111 (Path can raise)


def read(path: Path) -> Page:
    """Return the shape of the page in a HAR file, or raise ValueError."""
    if not os.path.isfile(path):  # noqa: PTH113 (Path raises on a long name)
        raise ValueError(f"there is no file {path}; name a HAR file, or {', '.join(BUILT_IN)}")
    status = path.stat()
    if status.st_size > MOST_FILE_MB * 10**6:
        raise ValueError(f"{path} is above the limit of {MOST_FILE_MB} MB; save one page load only")
    return _read(path, status.st_size, status.st_mtime_ns)


def label(path: Path) -> str:
    """Return a page's name in the results. That of a user's changes with its shape."""
    is_built_in = path.stem in BUILT_IN and path == find(path.stem, path)
    return path.stem if is_built_in else programs.file_label(path, repr(read(path)).encode())


def shape_text(page: Page) -> str:
    """Return a HAR that holds the shape and nothing else, with one request a line."""
    urls = [f"https://origin{each.origin}.test/{n}" for n, each in enumerate(page.requests)]
    lines = []
    for n, request in enumerate(page.requests):
        status = 302 if n < page.document else 200
        entry = {
            "startedDateTime": "2000-01-01T00:00:00Z",
            "request": {"url": urls[n]},
            "response": {"status": status, "bodySize": request.body_bytes},
        }
        if request.after is not None:
            entry["_initiator"] = urls[request.after]
        if n == page.document:
            entry["_resourceType"] = "document"
        lines.append(json.dumps(entry, separators=(",", ":")))
    head = '{"log":{"version":"1.2","creator":{"name":"pqshake"},"entries":[\n'
    return head + ",\n".join(lines) + "\n]}}\n"


@lru_cache(maxsize=32)
def _read(path: Path, size: int, changed_ns: int) -> Page:
    entries, visits = _parse(path, files.read_text(path, MOST_FILE_MB * 10**6))
    if entries and all(
        max(each.body_bytes, each.chrome_bytes, each.webpagetest_bytes) < 0 for each in entries
    ):
        raise ValueError(f"{path} has no sizes on the wire; {_SAVE}")
    opening, rest = _first_load(path, entries, visits)
    load_ms = visits.get(opening[-1].pageref, _Visit()).load_ms
    page = _shape(opening, list(_until_loaded(opening, rest, load_ms)))
    if unsized := sum(request.body_bytes < 0 for request in page.requests):
        raise ValueError(f"{path} has no size on the wire for {unsized} of its requests; {_SAVE}")
    for amount, most, unit in (
        (len(page.requests), MOST_REQUESTS, "requests"),
        (page.origins, MOST_ORIGINS, "origins"),
        (-(-page.body_bytes // 10**6), MOST_BODY_MB, "MB of bodies"),
    ):
        if amount > most:
            raise ValueError(
                f"the page in {path} has {amount:,} {unit}, above the limit of {most:,}; record it"
                " again with its videos or advertisements blocked, or choose a smaller page"
            )
    return page


def _parse(path: Path, text: str) -> tuple[list[_Entry], dict[str | None, _Visit]]:
    """Return the entries in the order in which they started, and the pages by their ids."""
    entries: list[_Entry] = []
    where = ""
    try:
        log = _Log.model_validate(json.loads(text))
        is_firefox = "Firefox" in log.creator or any("_securityState" in e for e in log.entries)
        for number, entry in enumerate(log.entries, 1):
            where = f" in entry {number:,}"
            entries.append((_FirefoxEntry if is_firefox else _Entry).model_validate(entry))
        return sorted(entries, key=lambda e: e.start_ms), {each.id: each for each in log.pages}
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"])) or "log"
        cause = f"`{key}` is missing or wrong{where}"
    except json.JSONDecodeError as error:
        cause = f"it is not JSON at line {error.lineno:,}, column {error.colno:,}"
    except (ValueError, RecursionError):
        cause = "its JSON is nested too deeply or has too long a number"
    raise ValueError(f"{path} is not a HAR file: {cause}; {_SAVE}")


def _first_load(
    path: Path, entries: list[_Entry], visits: dict[str | None, _Visit]
) -> tuple[list[_Entry], list[_Entry]]:
    """Return the opening redirects with the document, and what came after the document."""
    loads: dict[tuple[str | None, int], list[_Entry]] = {}
    pageref = next((each.pageref for each in entries if each.pageref), None)
    navigations, redirected = 0, False
    for entry in entries:
        pageref = entry.pageref or pageref  # Chrome gives frames and workers no page.
        if entry.is_navigation:
            navigations, redirected = navigations + (not redirected), entry.is_redirect
        if not visits.get(pageref, _Visit()).is_repeat_view:
            loads.setdefault((pageref, navigations), []).append(entry)
    found = []
    for load in loads.values():
        if (n := next((n for n, each in enumerate(load) if each.is_document), None)) is not None:
            found.append(([each for each in load[:n] if each.is_redirect], load[n], load[n + 1 :]))
    if not found:
        raise ValueError(f"{path} holds no first view of an HTML document; {_SAVE}")
    asked = {(redirects or [document])[0].url for redirects, document, _ in found}
    if (count := min(len(asked), len({document.url for _, document, _ in found}))) > 1:
        raise ValueError(
            f"{path} holds {count:,} different pages, and pqshake replays one; clear the Network"
            " panel, load only that page, and save it again"
        )
    redirects, document, rest = found[0]
    # A service worker's own request for the document has an entry of its own.
    fetched = next((e for e in (document, *rest) if e.url == document.url and e.used_network), None)
    if fetched is None:
        raise ValueError(f"the document in {path} came from a cache or a service worker; {_SAVE}")
    return [*redirects, fetched], [each for each in rest if each is not fetched]


def _until_loaded(opening: list[_Entry], rest: list[_Entry], load_ms: float) -> Iterator[_Entry]:
    """Leave out the beacons, polling and clicks that came after the page had loaded."""
    loaded_ms = opening[0].asked_ms + max(load_ms, 0)
    busy_ms = max(loaded_ms, opening[-1].end_ms)
    for entry in rest:
        is_late = load_ms > 0 and entry.asked_ms > loaded_ms + _LATEST_MS
        if is_late or entry.asked_ms > busy_ms + _PAUSE_MS:
            return
        busy_ms = max(busy_ms, entry.end_ms)
        yield entry


def _shape(opening: list[_Entry], rest: list[_Entry]) -> Page:
    origins: dict[str, int] = {}
    requests: list[Request] = []
    ends_ms: list[float] = []
    by_url: dict[str, int] = {}
    redirects: dict[str, int] = {}
    # Documents, styles and scripts in the order of their ends, for each domain and for all ("").
    starters: dict[str, list[tuple[float, int]]] = defaultdict(list)
    is_secure = opening[-1].origin.startswith("https:")

    def add(entry: _Entry, after: int | None) -> int | None:
        """Return the request that stands for the entry: itself, or what it waited for."""
        if not entry.used_network or (is_secure and entry.origin.startswith("http:")):
            return after
        requests.append(Request(origins.setdefault(entry.origin, len(origins)), entry.size, after))
        ends_ms.append(entry.end_ms)
        return len(requests) - 1

    last = None
    for entry in opening:
        last = add(entry, last)
    document = by_url[_normal(opening[-1].url)] = len(requests) - 1
    for entry in rest:
        if not entry.origin:
            continue
        url = _normal(entry.url)
        domain = ".".join(entry.origin.rpartition(":")[0].rpartition("/")[2].split(".")[-2:])
        # A preflight and its request take turns, and the browser lists the request first.
        names = {entry.url} if entry.method == "OPTIONS" else set(_urls(entry.initiator))
        if url in redirects:
            after = redirects.pop(url)
        elif named := [by_url[each] for each in map(_normal, names) if each in by_url]:
            after = max(named, key=lambda n: (n != document, ends_ms[n], n))
        elif (after := by_url.get(_normal(entry.header("referer")), document)) == document:
            # Whatever ended last, of any kind or domain, would chain far too many handshakes.
            for ends in (starters[""], starters[domain]):
                if ended := bisect_right(ends, (entry.asked_ms, len(requests))):
                    after = ends[ended - 1][1]
        index = by_url[url] = add(entry, after) or document
        if entry.is_redirect:
            with suppress(ValueError):
                redirects[_normal(urljoin(entry.url, entry.location))] = index
        elif index != after and entry.size and re.search("html|css|script", entry.mime):
            for ends in (starters[""], starters[domain]):
                insort(ends, (entry.end_ms, index))
    return Page(tuple(requests), document)


def _normal(url: str) -> str:
    """Return "ORIGIN PATH", the same for each spelling of a URL, or "" for what is not HTTP."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname and (port := {"http": 80, "https": 443}.get(parts.scheme)):
            origin = f"{parts.scheme}://{parts.hostname}:{parts.port or port}"
            return f"{origin} {parts.path or '/'}?{parts.query}"
    return ""


def _urls(initiator: object) -> Iterator[str]:
    """Yield every URL in an initiator: itself, its `url`, or those in its stacks of calls."""
    waiting = [initiator]
    while waiting:
        match waiting.pop():
            case str(url) if url:
                yield url
            case list(frames):
                waiting += frames
            case dict(fields):
                waiting += map(fields.get, ("url", "stack", "callFrames", "parent"))
