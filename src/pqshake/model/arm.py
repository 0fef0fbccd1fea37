"""An arm: what is compared, and all that follows from its keys."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from random import Random
from typing import Any, Self

from pydantic import model_validator

from pqshake.model import (
    algorithms,
    har,
    labels,
    own_chain,
    programs,
    protocols,
    stacks,
    support,
    units,
)
from pqshake.model.algorithms.provided import ProvidedName
from pqshake.model.arm_keys import ALGORITHM_KEYS, ArmKeys, read_operation
from pqshake.model.capabilities import Endpoint, is_set
from pqshake.model.page import Page
from pqshake.model.protocols import ProtocolSpec
from pqshake.model.stacks import StackSpec

# The columns that every row has. The others appear when an arm departs from their default.
CORE_COLUMNS = ("protocol", "group", "signature", "auth")

SIDE_STACKS = ("client_stack", "server_stack")

# What an operation works on. The others take either: "keygen" stands for "keygen of group" and
# "keygen of signature", whichever of the two the experiment names.
_SUBJECTS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("encapsulate", "decapsulate"), ("group",)),
    **dict.fromkeys(("sign", "verify"), ("signature",)),
    "version": (),
}
_OF_HANDSHAKES = (
    *("cipher", "hello", "ocsp", "compression", "client_slowdown", "issuer", "scts", "padding"),
    *("page", "resumed"),
)

# Chromium's median ClientHello, less its X25519MLKEM768 key and its draft list of trust anchors.
# benchmarks/browser_hello.py measures it.
_BROWSER_HELLO_BYTES = 1780 - 1216
_X25519_OFFER_BYTES = 36 + 2  # the key share, and the group's place in the list
_BROWSER_TIMER_MS = 300  # Chromium's first probe timeout over QUIC


class Arm(ArmKeys):
    """One protocol with its algorithms and options."""

    @model_validator(mode="after")
    def _settle(self) -> Self:
        """Fill in what follows from other keys, and refuse keys that contradict each other."""
        if self.issuer and isinstance(self.chain, str):
            raise ValueError("`issuer` and `chain` both name the issuers; give `chain` a number")
        for name in (self.group, self.signature, self.issuer):
            if isinstance(name, ProvidedName) and not self.provider:
                raise ValueError(f"unknown algorithm '{name}'; give its case the `provider` too")
        if self.page and self.response:
            raise ValueError("a `page` has its own responses; leave `response` out")
        if self.resumed_pct and self.mode != "full":
            raise ValueError("`resumed` mixes full and resumed handshakes; leave `mode` out")
        implied = {**own_chain.implied_keys(self), **self._from_operation(), **self._from_stacks()}
        if self.page and "protocol" not in self.model_fields_set:
            implied["protocol"] = protocols.HTTP2.name
        if "auth" not in self.model_fields_set:
            implied["auth"] = self.spec.default_auth
        self.__dict__.update(implied)  # the model is frozen from here on
        return self

    def _from_stacks(self) -> Mapping[str, object]:
        client, server = map(self._stack_of, SIDE_STACKS, programs.COMMAND_KEYS)
        both = client if client == server else ""
        return {"stack": both, "client_stack": client, "server_stack": server}

    def _stack_of(self, key: str, command_key: str) -> str:
        """A user's program keeps its own library, unless its side's stack is named."""
        if key not in self.model_fields_set:
            return stacks.OWN.name if getattr(self, command_key) else self.stack
        if getattr(self, key) == stacks.OWN.name and not getattr(self, command_key):
            raise ValueError(f"{key} = own needs a program; set `{command_key}` too")
        return str(getattr(self, key))

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Return a copy. As in a file, a new `stack` is that of both sides."""
        if update and "stack" in update:
            update = {**dict.fromkeys(SIDE_STACKS, update["stack"]), **update}
        return super().model_copy(update=update, deep=deep)

    def _from_operation(self) -> Mapping[str, object]:
        valid = self.spec.operations
        operation, _, subject = self.operation.partition(" of ")
        if not valid:
            if operation:
                local = (each.name for each in protocols.specs() if each.operations)
                raise ValueError(f"`operation` needs protocol {' or '.join(local)}")
            return {}
        if operation not in valid:
            raise ValueError(f"protocol {self.protocol} needs an `operation`: {', '.join(valid)}")
        unused = {"auth", "response", "mode", "certificate", *_OF_HANDSHAKES}
        for key in sorted(unused if operation == "s_client" else unused | {"chain", "fault"}):
            if is_set(key, self):
                raise ValueError(f"`{key}` has no effect on {operation}; leave it out")
        subjects = _SUBJECTS.get(operation, ALGORITHM_KEYS)
        written = [key for key in subjects if key in self.model_fields_set] or subjects
        kept = [subject] if subject in written else written[:1]
        return {"operation": operation} | {key: "" for key in ALGORITHM_KEYS if key not in kept}

    @staticmethod
    def expand(key: str, value: object) -> list[object]:
        """Return the values that one written value stands for: a selector names several."""
        if isinstance(value, ProvidedName):
            return [value]
        if key == "group":
            return [found.name for found in algorithms.select_groups(str(value))]
        if key == "signature":
            return [found.name for found in algorithms.select_signatures(str(value))]
        if key == "operation" and " of " not in (name := read_operation(value)):
            return [f"{name} of {subject}" for subject in ALGORITHM_KEYS]
        return [value]

    def columns(self) -> dict[str, object]:
        """Return the arm's factor columns in the results."""
        return {
            "protocol": self.protocol,
            "group": self.group,
            "signature": self.signature,
            "auth": "" if self.spec.is_local else self.auth,
            "cipher": self.cipher,
            "chain": self.chain,
            "issuer": self.issuer,
            "response_bytes": self.response,
            "page": har.label(self.page) if self.page else "",
            "resumed_pct": self.resumed_pct,
            "mode": self.mode,
            "hello": self.sent_hello,
            "scts": self.scts,
            "ocsp": str(self.ocsp).lower(),
            "compression": self.compression,
            "padding_bytes": self.padding,
            "client_slowdown": self.client_slowdown,
            "stack": self.stack,
            "client_stack": self.client_stack,
            "server_stack": self.server_stack,
            "client_command": labels.as_text(self.client_command),
            "server_command": labels.as_text(self.server_command),
            "nginx_config": programs.directives_label(self.nginx_config),
            "provider": programs.provider_label(self.provider),
            "fault": self.fault,
            "certificate": own_chain.label(self),
            "operation": self.operation,
            "label": labels.as_text(self.label),
        }

    @property
    def spec(self) -> ProtocolSpec:
        """What is known about its protocol."""
        return protocols.spec(self.protocol)

    @property
    def client_spec(self) -> StackSpec:
        """What is known about its client's stack."""
        return self._stack_spec(self.client_stack)

    @property
    def server_spec(self) -> StackSpec:
        """What is known about its server's stack."""
        return self._stack_spec(self.server_stack)

    def _stack_spec(self, name: str) -> StackSpec:
        if name == stacks.OWN.name and self.signature in (stacks.OWN.algorithms or ()):
            newer = stacks.OWN_WITH_STANDARD_KEYS
            signatures = map(algorithms.signature, self.issuers)
            if all(newer.certificate_tool in each.stacks for each in signatures):
                return newer
        return stacks.spec(name)

    @property
    def client(self) -> Endpoint:
        """What is known about its client."""
        client = support.endpoint(self, "client")
        if self.spec.transport == "udp" and self.sent_hello == "browser":
            return replace(client, first_timer_ms=_BROWSER_TIMER_MS)
        return client

    @property
    def server(self) -> Endpoint:
        """What is known about its server."""
        return support.endpoint(self, "server")

    @property
    def smallest_mtu(self) -> int:
        """The narrowest path that its first packets can take."""
        return max(self.spec.smallest_mtu, self.client.smallest_mtu, self.server.smallest_mtu)

    @property
    def issuers(self) -> tuple[str, ...]:
        """The algorithm that signs each generated certificate, from the leaf up to the root."""
        return own_chain.issuers(self)

    @property
    def copies_chain(self) -> bool:
        """Whether a copy of the user's chain runs: it has no key, or must be signed anew."""
        return own_chain.is_copied(self)

    @property
    def server_issuers(self) -> tuple[str, ...]:
        """The algorithm of each signature that the client verifies in the server's chain."""
        return own_chain.server_issuers(self)

    @property
    def log_signature(self) -> str:
        """The algorithm of the timestamps: the issuer's, unless a copied chain keeps its own."""
        return own_chain.log_signature(self)

    @property
    def sent_hello(self) -> str:
        """Its `hello`, or "own" where that is "browser" and the client cannot imitate one."""
        return "own" if self.hello == "browser" and support.why_no_browser(self) else self.hello

    @property
    def has_second_key_share(self) -> bool:
        """Whether the hello has an x25519 share too, for servers that lack the arm's group."""
        if self.sent_hello != "browser" or self.mode == "retry":
            return False
        return algorithms.group(self.group).kind != "classical"

    @property
    def hello_bytes(self) -> int | None:
        """The size that the ClientHello is filled up to, before any session ticket."""
        if self.sent_hello in ("minimal", "own"):
            return None
        if self.hello != "browser":
            return units.size_bytes(self.hello)
        lacking = 0 if self.has_second_key_share else _X25519_OFFER_BYTES
        return _BROWSER_HELLO_BYTES - lacking + algorithms.group(self.group).public_key_bytes

    @property
    def resumes(self) -> bool:
        """Whether its connections resume a session, and so carry no certificate."""
        return self.mode in ("resume", "early-data")

    @property
    def resumed_pct(self) -> float:
        """The share of its connections that resume, where the others do not."""
        return float(self.resumed.removesuffix("%"))

    @property
    def resuming(self) -> Self:
        """The arm whose handshake its share of `resumed` connections makes."""
        return self.model_copy(update={"mode": "resume", "resumed": "0%"})

    @property
    def handshakes(self) -> list[Self]:
        """An arm for each kind of handshake that it makes. One that resumes is the last."""
        return [self, self.resuming] if self.resumed_pct else [self]

    @property
    def takes_tickets(self) -> bool:
        """Whether its server must issue session tickets."""
        return self.resumes or self.resumed_pct > 0

    def draw_resumed(self, seed: int, page: Page | None) -> list[bool]:
        """Return whether each connection of a trial resumes. Only the seed decides which do."""
        random = Random(f"{seed} resumed")
        return [
            100 * random.random() < self.resumed_pct for _ in range(page.origins if page else 1)
        ]

    @property
    def loaded_page(self) -> Page | None:
        """The page that each of its trials loads."""
        return har.read(self.page) if self.page else None

    @property
    def response_sizes(self) -> list[int]:
        """The bytes of each body that a trial fetches."""
        page = self.loaded_page
        return [each.body_bytes for each in page.requests] if page else [self.response]

    @property
    def full_round_trips(self) -> float:
        """At least how many round trips its `total_ms` takes with a plain, full handshake."""
        return self.spec.round_trips + self.spec.further_exchanges(self.group)

    @property
    def round_trips(self) -> float:
        """At least how many round trips its `total_ms` takes."""
        return self.full_round_trips + {"retry": 1, "early-data": -1}.get(self.mode, 0)

    def modelled(self) -> dict[str, str]:
        """Return a sentence for each key whose effect stands in for the real thing."""
        said = {}
        if self.copies_chain:
            said["certificate"] = own_chain.modelled(self)
        if self.hello_bytes:
            said["hello"] = (
                "The ClientHello's size is modelled: its key shares are real, and one extension of"
                " random bytes stands in for a browser's other extensions."
            )
        if self.scts and not self.client.verifies_scts:
            said["scts"] = (
                f"Only the bytes of certificate timestamps are modelled for {self.spec.title} on"
                f" {self.client_stack}: its client does not verify them."
            )
        if self.padding:
            said["padding"] = (
                "A padded certificate is a model of a scheme's size. It has random bytes in the"
                " leaf, and needs none of the computing that the scheme would."
            )
        if self.client_slowdown != 1:
            said["client_slowdown"] = (
                "The slow client is modelled: after each stretch of computing it waits until that"
                " has taken `client_slowdown` times its CPU time."
            )
        return said

    def notes(self) -> Iterator[str]:
        """Yield what a reader of the results must be told about the arm."""
        if self.page and (page := self.loaded_page):
            yield (
                f"The page {self.page.stem} has {len(page.requests):,} requests to {page.origins}"
                f" origins, and {page.body_bytes:,} bytes. Its replay has no DNS, no work in the"
                " servers' applications and no rendering."
            )
        yield from self.modelled().values()
        if self.sent_hello == "own":
            yield (
                'Where the column `hello` says "own", the client sent its own ClientHello and not a'
                f" browser's, because {support.why_no_browser(self)}."
            )
        elif self.client.first_timer_ms != support.endpoint(self, "client").first_timer_ms:
            yield (
                "With a browser's hello, the QUIC client also has Chromium's first timer: it sends"
                f" a lost first flight again after {_BROWSER_TIMER_MS} ms."
            )
        if self.spec.carries_any_data:
            yield (
                f"{self.spec.title} are timed whatever they send. No algorithm was proved in a row"
                " whose `negotiated_group` is empty: its `group` and `signature` only say what the"
                " programs were given."
            )

    def uses(self) -> list[algorithms.Algorithm]:
        """Return every algorithm that the arm uses."""
        signatures = dict.fromkeys((self.signature, *self.issuers, *self.server_issuers))
        return [
            *([algorithms.group(self.group)] if self.group else []),
            *(algorithms.signature(name) for name in signatures if name),
        ]

    def needs(self) -> set[str]:
        """Return what must be installed to run the arm."""
        sides = (self.client_spec, self.server_spec)
        used = [*sides, *(stacks.SPECS[side.certificate_tool] for side in sides)]
        needs = self.client.needs.union(self.server.needs, *(each.needs for each in used))
        if any(each.has_oqs_provider for each in used):
            needs = needs.union(*(algorithm.needs for algorithm in self.uses()))
        if self.compression != "none":
            needs |= {"compression"}
        if own_chain.has_only_a_seed(self):
            needs |= stacks.OPENSSL_3_5.needs  # only it can expand a seed
        return set(needs)

    def why_unsupported(self) -> str | None:
        """Return why the arm cannot run, if that is known without starting anything."""
        reasons = (why for each in self.handshakes for why in support.reasons(each, self.uses()))
        return next(reasons, None)

    @property
    def other_group(self) -> str:
        """A classical group that is not the arm's: the wrong guess of a retry, or of a server."""
        return "secp256r1" if self.group == "x25519" else "x25519"

    @property
    def offered_groups(self) -> tuple[str, ...]:
        """The client's groups. Only the first gets a key share, so a retry asks for the second."""
        return (self.other_group, self.group) if self.mode == "retry" else (self.group,)

    @property
    def server_group(self) -> str:
        """The only group that the arm's server has."""
        return self.other_group if self.fault == "missing-group" else self.group

    @property
    def must_fail(self) -> bool:
        """Whether the arm is a negative control, whose failures are its results."""
        return self.fault != "none"
