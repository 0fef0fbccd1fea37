"""Reading the shape of a page from a HAR file."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hars import (
    ADDRESS,
    DOCUMENT,
    EXPORTERS,
    HOME,
    SECRET,
    SHOP,
    SHOP_PAGE,
    Fetch,
    chrome,
    firefox,
    url,
    webpagetest,
    write,
)
from pqshake.common.resources import resource
from pqshake.model import har
from pqshake.model.page import Page, Request

every_exporter = pytest.mark.parametrize("save", EXPORTERS)


@pytest.fixture
def read(tmp_path):
    """Return a function that reads a HAR, given as an object, as text or as bytes."""

    def read(content):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.har"
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        path.write_bytes(content)
        return har.read(path)

    return read


def afters(page):
    return [request.after for request in page.requests]


def sizes(page):
    return [request.body_bytes for request in page.requests]


@every_exporter
def test_every_exporter_gives_the_same_page(read, save):
    page = read(save(SHOP))
    assert page == SHOP_PAGE
    assert (page.origins, page.body_bytes) == (4, 123_043)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_encoding_and_the_order_of_entries_do_not_matter(read, encoding):
    text = json.dumps(chrome(SHOP[::-1]), indent=1, ensure_ascii=False).replace("\n", "\r\n")
    assert read(text.encode(encoding)) == SHOP_PAGE


def test_half_a_character_and_empty_fields_are_read(read):
    odd = replace(SHOP[-1], response={"redirectURL": None, "content": {"text": "\ud83d"}})
    assert read(chrome([*SHOP[:-1], odd])) == SHOP_PAGE


def test_headers_are_not_counted_where_chrome_knows_them(read):
    response = {"headersSize": 400, "bodySize": 5_000, "_transferSize": 5_400}
    assert sizes(read(chrome([replace(DOCUMENT, response=response)]))) == [5_000]


@every_exporter
def test_a_response_that_was_only_revalidated_is_a_request_with_no_body(read, save):
    assert sizes(read(save([DOCUMENT, replace(SHOP[1], status=304)]))) == [20_000, 0]


def test_an_origin_is_a_scheme_a_host_and_a_port(read):
    urls = ["http://a.test/", "http://u:p@A.test:80/x", "https://a.test/", "https://a.test:443?x"]
    urls += ["https://a.test:8443/", "https://b.a.test/", "https://[::1]/", "https://[::1]:443/x"]
    page = read(chrome([replace(DOCUMENT, url=urls[0]), *map(Fetch, urls[1:])]))
    assert [request.origin for request in page.requests] == [0, 0, 1, 1, 2, 3, 4, 4]


@every_exporter
@pytest.mark.parametrize(
    "change",
    [
        {"cached": True},
        {"url": "data:image/png;base64,AAAA"},
        {"url": f"blob:{HOME}"},
        {"url": "chrome-extension://abc/a.js"},
        {"url": "http://ocsp.test/"},
        {"url": "wss://chat.test/", "status": 101},
        {"status": 101},
        {"status": 0},
        {"status": 12007},
    ],
    ids=str,
)
def test_what_made_no_request_of_the_page_is_left_out(read, save, change):
    other = replace(Fetch(url("other"), 700, 120, 130, HOME), **change)
    assert read(save([*SHOP, other])) == SHOP_PAGE


def test_a_request_by_an_extension_is_left_out(read):
    other = Fetch(url("other"), 700, 120, 130, "chrome-extension://abc/a.js")
    assert read(chrome([*SHOP, other])) == SHOP_PAGE


def test_a_service_worker_counts_only_with_its_own_requests(read):
    served = [replace(each, response={"_fetchedViaServiceWorker": True}) for each in SHOP[:2]]
    own = replace(DOCUMENT, size=777, start=5, extra={"pageref": None, "_resourceType": "fetch"})
    assert sizes(read(chrome([*served, own, SHOP[2]]))) == [777, 30_000]


def test_what_a_cached_script_starts_waits_for_what_started_the_script(read):
    cached = Fetch(url("a", "b.js"), 1, 270, 271, url("tags", "a.js"), cached=True)
    other = Fetch(url("b", "c.js"), 1, 110, 275, HOME)
    late = Fetch(url("b"), 1, 280, 290, cached.url)
    assert afters(read(chrome([DOCUMENT, SHOP[2], other, cached, late]))) == [None, 0, 0, 1]


def test_a_request_waits_for_the_last_script_in_its_stack(read):
    library, app = Fetch(url("a"), 1, 10, 120, HOME), Fetch(url("b"), 1, 11, 200, HOME)
    parent = {"callFrames": [{"url": app.url}, {"url": ""}]}
    stack = {"stack": {"callFrames": [{"url": library.url}], "parent": parent}}
    call = Fetch(url("a", "api"), 1, 300, 400, extra={"_initiator": stack})
    assert afters(read(chrome([DOCUMENT, library, app, call]))) == [None, 0, 0, 2]


def test_with_no_initiator_a_referer_and_then_its_own_domain_come_before_the_last_script(read):
    style = Fetch("https://one.test/", 1, 10, 110, mime="text/css")
    scripts = [Fetch("https://a.two.test/", 1, 11, 120), Fetch("https://three.test/", 1, 12, 130)]
    later = [
        Fetch("https://b.two.test/1", 1, 200, 300, headers={"Referer": style.url}),
        Fetch("https://b.two.test/2", 1, 201, 300, headers={"Referer": HOME}),
        Fetch("https://four.test/", 1, 202, 300),
    ]
    assert afters(read(firefox([DOCUMENT, style, *scripts, *later])))[4:] == [1, 2, 3]


def test_webpagetest_starts_a_request_before_it_connects(read):
    first, second = Fetch(url("a"), 1, 100, 150), Fetch(url("b"), 1, 120, 300)
    assert afters(read(webpagetest([DOCUMENT, first, second]))) == [None, 0, 0]


@every_exporter
def test_a_preflight_and_its_request_take_turns(read, save):
    call = Fetch(url("api"), 90, 110, 400, HOME, "application/json", method="POST")
    preflight = Fetch(call.url, 0, 111, 401, call.url, status=204, method="OPTIONS")
    assert afters(read(save([DOCUMENT, call, preflight]))) == [None, 0, 1]


@every_exporter
def test_redirects_are_followed_and_the_document_ends_the_opening_ones(read, save):
    moved = {"size": 0, "mime": "text/html", "status": 302}
    page = read(
        save(
            [
                Fetch("http://plain.test/", start=-90, end=-60, location=url("old"), **moved),
                Fetch(url("old"), start=-60, end=0, location=HOME, **moved),
                DOCUMENT,
                Fetch(url("a", "x"), start=110, end=150, by=HOME, location="/y#z", **moved),
                Fetch(url("a", "x").replace(f"{SECRET}/x?token={SECRET}", "y"), 5, 150, 190, HOME),
            ]
        )
    )
    assert page == Page(((0, 0, None), (1, 20_000, 0), (2, 0, 1), (2, 5, 2)), document=1)


@every_exporter
def test_the_first_of_several_loads_of_one_page_is_read(read, save):
    assert read(save(SHOP, SHOP[:2], SHOP[:3])) == SHOP_PAGE


def test_a_repeat_view_is_not_another_page(read):
    frame = Fetch(url("ads"), mime="text/html")
    assert read(webpagetest(SHOP, [frame], repeat_views=[1])) == SHOP_PAGE


@every_exporter
def test_what_an_earlier_page_sent_as_it_closed_is_left_out(read, save):
    beacon = Fetch(url("ads"), 0, 0, 10, url("earlier"), "text/html", 204)
    assert read(save([beacon], SHOP)) == SHOP_PAGE


def test_chromes_requests_with_no_page_belong_to_the_page_of_their_time(read):
    assert read(chrome([*SHOP[:-1], replace(SHOP[-1], extra={"pageref": None})])) == SHOP_PAGE


@every_exporter
@pytest.mark.parametrize(
    ("starts", "load_ms", "kept"),
    [
        ([2_400, 4_400, 6_600], 500, 2),
        ([5_000, 9_000], 5_500, 1),
        ([2_000, 9_000], -1, 1),
        (range(1_000, 30_000, 1_000), 500, 10),
    ],
)
def test_a_page_ends_with_a_pause_after_its_load_event(read, save, starts, load_ms, kept):
    polls = [Fetch(url("api"), 9, start, start + 50, mime="application/json") for start in starts]
    page = read(save([*SHOP, *polls], load_ms=load_ms))
    assert afters(page)[len(SHOP) :] == [2] * kept


def many(requests, origins=1, size=1):
    """Return a HAR with these numbers of requests and origins, and a document of this size."""
    rest = (Request(n % origins, 0, 0) for n in range(1, requests))
    return har.shape_text(Page((Request(0, size, None), *rest), 0)).replace("origin", SECRET)


def test_a_page_at_every_limit_is_read(read):
    page = read(many(2_000, 200, 50 * 10**6))
    assert (len(page.requests), page.origins, page.body_bytes) == (2_000, 200, 50 * 10**6)


def changed(**change):
    return chrome([DOCUMENT, replace(SHOP[1], **change)])


UNSIZED = {"bodySize": -1, "_transferSize": -1}
REFUSALS = [
    (f"<html>{SECRET}", "not a HAR file: it is not JSON at line 1, column 1"),
    (json.dumps(chrome(SHOP), indent=1)[:-200], r"it is not JSON at line \d{3}"),
    (f'["{SECRET}"]', "`log` is missing or wrong"),
    ({SECRET: SECRET}, "`log.entries` is missing or wrong"),
    ({"log": {"entries": [SECRET]}}, "`log.entries.0` is missing or wrong"),
    (f'["{SECRET}",' * 100_000, "nested too deeply"),
    (b"\x1f\x8b\x08\0\0\0\0" + SECRET.encode() + bytes(range(255)), "is not text"),
    (changed(extra={"startedDateTime": SECRET}), "`startedDateTime` is .* wrong in entry 2"),
    (changed(response={"bodySize": SECRET}), "`response.bodySize` is .* wrong in entry 2"),
    (changed(extra={"time": float("nan")}), "`time` is missing or wrong in entry 2"),
    (chrome([replace(each, response=UNSIZED) for each in SHOP]), "has no sizes on the wire"),
    (changed(response=UNSIZED), "no size on the wire for 1 of its requests"),
    (chrome([]), "holds no first view of an HTML document"),
    (chrome(SHOP[1:]), "holds no first view of an HTML document"),
    (chrome([replace(DOCUMENT, cached=True), *SHOP[1:]]), "came from a cache"),
    *((save(SHOP, [replace(DOCUMENT, url=url("b"))]), "2 different pages") for save in EXPORTERS),
    (many(2_001), "2,001 requests, above the limit of 2,000"),
    (many(201, 201), "201 origins, above the limit of 200"),
    (many(1, size=50 * 10**6 + 1), "51 MB of bodies, above the limit of 50"),
]


@pytest.mark.parametrize(("content", "message"), REFUSALS, ids=[each for _, each in REFUSALS])
def test_a_refusal_names_the_cause_and_a_remedy_and_nothing_of_the_file(read, content, message):
    with pytest.raises(ValueError, match=f"{message}.*; .+") as refusal:
        read(content)
    error = refusal.value
    while error:
        assert not re.search(f"{SECRET}|{ADDRESS}|example", f"{error} {error!r} {vars(error)}")
        error = error.__cause__ or error.__context__


@pytest.mark.parametrize("wrong", [f"https://a:{SECRET}/", f"https://[{SECRET}/"])
def test_a_broken_url_raises_nothing_that_would_quote_it(read, wrong):
    assert len(read(changed(url=wrong)).requests) == 1
    assert len(read(changed(status=302, location=wrong, by=wrong)).requests) == 2


@every_exporter
def test_the_shape_holds_nothing_of_the_file(read, save):
    page = read(save(SHOP))
    assert not re.search(f"{SECRET}|{ADDRESS}|example|2025", repr(page) + har.shape_text(page))


def test_too_large_a_file_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.delattr("pqshake.common.files.read_text")
    os.truncate(write(tmp_path / "a.har", {}), 200 * 10**6 + 1)
    with pytest.raises(ValueError, match="above the limit of 200 MB"):
        har.read(tmp_path / "a.har")


@pytest.mark.parametrize("name", ["medium", ".", "x" * 5000, "~nobody-here/a.har"], ids=len)
def test_a_missing_file_is_refused_with_the_built_in_names(tmp_path, name):
    with pytest.raises(ValueError, match=r"there is no file .* light, typical, heavy"):
        har.read(har.find(name, tmp_path))


def test_a_file_is_read_again_only_when_it_has_changed(tmp_path):
    path = write(tmp_path / "a.har", chrome(SHOP))
    assert har.read(path) is har.read(path)
    assert len(har.read(write(path, chrome(SHOP[:2]))).requests) == 2


def test_a_page_is_found_by_its_name_or_its_path():
    assert har.find("Typical", Path("/a")) == resource("experiments") / "pages/typical.har"
    assert har.find("typical.har", Path("a")) == Path.cwd() / "a/typical.har"
    assert har.find("~/shop.har", Path("/a")) == Path.home() / "shop.har"


@st.composite
def pages(draw):
    count = draw(st.integers(1, 20))
    document = draw(st.integers(0, count - 1))
    requests = [Request(0, draw(st.integers(0, 10**6)), None)]
    for n in range(1, count):
        origin = draw(st.integers(0, max(each.origin for each in requests) + 1))
        after = n - 1 if n <= document else draw(st.integers(document, n - 1))
        requests.append(Request(origin, draw(st.integers(0, 10**6)), after))
    return Page(tuple(requests), document)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(pages())
def test_a_shape_is_read_back_as_it_was_written(tmp_path_factory, page):
    path = tmp_path_factory.mktemp("shape") / "page.har"
    path.write_text(har.shape_text(page))
    assert har.read(path) == page


@pytest.mark.parametrize(
    ("name", "origins", "requests", "kibibytes", "depth"),
    [("light", 4, 22, 471, 3), ("typical", 12, 66, 1_938, 4), ("heavy", 33, 170, 7_680, 5)],
)
def test_a_built_in_page_has_the_cited_totals(name, origins, requests, kibibytes, depth):
    page = har.read(path := har.find(name, Path()))
    assert (page.origins, len(page.requests)) == (origins, requests)
    assert page.body_bytes == kibibytes * 1024
    depths = {None: 0}
    for n, request in enumerate(page.requests):
        depths[n] = depths[request.after] + 1
    assert max(depths.values()) == depth
    assert path.read_text() == har.shape_text(page)
    row = f"| {origins} | {requests} | {kibibytes:,} | {depth} |"
    assert re.search(f"`{name}`.*{re.escape(row)}", resource("docs/har.md").read_text("utf-8"))
