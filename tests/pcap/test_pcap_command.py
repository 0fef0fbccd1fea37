"""`pqshake pcap`: the files that it reads, and the results directory that it writes."""

import gzip
import os
import subprocess

import pytest

from pcap_sessions import exchange, handshake, tls_session
from pcap_wire import DOWN, SYN, UP, Tcp, in_order, write_pcap
from pqshake import software
from pqshake.common.errors import InputError
from pqshake.pcap import files, flows, read_capture, reader
from pqshake.pcap.keylog import LARGEST_KEYLOG_BYTES, read_keylog
from pqshake.pcap.table import tabulate
from pqshake.store import results
from runs import pqshake

EMPTY_PCAP = bytes.fromhex("d4c3b2a1 02000400 00000000 00000000 ffff0000 01000000")


@pytest.fixture(scope="module")
def sessions():
    return [tls_session() for _ in range(3)]


@pytest.fixture
def keylog(sessions, tmp_path):
    path = tmp_path / "mes clés.log"
    path.write_text("".join(session.keys for session in sessions))
    return path


@pytest.fixture
def frames(sessions):
    """Three connections, one after the other."""
    opened = (Tcp(40000 + number, start_ms=5000 * number) for number in range(len(sessions)))
    return in_order(*(exchange(handshake(f, s), s) for f, s in zip(opened, sessions, strict=True)))


def totals(capture):
    return [connection.times_ms.get("total_ms") for connection in capture.connections]


def test_a_capture_becomes_results_with_one_row_per_connection(frames, keylog, tmp_path):
    unanswered = Tcp(40009, start_ms=20_000)
    unanswered.segment(0, UP, SYN)
    capture = write_pcap(tmp_path / "-été [1].pcap", frames + unanswered.frames)
    done = pqshake("pcap", capture, "--keylog", keylog, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert "4 connections (3 ok, 1 timeout)" in done.stdout

    rows, run = list(results.read_rows(tmp_path / "out")), results.read_run(tmp_path / "out")
    assert [float(row["start_s"]) for row in rows] == [0, 5, 10, 20]
    assert [row["total_ms"] for row in rows] == ["66", "66", "66", ""]
    assert [row["negotiated_group"] for row in rows] == ["x25519", "x25519", "x25519", ""]
    # The attempt that showed nothing still counts against the cell that it belongs to.
    arm = {"protocol": "tls", "group": "x25519", "signature": "rsa2048", "auth": "server"}
    assert all(arm.items() <= row.items() for row in rows)
    assert (run["source"], run["design"]["arms"], run["warnings"]) == ("pcap", [arm], [])
    assert run["costs"][0]["key_share_bytes"] == 32
    assert "taken at the client" in run["notes"][0]
    written = "".join(path.read_text() for path in (tmp_path / "out").iterdir())
    assert keylog.read_text().split()[-1] not in written

    again = pqshake("pcap", capture, "--out", tmp_path / "out")
    assert (again.returncode, "already holds" in again.stderr) == (2, True)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"trial,total_ms\n1,66\n" * 9, "is not a capture"), (EMPTY_PCAP, "no handshake of a known")],
)
def test_a_file_without_connections_is_bad_input(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    done = pqshake("pcap", tmp_path / "file", "--out", tmp_path / "out")
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / "out").exists()


def test_raw_ip_is_counted_as_ethernet_and_equal_arms_are_kept_apart(frames, keylog, tmp_path):
    links = ("ethernet", "raw", "sll")
    captures = [read_capture(write_pcap(tmp_path / link, frames, link), keylog) for link in links]
    assert totals(captures[0]) == [66, 66, 66]
    assert captures[0].connections == captures[1].connections == captures[2].connections
    run, rows = tabulate(captures)
    assert [arm["capture"] for arm in run["design"]["arms"]] == list(links)
    assert [row["trial"] for row in rows] == list(range(1, 10))


def test_a_gzipped_pcapng_brings_its_own_secrets_and_two_interfaces_count_once(
    frames, keylog, tmp_path
):
    tools = software.ensure(["tshark"])
    one = write_pcap(tmp_path / "one", frames)
    other = write_pcap(tmp_path / "other", [(at_ms + 0.2, data) for at_ms, data in frames], "raw")
    merged, injected = tmp_path / "merged", tmp_path / "injected"
    subprocess.run([tools.tool("mergecap"), "-w", merged, one, other], check=True)
    inject = [tools.tool("editcap"), "--inject-secrets", f"tls,{keylog}", merged, injected]
    subprocess.run(inject, check=True)
    injected.write_bytes(gzip.compress(injected.read_bytes()))
    capture = read_capture(injected)
    assert totals(capture) == [66, 66, 66]
    assert capture.connections[0].counts["packets_up"] == 5


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_truncated_file_gives_the_connections_before_the_cut(frames, keylog, tmp_path, pack):
    path = write_pcap(tmp_path / "cut.pcap", frames)
    path.write_bytes(pack(path.read_bytes())[:-2000])
    capture = read_capture(path, keylog)
    assert totals(capture) == [66, 66, None]
    assert capture.connections[2].status == "timeout"
    [warning] = tabulate([capture])[0]["warnings"]
    assert (warning["check"], "truncated" in warning["message"]) == ("capture", True)


