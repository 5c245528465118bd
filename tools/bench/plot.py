"""Draws each peer's figure over Tutti's as SVG: a row for each case, on a logarithmic axis."""

import math
from xml.etree.ElementTree import Element, SubElement, indent, tostring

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


def svg(results: Results) -> str:
    height = TOP + ROW * sum(len(table) + 1 for table in results.values())
    style = "font: 12px sans-serif"
    root = Element("svg", xmlns="http://www.w3.org/2000/svg", width=str(WIDTH), height=str(height), style=style)

    def add(tag: str, text: str | None = None, **attributes: object) -> Element:
        element = SubElement(root, tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()})
        element.text = text
        return element

    def mark(peer: str, x: float, y: float, hollow: bool = False) -> Element:
        colour, outline = MARKS[peer]
        return add("path", d=f"M{x},{y}{outline}", stroke=colour, fill="white" if hollow else colour, opacity=0.85)

    add("rect", width=WIDTH, height=height, fill="white")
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
