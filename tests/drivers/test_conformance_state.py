"""From the wire: every program starts each trial afresh, as the table of stacks says that it does.

Each sample here follows its arm's warm-up, which the same processes made with the same server.
"""

import math
import subprocess
from collections import defaultdict

import pytest

from optional import WITH_OPTIONAL
from pqshake.model import stacks
from pqshake.model.arm import Arm
from runs import measure

RTT_MS, RESPONSE_BYTES, SILENCE_MS = 30, 300_000, 900
NEW_SESSION_TICKET, RETRY = 4, 3
PING, CRYPTO, NEW_TOKEN = 1, 6, 7
CACHED_INFO, PRE_SHARED_KEY, EARLY_DATA, FAST_OPEN = 25, 41, 42, 34
X25519, HYBRID = 29, 4588
TCP_WINDOW_BYTES = 10 * 1500

# It hands out all that a client could keep.
GENEROUS_NGINX = "ssl_session_tickets on;\nssl_early_data on;\nquic_retry on;\n"
KEEPS_TOKENS = "openssl-4.1" if WITH_OPTIONAL else "oqs"

SPECS = [
    spec
    for spec in stacks.SPECS.values()
    if spec.name != "oqs-unpatched" and (WITH_OPTIONAL or spec.name in ("oqs", "msquic"))
]
CLIENTS = [(protocol, spec.name) for spec in SPECS for protocol in spec.clients]
SERVERS = [(protocol, spec.name) for spec in SPECS for protocol in spec.servers]


def pair(protocol, client, server, **keys):
    """MsQuic meets only itself."""
    if "msquic" in (client, server):
        client = server = "msquic"
        keys.pop("nginx_config", None)
    return {"protocol": protocol, "client_stack": client, "server_stack": server, **keys}


def named(kind, cases):
    return {"-".join([kind, *map(str, name)]): keys for name, keys in cases}


# With x25519 a hello is one datagram. tshark cannot follow two Retries, or OpenVPN's pieces.
OFFERED = named(
    "offered", ((c, pair(*c, "oqs", nginx_config="generous.conf", group="x25519")) for c in CLIENTS)
)
GUESSING = named("guessing", ((c, pair(*c, "oqs", mode="retry")) for c in CLIENTS if c[1] != "go"))
SERVING = named(
    "serving",
    (
        (
            (protocol, name),
            pair(protocol, KEEPS_TOKENS, name, padding=7500, response=RESPONSE_BYTES),
        )
        for protocol, name in SERVERS
    ),
)
TUNNEL = {"tunnel": {"protocol": "openvpn", "group": "x25519"}} if WITH_OPTIONAL else {}
RESUMING = {"resuming": pair("http3", KEEPS_TOKENS, "oqs", mode="resume")}
UNANSWERED = named(
    "unanswered",
    (
        ((name, hello), pair(protocol, name, "oqs", hello=hello))
        for protocol, name in CLIENTS
        for hello in ("minimal", "browser")
        if protocol == "http3"
    ),
)
FIELDS = (
    *("tls.handshake.type", "tls.handshake.extension.type", "tcp.option_kind"),
    *("tls.handshake.extensions_key_share_group", "quic.token_length", "quic.frame_type"),
    "quic.long.packet_type",
)


class Wire:
    """One captured sample of each case."""

    def __init__(self, folder, cases, *top):
        (folder / "generous.conf").write_text(GENEROUS_NGINX)
        lines = ["samples = 1", "patterns = 0", "group = 'X25519MLKEM768'", *top]
        for label, keys in cases.items():
            lines += ["[[case]]", f"label = {label!r}", *(f"{k} = {v!r}" for k, v in keys.items())]
        self.run = measure(folder, "\n".join(["signature = 'ecdsap256'", *lines]), "--capture")
        columns = ("tcp.srcport", "udp.srcport", "tcp.dstport", "udp.dstport", "frame.time_epoch")
        command = [
            *("tshark", "-r", self.run.directory / "capture.pcapng", "-T", "fields"),
            *("-o", f"tls.keylog_file:{self.run.directory / 'capture.keys'}"),
            *("-o", "tcp.try_heuristic_first:TRUE", "-o", "udp.try_heuristic_first:TRUE"),
            *(f"-dudp.port=={row['client_port']},openvpn" for row in self.run.rows(label="tunnel")),
            *(word for field in (*columns, *FIELDS) for word in ("-e", field)),
        ]
        self.seen = defaultdict(list)
        for line in subprocess.check_output(command, text=True).splitlines():
            cells = line.split("\t")
            packet = {
                field: [int(each, 0) for each in text.split(",") if each]
                for field, text in zip(FIELDS, cells[5:], strict=True)
            }
            if CRYPTO in packet["quic.frame_type"] or PING in packet["quic.frame_type"]:
                packet["ms"] = [1000 * float(cells[4])]
            for field, values in packet.items():
                self.seen["up", "".join(cells[:2]), field] += values
                self.seen["down", "".join(cells[2:4]), field] += values

    def row(self, label):
        [row] = self.run.rows(label=label)
        return row

    def values(self, label, direction, field):
        return self.seen[direction, self.row(label)["client_port"], field]


