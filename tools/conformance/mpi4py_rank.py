"""One rank of mpi4py's suite: runs one of mpi4py's test files, and records each outcome as it comes.

Usage: mpi4py_rank.py TESTS_FOLDER RECORDS_FOLDER [NAME]. Without NAME it records only what it loaded.
"""

import importlib
import json
import os
import sys
import unittest
from collections.abc import Iterator
from pathlib import Path


def record(**fields: object) -> None:
    with Path(sys.argv[2], f"{os.getpid()}.jsonl").open("a") as file:
        print(json.dumps(fields), file=file)


def names(tests: unittest.TestSuite | unittest.TestCase) -> Iterator[str]:
    if isinstance(tests, unittest.TestCase):
        yield tests.id()
    else:
        for test in tests:
            yield from names(test)


class Recorder(unittest.TextTestResult):
    def faults(self) -> int:
        return len(self.failures) + len(self.errors) + len(self.unexpectedSuccesses)

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.before = self.faults(), len(self.skipped)

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        skips = [reason or "no reason given" for _, reason in self.skipped[self.before[1] :]]
        record(test=test.id(), failed=self.faults() > self.before[0], skipped=skips[0] if skips else None)


class Runner(unittest.TextTestRunner):
    resultclass = Recorder  # type: ignore[assignment]

    def run(self, test: unittest.TestSuite | unittest.TestCase) -> unittest.TextTestResult:
        record(planned=list(names(test)))
        return super().run(test)


def main() -> None:
    sys.path.insert(0, sys.argv[1])
    mpi = importlib.import_module("mpi4py.MPI")
    mapped = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    libraries = sorted(path for path in mapped if Path(path).name.startswith("libmpi"))
    record(libraries=libraries, size=mpi.COMM_WORLD.Get_size())
    if sys.argv[3:]:
        argv = ["main.py", "--verbose", "--no-builddir", *sys.argv[3:]]
        importlib.import_module("main").main(module=None, argv=argv, testRunner=Runner)


if __name__ == "__main__":
    main()
