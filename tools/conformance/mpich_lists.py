"""Reads MPICH's testlist files, and judges a test's outcome as MPICH's own `runtests` does."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from .jobs import Job

LEFT_OUT = {"impls", "ckpoint", "perf", "cxx"}
DEFAULT_SECONDS = 180


@dataclass
class Test:
    """One line of a testlist. `name` is folder/program, with :2, :3, ... on the program's later lines."""

    name: str
    folder: str
    program: str
    ranks: int
    options: dict[str, list[str]]

    @property
    def line(self) -> str:
        return self.name if ":" in self.name else f"{self.name}:1"

    def option(self, key: str, default: str = "") -> str:
        return self.options[key][-1] if self.options[key] else default

    def matches(self, pattern: str) -> bool:
        """By folder, by program or by line (:1 is the first), with shell wildcards."""
        return any(fnmatchcase(self.line, pattern.rstrip("/") + tail) for tail in ("", "/*", ":*"))

    def fault(self, job: Job) -> str | None:
        """What went wrong, or None if the test passed."""
        lines = [line.strip() for line in job.output.splitlines() if "FORTRAN STOP" not in line]
        other = [line for line in lines if line not in ("No Errors", "No errors", "Test Passed")]
        clean = sum(line.lower() == "no errors" for line in lines)
        expected = self.option("resultTest")
        if job.status is None:
            return "timed out"
        if missing := re.search(r"undefined symbol: \w+|error while loading shared libraries.*", job.output):
            return missing[0]
        if expected and job.status == 0:
            return "exit status 0, where a failure was expected"
        if expected in ("TestStatus", "TestErrFatal"):
            return None
        if other:
            return next((line[:100] for line in other if re.search(r"\w", line)), "unexpected output")
        if clean == 0 or (clean > 1 and not expected):
            return f"printed 'No Errors' {clean} times, exit status {job.status}"
        return f"exit status {job.status}" if job.status and not expected else None


def read_tests(root: Path, folder: str = "") -> Iterator[Test]:
    seen: Counter[str] = Counter()
    lists = [root / folder / name for name in ("testlist", "testlist.dtp")]
    for line in (line for path in lists if path.exists() for line in path.read_text().splitlines()):
        program, *words = line.partition("#")[0].split() or [""]
        path = f"{folder}/{program}".lstrip("/")
        if not program or program in LEFT_OUT:
            continue
        if (root / path).is_dir():
            yield from read_tests(root, path)
            continue
        options = defaultdict(list)
        for key, _, value in (word.partition("=") for word in words[1:]):
            options[key].append(value)
        seen[path] += 1
        name = path if seen[path] == 1 else f"{path}:{seen[path]}"
        yield Test(name, folder, program, int(words[0]) if words else 2, options)


def read_exclusions(mode: str) -> dict[str, str]:
    """The reason for each excluded pattern, in the mode 'drop-in' or 'native'."""
    lines = Path(__file__).with_name("mpich-exclusions.txt").read_text().splitlines()
    rows = (line.split(maxsplit=2) for line in lines if line and not line.startswith("#"))
    return {pattern: reason for pattern, where, reason in rows if where in (mode, "both")}
