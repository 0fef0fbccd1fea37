"""Whether an arm can run: its keys, held against the tables of stacks and protocols."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from pqshake.model import algorithms, programs, protocols, stacks
from pqshake.model.algorithms import Algorithm
from pqshake.model.algorithms.provided import ProvidedName
from pqshake.model.arm_keys import ArmKeys
from pqshake.model.capabilities import Endpoint, is_set

Side = Literal["client", "server"]
SIDES: tuple[Side, ...] = ("client", "server")

# The keys that choose the programs, or that reach them only as algorithms and certificates.
_OF_ANY_PROGRAM = {
    *("protocol", "stack", "client_stack", "server_stack", "label", "clients_need", "operation"),
    *("group", "signature", "auth", "response", "fault"),
    *("chain", "issuer", "scts", "padding", "certificate", "key", "ca"),
}
_OF_THE_OTHER_SIDE = {
    "client": {"server_command", "nginx_config"},
    "server": {"client_command", "cipher", "hello", "client_slowdown", "resumed"},
}
_LARGEST_QUIC_KEY_BYTES = 15_800  # with the rest of a browser's hello, 16 KiB
# One value of each key that asks something of a program, for `pqshake list stacks`.
_LISTED_SETTINGS = (
    *("auth=mutual", "mode=retry", "mode=resume", "mode=early-data", "hello=1800B"),
    *("ocsp=true", "compression=brotli", "client_slowdown=2", "cipher=aes256gcm"),
)


def endpoint(keys: ArmKeys, side: Side) -> Endpoint:
    """Return the row of the program on one side. If there is none, the row lacks everything."""
    protocol = protocols.spec(keys.protocol)
    if not protocol.on_stacks:
        return protocol.client if side == "client" else protocol.server
    if getattr(keys, f"{side}_command") and not protocol.stack:
        return stacks.CLIENT_COMMAND if side == "client" else stacks.SERVER_COMMAND
    name = protocol.spelling_of or protocol.name
    stack = protocol.stack or getattr(keys, f"{side}_stack")
    if found := _endpoints(stack, side).get(name):
        return found
    able = ", ".join(each for each in stacks.SPECS if name in _endpoints(each, side))
    return Endpoint(lacks={"": f"{stack} has no {name} {side}; {able} have one"})


def _endpoints(stack: str, side: Side) -> Mapping[str, Endpoint]:
    spec = stacks.spec(stack)
    return spec.clients if side == "client" else spec.servers


def why_no_browser(keys: ArmKeys) -> str | None:
    """Return why the client cannot imitate a browser's hello."""
    client = endpoint(keys, "client")
    if "hello" not in client.supports:
        return f"{client.title or keys.protocol} has no setting for it"
    if isinstance(keys.group, ProvidedName):
        return "the size of a provider's key is not known beforehand"
    is_quic = protocols.spec(keys.protocol).transport == "udp"
    if is_quic and algorithms.group(keys.group).public_key_bytes > _LARGEST_QUIC_KEY_BYTES:
        return "OpenSSL's QUIC cannot size a hello with so large a key beforehand"
    if keys.fault == "missing-group":
        return "a browser's would fall back to x25519, and so could not miss its group"
    return None


def reasons(keys: ArmKeys, used: Sequence[Algorithm]) -> Iterator[str]:
    """Yield each reason why an arm with these keys and algorithms cannot run."""
    protocol = protocols.spec(keys.protocol)
    yield from _missing_algorithms(keys, used)
    for side in SIDES:
        yield from _unimplemented(keys, side)
        if getattr(keys, f"{side}_command"):
            yield from _misfits_of_command(keys, side)
    if protocol.needs_openssl and not (keys.stack and stacks.spec(keys.stack).is_openssl):
        on_any = (each for each in protocols.specs() if each.on_stacks and not each.spelling_of)
        able = ", ".join(each.name for each in on_any)
        yield f"{keys.protocol} runs on one OpenSSL stack for both sides; {able} run on any"
    if keys.fault == "no-client-certificate" and keys.auth != "mutual":
        yield "a client certificate can only be missed with auth = mutual"
    if keys.mode in ("resume", "early-data") and keys.fault != "none":
        yield "a connection that fails leaves no session to resume"


def _missing_algorithms(keys: ArmKeys, used: Sequence[Algorithm]) -> Iterator[str]:
    protocol = protocols.spec(keys.protocol)
    for each in used:
        if names := protocol.signatures if each.signature_bytes else protocol.groups:
            if each.name not in names:
                yield f"{protocol.title} has no {each.name}; it has {', '.join(names)}"
            continue
        for stack in (keys.client_stack, keys.server_stack):
            if stack not in (*each.stacks, stacks.OWN.name):
                yield f"{stack} has no {each.name}"
        if protocol.stack and protocol.stack not in each.stacks:
            yield f"{protocol.stack} has no {each.name}; protocol {protocol.spelling_of} has"


def _unimplemented(keys: ArmKeys, side: Side) -> Iterator[str]:
    program = endpoint(keys, side)
    if reason := program.exception_for(keys):
        yield reason
    able = _OF_ANY_PROGRAM | _OF_THE_OTHER_SIDE[side] | program.supports
    if keys.page and "page" not in able:
        title = program.title or keys.protocol
        yield f"{title} has no pages on {keys.protocol}; use http2 or http3 on an OpenSSL stack"
    for key in ArmKeys.model_fields:
        if key not in able and is_set(key, keys) and (key, keys.hello) != ("hello", "browser"):
            value = str(getattr(keys, key)).replace("True", "true")
            yield f"{program.title or keys.protocol} does not support {key} = {value}"


def _misfits_of_command(keys: ArmKeys, side: Side) -> Iterator[str]:
    command, stack = getattr(keys, f"{side}_command"), stacks.spec(getattr(keys, f"{side}_stack"))
    # Any other program would load the system's OpenSSL 3 in place of a later one, without a word.
    is_ours = stack.is_openssl and programs.program_of(command) == "openssl"
    if not (stack.is_openssl_3 or stack is stacks.OWN or is_ours):
        yield f"{side}_command cannot run on {stack.name}; leave `{side}_stack` out"
    if side == "server":
        return
    used = set(programs.placeholders_in(command))
    has_identity = keys.auth == "mutual" and keys.fault != "no-client-certificate"
    if {"certificate", "key"} & used and not has_identity:
        yield "a client has {certificate} and {key} only with auth = mutual; {ca} is its root"
    if keys.response and "path" not in used:
        yield "client_command must ask for {path} to get a `response` of that size"


def listing() -> Iterator[dict[str, object]]:
    """Yield one row for each side of each stack, with the reason for each setting that it lacks."""

    def why_not(stack: str, side: Side, protocol: str, setting: str) -> str | None:
        key, value = setting.split("=")
        both = dict.fromkeys(("stack", "client_stack", "server_stack"), stack)
        keys = ArmKeys.model_validate({**both, "protocol": protocol, key: value})
        return next(_unimplemented(keys, side), None)

    for name, spec in stacks.SPECS.items():
        for side in SIDES:
            first, *others = _endpoints(name, side)
            lacks = {each: why_not(name, side, first, each) for each in _LISTED_SETTINGS}
            yield {
                "name": name,
                "side": side,
                "title": spec.title,
                "protocols": [first, *others],
                "groups": sum(name in each.stacks for each in algorithms.groups()),
                "signatures": sum(name in each.stacks for each in algorithms.signatures()),
                "lacks": {setting: reason for setting, reason in lacks.items() if reason},
            }
