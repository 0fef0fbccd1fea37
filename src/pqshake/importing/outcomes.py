"""The words and codes by which other tools say how an attempt ended."""

import re
from functools import partial

from pqshake.importing.columns import OUTCOMES, Column, Table, quoted
from pqshake.importing.sheet import FAILURES, TIMEOUTS

_SUCCESSES = ("ok", "success", "succeeded", "true", "yes", "pass", "passed")
_NO_ERROR = ("", "-", "0", "no", "false", "ok", "none", "null", "nil", "<nil>", "na", "n/a", "nan")
_CURL_TIMED_OUT = 28


def _outcome(table: Table, text: str, column: Column) -> str:
    word, role = re.sub(r"^(\d+)[.,]0+$", r"\1", text.casefold()), column.role
    if role == "exit" and re.fullmatch(r"-?\d{1,10}", word):
        if int(word) == _CURL_TIMED_OUT and any(each.is_curls for each in table.columns):
            return "timeout"
        return "failed" if int(word) else "ok"
    timed_out = role == "timeout" or re.search(r"timed? ?out", word)
    if role in ("error", "timeout"):
        return "ok" if word in _NO_ERROR else "timeout" if timed_out else "failed"
    if role == "success" and word in ("0", "1"):
        return "ok" if word == "1" else "failed"
    # Any response shows that the handshake worked. With none, curl writes 000.
    if word in _SUCCESSES or (role in ("http", "status") and re.fullmatch(r"[1-5]\d\d", word)):
        return "ok"
    if word in TIMEOUTS or (role == "http" and timed_out):
        return "timeout"
    if word in FAILURES or word in ("failure", "false", "no", "000") or role == "http":
        return "failed"
    remedy = "write ok, timeout or failed"
    if word.isdigit():
        remedy = f"add {table.option('exit', column)} if 0 is a success, or column.success if 1 is"
    raise ValueError(f"'{text}' is no outcome; {remedy}")


def read(table: Table) -> list[str]:
    """Return the worst that each row's columns say of how it ended, or "" if there are none."""
    columns = [table.read(each, partial(_outcome, table)) for each in table.of(*OUTCOMES)]
    for column, words in zip(table.of(*OUTCOMES), columns, strict=True):
        is_odd = "ok" not in words or not all(map(float.is_integer, column.numbers))
        if column.role in ("timeout", "error") and is_odd and not column.is_named:
            table.questions.append(
                f"'{column.heading}' may be a limit, a margin or a remark. If so, add"
                f" {table.option('ignore', column)}; if it says that attempts failed, name it"
                " under column.status"
            )
    rows = zip([""] * len(table.lines), *columns, strict=True)
    said = [min(row, key=("timeout", "failed", "ok", "").index) for row in rows]
    for column in table.of("http", "status"):
        ends = zip(said, column.cells, strict=True)
        errors = [end for end, code in ends if re.fullmatch(r"[45]\d\d", code)]
        if ok := errors.count("ok"):
            table.note(f"{ok:,} responses with an HTTP error count as ok: they were answered.")
        if failed := len(errors) - ok:
            others = quoted([each for each in table.of(*OUTCOMES) if each is not column])
            table.note(
                f"{failed:,} responses with an HTTP error count as failed, as {others} says. Their"
                f" handshakes worked; {table.option('status', column)} keeps their times."
            )
    return said
