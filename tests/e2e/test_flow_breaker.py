"""The circuit breaker, and a destination that answers 410."""

from concurrent.futures import ThreadPoolExecutor

from harness.server import Reply
from harness.traffic import (
    act,
    add_route,
    alerts,
    connection_state,
    numbers,
    send,
    wait_for_all,
)
from harness.wait import wait_until

# One attempt, so that any failure that counted would end the delivery.
ONCE = {"retry": {"attempts": 1}}


def fail(deployment, name, url, times):
    with ThreadPoolExecutor(3) as pool:
        ids = list(pool.map(lambda _: send(deployment, url, {"n": -1}), range(times)))
    wait_for_all(deployment, name, ids, "failed")
    deployment.settle()
    return ids


def test_ten_failures_open_it_and_it_holds_probes_and_drains_by_itself(deployment, receiver, name):
    receiver.script("/", 500, Reply(hang_up=True), 503)
    url = add_route(deployment, name, receiver.url(), ONCE)
    casualties = fail(deployment, name, url, 9)
    assert connection_state(deployment, name)["state"] == "failing"
    casualties += fail(deployment, name, url, 1)
    assert connection_state(deployment, name)["state"] == "breaker_open"

    ids = [send(deployment, url, {"n": n}) for n in range(6)]
    tenth, probe = receiver.wait_for(count=11)[9:11]
    assert probe.at - tenth.at >= 4.9
    wait_for_all(deployment, name, ids, "held")
    receiver.script("/", 200)

    wait_for_all(deployment, name, ids + casualties, "delivered")
    # The probe that failed used up no attempt, and the ten that opened the breaker got new ones.
    assert sorted(numbers(receiver.requests()[11:])) == [-1] * 10 + list(range(6))
    assert receiver.requests()[11].at - probe.at >= 9.9
    assert connection_state(deployment, name)["state"] == "healthy"
    assert alerts(deployment, name) == ["breaker_opened", "breaker_closed"]


def test_one_bad_payload_does_not_keep_it_open(deployment, judge, name):
    judge.decide = lambda _: 500
    url = add_route(deployment, name, judge.url(), ONCE)
    fail(deployment, name, url, 10)
    judge.decide = lambda request: 500 if request.json()["n"] == -2 else 200
    bad, good = (send(deployment, url, {"n": n}) for n in (-2, 1))

    deployment.wait_for(good, "delivered", timeout=90)
    deployment.wait_for(bad, "failed")
    assert connection_state(deployment, name)["state"] != "breaker_open"


def test_an_answer_under_500_starts_the_count_again(deployment, receiver, name):
    receiver.script("/", *[500] * 9, 422, 500)
    url = add_route(deployment, name, receiver.url(), ONCE)
    for times in (9, 1, 2):
        fail(deployment, name, url, times)
    state = connection_state(deployment, name)
    assert (state["state"], state["failures_in_a_row"]) == ("failing", 2)


def test_an_open_breaker_outlives_a_kill_and_resuming_drains_it_gently(own_local, receiver, name):
    receiver.script("/", 503)
    url = add_route(own_local, name, receiver.url(), ONCE)
    casualties = fail(own_local, name, url, 10)
    ids = [send(own_local, url, {"n": n}) for n in range(28)]
    wait_for_all(own_local, name, ids, "held")
    own_local.restart()
    assert connection_state(own_local, name)["state"] == "breaker_open"

    act(own_local, f"/connections/{name}/pause")
    add_route(own_local, name, receiver.url("/mended"), ONCE)
    act(own_local, f"/connections/{name}/resume")
    wait_for_all(own_local, name, ids + casualties, "delivered")
    drained = receiver.requests("/mended")
    assert sorted(numbers(drained)) == [-1] * 10 + list(range(28))
    assert drained[-1].at - drained[0].at >= 0.9


def test_a_410_pauses_the_connection_and_loses_nothing(deployment, receiver, name):
    receiver.script("/", 410, 200)
    url = add_route(deployment, name, receiver.url(), ONCE)
    first = send(deployment, url, {"n": 0})
    deployment.wait_for(first, "held")
    deployment.settle()
    second = send(deployment, url, {"n": 1})
    deployment.wait_for(second, "held")
    assert "410" in connection_state(deployment, name)["reason"]
    wait_until(lambda: alerts(deployment, name) == ["connection_paused"], "one alert")
    assert numbers(receiver.requests()) == [0]

    deployment.cli("connections", "resume", name)
    wait_for_all(deployment, name, [first, second], "delivered")
    assert sorted(numbers(receiver.requests())) == [0, 0, 1]
