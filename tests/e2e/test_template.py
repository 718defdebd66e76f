"""The SAM template is valid and deploys."""

import re

import pytest

from harness.aws import FUNCTIONS
from harness.emulator import sam
from harness.tools import NO_ENDPOINT, TEMPLATE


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
