"""The entailment model as the judge. Its scores are scripted."""

import sys

import pytest

from research_assistant import ResearchAssistantError, Source
from research_assistant.display.escaping import summarize_checks
from research_assistant.errors import ModelError
from research_assistant.events import Notice
from research_assistant.evidence.doubts import list_doubts
from research_assistant.evidence.meaning import judge_statement
from research_assistant.evidence.statements import Statement
from tests.chat_server import calls, says

NOTE = "The drug reduced mortality in the trial. Sleep was measured with a diary."
TEXT = "The drug reduced mortality [1]. The drug raised mortality [1]. Sleep was measured well [1]."
READ = calls("tools", "manage_files", action="read", filepath="trial.md")
VERDICTS = ["found", "contradicted", "not_checked"]


class ScriptedScores:
    loads, failure = 0, None

    def load(self, listener):
        self.loads += 1
        if self.failure:
            raise self.failure
        return self

    @staticmethod
    def classify(premise, sentence):
        if "well" in sentence:
            return {"entailment": 0.8, "contradiction": 0.1}
        return {"contradiction" if "raised" in sentence else "entailment": 0.999}


@pytest.fixture
def scores(monkeypatch):
    scripted = ScriptedScores()
    monkeypatch.setattr("research_assistant.models.entailment.load_entailment", scripted.load)
    return scripted


@pytest.fixture
def embedded(monkeypatch):
    """Makes the scripted server count as the embedded model."""
    monkeypatch.setattr("research_assistant.runtime.arm.find_local_spec", lambda *_: "")


@pytest.fixture
def ask(make, server, tmp_path, scores):
    (folder := tmp_path / "papers").mkdir()
    (folder / "trial.md").write_text(NOTE)

    def ask_about_the_trial(text=TEXT, **settings):
        server.script(READ, says(text))
        return make(workspace=folder, **settings).ask("What did the trial find?")

    return ask_about_the_trial


def verdicts(answer):
    return [check.verdict for check in answer.checks if check.kind == "statement"]


def test_only_a_sure_verdict_is_given_and_it_costs_no_request(ask, make):
    answer = ask(judge="entailment", thread="t")
    assert verdicts(answer) == VERDICTS and answer.usage.requests == 2
    assert "Sentences: 1 supported, 1 flagged ·" in summarize_checks(answer)
    assert "1 sentence not checked for meaning" in summarize_checks(answer)
    assert list_doubts(answer) == [
        "Flagged. Contradicted by its source: The drug raised mortality [1].",
        "Flagged. The source gives the other direction: [1]",
    ]
    assert make(thread="t").history == [answer]


def test_a_sentence_that_cites_nothing_is_set_against_the_closest_source(ask):
    (check,) = ask("The drug raised mortality.", judge="entailment").checks
    assert check.verdict == "contradicted" and check.source.locator == "trial.md"


def test_a_hosted_model_has_no_judge_by_default(ask, scores):
    assert not verdicts(ask()) and not scores.loads


def test_it_is_the_embedded_models_default_and_can_be_turned_off(ask, embedded, scores):
    assert not verdicts(ask(judge="off")) and not scores.loads
    assert verdicts(ask()) == VERDICTS and scores.loads == 1


def test_nothing_is_loaded_for_an_answer_that_it_cannot_judge(ask, embedded, scores):
    assert verdicts(ask("该药降低了死亡率 [1]。")) == ["not_checked"] and not scores.loads


def test_a_failed_download_fails_only_a_judge_that_was_asked_for(ask, embedded, scores):
    scores.failure, reports = ModelError("Can't fetch it."), []
    answer = ask(listener=reports.append)
    assert answer.status == "answered" and verdicts(answer) == ["not_checked"] * 3
    assert sum("Can't fetch" in r.text for r in reports if isinstance(r, Notice)) == 1
    with pytest.raises(ResearchAssistantError, match="Can't fetch"):
        ask(judge="entailment")


def test_a_missing_extra_is_named(make, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(ResearchAssistantError, match=r"\.\[local\]"):
        make(judge="entailment")


@pytest.mark.parametrize("judge", ["entailment", "off"])
def test_a_replay_has_the_recorded_verdicts_and_loads_nothing(ask, scores, tmp_path, judge):
    live = ask(judge=judge, record=tmp_path / "r.jsonl")
    scores.loads = 0
    again = ask(judge="entailment", replay=tmp_path / "r.jsonl")
    assert again.checks == live.checks and not scores.loads


@pytest.mark.parametrize("judge", ["entailment", "off"])
def test_the_scorer_still_asks_the_assistants_own_model(make, server, judge):
    server.script(says("Paris."), says("yes"))
    questions = [{"question": "Capital of France?", "expected": "Paris"}]
    result = make(judge=judge).compare(questions, styles=["direct"], scorer="judge")
    assert result.to_frame().judge_reply.tolist() == ["yes"]


def source(text, kind="file", **more):
    return Source(number=1, kind=kind, locator="a", text=text, **more)


@pytest.mark.parametrize(
    ("sentence", "sources"),
    [
        ("The drug raised mortality.", []),
        ("The drug raised mortality.", [source(NOTE, "sql")]),
        ("The drug raised mortality.", [source(NOTE), source("0.4", "code")]),
        ("The drug raised mortality.", [source(NOTE, picture="figure 1")]),
        ("The drug raised mortality.", [source("drug | mortality\nA | 4")]),
        ("The drug raised mortality 死亡率.", [source(NOTE)]),
        ("Le traitement réduit la mortalité.", [source("Le traitement réduit la mortalité.")]),
        ("Wolves raised four pups.", [source(NOTE)]),
    ],
)
def test_what_it_cannot_judge_is_not_checked_with_a_reason(sentence, sources):
    finding = judge_statement(Statement(0, sentence, ()), sources, ScriptedScores.classify)
    assert finding.verdict == "not_checked" and finding.reason
