"""A person's marks on a comparison: given, drawn at random, or typed into a saved table."""

import math
import os
import random
import subprocess
import sys
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest

from research_assistant import load
from research_assistant.errors import SettingsError
from research_assistant.studies.comparison.comparison import Comparison
from research_assistant.studies.comparison.correction import Observation, Sample, estimate_gap
from tests.studies.test_comparison import runs

TERSE = ["Paris"] * 60 + ["Rome"] * 40
WORDY = ["Paris"] * 50 + ["The French capital"] * 48 + ["Rome"] * 2


@pytest.fixture
def compare(home):
    return lambda runs, name="c": Comparison(name=name, runs=runs, consult=None, home=home)


@pytest.fixture
def small(compare):
    return compare(runs("a", ["Paris", "Lutetia", "Rome"]) + runs("b", ["Rome", "=1+1", "Paris"]))


def mark_all(comparison, drawn):
    for row in drawn.itertuples():
        comparison.mark(row.id, row.arm, row.answer != "Rome", repeat=row.repeat)


def type_in(path, **cells):
    """Each argument is a heading, with the values by the sheet's row numbers."""
    book = openpyxl.load_workbook(path)
    headings = [cell.value for cell in book["results"][1]]
    for heading, values in cells.items():
        for row, value in values.items():
            book["results"].cell(row, headings.index(heading) + 1, value)
    before = path.stat().st_mtime
    book.save(path)
    os.utime(path, (before + 1, before + 1))


def list_marks(comparison):
    frame = comparison.to_frame()
    if "your_mark" not in frame:
        return {}
    return {(r.id, r.arm): r.your_mark for r in frame.dropna(subset="your_mark").itertuples()}


def test_a_mark_counts_at_once_is_shown_and_can_be_taken_back(small):
    before, other = small.verdict, small.rescore("exact")
    small.mark("q1", "a", True, note="<b>old name")
    assert small.summary().accuracy["a"] == other.summary().accuracy["a"] == 2 / 3
    assert small.failures().wrong_answer["a"] == 1 and "corrected" not in small.summary()
    row = small.to_frame().iloc[1]
    assert (row.correct, row.scorer_correct, row.your_note) == (True, False, "<b>old name")
    assert "person's marks on 1 run," in small.verdict
    assert "&lt;b&gt;old name" in small._repr_html_() and "scorer said wrong" in small._repr_html_()
    assert "<b>old name (the scorer said wrong)" in str(small.side_by_side("q1"))
    small.unmark("q1", "a")
    assert small.verdict == before


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [(("q9", "a", True), "id 'q9'"), (("q1", "z", True), "arm 'z'"), (("q1", "a", None), "unmark")],
)
def test_a_wrong_call_is_refused(small, arguments, fault):
    with pytest.raises(SettingsError, match=fault):
        small.mark(*arguments)


def test_a_mark_survives_a_rerun_a_new_arm_and_opening(make, echoing, home):
    questions = [{"question": "A?", "expected": "Z"}, {"question": "B?"}]
    make().compare(questions, arms={"one": {}}, name="c").mark(1, "one", True)
    arms = {"one": {}, "two": {"instructions": "Be brief."}}
    again = make().compare(questions, arms=arms, name="c")
    again.mark(2, "two", True)
    opened = load("c", home)
    assert again.summary().accuracy.tolist() == opened.summary().accuracy.tolist() == [1, 0.5]
    opened.unmark(1, "one")
    assert opened.summary().accuracy["one"] == 0


def test_a_mark_on_a_changed_answer_is_kept_and_not_counted(compare):
    compare(runs("a", ["Lutetia"])).mark("q0", "a", True)
    changed = compare(runs("a", ["Rome"]))
    assert changed.summary().accuracy["a"] == 0 and changed.to_frame().outdated_mark[0]
    assert "answer has changed" in changed.verdict and "not counted" in changed._repr_html_()


