"""The user's own programs, nginx directives and OpenSSL provider; see docs/programs.md."""

import hashlib
import os
import re
import shlex
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from pqshake.common.errors import suggest
from pqshake.common.files import read_text
from pqshake.model import labels

COMMAND_KEYS = ("client_command", "server_command")
PLACEHOLDERS = (
    *("host", "address", "port", "path", "group", "cipher"),
    *("certificate", "key", "ca", "pin", "folder"),
)

_LONGEST_COMMAND = 10_000
_LARGEST_DIRECTIVES_BYTES = 1_000_000
# curl's %{name} and the shell's ${name} are not ours.
_BRACES = re.compile(r"(?<![%$])(?:\{(\{\w+\})\}|\{([A-Za-z_]+)\})")
_CURLY_QUOTES = re.compile("(?:^|\\s)[\u2018\u201c]")
_NOT_DIRECTIVES = re.compile(r"""(?<!\S)#.*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_RESERVED_DIRECTIVES = {
    "listen": "pqshake chooses the ports",
    "ssl_certificate": "use the key `certificate`",
    "ssl_certificate_key": "use the key `key`",
    "ssl_ecdh_curve": "use the key `group`",
    **dict.fromkeys(("http", "server"), "the file is already inside a server block"),
}


def read_command(value: object, base: Path) -> str:
    """Check a command, and return it with its files' names made absolute. "" stands for none."""
    text = str(value).replace("\\\n", " ").strip()
    if text.casefold() in ("", "none"):
        return ""
    if not isinstance(value, str) or "\0" in text:
        raise ValueError("write the program and its arguments as one string")
    if len(text) > _LONGEST_COMMAND:
        raise ValueError(f"it is over {_LONGEST_COMMAND:,} characters long; put it in a script")
    if _CURLY_QUOTES.search(text):
        raise ValueError("it has curly quotes, which do not join words; type straight ones")
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise ValueError(f"it cannot be split into words ({error}); check its quotes") from None
    for name in placeholders_in(text):
        if name not in PLACEHOLDERS:
            raise ValueError(
                f"{{{name}}} is no placeholder; {suggest(name, PLACEHOLDERS)}. To pass the braces"
                f" on, write {{{{{name}}}}}"
            )
    if not words[0] or re.match(r"\w+=", words[0]):
        raise ValueError("it must begin with a program; to set a variable, put `env` before it")
    located = [_located(word, base, is_program=place == 0) for place, word in enumerate(words)]
    return " ".join(map(_quoted, located))


def _located(word: str, base: Path, *, is_program: bool) -> str:
    """Like every other file name, one in a command starts from the experiment file's folder."""
    path = os.path.join(base, os.path.expanduser(word))  # noqa: PTH111, PTH118 (Path can raise)
    is_explicit = word.startswith(("./", "../", "~/")) or (is_program and "/" in word)
    looks_like_file = not is_program and ("." in word or "/" in word) and "{" not in word
    if is_explicit or (looks_like_file and os.path.isfile(path)):  # noqa: PTH113
        return str(Path(path).absolute()) + "/" * word.endswith("/")
    return word


def _quoted(word: str) -> str:
    """Quote a word only if it would be split, so that the command reads as it was written."""
    return word if word and not re.search(r"""[\s'"\\]""", word) else shlex.quote(word)


def program_of(command: str) -> str:
    """Return the name or path of a command's program, looking past `env NAME=VALUE`."""
    first, *rest = shlex.split(command)
    inner = next((word for word in rest if not re.match(r"(?!PATH=)\w+=", word)), "-")
    return inner if first == "env" and not inner.startswith(("-", "PATH=")) else first


def placeholders_in(command: str) -> list[str]:
    """Return the names in a command's braces."""
    return [found[2] for found in _BRACES.finditer(command) if found[2]]


def filled(command: str, values: Mapping[str, str]) -> list[str]:
    """Split a command and then fill it in, so that no value can add an argument."""
    return [
        _BRACES.sub(lambda found: found[1] or values[found[2]], word)
        for word in shlex.split(command)
    ]


def read_directives(path: Path) -> str:
    """Return the text of an `nginx_config`, or raise ValueError."""
    text = read_text(path, _LARGEST_DIRECTIVES_BYTES).replace("\N{NO-BREAK SPACE}", " ")
    for name in directive_names(text):
        if remedy := _RESERVED_DIRECTIVES.get(name):
            raise ValueError(f"{path.name} has the directive `{name}`; remove it: {remedy}")
    return text


def directive_names(text: str) -> list[str]:
    """Return the first word of each of nginx's directives."""
    statements = (each.split() for each in re.split(r"[;{}]", _NOT_DIRECTIVES.sub(" ", text)))
    return [words[0] for words in statements if words]


def directives_label(path: Path | None) -> str:
    """Return the name of an `nginx_config` in the results."""
    return file_label(path, read_directives(path).encode()) if path else ""


def check_provider(path: Path) -> None:
    """Raise ValueError unless a file can be a provider. It is not loaded, which would run it."""
    try:
        with path.open("rb") as file:
            is_library = file.read(4) == b"\x7fELF"
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}; check the path") from error
    if not is_library or not str(path).isprintable():
        raise ValueError(f"{path.name} is no shared library; name the provider's .so file")


def provider_label(path: Path | None) -> str:
    """Return a provider's name in the results."""
    return _module_label(path, path.stat().st_mtime_ns) if path else ""


@cache
def _module_label(path: Path, _modified_ns: int) -> str:
    return file_label(path, path.read_bytes())


def file_label(path: Path, content: bytes) -> str:
    """Return a file's name in the results: an edited file is another arm."""
    return labels.as_text(f"{path.name} ({hashlib.sha256(content).hexdigest()[:6]})")
