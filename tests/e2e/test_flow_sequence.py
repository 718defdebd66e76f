"""`coalesce` and `order`."""

from itertools import count

from harness.traffic import act, add_route, numbers, send, statuses, wait_for_all
from harness.wait import wait_until

BY_KEY = {"key": "k"}
PATIENT = {"retry": {"attempts": 50, "delays": ["1s"]}, "breaker": False}


def test_only_the_last_event_of_a_key_goes_out_and_the_others_link_to_it(
    deployment, receiver, name
):
    coalesce = {"mode": "latest_per_key", "key": "k", "window": "6s"}
    url = add_route(deployment, name, receiver.url(), coalesce=coalesce)
    keys = [{"k": "a"}, {"k": "a"}, {"k": "a"}, {"k": "b"}, {}, {}]
    ids = [send(deployment, url, {"n": n, **key}) for n, key in enumerate(keys)]

    wait_for_all(deployment, name, ids, "delivered", "coalesced")
    assert sorted(numbers(receiver.requests())) == [2, 3, 4, 5]
    for earlier in map(deployment.event, ids[:2]):
        assert (earlier["status"], earlier["link"]) == ("coalesced", ids[2])


def test_a_key_that_never_goes_quiet_still_delivers(deployment, receiver, name):
    url = add_route(deployment, name, receiver.url(), coalesce={"key": "k", "window": "1s"})
    ids, counter = [], count()

    def post_another():
        ids.append(send(deployment, url, {"k": "a", "n": next(counter)}))
        return receiver.requests()

    wait_until(post_another, "a delivery while events keep coming")
    assert wait_for_all(deployment, name, ids, "delivered", "coalesced")[ids[-1]] == "delivered"


def test_a_window_outlives_a_kill(own_local, receiver, name):
    url = add_route(own_local, name, receiver.url(), coalesce={"key": "k", "window": "3s"})
    ids = [send(own_local, url, {"k": "a", "n": n}) for n in range(3)]
    own_local.restart()
    wait_for_all(own_local, name, ids, "delivered", "coalesced")
    assert numbers(receiver.requests()) == [2]


def test_a_key_keeps_its_order_across_retries_and_holds_up_no_other(deployment, judge, name):
    judge.decide = lambda request: 500 if request.json()["n"] == 0 else 200
    url = add_route(deployment, name, judge.url(), PATIENT, order=BY_KEY)
    ids = [send(deployment, url, {"k": "a", "n": 0})]
    deployment.wait_for(ids[0], "retrying")
    ids += [send(deployment, url, {"k": "a", "n": n}) for n in (1, 2, 3)]
    others = [send(deployment, url, body) for body in ({"k": "b", "n": 10}, {"n": 11})]

    wait_for_all(deployment, name, others, "delivered")
    assert set(numbers(judge.requests())) == {0, 10, 11}
    judge.decide = lambda _: 200
    wait_for_all(deployment, name, ids, "delivered")
    assert numbers(judge.accepted)[2:] == [0, 1, 2, 3]


def test_the_next_event_goes_when_the_first_of_its_key_fails_for_good(deployment, judge, name):
    judge.decide = lambda request: 403 if request.json()["n"] == 0 else 200
    retry = {"retry": {"attempts": 2, "delays": ["1s"]}}
    url = add_route(deployment, name, judge.url(), retry, order=BY_KEY)
    first, second = (send(deployment, url, {"k": "a", "n": n}) for n in range(2))

    deployment.wait_for(second, "delivered")
    assert statuses(deployment, name)[first] == "failed"
    assert numbers(judge.requests()) == [0, 0, 1]


def test_events_leave_a_paused_route_in_order_and_ahead_of_new_ones(deployment, receiver, name):
    url = add_route(deployment, name, receiver.url(), order=BY_KEY)
    act(deployment, f"/routes/{name}/pause")
    ids = [send(deployment, url, {"k": "a", "n": n}) for n in range(4)]
    wait_for_all(deployment, name, ids, "paused")
    act(deployment, f"/routes/{name}/resume")
    ids.append(send(deployment, url, {"k": "a", "n": 4}))

    wait_for_all(deployment, name, ids, "delivered")
    assert numbers(receiver.requests()) == [0, 1, 2, 3, 4]


def test_order_outlives_a_kill(own_local, judge, name):
    judge.decide = lambda _: 500
    url = add_route(own_local, name, judge.url(), PATIENT, order=BY_KEY)
    ids = [send(own_local, url, {"k": n % 3, "n": n}) for n in range(30)]
    own_local.restart()
    judge.decide = lambda _: 200

    wait_for_all(own_local, name, ids, "delivered")
    for key in range(3):
        assert [n for n in numbers(judge.accepted) if n % 3 == key] == list(range(key, 30, 3))
