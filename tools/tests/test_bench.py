import sys
import unittest
from pathlib import Path
from xml.etree.ElementTree import fromstring

from ..bench import curves, measure, plot, report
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


def sweep(**by_call: list[float]) -> Table:
    points = ((call, 8 << 2 * index, lead) for call, leads in by_call.items() for index, lead in enumerate(leads))
    return {f"{call}/rest/{size}": {"intel": lead, "tutti": 1} for call, size, lead in points}


class Curves(unittest.TestCase):
    def test_each_target_can_fail_a_sweep_alone(self) -> None:
        rows: list[tuple[Table, bool, str]] = [
            (sweep(a=[2] * 19 + [0.7]), True, "5% of points"),
            (sweep(a=[1.2] * 20), False, "lead 1.20"),
            (sweep(a=[900] * 10, b=[0.95]), False, "lead 2.70 (target 1.3), worst curve b rest 0.95"),
            (sweep(a=[2] * 18 + [0.7] * 2), False, "10% of points"),
            (sweep(a=[2] * 19 + [0.5]), False, "worst point 0.50"),
            (sweep(a=[2]) | {"b/rest/8": {"intel": 1, "tutti": None}}, False, "wrong or missing: b/rest/8"),
        ]
        for table, reached, words in rows:
            with self.subTest(words):
                self.assertEqual(curves.verdict("sweep", table)[0], reached)
                self.assertIn(words, curves.verdict("sweep", table)[1])

    def test_a_curve_passes_through_its_leads(self) -> None:
        picture = fromstring(plot.curves({"sweep": sweep(a=[1, 2, 900])}))
        heights = [point.split(",")[1] for point in picture.findall("{*}polyline")[0].attrib["points"].split()]
        self.assertEqual(
            list(map(float, heights)), [float(line.attrib["y1"]) for line in picture.findall("{*}line")[1:]]
        )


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
