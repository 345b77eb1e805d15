"""The published accuracy figures are those of the marks that were kept."""

from pathlib import Path
from statistics import mean, median

import pytest

from benchmarks.data_sets import SETS
from benchmarks.marks import RIGHT, add_mark, compared, read_marks

ROOT = Path(__file__).parent.parent
MARKS = read_marks(ROOT / "benchmarks/marks.csv")
PAGE = (ROOT / "docs/benchmarks.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("arm", ["auto", "create_agent", "direct"])
def test_the_table_has_each_arms_marks(arm):
    marks = [mark for mark in MARKS if mark.arm == arm]
    right = [mark.data_set for mark in marks if mark.outcome == RIGHT]
    summary = compared(marks).summary().loc[arm]
    cells = [
        len(right),
        f"{summary.ci_low:.0%} to {summary.ci_high:.0%}",
        *map(right.count, SETS),
        sum(mark.read == RIGHT for mark in marks),
        f"{median(mark.seconds for mark in marks):.0f} s",
        f"{mean(mark.tokens for mark in marks):,.0f}",
    ]

    assert len({mark.question for mark in marks}) == len(marks) == 80
    assert f"| `{arm}` | {' | '.join(map(str, cells))} |" in PAGE


def test_the_tested_comparison_is_the_products_own_verdict():
    verdict = compared([mark for mark in MARKS if mark.arm != "direct"]).verdict
    finding, accuracies = verdict.split(". ")

    assert finding in PAGE.replace("`", "")
    assert accuracies.startswith("Accuracy on 80 questions")


def test_marks_are_read_as_they_were_added(tmp_path):
    for mark in MARKS[:3]:
        add_mark(tmp_path / "marks.csv", mark)
    assert read_marks(tmp_path / "marks.csv") == MARKS[:3]
