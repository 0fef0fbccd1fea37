"""A TLS session's records, over TCP or inside OpenVPN's control channel."""

from collections.abc import Mapping, Sequence

from pqshake.pcap import finished
from pqshake.pcap.dissect import Unit
from pqshake.pcap.finished import ENCRYPTED_ALERT_BYTES
from pqshake.pcap.handshake import FINISHED, alert_sentence
from pqshake.pcap.keylog import Secrets
from pqshake.pcap.observation import Observation
from pqshake.pcap.streams import Stream

CHANGE_CIPHER, ALERT, HANDSHAKE, DATA = 20, 21, 22, 23
_HEADER = 5
_LARGEST = _HEADER + 2**14 + 2048
_CLIENT_RANDOM = slice(11, 43)
_FATAL = 2


def content_type(record: Unit) -> int | None:
    """Return what a TLS 1.3 record holds, or None if it could not be decrypted."""
    if record.data[0] != DATA:
        return record.data[0]
    return next(iter(record.numbers("tls.record.content_type")), None)


class RecordConversation:
    """Both directions' whole records, in the order in which they could be read."""

    quic = False

    def __init__(self, streams: Mapping[bool, Stream], seen: Observation) -> None:
        self.seen = seen
        self.has_keys = False
        self.records = records = list[Unit]()
        for up in (True, False):
            for offset, data in streams[up].units(_HEADER):
                if not CHANGE_CIPHER <= data[0] <= DATA or len(data) > _LARGEST:
                    break
                records.append(Unit(up, streams[up].readable_ns(offset + len(data)), data))
        records.sort(key=lambda record: record.time_ns)
        # The client's encrypted records that answer the server's, so none of early data.
        answered = next((at for at, r in enumerate(records) if not r.up and r.data[0] == DATA), 0)
        later = records[answered:] if answered else []
        self.encrypted = [record for record in later if record.up and record.data[0] == DATA]

    def to_dissect(self, secrets: Secrets) -> tuple[Sequence[Unit], bytes]:
        hello = next((record for record in self.records if record.up), None)
        lines = secrets.get(hello.data[_CLIENT_RANDOM], b"") if hello else b""
        self.has_keys = bool(lines)
        if not lines:
            return [record for record in self.records if record.data[0] in (ALERT, HANDSHAKE)], b""
        if b"CLIENT_RANDOM" in lines:  # TLS 1.2, where ChangeCipherSpec still has a meaning
            return self.records, lines
        return [record for record in self.records if record.data[0] != CHANGE_CIPHER], lines

    def client_finished(self) -> Unit | None:
        """Find the client's Finished in TLS 1.3. Without keys its length and place give it away."""
        for record in self.records:
            if record.up and FINISHED in record.numbers("tls.handshake.type"):
                return record
        if any(map(content_type, self.encrypted)):
            return None
        return finished.in_records(self.encrypted, self.seen.handshake, self.last_reply_ns())

    def last_reply_ns(self) -> int:
        """Return when the server last sent something that is too long for an alert."""
        replies = (r for r in self.records if not r.up and len(r.data) > ENCRYPTED_ALERT_BYTES)
        return max((record.time_ns for record in replies), default=0)

    def fail_on_alert(self) -> bool:
        """Stop the connection at its first fatal alert. Return whether there was one."""
        seen, encrypted = self.seen, self.encrypted
        for record in self.records:
            if _FATAL in record.numbers("tls.alert_message.level"):
                code = record.numbers("tls.alert_message.desc")[0]
                seen.stop("failed", alert_sentence(record.up, code, seen.handshake), record)
                return True
        if seen.handshake.tls_1_3 and encrypted and len(encrypted[0].data) == ENCRYPTED_ALERT_BYTES:
            seen.stop("failed", "the client sent an alert in place of Finished", encrypted[0])
            return True
        return False
