"""Figures, as a table and as JSON."""

import argparse
import json
import os
import platform
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median


def arguments(description: str | None) -> argparse.ArgumentParser:
    class Help(argparse.RawDescriptionHelpFormatter, argparse.ArgumentDefaultsHelpFormatter):
        pass

    parser = argparse.ArgumentParser(description=description, formatter_class=Help)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    return parser


def absolute(text: str) -> Path:
    return Path(text).resolve(strict=True)


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return "" if value is None else str(value)


def table(head: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [list(head), *([cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        print(first.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="  ", flush=True)


def save(path: Path | None, **results: object) -> None:
    if path:
        models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        machine = f"{len(os.sched_getaffinity(0))} cores, {(models or [platform.machine()])[0]}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"machine": machine, **results}, indent=1) + "\n")


@dataclass
class Figure:
    """One reading from each round. The target is for the ratio, if there is a reference."""

    name: str
    unit: str
    ours: list[float]
    against: str = ""
    theirs: list[float] = field(default_factory=list)
    at_least: float | None = None
    at_most: float | None = None

    def ratios(self) -> list[float]:
        """Round by round, since a machine's speed drifts."""
        return [a / b for a, b in zip(self.ours, self.theirs, strict=False)]

    def row(self) -> list[object]:
        judged = self.ratios() or self.ours
        value, target, is_met = median(judged), "", True
        if self.at_least is not None:
            target, is_met = f">= {cell(self.at_least)}", value >= self.at_least
        if self.at_most is not None:
            target, is_met = f"<= {cell(self.at_most)}", value <= self.at_most
        return [
            f"{self.name} ({self.unit})",
            median(self.ours),
            f"{self.against} {cell(median(self.theirs))}" if self.theirs else "",
            value if self.theirs else "",
            f"{cell(min(judged))} to {cell(max(judged))}",
            target,
            target and ("met" if is_met else "MISSED"),
        ]


def publish(figures: Sequence[Figure], path: Path | None) -> None:
    head = ["", "Hookweir", "against", "ratio", "rounds", "target", ""]
    table(head, [figure.row() for figure in figures])
    save(path, figures=[asdict(figure) for figure in figures])
