"""The SAM template is valid, and what it deploys by default would pass a security review."""

import json
import re
import time

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from harness.aws import FUNCTIONS
from harness.emulator import sam
from harness.tools import NO_ENDPOINT, TEMPLATE
from harness.traffic import add_route, send
from harness.wait import wait_until


def test_template_lints(tmp_path):
    sam(tmp_path, NO_ENDPOINT, "validate", "--lint", f"--template-file={TEMPLATE}")


def test_template_deploys_with_secrets_that_no_output_shows(aws):
    arn = aws.outputs["EncryptionKeySecretArn"]
    key = aws.client("secretsmanager").get_secret_value(SecretId=arn)["SecretString"]
    assert key != aws.token
    for secret in (key, aws.token):
        assert re.fullmatch("[A-Za-z0-9]{64}", secret)
        assert secret not in str(aws.outputs)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_only_admin_is_told_of_the_token(aws, function):
    config = aws.client("lambda").get_function_configuration(
        FunctionName=aws.function_name(function)
    )
    variables = config["Environment"]["Variables"]
    assert variables["HOOKWEIR_BUCKET"] == aws.bucket
    assert ("HOOKWEIR_TOKEN_SECRET_ARN" in variables) == (function == "admin")


def test_the_bucket_is_private_and_logs_expire(aws):
    blocks = aws.s3.get_public_access_block(Bucket=aws.bucket)["PublicAccessBlockConfiguration"]
    assert list(blocks.values()) == [True] * 4
    [rule] = json.loads(aws.s3.get_bucket_policy(Bucket=aws.bucket)["Policy"])["Statement"]
    assert (rule["Effect"], rule["Condition"]) == (
        "Deny",
        {"Bool": {"aws:SecureTransport": "false"}},
    )
    ours = {id for name, id in aws.resources.items() if name.endswith("Logs")}
    groups = aws.client("logs").describe_log_groups()["logGroups"]
    days = [group["retentionInDays"] for group in groups if group["logGroupName"] in ours]
    assert days == [30] * len(FUNCTIONS)


@pytest.mark.parametrize("queue", ["Intake", "Retry", "DeadLetter", "SourceFailure"])
def test_a_queue_refuses_plain_http(aws, queue):
    plain = boto3.client("sqs", endpoint_url=aws.emulator.url, config=Config(proxies={}))
    with pytest.raises(ClientError, match="AccessDenied"):
        plain.get_queue_attributes(QueueUrl=aws.queue_url(queue), AttributeNames=["All"])


def allowed(aws, function):
    """Every pair of an action and a resource that the function's role is given."""
    iam = aws.client("iam")
    config = aws.client("lambda").get_function_configuration(
        FunctionName=aws.function_name(function)
    )
    role = config["Role"].rpartition("/")[2]
    documents = [iam.get_role_policy(RoleName=role, PolicyName=function)["PolicyDocument"]]
    for policy in iam.list_attached_role_policies(RoleName=role)["AttachedPolicies"]:
        version = iam.get_policy(PolicyArn=policy["PolicyArn"])["Policy"]["DefaultVersionId"]
        found = iam.get_policy_version(PolicyArn=policy["PolicyArn"], VersionId=version)
        documents.append(found["PolicyVersion"]["Document"])

    def each(value):
        return [value] if isinstance(value, str) else value

    statements = [statement for document in documents for statement in document["Statement"]]
    return {(a, r) for s in statements for a in each(s["Action"]) for r in each(s["Resource"])}


def test_each_function_has_only_its_own_rights(aws):
    rights = {function: allowed(aws, function) for function in FUNCTIONS}

    def holders(action, resource):
        return {f for f in FUNCTIONS if any(a == action and resource in r for a, r in rights[f])}

    everything = set().union(*rights.values())
    assert [right for right in everything if "*" in right[0] or right[1] == "*"] == []
    assert holders("secretsmanager:GetSecretValue", aws.outputs["AdminTokenSecretArn"]) == {"admin"}
    assert holders("s3:PutObject", "/config/") == {"admin", "resurrect"}
    assert holders("s3:GetObject", "/log/") == {"admin", "resurrect", "consumer"}
    assert holders("s3:DeleteObject", "/log/") == {"admin", "resurrect", "consumer", "retention"}
    assert holders("sqs:ReceiveMessage", aws.outputs["IntakeQueueName"]) == {"consumer"}
    assert holders("sqs:SendMessage", ":granted") == {"admin", "consumer"}


def test_a_backlog_and_waiting_callers_leave_ingest_room_in_a_new_account(aws):
    template = aws.client("cloudformation").get_template_summary(StackName=aws.stack)
    defaults = {each["ParameterKey"]: each["DefaultValue"] for each in template["Parameters"]}
    scheduled, new_accounts_limit = 2, 10
    taken = 2 * int(defaults["ConsumerConcurrency"]) + int(defaults["WaitingCallers"]) + scheduled
    assert taken < new_accounts_limit
    assert "ReservedConcurrentExecutions" not in TEMPLATE.read_text()
    for name in ("IntakeMapping", "RetryMapping"):
        mapping = aws.client("lambda").get_event_source_mapping(UUID=aws.resources[name])
        cap = mapping["ScalingConfig"]["MaximumConcurrency"]
        assert cap == int(aws.parameters["ConsumerConcurrency"])


def test_an_alarm_watches_the_metric_that_a_failed_delivery_prints(aws, receiver, name):
    receiver.script("/", 500)
    since = time.time() - 1
    send(aws, add_route(aws, name, receiver.url(), {"retry": {"attempts": 1}}), {})

    def printed():
        # The emulator may file a function's last lines under its next invocation.
        aws.invoke("consumer", {"Records": []})
        lines = aws.function_log("consumer", since).splitlines()
        return [json.loads(line) for line in lines if "FailedDeliveries" in line]

    line = wait_until(printed, "a metric in the consumer's log")[0]
    [directive] = line["_aws"]["CloudWatchMetrics"]
    found = aws.client("cloudwatch").describe_alarms(
        AlarmNames=[aws.resources["FailedDeliveriesAlarm"]]
    )
    [alarm] = found["MetricAlarms"]
    assert alarm["Namespace"] == directive["Namespace"]
    assert alarm["Dimensions"] == [
        {"Name": n, "Value": line[n]} for n in directive["Dimensions"][0]
    ]
    assert line[alarm["MetricName"]] > alarm["Threshold"]
