"""A run's capture stays one valid file, whatever interrupts it."""

import resource
import signal
import struct
import subprocess
from contextlib import contextmanager

import pytest

from pcap_sessions import exchange, handshake, tls_session
from pcap_wire import Tcp
from pqshake import software
from pqshake.pcap import read_capture
from pqshake.pcap.table import tabulate
from pqshake.store.capture import Draft, Label, trials_in


def block(kind, body):
    body += bytes(-len(body) % 4)
    return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)


def write_draft(folder, labels, first_port):
    """What the link and a client leave behind: one TLS connection for each label."""
    draft, keys = Draft.within(folder), ""
    blocks = [
        block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1)),
        block(1, struct.pack("<HHI", 101, 0, 0)),
    ]
    for port, label in enumerate(labels, first_port):
        session = tls_session()
        keys += session.keys
        flow = exchange(handshake(Tcp(port, start_ms=1000 * port), session), session)
        for number, (at_ms, packet) in enumerate(flow.frames):
            comment = (str(label).split()[0] if number else str(label)).encode()
            stamp = divmod(round(at_ms * 1000), 2**32)
            body = struct.pack("<5I", 0, *stamp, len(packet), len(packet)) + packet
            body += bytes(-len(body) % 4) + struct.pack("<HH", 1, len(comment)) + comment
            blocks.append(block(6, body))
    draft.packets.write_bytes(b"".join(blocks))
    draft.keys.write_text(keys)
    return draft


def samples(*trials):
    return [Label(trial, "sample", "run", "first") for trial in trials]


@contextmanager
def room_for(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.fixture
def files(tmp_path):
    capture, keys = tmp_path / "capture.pcapng", tmp_path / "capture.keys"
    write_draft(tmp_path, samples(1, 2), 100).append_to(capture, keys)
    return capture, keys


def test_a_full_disk_leaves_the_capture_as_it_was_and_the_draft_for_later(files, tmp_path):
    capture, keys = files
    before, draft = capture.read_bytes(), write_draft(tmp_path, samples(3, 4), 200)
    with room_for(len(before) + 9000), pytest.raises(OSError, match="too large"):
        draft.append_to(capture, keys)
    assert capture.read_bytes() == before
    draft.append_to(capture, keys)

    copy = tmp_path / "copy.pcapng"
    subprocess.run([software.ensure(["tshark"]).tool("editcap"), capture, copy], check=True)
    read = read_capture(copy)
    assert read.warnings == []
    assert [(each.label.trial, each.times_ms["total_ms"]) for each in read.connections] == [
        (trial, 66) for trial in (1, 2, 3, 4)
    ]
    assert trials_in(capture) == {1, 2, 3, 4}


@pytest.mark.parametrize("share", [0.01, 0.3, 0.99, 1])
def test_a_kill_while_appending_neither_tears_nor_doubles_anything(files, tmp_path, share):
    draft = write_draft(tmp_path, samples(3, 4), 200)
    drafted, before = [path.read_bytes() for path in draft], [path.stat().st_size for path in files]
    draft.append_to(*files)
    whole = [path.read_bytes() for path in files]
    for path, data in zip(draft, drafted, strict=True):
        path.write_bytes(data)
    for path, data, start in zip(files, whole, before, strict=True):
        path.write_bytes(data[: start + round(share * (len(data) - start))])
    draft.append_to(*files)
    assert [path.read_bytes() for path in files] == whole


def test_warm_ups_and_attempts_that_were_made_again_are_no_samples(tmp_path):
    hostile = {"label": "=1+1 é 5%20" + "x" * 500, "status": "failed"}
    labels = [
        Label(9, "warmup", "a", "0"),
        Label(1, "sample", "a", "stalled"),
        Label(1, "sample", "a", "again", network={"loss": "3%"}),
        Label(1, "sample", "b", "other", hostile, {"loss": "3%"}),
        Label(2, "pattern", "a", "0"),
    ]
    assert [Label.parse(str(label)) for label in labels] == labels
    write_draft(tmp_path, labels, 100).append_to(tmp_path / "c")
    run, rows = tabulate([read_capture(tmp_path / "c")])
    assert [(row["client_port"], row["role"], row["loss"], row["status"]) for row in rows] == [
        (102, "sample", "3%", "ok"),
        (103, "sample", "3%", "ok"),
        (104, "pattern", "", "ok"),
    ]
    assert rows[1]["label"] == "'" + hostile["label"]
    assert sum("have no row (1)" in note for note in run["notes"]) == 2
