"""TLS over TCP in the client's direction only, as a one-way filter or an asymmetric route gives.

The client's packets show when it finished. They cannot show why it did not, so a connection that
stops after the server has answered gets no row.
"""

from pqshake.pcap import finished, headers, notes
from pqshake.pcap.dissect import Unit
from pqshake.pcap.handshake import read_handshake
from pqshake.pcap.records import CHANGE_CIPHER, DATA, HANDSHAKE
from pqshake.pcap.tls import TlsConversation

_HELLO_LENGTH, _HELLO_START = slice(6, 9), 9
_SMALLEST_FINISHED_FLIGHT = 6 + 5 + 16 + 16  # of TLS 1.2: a ChangeCipherSpec and a Finished


def _is_hello(record: Unit) -> bool:
    length = int.from_bytes(record.data[_HELLO_LENGTH])
    return headers.opens_tls(record.data) and _HELLO_START + length == len(record.data)


class ClientOnlyConversation(TlsConversation):
    """It concludes from the client's records, and from how much the client acknowledged."""

    def conclude(self) -> None:
        seen, tcp = self.seen, self.tcp
        seen.handshake = read_handshake(self.records)
        seen.notes.append(notes.ONLY_CLIENT_CAPTURED)
        if (tcp.received and (self._tls_1_2() or self._tls_1_3())) or self.fail_on_alert():
            return
        if not tcp.received and (tcp.repeated or tcp.closed):
            seen.missing = ""  # its own packets show that it waited in vain
            tcp.explain_stop("during the handshake")
        else:
            seen.leave_out(notes.NO_SERVER_PACKETS)

    def _tls_1_2(self) -> bool:
        """The client's Finished is the handshake record after its ChangeCipherSpec."""
        sent, received = self.records, self.tcp.received
        kinds = [record.data[0] for record in sent]
        after = kinds.index(CHANGE_CIPHER) + 1 if CHANGE_CIPHER in kinds else len(sent)
        if kinds[after : after + 1] != [HANDSHAKE] or _is_hello(sent[after]):
            return False
        found, last = self.seen.handshake, sent[after]
        # With no key exchange to send it has resumed, and then its Finished is the later one.
        resumed = sent[after - 2].time_ns < received[0][0]
        before = max((size for at_ns, size in received if at_ns <= last.time_ns), default=0)
        if not resumed and received[-1][1] - before < _SMALLEST_FINISHED_FLIGHT:
            return False
        found.tls_1_3, found.resumed, found.key_share_bytes = False, resumed, None
        found.auth = found.auth or "server"
        self.seen.reach("handshake", last if resumed else None)
        return True

    def _tls_1_3(self) -> bool:
        found, received = self.seen.handshake, self.tcp.received
        later = [record for record in self.records[1:] if record.time_ns >= received[0][0]]
        encrypted = [record for record in later if record.data[0] == DATA]
        # TLS 1.2 may send data right behind its Finished, before the server's has come.
        if not encrypted or any(r.data[0] == HANDSHAKE and not _is_hello(r) for r in later):
            return False
        if len(encrypted[0].data) == finished.ENCRYPTED_ALERT_BYTES:
            self.seen.stop("failed", "the client sent an alert in place of Finished", encrypted[0])
            return True
        if not (last := finished.in_records(encrypted, found, received[-1][0])):
            return False
        self.seen.reach("handshake", last)
        found.tls_1_3, found.hello_retry = True, sum(map(_is_hello, self.records)) > 1
        # What is known of the rest is what the server had no choice about.
        found.resumed = None if found.offered_resumption else False
        if len(found.last_offered_groups) == 1 and not found.hello_retry:
            found.group = found.last_offered_groups[0]
        else:
            found.key_share_bytes = None
        return True
