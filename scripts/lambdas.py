"""Builds each function into target/lambda/NAME/bootstrap, where the template looks for it."""

import argparse
import shutil

from binaries import FUNCTIONS, MACHINES, ROOT, build, check


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("architecture", choices=MACHINES)
    architecture = parser.parse_args().architecture
    built = build(architecture, list(FUNCTIONS.values()))
    for name, package in FUNCTIONS.items():
        check(built / package, architecture)
        folder = ROOT / "target" / "lambda" / name
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(built / package, folder / "bootstrap")


if __name__ == "__main__":
    main()
