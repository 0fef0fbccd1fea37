"""The certificates and keys of each arm: made once in a run, and gone with it."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from pqshake.common.subprocesses import ToolError, output_of
from pqshake.model import algorithms, own_chain, stacks
from pqshake.model.arm import Arm
from pqshake.pki.authority import HOST_NAME, Authority, Edits, Identity, KeyType
from pqshake.software import Installation

_RSA_PKCS1_SHA256 = 0x0401  # RFC 6962 has no PSS


@dataclass(frozen=True)
class Credentials:
    """What the two sides of an arm hold, with its `fault` applied."""

    host_name: str  # or an IP address
    server: Identity
    client_trusts: Path
    client: Identity | None
    server_trusts: Path | None  # set if the server demands a certificate


def _keys(tool: str, *names: str) -> tuple[KeyType, ...]:
    def key_type(each: algorithms.Algorithm) -> KeyType:
        scheme = _RSA_PKCS1_SHA256 if each.family == "RSA" else each.code_point
        return KeyType(*each.key_type(tool), each.digest, scheme)

    return tuple(key_type(algorithms.signature(name)) for name in names)


class Pki:
    """Has each stack's `openssl` make its files, as many at a time as there are cores."""

    def __init__(self, installed: Installation, work: Path) -> None:
        cores = asyncio.Semaphore(len(os.sched_getaffinity(0)))

        async def openssl(tool: str, *arguments: str | Path) -> str:
            async with cores:
                return await output_of(
                    [installed.tool("openssl", tool), *arguments], installed.env(tool)
                )

        self._authority = cache(
            lambda tool: Authority(work / f"pki-{tool}", partial(openssl, tool))
        )

    async def prepare(self, arms: Sequence[Arm]) -> tuple[dict[Arm, Credentials], dict[Arm, str]]:
        """Return the credentials of the arms that can work, and why the others cannot."""

        async def outcome(arm: Arm) -> Credentials | str:
            try:
                return arm.why_unsupported() or await self._credentials(arm)
            except ToolError as error:
                return f"no usable certificate: {error}"

        outcomes = list(zip(arms, await asyncio.gather(*map(outcome, arms)), strict=True))
        return (
            {arm: found for arm, found in outcomes if isinstance(found, Credentials)},
            {arm: found for arm, found in outcomes if isinstance(found, str)},
        )

    async def _plain(self, tool: str, role: str, *names: str) -> Identity:
        return await self._authority(tool).plain(role, _keys(tool, *names))

    async def _credentials(self, arm: Arm) -> Credentials:
        tool, client_tool = arm.server_spec.certificate_tool, arm.client_spec.certificate_tool
        if arm.copies_chain or arm.scts or arm.ocsp or arm.padding:
            server = await self._edited(tool, arm)
        elif arm.certificate:
            server = await self._own(tool, arm, arm.certificate)
        else:
            server = await self._plain(tool, "server", arm.signature, *arm.issuers)
        host_name = own_chain.read(arm.certificate).host_name if arm.certificate else HOST_NAME
        credentials = Credentials(host_name, server, server.root, None, None)
        if arm.auth == "mutual":
            client = await self._plain(client_tool, "client", arm.signature, *arm.issuers)
            credentials = replace(credentials, client=client, server_trusts=client.root)
        if arm.fault == "no-client-certificate":
            return replace(credentials, client=None)
        if arm.fault == "untrusted-chain":
            stranger = await self._plain(tool, "other CA", "ed25519")
            return replace(credentials, client_trusts=stranger.root)
        return credentials

    async def _edited(self, tool: str, arm: Arm) -> Identity:
        path, extras = own_chain.copied(arm)
        sends_root = len(path) > 1 and path[-1].is_root
        keys = _keys(tool, arm.signature, *arm.issuers[: -1 if sends_root else None])
        on_path, others = (tuple(each.der for each in part) for part in (path, extras))
        logs = _keys(tool, arm.log_signature) * arm.scts
        edits = Edits(on_path, others, bool(arm.issuer), logs, arm.ocsp, arm.padding)
        return await self._authority(tool).edited(keys, edits)

    async def _own(self, tool: str, arm: Arm, certificate: Path) -> Identity:
        authority, key = self._authority(tool), arm.key or certificate
        own = await authority.own(certificate, key, arm.ca)
        is_ml_dsa = bool(own_chain.read_key(key).ml_dsa)
        if is_ml_dsa and tool == stacks.OQS.name:
            if own_chain.has_only_a_seed(arm):
                own = await self._authority(stacks.OPENSSL_3_5.name).rewritten(own)
            own = await authority.for_provider(own)
        elif is_ml_dsa and tool == stacks.OPENSSL_4_1.name and not arm.server_spec.is_openssl:
            try:
                own = await authority.rewritten(own)  # as its seed, which Go and BoringSSL need
            except ToolError:
                raise ToolError("this stack needs an ML-DSA key with its seed") from None
        await authority.check_pair(own)
        return own


_shared: dict[Path, Pki] = {}


def shared_pki(installed: Installation, work: Path) -> Pki:
    """Return the one Pki of a run, known by its private folder."""
    return _shared.setdefault(work, Pki(installed, work))
