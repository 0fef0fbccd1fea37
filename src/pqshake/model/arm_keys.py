"""The keys of an experiment file that make an arm, and how each is read. `arm.py` combines them."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainValidator, ValidationInfo

from pqshake.model import (
    algorithms,
    ciphers,
    har,
    labels,
    own_chain,
    programs,
    protocols,
    stacks,
    units,
)
from pqshake.model.factors import Key
from pqshake.pki import pem

FAULTS = ("none", "no-client-certificate", "untrusted-chain", "missing-group")
COMPRESSIONS = ("none", "zlib", "brotli", "zstd")  # each at its number in RFC 8879
ALGORITHM_KEYS = ("group", "signature")

_LONGEST_CHAIN = 4
_LARGEST_RESPONSE_BYTES = 10 * 1024 * 1024
_LARGEST_HELLO_BYTES = 16_000
_LARGEST_PADDING_BYTES = 90_000  # OpenSSL takes at most 100 KiB of certificates
_MOST_SCTS = 10
_SLOWEST = 1000


def _one_of(*valid: str) -> BeforeValidator:
    return BeforeValidator(lambda value: units.choice(value, valid))


def _protocol(value: object) -> str:
    return units.choice(value, tuple(each.name for each in protocols.specs()))


def _named(find: Callable[[str], algorithms.Algorithm]) -> PlainValidator:
    return PlainValidator(lambda value: find(value).name)


def _chain(value: object) -> int | str:
    text = units.clean(value)
    if not any(letter.isalpha() for letter in text):
        return units.whole(text, 1, _LONGEST_CHAIN)
    issuers = [algorithms.signature(name).name for name in text.split("/")]
    if len(issuers) > _LONGEST_CHAIN:
        raise ValueError(f"'{text}' has {len(issuers)} issuers; name at most {_LONGEST_CHAIN}")
    return "/".join(issuers)


def read_operation(value: object) -> str:
    """Read an operation, such as "sign" or "keygen of group"."""
    name, of, subject = units.clean(value).partition(" of ")
    name = units.choice(name, tuple(one for each in protocols.specs() for one in each.operations))
    return f"{name} of {units.choice(subject, ALGORITHM_KEYS)}" if of else name


def _response(value: object) -> int:
    size = units.size_bytes(value)
    if size > _LARGEST_RESPONSE_BYTES:
        raise ValueError(f"'{units.clean(value)}' is too large; the nearest valid value is 10MiB")
    return size


def _file(check: Callable[[Path], object]) -> BeforeValidator:
    def resolve(value: object, info: ValidationInfo) -> Path | None:
        if value is None:
            return None
        base = (info.context or {}).get("base") or Path()
        path = Path(base, Path(str(value)).expanduser()).absolute()
        check(path)
        return path

    return BeforeValidator(resolve)


def _page(value: object, info: ValidationInfo) -> Path | None:
    if value is None or units.clean(value).casefold() == "none":
        return None
    path = har.find(value, (info.context or {}).get("base") or Path())
    har.read(path)
    return path


def _command(value: object, info: ValidationInfo) -> str:
    return programs.read_command(value, (info.context or {}).get("base") or Path())


def _hello(value: object) -> str:
    text = units.clean(value)
    if not any(letter.isdigit() for letter in text):
        return units.choice(text, ("minimal", "browser"))
    return f"{units.within(units.size_bytes(text), 1, _LARGEST_HELLO_BYTES, 'B'):.0f}B"


def _share(value: object) -> str:
    return f"{units.number(units.percent(value))}%"


def _scts(value: object) -> int:
    return units.whole(value, 0, _MOST_SCTS)


def _padding(value: object) -> int:
    return int(units.within(units.size_bytes(value), 0, _LARGEST_PADDING_BYTES, "B"))


def _slowdown(value: object) -> float:
    return units.within(units.factor(value), 1, _SLOWEST, "")


class ArmKeys(BaseModel):
    """Each field is a key and a factor. Validators get the file's folder as `context["base"]`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    protocol: Annotated[
        str,
        BeforeValidator(_protocol),
        Key("The [protocol](protocols.md) that is measured.", example='["tls", "quic"]'),
    ] = protocols.TLS.name
    group: Annotated[
        str,
        _named(algorithms.group),
        Key(
            "The key exchange, as [a name or a selector](algorithms.md#names-and-selectors). It"
            " is the only group that the server has.",
            example='["x25519", "X25519MLKEM768"]',
        ),
    ] = "x25519"
    signature: Annotated[
        str,
        _named(algorithms.signature),
        Key(
            "The algorithm of the leaf certificate's key, as a name or a selector. Under mutual"
            " authentication it holds for both sides.",
            example='"mldsa65"',
        ),
    ] = "ed25519"
    cipher: Annotated[
        str,
        BeforeValidator(ciphers.read),
        Key(
            "The only [cipher suite](algorithms.md#the-cipher-suite) that the client offers. By"
            " default the two libraries choose.",
            example='"aes256gcm"',
        ),
    ] = ciphers.DEFAULT
    auth: Annotated[
        str,
        _one_of("server", "mutual"),
        Key(
            "With `mutual`, the client also sends a chain, of the same shape and under a root of"
            " its own. OpenVPN's default is `mutual`.",
            example='"mutual"',
        ),
    ] = "server"
    chain: Annotated[
        int | str,
        BeforeValidator(_chain),
        Key(
            "How many certificates the server sends, from 1 to 4, or [the issuer of each"
            " one](handshakes.md#chains), from the leaf's up to the root.",
            example='"mldsa65/mldsa87"',
        ),
    ] = 1
    issuer: Annotated[
        str,
        _named(algorithms.signature),
        Key(
            "The algorithm of every issuer in the chain, so that the leaf's key alone can be"
            " post-quantum.",
            example='"ecdsap384"',
            default="the same as `signature`",
        ),
    ] = ""
    response: Annotated[
        int,
        BeforeValidator(_response),
        Key("The size of the response's body, up to 10 MiB.", example='"40KB"', default='`"0B"`'),
    ] = 0
    page: Annotated[
        Path | None,
        BeforeValidator(_page),
        Key(
            "A trial [loads this page](pages.md): a browser's [HAR file](har.md), or `light`,"
            " `typical` or `heavy`. The protocol is then `http2`, unless you choose `http3`.",
            example='"typical"',
            holds="file",
        ),
    ] = None
    resumed: Annotated[
        str,
        BeforeValidator(_share),
        Key(
            "The share of connections that [resume a session](pages.md#resumed-connections). They"
            " are the same ones in every arm.",
            example='"40%"',
        ),
    ] = "0%"
    mode: Annotated[
        str,
        _one_of("full", "retry", "resume", "early-data"),
        Key(
            "The [kind of handshake](handshakes.md#retries-resumption-and-early-data).",
            example='"resume"',
        ),
    ] = "full"
    hello: Annotated[
        str,
        BeforeValidator(_hello),
        Key(
            "Makes the ClientHello [like a browser's](handshakes.md#the-clienthello), or fills"
            ' it up to a size such as `"1800B"`.',
            example='"browser"',
        ),
    ] = "minimal"
    scts: Annotated[
        int,
        BeforeValidator(_scts),
        Key(
            "How many [signed certificate timestamps](handshakes.md#timestamps-and-ocsp) the"
            " leaf holds, up to 10.",
            example="2",
        ),
    ] = 0
    ocsp: Annotated[
        bool,
        BeforeValidator(units.switch),
        Key(
            "Whether the server staples an [OCSP response](handshakes.md#timestamps-and-ocsp) to"
            " its certificate.",
            example="true",
        ),
    ] = False
    compression: Annotated[
        str,
        _one_of(*COMPRESSIONS),
        Key(
            "[Compresses the server's certificates](handshakes.md#compression).", example='"brotli"'
        ),
    ] = "none"
    padding: Annotated[
        int,
        BeforeValidator(_padding),
        Key(
            "Makes the leaf so much larger with random bytes, to [model a"
            " scheme](handshakes.md#padding) that cannot be run yet.",
            example='"736B"',
            default='`"0B"`',
        ),
    ] = 0
    client_slowdown: Annotated[
        float,
        BeforeValidator(_slowdown),
        Key(
            "The client's computing takes this many times as long, to [model a"
            " phone](handshakes.md#a-slow-client).",
            example="8",
            default="`1`",
        ),
    ] = 1.0
    # `stack` is the default of both sides. Once validated, it is empty if the two sides differ.
    stack: Annotated[
        str,
        _one_of(*stacks.SPECS),
        Key(
            "The [TLS implementation](stacks.md) of both the client and the server.",
            example='"openssl-3.5"',
        ),
    ] = "oqs"
    client_stack: Annotated[
        str,
        _one_of(*stacks.SPECS, stacks.OWN.name),
        Key(
            "The client's implementation. With a `client_command` it is `own`, unless you name"
            " an OpenSSL stack for the program to run on.",
            example='"openssl-3.5"',
            default="the same as `stack`",
        ),
    ] = "oqs"
    server_stack: Annotated[
        str,
        _one_of(*stacks.SPECS, stacks.OWN.name),
        Key(
            "The server's implementation. With a `server_command` it is `own`, unless you name"
            " an OpenSSL stack for the program to run on.",
            example='"openssl-3.5"',
            default="the same as `stack`",
        ),
    ] = "oqs"
    client_command: Annotated[
        str,
        BeforeValidator(_command),
        Key(
            "[Your own client](programs.md#your-own-client). It is run once for each trial,"
            " without a shell, and timed on its packets.",
            example='"curl -sS --cacert {ca} https://{host}:{port}{path}"',
            holds="command",
        ),
    ] = ""
    server_command: Annotated[
        str,
        BeforeValidator(_command),
        Key(
            "[Your own server](programs.md#your-own-server). It is started without a shell on"
            " the emulated network.",
            example='"openssl s_server -www -accept {port} -cert {certificate} -key {key}"',
            holds="command",
        ),
    ] = ""
    nginx_config: Annotated[
        Path | None,
        _file(programs.read_directives),
        Key(
            "A file of [your own directives](programs.md#your-own-nginx-directives) for nginx's"
            " server block.",
            example='"tuning.conf"',
            holds="file",
        ),
    ] = None
    provider: Annotated[
        Path | None,
        _file(programs.check_provider),
        Key(
            "[Your own OpenSSL provider](programs.md#your-own-openssl-provider), whose"
            " algorithms `group` and `signature` can then name.",
            example='"build/myprovider.so"',
            holds="file",
        ),
    ] = None
    fault: Annotated[
        str,
        _one_of(*FAULTS),
        Key(
            "Makes the handshake fail on purpose, as a negative control. Its rows are `failed`,"
            " with the reason.",
            example='"untrusted-chain"',
        ),
    ] = "none"
    certificate: Annotated[
        Path | None,
        _file(own_chain.read),
        Key(
            "A PEM, DER or PKCS #7 file with [your own chain](handshakes.md#your-own-chain), the"
            " server's certificate first. Without its private key, [a"
            " copy](handshakes.md#your-chain-without-its-key) runs.",
            example='"fullchain.pem"',
            holds="file",
        ),
    ] = None
    key: Annotated[
        Path | None,
        _file(own_chain.read_key),
        Key(
            "The unencrypted private key of your `certificate`, unless it is in the same file.",
            example='"server.key"',
            holds="file",
        ),
    ] = None
    ca: Annotated[
        Path | None,
        _file(pem.read_certificates),
        Key(
            "A PEM file of the certificates that the client trusts for your `certificate`.",
            example='"root.pem"',
            default="the chain's last certificate",
            holds="file",
        ),
    ] = None
    operation: Annotated[
        str,
        BeforeValidator(read_operation),
        Key(
            "What the protocols `primitive` and `command` [time on this"
            " machine](algorithms.md#primitives-and-cold-starts).",
            example='["keygen", "sign"]',
        ),
    ] = ""
    label: Annotated[
        str,
        BeforeValidator(labels.read),
        Key(
            "The arm's name in every table and figure. Give one to each `[[case]]`.",
            example='"today"',
            holds="text",
        ),
    ] = ""
    clients_need: Annotated[
        str,
        BeforeValidator(labels.read),
        Key(
            "What a client must have for this arm. The [ranking of post-quantum"
            " options](migration.md#the-options) shows it.",
            example='"ML-DSA, and the intermediate"',
            holds="text",
        ),
    ] = ""
