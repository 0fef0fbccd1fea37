"""TLS over TCP. Every case is one connection in a shared capture, because tshark starts slowly."""

import ssl
from collections import defaultdict
from dataclasses import replace

import pytest

from pcap_sessions import GET, exchange, handshake, http_response, identity, tls_session
from pcap_wire import ACK, DOWN, FIN, RST, SYN, UP, Tcp, in_order, write_pcap
from pqshake.pcap import notes, read_capture

CLEAN = {
    "tcp_ms": 20,
    "hello_ms": 1,
    "tls_ms": 23,
    "request_ms": 0.5,
    "response_ms": 21.5,
    "handshake_ms": 44,
    "total_ms": 66,
}
HANDSHAKE_ONLY = {name: CLEAN[name] for name in ("tcp_ms", "hello_ms", "tls_ms", "handshake_ms")}


def http2_frame(kind, flags, stream, body=b""):
    return len(body).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + body


class Cases:
    """Named connections, each with a client port of its own."""

    def __init__(self):
        self.flows, self.sessions, self.keys = {}, {}, ""

    def add(self, name, session=None, **options):
        options.setdefault("client_port", 40000 + len(self.flows))
        self.flows[name] = Tcp(**options)
        self.sessions[name] = session = session or tls_session()
        self.keys += session.keys
        return self.flows[name], session

    def clean(self, name, session=None, response_times=None, **options):
        flow, session = self.add(name, session, **options)
        return exchange(handshake(flow, session), session, response_times)

    def flights(self, name, session):
        """Send each flight of the handshake 10 ms after the one before, from 30 ms on."""
        flow, _ = self.add(name, session)
        flow.open()
        for number, flight in enumerate(session.flights):
            flow.send(30 + 10 * number, number % 2 == 0, flight)
        flow.send(100, UP, session.request)
        flow.send(120, DOWN, session.response)


def add_successes(cases):
    cases.clean("clean")
    cases.clean("ipv6", client="2001:db8::1", server="2001:db8::2")
    cases.clean("port of another protocol", server_port=22)
    cases.clean("same port, later", client_port=40000, start_ms=1000, isn=5)
    cases.clean("mutual", tls_session(mutual=True))
    cases.clean("large certificates", tls_session(mutual=True, padding=20_000))
    cases.clean("resumed", tls_session(resume=True))
    cases.clean("large response", tls_session(response=http_response(40_000)), {28: [70]})
    cases.clean("not http", tls_session(b"\x01ping", b"\x02pong"))
    preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + http2_frame(4, 0, 0)
    request = preface + http2_frame(1, 5, 1, b"\x82\x87\x84")
    head = http2_frame(4, 0, 0) + http2_frame(1, 4, 1, b"\x88")
    body = http2_frame(0, 0, 1, bytes(16_000)) + http2_frame(0, 1, 1, bytes(3000))
    cases.clean("http/2", tls_session(request, head + body, alpn="h2"), {13: [70]})
    cases.clean("http/2 unfinished", tls_session(request, head, alpn="h2"))
    cases.flights("retry", tls_session(retry=True))
    cases.flights("tls 1.2", tls_session(version=ssl.TLSVersion.TLSv1_2))

    unframed = b"HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\n" + bytes(20_000)
    flow, session = cases.add("response ends with the connection", tls_session(GET, unframed))
    handshake(flow, session).send(44.5, UP, session.request)
    flow.send(66, DOWN, session.flights[3] + session.response, {14: [70]})
    flow.send(80, DOWN, session.server_close)

    flow, session = cases.add("no request")
    handshake(flow, session).segment(45, UP, RST | ACK)
    session = tls_session()
    cases.clean("half the keys", replace(session, keys=session.keys.replace("SERVER_TRAFFIC", "X")))
    del cases.clean("no syn").frames[:3]


def add_losses(cases):
    cases.clean("lost syn", start_ms=1000).segment(-1000, UP, SYN)
    cases.clean("lost middle of response", None, {1: [300]})
    cases.clean("repeated response", None, {2: [66, 300]})
    flow, session = cases.add("lost server hello")
    flow.open()
    flow.send(21, UP, session.flights[0], {0: [21, 25]})
    flow.send(30, DOWN, session.flights[1], {0: [43]})
    flow.send(44, UP, session.flights[2], {0: [44, 60]})
    exchange(flow, session)


