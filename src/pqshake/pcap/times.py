"""Where a capture was taken, and the times that this place can vouch for."""

from collections.abc import Mapping, Sequence
from functools import cache

from pqshake.model import protocols
from pqshake.pcap import notes
from pqshake.pcap.observation import End, Observation

# An end that once answered a packet this quickly is, for timing, at the capture point.
NEAR_NS = 500_000
_CLEARLY_QUICKER = 2.5

_TOTALS = {"handshake_ms": ("start", "handshake"), "total_ms": ("start", "response")}
_LAYER_ENDS = {
    "tcp_ms": "tcp",
    "hello_ms": "hello",
    "tls_ms": "handshake",
    "request_ms": "request",
    "response_ms": "response",
}
_EXCHANGE = ("request_ms", "response_ms")


def fill_in(connections: Sequence[Observation], at: End | None) -> None:
    """Give each connection of a file its place and its times. `at` is the place, if it is known."""
    quickest_ns: dict[str, int] = {}
    for seen in connections:
        for up, after_ns in seen.answer_ns.items():
            host = (seen.client if up else seen.server)[0]
            quickest_ns[host] = min(after_ns, quickest_ns.get(host, after_ns))
    for seen in connections:
        client, server = seen.client[0], seen.server[0]
        client_ns = quickest_ns.get(client)
        end = at or ("client" if seen.label else None)  # where a run captures
        end = end or ("both" if client == server else _locate(client_ns, quickest_ns.get(server)))
        seen.captured_at = end
        _measure(
            seen, end in ("client", "both") or (client_ns is not None and client_ns <= NEAR_NS)
        )


def _locate(client_ns: int | None, server_ns: int | None) -> End:
    """Tell where a capture was taken, from the quickest answer of each end."""
    client_near = client_ns is not None and client_ns <= NEAR_NS
    if server_ns is None or server_ns > NEAR_NS:
        return "client" if client_near else "unknown"
    if client_ns is None:
        return "unknown"
    if not client_near or server_ns * _CLEARLY_QUICKER < client_ns:
        return "server"
    return "client" if client_ns * _CLEARLY_QUICKER < server_ns else "both"


@cache
def _intervals(protocol: str) -> Mapping[str, tuple[str, str]]:
    """Return the marks that each column lies between. A layer starts where the last one ended."""
    intervals, start = dict(_TOTALS), "start"
    for column in protocols.spec(protocol).layers:
        if column in _LAYER_ENDS:
            intervals[column] = (start, _LAYER_ENDS[column])
            start = _LAYER_ENDS[column]
    return intervals


def _measure(seen: Observation, near_client: bool) -> None:
    """Turn marks into times.

    Two packets of the client are as far apart anywhere on the path. From one end's packet to the
    other's, the interval gains or loses the round trip between the client and the capture point.
    """
    marks = {} if seen.status == "failed" else seen.marks  # as in a run
    intervals = _intervals(seen.protocol)
    request, handshake = seen.marks.get("request"), seen.marks.get("handshake")
    if request and handshake and request.time_ns < handshake.time_ns:
        intervals = {column: ends for column, ends in intervals.items() if column not in _EXCHANGE}
        seen.notes.append(notes.EARLY_REQUEST)
    for column, (first, last) in intervals.items():
        if first not in marks or last not in marks or marks[last].time_ns < marks[first].time_ns:
            continue
        if near_client or (marks[first].up and marks[last].up):
            seen.times_ms[column] = (marks[last].time_ns - marks[first].time_ns) / 1e6
        else:
            seen.withheld.append(column)
