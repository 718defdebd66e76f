"""The CDK's example app, deployed to the emulator with `cdk deploy`."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path

from .aws import Aws
from .tools import ROOT, aws_environment, clean_environment

PACKAGE = ROOT / "infra" / "cdk"


class CdkAws(Aws):
    def __init__(self, folder: Path, prepare: Callable[[Aws], None], **parameters: str) -> None:
        """`prepare` makes what the app expects to find in the account."""
        self._prepare = prepare
        super().__init__(folder, **parameters)

    def _deploy(self) -> None:
        if not self._doors:
            self._prepare(self)
            self._cdk(self.folder, "bootstrap", "aws://000000000000/us-east-1")
        self._cdk(PACKAGE, "deploy", "--require-approval=never", "--method=direct")

    def _cdk(self, cwd: Path, *args: str) -> None:
        if not (PACKAGE / "dist" / "example" / "app.js").is_file():
            raise FileNotFoundError(
                f"{PACKAGE} is not built: run `npm ci` and `npm run build` there"
            )
        props = {"code": str(self.folder / "target" / "lambda"), "parameters": self.parameters}
        # Through the proxy, since the CDK's own bucket insists on TLS.
        endpoint = self.services.url
        done = subprocess.run(
            [
                PACKAGE / "node_modules" / ".bin" / "cdk",
                *args,
                "--no-notices",
                f"--output={self.folder / 'cdk.out'}",
                f"--context=hookweir={json.dumps(props)}",
            ],
            env={
                **clean_environment(),
                **aws_environment(endpoint),
                "AWS_ENDPOINT_URL_S3": endpoint,
                "CDK_DISABLE_VERSION_CHECK": "1",
                "CDK_HOME": str(self.folder),
            },
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        if done.returncode:
            raise AssertionError(f"cdk {args[0]} failed:\n{done.stdout}{done.stderr}")
