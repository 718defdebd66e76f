"""A repeat of an Idempotency-Key gets the first event's id and starts nothing."""

from concurrent.futures import ThreadPoolExecutor

from harness.traffic import add_route, numbers, send, statuses

KEY = {"Idempotency-Key": "order-1"}


def test_twenty_keyed_posts_at_once_make_one_event(deployment, receiver, name):
    url = add_route(deployment, name, receiver.url())
    with ThreadPoolExecutor(20) as pool:
        ids = set(pool.map(lambda n: send(deployment, url, {"n": n}, KEY), range(20)))
    [first] = ids
    event = deployment.wait_for(first, "delivered")
    later = send(deployment, url, {"n": 20})
    deployment.wait_for(later, "delivered")

    assert set(statuses(deployment, name)) == {first, later}
    # The bodies differed, and the one that was kept is the one that was sent.
    assert [request.body.decode() for request in receiver.requests()] == [
        event["body"],
        '{"n": 20}',
    ]


def test_a_repeat_with_another_body_changes_nothing(deployment, receiver, name):
    url = add_route(deployment, name, receiver.url())
    first = send(deployment, url, {"n": 1}, KEY)
    deployment.wait_for(first, "delivered")

    assert send(deployment, url, {"n": 2}, KEY) == first
    deployment.wait_for(send(deployment, url, {"n": 3}, {"Idempotency-Key": "x"}), "delivered")
    assert deployment.event(first)["body"] == '{"n": 1}'
    assert numbers(receiver.requests()) == [1, 3]


def test_each_route_has_its_own_keys(deployment, receiver, name):
    urls = [add_route(deployment, name + side, receiver.url()) for side in "ab"]
    assert len({send(deployment, url, {"n": n}, KEY) for n, url in enumerate(urls)}) == 2
    assert sorted(numbers(receiver.wait_for(count=2))) == [0, 1]


def test_a_key_outlives_a_kill_straight_after_its_answer(own_local, receiver, name):
    url = add_route(own_local, name, receiver.url())
    first = send(own_local, url, {"n": 1}, KEY)
    own_local.restart()
    assert send(own_local, url, {"n": 2}, KEY) == first
    assert own_local.stop() == 0
    own_local.start()
    assert send(own_local, url, {"n": 3}, KEY) == first
    assert statuses(own_local, name) == {first: "delivered"}
    assert set(numbers(receiver.requests())) == {1}


def test_a_key_outlives_the_sandbox_that_took_it(own_aws, receiver, name):
    url = add_route(own_aws, name, receiver.url())
    first = send(own_aws, url, {"n": 1}, KEY)
    own_aws.end_sandboxes("ingest")
    assert send(own_aws, url, {"n": 2}, KEY) == first
    own_aws.wait_for_empty_intake()
    own_aws.wait_for(first, "delivered")
    assert numbers(receiver.requests()) == [1]
