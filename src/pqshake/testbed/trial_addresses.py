"""Addresses that are one trial's alone.

The link needs them to tell apart the programs that choose their own ports, and a host keeps a path
MTU for each address. Such a trial gets one on the server and one on the client. Each host's route
to the one has the other as its source, so a program that connects to the first uses the second.
"""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from itertools import count

from pqshake.common.errors import RunError
from pqshake.model.network.model import Transport
from pqshake.testbed import addressing, tools
from pqshake.testbed.hosts import Host

_FIRST_NUMBER, _END_NUMBER = 64 * 256, 255 * 256  # above the hosts, and below the links' routers
_PAIRS_AT_A_TIME = 16

Pair = tuple[str, str]  # the client's address and the server's
_Path = tuple[Host, Host, Transport]


class TrialAddresses:
    """Makes pairs of addresses when they are first needed, and lends each to one trial."""

    def __init__(self, transports: Sequence[Transport], mac_of: Callable[[Host], str]) -> None:
        self._transports, self._mac_of = transports, mac_of
        self._numbers = count(_FIRST_NUMBER)
        self._free: dict[_Path, deque[Pair]] = defaultdict(deque)
        self._returned: dict[_Path, list[Pair]] = defaultdict(list)
        self._lent: dict[Pair, _Path] = {}
        self._making = asyncio.Lock()

    async def take(self, client: Host, server: Host, transport: Transport) -> Pair:
        """Return a pair whose routes carry those settings, and have learnt nothing."""
        path = client, server, transport
        async with self._making:
            if not self._free[path]:
                returned = self._returned.pop(path, [])
                self._free[path].extend(await asyncio.to_thread(self._make, *path, returned))
        pair = self._free[path].popleft()
        self._lent[pair] = path
        return pair

    def give_back(self, pair: Pair) -> None:
        """Let a later trial have a pair."""
        self._returned[self._lent.pop(pair)].append(pair)

    def _make(
        self, client: Host, server: Host, transport: Transport, returned: list[Pair]
    ) -> list[Pair]:
        """Linux keeps a learnt path MTU with the route, so returned pairs get new routes."""
        subnet = self._transports.index(transport)
        lacking = range(len(returned), _PAIRS_AT_A_TIME)
        pairs = [(self._address(subnet), self._address(subnet)) for _ in lacking] + returned
        for host, peer, end in ((client, server, 0), (server, client, 1)):
            lines = [f"route delete {pair[not end]}/32" for pair in returned]
            for pair in pairs:
                lines += addressing.route_commands(
                    host, pair[end], f"{pair[not end]}/32", transport
                )
                lines.append(addressing.neighbour_command(host, pair[not end], self._mac_of(peer)))
            tools.batch("ip", lines, host)
        return pairs

    def _address(self, subnet: int) -> str:
        if (number := next(self._numbers)) >= _END_NUMBER:
            raise RunError(
                "too many trials with addresses of their own ran at once; lower `load`, `deadline`"
                " or the number of hosts"
            )
        return f"10.{subnet}.{number // 256}.{number % 256}"
