"""The template's options on the emulator. One stack is updated from each to the next."""

import json
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from botocore.exceptions import ClientError

from harness.aws import Aws
from harness.stacks import BINARY, add_signed_route, check_main_job, signed

CERTIFICATE = "arn:aws:acm:us-east-1:000000000000:certificate/hooks"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with closing(Aws(tmp_path_factory.mktemp("aws"))) as deployment:
        yield deployment


def configuration(aws, function):
    return aws.client("lambda").get_function_configuration(FunctionName=aws.function_name(function))


def inbound_url(aws, name):
    [url] = [route["url"] for route in aws.items("/routes") if route["name"] == name]
    return url


def test_a_rest_api_takes_binary_bodies_under_its_stage(stack, name, receiver):
    stack.update(FrontDoor="RestApi", DomainName="")
    add_signed_route(stack, name, receiver)
    assert urlsplit(inbound_url(stack, name)).path.startswith("/live/in/")
    check_main_job(stack, name, receiver)
    api = stack.client("apigateway").get_rest_api(restApiId=stack.resources["RestApi"])
    assert api["binaryMediaTypes"] == ["*/*"]
    assert "Api" not in stack.resources


def test_function_urls_give_senders_the_address_of_ingest(stack, name, receiver):
    stack.update(FrontDoor="FunctionUrl", DomainName="")
    add_signed_route(stack, name, receiver)
    assert stack.outputs["IngestUrl"] != stack.outputs["ApiUrl"]
    assert inbound_url(stack, name).startswith(stack.outputs["IngestUrl"] + "/in/")
    check_main_job(stack, name, receiver)
    ingest = configuration(stack, "ingest")
    wait = int(ingest["Environment"]["Variables"]["HOOKWEIR_LONGEST_WAIT_MS"])
    assert (wait, ingest["Timeout"]) == (60_000, 64)


@pytest.mark.parametrize("door", ["RestApi", "HttpApi"])
def test_a_custom_domain_is_the_address_that_senders_get(stack, door, name, receiver):
    route53, domain = stack.client("route53"), f"{name}.example.com"
    zone = route53.create_hosted_zone(Name=domain, CallerReference=name)["HostedZone"]["Id"]
    zone = zone.rpartition("/")[2]
    stack.update(
        FrontDoor=door,
        DomainName=domain,
        CertificateArn=CERTIFICATE,
        HostedZoneId=zone,
    )
    add_signed_route(stack, name, receiver)
    assert inbound_url(stack, name).startswith(f"https://{domain}/in/")
    check_main_job(stack, name, receiver)
    records = route53.list_resource_record_sets(HostedZoneId=zone)["ResourceRecordSets"]
    [alias] = [record["AliasTarget"] for record in records if record["Type"] == "A"]
    assert alias["DNSName"].rstrip(".") == stack.outputs["DomainTarget"]


def test_a_key_a_vpc_a_topic_a_dashboard_and_an_admin_list(stack, name, receiver):
    key = stack.client("kms").create_key()["KeyMetadata"]["Arn"]
    topic = stack.client("sns").create_topic(Name=name)["TopicArn"]
    ec2 = stack.client("ec2")
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    subnet = ec2.create_subnet(VpcId=vpc, CidrBlock="10.0.0.0/24")["Subnet"]["SubnetId"]
    group = ec2.create_security_group(VpcId=vpc, GroupName=name, Description=name)["GroupId"]
    stack.update(
        KmsKeyArn=key,
        SubnetIds=subnet,
        SecurityGroupIds=group,
        AlarmTopicArn=topic,
        CreateDashboard="true",
        AdminAllow="192.0.2.0/24,127.0.0.0/8",
    )
    add_signed_route(stack, name, receiver)
    check_main_job(stack, name, receiver)

    # The emulator drops subnets, and a bucket's key. The CDK construct's tests look at those.
    table = stack.dynamodb.describe_table(TableName=stack.table)["Table"]
    assert table["SSEDescription"]["KMSMasterKeyArn"] == key
    for queue in ("Intake", "Retry", "DeadLetter", "SourceFailure"):
        found = stack.sqs.get_queue_attributes(
            QueueUrl=stack.queue_url(queue), AttributeNames=["All"]
        )
        assert found["Attributes"]["KmsMasterKeyId"] == key
    for output in ("EncryptionKeySecretArn", "AdminTokenSecretArn"):
        secret = stack.client("secretsmanager").describe_secret(SecretId=stack.outputs[output])
        assert secret["KmsKeyId"] == key

    cloudwatch = stack.client("cloudwatch")
    alarms = cloudwatch.describe_alarms()["MetricAlarms"]
    assert [alarm["AlarmActions"] for alarm in alarms] == [[topic]] * 10
    body = cloudwatch.get_dashboard(DashboardName=stack.resources["Dashboard"])["DashboardBody"]
    drawn = [m for widget in json.loads(body)["widgets"] for m in widget["properties"]["metrics"]]
    for alarm in alarms:
        [dimension] = alarm["Dimensions"]
        watched = [alarm["Namespace"], alarm["MetricName"], dimension["Name"], dimension["Value"]]
        assert watched in drawn


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ({"WebAclArn": "arn:aws:wafv2:us-east-1:000000000000:regional/webacl/a/b"}, "=RestApi"),
        ({"DomainName": "hooks.example.com"}, "needs CertificateArn"),
        ({"DomainName": "hooks.example.com", "FrontDoor": "FunctionUrl"}, "no custom domain"),
        ({"SubnetIds": "subnet-1"}, "needs SecurityGroupIds"),
        ({"AdoptBucketName": "old"}, "needs AdoptKeySecretArn"),
        ({"AdoptTableName": "old"}, "needs AdoptBucketName"),
    ],
)
def test_options_that_cannot_work_together_are_refused(stack, parameters, reason):
    cloudformation = stack.client("cloudformation")
    template = cloudformation.get_template(StackName=stack.stack, TemplateStage="Processed")[
        "TemplateBody"
    ]
    stack.s3.put_object(
        Bucket=stack.bucket,
        Key="template",
        Body=template if isinstance(template, str) else json.dumps(template),
    )
    with pytest.raises(ClientError, match=reason):
        cloudformation.create_stack(
            StackName="refused",
            TemplateURL=f"{stack.emulator.url}/{stack.bucket}/template",
            Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
            Parameters=[{"ParameterKey": k, "ParameterValue": v} for k, v in parameters.items()],
        )


def test_the_admin_list_turns_away_other_addresses_but_no_sender(stack, name, receiver):
    """Last in the file, since it locks the tests out."""
    add_signed_route(stack, name, receiver)
    url = stack.route_url(name)
    stack.update(AdminAllow="192.0.2.0/24")
    assert stack.api("GET", "/routes").status == 403
    assert stack.fetch("GET", "/").status == 403
    assert stack.post(url, BINARY, signed(BINARY)).status == 200
    receiver.wait_for(f"/{name}")
