"""A sweep's points as curves, one for each call and mode. Sizes are drawn anew, so nothing is fitted to them."""

import random
import statistics
from collections import defaultdict
from collections.abc import Iterable

from . import report
from .groups import GROUPS, Table

LEAD_CAP = 3.0  # so that no point carries a mean
BEHIND, MOST_BEHIND = 0.9, 0.05  # the share of points that may fall below this lead


def sizes(seed: int, ranks: int) -> list[int]:
    """One size in bytes for each factor of three from 8 on. With more than two ranks, a block is a third as long."""
    draw = random.Random(seed)
    return [int(8 * 3 ** (power + draw.random())) // 4 * 4 for power in range(12 if ranks == 2 else 11)]


def leads(table: Table) -> dict[str, dict[int, float]]:
    """By curve, then by size."""
    curves: dict[str, dict[int, float]] = defaultdict(dict)
    for point, row in table.items():
        call, mode, size = point.split("/")
        if ratio := report.lead(row):
            curves[f"{call} {mode}"][int(size)] = ratio
    return curves


def mean(ratios: Iterable[float]) -> float:
    return statistics.geometric_mean(min(ratio, LEAD_CAP) for ratio in ratios)


def markdown(group: str, table: Table) -> str:
    if not (curves := leads(table)):
        return report.markdown(group, table)
    columns = sorted({size for curve in curves.values() for size in curve})
    rows = [[f"{group}: lead at bytes", "Mean", *map(str, columns)], [":--", *["--:"] * (len(columns) + 1)]]
    for name, curve in curves.items():
        cells = [f"{curve[size]:.2f}" if size in curve else "-" for size in columns]
        rows.append([name, f"{mean(curve.values()):.2f}", *cells])
    return "".join(f"| {first:<28} |" + "".join(f" {text:>7} |" for text in rest) + "\n" for first, *rest in rows)


def verdict(group: str, table: Table) -> tuple[bool, str]:
    """As `report.verdict`. No curve may be behind as a whole, and few points."""
    curves = leads(table)
    if not curves or not all(row.get("tutti") for row in table.values()):
        return report.verdict(group, table)
    points = [ratio for curve in curves.values() for ratio in curve.values()]
    lowest, name = min((mean(curve.values()), name) for name, curve in curves.items())
    behind, targets = sum(ratio < BEHIND for ratio in points) / len(points), GROUPS[group]
    line = (
        f"{group}: lead {mean(points):.2f} (target {targets.mean_target}), worst curve {name} {lowest:.2f} (target 1), "
        f"{behind:.0%} of points under {BEHIND} (at most {MOST_BEHIND:.0%}), "
        f"worst point {min(points):.2f} (target {targets.worst_target})"
    )
    is_level = lowest >= 1 and behind <= MOST_BEHIND and min(points) >= targets.worst_target
    return is_level and mean(points) >= targets.mean_target, line
