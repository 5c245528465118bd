import tempfile
import unittest
from pathlib import Path

from ..conformance.jobs import Job, foreign_library
from ..conformance.mpich_lists import read_tests


class Judging(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name).resolve()
        (self.root / "rma").mkdir()
        (self.root / "testlist").write_text("rma\nperf\n")
        (self.root / "rma/testlist").write_text("# none\nput 4 arg=-x\nput\nabort 1 resultTest=TestStatus\n")

    def test_lists_name_every_line(self) -> None:
        tests = list(read_tests(self.root))
        self.assertEqual([(t.name, t.ranks) for t in tests], [("rma/put", 4), ("rma/put:2", 2), ("rma/abort", 1)])
        for pattern, count in {"rma": 3, "rma/put": 2, "rma/put:1": 1, "rma/pu": 0, "*/a*": 1}.items():
            self.assertEqual(sum(test.matches(pattern) for test in tests), count, pattern)

    def test_only_a_clean_job_passes(self) -> None:
        plain, _, aborting = read_tests(self.root)
        self.assertIsNone(plain.fault(Job(0, " No Errors\n")))
        for job in (Job(1, "No Errors"), Job(None, "No Errors"), Job(0, ""), Job(0, "No Errors\n" * 2), Job(0, "bad")):
            self.assertIsNotNone(plain.fault(job), job)
        self.assertIsNone(aborting.fault(Job(1, "aborted")))
        self.assertIsNotNone(aborting.fault(Job(0, "")))
        self.assertIsNotNone(aborting.fault(Job(127, "undefined symbol: MPI_Abort")))

    def test_another_library_is_noticed(self) -> None:
        own = self.root / "lib/libmpi.so.12"
        own.parent.mkdir()
        own.touch()
        self.assertIsNone(foreign_library([str(own)], self.root))
        self.assertIsNotNone(foreign_library([], self.root))
        self.assertIsNotNone(foreign_library([str(own), "/elsewhere/libmpi.so.12"], self.root))
