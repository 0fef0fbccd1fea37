"""Experiments that need no network: single operations and whole commands, timed on this machine."""

from pqshake.local.sweep import run

__all__ = ["run"]
