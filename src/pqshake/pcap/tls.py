"""TLS over TCP: the five layers of a connection's first exchange."""

from collections.abc import Sequence
from http import HTTPStatus

from pqshake.pcap import notes
from pqshake.pcap.dissect import Unit
from pqshake.pcap.finished import ENCRYPTED_ALERT_BYTES
from pqshake.pcap.handshake import read_handshake
from pqshake.pcap.observation import Mark, Observation
from pqshake.pcap.records import CHANGE_CIPHER, DATA, HANDSHAKE, RecordConversation, content_type
from pqshake.pcap.tcp import Tcp

_HTTP2_DATA, _HTTP2_HEADERS, _HTTP2_RESET, _HTTP2_END_STREAM = 0, 1, 3, 1
_INTERIM_STATUSES = (100, 102, 103)
_CLOSE_NOTIFY = 0
_USUAL_FIRST_WINDOW = 14_600


class TlsConversation(RecordConversation):
    """One TCP connection with a ClientHello."""

    def __init__(self, connection: Tcp, seen: Observation) -> None:
        super().__init__(connection.streams, seen)
        self.tcp = connection
        sent = connection.streams[True]
        # The client's write is over when its first byte leaves, however long the rest queues.
        seen.reach("hello", Mark(sent.readable_ns(sent.start + 1), True))
        if "start" not in seen.marks:
            seen.notes.append(notes.NO_SYN)

    def conclude(self) -> None:
        seen = self.seen
        seen.handshake = read_handshake(self.records)
        if finished := self._finished() if seen.handshake.tls_1_3 else self._finished_tls_1_2():
            seen.reach("handshake", finished)
            self._exchange(finished)
        elif self.fail_on_alert():
            return
        elif self._finished_unseen():
            seen.notes.append(notes.FINISHED_UNSEEN)
        else:
            self.tcp.explain_stop("during the handshake")

    def _finished(self) -> Unit | None:
        finished = self.client_finished()
        if finished is not None and self.seen.handshake.auth == "mutual":
            size = sum(len(r.data) for r in self.encrypted if r.time_ns <= finished.time_ns)
            if size > _USUAL_FIRST_WINDOW:
                self.seen.notes.append(notes.LARGE_CLIENT_FLIGHT)
        return finished

    def _finished_tls_1_2(self) -> Unit | None:
        """Return the later of the two Finished, each of which follows a ChangeCipherSpec."""
        switched, finished = set(), set()
        for record in self.records:
            if record.data[0] == CHANGE_CIPHER:
                switched.add(record.up)
            elif record.data[0] == HANDSHAKE and record.up in switched:
                finished.add(record.up)
                if len(finished) == 2 and self.seen.handshake.tls_1_3 is False:
                    self.seen.handshake.resumed = record.up
                    self.seen.handshake.auth = self.seen.handshake.auth or "server"
                    return record
        return None

    def _finished_unseen(self) -> bool:
        """Whether the server answered client records among which no Finished could be told."""
        if not (self.seen.handshake.tls_1_3 and self.encrypted) or content_type(self.encrypted[0]):
            return False
        return self.last_reply_ns() > self.encrypted[0].time_ns

    def _exchange(self, finished: Unit) -> None:
        seen = self.seen
        later = set(self.records[self.records.index(finished) + 1 :])
        if seen.handshake.resumed:  # with no certificate to send, the rest is early data
            later |= {record for record in self.records if record.up and record is not finished}
        data = [record for record in self.records if self._may_hold_data(record, record in later)]
        sent = [record for record in data if record.up]
        is_readable = all(map(self._is_decrypted, sent[:1] + [r for r in data if not r.up][:1]))
        if sent and is_readable and (last := self._response(data, sent)):
            seen.finish("response", last)
        elif seen.status != "ok" or self.fail_on_alert():
            return
        elif not sent:
            seen.finish("handshake", finished)
            seen.notes.append(notes.NO_REQUEST)
            if not self.has_keys:
                seen.notes.append(notes.HANDSHAKE_WITHOUT_KEYS)
        elif not is_readable:
            seen.notes.append(notes.TLS_WITHOUT_KEYS)
        elif self._awaits_response(sent):
            self.tcp.explain_stop("before the response was complete")
        else:
            seen.notes.append(notes.NO_RESPONSE)

    def _awaits_response(self, sent: Sequence[Unit]) -> bool:
        """Only HTTP is known to owe one. Other protocols may write unanswered, or stay open."""
        is_http = any({"http.request", "http2.type"} & record.fields.keys() for record in sent)
        if is_http and "request" in self.seen.marks:
            return True
        tcp = self.tcp
        is_unacknowledged = tcp.repeated and tcp.acknowledged[True] < len(tcp.streams[True].data)
        was_reset = bool(tcp.reset and tcp.closed and not tcp.closed.up)
        return is_unacknowledged or was_reset or self._lacks_part_of_a_record()

    def _lacks_part_of_a_record(self) -> bool:
        received = self.tcp.streams[False]
        whole = received.start + sum(len(record.data) for record in self.records if not record.up)
        return received.has_gap or whole < len(received.data)

    def _may_hold_data(self, record: Unit, not_handshake: bool) -> bool:
        if not self.seen.handshake.tls_1_3:
            return record.data[0] == DATA
        if (known := content_type(record)) is not None:
            return known == DATA
        return not_handshake and len(record.data) != ENCRYPTED_ALERT_BYTES

    def _is_decrypted(self, record: Unit) -> bool:
        if self.seen.handshake.tls_1_3:
            return content_type(record) is not None
        return self.has_keys

    def _response(self, data: Sequence[Unit], sent: Sequence[Unit]) -> Unit | None:
        """Mark the first request, and return the record that ends its response."""
        if any("http2.type" in record.fields for record in sent):
            return self._http2_response(data)
        request = next((record for record in sent if "http.request" in record.fields), sent[0])
        self.seen.reach("request", request)
        after = data[data.index(request) + 1 :]
        http = "http.request" in request.fields
        for record in after if http else ():
            for status in record.numbers("http.response.code"):
                if status not in _INTERIM_STATUSES:
                    return None if self._fail_on_status(status, record) else record
        return self._unframed_response(after, http)

    def _fail_on_status(self, status: int, record: Unit) -> bool:
        """nginx refuses a client certificate with an HTTP error, which must not pass for speed."""
        if status >= HTTPStatus.BAD_REQUEST:
            self.seen.stop("failed", f"the server answered HTTP {status}", record)
        return self.seen.status == "failed"

    def _unframed_response(self, after: Sequence[Unit], http: bool) -> Unit | None:
        """Find the end of a response that does not give its length, by what follows it."""
        last = None
        for record in after:
            if not record.up:
                last = record
            elif last is not None and not http:
                return last
        closer = self._orderly_closer()
        if closer is None or self._lacks_part_of_a_record():
            return None
        return None if http and closer.up else last  # an HTTP client that closes has given up

    def _orderly_closer(self) -> Mark | Unit | None:
        """Return the first close_notify or FIN, unless a reset came before."""
        closed = self.tcp.closed
        for record in self.records:
            if closed is not None and closed.time_ns < record.time_ns:
                break
            if record.numbers("tls.alert_message.desc") == [_CLOSE_NOTIFY]:
                return record
        return None if self.tcp.reset else closed

    def _http2_response(self, data: Sequence[Unit]) -> Unit | None:
        request = None
        for record in data:
            statuses = iter(record.numbers("http2.headers.status"))
            columns = (record.numbers(f"http2.{name}") for name in ("type", "flags", "streamid"))
            for kind, flags, stream in zip(*columns, strict=False):
                if record.up and request is None and kind == _HTTP2_HEADERS:
                    request = stream
                    self.seen.reach("request", record)
                status = next(statuses, 0) if kind == _HTTP2_HEADERS else 0
                if record.up or stream != request:
                    continue
                if self._fail_on_status(status, record):
                    return None
                if kind == _HTTP2_RESET:
                    self.seen.stop("failed", "the server reset the request's stream", record)
                    return None
                if kind in (_HTTP2_DATA, _HTTP2_HEADERS) and flags & _HTTP2_END_STREAM:
                    return record
        return None
