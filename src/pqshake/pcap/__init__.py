"""The connections in a packet capture, timed as a run's trials are."""

from pqshake.pcap.handshake import Handshake
from pqshake.pcap.observation import Observation as Connection
from pqshake.pcap.reader import Capture, read_capture

__all__ = ["Capture", "Connection", "Handshake", "read_capture"]
