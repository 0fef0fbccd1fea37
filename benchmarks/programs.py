"""curl's own clock against the time on its packets: python benchmarks/programs.py

Each trial has both figures, so the difference is taken trial by trial. curl's clock starts
before it looks the name up, which sends no packet, so it is given the address.
"""

import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from pqshake import api, software

TOLERANCE_MS = 1.0
EXPERIMENT = """
client_command = '''sh ./timed-curl.sh --curves {group} --cacert {ca}
    --resolve {host}:{port}:{address} https://{host}:{port}{path}'''
client_stack = "oqs"
group = ["x25519", "X25519MLKEM768"]
signature = "ecdsap256"
samples = 50
network.delay = ["0ms", "10ms"]
"""
SCRIPT = """
exec curl --silent --fail --write-out '%{local_port} %{time_appconnect}\\n' "$@" >>"${0%/*}/times"
"""


def main() -> int:
    software.ensure(["examples"])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "curl.toml").write_text(EXPERIMENT)
        (folder / "timed-curl.sh").write_text(SCRIPT)
        rows = api.run(str(folder / "curl.toml"), out=folder / "out", report=False).trials()
        own_ms = defaultdict(list)
        for port, seconds in map(str.split, (folder / "times").read_text().splitlines()):
            own_ms[int(port)].append(1000 * float(seconds))

    pairs = defaultdict(list)
    for row in rows:
        # The kernel chooses the ports, and one that it chose twice names no single trial.
        if row["role"] == "sample" and len(own_ms[row["client_port"]]) == 1:
            pairs[row["group"], row["delay_ms"]].append(
                (own_ms[row["client_port"]][0], row["handshake_ms"])
            )
    print(f"{'group':16}{'delay':>6}{'trials':>8}{'curl, ms':>10}{'packets':>9}{'difference':>12}")
    misses = 0
    for (group, delay_ms), both in sorted(pairs.items()):
        own, packets = map(statistics.median, zip(*both, strict=True))
        difference = statistics.median(one - other for one, other in both)
        missed = abs(difference) > TOLERANCE_MS
        misses += missed
        print(
            f"{group:16}{delay_ms:6}{len(both):8}{own:10.2f}{packets:9.2f}{difference:12.2f}"
            + "  MISSED" * missed
        )
    return int(misses > 0 or not pairs)


if __name__ == "__main__":
    sys.exit(main())
