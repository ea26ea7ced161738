"""Draws the chart of docs/performance.md from a table that `make bench` printed.

Usage: chart.py TABLE > docs/performance.svg
"""

import html
import math
import re
import sys
from pathlib import Path

LEAD = re.compile(
    r"^([\w-]+), ([12]) thr\. +glassine-jit .*?([\d.]+) x (?:the fastest peer|PyTorch)", re.MULTILINE
)
WIDTH, LEFT, TOP, RIGHT, BAR, ROW = 720, 130, 64, 50, 12, 34
COLOURS = {"1": "#9ec5e8", "2": "#1f66a8"}


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{html.escape(words)}</text>'


def chart(leads: dict[str, dict[str, float]]) -> str:
    most = math.ceil(2 * max(lead for row in leads.values() for lead in row.values())) / 2
    scale, bottom = (WIDTH - LEFT - RIGHT) / most, TOP + ROW * len(leads)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 30}" width="{WIDTH}"',
        ' font-family="sans-serif" font-size="12" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(12, 24, "Speed of the compiled step, as a multiple of the fastest peer's", 'font-size="15"'),
    ]
    for i, (threads, colour) in enumerate(COLOURS.items()):
        parts.append(f'<rect x="{LEFT + 100 * i}" y="38" width="{BAR}" height="{BAR}" fill="{colour}"/>')
        parts.append(text(LEFT + 100 * i + 18, 48, f"{threads} thread{'s' * i}"))
    for half in range(int(2 * most) + 1):
        x = LEFT + scale * half / 2
        parts.append(f'<path d="M{x:.0f} {TOP - 6}V{bottom}" stroke="#e2e2e2"/>')
        parts.append(
            text(x, bottom + 18, "1: level" if half == 2 else f"{half / 2:g}", 'text-anchor="middle"')
        )
    for i, (name, row) in enumerate(leads.items()):
        parts.append(text(LEFT - 10, TOP + ROW * i + BAR + 4, name, 'text-anchor="end"'))
        for j, (threads, lead) in enumerate(row.items()):
            y = TOP + ROW * i + (BAR + 1) * j
            size = f'width="{scale * lead:.0f}" height="{BAR}"'
            parts.append(f'<rect x="{LEFT}" y="{y}" {size} fill="{COLOURS[threads]}"/>')
            parts.append(text(LEFT + scale * max(lead, 1) + 5, y + BAR - 2, f"{lead:.2f}", 'font-size="11"'))
    parts.append(f'<path d="M{LEFT + scale:.0f} {TOP - 6}V{bottom}" stroke="#222"/>')
    return "\n".join([*parts, "</svg>"])


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    leads: dict[str, dict[str, float]] = {}
    for name, threads, lead in LEAD.findall(Path(sys.argv[1]).read_text()):
        leads.setdefault(name, {})[threads] = float(lead)
    if not leads:
        sys.exit(f"{sys.argv[1]} has no model's row; save what `make bench` prints")
    print(chart(leads))


if __name__ == "__main__":
    main()