def test_packets_cut_by_the_snapshot_length_are_not_taken_for_timeouts(frames, tmp_path):
    capture = read_capture(write_pcap(tmp_path / "short.pcap", frames, snaplen=96))
    assert capture.connections == []
    assert ["snapshot length" in warning for warning in capture.warnings] == [True]


def test_a_trailer_is_not_taken_for_payload(frames, keylog, tmp_path):
    later = [(at_ms, packet + b"\xff" * 4 * (at_ms > 5000)) for at_ms, packet in frames]
    capture = read_capture(write_pcap(tmp_path / "c", later), keylog)
    assert totals(capture) == [66, 66, 66]
    assert capture.connections[0].counts == capture.connections[1].counts


def test_batches_give_the_same_connections(frames, keylog, tmp_path, monkeypatch):
    monkeypatch.setattr(flows, "_SWEEP_PACKETS", 1)
    monkeypatch.setattr(reader, "_BATCH_FLOWS", 2)
    assert totals(read_capture(write_pcap(tmp_path / "c", frames), keylog)) == [66, 66, 66]


def test_the_user_can_name_the_end_that_the_packets_do_not_show(sessions, keylog, tmp_path):
    flow, session = Tcp(40000), sessions[0]
    flow.open(ack_ms=20.9)
    for at_ms, up, flight in zip((21, 43, 44), (UP, DOWN, UP), session.flights, strict=False):
        flow.send(at_ms, up, flight)
    flow.send(44.5, UP, session.request)
    flow.send(66, DOWN, session.flights[3] + session.response)
    path = write_pcap(tmp_path / "c", flow.frames)
    unplaced = read_capture(path, keylog)
    assert totals(unplaced) == [None]
    assert any("are empty: total_ms, tcp_ms" in note for note in tabulate([unplaced])[0]["notes"])
    assert totals(read_capture(path, keylog, at="client")) == [66]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"# cl\xe9s de session\n{text}".encode("cp1252"),
        lambda text: text.replace(" ", " \t").replace("\n", "  \n\n ").encode(),
    ],
)
def test_a_key_log_is_read_however_it_was_saved(keylog, save):
    warnings = []
    plain = read_keylog(keylog, warnings)
    keylog.write_bytes(save(keylog.read_text()))
    assert (read_keylog(keylog, warnings), warnings, len(plain)) == (plain, [], 3)


def test_a_damaged_key_log_line_is_named(keylog):
    lines, warnings = keylog.read_text().splitlines(), []
    keylog.write_text("\n".join(lines)[:-10])
    assert len(read_keylog(keylog, warnings)) == 3
    assert [f"line {len(lines)}" in warning for warning in warnings] == [True]
    keylog.write_text("-----BEGIN PRIVATE KEY-----\n")
    with pytest.raises(InputError, match="is not a key log: line 1"):
        read_keylog(keylog, warnings)


def test_a_file_that_ends_in_zeros_is_cut_there(frames, keylog, tmp_path):
    path = write_pcap(tmp_path / "crashed.pcap", frames)
    os.truncate(path, 2_000_000_000)  # 125 million empty frames, in a sparse file
    capture = read_capture(path, keylog)
    assert totals(capture) == [66, 66, 66]
    assert [f"after {len(frames)} packets" in warning for warning in capture.warnings] == [True]


def test_files_past_the_limits_are_refused(keylog, tmp_path, monkeypatch):
    path = write_pcap(tmp_path / "huge.pcap", [])
    os.truncate(path, files.LARGEST_CAPTURE_BYTES + 1)
    with pytest.raises(InputError, match=r"limit of 10 GB.*editcap -c"):
        read_capture(path)
    monkeypatch.setattr(files, "LARGEST_UNPACKED_BYTES", 10_000)
    path.write_bytes(gzip.compress(EMPTY_PCAP + bytes(10_000)))
    with pytest.raises(InputError, match="unpack it with gunzip"):
        read_capture(path)
    os.truncate(keylog, LARGEST_KEYLOG_BYTES + 1)
    with pytest.raises(InputError, match="limit of 200 MB"):
        read_keylog(keylog, [])
