"""Proof of what ran: a connection is `failed` unless its handshake was the arm's.

Our timing clients report every handshake. Other programs' TLS is out of our reach, and some ignore
a mistake in their settings without a word, so each arm's first connection is read from the wire.
"""

import asyncio
from collections.abc import Awaitable, Mapping
from dataclasses import replace
from pathlib import Path

from pqshake.common.errors import RunError
from pqshake.drivers import user_provider
from pqshake.drivers.base import Attempt, Outcome, Site
from pqshake.drivers.client import outcome_of
from pqshake.model import algorithms, ciphers
from pqshake.model.arm import Arm
from pqshake.model.arm_keys import COMPRESSIONS
from pqshake.pcap import Handshake, Observation, read_capture

_SIZES = (
    *("hello_bytes", "key_share_bytes", "server_key_share_bytes"),
    *("certificate_bytes", "signature_bytes", "uncompressed_certificate_bytes"),
)
_UNPROVED = "its algorithms are not proved, because the arm's first connection did not succeed"


class WireProof:
    """What the wire showed of each arm's first connection."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self.first: dict[Arm, Observation] = {}

    async def watch(
        self, attempt: Attempt, connect: Awaitable[dict[str, str]], keylog: Path | None = None
    ) -> dict[str, str]:
        """Make a connection under capture, and return the client's answer."""
        async with self._site.capture() as path:
            answer = await connect
        arm = attempt.arm
        if answer["status"] != "ok" or (arm.spec.carries_any_data and "group" not in answer):
            return answer
        port = int(answer.get("client_port", attempt.source_port))
        keys = keylog if keylog and keylog.exists() and keylog.stat().st_size else None
        tshark = self._site.installed.tool("tshark")
        found = await asyncio.to_thread(read_capture, path, keys, tshark=tshark, at="client")
        ours = next((one for one in found.connections if one.client_port == port), None)
        if ours and (ours.handshake.group or ours.handshake.tls_1_3 is False):
            self.first[arm] = ours
        elif "group" not in answer:
            raise RunError(
                f"the capture of a {arm.protocol} connection shows no ServerHello, so its group"
                " cannot be proved; `pqshake doctor` checks tshark"
            )
        return answer

    def outcome(self, arm: Arm, answer: Mapping[str, str]) -> Outcome:
        """Turn an answer into an outcome. What it does not say is as in the first connection."""
        return checked_outcome(arm, answer, self._handshake(arm))

    def sizes(self, arm: Arm) -> dict[str, int]:
        """Return the sizes of the handshake messages that could be read."""
        return sizes({}, self._handshake(arm))

    def _handshake(self, arm: Arm) -> Handshake | None:
        return self.first[arm].handshake if arm in self.first else None


def sizes(answer: Mapping[str, str], first: Handshake | None = None) -> dict[str, int]:
    """Return the sizes of the handshake messages, as far as they were seen."""
    seen = ((key, answer.get(key, getattr(first, key, None))) for key in _SIZES)
    return {key: int(size) for key, size in seen if size is not None}


def checked_outcome(arm: Arm, answer: Mapping[str, str], first: Handshake | None = None) -> Outcome:
    """Turn an answer into an outcome, which is `failed` unless the arm's handshake is what ran."""
    said = dict(answer)
    if seen := _handshake(arm, answer, first):
        said["negotiated_group"], said["negotiated_signature"] = seen.group, seen.signature
        said["negotiated_cipher"] = ciphers.name(seen.cipher_suite) if seen.cipher_suite else ""
        said["hello_retry"] = str(seen.hello_retry).lower()
    if said["status"] == "failed" and arm.server_group != arm.group:
        sides = f"the client offers {arm.group} and the server has only {arm.server_group}"
        said["error"] = f"{sides}: {said['error']}"
    # A negative control that succeeds must show as such.
    if said["status"] == "ok" and (seen or not (arm.must_fail or arm.spec.carries_any_data)):
        error = mismatch(arm, seen, answer) if seen else _UNPROVED
        said |= {"status": "failed", "error": error} if error else {}
    return replace(outcome_of(said), sizes=sizes(answer, first))


def _handshake(arm: Arm, answer: Mapping[str, str], first: Handshake | None) -> Handshake | None:
    """Return what is known of a connection's handshake, or None if it did not come so far."""
    if "group" not in answer and not (first and "tls_ns" in answer):
        return None
    seen = replace(first) if first else Handshake()
    if "group" in answer:
        seen.tls_1_3 = answer["group"] != "0"
        seen.group = algorithms.group_name(int(answer["group"])) if seen.tls_1_3 else ""
        seen.hello_retry = answer.get("hello_retry") == "true"
        seen.resumed = answer.get("resumed") == "1"
        seen.auth = "mutual" if answer.get("client_signed") == "1" else "server"
    if "cipher" in answer:
        seen.cipher_suite = int(answer["cipher"])
    if "signature" in answer:
        size = int(answer.get("signature_bytes", 0))
        seen.signature = algorithms.signature_name(int(answer["signature"]), size)
    seen.group = user_provider.named(arm, seen.group)
    signature = answer.get("signature_name", seen.signature)
    seen.signature = user_provider.named(arm, signature, is_signature=True)
    return seen


def mismatch(arm: Arm, seen: Handshake, answer: Mapping[str, str]) -> str | None:
    """Say how a handshake differs from the arm's, if it does."""
    # A client of the user's chooses its own key shares, and may keep the keys that show the rest.
    is_users = bool(arm.client_command)
    if seen.tls_1_3 is False:
        return "the connection was not TLS 1.3"
    if seen.group != arm.group:
        return f"the group was {seen.group}, not {arm.group}"
    if arm.cipher not in (ciphers.DEFAULT, suite := ciphers.name(seen.cipher_suite or 0)):
        return f"the cipher suite was {suite}, not {arm.cipher}"
    if bool(seen.resumed) != arm.resumes:
        remedy = "; keep the client's state in {folder}" * is_users
        return f"the session was {'not ' * arm.resumes}resumed{remedy}"
    if seen.hello_retry != (arm.mode == "retry") and not is_users:
        return f"the server sent {'a' if seen.hello_retry else 'no'} HelloRetryRequest"
    if arm.mode == "early-data" and answer.get("early_data") != "1":
        return "the server did not take the request as early data"
    if arm.resumes:
        return None
    may_be_sealed = is_users or arm.spec.reader  # a wire reader has no keys
    if arm.signature not in ("", seen.signature) and (seen.signature or not may_be_sealed):
        return f"the signature was {seen.signature or 'not seen'}, not {arm.signature}"
    if arm.auth == "mutual" and seen.auth != "mutual" and (seen.auth or is_users):
        remedy = "; give it {certificate} and {key}" * is_users
        return f"the client was not seen to authenticate{remedy}"
    if (wanted := arm.hello_bytes) and int(answer["hello_bytes"]) != wanted:
        return f"the ClientHello had {answer['hello_bytes']} bytes, not {wanted}"
    if COMPRESSIONS[int(answer.get("compression", 0))] != arm.compression:
        return f"the server did not compress its certificates with {arm.compression}"
    return None
