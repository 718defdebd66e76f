"""Polling with a deadline, so that no test sleeps for a guessed time."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

DEADLINE_SECONDS = 30.0


def wait_until(
    probe: Callable[[], T | None],
    what: str | Callable[[], str],
    timeout: float = DEADLINE_SECONDS,
) -> T:
    """Returns the first true value that `probe` gives."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.3)
    return value
