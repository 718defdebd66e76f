"""Deploys the template and prints the next steps. Runs in SAM's virtualenv, which has boto3."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import boto3
from botocore.exceptions import ClientError

TEMPLATE = Path(__file__).resolve().parent.parent / "infra" / "template.yaml"

# The template's defaults suit a new account's limit of 10 concurrent executions.
ROOMY_ACCOUNT = 200
ROOMY_PARAMETERS = {"ConsumerConcurrency": "25", "WaitingCallers": "25"}

NEXT_STEPS = """
Hookweir is running. Next:

1. Install the command-line client:

     cargo install --locked --path cli

2. Point it at the stack, and fetch the admin token:

     export HOOKWEIR_URL={ApiUrl}
     export HOOKWEIR_TOKEN="$(aws secretsmanager get-secret-value --region {region} \\
       --secret-id {AdminTokenSecretArn} \\
       --query SecretString --output text)"

3. Check the stack, send it your config (examples/hookweir.yaml is a start), and get each route's
   inbound URL:

     hookweir doctor
     hookweir apply hookweir.yaml
     hookweir routes list
"""


def parameter(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text} is not Name=value")
    return name, value


def outputs(stack: str, region: str) -> dict[str, str]:
    """Empty for a stack that has not been deployed."""
    try:
        found = boto3.client("cloudformation", region_name=region).describe_stacks(StackName=stack)
    except ClientError as error:
        if "does not exist" in str(error):
            return {}
        raise
    return {o["OutputKey"]: o["OutputValue"] for o in found["Stacks"][0].get("Outputs", [])}


def has_room(region: str) -> bool:
    try:
        limits = boto3.client("lambda", region_name=region).get_account_settings()["AccountLimit"]
    except ClientError:
        return False
    return bool(limits["UnreservedConcurrentExecutions"] >= ROOMY_ACCOUNT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack")
    parser.add_argument("parameters", nargs="+", type=parameter, metavar="Name=value")
    arguments = parser.parse_args()

    region = os.environ.get("AWS_REGION") or boto3.Session().region_name
    if not region:
        sys.exit("No AWS region is set. Set AWS_REGION, or run `aws configure`.")

    parameters = dict(arguments.parameters)
    # An existing stack keeps the values that it has.
    if not outputs(arguments.stack, region) and has_room(region):
        parameters = ROOMY_PARAMETERS | parameters

    deployed = subprocess.run(
        [
            Path(sys.executable).with_name("sam"),
            "deploy",
            f"--template-file={TEMPLATE}",
            f"--stack-name={arguments.stack}",
            f"--region={region}",
            "--resolve-s3",
            "--capabilities=CAPABILITY_IAM",
            "--no-confirm-changeset",
            "--no-fail-on-empty-changeset",
            "--parameter-overrides",
            # SAM takes an empty value only in quotes.
            *(f'{name}="{value}"' for name, value in parameters.items()),
        ]
    )
    if deployed.returncode:
        sys.exit(deployed.returncode)

    found = outputs(arguments.stack, region)
    print(NEXT_STEPS.format(region=region, **found))
    if "DomainTarget" in found:
        print(f"The domain's DNS record must point at {found['DomainTarget']}.")


if __name__ == "__main__":
    main()
