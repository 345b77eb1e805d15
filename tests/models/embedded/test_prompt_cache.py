"""The fixed start of a prompt is read once, on a tiny real llama."""

import stat
from datetime import date

import pytest
from langchain_core.messages import HumanMessage, SystemMessage

from research_assistant.agents import briefing
from research_assistant.deadline import Deadline
from research_assistant.events import Progress, ignore
from research_assistant.models.embedded import prompt_cache
from research_assistant.models.embedded.chat import start_embedded_model
from research_assistant.models.embedded.server import stop_servers
from research_assistant.settings import Settings
from tests.models.embedded import tiny_model

RULES = "Follow these rules. " * 30


@pytest.fixture(autouse=True)
def tiny(hub):
    hub.repos["a/tiny"] = hub.repos["a/twin"] = tiny_model.repository(max_position_embeddings=8192)
    yield
    stop_servers()


def stored():
    return sorted(prompt_cache.make_prompts_folder().iterdir())


def ask_afresh(system=RULES, question="Why?", model="a/tiny", listener=ignore):
    """On a new server, as a new process would. Gives the reply and the tasks that were shown."""
    stop_servers()
    reports = []

    def listen(report):
        reports.append(report)
        listener(report)

    chat = start_embedded_model(model, Settings(max_tokens=8), listen).chat
    reply = chat.bind(grammar="root ::= [a-z]+").invoke(
        [SystemMessage(system), HumanMessage(question)]
    )
    return reply, [r for r in reports if isinstance(r, Progress) and r.unit == "tokens"]


def test_a_new_server_loads_what_the_first_one_read_and_replies_alike():
    first, shown = ask_afresh()
    second, shown_again = ask_afresh()

    assert shown[0].done == 0 and shown[-1].done == shown[-1].total > 500
    assert [report.finished for report in shown] == [False] * (len(shown) - 1) + [True]
    assert shown_again == [] and second.content == first.content
    assert second.usage_metadata["input_token_details"]["cache_read"] >= shown[-1].total


def test_the_question_shows_progress_but_is_not_stored():
    ask_afresh()
    (file,) = stored()
    before = file.read_bytes()
    file.unlink()
    _, shown = ask_afresh(question="A private matter. " * 20)

    assert shown[-1].task == "Reading the prompt"
    assert len(file.read_bytes()) == len(before)
    assert stat.S_IMODE(file.parent.stat().st_mode) == 0o700


def test_every_start_is_saved_though_the_server_drops_connections():
    stop_servers()
    chat = start_embedded_model("a/tiny", Settings(max_tokens=1), ignore).chat
    for number in range(20):
        chat.bind(grammar="root ::= [a-z]+").invoke(
            [SystemMessage(f"{number} {RULES}"), HumanMessage("Why?")]
        )
    assert len(stored()) == 20


def test_it_is_keyed_by_model_and_prompt_and_the_least_used_goes(monkeypatch):
    ask_afresh()
    (oldest,) = stored()
    assert ask_afresh(model="a/twin")[1]
    monkeypatch.setattr(prompt_cache, "MOST_BYTES", oldest.stat().st_size * 2.5)
    assert ask_afresh(system=RULES.upper())[1]
    assert len(stored()) == 2 and oldest not in stored()


def test_a_damaged_file_is_replaced():
    first, _ = ask_afresh()
    (file,) = stored()
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2])
    assert ask_afresh()[0].content == first.content
    assert len(file.read_bytes()) == len(whole)


def test_reading_it_uses_none_of_the_questions_time():
    remaining = []
    with Deadline(100).apply() as deadline:
        ask_afresh(listener=lambda report: remaining.append(deadline.remaining))
    assert remaining[-1] == float("inf")


def test_the_guided_prompts_start_outlasts_the_day(make, monkeypatch):
    class Tomorrow(date):
        today = staticmethod(lambda: date(2031, 1, 2))

    settings = {"model": "local:a/tiny", "max_tokens": 2, "max_steps": 1, "on_limit": "force"}
    make(**settings).ask("Why?")
    (file,) = stored()
    stop_servers()
    monkeypatch.setattr(briefing, "date", Tomorrow)
    make(**settings).ask("How?")
    assert stored() == [file]
