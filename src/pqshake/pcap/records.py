"""A TLS session's records, over TCP or inside OpenVPN's control channel."""

from collections.abc import Mapping, Sequence

from pqshake.pcap.dissect import Unit
from pqshake.pcap.handshake import FINISHED, Handshake, alert_sentence
from pqshake.pcap.keylog import Secrets
from pqshake.pcap.observation import Mark, Observation
from pqshake.pcap.streams import Stream

CHANGE_CIPHER, ALERT, HANDSHAKE, DATA = 20, 21, 22, 23
_HEADER = 5
_LARGEST = _HEADER + 2**14 + 2048
_CLIENT_RANDOM = slice(11, 43)
_FATAL = 2

# In TLS 1.3 an encrypted record is this much longer than its content: header, type and tag.
_SEALED = _HEADER + 1 + 16
SEALED_ALERT = _SEALED + 2
_SEALED_END_OF_EARLY_DATA = _SEALED + 4
_SEALED_EMPTY_CERTIFICATE = _SEALED + 8
_SEALED_FINISHED = {0x1301: _SEALED + 36, 0x1302: _SEALED + 52, 0x1303: _SEALED + 36}


def split_records(streams: Mapping[bool, Stream]) -> list[Unit]:
    """Return both directions' whole records, in the order in which they could be read."""
    records = []
    for up in (True, False):
        for offset, data in streams[up].units(_HEADER):
            if not CHANGE_CIPHER <= data[0] <= DATA or len(data) > _LARGEST:
                break
            records.append(Unit(up, streams[up].readable_ns(offset + len(data)), data))
    return sorted(records, key=lambda record: record.time_ns)


def worth_dissecting(records: Sequence[Unit], secrets: Secrets) -> tuple[list[Unit], bytes]:
    """Return the records that tshark can say something about, and their secrets."""
    hello = next((record for record in records if record.up), None)
    lines = secrets.get(hello.data[_CLIENT_RANDOM], b"") if hello else b""
    if not lines:
        return [record for record in records if record.data[0] in (ALERT, HANDSHAKE)], lines
    if b"CLIENT_RANDOM" in lines:  # TLS 1.2, where ChangeCipherSpec still has a meaning
        return list(records), lines
    return [record for record in records if record.data[0] != CHANGE_CIPHER], lines


def content_type(record: Unit) -> int | None:
    """Return what a TLS 1.3 record holds, or None if it could not be decrypted."""
    if record.data[0] != DATA:
        return record.data[0]
    return next(iter(record.numbers("tls.record.content_type")), None)


def client_finished(records: Sequence[Unit], found: Handshake) -> Unit | None:
    """Find the client's Finished in TLS 1.3. Without keys its length and place give it away."""
    for record in records:
        if record.up and FINISHED in record.numbers("tls.handshake.type"):
            return record
    sealed = sealed_by_client(records)
    if found.cipher_suite not in _SEALED_FINISHED or any(map(content_type, sealed)):
        return None
    sizes = [len(record.data) for record in sealed]
    finished = _SEALED_FINISHED[found.cipher_suite]
    for shape in ([finished], [_SEALED_EMPTY_CERTIFICATE, finished]):
        if sizes[: len(shape)] == shape:
            found.auth = "server"
            return sealed[len(shape) - 1]
    # Before it come a Certificate and a CertificateVerify, which may take several records each.
    for place, size in enumerate(sizes):
        if size == finished and place >= 2:
            found.auth = "mutual"
            return sealed[place]
        if sum(before < _SEALED + 2**14 for before in sizes[: place + 1]) > 2:
            break
    return None


def sealed_by_client(records: Sequence[Unit]) -> list[Unit]:
    """Return the client's encrypted records that answer the server's, so none of early data."""
    answered = next((at for at, r in enumerate(records) if not r.up and r.data[0] == DATA), None)
    sealed = [r for r in records[answered or len(records) :] if r.up and r.data[0] == DATA]
    return sealed[1:] if sealed and len(sealed[0].data) == _SEALED_END_OF_EARLY_DATA else sealed


def fail_on_alert(records: Sequence[Unit], seen: Observation) -> bool:
    """Stop a connection at its first fatal alert. Return whether there was one."""
    sealed = sealed_by_client(records)
    for record in records:
        if _FATAL in record.numbers("tls.alert_message.level"):
            code = record.numbers("tls.alert_message.desc")[0]
            seen.stop("failed", alert_sentence(record.up, code, seen.handshake), mark(record))
            return True
    if seen.handshake.tls_1_3 and sealed and len(sealed[0].data) == SEALED_ALERT:
        seen.stop("failed", "the client sent an alert in place of Finished", mark(sealed[0]))
        return True
    return False


def mark(unit: Unit) -> Mark:
    """Return when a unit passed."""
    return Mark(unit.time_ns, unit.up)
