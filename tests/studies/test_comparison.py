import json

import pandas as pd
import pytest

from research_assistant.results import Answer, Step
from research_assistant.studies.comparison.comparison import Comparison
from research_assistant.studies.comparison.tally import cause_of_loss
from research_assistant.studies.runs import Question, Run


def runs(arm, texts, expected="Paris", repeats=1, status="answered"):
    return [
        Run(
            arm=arm,
            position=i,
            repeat=repeat,
            question=Question(id=f"q{i}", text=f"City {i}?", expected=expected, columns={"x": i}),
            answer=Answer(question=f"City {i}?", text=text, status=status),
        )
        for i, text in enumerate(texts)
        for repeat in range(repeats)
    ]


@pytest.fixture
def compare(home):
    def make(runs, scorer=None, consult=None):
        return Comparison(name="c", runs=runs, scorer=scorer, consult=consult, home=home)

    return make


def test_a_clear_winner(compare):
    result = compare(runs("react", ["Paris"] * 2 + ["Rome"] * 8) + runs("tools", ["Paris"] * 10))
    assert result.summary().accuracy.to_dict() == {"react": 0.2, "tools": 1.0}
    assert result.summary().cost.isna().all()
    pair = result.pairs().iloc[0]
    assert (pair.difference, pair.agreement, pair.only_a) == (-0.8, 0.2, [])
    assert pair.only_b == [f"q{i}" for i in range(2, 10)]
    assert pair.p_value == pytest.approx(2 / 2**8)
    assert result.failures().wrong_answer.to_dict() == {"react": 8, "tools": 0}
    assert result.verdict.startswith("tools beats react by 80 points")
    assert result.rescore(lambda answer, expected: True).summary().accuracy.tolist() == [1, 1]


def test_repeats_and_copies_add_no_certainty(compare):
    both = runs("a", ["Paris"] * 3, repeats=10) + runs("b", ["Rome"] * 3, repeats=10)
    result = compare(both * 2)
    assert result.summary().n.tolist() == [3, 3]
    assert result.pairs().p_value[0] == pytest.approx(0.25)
    assert "too few to tell a and b apart: about 10 questions" in result.verdict


def test_verdicts_without_a_contest(compare):
    one = runs("a", ["Paris"] * 4)
    assert "no other arm" in compare(one).verdict
    assert compare(one).pairs().empty
    assert "same on every question" in compare(one + runs("b", ["Paris"] * 4)).verdict
    assert "4 of 4 runs to server" in compare(one + runs("b", [""] * 4, status="error")).verdict


def test_without_expected_answers_agreement_is_still_compared(compare):
    result = compare(runs("a", ["It has 66.", "Rome"], None) + runs("b", ["66 [1]", "Oslo"], None))
    assert result.summary().accuracy.isna().all()
    assert result.pairs().agreement[0] == 0.5
    assert "No question has an expected answer" in result.verdict


def test_the_judge_is_consulted_once_and_unclear_replies_show(compare):
    calls = []

    def consult(prompts, model):
        calls.append((len(prompts), model))
        texts = ["Yes." if "{Lutetia}" in prompt else "Hmm" for prompt in prompts]
        return [Answer(question="", text=text, status="answered") for text in texts]

    texts = ["{Lutetia}", "Rome"]
    result = compare(runs("a", texts) + runs("b", texts), "judge", consult)
    assert result.to_frame().correct.tolist() == [True, False] * 2
    assert result.to_frame().judge_reply[1] == "Hmm"
    assert "no clear verdict on 2 runs" in result.verdict
    assert calls == [(2, None)]


@pytest.mark.parametrize(
    ("status", "faults", "cause"),
    [
        ("error", ["format"], "server"),
        ("timeout", ["tool"], "limit"),
        ("step_limit", [None, None], "limit"),
        ("step_limit", [None, "loop"], "loop"),
        ("step_limit", ["format", "format", None], "format"),
        ("answered", ["tool"], "tool_error"),
        ("answered", ["arguments"], "arguments"),
        ("answered", ["arguments", None], "wrong_answer"),
    ],
)
def test_each_loss_has_one_cause(status, faults, cause):
    steps = tuple(Step(tool="t", args={}, observation="", fault=fault) for fault in faults)
    assert cause_of_loss(Answer(question="", text="", status=status, steps=steps), False) == cause


@pytest.mark.parametrize("arms", ["a", "ab"])
def test_saving(compare, tmp_path, arms):
    result = compare([run for arm in arms for run in runs(arm, ["Paris", "Rome"], ("Paris", "P"))])
    sheets = pd.read_excel(result.save(tmp_path / "c.xlsx"), sheet_name=None, engine="openpyxl")
    assert sheets["summary"].accuracy[0] == 0.5
    assert len(pd.read_csv(result.save(tmp_path / "c.csv"))) == 2 * len(arms)
    row = json.loads(result.save(tmp_path / "c.jsonl").read_text().splitlines()[1])
    assert (row["x"], row["answer"], row["failure"]) == (1, "Rome", "wrong_answer")
