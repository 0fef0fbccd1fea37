"""One driver per protocol: `protocol = "a-b"` is the class `DRIVER` of `drivers/a_b.py`."""

import importlib

from pqshake.drivers.base import Driver


def driver_for(protocol: str) -> type[Driver]:
    """Return the driver of a protocol."""
    module = importlib.import_module(f"{__name__}.{protocol.replace('-', '_')}")
    driver: type[Driver] = module.DRIVER
    return driver
