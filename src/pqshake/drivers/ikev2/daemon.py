"""A running charon, strongSwan's IKE daemon, and the commands that it takes on its VICI socket."""

import asyncio
import socket
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Self

from pqshake.common.errors import RunError
from pqshake.drivers.base import Site
from pqshake.software import strongswan
from pqshake.testbed.hosts import Host

_COMMAND, _RESPONSE, _REGISTER, _EVENT = 0, 1, 3, 7
_SECTION, _SECTION_END, _VALUE, _LIST, _ITEM, _LIST_END = range(1, 7)

# It keeps its process id and its socket in /var/run, so each daemon sees its own folder there.
_IN_OWN_FOLDER = 'mount --no-mtab --bind "$0" /var/run && exec "$1"'
_SETTINGS = """
charon {{
  load = random nonce openssl kdf ml pem pkcs1 pkcs8 x509 pubkey kernel-netlink socket-default vici
  port = {port}
  port_nat_t = 0
  threads = {threads}
  fragment_size = {fragment_bytes}
  install_routes = no
  reuse_ikesa = no
  ikesa_table_size = 256
  # Every trial stands for another client, whose certificate has not been verified before.
  cert_cache = no
  # Under loss, its guards against floods would take the trials for one.
  dos_protection = no
  plugins {{
    kernel-netlink {{
      roam_events = no
    }}
  }}
  filelog {{
    stderr {{
      default = -1
      dmn = 1
    }}
  }}
}}
"""
_DEFAULT_FRAGMENT_BYTES = 1280
_OWN_THREADS = 16


def _name(text: str) -> bytes:
    return bytes([len(text)]) + text.encode()


def _value(value: object) -> bytes:
    data = value if isinstance(value, bytes) else str(value).encode()
    return len(data).to_bytes(2) + data


def _encoded(message: Mapping[str, object]) -> Iterator[bytes]:
    for key, value in message.items():
        if isinstance(value, Mapping):
            yield from (bytes([_SECTION]), _name(key), *_encoded(value), bytes([_SECTION_END]))
        elif isinstance(value, list):
            items = (bytes([_ITEM]) + _value(item) for item in value)
            yield from (bytes([_LIST]), _name(key), *items, bytes([_LIST_END]))
        else:
            yield from (bytes([_VALUE]), _name(key), _value(value))


def _decoded(data: bytes) -> dict[str, str]:
    """Read the plain values that a message starts with, which are all that these answers have."""
    found = {}
    while data[:1] == bytes([_VALUE]):
        start = 4 + data[1]
        end = start + int.from_bytes(data[start - 2 : start])
        found[data[2 : start - 2].decode()] = data[start:end].decode(errors="replace")
        data = data[end:]
    return found


class Daemon:
    """One process on one host, on a port of its own."""

    def __init__(self, vici: Path, port: int) -> None:
        self._vici, self.port = vici, port

    @classmethod
    async def start(cls, site: Site, host: Host, waiters: int, mtu: int) -> Self:
        """Start a daemon on which `waiters` commands can wait at once, each in a thread."""
        folder, port = site.new_folder("charon"), site.new_port()
        fragment_bytes, threads = min(mtu, _DEFAULT_FRAGMENT_BYTES), _OWN_THREADS + waiters
        settings = _SETTINGS.format(port=port, threads=threads, fragment_bytes=fragment_bytes)
        (folder / "strongswan.conf").write_text(settings)
        await site.processes.start(
            f"strongSwan on {host.name}",
            host,
            [
                "unshare",
                "--mount",
                "sh",
                "-c",
                _IN_OWN_FOLDER,
                folder,
                strongswan.daemon(site.installed),
            ],
            strongswan.environment(site.installed)
            | {"STRONGSWAN_CONF": "/var/run/strongswan.conf"},
            ready=lambda _: (folder / "charon.pid").exists(),
        )
        return cls(folder / "charon.vici", port)

    async def ask(
        self, command: str, message: Mapping[str, object], log: list[str] | None = None
    ) -> dict[str, str]:
        """Return the answer to a command. `log` gets what the daemon says meanwhile."""
        requests = [bytes([_COMMAND]) + _name(command) + b"".join(_encoded(message))]
        if log is not None:
            requests.insert(0, bytes([_REGISTER]) + _name("control-log"))
        try:
            # Its backlog is short, and only a blocking call waits for room in that.
            connection = socket.socket(socket.AF_UNIX)
            await asyncio.to_thread(connection.connect, str(self._vici))
            reader, writer = await asyncio.open_unix_connection(sock=connection)
            with closing(writer):
                writer.writelines(len(request).to_bytes(4) + request for request in requests)
                while True:
                    packet = await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
                    if packet[0] == _RESPONSE:
                        return _decoded(packet[1:])
                    if packet[0] == _EVENT and log is not None:
                        log.append(_decoded(packet[2 + packet[1] :]).get("msg", ""))
        except (OSError, EOFError) as error:
            raise RunError(f"strongSwan stopped during `{command}`: {error}") from None

    async def load(self, command: str, message: Mapping[str, object]) -> None:
        """Give it a key, a certificate or a connection."""
        if (answer := await self.ask(command, message))["success"] != "yes":
            raise RunError(
                f"strongSwan refused `{command}`: {answer['errmsg']}. It must be version 6 or"
                " later, with the plugins ml and openssl"
            )
