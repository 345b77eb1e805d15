"""A judge sets each cited sentence against its passages."""

import pytest
from langchain_core.messages import AIMessage

from research_assistant import ResearchAssistantError
from research_assistant.agents.judge import read_verdict
from research_assistant.display.escaping import summarize_checks
from research_assistant.runtime.arm import make_judge_settings as judging_settings
from research_assistant.settings import Settings
from research_assistant.testing import ScriptedChatModel
from tests.chat_server import Failure, calls, prompt_of, says

READ = calls("tools", "manage_files", action="read", filepath="notes/react.md")
TEXT = "It mixes thought and action [1]. The authors withdrew it [1]. It uses no tools [1]."


def verdict_on(prompt):
    sentence = prompt.rpartition("Sentence:")[2]
    return (
        "not found"
        if "withdrew" in sentence
        else "Contradicted."
        if "no tools" in sentence
        else "supported"
    )


def make_judge_settings(request):
    return says(verdict_on(prompt_of(request)))


def statements(answer):
    return [check.verdict for check in answer.checks if check.kind == "statement"]


def test_each_cited_sentence_gets_a_verdict_with_its_passage_at_a_cost(make, server):
    server.script(READ, says(f"{TEXT} That is all I know."))
    server.otherwise = make_judge_settings
    answer = make(judge="self", thread="t").ask("What is ReAct?")
    assert statements(answer) == ["found", "not_found", "contradicted"]
    assert {c.source.locator for c in answer.checks} == {"notes/react.md"}
    assert answer.usage.requests == 5
    assert "Sentences: 1 supported, 2 flagged" in summarize_checks(answer)
    assert "1 sentence not checked" in summarize_checks(answer)
    assert make(thread="t").history == [answer]


def test_a_judge_may_be_another_model_and_is_replayed(make, server, tmp_path):
    server.script(READ, says(TEXT))
    judge = ScriptedChatModel(replies=[lambda messages: verdict_on(messages[-1].text)] * 3)
    live = make(judge=judge, record=tmp_path / "r.jsonl").ask("What is ReAct?")
    again = make(replay=tmp_path / "r.jsonl").ask("What is ReAct?")
    assert statements(live) == statements(again) == ["found", "not_found", "contradicted"]
    assert again.usage == live.usage and len(server.requests) == 2


def test_repair_sends_back_what_the_judge_refused(make, server):
    server.script(READ, says("The authors withdrew it [1]."), make_judge_settings)
    server.script(says("It mixes thought and action [1]."), make_judge_settings)
    answer = make(judge="self", verify="repair").ask("What is ReAct?")
    assert "withdrew" in server.requests[3]["messages"][-1]["content"]
    assert statements(answer) == ["found"] and answer.repairs == 1


@pytest.mark.parametrize("reply", [Failure(400, "No."), says("Hard to say.")])
def test_a_judge_that_fails_leaves_the_sentence_unchecked(make, server, reply):
    server.script(READ, says("The authors withdrew it [1]."), reply)
    answer = make(judge="self").ask("What is ReAct?")
    assert answer.status == "answered" and statements(answer) == []
    assert "1 sentence not checked" in summarize_checks(answer)


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("**Supported**, though one detail is not found.", "found"),
        ("Not supported.", "not_found"),
        ("<think>supported?</think>Verdict: contradicted", "contradicted"),
        ("Supported. Nothing is missing.", "found"),
        ("Not fully supported.", None),
        ("Partially supported", None),
        ("No evidence found.", None),
        ("Found no evidence.", None),
        ("It is either supported or contradicted.", None),
    ],
)
def test_reading_a_verdict(reply, verdict):
    assert read_verdict(AIMessage(reply)) == verdict


def test_a_judge_that_is_no_model_is_refused(make):
    with pytest.raises(ResearchAssistantError, match="`judge`"):
        make(judge=3)


def test_one_providers_key_is_not_sent_to_anothers_judge():
    def key_for(judge, **more):
        settings = Settings.load(model="gpt-4o", api_key="sk-first", judge=judge, **more)
        return judging_settings(settings).api_key

    assert key_for("anthropic:claude-sonnet-4-5") is None
    assert key_for("openai:gpt-4o-mini") and key_for("llama3:8b", base_url="http://127.0.0.1:9")
