"""Turns the connections of some captures into the rows and the record of a results directory."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from statistics import median_low
from typing import Any

from pqshake import __version__
from pqshake.model import causes
from pqshake.model.labels import as_text
from pqshake.pcap.observation import Observation
from pqshake.pcap.reader import Capture
from pqshake.pcap.times import NEAR_NS

Row = dict[str, object]
_Arm = dict[str, str]

_UNKNOWN = "unknown"
_CORE_FACTORS = ("protocol", "group", "signature", "auth")
_NOT_FACTORS = ("block", "repeat", "seed", "solo_of", "handshake_ms", "total_ms")
_MOST_FACTORS = 50
_SIZES = (
    "hello_bytes",
    "key_share_bytes",
    "server_key_share_bytes",
    "certificate_bytes",
    "signature_bytes",
)
_PLACES = {
    "client": "at the client",
    "server": "at the server",
    "both": f"within {NEAR_NS / 1e6} ms of both the client and the server",
    "unknown": "at a point whose distance from the client is unknown (name the end with --at)",
}


def tabulate(captures: Sequence[Capture]) -> tuple[dict[str, Any], list[Row]]:
    """Return the content of run.json and the rows of trials.csv."""
    names = [capture.path.name for capture in captures]
    if len(set(names)) < len(names):
        names = [str(capture.path) for capture in captures]
    connections = [each for capture in captures for each in capture.connections]
    first_ns = min(each.first_ns for each in connections)
    rows: list[Row] = []
    notes: dict[str, list[str]] = defaultdict(list)
    for name, capture in zip(names, captures, strict=True):
        arms, borrowed = _arms(capture.connections)
        for each, arm in zip(capture.connections, arms, strict=True):
            start_s = round((each.first_ns - first_ns) / 1e9, 6)
            rows.append({"trial": len(rows) + 1, "start_s": start_s, "capture": name, **arm})
            rows[-1] |= _measures(each)
        for note in _notes(capture, borrowed):
            notes[note].append(name)
    factors, network_factors = _factors(rows, connections)
    cells: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    for row in rows:
        cells[tuple(row[factor] for factor in factors)].append(row)
    listed = [dict(zip(factors, cell, strict=True)) for cell in cells]
    run = {
        "source": "pcap",
        "name": "pcap",
        "title": f"Connections in {names[0] if len(names) == 1 else f'{len(names)} captures'}",
        "complete": True,
        "pqshake_version": __version__,
        "started": datetime.fromtimestamp(first_ns / 1e9, UTC).isoformat(timespec="seconds"),
        "wall_s": round((max(each.first_ns for each in connections) - first_ns) / 1e9, 3),
        "design": {
            "arm_factors": factors,
            "network_factors": network_factors,
            "baseline": {"group": "x25519"},
            "arms": listed,
            "deadline_ms": None,
            "blocks": None,
            "paired": False,
            "report": "default",
            "cause_kinds": causes.describe(),
        },
        "costs": [arm | _sizes(cell) for arm, cell in zip(listed, cells.values(), strict=True)],
        "warnings": [
            {"check": "capture", "message": message}
            for message in dict.fromkeys(w for capture in captures for w in capture.warnings)
        ],
        "notes": [
            note[0].upper() + note[1:] if files == names else f"{', '.join(files)}: {note}"
            for note, files in notes.items()
        ],
    }
    return run, rows


def _seen_arm(each: Observation) -> _Arm:
    found = each.handshake
    mode = "resume" if found.resumed else "retry" if found.hello_retry else "full"
    answered = found.tls_1_3 is not None
    # An attempt that ended early counts against what it asked for. One that went on may have
    # been given any of the groups that it offered, or none.
    asked_for = found.offered_group if each.status != "ok" and found.tls_1_3 is not False else ""
    seen = {
        "protocol": each.protocol,
        "group": found.group or asked_for,
        "signature": found.signature,
        "auth": found.auth,
        "mode": mode if answered and found.resumed is not None else "",
        "tls_version": ("1.3" if found.tls_1_3 else "older") if answered else "",
    }
    # A run's trial keeps its cell, however little of that its packets show.
    planned = {"tls_version": "1.3", "mode": "full", **each.label.arm} if each.label else {}
    planned["protocol"] = each.protocol  # the run's own name for it may become `run_protocol`
    return {factor: as_text(planned.get(factor, value)) for factor, value in seen.items()}


def _arms(connections: Sequence[Observation]) -> tuple[list[_Arm], int]:
    """Return each connection's factors, and how many took an algorithm from their neighbours.

    A connection that stops early shows few of its factors. In a cell of its own it would leave
    only successes in the cell where it belongs, so it takes what all its likes agree on.
    """
    seen = [(each.server, _seen_arm(each)) for each in connections]
    distinct = {(server, *arm.values()): arm for server, arm in seen}
    services = defaultdict(list)
    for key, arm in distinct.items():
        services[key[0]].append(arm)
    filled, has_borrowed = {}, {}
    for key, arm in distinct.items():
        likes = [o for o in services[key[0]] if all(o[f] == v for f, v in arm.items() if v)]
        shown = {factor: {like[factor] for like in likes} - {""} for factor in arm}
        agreed = {factor: values.pop() for factor, values in shown.items() if len(values) == 1}
        filled[key] = dict.fromkeys(arm, _UNKNOWN) | agreed
        has_borrowed[key] = any(f in agreed and not arm[f] for f in ("group", "signature"))
    keys = [(server, *arm.values()) for server, arm in seen]
    return [filled[key] for key in keys], sum(has_borrowed[key] for key in keys)


def _measures(each: Observation) -> Row:
    found = each.handshake
    return {
        "role": each.label.role if each.label else "sample",
        **({"run_trial": each.label.trial} if each.label else {}),
        "client": each.client[0],
        "client_port": each.client_port,
        "server": each.server[0],
        "server_port": each.server[1],
        "captured_at": each.captured_at,
        "status": each.status,
        "error": each.error,
        "cause": each.cause and each.cause.text,
        "cause_kind": each.cause and each.cause.kind.value,
        "negotiated_group": found.group,
        "negotiated_signature": found.signature,
        "hello_retry": None if found.tls_1_3 is None else found.hello_retry,
        **each.times_ms,
        **each.counts,
        **{size: getattr(found, size) for size in _SIZES},
    }


def _factors(rows: list[Row], connections: list[Observation]) -> tuple[list[str], list[str]]:
    """Return the arm factors and the network factors, and give the rows those that are new."""
    arm = list(_CORE_FACTORS)
    for factor, usual in (("mode", "full"), ("tls_version", "1.3")):
        if any(row[factor] not in (usual, _UNKNOWN) for row in rows):
            arm.append(factor)
        else:
            for row in rows:
                del row[factor]
    arm += _label_factors(rows, [each.label.arm if each.label else {} for each in connections], arm)
    networks = [each.label.network if each.label else {} for each in connections]
    network = _label_factors(rows, networks, arm, keep_constants=True)
    # Two files with the same algorithms differ in something that the packets do not show.
    arm += ["capture"] if _varies(rows, "capture", arm + network) else []
    network += ["captured_at"] if _varies(rows, "captured_at", arm + network) else []
    return arm, network


def _label_factors(
    rows: Sequence[Row],
    labels: Sequence[Mapping[str, str]],
    known: Sequence[str],
    keep_constants: bool = False,
) -> list[str]:
    """Add the factors of a run that its packets do not show, so that no two cells are pooled."""
    added: list[str] = []
    taken = {*_NOT_FACTORS, *(key for row in rows for key in row)}
    for key in list(dict.fromkeys(key for label in labels for key in label))[:_MOST_FACTORS]:
        column = f"run_{key}" if key in taken else key
        if column in taken:
            continue
        for row, label in zip(rows, labels, strict=True):
            row[column] = as_text(label.get(key, ""))
        if keep_constants or _varies(rows, column, [*known, *added]):
            added.append(column)
        else:
            for row in rows:
                del row[column]
    return added


def _varies(rows: Sequence[Row], column: str, factors: Sequence[str]) -> bool:
    """Whether a column has more than one value within any arm."""
    combinations = {tuple(row[name] for name in (column, *factors)) for row in rows}
    return len(combinations) > len({combination[1:] for combination in combinations})


def _sizes(rows: Sequence[Row]) -> Row:
    known = {size: [n for row in rows if isinstance(n := row[size], int)] for size in _SIZES}
    return {size: median_low(values) for size, values in known.items() if values}


def _notes(capture: Capture, borrowed: int) -> Iterator[str]:
    connections = capture.connections

    def among(count: int) -> str:
        every = count == len(connections)
        return "in every connection" if every else f"in {count} of {len(connections)} connections"

    if not connections:
        yield "no handshake of a known protocol was found."
    for end, count in Counter(each.captured_at for each in connections).items():
        yield f"{among(count)}, the capture was taken {_PLACES[end]}."
    if withheld := dict.fromkeys(column for each in connections for column in each.withheld):
        yield (
            f"{among(sum(bool(each.withheld) for each in connections))}, these times depend on "
            f"the distance to the client and are empty: {', '.join(withheld)}. The others run "
            "between two packets of the client as they arrived, which under loss is not as they "
            "were sent."
        )
    for note, count in Counter(note for each in connections for note in each.notes).items():
        yield f"{among(count)}, {note}"
    stopped = [each.cause for each in connections if each.cause]
    for kind, count in Counter(cause.kind for cause in stopped).items():
        example = next(cause.text for cause in stopped if cause.kind is kind)
        yield f"{among(count)}, the cause was {'of this kind: ' * (count > 1)}{example}."
    if borrowed:
        yield (
            f"{among(borrowed)}, the group or signature was not seen, and is taken to be that of "
            "all similar connections to the same port."
        )
    if (servers := len({each.server[0] for each in connections})) > 1:
        yield f"connections to {servers} servers are pooled; the column server tells them apart."
    for what, count in capture.left_out.items():
        yield f"{what} have no row ({count})."
