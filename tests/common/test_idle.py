"""Idle cores poll only on a guest that is meant to, and only for the length of a block."""

import os
from pathlib import Path

import pytest

from pqshake.common import idle


def is_open(path):
    return any(each.resolve() == path for each in Path(f"/proc/{os.getpid()}/fd").iterdir())


@pytest.fixture
def limit(tmp_path, monkeypatch):
    monkeypatch.setattr(idle, "_DRIVER", tmp_path / "driver")
    monkeypatch.setattr(idle, "_LATENCY_LIMIT", tmp_path / "limit")
    return tmp_path / "limit"


@pytest.mark.parametrize(("driver", "polls"), [("haltpoll\n", True), ("intel_idle\n", False)])
def test_a_limit_of_no_latency_is_held_under_haltpoll_alone(limit, driver, polls):
    limit.with_name("driver").write_text(driver)
    limit.touch()
    with idle.polling() as is_polling:
        assert (is_polling, is_open(limit)) == (polls, polls)
        assert limit.read_bytes() == bytes(4 * polls)
    assert not is_open(limit)


def test_a_machine_without_the_device_runs_as_it_is(limit):
    limit.with_name("driver").write_text("haltpoll\n")
    with idle.polling() as is_polling:
        assert not is_polling
    assert not limit.exists()
