"""Builds the TypeScript in node/."""

import subprocess
from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / "node"


def build(name: str) -> Path:
    """`name` is that of an npm script, and of the file that it writes."""
    if not (FOLDER / "node_modules").exists():
        subprocess.run(["npm", "ci", "--no-audit", "--no-fund"], cwd=FOLDER, check=True)
    subprocess.run(["npm", "run", "--silent", name], cwd=FOLDER, check=True)
    return next((FOLDER / "dist").glob(f"{name}.*"))
