"""The published accuracy table is what the benchmark's marks add up to."""

from pathlib import Path
from statistics import mean

import pytest

from benchmarks.data_sets import SETS, TEST_SIZE
from benchmarks.marks import RIGHT, add_mark, compared, read_marks, report

ROOT = Path(__file__).parent.parent
FILE = ROOT / "benchmarks" / "marks.csv"
MARKS = read_marks(FILE)


@pytest.mark.parametrize("arm", sorted({mark.arm for mark in MARKS}))
def test_an_arms_published_row_follows_from_its_marks(arm):
    marks = [mark for mark in MARKS if mark.arm == arm]
    assert len({mark.question for mark in marks}) == len(marks) == len(SETS[:3]) * TEST_SIZE
    right = [mark.data_set for mark in marks if mark.outcome == RIGHT]
    summary = compared(marks).summary().loc[arm]
    lines = (ROOT / "docs" / "benchmarks.md").read_text(encoding="utf-8").splitlines()
    row = next(line for line in lines if line.replace("`", "").startswith(f"| {arm}"))
    _, total, interval, *by_set, _, tokens = row.strip("| ").split(" | ")
    assert total == f"{len(right)} ({summary.accuracy:.0%})"
    assert interval == f"{summary.ci_low:.0%} to {summary.ci_high:.0%}"
    assert by_set == [str(right.count(name)) for name in SETS[:3]]
    assert tokens == f"{mean(mark.tokens for mark in marks):,.0f}"


def test_marks_added_one_by_one_give_the_same_file_and_a_verdict(tmp_path):
    path = tmp_path / "marks.csv"
    for mark in MARKS:
        add_mark(path, mark)
    assert path.read_text() == FILE.read_text()
    assert report(read_marks(path)).endswith(compared(MARKS).verdict)
