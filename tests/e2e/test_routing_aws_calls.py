"""What events ask of AWS, in the units that it bills. docs/cost.md quotes these counts."""

import base64
import hmac
import json
import secrets
from collections import Counter
from contextlib import closing

import pytest

from harness.account import Account
from harness.inbound_route import Route, event_id
from harness.metered import MeteredAws
from harness.signatures import SECRET

KB = 1024
# Lambda's receive and delete of a batch. The emulator makes them without a call to count.
POLLER_REQUESTS = 2


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with closing(MeteredAws(tmp_path_factory.mktemp("aws"))) as deployment:
        yield deployment


class Sender:
    """Posts as GitHub does, to a route of its own."""

    def __init__(self, stack, receiver, name, destinations=1, account=None, **source):
        self.stack = stack
        self.route = Route(account or stack, receiver, name).apply(
            {"provider": "github", "secrets": [SECRET], **source},
            branch={"to": [name, *(receiver.url(f"/{n}") for n in range(1, destinations))]},
        )

    def post(self, size):
        # Distinct words fill the row's search filter, as a real payload's do.
        words = " ".join(secrets.token_hex(4) for _ in range(size // 8))
        body = json.dumps({"action": "opened", "text": words[: size - 32]}).encode()
        signature = hmac.new(SECRET.encode(), body, "sha256").hexdigest()
        headers = {
            "Content-Type": "application/json",
            "X-GitHub-Event": "pull_request",
            "X-GitHub-Delivery": secrets.token_hex(18),
            "X-Hub-Signature-256": f"sha256={signature}",
        }
        event_id(self.route.post(body, headers))

    def send(self, size=2 * KB, batch=1):
        """Returns the units that one batch took, from its requests to its deliveries."""
        due = len(self.route.arrived()) + batch
        self.stack.meter.take()
        for _ in range(batch):
            self.post(size)
        while missing := due - len(self.route.arrived()):
            self.stack.consume(self.stack.take_messages(missing))
        return self.stack.meter.take()

    def warm(self, size=2 * KB, batch=1):
        """The first try fills the caches, and on a loaded machine any try may repeat a write."""
        self.send()
        return min((self.send(size, batch) for _ in range(2)), key=Counter.total)


def units(write_units, events=1, **others):
    return {"s3_puts": events, "sqs_requests": events, "write_units": write_units, **others}


def estimate(stack, *flags):
    return json.loads(stack.cli("cost", "--json", *flags).stdout)["per_event"]


def test_an_idle_stack_makes_few_calls(stack):
    """First, while the stack has one account and no event. Each run is a cold start."""
    ceilings = {
        "resurrect": Counter(
            s3_gets=5, s3_lists=4, s3_puts=1, sqs_requests=4, read_units=37, write_units=1
        ),
        # In every fifth minute, when it also takes the readings.
        "scheduler": Counter(s3_gets=6, sqs_requests=2, read_units=2),
        "quota-reset": Counter(s3_gets=2),
        "retention": Counter(s3_gets=3, s3_lists=5, read_units=35),
    }
    for function, ceiling in ceilings.items():
        stack.meter.take()
        stack.invoke(function)
        used = stack.meter.take()
        assert used, function
        assert used <= ceiling + Counter(secret_reads=1), function


@pytest.mark.parametrize(
    ("size", "expected"),
    [(2, units(3)), (100, units(5, s3_gets=1)), (200, units(9, s3_gets=1))],
)
def test_a_deduplicated_event_takes_what_the_estimate_says(stack, receiver, name, size, expected):
    used = Sender(stack, receiver, name).warm(size * KB)

    assert used == expected
    modelled = estimate(stack, "--size", f"{size}KB")
    for unit in ("s3_puts", "s3_gets", "write_units"):
        assert modelled[unit] == used[unit]
    assert modelled["sqs_requests"] == used["sqs_requests"] + POLLER_REQUESTS


def test_an_event_without_a_delivery_id_saves_a_write(stack, receiver, name):
    assert Sender(stack, receiver, name, dedupe=False).warm() == units(2)


def test_three_destinations_add_only_writes_and_no_more_than_the_estimate(stack, receiver, name):
    used = Sender(stack, receiver, name, destinations=3).warm()

    # Results that come in together share a write.
    assert used in [units(writes) for writes in range(4, 9)]
    assert estimate(stack, "--destinations", "3")["write_units"] == 8


def test_the_reconciler_compares_each_row_once(stack, receiver, name):
    Sender(stack, receiver, name).send(batch=2)

    checked = stack.invoke("resurrect")["checked"]

    calls = [call for call in stack.services.calls("dynamodb") if call.operation == "BatchGetItem"]
    keys = [json.loads(call.body)["RequestItems"][stack.table]["Keys"] for call in calls]
    assert sum(map(len, keys)) == checked >= 2
    # Whatever the number of events, up to the 2,000 of one step.
    assert stack.meter.take()["s3_puts"] <= 5


def test_a_plan_adds_one_write_to_a_batch_of_any_size(stack, receiver, name):
    sender = Sender(stack, receiver, name, account=Account(stack, monthly_quota=1000))

    assert sender.warm() == units(4)
    assert sender.warm(batch=10) == units(31, events=10)
    modelled = estimate(stack, "--batch", "10")
    assert (modelled["s3_puts"], modelled["write_units"]) == (1, 3)
    assert modelled["sqs_requests"] == pytest.approx(1 + POLLER_REQUESTS / 10)


def test_an_aws_queue_message_holds_no_credential(stack, receiver, name):
    route = Route(stack, receiver, name).apply({"secrets": [SECRET]})
    headers = {"X-Webhook-Secret": SECRET, "Authorization": "Bearer private"}
    event_id(route.post({"note": "visible"}, headers))

    message = stack.take_messages(1)[-1]

    whole = message + base64.b64decode(json.loads(message)[1]["event"]["record"]).decode()
    assert "visible" in whole
    assert not [text for text in (SECRET, "private", route.url[-64:], route.path) if text in whole]
