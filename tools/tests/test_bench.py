import sys
import unittest
from pathlib import Path
from xml.etree.ElementTree import fromstring

from ..bench import measure, plot, report
from ..bench.groups import Table


class Verdicts(unittest.TestCase):
    def test_each_kind_of_table(self) -> None:
        rows: list[tuple[Table, bool, str]] = [
            ({"a": {"mpich": 9, "intel": 4, "tutti": 2}}, True, "lead 2.00 (target 1.3), worst a 2.00"),
            ({"a": {"mpich": None, "intel": 4, "tutti": 2}}, True, "lead 2.00"),
            ({"a": {"mpich": 1.2, "tutti": 1}}, False, "lead 1.20"),
            # The lead of 100 counts as 3.25, and the worst case fails the group alone.
            ({"a": {"mpich": 100, "tutti": 1}, "b": {"mpich": 0.8, "tutti": 1}}, False, "1.61 (target 1.3), worst b"),
            ({"a": {"mpich": 9, "tutti": None}, "b": {"mpich": 9}}, False, "wrong or missing: a, b"),
            ({"a": {"tutti": 1}}, True, "no peer"),
        ]
        for table, reached, words in rows:
            with self.subTest(words):
                verdict = report.verdict("p2p", table)
                self.assertEqual(verdict[0], reached)
                self.assertIn(words, verdict[1])


class Plot(unittest.TestCase):
    def test_marks_stand_at_their_ratios(self) -> None:
        picture = fromstring(plot.svg({"p2p": {"a<b": {"mpich": 8, "intel": 900, "openmpi": None, "tutti": 2}}}))
        labels = {text.text: text.get("x") for text in picture.findall("{*}text")}
        marks = {
            mark.findtext("{*}title"): (mark.attrib["d"].split(",")[0], mark.get("fill") == "white")
            for mark in picture.findall("{*}path[{*}title]")
        }
        self.assertIn("a<b", labels)
        expected = {"MPICH: 4.00": (f"M{labels['4']}", False), "Intel MPI: 450.00": (f"M{labels['32']}", True)}
        self.assertEqual(marks, expected)


class Jobs(unittest.TestCase):
    def test_one_that_overruns_is_ended_and_keeps_its_output(self) -> None:
        sleeper = "import os, time; print(os.getpid(), flush=True); time.sleep(60)"
        status, printed, _, _ = measure.run_job([sys.executable, "-c", sleeper], {}, 3)
        self.assertEqual(status, 124)
        self.assertFalse(Path("/proc", str(int(printed))).exists())
