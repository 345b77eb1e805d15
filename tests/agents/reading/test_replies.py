"""Replies, clean and malformed, over HTTP. Both files are model-written and model-labelled."""

import json
from pathlib import Path

import pytest

from research_assistant.agents import token_stream as tokens
from research_assistant.agents.reading.thinking import strip_thinking
from research_assistant.agents.styles.registry import _STYLES
from research_assistant.tools.base import ToolResult
from tests.chat_server import Reply, answers

ROWS = [
    json.loads(line)
    for name in ("replies.jsonl", "more_replies.jsonl")
    for line in Path(__file__).with_name(name).read_text("utf-8").splitlines()
]
KINDS = sorted({row["kind"] for row in ROWS})
QUESTION = "Explain."  # Code is a fair answer to it, and is not sent back to be run.


@pytest.fixture
def ran():
    return []


@pytest.fixture
def assistant(make, ran, monkeypatch):
    """Its tools only note what they were given."""

    def work(tool, **args):
        ran.append((tool.name, args))
        return ToolResult(note="Noted.")

    made = make()
    for tool in made.tools.values():
        monkeypatch.setattr(type(tool), "work", work)
        monkeypatch.setattr(type(tool), "has_effects", lambda *_: True)
    # Words before a native call are held for a time, which a busy machine must not use up.
    monkeypatch.setattr(tokens, "_PREAMBLE_SECONDS", 600)
    return made


def answer_to(assistant, style, streamed):
    if not streamed:
        return assistant.ask(QUESTION, style=style)
    events = list(assistant.stream(QUESTION, style=style))
    assert "".join(e.text for e in events if e.kind == "token") == events[-1].answer.text
    return events[-1].answer


def check(row, answer, ran, requests):
    expect = row["expect"]
    calls = [(call["tool"], call["args"]) for call in expect.get("calls", ())]
    assert (answer.status, answer.text) == ("answered", expect.get("answer", "Done.")), row["id"]
    assert [(step.tool, step.args) for step in answer.steps if not step.failed] == calls, row["id"]
    assert len(ran) == len(calls), row["id"]
    for (tool, given), (wanted, args) in zip(ran, calls, strict=True):
        assert tool == wanted and args.items() <= given.items(), row["id"]
    if "retry" in expect:
        assert answer.repairs == 1, row["id"]
        assert "Error: " in requests[-1]["messages"][-1]["content"], row["id"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_reply_is_read_as_labelled_streamed_and_not(assistant, server, ran, kind):
    for row in (row for row in ROWS if row["kind"] == kind):
        for streamed in (False, True):
            assistant.reset()
            server.queue.clear()
            ran.clear()
            reply = Reply(row["message"], row["finish_reason"])
            server.script(reply, answers(row["style"], "Done."))
            check(row, answer_to(assistant, row["style"], streamed), ran, server.requests)


def test_however_slowly_an_answer_comes_only_its_own_text_is_passed_on():
    for row in ROWS:
        text, answer = row["message"]["content"], row["expect"].get("answer")
        # Reasoning with no opening tag cannot be told from an answer until it closes.
        if answer and isinstance(text, str) and text.count("</think>") <= text.count("<think>"):
            for end in range(len(text) + 1):
                sure = _STYLES[row["style"]].answer_so_far(strip_thinking(text[:end]))
                assert answer.startswith(sure.rstrip()), (row["id"], end)
