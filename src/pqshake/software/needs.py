"""The names by which the rest of pqshake asks for what it runs on."""

from collections.abc import Iterable

from pqshake.common.errors import InputError, suggest
from pqshake.software import graph

NEEDS = {
    "client": "OpenSSL 3.4, liboqs, oqs-provider and the timing clients",
    "tls": "the same, and nginx",
    "testbed": "Mininet and Open vSwitch",
    "report": "R and pandoc",
    "sphincs": "SPHINCS+ signatures",
    "mayo": "MAYO signatures",
    "cross": "CROSS signatures",
    "oqs-unpatched": "liboqs as published, with HQC's reference code",
    "msquic": "MsQuic",
    "openssl-3.5": "OpenSSL 3.5, with its own nginx and clients",
    "openssl-4.1": "OpenSSL 4.1, with its own nginx and clients",
    "boringssl": "BoringSSL, with its own nginx and client",
    "go": "a client and a server on Go's crypto/tls and on quic-go",
    "rustls": "a client and a server on rustls",
    "compression": "zlib, brotli and zstd, for certificate compression",
    "openvpn": "OpenVPN",
    "openssh": "OpenSSH 10.3 or later",
    "strongswan": "strongSwan 6, for IKEv2",
    "tshark": "tshark, to read captures",
    "hyperfine": "hyperfine, to time whole commands",
    "examples": "curl, HAProxy, Chromium, Redis, Mosquitto and PostgreSQL, for the examples",
    "prometheus": "Prometheus, for the tests",
    "develop": "linters and test runners for R and shell",
    "rust-linters": "clippy and rustfmt",
}
FIRST_RUN = ("tls", "testbed", "report")
FOR_TESTS = ("prometheus", "develop", "rust-linters", "examples")
OTHER_LIBRARIES = ("boringssl", "go", "rustls")
OPTIONAL_STACKS = ("openssl-3.5", "openssl-4.1", *OTHER_LIBRARIES)


def closure(needs: Iterable[str]) -> frozenset[str]:
    """Return the needs together with those that they rest on."""
    wanted = set(needs)
    for need in sorted(wanted - NEEDS.keys()):
        raise InputError(f"'{need}' is not a part that pqshake installs; {suggest(need, NEEDS)}")
    if not wanted.isdisjoint(OTHER_LIBRARIES):
        wanted.add("openssl-4.1")  # it makes their certificates
    if wanted & {"openvpn", "strongswan"} or any(map(graph.called_for_by, wanted - {"client"})):
        wanted |= {"client", "tls"}
    if "develop" in wanted:
        wanted.add("report")
    return frozenset(wanted)
