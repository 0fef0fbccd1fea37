"""A page as the timing clients take it, and as they answer; see `native/common/page.h`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from pqshake.drivers import proof
from pqshake.drivers.base import Outcome
from pqshake.drivers.client import Answer
from pqshake.model.arm import Arm
from pqshake.model.page import Page

_WATERFALL = ("start_ns", "tls_ns", "response_ns")


@cache
def fields(page: Page) -> Mapping[str, object]:
    """Return the fields of a `trial` line that ask for a page."""
    requests = (
        f"{each.origin}:{each.body_bytes}:{-1 if each.after is None else each.after}"
        for each in page.requests
    )
    return {"page": ",".join(requests), "document": page.document}


def outcome(handshakes: Sequence[Arm], answer: Answer) -> Outcome:
    """Return a page's outcome, which is `failed` unless each origin made its own handshake."""
    first = answer.connections[0] if answer.connections else {}
    # The first connection's own end is not the page's, which only a whole page has.
    known = {key: value for key, value in first.items() if key != "response_ns"}
    whole = proof.checked_outcome(handshakes[0], known | answer)
    if whole.status == "failed":
        return whole

    def since_start_ms(instant_ns: str) -> float:
        return (int(instant_ns) - whole.start_ns) // 1000 / 1000

    columns = dict(whole.columns)
    if "document_ns" in answer:
        columns["document_ms"] = since_start_ms(answer["document_ns"])
    if whole.status == "ok":
        for arm, connection in zip(handshakes, answer.connections, strict=True):
            if (own := proof.checked_outcome(arm, connection)).status != "ok":
                return replace(own, start_ns=whole.start_ns, end_ns=whole.end_ns)
        columns["connections"] = len(answer.connections)
        columns["waterfall"] = " ".join(
            "/".join(f"{since_start_ms(connection[key]):.1f}" for key in _WATERFALL)
            for connection in answer.connections
        )
    return replace(whole, columns=columns)
