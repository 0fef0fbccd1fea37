"""The link knows a trial by its client's port, and a long run uses each port many times."""

from runs import measure, pqshake, settings

WRONG_PORT = """
from dataclasses import replace

from pqshake import drivers
from pqshake.drivers.tls.timing_client import TimingClient
from pqshake.model import protocols


class WrongPort(TimingClient):
    async def preflight(self, attempt):
        return await super().preflight(replace(attempt, source_port=attempt.source_port + 1))


drivers.register(replace(protocols.TLS, name="wrong-port", spelling_of="tls"), WrongPort)
"""
ONE_PORT = """
from pqshake.engine import attempts

attempts._SOURCE_PORTS = attempts._SOURCE_PORTS[:1]
"""


def test_a_trial_that_the_link_never_saw_stops_the_run_and_is_no_result(tmp_path):
    (tmp_path / "plugin.py").write_text(WRONG_PORT)
    done = pqshake(
        *("run", "loss", "--no-report", "--out", tmp_path / "out"),
        *settings("protocol=wrong-port", "group=x25519", "network.loss=0%", "samples=1"),
        env={"PQSHAKE_PLUGINS": str(tmp_path / "plugin.py")},
    )
    assert done.returncode == 1
    assert "the link saw no packet of wrong-port trial" in done.stderr
    assert ",ok," not in (tmp_path / "out/trials.csv").read_text()


def test_a_trial_meets_nothing_of_one_that_timed_out_on_its_port(tmp_path):
    (tmp_path / "plugin.py").write_text(ONE_PORT)
    keys = 'samples = 4\ngroup = "x25519"\nsignature = "ecdsap256"\ndeadline = "500ms"\n'
    keys += 'network = { delay = "5ms", up.drop = ["3-99", "99"] }'
    plugins = {"PQSHAKE_PLUGINS": str(tmp_path / "plugin.py")}
    run = measure(tmp_path, keys, "--lanes", 1, env=plugins)
    assert len({row["client_port"] for row in run.rows(None)}) == 1
    assert len(run.rows(status="timeout")) == 4
    finished = run.rows(status="ok") + run.rows("control", status="ok")
    assert len(finished) == 8
    assert len({(row["packets_up"], row["packets_down"]) for row in finished}) == 1
