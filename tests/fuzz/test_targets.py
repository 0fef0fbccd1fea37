"""The fuzzer is no part of the checks, but its targets must keep working."""

import runpy
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TARGETS = sorted((ROOT / "fuzz").glob("[a-z]*.py"))


@pytest.mark.parametrize("path", TARGETS, ids=lambda path: path.stem)
def test_a_target_accepts_its_seeds_whole_and_cut_short(path):
    target = runpy.run_path(path)
    seeds = list(target["seeds"]())
    assert seeds
    for seed in seeds:
        target["check"](seed)
        target["check"](seed[: len(seed) * 2 // 3])


def test_the_target_in_c_includes_all_that_it_calls(tmp_path):
    whole = ["cc", "-shared", "-fPIC", "-Wl,--no-undefined", "-D_GNU_SOURCE", f"-I{ROOT}/native"]
    subprocess.run([*whole, ROOT / "fuzz/frames.c", "-o", tmp_path / "frames", "-lm"], check=True)