def add_failures(cases):
    flow, _ = cases.add("unanswered")
    for at_ms in (0, 1000, 3000):
        flow.segment(at_ms, UP, SYN)
    flow, _ = cases.add("refused")
    flow.segment(0, UP, SYN)
    flow.segment(20, DOWN, RST | ACK)
    for name, up, flags in (("given up", UP, FIN), ("reset", DOWN, RST), ("stalled", UP, 0)):
        flow, session = cases.add(name)
        flow.open()
        flow.send(21, UP, session.flights[0])
        flow.segment(5000, up, flags | ACK)
    handshake(*cases.add("untrusted", tls_session(trusted=False)))
    cases.clean("http error", tls_session(response=http_response(10, "400 Bad Request")))
    cases.clean("response cut short", tls_session(response=http_response(4000)[:2000]))
    cases.clean("capture missed the response", None, {1: []})


def add_strangers(cases):
    flow, _ = cases.add("plain http", server_port=80)
    flow.open()
    flow.send(21, UP, GET)
    cases.add("scan", server_port=23)[0].segment(0, UP, SYN)
    flow, session = cases.add("capture missed the handshake")
    flow.open()
    flow.send(21, UP, session.flights[0])
    flow.send(43, DOWN, session.flights[1], {0: []})
    flow.segment(43.1, UP, ACK)


def add_other_places(cases):
    for name, client, server, ack_ms in (
        ("at the server", "10.0.1.1", "10.0.1.2", 0.01),
        ("on the way", "10.0.2.1", "10.0.2.2", 10),
    ):
        flow, session = cases.add(name, client=client, server=server)
        flow.open(ack_ms, 20)
        flow.send(21, UP, session.flights[0])
        flow.send(22 + ack_ms, DOWN, session.flights[1])
        flow.send(44, UP, session.flights[2])
        exchange(flow, session)


@pytest.fixture(scope="module")
def cases():
    cases = Cases()
    for add in (add_successes, add_losses, add_failures, add_strangers, add_other_places):
        add(cases)
    return cases


