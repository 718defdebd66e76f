"""ministack with IAM enforced, and the SAM CLI and boto3 pointed at it."""

import subprocess
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config

from .client import LOOPBACK
from .ports import free_port
from .process import Process
from .proxy import Services
from .tools import aws_environment, clean_environment, tool


def sam(folder: Path, endpoint: str, *args: str | Path) -> None:
    done = subprocess.run(
        [tool("sam"), *args],
        # SAM keeps state in the home folder.
        env={**clean_environment(), **aws_environment(endpoint), "HOME": str(folder)},
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    if done.returncode:
        raise AssertionError(f"sam {args[0]} failed:\n{done.stdout}{done.stderr}")


class Emulator:
    def __init__(self, folder: Path) -> None:
        self.port = port = free_port()
        self.url = f"http://{LOOPBACK}:{port}"
        self.log = folder / "ministack.log"
        self.services = Services(self.url)
        env = {
            **clean_environment(),
            # The functions inherit this endpoint.
            **aws_environment(self.services.url),
            "AUTH": "true",
            "BIND_HOST": LOOPBACK,
            "GATEWAY_PORT": str(port),
            "IOT_MTLS_ENABLED": "0",
            "SFTP_ENABLED": "0",
            "TMPDIR": str(folder),
            # Given a Docker engine, it would remove the containers of other ministacks.
            "DOCKER_HOST": f"unix://{folder}/no-docker",
        }
        self._process = Process([tool("ministack")], env, self.log, f"{self.url}/_ministack/health")

    def close(self) -> None:
        self._process.kill()
        self.services.close()

    def client(self, service: str) -> Any:
        """A boto3 client with the account's full rights, which no staged outage affects."""
        client = boto3.client(
            service,
            endpoint_url=self.url,
            region_name="us-east-1",
            aws_access_key_id="test",
            aws_secret_access_key="test",
            config=Config(proxies={}, read_timeout=300, retries={"total_max_attempts": 1}),
        )
        client.meta.events.register("before-send", _as_if_over_tls)
        return client


def _as_if_over_tls(request: Any, **_: Any) -> None:
    """The emulator has no TLS, and the stack's queues insist on it."""
    request.headers["X-Forwarded-Proto"] = "https"
