"""`hookweir check` and `hookweir test`, which need no server."""

import json
import subprocess
import tempfile
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .tools import binary, clean_environment

# Only ever judged, never sent to.
NOWHERE = "http://127.0.0.1:9/hook"
FORM = "application/x-www-form-urlencoded"

Config = Mapping[str, Any] | str | bytes


def encoded(value: Any) -> bytes:
    """Bytes and text as they are, and anything else as JSON, which is also YAML."""
    if isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).encode()


def run(
    config: Config, *args: str, body: bytes = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Runs the CLI in a folder that holds `config` as hookweir.yaml."""
    with tempfile.TemporaryDirectory() as folder:
        text = textwrap.dedent(config) if isinstance(config, str) else config
        Path(folder, "hookweir.yaml").write_bytes(encoded(text))
        return subprocess.run(
            [binary("hookweir"), *args],
            cwd=folder,
            env={**clean_environment(), **(env or {})},
            input=body,
            capture_output=True,
            timeout=120,
        )


def check(config: Config, *flags: str, env: Mapping[str, str] | None = None) -> tuple[int, str]:
    """The exit code, and all that was printed."""
    done = run(config, "check", "hookweir.yaml", *flags, env=env)
    return done.returncode, (done.stdout + done.stderr).decode()


def problems(config: Config, *flags: str, env: Mapping[str, str] | None = None) -> str:
    code, printed = check(config, *flags, env=env)
    assert code == 1, printed
    return printed


def judge(config: Config, body: Any, *flags: str, content_type: str | None = None) -> Any:
    """What `hookweir test --json` says of a request to the route `r`."""
    label = ["--header", f"Content-Type: {content_type}"] if content_type else []
    done = run(config, "test", "--route", "r", "--json", *label, *flags, "-", body=encoded(body))
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def route(*branches: Mapping[str, Any], **connection: Any) -> dict[str, Any]:
    """A config whose route `r` has these branches, each sending to the connection `c`."""
    return {
        "connections": {"c": {"url": NOWHERE, **connection}},
        "routes": {"r": {"branches": [{"to": "c", **branch} for branch in branches]}},
    }


def delivery(config: Config, body: Any, *flags: str, content_type: str | None = None) -> Any:
    """The one delivery that a request gives, unmasked."""
    verdict = judge(config, body, "--reveal", *flags, content_type=content_type)
    assert verdict["failures"] == [], verdict["failures"]
    [only] = verdict["deliveries"]
    return only


def sent(transform: Any, body: Any, *flags: str, content_type: str | None = None) -> str:
    config = route({"transform": transform})
    return str(delivery(config, body, *flags, content_type=content_type)["body"])


def failure(config: Config, body: Any, content_type: str | None = None) -> str:
    """The reason why the one delivery fails."""
    verdict = judge(config, body, content_type=content_type)
    assert verdict["deliveries"] == [], verdict["deliveries"]
    [only] = verdict["failures"]
    return str(only["error"])
