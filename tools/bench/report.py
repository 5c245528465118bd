"""Prints a group's figures, and holds them against its targets."""

import statistics

from .groups import GROUPS, Figures, Table
from .peers import TITLES

LEAD_CAP = 2.5  # times the target: no single case may carry its group's mean


def lead(row: Figures) -> float | None:
    """The best peer's figure over Tutti's, if both have one."""
    best = min((figure for name, figure in row.items() if name != "tutti" and figure), default=None)
    return best / ours if best and (ours := row.get("tutti")) else None


def markdown(group: str, table: Table) -> str:
    def cell(figure: float | None) -> str:
        return "WRONG" if figure is None else f"{figure:,.0f}" if figure >= 999.5 else f"{figure:.3g}"

    names = [name for name in TITLES if any(name in row for row in table.values())]
    rows = [[group, *(TITLES[name] for name in names), "Lead"], [":--", *["--:"] * (len(names) + 1)]]
    for case, row in table.items():
        cells = [cell(row[name]) if name in row else "-" for name in names]
        rows.append([case, *cells, f"{ratio:.2f}" if (ratio := lead(row)) else "-"])
    return "".join(f"| {first:<25} |" + "".join(f" {text:>9} |" for text in rest) + "\n" for first, *rest in rows)


def verdict(group: str, table: Table) -> tuple[bool, str]:
    """Whether Tutti's results are right and reach the targets, and a line that says so."""
    if faulty := [case for case, row in table.items() if not row.get("tutti")]:
        return False, f"{group}: wrong or missing: {', '.join(faulty)}"
    leads = {case: ratio for case, row in table.items() if (ratio := lead(row))}
    if not leads:
        return True, f"{group}: right, with no peer's figure to compare"
    mean_target, worst_target = GROUPS[group].mean_target, GROUPS[group].worst_target
    mean = statistics.geometric_mean(min(ratio, LEAD_CAP * mean_target) for ratio in leads.values())
    worst = min(leads, key=leads.__getitem__)
    line = f"{group}: lead {mean:.2f} (target {mean_target}), worst {worst} {leads[worst]:.2f} (target {worst_target})"
    return mean >= mean_target and leads[worst] >= worst_target, line
