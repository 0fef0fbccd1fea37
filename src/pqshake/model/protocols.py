"""Each protocol, described once, in the `protocol.toml` of its folder in `drivers/`.

Everything else reads these facts and tests no protocol's name.
"""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, TypeAdapter

from pqshake.common.errors import InputError, suggest
from pqshake.model.algorithm_spec import Algorithm
from pqshake.model.capabilities import Endpoint

_FOLDERS = Path(__file__).parents[1] / "drivers"
_DESCRIBED = (
    *("name", "title", "short_title", "transport", "wire_format", "handshake_round_trips"),
    *("round_trips", "layers", "main_time", "total_title", "recovery", "operations", "report"),
    *("algorithms", "carries_any_data"),
)


@dataclass(frozen=True)
class Recovery:
    """How a protocol makes good a loss, in the words of the `cause` column."""

    timer: str  # the name of its retransmission timer
    first_timer_ms: float  # before it has measured a round trip
    window: str = "congestion window"  # what stops a sender in mid-flight
    amplification: int | None = None  # a server sends at most this many times what it has received


@dataclass(frozen=True)
class RoughCosts:
    """Typical times on a virtual x86 server, for `--dry-run`. No result uses them."""

    trial_ms: float  # with classical algorithms on an ideal link
    retransmission_s: float = 0.0
    first_trial_s: float = 0.0  # more, if tshark reads each arm's first connection


@dataclass(frozen=True)
class ProtocolSpec:
    """What the model, the estimate, the diagnosis and the report know about a protocol."""

    __pydantic_config__ = ConfigDict(extra="forbid")

    name: str
    title: str
    transport: Literal["tcp", "udp"] | None  # None if it is timed on this machine, with no network
    rough: RoughCosts
    short_title: str = ""  # in the labels of figures and tables, if `title` is too long for them
    wire_format: str = ""  # of its packets; protocols that a capture cannot tell apart share one
    reader: str = ""  # its `WireReader`, as "module:Class" under `pqshake.drivers`
    handshake_round_trips: float = 0  # at least, in `handshake_ms`
    round_trips: float = 0  # at least, in `total_ms`
    layers: Mapping[str, str] = field(default_factory=dict)  # the columns that it fills, and titles
    main_time: Literal["handshake_ms", "total_ms"] = "handshake_ms"  # what a report leads with
    total_title: str = "time to the last byte"
    recovery: Recovery | None = None
    routine_waits: tuple[str, ...] = ()  # kinds of cause that `round_trips` already counts
    # A datagram's label, by the bits of its first byte that `label_mask` keeps.
    packet_labels: Mapping[int, str] = field(default_factory=dict)
    label_mask: int = 0
    other_label: str = "data"
    separate_flights: bool = True  # whether its packets can be put down to TLS's flights
    flights: tuple[str, ...] = ()  # their names in turn, from the client's first, unless TLS's
    # If its client makes one request at a time, and repeats it until it is answered: their names.
    exchanges: tuple[str, ...] = ()
    further_exchange: str = ""  # follows the first, for each such sign in its name for a group
    further_exchange_sign: str = ""
    is_http2: bool = False  # over TLS, in place of HTTP/1.1
    fragments_itself: bool = True  # or else it leaves its large messages to IP
    carries_any_data: bool = False  # whether it needs no handshake, and so may prove no algorithm
    default_auth: str = "server"
    operations: tuple[str, ...] = ()
    smallest_mtu: int = 0
    report: str = "default"

    # Its programs come from the table of stacks if `on_stacks`, and are otherwise these two.
    on_stacks: bool = False
    client: Endpoint = field(default_factory=Endpoint)
    server: Endpoint = field(default_factory=lambda: Endpoint(is_proxy=True))
    needs_openssl: bool = True  # whether both sides must have the same stack, and that an OpenSSL
    spelling_of: str = ""  # the protocol that it is another name for
    stack: str = ""  # the stack that this spelling chooses

    # Unless these are empty, it has just these algorithms, with its names for ours.
    groups: Mapping[str, str] = field(default_factory=dict)
    signatures: Mapping[str, str] = field(default_factory=dict)
    algorithms: tuple[Algorithm, ...] = ()  # those of them that TLS lacks

    @property
    def is_local(self) -> bool:
        """Whether it times operations on this machine, with no network."""
        return self.transport is None

    def further_exchanges(self, group: str) -> int:
        """Return how many round trips a group adds by needing exchanges of its own."""
        sign = self.further_exchange_sign
        return self.groups.get(group, "").count(sign) if sign else 0

    def packet_label(self, first_byte: int) -> str:
        """Name a datagram from its first byte."""
        return self.packet_labels.get(first_byte & self.label_mask, self.other_label)

    def describe(self) -> dict[str, Any]:
        """Return the copy in `run.json`, which the reports read."""
        return {key: value for key, value in asdict(self).items() if key in _DESCRIBED}


def _from_folders() -> Iterator[ProtocolSpec]:
    reader = TypeAdapter(ProtocolSpec)
    # The default protocol comes first.
    for path in sorted(_FOLDERS.glob("*/protocol.toml"), key=lambda p: (p.parent.name != "tls", p)):
        tables = tomllib.loads(path.read_text("utf-8"))
        for name, table in tables.items():
            keys = {**tables.get(table.get("like"), {}), **table, "name": name}
            keys.pop("like", None)
            keys["packet_labels"] = dict(keys.get("packet_labels", ()))
            yield reader.validate_python(keys)


PRIMITIVE = ProtocolSpec(
    name="primitive",
    title="One public-key operation",
    short_title="primitive",
    transport=None,
    rough=RoughCosts(trial_ms=1),
    main_time="total_ms",
    total_title="time",
    operations=("keygen", "encapsulate", "decapsulate", "sign", "verify"),
    report="primitives",
)
COMMAND = replace(
    PRIMITIVE,
    name="command",
    title="One run of a command",
    short_title="command",
    rough=RoughCosts(trial_ms=15),
    operations=("version", "genpkey", "s_client"),
    report="cold-start",
)

_specs = {each.name: each for each in (*_from_folders(), PRIMITIVE, COMMAND)}
TLS, HTTP2, QUIC, OPENVPN = (_specs[name] for name in ("tls", "http2", "quic", "openvpn"))


def register(new: ProtocolSpec) -> None:
    """Add a protocol from outside the package."""
    if _specs.setdefault(new.name, new) != new:
        raise InputError(f"there is a protocol called {new.name} already; choose another name")


def specs() -> list[ProtocolSpec]:
    """Return every protocol."""
    return list(_specs.values())


def spec(name: str) -> ProtocolSpec:
    """Return the protocol of a name."""
    if name not in _specs:
        raise InputError(f"unknown protocol '{name}'; {suggest(name, _specs)}")
    return _specs[name]
