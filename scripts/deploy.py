"""Deploys the template and prints the next steps. Runs in SAM's virtualenv, which has boto3."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import boto3

TEMPLATE = Path(__file__).resolve().parent.parent / "infra" / "template.yaml"

NEXT_STEPS = """
Hookweir is running. Next:

1. Install the command-line client:

     cargo install --locked --path cli

2. Point it at the stack, and fetch the admin token:

     export HOOKWEIR_URL={ApiUrl}
     export HOOKWEIR_TOKEN="$(aws secretsmanager get-secret-value --region {region} \\
       --secret-id {AdminTokenSecretArn} \\
       --query SecretString --output text)"

3. Send it your config (examples/hookweir.yaml is a start), and get each route's inbound URL:

     hookweir apply hookweir.yaml
     hookweir routes list
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack")
    parser.add_argument("parameters", nargs="+", metavar="Name=value")
    arguments = parser.parse_args()

    region = os.environ.get("AWS_REGION") or boto3.Session().region_name
    if not region:
        sys.exit("No AWS region is set. Set AWS_REGION, or run `aws configure`.")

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
            *arguments.parameters,
        ]
    )
    if deployed.returncode:
        sys.exit(deployed.returncode)

    cloudformation = boto3.client("cloudformation", region_name=region)
    [stack] = cloudformation.describe_stacks(StackName=arguments.stack)["Stacks"]
    outputs = {output["OutputKey"]: output["OutputValue"] for output in stack["Outputs"]}
    print(NEXT_STEPS.format(region=region, **outputs))


if __name__ == "__main__":
    main()
