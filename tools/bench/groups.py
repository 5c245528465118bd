"""The groups of cases, and what Tutti aims for in each."""

import os
from typing import NamedTuple

CORES = len(os.sched_getaffinity(0))


class Group(NamedTuple):
    ranks: int
    mean_target: float  # for the geometric mean of the leads
    worst_target: float
    sources: str = "cases.c"  # in `bench/`
    only_peers: tuple[str, ...] | None = None

    @property
    def is_sweep(self) -> bool:
        return self.sources == "sweep.c"


# The other two are slower at nearly every point, and would take hours with more ranks than cores.
FASTEST = ("openmpi", "intel")


GROUPS = {
    "p2p": Group(2, 1.3, 0.9),
    "tcp": Group(2, 1.15, 0.9),
    "threads": Group(2, 1.5, 0.9),
    "types": Group(2, 1.5, 0.9),
    "coll": Group(2, 1.4, 0.9),
    "crowded": Group(4 * CORES, 1.5, 0.9),
    "rma": Group(2, 1.2, 0.9),
    "io": Group(2, 2.0, 0.9),
    "start": Group(8 * CORES, 10.0, 10.0),
    "memory": Group(8 * CORES, 4.0, 4.0),
    "idle": Group(2, 50.0, 50.0),
    "programs": Group(2, 1.1, 1.1, "programs/*.c"),
    "programs-crowded": Group(4 * CORES, 1.1, 1.1, "programs/*.c", FASTEST),
    "sweep": Group(2, 1.3, 0.6, "sweep.c", FASTEST),
    "sweep-crowded": Group(4 * CORES, 1.5, 0.6, "sweep.c", FASTEST),
    "sweep-tcp": Group(2, 1.2, 0.6, "sweep.c", FASTEST),
}

Figures = dict[str, float | None]  # None marks a wrong result
Table = dict[str, Figures]  # by case, then by library
Results = dict[str, Table]  # by group
