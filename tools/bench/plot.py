"""Draws the peers' figures over Tutti's as SVG, on logarithmic axes: a row for each case, or a panel for each call."""

import math
from functools import partial
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .curves import leads
from .groups import Results
from .peers import TITLES
from .report import lead

# Colour and shape both tell the peers apart.
MARKS = {
    "mpich": ("#0072b2", "m-4,-4h8v8h-8z"),
    "openmpi": ("#d55e00", "m-4.5,0a4.5,4.5 0 1 0 9,0a4.5,4.5 0 1 0 -9,0z"),
    "intel": ("#009e73", "m0,-5.5l5.5,5.5l-5.5,5.5l-5.5,-5.5z"),
    "mvapich": ("#cc79a7", "m0,-5l5,9h-10z"),
}
WIDTH, LEFT, RIGHT, TOP, ROW = 860, 250, 780, 84, 16
# The ends of the axis, as powers of two. A ratio beyond one is drawn hollow there, so that those near 1 stay readable.
LOWEST, HIGHEST = -1, 5


def place(ratio: float) -> float:
    power = min(max(math.log2(ratio), LOWEST), HIGHEST)
    return round(LEFT + (RIGHT - LEFT) * (power - LOWEST) / (HIGHEST - LOWEST), 1)


def canvas(height: int) -> Element:
    style = "font: 12px sans-serif"
    root = Element("svg", xmlns="http://www.w3.org/2000/svg", width=str(WIDTH), height=str(height), style=style)
    add_to(root, "rect", width=WIDTH, height=height, fill="white")
    return root


def add_to(root: Element, tag: str, text: str | None = None, **attributes: object) -> Element:
    element = SubElement(root, tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()})
    element.text = text
    return element


def svg(results: Results) -> str:
    height = TOP + ROW * sum(len(table) + 1 for table in results.values())
    root = canvas(height)
    add = partial(add_to, root)

    def mark(peer: str, x: float, y: float, hollow: bool = False) -> Element:
        colour, outline = MARKS[peer]
        return add("path", d=f"M{x},{y}{outline}", stroke=colour, fill="white" if hollow else colour, opacity=0.85)

    add("text", "Each library's cost over Tutti's", x=10, y=20, font_weight="bold")
    add("text", "Right of 1, Tutti is ahead. A hollow mark is off the scale.", x=LEFT, y=20)
    peers = [peer for peer in MARKS if any(peer in row for table in results.values() for row in table.values())]
    for index, peer in enumerate(peers):
        mark(peer, LEFT + 5 + 110 * index, 40)
        add("text", TITLES[peer], x=LEFT + 16 + 110 * index, y=44)
    add("rect", x=LEFT, y=TOP - 10, width=place(1) - LEFT, height=height - TOP, fill="#fbeeee")
    for power in range(LOWEST, HIGHEST + 1):
        x = place(2**power)
        add("line", x1=x, x2=x, y1=TOP - 10, y2=height - 10, stroke="#ccc" if power else "black")
        add("text", f"{2**power:g}", x=x, y=TOP - 16, text_anchor="middle")
    add("text", "Lead", x=WIDTH - 10, y=TOP - 16, text_anchor="end")

    y = TOP
    for group, table in results.items():
        add("text", group, x=10, y=y + 4, font_weight="bold")
        for case, row in table.items():
            add("text", case, x=LEFT - 12, y=y + 4, text_anchor="end")
            add("line", x1=LEFT, x2=RIGHT, y1=y, y2=y, stroke="#e8e8e8")
            add("text", f"{best:.2f}" if (best := lead(row)) else "-", x=WIDTH - 10, y=y + 4, text_anchor="end")
            for peer in peers:
                if (theirs := row.get(peer)) and (ours := row.get("tutti")):
                    ratio = theirs / ours
                    shape = mark(peer, place(ratio), y, hollow=not 2**LOWEST <= ratio <= 2**HIGHEST)
                    SubElement(shape, "title").text = f"{TITLES[peer]}: {ratio:.2f}"
            y += ROW
        y += ROW
    indent(root)
    return tostring(root, "unicode") + "\n"


MODES = {"rest": "#0072b2", "fresh": "#d55e00"}
COLUMNS, PANEL_WIDTH, PANEL_HEIGHT = 5, 164, 124


def panel(root: Element, left: int, top: int, call: str, by_curve: dict[str, dict[int, float]]) -> None:
    """Sizes from 8 B to 4 MiB across, and leads from 0.5 to 4 upwards."""
    add = partial(add_to, root)

    def x_of(size: int) -> float:
        return round(left + (math.log2(size) - 3) * 7, 1)

    def y_of(ratio: float) -> float:
        return round(top + 70 - 28 * min(max(math.log2(ratio), -1), 2), 1)

    add("text", call, x=left, y=top + 8)
    add("rect", x=left, y=y_of(1), width=x_of(4 << 20) - left, height=y_of(0.5) - y_of(1), fill="#fbeeee")
    for ratio in (0.5, 1, 2, 4):
        add("line", x1=left, x2=x_of(4 << 20), y1=y_of(ratio), y2=y_of(ratio), stroke="black" if ratio == 1 else "#ccc")
        add("text", f"{ratio:g}", x=left - 3, y=y_of(ratio) + 3, text_anchor="end", font_size=9)
    for size, label in ((32, "32 B"), (1 << 10, "1 KiB"), (32 << 10, "32 KiB"), (1 << 20, "1 MiB")):
        add("text", label, x=x_of(size), y=y_of(0.5) + 11, text_anchor="middle", font_size=9)
    for mode, colour in MODES.items():
        points = " ".join(f"{x_of(size)},{y_of(ratio)}" for size, ratio in by_curve.get(f"{call} {mode}", {}).items())
        add("polyline", points=points, fill="none", stroke=colour, stroke_width=1.5)


def curves(results: Results) -> str:
    sweeps = {group: leads(table) for group, table in results.items()}
    calls = {group: list(dict.fromkeys(name.split()[0] for name in sweeps[group])) for group in sweeps}
    heights = {group: 24 + PANEL_HEIGHT * math.ceil(len(calls[group]) / COLUMNS) for group in sweeps}
    root, top = canvas(36 + sum(heights.values())), 36
    add_to(root, "text", "The better peer's time over Tutti's: above 1, Tutti is ahead", x=10, y=20, font_weight="bold")
    add_to(root, "text", "Buffers at rest", x=560, y=20, fill=MODES["rest"])
    add_to(root, "text", "Freshly written", x=680, y=20, fill=MODES["fresh"])
    for group in sweeps:
        add_to(root, "text", group, x=10, y=top + 12, font_weight="bold")
        for index, call in enumerate(calls[group]):
            row, column = divmod(index, COLUMNS)
            panel(root, 36 + PANEL_WIDTH * column, top + 24 + PANEL_HEIGHT * row, call, sweeps[group])
        top += heights[group]
    indent(root)
    return tostring(root, encoding="unicode") + "\n"
