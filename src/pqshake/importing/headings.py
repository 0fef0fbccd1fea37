"""What a column holds, told from its heading."""

import re
from dataclasses import dataclass
from typing import Literal

from pqshake.importing.factors import TIME_UNITS

Kind = Literal["index", "factor", "status", "summary", "time", "bytes", "other"]

_OTHER_UNITS = ("%", "pct", "percent", "kbit", "mbit", "kbit/s", "mbit/s", "kbps", "mbps")
_UNITS = "|".join(sorted((*TIME_UNITS, *_OTHER_UNITS), key=len, reverse=True))
_WITH_UNIT = re.compile(rf"(.*?)(?: in |[ _/,]*[ _/(\[])({_UNITS})[)\]]?", re.IGNORECASE)
_TIME_OF = re.compile(r"(.+?)[ _](?:handshake[ _])?(?:time|latency|duration)", re.IGNORECASE)
_BYTES_OF = re.compile(r"(.+?)[ _(\[]+bytes(?:[ _](\w+))?[)\]]?", re.IGNORECASE)


def _each(meaning: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), meaning)


_INDEXES = re.compile(
    r"(handshake|connection|run|trial|sample|test)?(id|no|nr|num|number)?"
    r"|index|idx|i|n|row|iteration|iter|repeat|repetition|attempt|seq|unnamed0|timestamp|date"
)
_FACTORS = {
    **_each("protocol", "protocol proto"),
    **_each("group", "group kem kex keyexchange curve algorithm alg algo"),
    **_each("signature", "signature sig sigalg signaturealgorithm"),
    **_each("auth", "auth"),
    **_each("stack", "stack library"),
    **_each("response", "response responsebytes"),
    **_each("host", "host machine"),
    **_each("network.delay", "delay onewaydelay"),
    **_each("network.loss", "loss packetloss lossrate"),
    **_each("network.rate", "rate bandwidth"),
}
_STATUSES = {
    **_each("word", "status outcome result"),
    **_each("flag", "ok success succeeded"),
    **_each("exit", "exit exitcode exitstatus returncode rc"),
}
_TIMES = {
    **_each("handshake_ms", "time latency duration elapsed ms elapsedtime"),
    **_each("handshake_ms", "handshake handshaketime handshakeduration handshakelatency"),
    **_each("total_ms", "total totaltime timetolastbyte"),
}
_BYTES = {
    **_each("bytes_total", "bytes bytestotal totalbytes"),
    **_each("bytes_up", "bytesup"),
    **_each("bytes_down", "bytesdown"),
}
_SUMMARIES = _each("", "mean average avg median sd std stddev min max")


@dataclass(frozen=True)
class Heading:
    """A column of a table. `label` is the algorithm that it belongs to, in a wide table."""

    position: int
    text: str
    kind: Kind
    meaning: str = ""
    label: str | None = None
    unit: str | None = None


def factor_key(name: str) -> str | None:
    """Return the `--set` key that a column or parameter of this name stands for."""
    return _FACTORS.get(_bare(name))


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def read_heading(position: int, text: str) -> Heading:
    """Classify a heading. One that is none of the known words has the kind "other"."""
    name, unit = text.removeprefix("# "), None
    if match := _WITH_UNIT.fullmatch(name):
        name, unit = match[1], re.sub("pct|percent", "%", match[2].casefold())
    bare = _bare(name)
    if bare == "response" and unit in TIME_UNITS:
        return Heading(position, text, "other", label=name, unit=unit)
    known: dict[Kind, dict[str, str]] = {
        "time": _TIMES,
        "factor": _FACTORS,
        "status": _STATUSES,
        "bytes": _BYTES,
        "summary": _SUMMARIES,
    }
    for kind, meanings in known.items():
        if bare in meanings:
            return Heading(
                position, text, kind, meanings[bare], unit="ms" if bare == "ms" else unit
            )
    if _INDEXES.fullmatch(bare):
        return Heading(position, text, "index")
    if match := _BYTES_OF.fullmatch(name):
        meaning = _BYTES.get(_bare(f"bytes{match[2] or ''}"), "")
        return Heading(position, text, "bytes", meaning, match[1])
    match = _TIME_OF.fullmatch(name)
    return Heading(position, text, "other", label=match[1] if match else name, unit=unit)
