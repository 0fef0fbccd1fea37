"""Which handshakes to try, and what their endings show.

Each trial of the path differs from a small classical hello in one respect only, so a different
ending is due to that. A server with no classical group answers all of them with the same alert.
"""

import hashlib
from collections.abc import Callable
from dataclasses import replace

from pqshake.check.findings import Cause, Chain, Findings, Hello, Negotiated
from pqshake.check.probe import GROUPS, Answer, Offer, Prober
from pqshake.common.errors import RunError
from pqshake.model.arm import Arm
from pqshake.model.causes import Kind
from pqshake.pki import pem
from pqshake.software import cache

_CLASSICAL = ("x25519", "secp256r1", "secp384r1")
_SMALL = Offer(_CLASSICAL)
# A browser's hello with a session ticket, or with a key of ML-KEM-1024, is still below this.
LARGE_BYTES = 2500
_LARGE = Offer(_CLASSICAL, LARGE_BYTES)
_SPLIT = Offer(_CLASSICAL, split_ms=100)
_BROWSER_BYTES = Arm(group="X25519MLKEM768", hello="browser").hello_bytes or 0
_USUAL = Offer((*GROUPS, *_CLASSICAL), _BROWSER_BYTES)
# Hardly a server has this group, so it must ask for the other one that is offered.
_RARE_GROUP = "brainpoolP256r1tls13"
_SMALL_MSS = 536  # what every IPv4 path carries
_RECORD_HEADER_BYTES, _EXTENSION_HEADER_BYTES = 5, 4

_FIRST_WAIT_MS, _LEAST_WAIT_MS = 3000.0, 500.0
_REPEAT_EXTRA_MS = 1200  # so that a repeat outlasts the 1 s timer of a lost SYN
_MOST_SEARCH_STEPS = 26  # enough to start again after one failure by chance


