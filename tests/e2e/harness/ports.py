"""Loopback ports that are given out once.

A port that the system chose may go to someone else before its server has bound it or during a
restart, and may later bring one test's retries to another test's receiver.
"""

import random
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack

from .client import LOOPBACK

# Below the ports that the system chooses from.
FIRST, END, BLOCK = 12_000, 32_000, 100


def _binds(probe: socket.socket, port: int) -> bool:
    try:
        probe.bind((LOOPBACK, port))
    except OSError:
        return False
    return True


def _unused_ports() -> Iterator[int]:
    starts = range(FIRST, END, BLOCK)
    with ExitStack() as claims:
        for start in random.SystemRandom().sample(starts, len(starts)):
            # Holding a block's first port keeps other test processes out of the block.
            if not _binds(claims.enter_context(socket.socket(type=socket.SOCK_DGRAM)), start):
                continue
            for port in range(start, start + BLOCK):
                with socket.socket() as probe:
                    is_free = _binds(probe, port)
                if is_free:
                    yield port


_PORTS, _LOCK = _unused_ports(), threading.Lock()


def free_port() -> int:
    with _LOCK:
        return next(_PORTS)
