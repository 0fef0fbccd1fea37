"""The connections in a packet capture, timed as a run's trials are."""

from pqshake.pcap.handshake import Handshake
from pqshake.pcap.observation import Observation
from pqshake.pcap.reader import Capture, read_capture

__all__ = ["Capture", "Handshake", "Observation", "read_capture"]
