"""A judge's rubric, changing the judge, and a scorer that sees the arm."""

from contextlib import closing

import pytest
from langchain_openai import ChatOpenAI

from research_assistant import ResearchAssistantError, load
from tests.chat_server import ChatServer, prompt_of, says

QUESTIONS = [{"question": "Capital?", "expected": "Paris", "topic": "maps"}]
ARMS = {"one": {"style": "direct"}, "two": {"style": "direct"}}


def reply(request):
    prompt = prompt_of(request)
    return says(("yes" if "Be {kind}" in prompt else "no") if "Mark an" in prompt else "Lutetia")


@pytest.fixture
def compare(make, server):
    server.otherwise = reply
    return lambda asked=QUESTIONS, **options: make().compare(asked, arms=ARMS, name="c", **options)


@pytest.fixture
def judges():
    """Two judges of one name, on two ports, who say yes and no."""
    with closing(ChatServer()) as yes, closing(ChatServer()) as no:
        yes.otherwise, no.otherwise = says("yes"), says("no")
        yield [ChatOpenAI(model="judge", base_url=s.url, api_key="none") for s in (yes, no)]


def list_marks(comparison):
    return [score.correct for score in comparison.scores]


def test_each_rubric_has_its_own_verdicts_and_pays_for_them_once(compare, server):
    kind = compare(rubric="Be {kind}.")
    strict = kind.rescore(rubric="Be strict.")
    assert (list_marks(kind), list_marks(strict)) == ([True, True], [False, False])
    assert list_marks(strict.rescore("judge", rubric="Be {kind}.")) == [True, True]
    assert len(server.requests) == 2 + 2
    assert (kind.rescore("rule+judge").rubric, kind.rescore("exact").rubric) == ("Be {kind}.", "")


def test_a_rubric_alone_marks_questions_with_no_expected_answers(compare):
    assert list_marks(compare(["Capital?"], rubric="Be {kind}.")) == [True, True]


@pytest.mark.parametrize("loaded", [False, True])
def test_judges_of_one_name_never_share_a_verdict(compare, server, judges, home, loaded):
    comparison = compare(rubric="Be strict.")
    comparison = load("c", home) if loaded else comparison
    yes, no = judges
    rescored = [comparison.rescore(judge=yes), comparison.rescore(no), comparison.rescore(yes)]
    assert [list_marks(each)[0] for each in rescored] == [True, False, True]
    assert {each.rubric for each in rescored} == {"Be strict."}
    assert list_marks(rescored[0].rescore(rubric="Other."))[0]
    assert len(server.requests) == 2 + 1


def test_a_loaded_comparison_asks_for_a_judge(compare, home):
    compare()
    with pytest.raises(ResearchAssistantError, match="judge=model"):
        load("c", home).rescore("judge")


@pytest.mark.parametrize(
    "options",
    [{"scorer": "exact", "rubric": "x"}, {"scorer": "f1", "judge": "m"}, {"rubric": 3}, {}],
)
def test_a_rubric_or_judge_that_would_be_ignored_is_refused(compare, options):
    with pytest.raises(ResearchAssistantError, match=r"`rubric`|`judge`"):
        compare().rescore(**options)


@pytest.mark.parametrize(
    "scorer",
    [
        lambda answer, expected, arm: arm == "two",
        lambda answer, expected, *, arm="": arm == "two",
        lambda answer, expected, arm, row: (arm, row["topic"]) == ("two", "maps"),
        lambda answer, expected, cells, arm: (arm, cells["topic"]) == ("two", "maps"),
    ],
)
def test_a_scorer_function_can_see_the_arm(compare, scorer):
    assert list_marks(compare(scorer=scorer)) == [False, True]


def test_a_loaded_comparison_keeps_its_rule_when_the_judge_changes(compare, judges, home, tmp_path):
    compare([{"question": "Capital?", "expected": "Lutetia"}], scorer="rule+judge")
    loaded = load("c", home)
    assert list_marks(loaded.rescore(judge=judges[1])) == [True, True]
    assert "the default rule, then a model" in loaded.save(tmp_path / "t.md").read_text("utf-8")
