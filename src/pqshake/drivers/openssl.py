"""An arm's settings for a TLS library: a profile (`native/tls/profile.h`), or OpenSSL's file."""

import os
from collections.abc import Mapping
from pathlib import Path

from pqshake.drivers.base import Site
from pqshake.drivers.client import NativeClient, settings_file
from pqshake.drivers.credentials import Credentials
from pqshake.model import algorithms, stacks
from pqshake.model.arm import Arm
from pqshake.model.arm_keys import COMPRESSIONS
from pqshake.model.ciphers import SUITES
from pqshake.model.support import Side
from pqshake.testbed.hosts import Host


def signature_list(arm: Arm, stack: str | None = None) -> str:
    """Return the signatures that both sides offer: those of the arm's chain, and no others."""
    used = [entry for entry in arm.uses() if entry.signature_bytes]
    return ":".join(dict.fromkeys(entry.tls_name(stack or arm.client_stack) for entry in used))


def hello_fields(arm: Arm) -> dict[str, object]:
    """Return the fields of a profile that decide the ClientHello, and when it is sent again."""
    groups = [algorithms.group(name) for name in arm.offered_groups]
    timer_ms = arm.sent_hello == "browser" and arm.client.first_timer_ms
    return {
        "groups": ":".join(group.tls_name(arm.client_stack) for group in groups),
        "ciphers": SUITES.get(arm.cipher),
        "second_share": 1 if arm.has_second_key_share else None,
        "hello_bytes": arm.hello_bytes,
        # A first probe timeout is three times the round trip that is assumed (RFC 9002, 6.2.2).
        "initial_rtt_ms": round(timer_ms / 3) if timer_ms else None,
        "key_share_bytes": groups[-1].public_key_bytes if arm.hello_bytes else None,
    }


def profile(arm: Arm, credentials: Credentials) -> dict[str, object]:
    """Return the client's settings for an arm."""
    client = credentials.client
    return {
        **hello_fields(arm),
        "signatures": signature_list(arm),
        "http2": 1 if arm.spec.is_http2 else None,
        "host": credentials.host_name,
        "trust": credentials.client_trusts,
        "certificate": client.chain if client else None,
        "key": client.key if client else None,
        "logs": credentials.server.logs if arm.client.verifies_scts else None,
        "ocsp": 1 if arm.ocsp else None,
        "compression": COMPRESSIONS.index(arm.compression) or None,
        "slowdown": arm.client_slowdown if arm.client_slowdown != 1 else None,
    }


async def start_client(
    site: Site,
    host: Host,
    program: str,
    stack: str,
    profiles: Mapping[str, Mapping[str, object]],
    variables: Mapping[str, str] | None = None,
) -> NativeClient:
    """Start a client that has these profiles, by name."""
    lines = ({"name": name, **settings} for name, settings in profiles.items())
    command = [site.installed.tool(program, stack), settings_file(site, "profile", lines)]
    env = {**site.installed.env(stack), **(variables or {})}
    return await NativeClient.start(site, host, command, env)


def environment(site: Site, arm: Arm, side: Side) -> dict[str, str]:
    """Return the variables under which one side's OpenSSL has only the arm's algorithms."""
    is_client = side == "client"
    spec = arm.client_spec if is_client else arm.server_spec
    groups = map(algorithms.group, arm.offered_groups if is_client else [arm.server_group])
    env = {} if spec.name == stacks.OWN.name else site.installed.env(spec.library)
    suite = SUITES.get(arm.cipher) if is_client else None
    lines = [
        "openssl_conf = openssl_init",
        Path(env.get("OPENSSL_CONF", os.devnull)).read_text("utf-8"),
        *("[openssl_init]", "ssl_conf = ssl_sect"),
        *("[ssl_sect]", "system_default = defaults_sect"),
        "[defaults_sect]",
        f"Groups = {':'.join(group.tls_name(spec.library) for group in groups)}",
        *([f"Ciphersuites = {suite}"] if suite else []),
        # A program of the user's may have certificates of its own.
        *([] if arm.client_command else [f"SignatureAlgorithms = {signature_list(arm)}"]),
    ]
    config = site.new_folder("openssl") / "openssl.cnf"
    config.write_text("\n".join(lines) + "\n", "utf-8")
    return env | {"OPENSSL_CONF": str(config)}
