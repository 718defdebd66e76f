"""Builds each function into target/lambda/NAME/bootstrap, where the template looks for it."""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
PACKAGES = {
    name: f"hookweir-{name}-function"
    for name in ("ingest", "consumer", "admin", "resurrect", "retention", "quota-reset")
}
MACHINES = {"x86_64": "x86_64", "arm64": "aarch64"}
LAMBDA_GLIBC = (2, 34)
ADVICE = "Install a cross-compiler (`pip install cargo-lambda`) and run this again."


def cargo(*command: str) -> None:
    packages = [f"--package={package}" for package in PACKAGES.values()]
    built = subprocess.run(["cargo", *command, "--release", "--locked", *packages], cwd=ROOT)
    if built.returncode:
        sys.exit(built.returncode)


def cross_build(machine: str) -> dict[str, Path] | None:
    """Builds with zig, which links an old enough glibc on any host, if it is installed."""
    triple = f"{machine}-unknown-linux-gnu"
    target = "--target={}.{}.{}".format(triple, *LAMBDA_GLIBC)
    if shutil.which("cargo-lambda"):
        folder = TARGET / "cargo-lambda"
        cargo("lambda", "build", target, f"--lambda-dir={folder}")
        return {name: folder / package / "bootstrap" for name, package in PACKAGES.items()}
    if shutil.which("cargo-zigbuild"):
        cargo("zigbuild", target)
        return {name: TARGET / triple / "release" / package for name, package in PACKAGES.items()}
    return None


def native_build(machine: str) -> dict[str, Path]:
    if (platform.system(), platform.machine()) != ("Linux", machine):
        host = f"{platform.system()} on {platform.machine()}"
        sys.exit(f"The functions run on Linux on {machine}, and this is {host}. {ADVICE}")
    cargo("build")
    binaries = {name: TARGET / "release" / package for name, package in PACKAGES.items()}
    for binary in binaries.values():
        check_glibc(binary)
    return binaries


def check_glibc(binary: Path) -> None:
    """Refuses a binary that would deploy and then fail to start."""
    listing = subprocess.check_output(["readelf", "--version-info", binary], text=True)
    versions = re.findall(r"GLIBC_(\d+)\.(\d+)", listing)
    needed = max(((int(major), int(minor)) for major, minor in versions), default=(0, 0))
    if needed > LAMBDA_GLIBC:
        gap = "needs glibc {}.{}, and Lambda has {}.{}".format(*needed, *LAMBDA_GLIBC)
        sys.exit(f"{binary.name} {gap}. {ADVICE}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", choices=MACHINES)
    machine = MACHINES[parser.parse_args().architecture]
    for name, binary in (cross_build(machine) or native_build(machine)).items():
        folder = ROOT / "target" / "lambda" / name
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(binary, folder / "bootstrap")


if __name__ == "__main__":
    main()
