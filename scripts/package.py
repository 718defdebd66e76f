"""Makes a release's files for one architecture in target/package. docs/install.md lists them."""

import argparse
import hashlib
import io
import re
import stat
import sys
import tarfile
import time
import tomllib
import zipfile
from pathlib import Path

from binaries import FUNCTIONS, MACHINES, ROOT, build, check, run

OUTPUT = ROOT / "target" / "package"
CLI = "hookweir"


def write_zip(binary: Path, archive: Path) -> None:
    # It keeps ZipInfo's fixed date, so that a function whose code is the same is not redeployed.
    entry = zipfile.ZipInfo("bootstrap")
    entry.external_attr = (stat.S_IFREG | 0o755) << 16
    archive.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr(entry, binary.read_bytes(), zipfile.ZIP_DEFLATED)


def write_tar(name: str, files: dict[str, bytes], programs: dict[str, bytes]) -> None:
    with tarfile.open(OUTPUT / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
        for path, content in (files | programs).items():
            entry = tarfile.TarInfo(f"{name}/{path}")
            entry.size, entry.mtime = len(content), int(time.time())
            entry.mode = 0o755 if path in programs else 0o644
            archive.addfile(entry, io.BytesIO(content))


def bundled_template(architecture: str) -> str:
    """The template, pointed at the zips beside it and held to their processor."""
    text = (ROOT / "infra" / "template.yaml").read_text()
    text, functions = re.subn(r"\.\./target/lambda/([\w-]+)/?", r"lambda/\1.zip", text)
    text, parameters = re.subn(
        r"Default: \w+(\s+AllowedValues:) \[(?:x86_64, arm64|arm64, x86_64)\]",
        rf"Default: {architecture}\1 [{architecture}]",
        text,
    )
    if (functions, parameters) != (len(FUNCTIONS), 1):
        sys.exit("infra/template.yaml lacks a function's CodeUri, or the Architecture parameter.")
    return text


def write_checksums() -> None:
    lines = []
    for path in sorted([*OUTPUT.glob("*gz"), *OUTPUT.glob("lambda/*/*.zip")]):
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        lines.append(f"{digest}  {path.relative_to(OUTPUT)}\n")
    (OUTPUT / "SHA256SUMS").write_text("".join(lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", choices=MACHINES)
    parser.add_argument("--binaries", type=Path, help="take them from this folder, and build none")
    arguments = parser.parse_args()
    architecture, packages = arguments.architecture, [CLI, *FUNCTIONS.values()]

    template = bundled_template(architecture)
    binaries = arguments.binaries or build(architecture, packages)
    for package in packages:
        check(binaries / package, architecture)

    zips = {name: OUTPUT / "lambda" / architecture / f"{name}.zip" for name in FUNCTIONS}
    for name, archive in zips.items():
        write_zip(binaries / FUNCTIONS[name], archive)

    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    licence = {"LICENSE": (ROOT / "LICENSE").read_bytes()}
    write_tar(
        f"hookweir-{version}-linux-{architecture}",
        licence | {"hookweir.service": (ROOT / "packaging" / "hookweir.service").read_bytes()},
        {
            CLI: (binaries / CLI).read_bytes(),
            "hookweir-backup": (ROOT / "scripts" / "backup.py").read_bytes(),
            "hookweir-smoke": (ROOT / "scripts" / "smoke.py").read_bytes(),
        },
    )
    code = {f"lambda/{archive.name}": archive.read_bytes() for archive in zips.values()}
    sam_files = licence | code | {"template.yaml": template.encode()}
    write_tar(f"hookweir-{version}-sam-{architecture}", sam_files, {})
    run("npm", "pack", "--silent", f"--pack-destination={OUTPUT}", folder=ROOT / "infra" / "cdk")
    write_checksums()
    print(f"The release's files are in {OUTPUT.relative_to(ROOT)}.")


if __name__ == "__main__":
    main()
