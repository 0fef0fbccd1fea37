"""Loading the user's own OpenSSL provider into the programs of the arms that name it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pqshake.common import messages
from pqshake.common.errors import suggest
from pqshake.common.subprocesses import ToolError, output_of
from pqshake.drivers.base import Site
from pqshake.model import algorithms, stacks
from pqshake.model.algorithms.provided import ProvidedName
from pqshake.model.arm import Arm
from pqshake.software import Installation


@dataclass(frozen=True)
class _Offer:
    """The code points of what a provider offers to TLS, by name in lower case."""

    groups: dict[str, int] = field(default_factory=dict)
    signatures: dict[str, int] = field(default_factory=dict)

    def of(self, algorithm: algorithms.Algorithm) -> dict[str, int]:
        return self.signatures if algorithm.signature_bytes else self.groups

    @property
    def overlaps_oqs(self) -> bool:
        """Whether it has a name or a code point of oqs-provider's, as a fork of that does."""
        return any(
            each.name.casefold() in self.of(each) or each.code_point in self.of(each).values()
            for each in (*algorithms.groups(), *algorithms.signatures())
            if each.kind != "classical"
        )


_offers: dict[Path, _Offer] = {}


@dataclass(frozen=True)
class _WithProvider(Installation):
    configs: Mapping[str, Path]  # by stack

    def env(self, stack: str = "oqs") -> dict[str, str]:
        config = self.configs.get(stack)
        return super().env(stack) | ({"OPENSSL_CONF": str(config)} if config else {})


async def site_with(site: Site, module: Path, arms: Sequence[Arm]) -> tuple[Site, dict[Arm, str]]:
    """Return a site whose OpenSSL programs load a provider, and the arms that it cannot serve."""
    work = site.new_folder("provider")
    configs: dict[str, Path] = {}
    unsupported: dict[Arm, str] = {}
    for arm in arms:
        try:
            sides = (arm.client_spec, arm.server_spec)
            tools = [side.certificate_tool for side in sides]
            for stack in (*tools, *(side.name for side in sides if side.is_openssl)):
                if stack not in configs:
                    offer = _offers[module] = await _ask(site.installed, stack, module)
                    (work / f"{stack}.cnf").write_bytes(_config(module, stack, offer))
                    configs[stack] = work / f"{stack}.cnf"
        except ToolError as error:
            unsupported[arm] = f"OpenSSL cannot load the provider {module.name}: {error}"
        else:
            if reason := _lacking(arm, module):
                unsupported[arm] = reason
    loading = _WithProvider(site.installed.components, configs)
    return replace(site, installed=loading, work=work), unsupported


async def _ask(installed: Installation, stack: str, module: Path) -> _Offer:
    command = [installed.tool("pqshake-provider-names", stack), module]
    listing = await output_of(command, installed.env(stack) | {"OPENSSL_CONF": os.devnull})
    offer = _Offer()
    for verb, fields in (messages.decode(line.encode()) for line in listing.splitlines()):
        if "code_point" in fields:  # a provider may print, too
            table = offer.groups if verb == "group" else offer.signatures
            table[fields["name"].casefold()] = int(fields["code_point"])
    return offer


def _config(module: Path, stack: str, offer: _Offer) -> bytes:
    """Two providers of one algorithm would leave open which was measured."""
    with_oqs = stacks.spec(stack).has_oqs_provider and not offer.overlaps_oqs
    lines = [
        *("openssl_conf = openssl_init", "config_diagnostics = 1"),
        *("[openssl_init]", "providers = providers", "alg_section = algorithms"),
        # Where OpenSSL has an algorithm itself, the provider's takes its place.
        *("[algorithms]", 'default_properties = "?provider!=default"'),
        *("[providers]", "default = active", "own = own", *["oqsprovider = active"] * with_oqs),
        *("[active]", "activate = 1"),
        *("[own]", "activate = 1", "module = " + re.sub(r"[^\w/.-]", r"\\\g<0>", str(module))),
    ]
    return os.fsencode("\n".join(lines) + "\n")


def _lacking(arm: Arm, module: Path) -> str | None:
    offer = _offers[module]
    on_oqs = arm.client_spec.has_oqs_provider or arm.server_spec.has_oqs_provider
    for each in arm.uses():
        only_there = isinstance(each.name, ProvidedName) or (
            on_oqs and offer.overlaps_oqs and each.kind != "classical"
        )
        if only_there and each.name.casefold() not in offer.of(each):
            noun = "signature" if each.signature_bytes else "group"
            hint = suggest(each.name, offer.of(each)) if offer.of(each) else "it has none at all"
            return f"{module.name} offers TLS no {noun} called {each.name}; {hint}"
    return None


def named(arm: Arm, seen: str, *, is_signature: bool = False) -> str:
    """Return the arm's name for what was seen on the wire, if its provider has that code point."""
    if not arm.provider:
        return seen
    offer = _offers[arm.provider]
    own = arm.signature if is_signature else arm.group
    code = (offer.signatures if is_signature else offer.groups).get(own.casefold())
    ours = algorithms.signature_name if is_signature else algorithms.group_name
    return own if code is not None and seen in (ours(code), f"0x{code:04x}") else seen
