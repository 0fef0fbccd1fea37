"""nginx's configuration. Every value in it is ours: a listed name, a number or a private path.

The user's own directives are in a file of their own, which a server block includes.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pqshake.drivers.tls.listeners import Listener, listen_address
from pqshake.model import har, programs, stacks
from pqshake.testbed.hosts import Host

# By nginx's own status codes. The client puts the page's text in the trial's `error`.
ERROR_PAGES = {
    495: "the client's certificate was refused",
    496: "the client sent no certificate",
}

_TIMEOUTS = (
    *("client_header_timeout", "keepalive_timeout", "send_timeout"),
    *("proxy_connect_timeout", "proxy_send_timeout", "proxy_read_timeout"),
)
_BACKLOG = 4096
_TCP_OPTIONS, _UDP_OPTIONS = f"ssl backlog={_BACKLOG}", "quic rcvbuf=32m"
# nginx sends no more of a response than this ahead of the acknowledgements; its default is 64k.
# Slow start cannot reach it within the largest response, and 8m would lengthen the handshake.
_STREAM_BUFFER = "http3_stream_buffer_size 7m;"


@dataclass(frozen=True)
class NginxConfig:
    """What all the nginx processes of one driver have in common."""

    folder: Path  # holds `www`, with one file for each response size, and `ticket.key`
    timeout_s: int
    connections: int
    quic: bool = False
    http2: bool = False

    def server(self, host: Host, ports: Mapping[Listener, int], backend: str | None) -> str:
        """Return the configuration of a server, which is a proxy if there is a `backend`."""
        lines = [
            "ssl_protocols TLSv1.3;",
            "ssl_session_cache off;",
            "ssl_session_timeout 7d;",
            f"ssl_session_ticket_key {self.folder}/ticket.key;",
            *([_STREAM_BUFFER] if self.quic else []),
            *(["http2 on;"] if self.http2 else []),
            *(f"error_page {status} /errors/{status};" for status in ERROR_PAGES),
        ]
        if backend:
            lines += [
                f"upstream backend {{ server {backend} max_fails=0; keepalive 1024; }}",
                "proxy_http_version 1.1;",
                'proxy_set_header Connection "";',
                "proxy_max_temp_file_size 0;",
            ]
        for listener, port in ports.items():
            lines += ["server {", *self._listener(listener, listen_address(host, port))]
            if backend:
                lines += ["location / { proxy_pass http://backend; }", "location /errors/ { }"]
            lines.append("}")
        return self._whole(lines, len(ports))

    def backend(self, host: Host, port: int) -> str:
        """Return the configuration of the plain HTTP server behind the proxies."""
        return self._whole(
            [f"server {{ listen {listen_address(host, port)} backlog={_BACKLOG}; }}"], 1
        )

    def _listener(self, listener: Listener, address: str) -> list[str]:
        lines = [
            f"listen {address} {_UDP_OPTIONS if self.quic else _TCP_OPTIONS};",
            f"ssl_certificate {listener.identity.chain};",
            f"ssl_certificate_key {listener.identity.key};",
            f"ssl_ecdh_curve {listener.group};",
        ]
        commands = [f"SignatureAlgorithms {listener.signatures}"]
        if "ssl_session_tickets" not in programs.directive_names(listener.own_directives):
            lines.append(f"ssl_session_tickets {'on' if listener.tickets else 'off'};")
            commands.append(f"NumTickets {int(listener.tickets)}")
        if stacks.spec(listener.stack).is_openssl:  # BoringSSL has no such commands
            lines += [f"ssl_conf_command {command};" for command in commands]
        if listener.early_data:
            lines.append("ssl_early_data on;")
        if listener.compresses:  # pkgs/nginx/build.sh makes this compress them
            lines.append("ssl_conf_command Options TxCertificateCompression;")
        if listener.identity.ocsp:
            lines += ["ssl_stapling on;", f"ssl_stapling_file {listener.identity.ocsp};"]
        if listener.trusts:
            lines += [
                "ssl_verify_client on;",
                "ssl_verify_depth 10;",
                f"ssl_trusted_certificate {listener.trusts};",
            ]
        if listener.own_directives:
            lines.append(f"include {self.file_of(listener.own_directives)};")
        return lines

    def file_of(self, own_directives: str) -> Path:
        """Return where the copy of an `nginx_config` belongs."""
        return self.folder / f"own-{hashlib.sha256(own_directives.encode()).hexdigest()[:16]}.conf"

    def _whole(self, http: Sequence[str], ports: int) -> str:
        lines = [
            # One process: its death is seen at once, and it has no user to change to.
            "daemon off;",
            "master_process off;",
            "user root root;",
            "error_log stderr error;",
            f"events {{ worker_connections {self.connections + ports}; }}",
            "http {",
            "access_log off;",
            "server_tokens off;",
            "etag off;",
            "max_ranges 0;",
            "default_type application/octet-stream;",
            f"root {self.folder}/www;",
            "index 0;",
            f"keepalive_requests {2 * har.MOST_REQUESTS};",
            *(f"{name} {self.timeout_s}s;" for name in _TIMEOUTS),
            *http,
            "}",
        ]
        return "\n".join(lines) + "\n"
