"""Ports that stay free until a test's server takes them, and while it restarts."""

import fcntl
import os
import socket
import tempfile
from pathlib import Path

# Below 32768, from where the kernel hands ports to outgoing connections and to servers that ask for any.
PORTS = range(20_000, 30_000)

# Test processes claim a port by locking that byte of this file, until they end.
_claims = os.open(Path(tempfile.gettempdir()) / f"tocsin-test-ports-{os.getuid()}", os.O_CREAT | os.O_RDWR, 0o600)
_untried = iter(PORTS)


def free_port():
    for port in _untried:
        try:
            fcntl.lockf(_claims, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            continue
        return port
    raise AssertionError(f"no port of {PORTS} is free")


def port_is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