def test_drawn_marks_correct_the_figures(compare):
    c = compare(runs("terse", TERSE) + runs("wordy", WORDY))
    drawn = c.to_mark(160)
    assert list(drawn) == ["id", "arm", "repeat", "question", "expected", "answer"]
    assert drawn.id.nunique() == 80 and "corrected" not in c.summary()
    mark_all(c, drawn)
    assert c.verdict.startswith("wordy beats terse") and "160 runs drawn at random" in c.verdict
    assert c.pairs().corrected[0] and c.summary().corrected["wordy"] > 0.9
    assert "Corrected accuracy" in c.plot().axes[0].get_xlabel()
    rest = c.to_mark(100)
    assert len(rest) == 40 and not set(rest.id) & set(drawn.id)
    mark_all(c, rest)
    summary = c.summary()
    assert summary.corrected.tolist() == pytest.approx([0.6, 0.98])
    assert summary.corrected_low.tolist() == pytest.approx(summary.ci_low.tolist())


def test_chosen_marks_do_not_move_the_estimate(compare):
    c = compare(runs("wordy", WORDY))
    c.mark("q60", "wordy", True)
    drawn = c.to_mark(20)
    assert len(drawn) == 20 and "q60" not in set(drawn.id)
    mark_all(c, drawn)
    before = c.summary().corrected["wordy"]
    for id_ in list({f"q{n}" for n in range(50, 98)} - set(drawn.id))[:20]:
        c.mark(id_, "wordy", True)
    assert c.summary().corrected["wordy"] == before


def test_skipped_runs_widen_the_interval_or_withhold_it(compare):
    c = compare(runs("a", ["Paris"] * 200))
    c.to_mark(5)
    mark_all(c, drawn := c.to_mark(40))
    whole = c.summary().corrected_low["a"]
    c.unmark(drawn.id[3], "a")
    assert c.summary().corrected_low["a"] < whole and "Still to mark: 6" in c.verdict
    for id_ in drawn.id[::2]:
        c.unmark(id_, "a")
    assert "corrected" not in c.summary() and "no whole random sample" in c.verdict


def test_new_arms_and_questions_are_drawn_first(compare):
    first = compare(runs("terse", TERSE))
    mark_all(first, drawn := first.to_mark(40))
    wider = compare(runs("terse", TERSE) + runs("wordy", WORDY))
    assert math.isnan(wider.summary().corrected["wordy"]) and not wider.pairs().corrected[0]
    assert "those of wordy, and their gaps, are not" in wider.verdict
    more = wider.to_mark(40)
    assert set(more.arm) == {"wordy"} and set(more.id) == set(drawn.id)
    longer = compare(runs("terse", TERSE + ["Rome"] * 300))
    assert "corrected" not in longer.summary()
    mark_all(longer, longer.to_mark(200))
    assert longer.summary().corrected["terse"] == pytest.approx(0.15, abs=0.03)


def test_repeats_and_questions_with_no_expected_answer(compare):
    c = compare(runs("a", ["Paris"] * 30, expected=None, repeats=3))
    mark_all(c, drawn := c.to_mark(30))
    assert drawn.id.nunique() == 30 and drawn["repeat"].nunique() > 1
    low = c.summary().corrected_low["a"]
    mark_all(c, c.to_mark(30))
    assert c.summary().corrected_low["a"] == pytest.approx(low) == pytest.approx(0.8865, abs=1e-4)


@pytest.mark.parametrize("refused", [0, 0.1, 0.3])
def test_intervals_hold_for_like_questions_in_small_samples(refused):
    rng, covered = random.Random(0), 0
    for _ in range(400):
        person = {str(q): float(rng.random() < 0.6) for q in range(100)}
        machine = {q: right * (rng.random() >= refused) for q, right in person.items()}
        seen = {q: Observation(machine[q], *[person[q]] * 3) for q in list(person)[:15]}
        low, high = Sample(machine, seen).make_interval().compute_limits()
        covered += low <= 0.6 <= high
    assert covered >= 0.94 * 400


def test_arms_marked_on_different_questions_still_have_a_gap():
    def make_sample(value, ids):
        seen = {str(q): Observation(*[value] * 4) for q in ids}
        return Sample({str(q): value for q in range(100)}, seen)

    gap, low, high, p = estimate_gap(make_sample(1, range(20)), make_sample(0, range(50, 70)))
    assert (
        (gap, high) == (1, 1) and low == pytest.approx(1 - 0.1611 * 2**0.5, abs=1e-3) and p < 1e-3
    )


