"""The plain installer's builds, on recipes that take no time."""

import hashlib
import io
import os
import signal
import subprocess
import sys
import tarfile
import time
from dataclasses import replace
from pathlib import Path

import pytest

from pqshake.common.errors import InputError, RunError
from pqshake.software.installer import install
from pqshake.software.recipes import Recipe
from pqshake.software.sources import Source

# Another pqshake, which builds the script that it is given.
BUILDER = """
import sys
from pqshake.software.installer import install
from pqshake.software.recipes import Recipe
install([], [Recipe("toy", "native/build.sh", None, {"native/build.sh": sys.argv[1].encode()})])
"""


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PQSHAKE_CACHE", str(tmp_path / "José's cache"))
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo home"))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))


def toy(script, name="toy", source=None, **inputs):
    return Recipe(name, "native/build.sh", source, {"native/build.sh": script.encode()}, inputs)


def start_builder(script):
    return subprocess.Popen([sys.executable, "-c", BUILDER, script], stderr=subprocess.DEVNULL)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A crate that only a stand-in for cargo can download."""
    crate = tmp_path / "toy-1.0.crate"
    with tarfile.open(crate, "w:gz") as archive:
        member = tarfile.TarInfo("toy-1.0/greeting")
        member.size = 5
        archive.addfile(member, io.BytesIO(b"hello"))
    cargo = tmp_path / "cargo"
    cargo.write_text(
        f"""#!/bin/sh
        [ "$1" = --version ] && echo cargo 1.82.0 && exit
        [ "$4" = toy@1.0 ] || {{ echo no such crate >&2; exit 101; }}
        install -D -t "$CARGO_HOME/registry/cache/index" {crate}
        """
    )
    cargo.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return Source("1.0", "toy", "1.0", hashlib.sha256(crate.read_bytes()).hexdigest())


def test_a_source_is_downloaded_unpacked_and_built(source):
    recipe = toy("install -D -t $PREFIX greeting", source=source)
    install([], [recipe])
    assert (recipe.prefix / "greeting").read_text() == "hello"


def test_a_source_with_the_wrong_hash_is_never_built(source, tmp_path):
    recipe = toy(f"touch {tmp_path}/ran; mkdir $PREFIX", source=replace(source, sha256="0" * 64))
    with pytest.raises(RunError, match=f"{source.sha256}, not the pinned 0000"):
        install([], [recipe])
    assert not (tmp_path / "ran").exists()


def test_a_failed_download_says_what_cargo_said(source):
    with pytest.raises(RunError, match=r"(?s)could not download gone@1\.0.*no such crate"):
        install([], [toy("mkdir $PREFIX", source=replace(source, crate="gone"))])


def test_a_program_finds_its_library_in_a_cache_with_spaces_even_once_moved(tmp_path):
    library = toy(
        "mkdir -p $PREFIX/lib; echo 'int f(void) { return 42; }' |"
        " cc -shared -fPIC -x c -o $PREFIX/lib/libtoy.so -",
        "library",
    )
    program = toy(
        "mkdir -p $PREFIX/bin; echo 'int f(void); int main(void) { return f(); }' |"
        " cc -x c -o $PREFIX/bin/toy - -L$LIBRARY/lib -ltoy",
        LIBRARY=library,
    )
    install([], [library, program])
    moved = program.prefix.parent.rename(tmp_path / "moved")
    assert subprocess.run([moved / program.prefix.name / "bin/toy"]).returncode == 42


def test_flags_in_the_environment_do_not_reach_a_build(monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O0")
    recipe = toy('mkdir $PREFIX; echo "${CFLAGS-unset}" >$PREFIX/flags')
    install([], [recipe])
    assert (recipe.prefix / "flags").read_text() == "unset\n"


def test_a_failed_build_shows_its_log_and_stops_the_others():
    finished = toy("mkdir $PREFIX", "finished")
    broken = toy("mkdir $PREFIX; echo the compiler objects; exit 1", "broken", FIRST=finished)
    after = toy("mkdir $PREFIX", "after", FIRST=broken)
    slow = toy("sleep 60; mkdir $PREFIX", "slow")
    with pytest.raises(RunError, match=r"(?s)broken did not build.*the compiler objects"):
        install([], [finished, broken, after, slow])
    assert [r.is_built for r in (finished, broken, after, slow)] == [True, False, False, False]


def test_two_installers_at_once_build_once(tmp_path):
    script = f"echo ran >>{tmp_path}/runs; sleep 1; mkdir $PREFIX"
    builders = [start_builder(script), start_builder(script)]
    assert [builder.wait() for builder in builders] == [0, 0]
    assert (tmp_path / "runs").read_text() == "ran\n"


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_build_leaves_nothing_and_can_be_run_again(tmp_path, ending):
    started = tmp_path / "started"
    script = f"""
        mkdir $PREFIX
        [[ -e {started} ]] && exit
        sleep 60 &
        echo $! $PWD >{started}.new && mv {started}.new {started}
        wait
    """
    builder = start_builder(script)
    wait_until(started.exists)
    builder.send_signal(ending)
    builder.wait()
    compiler, workspace = started.read_text().split()
    wait_until(lambda: not is_running(compiler) and not Path(workspace).exists())
    assert not toy(script).is_built

    install([], [toy(script)])
    assert toy(script).is_built


def test_the_key_follows_code_sources_and_inputs_but_not_comments(source):
    plain = toy("make\n")
    assert toy("# why\n\nmake\n").key == plain.key
    others = [
        toy("make all\n"),
        toy("make\n", source=source),
        toy("make\n", FIRST=plain),
        toy("make\n", FIRST=toy("make all\n")),
        replace(plain, settings={"CC": "clang"}),
    ]
    assert len({recipe.key for recipe in [plain, *others]}) == 1 + len(others)


def test_a_cache_that_cannot_be_written_names_the_remedy(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PQSHAKE_CACHE", str(tmp_path / "file"))
    with pytest.raises(RunError, match="set PQSHAKE_CACHE"):
        install([], [toy("mkdir $PREFIX")])


def test_a_cache_that_the_loader_would_split_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("PQSHAKE_CACHE", str(tmp_path / "a:b"))
    with pytest.raises(InputError, match="colon"):
        install([], [toy("mkdir $PREFIX")])
