"""EventBridge, SQS and DynamoDB streams as sources, on the emulator."""

from contextlib import closing

import pytest

from harness.account import Account, refusal
from harness.aws import Aws
from harness.doors import sample
from harness.inbound_route import equals
from harness.queues import Queue
from harness.sources import configure_as_admin, fed_by, passing_account
from harness.wait import wait_until

QUEUE = sample("source-queue")["Records"][0]["eventSourceARN"]


@pytest.fixture
def account(aws):
    with passing_account(aws) as made:
        yield made


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Apart from the shared ones, since an update restarts every function."""
    with closing(Aws(tmp_path_factory.mktemp("aws"))) as deployed:
        yield deployed


def test_eventbridge_feeds_every_route_that_names_the_source(aws, account, receiver):
    paid = {"when": [equals("_event.type", "Order Paid")], "to": [receiver.url("/paid")]}
    routes = {
        "named": {"source": {"eventbridge": ["other.app", "granted.app"]}, "branches": [paid]},
        "all": fed_by({"eventbridge": "*"}, receiver.url("/all")),
        "other": fed_by({"eventbridge": "other.app"}, receiver.url("/other")),
    }
    configure_as_admin(account, {"routes": routes})
    entries = [
        {"Source": "granted.app", "DetailType": kind, "Detail": '{"id": 9007199254740993}'}
        for kind in ("Order Paid", "Order Sent")
    ]
    aws.client("events").put_events(Entries=entries)

    account.wait_for_statuses(delivered=3, filtered=1)
    [event] = [request.json() for request in receiver.requests("/paid")]
    assert (event["source"], event["detail"]) == ("granted.app", {"id": 9007199254740993})
    assert len(receiver.requests("/all")) == 2


def test_a_queue_and_a_stream_that_the_stack_names_are_read(stack, receiver, name):
    queue = Queue(stack, name, VisibilityTimeout="30")
    url = stack.sqs.get_queue_url(QueueName=name)["QueueUrl"]
    table = stack.dynamodb.create_table(
        TableName=name,
        BillingMode="PAY_PER_REQUEST",
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        StreamSpecification={"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"},
    )["TableDescription"]
    account = Account(stack)
    routes = {
        "jobs": fed_by({"sqs": queue.arn}, receiver.url("/jobs")),
        "rows": fed_by({"dynamodb": table["TableArn"]}, receiver.url("/rows")),
    }
    configure_as_admin(account, {"routes": routes})
    stack.update(SourceQueueArn=queue.arn, SourceStreamArn=table["LatestStreamArn"])
    for body in ('{"price": 1.10}', "plain words"):
        stack.sqs.send_message(QueueUrl=url, MessageBody=body)
    key = {"id": {"S": "a"}}
    for stock in ("1", "2"):
        stack.dynamodb.put_item(TableName=name, Item=key | {"stock": {"N": stock}})
    stack.dynamodb.delete_item(TableName=name, Key=key)
    account.wait_for_statuses(delivered=5)

    assert {each.body: each.headers["content-type"] for each in receiver.requests("/jobs")} == {
        b'{"price": 1.10}': "application/json",
        b"plain words": "text/plain; charset=utf-8",
    }
    first, second = ({"id": "a", "stock": stock} for stock in (1, 2))
    changes = [request.json() for request in receiver.requests("/rows")]
    assert {change["type"]: (change["old"], change["new"]) for change in changes} == {
        "INSERT": (None, first),
        "MODIFY": (first, second),
        "REMOVE": (second, None),
    }


def test_what_no_route_takes_stays_with_its_source(aws, account, receiver):
    configure_as_admin(account, {"routes": {"jobs": fed_by({"sqs": QUEUE}, receiver.url())}})
    batch = sample("source-queue")
    [taken] = batch["Records"]
    batch["Records"].append(taken | {"messageId": "stray", "eventSourceARN": f"{QUEUE}-other"})
    assert aws.invoke("source", batch) == {"batchItemFailures": [{"itemIdentifier": "stray"}]}
    account.wait_for_statuses(delivered=1)

    stream = sample("source-stream")
    number = stream["Records"][0]["dynamodb"]["SequenceNumber"]
    assert aws.invoke("source", stream) == {"batchItemFailures": [{"itemIdentifier": number}]}
    with pytest.raises(AssertionError, match="no route has the source"):
        aws.invoke("source", sample("eventbridge"))
    with pytest.raises(AssertionError, match="not an event of EventBridge"):
        aws.invoke("source", {"hello": "world"})


def test_a_message_that_could_not_be_queued_comes_again_and_goes_out_once(stack, receiver):
    batch = sample("source-queue")
    with passing_account(stack) as account:
        configure_as_admin(account, {"routes": {"jobs": fed_by({"sqs": QUEUE}, receiver.url())}})
        with stack.services.outage("sqs"):
            assert len(stack.invoke("source", batch)["batchItemFailures"]) == 1
        assert stack.invoke("source", batch) == {"batchItemFailures": []}
        # The reconciler finds the copy that was logged the first time.
        wait_until(lambda: stack.invoke("resurrect") and len(account.ids()) == 2, "both copies")
        account.wait_for_statuses(delivered=1, duplicate=1)
    assert len(receiver.requests()) == 1


def test_only_an_admin_adds_changes_or_restores_such_a_route(account, receiver):
    def apply(routes, **options):
        config = {"config": {"routes": routes}, "options": options}
        return refusal(account.api("PUT", "/config", config))

    forbidden = (403, "forbidden")
    table = sample("source-stream")["Records"][0]["eventSourceARN"]
    for source in ({"eventbridge": "*"}, {"sqs": QUEUE}, {"dynamodb": table}):
        assert apply({"r": {"source": source}}) == forbidden

    configure_as_admin(account, {"routes": {"r": {"source": {"sqs": QUEUE}}}})
    version = account.get("/config")["version"]
    assert apply({"r": fed_by({"sqs": QUEUE}, receiver.url())}) == forbidden
    assert apply({}, prune=True) == forbidden
    assert apply({"another": {}}) == (200, None)

    configure_as_admin(account, {"routes": {}}, prune=True)
    for command in (["routes", "restore", "r"], ["config", "rollback", str(version)]):
        assert account.cli(*command, "--yes", check=False).returncode == 4
