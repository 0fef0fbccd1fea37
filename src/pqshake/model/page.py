"""The shape of a page: its origins, sizes and order, and nothing that could identify it."""

from dataclasses import dataclass
from typing import NamedTuple


class Request(NamedTuple):
    """One request of a page."""

    origin: int  # numbered from 0 in order of first use
    body_bytes: int  # of the response, on the wire
    after: int | None  # the earlier request whose last byte it waits for; None for request 0


@dataclass(frozen=True)
class Page:
    """The requests of one page load."""

    requests: tuple[Request, ...]
    document: int  # the requests before this one are redirects that lead to it, in a row

    @property
    def origins(self) -> int:
        return len({request.origin for request in self.requests})

    @property
    def body_bytes(self) -> int:
        return sum(request.body_bytes for request in self.requests)
