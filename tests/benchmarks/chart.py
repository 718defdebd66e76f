"""Draws the ratios that machine.py and functions.py measured, with their targets, as an SVG.

usage: chart.py RESULTS_FOLDER SVG_FILE
"""

import json
import sys
from pathlib import Path
from statistics import median
from xml.sax.saxutils import escape

from rig.report import Figure, cell

WIDTH, LEFT, BAR, ROW = 860, 350, 330, 40
STYLE = """text { font: 13px system-ui, sans-serif; fill: #1f2328 } .title { font-weight: 600 }
.small { font-size: 12px; fill: #59636e } .ours { fill: #0969da } .theirs { fill: #afb8c1 }"""
PANELS = [
    ("One machine: deliveries a second. Longer is better", "machine", {"deliveries/s"}),
    ("Lambda functions, on a stand-in for AWS. Shorter is better", "functions", {"ms", "MB"}),
]


def text(x: float, y: float, words: str, kind: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}" class="{kind}">{escape(words)}</text>'


def bars(figure: Figure, y: int) -> list[str]:
    """Each pair has its own scale."""
    ours, theirs = median(figure.ours), median(figure.theirs)
    target = figure.at_least or figure.at_most
    verdict = f"{median(figure.ratios()):.2f}x" + (f", target {target:.2g}x" if target else "")
    shapes = [text(16, y + 12, figure.name), text(16, y + 27, verdict, "small")]
    unit = "" if "/" in figure.unit else f" {figure.unit}"
    for top, kind, name, value in [
        (y, "ours", "Hookweir", ours),
        (y + 15, "theirs", figure.against, theirs),
    ]:
        width = BAR * value / max(ours, theirs)
        shapes.append(
            f'<rect x="{LEFT}" y="{top}" width="{width:.1f}" height="13" class="{kind}"/>'
        )
        shapes.append(text(LEFT + width + 6, top + 11, f"{cell(value)}{unit}, {name}", "small"))
    return shapes


def draw(folder: Path) -> str:
    shapes, y, machine = [], 0, ""
    for title, name, units in PANELS:
        results = json.loads((folder / f"{name}.json").read_text())
        machine, y = results["machine"], y + 42
        shapes.append(text(16, y - 14, title, "title"))
        for figure in (Figure(**fields) for fields in results["figures"]):
            if figure.theirs and figure.unit in units:
                shapes += bars(figure, y)
                y += ROW
    note = (
        f"Medians of alternating runs on {machine}. The baseline and the Node handler are our own."
    )
    size = f'width="{WIDTH}" height="{y + 32}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {y + 32}">',
            f'<style>{STYLE}</style><rect {size} fill="#fff"/>',
            *shapes,
            text(16, y + 16, note, "small"),
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    Path(sys.argv[2]).write_text(draw(Path(sys.argv[1])))
