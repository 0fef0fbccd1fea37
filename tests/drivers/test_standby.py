"""The program that starts a server before its connection comes."""

import socket
import subprocess
import sys
from contextlib import contextmanager

from pqshake import software

# It takes a while to start, speaks first, and then answers in two writes.
SERVER = """
import os, pathlib, sys, time
time.sleep(0.1)
pathlib.Path(sys.argv[1]).touch()
os.write(1, b"hello ")
os.write(1, os.read(0, 99))
os.write(1, b"!")
"""


@contextmanager
def requested(folder, *program):
    """Ask for a server, and give the answer with the server's address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    command = [software.ensure({"client"}).tool("pqshake-standby"), folder / "control", *program]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as standby:
        try:
            assert standby.stdout.readline() == b"listening\n"
            with socket.socket(socket.AF_UNIX) as control:
                control.settimeout(10)
                control.connect(str(folder / "control"))
                control.sendall("{} {}\n".format(*address).encode())
                yield control.recv(99), address, control
        finally:
            standby.kill()


def test_the_server_has_started_before_its_connection_is_made(tmp_path):
    started = tmp_path / "started"
    with requested(tmp_path, sys.executable, "-c", SERVER, started) as (answer, address, _):
        assert (answer, started.exists()) == (b"ready\n", True)
        with socket.create_connection(address, timeout=10) as connection:
            connection.sendall(b"you")
            assert connection.makefile("rb").read() == b"hello you!"


def test_the_connection_ends_with_its_request(tmp_path):
    with (
        requested(tmp_path, "sh", "-c", "echo hello; cat") as (_, address, control),
        socket.create_connection(address, timeout=10) as connection,
    ):
        assert connection.recv(99) == b"hello\n"
        control.close()
        assert connection.recv(99) == b""


def test_a_server_that_fails_to_start_is_never_ready(tmp_path):
    with requested(tmp_path, "false") as (answer, _, _):
        assert answer == b""
