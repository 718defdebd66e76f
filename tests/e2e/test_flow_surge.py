"""`max_waiting`: a route pauses itself when a sender is stuck in a loop."""

from itertools import count

import pytest

from harness.traffic import act, add_route, alerts, numbers, send, statuses, wait_for_all
from harness.wait import wait_until


def route_status(deployment, name):
    return deployment.api("GET", f"/routes/{name}").json()["status"]


@pytest.mark.parametrize(("flags", "fate"), [((), "delivered"), (("--discard",), "discarded")])
def test_a_flood_pauses_the_route_once_and_resuming_decides_its_events(
    deployment, receiver, name, flags, fate
):
    url = add_route(deployment, name, receiver.url(), {"rate": "1/s"}, max_waiting=2)
    ids, counter = [], count()

    def flood():
        ids.extend(send(deployment, url, {"n": next(counter)}) for _ in range(4))
        return route_status(deployment, name) == "paused"

    wait_until(flood, "the route to pause")
    ids += [send(deployment, url, {"n": next(counter)}) for _ in range(2)]
    wait_for_all(deployment, name, ids[-2:], "paused")
    # What was already in line still goes out.
    before = wait_for_all(deployment, name, ids, "paused", "delivered")
    assert alerts(deployment, name) == ["route_paused"]

    deployment.cli("routes", "resume", name, "--yes", *flags)
    after = wait_for_all(deployment, name, ids, "delivered", "discarded")
    assert after == {event: fate if was == "paused" else was for event, was in before.items()}
    sent = [n for n, event in enumerate(ids) if after[event] == "delivered"]
    assert sorted(numbers(receiver.requests())) == sent
    assert route_status(deployment, name) == "active"


def test_retries_do_not_count_as_waiting(deployment, receiver, name):
    receiver.script("/", 403)
    url = add_route(deployment, name, receiver.url(), {"retry": {"delays": ["1h"]}}, max_waiting=2)
    for n in range(5):
        deployment.wait_for(send(deployment, url, {"n": n}), "retrying")
    assert route_status(deployment, name) == "active"


def test_a_held_backlog_does_not_count_even_while_it_drains(deployment, receiver, name):
    url = add_route(deployment, name, receiver.url(), {"rate": "2/s"}, max_waiting=2)
    act(deployment, f"/connections/{name}/pause")
    ids = [send(deployment, url, {"n": n}) for n in range(14)]
    wait_for_all(deployment, name, ids, "held")
    act(deployment, f"/connections/{name}/resume")
    wait_until(lambda: "held" not in statuses(deployment, name).values(), "the hold to end")

    ids.append(send(deployment, url, {"n": 14}))
    wait_for_all(deployment, name, ids, "delivered")
    assert route_status(deployment, name) == "active"
