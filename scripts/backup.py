#!/usr/bin/env python3
"""Copies a data folder, even while `hookweir serve` writes to it. `serve` can run on the copy."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import BinaryIO

# The journal names events, and events name config versions. Copied in this order, no series
# refers to something that a later one lacks.
SERIES = ("state", "events", "config")
CHUNK_BYTES = 1 << 20
TRIES = 5


def written_bytes(log: BinaryIO, size: int) -> int:
    """Where the zeros at the end of a file start."""
    while size:
        start = max(0, size - CHUNK_BYTES)
        if kept := len(os.pread(log.fileno(), size - start, start).rstrip(b"\0")):
            return start + kept
        size = start
    return 0


def copy_log(source: Path, target: Path) -> None:
    # The server writes zeros ahead of itself and fills them in order. A plain copy can read zeros
    # and then what was written after them, which leaves a gap among the frames.
    with source.open("rb", buffering=0) as log, target.open("wb") as copy:
        size = os.fstat(log.fileno()).st_size
        left = written_bytes(log, size)
        while chunk := log.read(min(left, CHUNK_BYTES)):
            copy.write(chunk)
            left -= len(chunk)
        # A frame may itself end in zeros.
        copy.truncate(size)


def copy_folder(data: Path, copy: Path) -> None:
    (copy / "log").mkdir()
    for series in SERIES:
        for log in sorted(data.glob(f"log/{series}-*.log")):
            copy_log(log, copy / "log" / log.name)
    for name in ("key", "token"):
        if (data / name).exists():
            shutil.copyfile(data / name, copy / name)
    for path in (*copy.rglob("*"), copy):
        sync(path)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def back_up(data: Path, backup: Path) -> None:
    """The copy gets its name only once it is whole."""
    if not any(log.name.startswith("events-") for log in (data / "log").iterdir()):
        sys.exit(f"{data} is not a Hookweir data folder.")
    if backup.exists():
        sys.exit(f"{backup} exists. Give each backup a new name.")
    backup.parent.mkdir(parents=True, exist_ok=True)
    for _ in range(TRIES):
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=backup.parent) as partial:
            copy = Path(partial, "data")
            copy.mkdir()
            try:
                copy_folder(data, copy)
            except FileNotFoundError:
                # Retention removed a file after moving what is still needed to a later one.
                continue
            copy.rename(backup)
            return sync(backup.parent)
    sys.exit("Files kept disappearing during the copy. Try again when retention has finished.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder given to `serve --data`")
    parser.add_argument("backup", type=Path, help="a folder that does not exist yet")
    arguments = parser.parse_args()
    # The copy holds every payload, and the key to every secret.
    os.umask(0o077)
    try:
        back_up(arguments.data, arguments.backup)
    except OSError as error:
        sys.exit(f"No backup was made: {error}")
    if not (arguments.backup / "key").exists():
        print("The backup has no key file. Restoring it needs HOOKWEIR_KEY.", file=sys.stderr)


if __name__ == "__main__":
    main()
