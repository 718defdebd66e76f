"""A request that could not be stored gets 503, and its repeat is not taken for a duplicate."""

import resource
import signal
from contextlib import closing

import pytest

from harness.doors import GATEWAYS, Door
from harness.inbound_route import Route, error_of
from harness.local import Local
from harness.signatures import SECRET, github

GITHUB = {"provider": "github", "secrets": [SECRET]}
BODY = b'{"n": 1}'


def assert_repeat_is_delivered(route, refused, repeat):
    assert error_of(refused) == (503, "unavailable")
    assert refused.headers["Retry-After"]
    route.outcome(repeat)
    assert [request.body for request in route.arrived()] == [BODY]


@pytest.mark.parametrize("gateway", GATEWAYS)
def test_a_repeat_after_an_aws_outage_is_delivered(aws, receiver, name, gateway):
    route, door = Route(aws, receiver, name).apply(GITHUB), Door(aws, gateway)
    headers = github(BODY)

    with aws.services.outage("s3"), aws.services.outage("sqs"):
        refused = door.send(route.url, BODY, headers)

    assert_repeat_is_delivered(route, refused, door.send(route.url, BODY, headers))


def test_a_repeat_after_a_failed_local_write_is_delivered(tmp_path, receiver, name):
    # The server inherits the mask, so a write past the limit fails instead of ending it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGXFSZ})
    try:
        server = Local(tmp_path)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    with closing(server):
        route, headers = Route(server, receiver, name).apply(GITHUB), github(BODY)
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        refused = route.post(BODY, headers)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)

        assert_repeat_is_delivered(route, refused, route.post(BODY, headers))
