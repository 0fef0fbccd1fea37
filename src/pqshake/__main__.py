"""Entry point of `python -m pqshake`."""

from pqshake.cli import main

main()
