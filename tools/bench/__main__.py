"""Times Tutti beside MPICH, Open MPI, Intel MPI and MVAPICH, which micromamba installs on first use.

The lead is the best peer's figure divided by Tutti's, so above 1 Tutti is ahead. The status is 0 if every case is
right and every chosen group reaches its targets, 1 if not, and 2 if the run could not be made.
"""

import argparse
import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..workspace import installation, need, refuse
from . import curves, measure, plot, report
from .groups import GROUPS, Results, Table
from .peers import PACKAGES, peer_prefix


def parse() -> argparse.Namespace:
    epilog = "`cargo xtask bench languages` times a ping-pong from each language."
    parser = argparse.ArgumentParser("cargo xtask bench", description=__doc__, epilog=epilog)
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)} (default: all)")
    add("--prefix", type=Path, metavar="DIR", help="an installation of Tutti (default: build this checkout)")
    add("--peers", default=",".join(PACKAGES), help="with commas between, or empty (default: %(default)s)")
    add("--case", default="", metavar="START", help="only the cases whose name starts with this")
    add("--rounds", type=int, default=3, metavar="N", help="runs to take the median of (default: %(default)s)")
    add("--seed", type=int, default=random.randrange(10**6), help="picks the sizes of a sweep (default: any)")
    add("--limit", type=float, default=90, metavar="SECONDS", help="for one job (default: %(default)s)")
    add("--save", type=Path, metavar="FILE.json", help="put the figures in this file, beside those of other cases")
    add("--load", type=Path, metavar="FILE.json", help="take saved figures, and measure nothing")
    add("--plot", type=Path, metavar="FILE.svg", help="draw the cases, or the curves if only sweeps are chosen")
    args = parser.parse_intermixed_args()
    args.peers = [name for name in args.peers.split(",") if name]
    for kind, names, known in (("group", args.groups, GROUPS), ("peer", args.peers, PACKAGES)):
        for name in names:
            if name not in known:
                parser.error(f"'{name}' is not a {kind}; there are {', '.join(known)}")
    if args.rounds < 1 or args.limit <= 0:
        parser.error("--rounds and --limit must be above 0")
    for path in (args.save, args.plot):
        if path and not path.parent.is_dir():
            parser.error(f"{path.parent} is not a folder")
    return args


def read(path: Path) -> Results:
    try:
        saved: Results = json.loads(path.read_text())
    except (OSError, ValueError) as error:
        refuse(f"cannot read {path}: {error}")
    if not isinstance(saved, dict) or not saved.keys() <= GROUPS.keys():
        refuse(f"{path} was not written by --save")
    return saved


def tables(args: argparse.Namespace) -> Iterator[tuple[str, Table]]:
    groups = args.groups or GROUPS
    if args.load:
        saved = read(args.load)
        for group in groups:
            yield group, {case: row for case, row in saved.get(group, {}).items() if case.startswith(args.case)}
        return
    need("gcc")
    prefixes = {name: peer_prefix(name) for name in args.peers} | {"tutti": installation(args.prefix)}
    with tempfile.TemporaryDirectory() as folder:
        for group in groups:
            wanted = ("tutti", *(GROUPS[group].only_peers or PACKAGES))
            libraries = [
                measure.build(name, prefixes[name], group, Path(folder)) for name in prefixes if name in wanted
            ]
            sizes = curves.sizes(args.seed, GROUPS[group].ranks) if GROUPS[group].is_sweep else []
            yield group, measure.run_group(group, libraries, [args.case, *map(str, sizes)], args.rounds, args.limit)


def main() -> int:
    args = parse()
    saved = read(args.save) if args.save and args.save.exists() else {}
    results: Results = {}
    for group, table in tables(args):
        if table:
            results[group] = table
            print((curves.markdown if GROUPS[group].is_sweep else report.markdown)(group, table), flush=True)
            if args.save:
                # Another sweep has other sizes.
                saved[group] = table if GROUPS[group].is_sweep else saved.get(group, {}) | table
                args.save.write_text(json.dumps(saved, indent=1) + "\n")
    if not results:
        refuse(f"no case of those groups starts with '{args.case}'")
    if args.plot:
        cases = {group: table for group, table in results.items() if not GROUPS[group].is_sweep}
        args.plot.write_text(plot.svg(cases) if cases else plot.curves(results))
    verdicts = [
        (curves.verdict if GROUPS[group].is_sweep else report.verdict)(group, results[group]) for group in results
    ]
    print("Figures are microseconds per operation, unless the case names another unit.")
    print(*(line for _, line in verdicts), sep="\n")
    return 0 if all(reached for reached, _ in verdicts) else 1


if __name__ == "__main__":
    raise SystemExit(main())
