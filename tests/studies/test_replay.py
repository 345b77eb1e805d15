import json
import shutil
import warnings
from pathlib import Path

import pytest

from research_assistant import ResearchAssistant, ResearchAssistantError
from tests.chat_server import TOOL_STYLES, Failure, Reply, answers, calls, says
from tests.studies.scripts import style_of

pytestmark = pytest.mark.filterwarnings("error:The prompt has changed")

FIXTURE = Path(__file__).parent.parent / "store" / "fixtures" / "recording-v1.jsonl"
COUNT = "SELECT count(*) FROM papers"


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tapes" / "run.jsonl"


@pytest.fixture
def replay(tape, tmp_path):
    """Makes assistants that have no model, workspace or database, in another folder."""
    return lambda **more: ResearchAssistant(replay=tape, home=tmp_path / "elsewhere", **more)


def without_paths(answer):
    return {**vars(answer), "artifacts": [(p.name, p.read_bytes()) for p in answer.artifacts]}


@pytest.mark.parametrize("style", TOOL_STYLES)
def test_a_conversation_replays_exactly(make, server, tape, replay, style):
    server.script(
        calls(style, "no_such_tool", x="1"),
        calls(style, "query_sqlite", sql_query=COUNT),
        answers(style, "七篇。"),
        answers(style, "Still seven."),
    )
    live = make(record=tape, style=style, model="gpt-4o", base_url=server.url)
    first, second = live.ask("How many?"), list(live.stream("How many?"))[-1].answer
    assert first.usage.cost and first.repairs == (style != "code")
    with replay(style=style) as assistant:
        assert assistant.ask("How many?") == first
        events = list(assistant.stream("How many?"))
    assert events[-1].answer == second and events[0].text == "Still seven."


def test_figures_come_back_and_keys_stay_out(make, server, tape, replay, sample):
    key = "sk-very-secret-123"
    (sample / "config.txt").write_text(f"key = {key}")
    plot = "import matplotlib.pyplot as plt; plt.plot([1, 2]); plt.savefig('notes/a.png')"
    server.script(calls("tools", "execute_python_code", code=plot), says("Drawn."))
    server.script(calls("tools", "manage_files", action="read", filepath="config.txt"), says("Ok."))
    live = make(record=tape, api_key=key)
    drawn = live.ask("Plot it.")
    live.ask("Read it.")
    assert key not in tape.read_text()
    again = replay().ask("Plot it.")
    assert without_paths(again) == without_paths(drawn) and again.artifacts != drawn.artifacts


def test_a_whole_study_replays_with_its_repeats_and_its_judge(make, server, tape, replay):
    counter = iter(range(1000))
    server.otherwise = lambda r: answers(style_of(r), f"Yes, {next(counter)}")
    questions = [{"question": text, "expected": "yes"} for text in ("a", "b", "a")]
    design = {"styles": ["auto", "react"], "models": ["x", "y"], "repeats": 2, "scorer": "judge"}
    live = make(record=tape)
    comparison, batch = live.compare(questions, **design), live.batch(questions)
    requests = len(server.requests)
    again = replay().compare(questions, **design)
    assert again.runs == comparison.runs and again.verdict == comparison.verdict
    assert replay().batch(questions) == batch and len(server.requests) == requests


def test_a_timeout_and_a_server_error_replay_as_they_ended(make, server, tape, replay):
    server.script(Reply({"content": "late"}, delay=30), Failure(400, "No."))
    live = make(record=tape, timeout=0.3)
    ended = [live.ask("Slow?"), live.ask("Bad?")]
    assert [answer.status for answer in ended] == ["timeout", "error"]
    assert [replay().ask("Slow?"), replay().ask("Bad?")] == ended


def test_a_changed_prompt_warns_and_still_replays(make, server, tape, replay):
    server.script(says("One."))
    make(record=tape).ask("One?")
    with pytest.warns(UserWarning, match="prompt has changed"):
        assert replay(instructions="Rhyme.").ask("One?").text == "One."


