"""What a build offers, by its own account, so that nothing new goes untimed."""

import re
import subprocess
from functools import cache
from pathlib import Path

from rig.server import TOKEN, Server, fetch


def operations(server: Server) -> set[str]:
    paths = server.api("/openapi.json")["paths"]
    found = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    # It is outside the API's document.
    metrics = fetch(server.port, "GET", "/metrics", headers={"authorization": f"Bearer {TOKEN}"})
    return found | ({"GET /metrics"} if metrics[1].startswith(b"#") else set())


@cache
def commands(binary: Path, *parents: str) -> set[str]:
    text = subprocess.check_output([binary, *parents, "--help"], text=True)
    listing = "".join(re.findall(r"^Commands:\n(.*?)\n\n", text, re.MULTILINE | re.DOTALL))
    names = set(re.findall(r"^  (\S+)", listing, re.MULTILINE)) - {"help"}
    found = {command for name in names for command in commands(binary, *parents, name)}
    return found or {" ".join(["hookweir", *parents])}
