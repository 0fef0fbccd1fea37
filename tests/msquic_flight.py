"""Sees whether the first datagrams that MsQuic sends reach the wire."""

import asyncio
import hmac
import socket
from dataclasses import dataclass, field
from pathlib import Path

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

import certificates
from pqshake.common import messages
from pqshake.software import Installation
from pqshake.testbed import tools

PORT = 4433
INITIAL_SALT = bytes.fromhex("38762cf7f55934b34d179ae6a4c80cadccbb7f0a")  # RFC 9001
TWO_DATAGRAMS = """
[openssl_init]
ssl_conf = ssl
[ssl]
system_default = defaults
[defaults]
Groups = X25519MLKEM768
"""


def expand(secret, label, length):
    info = bytes([0, length, 6 + len(label)]) + b"tls13 " + label + b"\0\1"
    return hmac.digest(secret, info, "sha256")[:length]


def packet_number(initial):
    """Take the header protection off a client's Initial packet that has no token."""
    destination = initial[6 : 6 + initial[5]]
    length_at = 8 + len(destination) + initial[6 + len(destination)]
    start = length_at + (1 << (initial[length_at] >> 6))
    secret = expand(hmac.digest(INITIAL_SALT, destination, "sha256"), b"client in", 32)
    cipher = Cipher(algorithms.AES(expand(secret, b"quic hp", 16)), modes.ECB())
    mask = cipher.encryptor().update(initial[start + 4 : start + 20])
    size = ((initial[0] ^ mask[0]) & 3) + 1
    return int.from_bytes(initial[start : start + size]) ^ int.from_bytes(mask[1 : 1 + size])


@dataclass
class FirstFlight:
    """An action for `on_testbed`: the number and size of a new client's first two packets."""

    installed: Installation
    env: dict = field(default_factory=dict)

    async def __call__(self, bed):
        client, server = bed.clients[0], bed.servers[0]
        env, trust, config = self.installed.env(), bed.work / "trust.pem", bed.work / "groups.cnf"
        trust.write_bytes(certificates.certificate_pem(certificates.issue("Root")))
        config.write_text(Path(env["OPENSSL_CONF"]).read_text() + TWO_DATAGRAMS)
        await bed.clear_links()
        with tools.inside(server, lambda: socket.socket(type=socket.SOCK_DGRAM)) as listener:
            listener.bind((server.addresses[0], PORT))
            listener.settimeout(120)
            profile = {"host": "a.example", "trust": trust, "timeout_s": 120}
            (bed.work / "profile").write_bytes(messages.encode("profile", profile))
            command = [self.installed.tool("pqshake-msquic-client"), bed.work / "profile"]
            env |= {"OPENSSL_CONF": str(config), **self.env}
            process = await bed.processes.start("MsQuic", client, command, env, pipes=True)
            assert await process.read_line() == b"ready\n", process.last_words()
            ends = {"source": client.addresses[0], "destination": server.addresses[0]}
            ports = {"source_port": PORT, "destination_port": PORT}
            rest = {"id": 1, "deadline_ns": 120 * 10**9, "mtu": 1500, "response_bytes": 0}
            process.send(messages.encode("trial", ends | ports | rest))
            datagrams = [await asyncio.to_thread(listener.recv, 2000) for _ in range(2)]
        return [(packet_number(each), len(each)) for each in datagrams]