class Examination:
    """All the connections of one check."""

    def __init__(self, prober: Prober) -> None:
        self._prober = prober
        self._wait_ms = _FIRST_WAIT_MS
        self._failed_once = 0

    async def run(self) -> Findings:
        self._small = await self._small_hello()
        self._wait_ms = _LEAST_WAIT_MS + 4 * self._small.ms
        large = await self._try(_LARGE, self._is_like_small)
        split = await self._try(_SPLIT, self._is_like_small)
        limit = None if self._is_like_small(large) else await self._largest_hello()
        cause = await self._cause(large, split, limit)

        usual = None
        if self._is_like_small(large) or (limit or 0) >= _BROWSER_BYTES:
            usual = await self._try(_USUAL, self._is_served)
            if not cause and not self._is_served(usual):
                cause = await self._cause_of_usual(usual)
        groups = {name: await self._group(name, avoid_faults=bool(cause)) for name in GROUPS}
        if not self._prober.chain and not cause and "protocol version" not in self._small.error:
            raise RunError(
                f"{self._prober.target} refused every TLS 1.3 hello ({self._small.error}); it may"
                " have only TLS 1.2, or serve only other names"
            )

        return Findings(
            server=str(self._prober.target),
            address=self._prober.address,
            groups=groups,
            negotiated=Negotiated(usual.group, usual.hello_retry)
            if usual and usual.ending == "ok" and usual.group
            else None,
            small_hello=self._hello(self._small),
            large_hello=self._hello(large),
            split_hello=self._hello(split),
            largest_hello_bytes=limit,
            cause=cause,
            chain=self._keep_chain(),
            connections=self._prober.connections,
            failed_once=self._failed_once,
        )

    def _is_like_small(self, answer: Answer) -> bool:
        return (answer.ending, answer.error) == (self._small.ending, self._small.error)

    def _is_served(self, answer: Answer) -> bool:
        return answer.ending == "ok" or self._is_like_small(answer)

    def _hello(self, answer: Answer) -> Hello:
        result = "works" if self._is_like_small(answer) else answer.ending
        return Hello(answer.hello_bytes, result, "" if result == "works" else answer.error)

    async def _try(self, offer: Offer, is_good: Callable[[Answer], bool]) -> Answer:
        """Return a failure only if it happens twice."""
        first = await self._prober.send(offer, self._wait_ms)
        if is_good(first):
            return first
        second = await self._repeat(offer)
        if is_good(second):
            self._failed_once += 1
        elif first.ending == "unreachable":
            raise self._unreachable(first)
        return second

    async def _repeat(self, offer: Offer) -> Answer:
        answer = await self._prober.send(offer, self._wait_ms + _REPEAT_EXTRA_MS)
        if answer.ending == "unreachable":
            raise self._unreachable(answer)
        return answer

    def _unreachable(self, answer: Answer) -> RunError:
        why = answer.error.replace("deadline passed", "no answer")
        return RunError(
            f"cannot connect to {self._prober.target} at {self._prober.address}: {why}. Check the"
            " name and the port, and that the server does not limit your connections"
        )

    async def _small_hello(self) -> Answer:
        answer = await self._try(_SMALL, _is_answered)
        if _is_answered(answer):
            return answer
        failure = f"even a small classical hello to {self._prober.target} failed"
        if answer.ending != "hang":
            raise RunError(f"{failure} ({answer.error}); check that the port speaks TLS")
        if _is_answered(await self._repeat(replace(_SMALL, mss=_SMALL_MSS))):
            raise RunError(
                f"{failure}: it hangs, but works in segments of {_SMALL_MSS} bytes. So the path"
                " drops the server's large packets. Clamp the MSS, and check again"
            )
        raise RunError(f"{failure} (no answer); check that the port speaks TLS")

    async def _largest_hello(self) -> int | None:
        """Bisect. A failure on the way is only suspected until it is the one to be reported."""
        works = self._small.hello_bytes + _EXTENSION_HEADER_BYTES - 1  # none lies in between
        suspects = [LARGE_BYTES]
        for _ in range(_MOST_SEARCH_STEPS):
            if suspects[-1] - works > 1:
                size = (works + suspects[-1]) // 2
                answer = await self._prober.send(Offer(_CLASSICAL, size), self._wait_ms)
                if self._is_like_small(answer):
                    works = size
                else:
                    suspects.append(size)
            elif len(suspects) > 1 and self._is_like_small(
                await self._repeat(Offer(_CLASSICAL, suspects[-1]))
            ):
                works = suspects.pop()
            else:
                return works
        return None

    async def _cause(self, large: Answer, split: Answer, limit: int | None) -> Cause | None:
        if not self._is_like_small(split):
            return Cause(
                Kind.SPLIT_HELLO,
                f"When a hello comes in two segments, {_fate(split)}. The server, or a middlebox"
                " before it, looks only at the first segment, and a post-quantum hello takes two.",
                "Update that server or middlebox.",
            )
        if self._is_like_small(large):
            return None
        above = f"above {limit:,} bytes" if limit else f"of {LARGE_BYTES:,} bytes"
        if large.ending == "hang" and await self._works_in_small_segments(_LARGE):
            mtu = limit and limit + _RECORD_HEADER_BYTES + large.header_bytes
            return Cause(
                Kind.PATH_MTU,
                f"A hello {above} hangs, but works in small segments. The path to the server drops"
                f" {f'packets above {mtu:,} bytes' if mtu else 'large packets'}, and does not say.",
                _PATH_REMEDY,
                mtu,
            )
        return Cause(
            Kind.SPLIT_HELLO,
            f"With a hello {above}, {_fate(large)}. A small one works even in two segments, so the"
            " server, or a firewall before it, limits the hello's size.",
            "Update that server or firewall, or raise its limit.",
        )

    async def _cause_of_usual(self, usual: Answer) -> Cause:
        if usual.ending == "hang" and await self._works_in_small_segments(_USUAL):
            return Cause(
                Kind.PATH_MTU,
                "A post-quantum handshake hangs, but works in small segments. Large hellos arrive,"
                " so the path from the server drops its large packets, and does not say.",
                _PATH_REMEDY,
            )
        return Cause(
            Kind.UNKNOWN,
            f"With a post-quantum hello, {_fate(usual)}. A larger classical hello works.",
            "Look for a server or middlebox that cannot pass over groups that it does not know.",
        )

    async def _works_in_small_segments(self, offer: Offer) -> bool:
        return self._is_served(await self._try(replace(offer, mss=_SMALL_MSS), self._is_served))

    async def _group(self, name: str, *, avoid_faults: bool) -> bool | None:
        """Whether the server takes a group. Past a fault it asks with a small first hello."""
        offer = Offer((_RARE_GROUP, name), mss=_SMALL_MSS) if avoid_faults else Offer((name,))
        answer = await self._try(offer, _is_answered)
        if answer.ending == "ok":
            return answer.group == name or None
        # Some servers refuse a hello with a reset or by closing.
        return False if answer.ending in ("alert", "reset", "closed") else None

    def _keep_chain(self) -> Chain | None:
        if not (certificates := self._prober.chain):
            return None
        text = pem.certificates_text(certificates)
        digest = hashlib.sha256(text.encode()).hexdigest()[:8]
        file = cache.folder("chains") / f"{self._prober.target.host[:100]}-{digest}.pem"
        file.write_text(text)
        return Chain(len(certificates), sum(map(len, certificates)), str(file))


_PATH_REMEDY = 'Clamp the MSS where the path narrows, or let ICMP "fragmentation needed" through.'


def _is_answered(answer: Answer) -> bool:
    return answer.ending in ("ok", "alert")


def _fate(answer: Answer) -> str:
    if answer.ending == "hang":
        how = "it arrives and gets no answer" if answer.acknowledged else "it is not acknowledged"
        return f"the handshake hangs: {how}"
    if answer.ending in ("reset", "closed"):
        return f"the connection is {answer.ending}"
    what = "server sends an alert" if answer.ending == "alert" else "handshake fails"
    return f"the {what} ({answer.error})"
