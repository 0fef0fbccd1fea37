"""Keeping a virtual machine's idle cores from halting.

A core that has halted must wait for the hypervisor when it wakes. On a busy host that adds
milliseconds to some handshakes, which is more than many algorithms differ by.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_DRIVER = Path("/sys/devices/system/cpu/cpuidle/current_driver")
_LATENCY_LIMIT = Path("/dev/cpu_dma_latency")  # a limit holds until the file is closed


@contextmanager
def polling() -> Iterator[bool]:
    """Have idle cores poll during a block, where that is permitted. Give whether they do.

    Linux uses the driver `haltpoll` where a guest's cores are its own, or it was asked to.
    Elsewhere polling could use up a share of the CPU, or lower the clock of the cores that work.
    """
    with ExitStack() as held:
        is_polling = False
        with suppress(OSError):
            if _DRIVER.read_text().strip() == "haltpoll":
                held.enter_context(_LATENCY_LIMIT.open("r+b", buffering=0)).write(bytes(4))
                is_polling = True
        yield is_polling
