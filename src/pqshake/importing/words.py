"""All that an import reads into the words of a heading. docs/import.md lists it."""

import re

from pqshake.importing.options import TIME_UNITS, known_name
from pqshake.model import algorithms

# Each line has the role of a column, then the headings that have it. `vague` is the handshake's
# time unless another column is. The last six are ways to say how an attempt ended.
_ROLES = f"""
vague time latency duration elapsed elapsedtime {" ".join(TIME_UNITS)}
handshake_ms handshake handshaketime handshakeduration handshakelatency timeappconnect appconnect
total_ms total totaltime timetotal timetolastbyte ttlb
bytes_total bytes bytestotal totalbytes
bytes_up bytesup
bytes_down bytesdown
protocol protocol proto
group group kem kex keyexchange curve algorithm alg algo
signature signature sig sigalg signaturealgorithm
auth auth
stack stack library
response response responsebytes
host host machine
network.delay delay onewaydelay
network.loss loss packetloss pktloss lossrate
network.rate rate bandwidth
status status outcome result statuscode
success ok success succeeded valid
exit exit exitcode exitstatus returncode rc curlexit curlexitcode
http httpcode httpstatus httpstatuscode responsecode
error error err errormsg errormessage errortype failed
timeout timeout timedout
"""
ROLES = {name: line.split()[0] for line in _ROLES.splitlines() for name in line.split()[1:]}
INDEX = re.compile(
    r"(handshake|connection|run|trial|sample|test)?(id|no|nr|num|number)?"
    r"|index|idx|i|n|row|iteration|iter|repeat|repetition|attempt|seq|unnamed0|timestamp|date"
)
# The variables of `curl --write-out`, which are in seconds.
CURL = re.compile(r"(time)?(namelookup|appconnect|pretransfer|starttransfer)|time(connect|total)")

_STATISTIC = re.compile(
    r"\b(mean|average|avg|median|med|min|max|minimum|maximum|geomean|best|worst|sd|std|stdev|stddev"
    r"|deviation|variance|sem|stderr|iqr|mad|ci|ci95|percentiles?|pctl|quantile|quartile|[ec]?cdf"
    r"|[pq](\d\d?|99\d+|100)|\d\d?(st|nd|rd|th)|throughput|(?<!ntru )[rtqhc]ps"
    r"|ops|per (s|sec|second|min|minute))\b"
    r"|^([\d ]+%|(%|percent|percentage|cumulative)( of| requests| served)*)$"
)
_COUNT = re.compile(
    r"((n|num|number|of) )*(n|counts?|frequency|freq|samples|runs|iterations|repeats|trials"
    r"|attempts|connections|conns|handshakes|requests|successes|successful|failures|observations)"
)
_TIME = re.compile(r"times?|latency|lat|duration|elapsed|handshake|hs|tls|connect|total|response")
_OTHER_QUANTITY = re.compile(
    r"[kmg]?i?b|[kmg]?(bits?|bps)|bytes?|size|length|cpu|mem|memory|rss|heap|ram|cycles|energy"
    r"|instructions|power|joules|temp|temperature|packets|pkts|segments|retransmi\w+|retries|errors"
    r"|code|port|pid|seed|version|offset|epoch|timestamp|ts|start|end|speed|goodput|rtt|ping|dns|id"
    r"|is|flag|enabled|ratio|overhead|diff|delta|speedup|keygen|(en|de)(c|caps?)|sign|verify"
)
# What an experimenter sets. Rows that differ in one of these must not be pooled.
_SETTING = re.compile(
    r"rtt|delay|latency|loss|drop|jitter|bandwidth|bw|rate|mtu|payload|concurrency|clients|threads"
    r"|workers|connections|level|initcwnd|cwnd|chain|depth|resumed|resumption|reused|warmup"
)
# Parts of the names of algorithms, also of those that pqshake lacks, and of their kinds.
_ALGORITHM = re.compile(
    r"kem|dsa|25519|x448|secp|prime\d|brainpool|ecdh|ffdhe|rsa\d*\b|kyber|saber|ntru|frodo|bike"
    r"|hqc|si[kd][eh]|newhope|mceliece|dilithium|falcon|sphincs|picnic|qtesla|rainbow|mayo|snova"
    r"|xmss|hawk|sqisign|\b(classic|classical|traditional|hybrid|baseline|pq|pqc|post ?quantum)\b"
)
# What else such a name may have. Any other word, as in `x25519_pk`, may be another quantity.
_VARIANT = re.compile(
    r"[lpvx]|i+|ml|fn|slh|ec|ed|pss|aes|hps|hrss|sha|shake|simple|robust|fast|small|padded|plus"
    r"|post|quantum|oqs|quic|and|or"
)


def bare(text: str) -> str:
    """Return a heading without its case and punctuation."""
    return re.sub(r"[\W_]", "", text.casefold())


def _words(text: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text.replace("/", " per ")).casefold()
    return re.findall(r"[^\W_]+|%(?!{)", spaced)


def _has(pattern: re.Pattern[str], text: str) -> bool:
    return any(map(pattern.fullmatch, _words(text)))


def is_known_algorithm(name: str) -> bool:
    """Whether pqshake has a group or a signature of this name."""
    finders = (algorithms.group, algorithms.signature)
    return not name.isdigit() and any(known_name(find, name) for find in finders)


def mentions_an_algorithm(text: str) -> bool:
    """Whether a text has the name of an algorithm or a kind in it."""
    return bool(_ALGORITHM.search(" ".join(_words(text)))) or is_known_algorithm(text)


def is_like_an_algorithm(name: str) -> bool:
    """Whether a name is an algorithm's or a kind's, whether or not pqshake has it."""
    rest = (word for word in _words(name) if word.isalpha() and not _ALGORITHM.search(word))
    is_plain = all(_VARIANT.fullmatch(word) or _TIME.fullmatch(word) for word in rest)
    is_like = is_plain and bare(name) != "kem" and mentions_an_algorithm(name)
    return is_like or is_known_algorithm(name)


def is_statistic(text: str) -> bool:
    """Whether a heading names a figure about several times."""
    return bool(_STATISTIC.search(" ".join(_words(text)))) and not _has(_OTHER_QUANTITY, text)


def is_count(text: str) -> bool:
    """Whether a heading names a number of attempts."""
    return bool(_COUNT.fullmatch(" ".join(_words(text))))


def is_setting(text: str) -> bool:
    """Whether a heading names something that an experimenter sets."""
    return _has(_SETTING, text)


def is_quantity(text: str) -> bool:
    """Whether a heading says what was measured, and so names no group."""
    return any(_has(each, text) for each in (_OTHER_QUANTITY, _SETTING, _COUNT, _TIME))
