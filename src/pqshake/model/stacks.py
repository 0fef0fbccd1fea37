"""The table of stacks. A stack is a TLS library with the clients and servers built on it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pqshake.model.capabilities import Endpoint


@dataclass(frozen=True)
class StackSpec:
    """What is known about a stack before it is built."""

    name: str
    title: str
    needs: frozenset[str]  # what must be installed
    certificate_tool: str  # the OpenSSL stack whose `openssl` makes keys that this one can read
    clients: Mapping[str, Endpoint]  # by protocol
    servers: Mapping[str, Endpoint]
    # The hybrid and post-quantum algorithms that it has, with its names for them. None is for all.
    algorithms: Mapping[str, str] | None = None
    lacks: frozenset[str] = frozenset()  # exceptions to "all", and to the classical algorithms
    has_post_quantum_signatures: bool = True
    is_openssl: bool = False  # whether it has the `openssl` program and OpenSSL's calls
    is_openssl_3: bool = False  # whether the system's programs, such as OpenVPN, can load it
    loads: str = ""  # the stack that supplies its algorithms, if it is not this one

    @property
    def library(self) -> str:
        """The stack in whose environment its programs run."""
        return self.loads or self.name

    @property
    def has_oqs_provider(self) -> bool:
        """Whether its post-quantum algorithms are those of liboqs."""
        return self.algorithms is None


SLH_DSA = tuple(
    f"slhdsa_{hash_name}_{bits}{goal}"
    for hash_name in ("sha2", "shake")
    for bits in (128, 192, 256)
    for goal in "sf"
)
_NIST_HYBRIDS = ("SecP256r1MLKEM768", "p384_mlkem1024")
_CURVE_448 = frozenset({"x448", "ed448"})
# Where a name in IANA's registry is not ours.
_STANDARD_NAMES = {
    "mlkem512": "MLKEM512",
    "mlkem768": "MLKEM768",
    "mlkem1024": "MLKEM1024",
    "p384_mlkem1024": "SecP384r1MLKEM1024",
}
_RESUMING = "mode=resume|early-data"


def _standard(*others: str) -> dict[str, str]:
    """Return what every stack has, and some more, under their standard names."""
    names = ("X25519MLKEM768", "mlkem1024", "mldsa44", "mldsa65", "mldsa87", *others)
    return {name: _STANDARD_NAMES.get(name, name) for name in names}


def _client(stack: str, program: str, supports: str, lacks: Mapping[str, str]) -> Endpoint:
    """Return a client that keeps to docs/clients.md."""
    part, keys = "tls.timing_client:TimingClient", frozenset(supports.split())
    return Endpoint(f"the {stack} client", part, program, supports=keys, lacks=lacks)


def _with_pages(endpoint: Endpoint) -> Endpoint:
    return replace(endpoint, supports=endpoint.supports | {"page"})


def _on_http2(client: Endpoint) -> Endpoint:
    lacks = {"mode=early-data": "HTTP/2 requests are not sent as early data; use protocol tls"}
    return replace(_with_pages(client), lacks={**client.lacks, **lacks})


def _server(stack: str, program: str, supports: str, lacks: Mapping[str, str]) -> Endpoint:
    """Return a server that keeps to docs/clients.md."""
    part, keys = "tls.native_server:NativeServer", frozenset(supports.split())
    return Endpoint(f"the {stack} server", part, program, supports=keys, lacks=lacks)


_OPENSSL_KEYS = "mode resumed cipher hello ocsp compression client_slowdown provider"
_OPENSSL_CLIENT = replace(
    _client("OpenSSL", "pqshake-tls-client", _OPENSSL_KEYS, {}), verifies_scts=True
)
_NGINX = Endpoint(
    title="nginx",
    part="tls.nginx:Nginx",
    supports=frozenset({"mode", "ocsp", "compression", "nginx_config", "provider"}),
    lacks={
        "ocsp compression": "OpenSSL compresses a chain beforehand, and so cannot staple an OCSP"
        " response to it"
    },
    is_proxy=True,
)
OQS = StackSpec(
    name="oqs",
    title="OpenSSL 3.4 with oqs-provider",
    needs=frozenset({"tls"}),
    certificate_tool="oqs",
    clients={
        "tls": _OPENSSL_CLIENT,
        "http2": _on_http2(_OPENSSL_CLIENT),
        "http3": replace(
            _with_pages(_OPENSSL_CLIENT),
            program="pqshake-h3-client",
            first_timer_ms=999,
            initial_window_bytes=12_000,
            lacks={"mode=early-data": "OpenSSL's QUIC client cannot send 0-RTT data; MsQuic can"},
        ),
    },
    servers={
        "tls": replace(_NGINX, write_bytes=4096),
        "http2": replace(_with_pages(_NGINX), write_bytes=4096),
        "http3": replace(_with_pages(_NGINX), first_timer_ms=999, initial_window_bytes=12_000),
    },
    lacks=frozenset(SLH_DSA),
    is_openssl=True,
    is_openssl_3=True,
)
OQS_UNPATCHED = replace(
    OQS,
    name="oqs-unpatched",
    title="OpenSSL 3.4 with oqs-provider, and liboqs as published",
    needs=frozenset({"tls", "oqs-unpatched"}),
)
OPENSSL_3_5 = replace(
    OQS,
    name="openssl-3.5",
    title="OpenSSL 3.5",
    needs=frozenset({"tls", "openssl-3.5"}),
    certificate_tool="openssl-3.5",
    algorithms=_standard("mlkem512", "mlkem768", *_NIST_HYBRIDS),
)
OPENSSL_4_1 = replace(
    OQS,
    name="openssl-4.1",
    title="OpenSSL 4.1",
    needs=frozenset({"tls", "openssl-4.1"}),
    certificate_tool="openssl-4.1",
    algorithms=_standard("mlkem512", "mlkem768", *_NIST_HYBRIDS, *SLH_DSA),
    lacks=frozenset(),
    is_openssl_3=False,
)

_BORINGSSL_CLIENT = _client(
    "boringssl",
    "pqshake-boringssl-client",
    "mode resumed client_slowdown",
    {
        "ocsp": "BoringSSL does not check a stapled OCSP response",
        "mode=early-data": "the boringssl client does not support mode = early-data",
    },
)
_BORINGSSL_NGINX = replace(
    _NGINX,
    title="nginx on BoringSSL",
    supports=frozenset({"mode", "nginx_config"}),
    lacks={
        "auth=mutual signature!=ecdsap256|ecdsap384|rsa2048|rsa3072|rsa4096": "BoringSSL takes"
        " this signature from a client only if it is told to, and nginx cannot tell it; use"
        " ecdsap256, ecdsap384 or RSA"
    },
)
BORINGSSL = StackSpec(
    name="boringssl",
    title="BoringSSL",
    needs=frozenset({"tls", "boringssl"}),
    certificate_tool="openssl-4.1",
    clients={"tls": _BORINGSSL_CLIENT, "http2": _on_http2(_BORINGSSL_CLIENT)},
    servers={"tls": _BORINGSSL_NGINX, "http2": _with_pages(_BORINGSSL_NGINX)},
    algorithms=_standard() | {"secp256r1": "P-256"},
    lacks=_CURVE_448,
)

_GO_LACKS = {
    "mode=early-data": "the go programs do not support mode = early-data",
    "compression": "Go's crypto/tls has no certificate compression",
}
_GO_CLIENT = _client(
    "go",
    "pqshake-go-client",
    "mode resumed",
    {
        **_GO_LACKS,
        "mode=retry": "Go's crypto/tls chooses its own key shares, so it cannot guess wrong",
        "ocsp": "Go's crypto/tls does not check a stapled OCSP response",
    },
)
_GO_SERVER = _server("go", "pqshake-go-server", "mode ocsp", _GO_LACKS)


def _on_quic_go(endpoint: Endpoint, program: str) -> Endpoint:
    """Its first datagrams have 1,280 bytes, and may not be fragmented."""
    return replace(
        endpoint,
        program=program,
        smallest_mtu=1308,
        first_timer_ms=200,
        initial_window_bytes=32 * 1280,
    )


GO = StackSpec(
    name="go",
    title="Go",
    needs=frozenset({"tls", "go"}),
    certificate_tool="openssl-4.1",
    clients={"tls": _GO_CLIENT, "http3": _on_quic_go(_GO_CLIENT, "pqshake-go-h3-client")},
    servers={"tls": _GO_SERVER, "http3": _on_quic_go(_GO_SERVER, "pqshake-go-h3-server")},
    algorithms=_standard(*_NIST_HYBRIDS),
    lacks=_CURVE_448,
)

_RUSTLS_LACKS = {
    _RESUMING: "rustls keeps sessions and ticket keys inside one process, and a run has several",
    "compression=zstd": "rustls compresses certificates with zlib or brotli only",
}
_RUSTLS_CLIENT = _client(
    "rustls",
    "pqshake-rustls-client",
    "mode cipher compression",
    {**_RUSTLS_LACKS, "ocsp": "rustls does not check a stapled OCSP response"},
)
_RUSTLS_SERVER = _server("rustls", "pqshake-rustls-server", "mode compression ocsp", _RUSTLS_LACKS)
RUSTLS = StackSpec(
    name="rustls",
    title="rustls",
    needs=frozenset({"tls", "rustls"}),
    certificate_tool="openssl-4.1",
    clients={"tls": _RUSTLS_CLIENT},
    servers={"tls": _RUSTLS_SERVER},
    algorithms=_standard("mlkem768", *_NIST_HYBRIDS),
    lacks=_CURVE_448 | {"secp521r1"},
)

_MSQUIC = Endpoint(
    title="MsQuic",
    needs=frozenset({"msquic", "tshark"}),
    supports=frozenset({"mode"}),
    lacks={
        "stack!=msquic|oqs|oqs-unpatched": "MsQuic runs on both sides or on neither, with the"
        " algorithms of oqs; protocol http3 runs on other stacks",
        f"{_RESUMING} auth=mutual": "MsQuic's server cannot resume a session with a client"
        " certificate; nginx can",
    },
    smallest_mtu=1248,
    first_timer_ms=999,
    initial_window_packets=10,
)
MSQUIC = StackSpec(
    name="msquic",
    title="MsQuic",
    needs=frozenset({"tls"}),
    certificate_tool="oqs",
    clients={"http3": replace(_MSQUIC, part="quic.msquic:MsQuicClient")},
    servers={"http3": replace(_MSQUIC, part="quic.msquic:MsQuicServer")},
    has_post_quantum_signatures=False,
    loads="oqs",
)

SPECS = {
    each.name: each
    for each in (OQS, OQS_UNPATCHED, OPENSSL_3_5, OPENSSL_4_1, BORINGSSL, GO, RUSTLS, MSQUIC)
}

CLIENT_COMMAND = Endpoint(
    title="client_command",
    part="programs.client:CommandClient",
    needs=frozenset({"tshark"}),
    supports=frozenset({"client_command", "provider", "cipher"}),
)
SERVER_COMMAND = Endpoint(
    title="server_command",
    part="programs.server:CommandServer",
    supports=frozenset({"server_command", "provider", "mode"}),
    lacks={
        _RESUMING: "each copy of server_command has its own ticket key, so sessions cannot resume",
        "response": "server_command does not support response, since it is only asked for /",
    },
)
# Whatever library a program of the user's brings. Its algorithms have the standard names.
OWN = StackSpec(
    name="own",
    title="The program's own library",
    needs=frozenset({"tls"}),
    certificate_tool=OQS.name,
    clients={},
    servers={},
    algorithms=OPENSSL_3_5.algorithms,
)
# oqs-provider writes ML-DSA keys in a form that other libraries do not read.
OWN_WITH_STANDARD_KEYS = replace(OWN, certificate_tool=OPENSSL_3_5.name)


def spec(name: str) -> StackSpec:
    """Return the stack of a name."""
    return OWN if name == OWN.name else SPECS[name]
