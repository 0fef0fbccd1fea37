"""Trials on the testbed, each beside what a capture at the client's interface makes of it."""

from runs import Run, measure, pqshake

LAYERS = ("tcp_ms", "hello_ms", "tls_ms", "request_ms", "response_ms")

EXPERIMENT = """
deadline = "500ms"
group = "X25519MLKEM768"

[[case]]
protocol = ["tls", "quic-nginx"]
signature = "mldsa65"
response = "20KB"

[[case]]
protocol = "quic"
response = "20KB"

[[case]]
protocol = "openvpn"

[network]
delay = "2ms"
loss = ["0%", "5%"]
"""


def captured_trials(folder, samples):
    """Return the rows of the trials that finished, each with its row from the run's capture."""
    run = measure(folder, f"samples = {samples}\n{EXPERIMENT}", "--capture", "--lanes", 1)
    reduced = Run(folder / "reduced")
    done = pqshake(
        "pcap", run.directory / "capture.pcapng", "--at=client", "--out", reduced.directory
    )
    assert done.returncode == 0, done.stderr
    assert reduced.record["warnings"] == []
    by_port = {row["client_port"]: row for row in reduced.rows()}
    return [(row, by_port[row["client_port"]]) for row in run.rows(status="ok")]