def test_what_was_not_recorded_is_an_error_and_never_a_live_call(make, server, tape):
    server.script(calls("tools", "query_sqlite", sql_query=COUNT))
    make(record=tape, max_steps=1, on_limit="force").ask("One?")
    assistant = make(replay=tape)
    for attempt in (
        lambda: assistant.ask("Two?"),
        lambda: assistant.ask("One?", style="react"),
        lambda: assistant.ask("One?"),
        lambda: assistant.batch(["Two?"]),
        lambda: assistant.compare(["One?"], models=["other"]),
    ):
        with pytest.raises(ResearchAssistantError, match=r"run\.jsonl` (does not have|has no)"):
            attempt()
    assert "replay" in assistant.tools["query_sqlite"].invoke({"sql_query": COUNT})
    assert len(server.requests) == 1


def test_recording_adds_to_a_file_that_a_kill_cut_short(make, server, tape, replay):
    server.script(says("One."), says("Two."))
    make(record=tape).ask("One?")
    with tape.open("a") as file:
        file.write('{"cue": {"kind": "as')
    make(record=tape).ask("Two?")
    assert [replay().ask(question).text for question in ("One?", "Two?")] == ["One.", "Two."]


@pytest.mark.parametrize("setting", ["record", "replay"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("my notes\n", "not a recording"),
        (json.dumps({"format": "research-assistant-recording", "version": 99}), "newer release"),
    ],
)
def test_another_file_is_refused_untouched(make, tmp_path, setting, content, message):
    (path := tmp_path / "other.jsonl").write_text(content)
    with pytest.raises(ResearchAssistantError, match=message):
        make(**{setting: path})
    assert path.read_text() == content


def test_a_recording_of_version_1_replays(tape, replay):
    warnings.filterwarnings("ignore", "The prompt has changed")
    tape.parent.mkdir()
    shutil.copy(FIXTURE, tape)
    assistant = replay()
    answer = assistant.ask("How many experiments?")
    assert answer.text == "There are 8 [1]." and answer.sources[0].text == "count(*)\n8"
    assert answer.artifacts[0].read_text() == "8"
    assert assistant.batch(["Two and two?"])[0].text == "Four."


def test_version_2_replays(tape, replay):
    tape.parent.mkdir()
    shutil.copy(FIXTURE.with_name("recording-v2.jsonl"), tape)
    assistant = replay()
    with warnings.catch_warnings(action="ignore"):  # The prompt may have changed since.
        assert assistant.ask("How many experiments?", output=int).value == 8
        assert assistant.ask("Is that many?").checks[0].verdict == "contradicted"


@pytest.mark.parametrize(("name", "faults"), [("v2-sent-back", ["evidence", None]), ("v3", [None])])
def test_an_answer_that_was_sent_back_or_guided_replays_whole(tape, replay, name, faults):
    tape.parent.mkdir()
    shutil.copy(FIXTURE.with_name(f"recording-{name}.jsonl"), tape)
    with warnings.catch_warnings(action="ignore"):
        answer = replay().ask("How many experiments?")
    assert (answer.text, answer.usage.requests) == ("There are 8.", 3)
    assert [step.fault for step in answer.steps] == faults


def test_a_lacking_style_and_a_failed_repair_replay_too(make, server, tape, replay):
    server.script(
        Failure(400, "Unknown argument: functions"), says("It is 82."), Failure(400, "No")
    )
    design = {"styles": ["functions", "tools"], "concurrency": 1}
    live = make(record=tape, verify="repair").compare(["How many?"], **design)
    assert [run.answer.status for run in live.runs] == ["error", "answered"]
    assert replay(verify="repair").compare(["How many?"], **design).runs == live.runs


def test_a_replay_gives_its_own_batch_whatever_the_store_has(make, server, tape):
    server.script(says("A."), says("B."), says("Live."))
    for name in "ab":
        make(record=tape).batch(["Which?"], name=name)
    make().batch(["Which?"], name="c")
    assert [make(replay=tape).batch(["Which?"], name=name)[0].text for name in "abc"] == [
        "A.",
        "B.",
        "B.",
    ]
    assert make().batch(["Which?"], name="c")[0].text == "Live."


def test_a_small_models_report_in_version_2_replays(tape, replay, sample):
    tape.parent.mkdir()
    shutil.copy(FIXTURE.with_name("recording-v2-report.jsonl"), tape)
    with warnings.catch_warnings(action="ignore"):
        assistant = replay(workspace=sample, offline=True)
        report = assistant.report("How language models use tools", "notes/*.md")
    assert report.status == "answered" and "Toolformer" in report.text
