"""The tests run in several processes at once, and no two may be given one port."""

import socket
import subprocess
import sys

from tests.support.ports import free_port
from tests.support.servers import ROOT


def test_another_process_is_given_other_ports():
    ours = {free_port() for _ in range(20)}
    script = "from tests.support.ports import free_port; print(*(free_port() for _ in range(20)))"
    theirs = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, timeout=60).split()
    assert len(ours | set(map(int, theirs))) == 40


def test_the_kernel_hands_out_other_ports():
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert free_port() < server.getsockname()[1]
