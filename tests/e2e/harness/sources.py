"""Accounts whose routes act by themselves, and so must not outlive their test."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .account import Account, ok
from .deployment import Deployment
from .receiver import Receiver
from .wait import wait_until


def configure_as_admin(account: Account, config: Any, **options: Any) -> None:
    ok(account.as_admin("PUT", "/config", {"config": config, "options": options}))
    account.settle()


@contextmanager
def passing_account(host: Deployment, **plan: Any) -> Iterator[Account]:
    """Its routes are deleted at the end, before another test's server gets their ports."""
    account = Account(host, **plan)
    try:
        yield account
    finally:
        configure_as_admin(account, {"routes": {}}, prune=True)


def fed_by(source: Any, *destinations: Any, **route: Any) -> dict[str, Any]:
    """A route with this source, and one branch that takes every event."""
    return {"source": source, "branches": [{"to": list(destinations)}], **route}


def brisk(url: str) -> dict[str, Any]:
    """A connection for `own_aws`, whose consumers have no time to spare for the usual timeout."""
    return {"url": url, "timeout": "5s"}


def heard(receiver: Receiver, kind: str, count: int = 1) -> list[Any]:
    """The system events of one kind that came to /alerts, once there are at least `count`."""

    def bodies() -> list[Any]:
        return [request.json() for request in receiver.requests("/alerts")]

    def enough() -> list[Any] | None:
        found = [body for body in bodies() if body["type"] == kind]
        return found if len(found) >= count else None

    return wait_until(enough, lambda: f"{count} of {kind}; heard {bodies()}")
