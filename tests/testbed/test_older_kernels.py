"""What `scripts/check-netem kernel` shows on a real older kernel, as far as this one can."""

import subprocess

from msquic_flight import FirstFlight
from pqshake import software
from pqshake.common import machine
from pqshake.testbed import first_window
from runs import ROOT
from testbeds import network, on_testbed


def test_msquic_loses_nothing_where_the_kernel_will_not_segment_its_sends(tmp_path):
    refusal = tmp_path / "refusal.so"
    options = ["-shared", "-fPIC", "-D_GNU_SOURCE", "-Wall", "-Werror", "-o", refusal]
    subprocess.run(["cc", *options, ROOT / "tests/no_udp_segments.c"], check=True)
    flight = on_testbed(FirstFlight(software.ensure(["msquic"]), {"LD_PRELOAD": str(refusal)}))
    assert flight == [(0, 1260), (1, 1260)]


def test_a_first_window_that_is_smaller_than_initcwnd_is_noted():
    transports = [network(initcwnd=each).transport for each in (10, 45, 100)]
    [note] = first_window.notes(transports, 65_535)
    assert "so initcwnd 100 cannot send more than about 45 segments" in note
    assert first_window.notes(transports, 262_016) == []


def test_the_kernels_timer_frequency_is_recorded():
    assert machine.describe()["timer_hz"] in (100, 200, 250, 300, 500, 600, 750, 1000)