def test_typed_marks_are_read_from_sorted_and_thinned_rows(small, tmp_path):
    path = small.save(tmp_path / "c.xlsx")
    assert small.apply_edits(path).empty
    type_in(path, your_mark={3: " 是 ", 4: 0}, your_note={3: "old"}, correct={6: "Yes"})
    sheet = pd.read_excel(path, engine="openpyxl")
    sheet.iloc[:0:-1].to_csv(tmp_path / "c.csv", sep=";", index=False)
    assert set(small.apply_edits(tmp_path / "c.csv").outcome) == {"applied"}
    assert list_marks(small) == {("q1", "a"): True, ("q2", "a"): False, ("q1", "b"): True}
    assert set(small.apply_edits(path).outcome) == {"already applied"}
    assert small.apply_edits(small.save(tmp_path / "again.csv")).empty


def test_a_header_that_was_sorted_down_loses_no_mark(small, tmp_path):
    type_in(path := small.save(tmp_path / "c.xlsx"), your_mark={3: "yes"})
    sheet = pd.read_excel(path, engine="openpyxl", header=None)
    sheet.iloc[::-1].to_excel(path, header=False, index=False)
    assert small.apply_edits(path).row.tolist() == [5]


def test_a_workbook_may_revise_its_own_marks_but_no_later_one(small, tmp_path):
    type_in(path := small.save(tmp_path / "c.xlsx"), your_mark={2: "no", 3: "yes", 4: "yes"})
    small.apply_edits(path)
    small.mark("q1", "a", False)
    small.unmark("q2", "a")
    type_in(path, your_mark={2: "yes"})
    assert small.apply_edits(path).outcome.tolist() == [
        "applied",
        *["not applied: marked since"] * 2,
    ]
    assert list_marks(small) == {("q0", "a"): True, ("q1", "a"): False}


def test_a_typed_mark_judges_the_answer_that_was_saved(small, compare, tmp_path):
    type_in(path := small.save(tmp_path / "c.xlsx"), your_mark={3: "yes"})
    later = compare([replace(r, answer=replace(r.answer, text="Oslo")) for r in small.runs])
    assert "has changed" in later.apply_edits(path).outcome[0]
    assert later.summary().accuracy["a"] == 0
    with pytest.raises(SettingsError, match="not one of this comparison's"):
        compare(small.runs, "another").apply_edits(path)


def test_an_unreadable_cell_names_its_row_and_nothing_is_applied(small, tmp_path):
    type_in(path := small.save(tmp_path / "c.xlsx"), your_mark={2: "no", 5: "maybe"})
    with pytest.raises(SettingsError, match=r"row 5 .*'maybe'"):
        small.apply_edits(path)
    assert not list_marks(small)


def test_a_draw_can_be_marked_in_a_sheet_of_ones_own(compare, tmp_path):
    c = compare(runs("wordy", WORDY))
    c.to_mark(10).assign(your_mark="yes").to_excel(tmp_path / "draw.xlsx")
    assert len(c.apply_edits(tmp_path / "draw.xlsx")) == 10 and "corrected" in c.summary()


def test_marks_and_draws_follow_a_renamed_arm_and_pass_into_against(make, echoing, home):
    questions = [{"question": f"Q{n}?", "expected": "Z"} for n in range(6)]
    brief = {"instructions": "Be brief."}
    first = make().compare(questions, arms={"old": brief}, name="one")
    mark_all(first, first.to_mark(3))
    renamed = make().compare(questions, arms={"new": brief}, name="one")
    assert renamed.summary().corrected["new"] == first.summary().corrected["old"] == 1
    both = make().compare(questions, arms={"new": brief}, name="two").against(renamed)
    assert both.summary().accuracy.tolist() == [0, 0.5]
    both.mark(1, "two/new", True)
    assert load("two", home).summary().accuracy["new"] == 1 / 6
    mark_all(both, both.to_mark(20))
    assert both.pairs().corrected[0] and both.pairs().difference[0] == 0


def test_a_mark_survives_a_kill(make, echoing, home):
    make().compare([{"question": "A?", "expected": "Z"}], arms={"a": {}}, name="c")
    program = (
        "import os, sys, research_assistant as r\n"
        "r.load('c', sys.argv[1]).mark(1, 'a', True)\nos.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", program, home], check=False).returncode == -9
    assert load("c", home).summary().accuracy["a"] == 1
