"""Finding Go and Rust, and the pins of what they build."""

import base64
import hashlib
import os
import re
import shutil

import pytest

from pqshake import software
from pqshake.common.errors import RunError
from pqshake.common.resources import resource
from pqshake.software import packages, toolchains
from pqshake.software.recipes import recipes_for


@pytest.fixture
def give(tmp_path, monkeypatch):
    """An empty machine, and a function that puts a script on its PATH."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PQSHAKE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("PQSHAKE_STACK", raising=False)
    monkeypatch.setattr(toolchains, "_VERSIONED", tmp_path / "lib")

    def write(name, script):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    return write


def test_the_first_run_builds_none_of_the_other_stacks():
    names = {
        recipe.name for recipe in recipes_for(software.needs.closure(software.needs.FIRST_RUN))
    }
    assert names == {
        "openssl",
        "liboqs",
        "liboqs-hqc",
        "oqs-provider",
        "nghttp2",
        "nginx",
        "native",
    }


def test_the_client_alone_needs_no_server(give):
    assert set(software.missing(["tls"])) - set(software.missing(["client"])) == {"nginx"}


def test_a_bare_machine_gets_both_compilers_from_apt(give):
    assert {"cargo", "golang-go"} <= set(software.missing(["go", "rustls"]))


def test_an_old_go_gives_way_to_one_with_a_version_in_its_name(give, tmp_path):
    give("go", "echo go version go1.19.8 linux/amd64")
    assert toolchains.find_go() is None
    with pytest.raises(RunError, match=r"Go 1\.21 or later, or micromamba"):
        toolchains.go_variables()
    give("lib/go-1.24/bin/go", "echo go version go1.24.4 linux/amd64")
    assert toolchains.find_go() == tmp_path / "lib/go-1.24/bin/go"


def test_a_go_with_other_sources_is_never_used(give, tmp_path):
    give("go", f'[ "$1" = version ] && echo go version go1.26.0 || echo {tmp_path}')
    give("src/crypto/tls/common.go", "")
    with pytest.raises(RunError, match=f"not the pinned {toolchains.go_pin().sha256}"):
        toolchains.go_variables()


def test_another_rust_compiler_has_libraries_of_its_own(give, tmp_path):
    keys = set()
    give("cargo", "")
    for version in ("1.85.0", "1.95.0"):
        give("rustc", f'[ "$1" = --version ] && echo rustc {version} || echo {tmp_path}')
        assert packages.absent_rust({"rustls"}) == []
        keys |= {r.key for r in recipes_for({"rustls"}) if r.name == "rustls"}
    assert len(keys) == 2


@pytest.mark.parametrize(
    ("owner", "linters"),
    [
        ("rustc", ["rust-clippy", "rustfmt"]),
        ("rustc-web", ["rust-web-clippy", "rustfmt-web"]),
        ("rustc-1.85", ["rust-1.85-clippy", "rustfmt-1.85"]),
    ],
)
def test_the_linters_are_those_of_the_compiler_in_use(give, tmp_path, owner, linters):
    folder = tmp_path / "lib/rust-1.85"
    give("lib/rust-1.85/bin/rustc", f'[ "$1" = --version ] && echo rustc 1.85.0 || echo {folder}')
    give("lib/rust-1.85/bin/cargo", "")
    give("clippy-driver", "")  # another compiler's
    give("dpkg-query", f'echo "{owner}: $2"')
    assert packages.absent({"rust-linters"}, []) == list(map(packages.Package, linters))

    give("dpkg-query", "exit 1")
    with pytest.raises(RunError, match="rustup component add clippy rustfmt"):
        packages.absent({"rust-linters"}, [])
    give("lib/rust-1.85/bin/clippy-driver", "")
    give("lib/rust-1.85/bin/rustfmt", "")
    assert packages.absent({"rust-linters"}, []) == []


@pytest.mark.parametrize("name", ["pkgs/rustls/crates.toml", "native/go/go.sum"])
def test_no_list_of_pins_has_a_download_address(name):
    assert "://" not in resource(name).read_text("utf-8")


def nar(path):
    """Yield the strings of a path's Nix archive."""
    yield from (b"(", b"type")
    if path.is_dir():
        yield b"directory"
        for name in sorted(os.listdir(os.fsencode(path))):  # noqa: PTH208
            yield from (
                b"entry",
                b"(",
                b"name",
                name,
                b"node",
                *nar(path / os.fsdecode(name)),
                b")",
            )
    else:
        executable = (b"executable", b"") if path.stat().st_mode & 0o100 else ()
        yield from (b"regular", *executable, b"contents", path.read_bytes())
    yield b")"


@pytest.mark.optional
def test_the_flake_has_the_hash_of_the_go_modules(tmp_path):
    shutil.copytree(resource("native/go"), tmp_path / "native/go")
    toolchains.gather_go_modules(tmp_path)
    digest = hashlib.sha256()
    for text in (b"nix-archive-1", *nar(tmp_path / "native/go/vendor")):
        digest.update(len(text).to_bytes(8, "little") + text + bytes(-len(text) % 8))
    [pinned] = re.findall(
        r'vendorHash = "sha256-(.+)"', resource("pkgs/go/default.nix").read_text()
    )
    assert pinned == base64.b64encode(digest.digest()).decode()