@pytest.fixture(scope="module")
def wire(tmp_path_factory):
    cases = OFFERED | GUESSING | SERVING | RESUMING | TUNNEL
    found = Wire(tmp_path_factory.mktemp("state"), cases, f"network.delay = '{RTT_MS / 2}ms'")
    assert {row["label"]: row["error"] for row in found.run.rows()} == dict.fromkeys(cases, "")
    return found


@pytest.fixture(scope="module")
def silence(tmp_path_factory):
    top = ("network.down.loss = '100%'", f"deadline = '{SILENCE_MS}ms'")
    return Wire(tmp_path_factory.mktemp("silence"), UNANSWERED, *top)


@pytest.mark.parametrize("label", OFFERED | SERVING | TUNNEL)
def test_a_hello_has_no_ticket_no_cookie_and_no_word_of_cached_certificates(wire, label):
    extensions = set(wire.values(label, "up", "tls.handshake.extension.type"))
    assert extensions
    assert not extensions & {PRE_SHARED_KEY, EARLY_DATA, CACHED_INFO}
    assert FAST_OPEN not in wire.values(label, "up", "tcp.option_kind")


@pytest.mark.parametrize(
    "label",
    [each for each in OFFERED | SERVING | RESUMING if "tls" not in each and "http2" not in each],
)
def test_a_first_packet_has_no_address_token(wire, label):
    assert wire.values(label, "up", "quic.token_length")[0] == 0
    if "nginx_config" in OFFERED.get(label, ()):
        assert RETRY in wire.values(label, "down", "quic.long.packet_type")
        assert any(wire.values(label, "up", "quic.token_length"))  # that of this Retry


def test_state_was_on_offer_and_is_seen_where_the_arm_asks_for_it(wire):
    assert NEW_TOKEN in wire.values("offered-http3-oqs", "down", "quic.frame_type")
    for label in ("offered-tls-oqs", "offered-http3-oqs"):
        assert NEW_SESSION_TICKET in wire.values(label, "down", "tls.handshake.type")
    assert PRE_SHARED_KEY in wire.values("resuming", "up", "tls.handshake.extension.type")


@pytest.mark.parametrize("label", GUESSING)
def test_a_client_does_not_remember_the_group_that_the_server_asked_for(wire, label):
    groups = wire.values(label, "up", "tls.handshake.extensions_key_share_group")
    assert (groups[0], groups[-1]) == (X25519, HYBRID)


@pytest.mark.parametrize("label", SERVING)
def test_a_server_knows_neither_the_address_nor_the_window_from_before(wire, label):
    """Over QUIC the chain is above the amplification limit; over TCP the SYN takes a round trip."""
    row, server = wire.row(label), Arm(**SERVING[label]).server
    assert float(row["handshake_ms"]) >= 2 * RTT_MS
    # Even if all of the handshake has widened the window, and it doubles with every round trip.
    window = (server.initial_window_bytes or TCP_WINDOW_BYTES) + 12_000
    rounds = math.ceil(math.log2(RESPONSE_BYTES / window + 1))
    assert float(row["total_ms"]) >= (2 + rounds) * RTT_MS


def test_the_kernel_keeps_no_round_trip_window_or_cookie(wire):
    settings = wire.run.record["host"]["tcp"]
    assert (settings["tcp_no_metrics_save"], settings["tcp_fastopen"]) == ("1", "0")


@pytest.mark.parametrize("label", UNANSWERED)
def test_a_first_flight_is_sent_again_when_the_timer_of_the_table_ends(silence, label):
    timer_ms = Arm(**UNANSWERED[label]).client.first_timer_ms
    first, *later = silence.values(label, "up", "ms")
    resent = [each - first for each in later if each - first > 100]
    assert bool(resent) == (timer_ms < SILENCE_MS)
    assert all(each > 0.8 * timer_ms for each in resent)


def test_a_browser_waits_as_long_as_chrome():
    assert Arm(protocol="quic-nginx", hello="browser").client.first_timer_ms == 300
