"""Builds a group's program for each library, and runs its cases on them in turn."""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..outside import LOOPBACK
from ..workspace import ROOT, refuse
from .groups import CORES, GROUPS, Figures, Table
from .peers import Setting, peer_prefix, settings


@dataclass
class Library:
    name: str
    prefix: Path
    program: Path


def build(name: str, prefix: Path, group: str, folder: Path) -> Library:
    # Intel MPI's package has no header, but it has MPICH's ABI.
    against = peer_prefix("mpich") if name == "intel" else prefix
    command = [
        "gcc",
        "-O2" if GROUPS[group].sources == "cases.c" else "-O3",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-pthread",
        f"-I{against}/include",
    ]
    if name != "tutti":
        # With MPICH's header, gcc takes MPI_STATUSES_IGNORE for an empty array.
        command.append("-Wno-stringop-overflow")
    command += [
        *map(str, (ROOT / "bench").glob(GROUPS[group].sources)),
        "-o",
        str(folder / name),
        f"-L{against}/lib",
        "-lmpi",
    ]
    # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH.
    command.append(f"-Wl,--disable-new-dtags,-rpath,{prefix}/lib,-rpath-link,{against}/lib")
    if subprocess.call(command):
        refuse(f"the benchmark does not compile for {name}")
    return Library(name, prefix, folder / name)


def loopback_bytes() -> int:
    return int(Path("/sys/class/net/lo/statistics/tx_bytes").read_text())


def run_job(command: list[str], env: dict[str, str], limit: float) -> tuple[int, str, str, float]:
    """The status, output, errors and seconds of a job in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        job = subprocess.Popen(
            command, cwd=folder, env=os.environ | env, text=True, start_new_session=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        )  # fmt: skip
        try:
            with suppress(subprocess.TimeoutExpired):
                printed, errors = job.communicate(timeout=limit)
                return job.returncode, printed, errors, time.perf_counter() - began
        finally:
            if job.returncode is None:
                # Only the launcher can end the ranks that have left its group, so it is asked first.
                os.killpg(job.pid, signal.SIGTERM)
                try:
                    job.wait(10)
                except subprocess.TimeoutExpired:
                    os.killpg(job.pid, signal.SIGKILL)
        return 124, job.communicate(timeout=10)[0], f"still running after {limit:g} s", limit


def measure(library: Library, setting: Setting, group: str, words: list[str], limit: float) -> Figures:
    """One job. If it fails or runs out of time, a peer keeps the figures that it printed, and Tutti's run ends."""
    command = [str(library.prefix / "bin/mpiexec"), *setting.flags, "-n", str(GROUPS[group].ranks)]
    sent_before = loopback_bytes()
    status, printed, errors, seconds = run_job(
        [*command, str(library.program), group, *words], LOOPBACK | setting.env, limit
    )
    if status:
        failure = f"{library.name}, {group}: status {status}: {errors.strip()[:200]}"
        if library.name == "tutti":
            sys.exit(failure)
        print(failure, file=sys.stderr)
    if group.endswith("tcp") and printed and loopback_bytes() - sent_before < 100_000:
        refuse(f"{library.name} did not use TCP")
    if group == "start":
        return {} if status else {"launch-to-exit": seconds * 1e6}
    rows = (line.split() for line in printed.splitlines())
    return {row[0]: None if row[1] == "WRONG" else float(row[1]) for row in rows if len(row) == 2}


def run_group(group: str, libraries: list[Library], words: list[str], rounds: int, limit: float) -> Table:
    """For each case and library, the median over the rounds of its best setting. `words` go to the program."""
    samples: dict[tuple[str, str, int], list[float | None]] = defaultdict(list)
    too_slow = set()
    for _ in range(rounds):
        for library in libraries:
            for index, setting in enumerate(settings(library.name, group, GROUPS[group].ranks > CORES)):
                if (library.name, index) in too_slow:
                    continue
                began = time.perf_counter()
                for name, figure in measure(library, setting, group, words, limit).items():
                    samples[name, library.name, index].append(figure)
                if time.perf_counter() - began >= limit:
                    too_slow.add((library.name, index))
    table: Table = defaultdict(dict)
    for (name, owner, _), figures in samples.items():
        right = [figure for figure in figures if figure is not None]
        found = [statistics.median(right)] if len(right) == len(figures) else []
        if (earlier := table[name].get(owner)) is not None:
            found.append(earlier)
        table[name][owner] = min(found, default=None)
    return table