@pytest.fixture(scope="module")
def captures(cases, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    (folder / "keys").write_text(cases.keys)
    path = write_pcap(folder / "all.pcap", in_order(*cases.flows.values()))
    return read_capture(path, folder / "keys"), read_capture(path)


def by_name(cases, capture):
    by_port = defaultdict(list)
    for connection in capture.connections:
        by_port[connection.client_port].append(connection)
    ports = {name: by_port[flow.client_port] for name, flow in cases.flows.items()}
    return {name: found.pop(0) for name, found in ports.items() if found}


@pytest.fixture(scope="module")
def keyed(cases, captures):
    return by_name(cases, captures[0])


@pytest.fixture(scope="module")
def keyless(cases, captures):
    return by_name(cases, captures[1])


@pytest.mark.parametrize(
    "name",
    [
        *("clean", "ipv6", "port of another protocol", "same port, later", "not http"),
        *("mutual", "large certificates", "resumed", "repeated response", "lost server hello"),
    ],
)
def test_the_layers_end_at_the_packets_that_define_them(keyed, keyless, name):
    assert (keyed[name].status, keyed[name].captured_at) == ("ok", "client")
    assert keyed[name].times_ms == CLEAN
    assert keyless[name].times_ms == HANDSHAKE_ONLY
    assert notes.TLS_WITHOUT_KEYS in keyless[name].notes


@pytest.mark.parametrize(
    ("name", "total_ms"),
    [
        ("large response", 70),
        ("http/2", 70),
        ("response ends with the connection", 70),
        ("lost middle of response", 300),
        ("lost syn", 1066),
    ],
)
def test_the_total_runs_from_the_first_syn_until_the_whole_response_is_there(keyed, name, total_ms):
    assert keyed[name].times_ms["total_ms"] == total_ms


def test_the_sizes_are_those_of_the_messages(cases, keyed):
    found = keyed["clean"].handshake
    assert (found.group, found.signature, found.auth) == ("x25519", "rsa2048", "server")
    assert (found.key_share_bytes, found.server_key_share_bytes) == (32, 32)
    assert found.hello_bytes == len(cases.sessions["clean"].flights[0]) - 5
    assert found.signature_bytes == 256
    assert found.certificate_bytes == len(identity(0)[1]) + 13


def test_a_certificate_may_span_records(keyed):
    connection = keyed["large certificates"]
    assert connection.handshake.certificate_bytes == len(identity(20_000)[1]) + 13
    assert notes.LARGE_CLIENT_FLIGHT in connection.notes


def test_packets_count_until_the_response_is_complete(cases, keyed, keyless):
    sizes = {UP: [], DOWN: []}
    for time_ms, packet in cases.flows["clean"].frames:
        if time_ms <= 66:
            sizes[packet[15] == 1].append(len(packet) + 14)
    counts = keyed["clean"].counts
    assert (counts["packets_up"], counts["bytes_up"]) == (5, sum(sizes[UP]))
    assert (counts["packets_down"], counts["bytes_down"]) == (len(sizes[DOWN]), sum(sizes[DOWN]))
    assert keyed["lost server hello"].counts["packets_up"] == 7
    assert keyless["clean"].counts == {"handshake_bytes": counts["handshake_bytes"]}


def test_without_keys_the_clear_facts_remain(keyless):
    found = keyless["mutual"].handshake
    assert (found.group, found.auth, found.key_share_bytes) == ("x25519", "mutual", 32)
    assert (found.signature, found.certificate_bytes) == ("", None)
    assert keyless["resumed"].handshake.resumed


def test_a_hello_retry_is_recorded_and_timed_from_the_first_hello(keyed, keyless):
    for connection in (keyed["retry"], keyless["retry"]):
        found = connection.handshake
        assert found.hello_retry
        assert found.offered_group not in ("", found.group)
        assert (found.group, found.key_share_bytes) == ("secp521r1", 133)
        assert (connection.times_ms["tls_ms"], connection.times_ms["handshake_ms"]) == (40, 70)
    assert not keyed["clean"].handshake.hello_retry


def test_a_tls_1_2_client_finishes_at_the_servers_finished(keyed, keyless):
    assert keyed["tls 1.2"].times_ms["total_ms"] == 120
    for connection in (keyed["tls 1.2"], keyless["tls 1.2"]):
        assert connection.times_ms["handshake_ms"] == 60
        assert (connection.handshake.tls_1_3, connection.handshake.group) == (False, "x25519")
    assert "total_ms" not in keyless["tls 1.2"].times_ms


@pytest.mark.parametrize("name", ["no request", "half the keys"])
def test_a_connection_without_a_readable_exchange_has_no_total(keyed, name):
    assert (keyed[name].status, keyed[name].times_ms) == ("ok", HANDSHAKE_ONLY)


def test_a_connection_whose_syn_was_missed_has_no_totals(keyed):
    assert keyed["no syn"].times_ms == {"tls_ms": 23, "request_ms": 0.5, "response_ms": 21.5}


@pytest.mark.parametrize(
    ("name", "status", "error", "reached"),
    [
        ("unanswered", "timeout", "nothing more was captured before the SYN-ACK", 0),
        ("stalled", "timeout", "nothing more was captured during the handshake", 2),
        ("given up", "timeout", "the client gave up during the handshake", 2),
        ("response cut short", "timeout", "the client gave up before the response", 5),
        ("http/2 unfinished", "timeout", "the client gave up before the response", 5),
        ("refused", "failed", "the server refused the connection", 0),
        ("reset", "failed", "the server reset the connection during the handshake", 0),
        ("untrusted", "failed", "the client sent the alert unknown_ca", 0),
        ("http error", "failed", "the server answered HTTP 400", 0),
    ],
)
def test_unfinished_connections_stay_with_the_times_that_they_reached(
    keyed, name, status, error, reached
):
    assert keyed[name].status == status
    assert keyed[name].error.startswith(error)
    assert keyed[name].times_ms == {
        column: CLEAN[column]
        for column in ("tcp_ms", "hello_ms", "tls_ms", "handshake_ms", "request_ms")[:reached]
    }


def test_an_encrypted_alert_is_not_taken_for_finished(keyless):
    assert (keyless["untrusted"].status, keyless["untrusted"].times_ms) == ("failed", {})


def test_a_gap_in_the_capture_is_not_taken_for_a_timeout(keyed, captures):
    connection = keyed["capture missed the response"]
    assert (connection.status, "total_ms" in connection.times_ms) == ("ok", False)
    assert "capture missed the handshake" not in keyed
    assert ["missed packets" in warning for warning in captures[0].warnings] == [True]


def test_other_protocols_have_no_row(cases, keyed, captures):
    assert cases.flows.keys() - keyed.keys() == {
        "plain http",
        "scan",
        "capture missed the handshake",
    }
    assert captures[0].left_out == {"connections of other protocols": 2}


@pytest.mark.parametrize(("name", "end"), [("at the server", "server"), ("on the way", "unknown")])
def test_away_from_the_client_only_times_between_its_own_packets_are_given(keyed, name, end):
    assert keyed[name].captured_at == end
    assert keyed[name].times_ms == {"handshake_ms": 44, "tls_ms": 23, "request_ms": 0.5}
    assert set(keyed[name].withheld) == {"tcp_ms", "hello_ms", "response_ms", "total_ms"}
