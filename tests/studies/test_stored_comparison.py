"""A comparison opens again from the store alone."""

import sqlite3
from contextlib import closing

from research_assistant.studies.comparison.stored import comparison_names, open_comparison

QUESTIONS = [{"question": "A?", "expected": ["A", "B"]}, {"question": "C?", "expected": 3}]


def test_it_has_the_arms_and_marks_that_it_had(make, echoing, home):
    arms = {"plain": {}, "brief": {"instructions": "Be brief."}}
    live = make().compare(QUESTIONS, arms=arms, scorer=lambda a, e: "C" in a.text, name="c")
    make().batch(["A?"], name="b")
    opened = open_comparison(home, "c")
    assert comparison_names(home) == ["c"]
    assert (opened.arms, opened.scores, opened.verdict) == (live.arms, live.scores, live.verdict)


def test_one_with_no_layout_opens_without_marks(make, echoing, home):
    make().compare(QUESTIONS, ["tools", "direct"], name="c", concurrency=1)
    with closing(sqlite3.connect(home / "store.sqlite")) as store, store:
        store.execute("DELETE FROM comparisons")
        store.execute("DELETE FROM runs WHERE rowid = (SELECT max(rowid) FROM runs)")
    opened = open_comparison(home, "c")
    assert opened.arms == ("scripted/tools", "scripted/direct") and len(opened.runs) == 3
    assert {score.value for score in opened.scores} == {None} and "About C?" in opened._repr_html_()
