"""Finds the programs under test. An absent one is a failure, never a skip."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
TEMPLATE = ROOT / "infra" / "template.yaml"
# For what should call no AWS service at all: a port that nothing can listen on.
NO_ENDPOINT = "http://127.0.0.1:0"


def binary(name: str) -> Path:
    """One of our own: the debug build, unless HOOKWEIR_TEST_BINARIES names another folder."""
    debug = Path(os.environ.get("CARGO_TARGET_DIR", "target")) / "debug"
    return _require(ROOT / os.environ.get("HOOKWEIR_TEST_BINARIES", debug) / name, "make build")


def tool(name: str) -> Path:
    return _require(ROOT / "target" / "tools" / name / "bin" / name, "make tools")


def _require(path: Path, remedy: str) -> Path:
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing: run `{remedy}`")
    return path


def clean_environment() -> dict[str, str]:
    """This process's environment, less whatever could lead a test to a real deployment."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AWS_", "HOOKWEIR_")) and not name.lower().endswith("_proxy")
    }


def aws_environment(endpoint: str) -> dict[str, str]:
    """Sends every SDK to `endpoint`, and stops it looking for credentials or reporting home."""
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "SAM_CLI_TELEMETRY": "0",
        "SAM_CLI_POLL_DELAY": "0.2",
        "CDK_DISABLE_CLI_TELEMETRY": "true",
        "DO_NOT_TRACK": "1",
    }
