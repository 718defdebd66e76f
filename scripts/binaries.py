"""Builds release binaries for Linux, and checks that they will start on Amazon Linux 2023."""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
FUNCTIONS = {
    manifest.parent.name: f"hookweir-{manifest.parent.name}-function"
    for manifest in sorted(ROOT.glob("functions/*/Cargo.toml"))
}
MACHINES = {"x86_64": "x86_64", "arm64": "aarch64"}

_ELF_MACHINES = {"x86_64": 62, "arm64": 183}
_LAMBDA_GLIBC = (2, 34)
_ADVICE = (
    "Install a cross-compiler with `pip install cargo-zigbuild ziglang` and "
    "`rustup target add x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu`, and run this again."
)


def build(architecture: str, packages: list[str]) -> Path:
    """Returns the folder that holds a binary named after each package."""
    machine = MACHINES[architecture]
    triple = f"{machine}-unknown-linux-gnu"
    if shutil.which("cargo-zigbuild"):
        # zig links an old enough glibc on any host.
        command = ["zigbuild", "--target={}.{}.{}".format(triple, *_LAMBDA_GLIBC)]
        folder = TARGET / triple / "release"
    elif (platform.system(), platform.machine()) == ("Linux", machine):
        command, folder = ["build"], TARGET / "release"
    else:
        host = f"{platform.system()} on {platform.machine()}"
        sys.exit(f"The binaries are for Linux on {machine}, and this is {host}. {_ADVICE}")
    run("cargo", *command, "--release", "--locked", *(f"--package={name}" for name in packages))
    return folder


def run(*command: str, folder: Path = ROOT) -> None:
    """The command prints its own error, so a traceback would only bury it."""
    if code := subprocess.run(command, cwd=folder).returncode:
        sys.exit(code)


def check(binary: Path, architecture: str) -> None:
    """Refuses a binary that would deploy and then fail to start."""
    if not binary.is_file():
        sys.exit(f"{binary} is missing.")
    content = binary.read_bytes()
    machine = int.from_bytes(content[18:20], "little")
    if not content.startswith(b"\x7fELF") or machine != _ELF_MACHINES[architecture]:
        sys.exit(f"{binary} is not a Linux program for {architecture}.")
    # The versions that it needs are in its string table. Reading them here needs no binutils.
    versions = re.findall(rb"\0GLIBC_(\d+)\.(\d+)", content)
    needed = max(((int(major), int(minor)) for major, minor in versions), default=(0, 0))
    if needed > _LAMBDA_GLIBC:
        gap = "needs glibc {}.{}, and Lambda has {}.{}".format(*needed, *_LAMBDA_GLIBC)
        sys.exit(f"{binary.name} {gap}. {_ADVICE}")
