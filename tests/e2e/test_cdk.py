"""The CDK's example app on the emulator: the SAM stack, with a config and sources wired in."""

import json
from contextlib import closing

import pytest

from harness.aws import FUNCTIONS
from harness.cdk import CdkAws
from harness.receiver import Receiver
from harness.stacks import SECRET, add_signed_route, check_main_job
from harness.wait import wait_until

PARAMETERS = {
    "AdminAllow": "192.0.2.0/24,127.0.0.0/8",
    # cdk-nag refuses the wildcards that the other stacks are given.
    "DestinationArns": "arn:aws:sqs:us-east-1:000000000000:granted",
    "SecretArns": "arn:aws:ssm:us-east-1:000000000000:parameter/granted",
}


@pytest.fixture(scope="module")
def crm():
    with closing(Receiver()) as server:
        yield server


@pytest.fixture(scope="module")
def cdk(tmp_path_factory, crm):
    def create_secrets(stack):
        text = json.dumps({"secret": SECRET})
        stack.client("secretsmanager").create_secret(Name="example/github", SecretString=text)
        url = crm.url("/github")
        stack.client("ssm").put_parameter(Name="/example/crm-url", Value=url, Type="SecureString")

    folder = tmp_path_factory.mktemp("cdk")
    with closing(CdkAws(folder, create_secrets, **PARAMETERS)) as stack:
        yield stack


def made(stack, prefix):
    """The physical id of a resource whose logical id ends in the CDK's hash."""
    [found] = [id for name, id in stack.resources.items() if name[:-8] == prefix]
    return found


@pytest.mark.parametrize("tool", ["aws", "cdk"], ids=["sam", "cdk"])
def test_either_tool_gives_a_stack_that_does_the_main_job(request, tool, name, receiver):
    stack = request.getfixturevalue(tool)
    add_signed_route(stack, name, receiver)
    check_main_job(stack, name, receiver)


def test_the_construct_makes_what_sam_makes(aws, cdk):
    def shape(stack):
        functions, events = stack.client("lambda"), stack.client("events")
        found = {}
        for function in FUNCTIONS:
            config = functions.get_function_configuration(
                FunctionName=stack.function_name(function)
            )
            found[function] = [
                config[key] for key in ("Runtime", "Handler", "Timeout", "MemorySize")
            ]
            found[function] += sorted(config["Environment"]["Variables"])
        for name, id in stack.resources.items():
            if name.endswith("FunctionSchedule"):
                found[name] = events.describe_rule(Name=id)["ScheduleExpression"]
        return found

    assert shape(cdk) == shape(aws)
    assert aws.resources.keys() - cdk.resources.keys() == set()
    assert cdk.outputs.keys() == aws.outputs.keys()


def test_the_config_is_applied_on_deploy_and_no_secret_is_in_the_template(cdk, crm):
    check_main_job(cdk, "github", crm)
    builds = made(cdk, "Builds")
    wait_until(lambda: cdk.sqs.receive_message(QueueUrl=builds).get("Messages"), "a queued build")
    template = (cdk.folder / "cdk.out" / "hookweir.template.json").read_text()
    assert "example/github#secret" in template
    for secret in (SECRET, crm.url("/github"), cdk.token):
        assert secret not in template


def test_a_bus_a_queue_and_a_stream_feed_their_routes(cdk, crm):
    entry = {"Source": "example.shop", "DetailType": "sold", "Detail": '{"id": "from-the-bus"}'}
    cdk.client("events").put_events(Entries=[entry])
    cdk.sqs.send_message(QueueUrl=made(cdk, "Jobs"), MessageBody='{"id": "from-the-queue"}')
    cdk.dynamodb.put_item(TableName=made(cdk, "Orders"), Item={"id": {"S": "from-the-stream"}})
    for mark in (b"from-the-bus", b"from-the-queue", b"from-the-stream"):
        wait_until(lambda mark=mark: any(mark in sent.body for sent in crm.requests()), str(mark))


@pytest.mark.parametrize(("change", "status"), [("Update", "FAILED"), ("Delete", "SUCCESS")])
def test_a_bad_config_fails_a_deploy_with_its_reason_but_no_deletion(cdk, receiver, change, status):
    config = {"routes": {"broken": {"branches": [{"to": "nobody"}]}}}
    event = {
        "RequestType": change,
        "ResponseURL": receiver.url("/cloudformation"),
        **dict.fromkeys(("StackId", "RequestId", "LogicalResourceId"), "any"),
        "ResourceProperties": {
            "AdminFunction": cdk.function_name("admin"),
            "TokenSecret": cdk.outputs["AdminTokenSecretArn"],
            "Address": "192.0.2.0",
            "Request": json.dumps({"config": config}),
        },
    }
    applier = made(cdk, "HookweirApplierFunction")
    cdk.client("lambda").invoke(FunctionName=applier, Payload=json.dumps(event))
    [answer] = [request.json() for request in receiver.wait_for("/cloudformation")]
    assert answer["Status"] == status
    assert ("nobody" in answer["Reason"]) == (status == "FAILED")
