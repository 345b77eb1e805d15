"""A study stores its definition, and opens or resumes from its name."""

import datetime as dt
import json
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Literal

import pandas as pd
import pytest
from pydantic import BaseModel, Field, field_validator

from research_assistant import Answer, ResearchAssistant, ResearchAssistantError, list_studies, load
from research_assistant.agents.output import OutputType
from research_assistant.studies.stored.output import decode_output, encode_output
from research_assistant.studies.stored.values import decode_index, encode_index
from research_assistant.testing import ScriptedChatModel
from tests.chat_server import prompt_of, says
from tests.studies.scripts import question_in

FIXTURES = Path(__file__).parents[1] / "store" / "fixtures"
QUESTIONS = [{"id": f"q{n}", "question": f"Say {n}.", "expected": n} for n in range(4)]
ARMS = {"plain": {}, "brief": {"instructions": "Be brief."}}


def say_number(request):
    return says(question_in(request)[4])


@pytest.fixture
def counting(server):
    server.otherwise = say_number
    return server


def drop_runs(home, keep):
    """Leaves the store as it was when a study had made so many runs."""
    with closing(sqlite3.connect(home / "store.sqlite")) as store, store:
        first = "SELECT rowid FROM runs ORDER BY rowid LIMIT ?"
        store.execute(f"DELETE FROM runs WHERE rowid NOT IN ({first})", [keep])
        store.execute("UPDATE studies SET scores = NULL")


def test_a_batch_opens_with_its_own_columns_and_index(make, counting, home):
    frame = pd.DataFrame(QUESTIONS).assign(
        when=pd.date_range("2020-01-01", periods=4, tz="Europe/Paris"),
        day=dt.date(2020, 1, 2),
        price=Decimal("1.10"),
        tags=[("a",), ["b"], {1: 2}, None],
        code=["007", "1", "", "NA"],
    )
    frame.index = pd.MultiIndex.from_product([["x", "y"], [1, 2]], names=["site", None])
    live = make().batch(frame, name="b", output=int)
    opened = load("b", home)
    assert opened.finished and opened == live and opened.questions == live.questions
    pd.testing.assert_frame_equal(opened.to_frame(), live.to_frame())


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(2, 8, 2),
        pd.date_range("2020-01-01", periods=2, tz="Asia/Tokyo", name="day"),
        pd.period_range("2020-01", periods=2, freq="M"),
        pd.to_timedelta([1, 2], "h"),
        pd.CategoricalIndex(["b", None], ["b", "a"], ordered=True),
        pd.interval_range(0, 2),
        pd.Index([1, None], dtype="Int64"),
        pd.Index([(1, 2), "a"], tupleize_cols=False),
    ],
)
def test_an_index_keeps_its_type(index):
    again = decode_index(json.loads(json.dumps(encode_index(index))))
    pd.testing.assert_index_equal(again, index, exact=True)


def test_a_killed_study_opens_and_resumes_with_its_file_gone(make, server, home, tmp_path):
    (file := tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, QUESTIONS)))
    stuck, released = threading.Event(), threading.Event()

    def stick_at_the_fourth(request):
        if len(server.requests) == 4:
            stuck.set()
            released.wait(60)
        return say_number(request)

    server.otherwise = stick_at_the_fourth
    program = (
        "from research_assistant import ResearchAssistant as R\n"
        f"R(model='scripted', base_url={server.url!r}, home={str(home)!r}, offline=True)"
        f".compare({str(file)!r}, arms={ARMS}, name='c', concurrency=1)"
    )
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        try:
            assert stuck.wait(120)
            assert not load("c", home).finished
        finally:
            process.kill()
            released.set()
    file.unlink()
    part = load("c", home)
    assert "3 of 8" in part.verdict and list(part.pairs().n) == [1]
    assert [(s["done"], s["total"], s["finished"]) for s in list_studies(home)] == [(3, 8, False)]
    whole = make(instructions="Be long.", api_key="sk-the-new-one-1").resume("c", concurrency=1)
    assert whole.finished and list(whole.summary().accuracy) == [1, 1]
    assert len(server.requests) == 9 and "Be long." not in prompt_of(server.requests[-1])
    assert "Be brief." in prompt_of(server.requests[-1])
    assert load("c", home).verdict == whole.verdict and list_studies(home)[0]["finished"]


def test_an_unfinished_batch_has_the_rows_that_were_answered(make, counting, home):
    frame = pd.DataFrame(QUESTIONS, index=list("abcd"))
    make().batch(frame, name="b", concurrency=1, output=list[int] | int)
    drop_runs(home, 2)
    part = load("b", home)
    assert list(part.to_frame().index) == ["a", "b"] and "2 of 4" in repr(part)
    assert [answer.value for answer in make().resume("b")] == [0, 1, 2, 3]


def test_a_functions_scores_are_kept_and_never_guessed(make, counting, home):
    live = make().compare(
        QUESTIONS, arms=ARMS, scorer=lambda answer, _: "1" in answer.text, name="c", concurrency=1
    )
    opened = load("c", home)
    assert (opened.scores, opened.verdict) == (live.scores, live.verdict)
    assert opened.arm_settings == live.arm_settings
    assert opened.arm_settings["brief"]["instructions"] == "Be brief."
    assert make().resume("c").scores == live.scores
    assert list(opened.rescore("exact").summary().accuracy) == [1, 1]
    drop_runs(home, 4)
    assert load("c", home).summary().accuracy.isna().all()
    assert "has not scored" in load("c", home).verdict
    with pytest.raises(ResearchAssistantError, match=r"the scorer.*compare\(…, name='c'\)"):
        make().resume("c")


def test_a_judge_scores_the_rest_on_resuming(make, server, home):
    server.otherwise = lambda r: says("yes") if "Expected" in prompt_of(r) else says("Some.")
    make().compare(QUESTIONS, arms=ARMS, scorer="judge", name="c", concurrency=1)
    drop_runs(home, 8)
    assert not list_studies(home)[0]["finished"]
    assert list(make().resume("c").summary().accuracy) == [1, 1]
    assert load("c", home).finished and load("c", home).judge_usage.requests == 4


def test_an_agent_stops_resuming_only_while_it_has_runs_left(make, counting, home):
    def mine(question):
        return Answer(question=question, text="0", status="answered")

    make().compare(QUESTIONS, arms={"mine": mine, "ours": {}}, name="c", concurrency=1)
    drop_runs(home, 7)
    assert list(make().resume("c").summary().accuracy) == [0.25, 1]
    drop_runs(home, 3)
    with pytest.raises(ResearchAssistantError, match="the agent `mine`"):
        make().resume("c")


def test_a_model_object_comes_from_the_assistant(make, home):
    make(model=ScriptedChatModel(replies=["a", "b"])).batch(["A?", "B?"], name="b", concurrency=1)
    drop_runs(home, 1)
    with pytest.raises(ResearchAssistantError, match="the setting `model`"):
        make().resume("b")
    assert make(model=ScriptedChatModel(replies=["c"])).resume("b")[1].text == "c"


def test_no_key_is_stored(make, counting, home):
    keyed = {"model_options": {"default_headers": {"Authorization": "Bearer hunter-3"}}}
    arms = {"a": {"api_key": "hunter-2"}, "b": keyed}
    rows = [{"question": "Say 1.", "note": "hunter-1"}]
    make(api_key="hunter-1").compare(rows, arms=arms, name="c")
    assert not any(b"hunter" in file.read_bytes() for file in home.glob("store.sqlite*"))


def test_a_type_is_made_again_unless_it_has_code():
    class Plain(BaseModel):
        n: int = Field(ge=0)
        day: dt.date | None = None
        kind: list[Literal["a", "b"]]

    class Checked(Plain):
        @field_validator("n")
        @classmethod
        def double(cls, n):
            return 2 * n

    plain, checked = (encode_output(OutputType(kind)) | {"class": ""} for kind in (Plain, Checked))
    again = decode_output(json.loads(json.dumps(plain)))
    assert again.instruction == OutputType(Plain).instruction
    assert again.read('{"n": "3", "day": "2020-01-02", "kind": []}').day == dt.date(2020, 1, 2)
    assert not again.accepts('{"n": -1, "kind": []}') and decode_output(checked) is None


def test_an_extraction_and_a_report_open_and_resume(make, server, home, tmp_path):
    def reply(request):
        if "fill in these" in (prompt := prompt_of(request)):
            return says('{"day": {"quote": "on 2020-05-01", "value": "2020-05-01"}}')
        sections = [{"heading": name, "question": f"The {name} survey?"} for name in "ab"]
        is_outline = '"sections"' in prompt
        return says(json.dumps({"sections": sections}) if is_outline else "It was in 2020 [1].")

    (papers := tmp_path / "papers").mkdir()
    for name in "ab":
        (papers / f"{name}.md").write_text(f"The {name} survey was on 2020-05-01.")
    server.otherwise, assistant = reply, make(workspace=papers)
    table = assistant.extract({"day": (dt.date, "The day")}, name="t", concurrency=1)
    pd.testing.assert_frame_equal(load("t", home).evidence(), table.evidence())
    drop_runs(home, 1)
    assert len(load("t", home)) == 1 and not load("t", home).finished
    pd.testing.assert_frame_equal(make().resume("t").to_frame(), table.to_frame())
    report = assistant.report("The survey", name="r", concurrency=1)
    assert load("r", home) == report and report.finished
    drop_runs(home, 4)
    assert not load("r", home).finished and list_studies(home)[0]["done"] == 2
    assert make().resume("r").text == report.text


def test_an_unknown_name_lists_the_near_ones_and_creates_nothing(make, counting, home, tmp_path):
    with pytest.raises(ResearchAssistantError, match="has no store"):
        load("week-1", tmp_path / "none")
    assert list_studies(tmp_path / "none") == [] and not (tmp_path / "none").exists()
    make().batch(QUESTIONS, name="week-1")
    with pytest.raises(ResearchAssistantError, match="nearest are `week-1`"):
        load("week1", home)


def test_renaming_an_arm_costs_nothing(make, counting, home):
    assistant = make()

    def count_requests(arms):
        before = len(counting.requests)
        comparison = assistant.compare(QUESTIONS[:1], arms=arms, name="c")
        assert len({run.key for run in comparison.runs}) == len(arms)
        return len(counting.requests) - before

    plain, brief = ARMS.values()
    assert count_requests(ARMS) == 2
    load("c", home).mark("q0", "brief", False)
    assert count_requests({"plain": brief, "brief": plain}) == 0
    assert count_requests({"usual": plain, "short": brief}) == 0
    assert load("c", home).summary().accuracy.to_dict() == {"usual": 1, "short": 0}
    assert count_requests({"twin": plain, "usual": plain}) == 1
    assert count_requests({"usual": plain, "plain": {"instructions": "Other."}}) == 1
    with pytest.raises(ResearchAssistantError, match="other settings"):
        count_requests({"usual": {"instructions": "Changed."}})


def test_against_lists_what_changed_and_how_the_studies_differ(make, server, home):
    server.otherwise = lambda r: says("1") if "Say 2" in prompt_of(r) else say_number(r)
    make().compare(QUESTIONS, arms={"ours": {}}, name="old")
    server.otherwise = lambda r: says("9") if "Say 1" in prompt_of(r) else say_number(r)
    moved = [*QUESTIONS[:0:-1], {"id": "q9", "question": "Say 9.", "expected": 9}]
    moved[0] = moved[0] | {"expected": [3, "three"]}
    new = make().compare(moved, arms={"ours": {}}, name="new", repeats=2, scorer="exact")
    both = new.against(load("old", home))
    assert both.arms == ("new/ours", "old/ours") and list(both.pairs().n) == [3]
    assert both.changes().set_index("id").change.to_dict() == {"q2": "better", "q1": "worse"}
    said = ("1 got better (q2)", "scorers differ", "repeats differ", "differ on 1 question (q3)")
    assert all(part in both.verdict for part in said) and both._repr_html_()
    assert "scorers differ" not in both.rescore("exact").verdict
    load("old", home).mark("q2", "ours", True)
    assert list(both.changes().id) == ["q1"]
    with pytest.raises(ResearchAssistantError, match="no question in common"):
        new.against(make().compare(["Say 7."], ["direct"]))


@pytest.mark.parametrize("version", [1, 2])
def test_released_batches_and_comparisons_open(home, version):
    shutil.copy(FIXTURES / f"v{version}-studies.sqlite", home / "store.sqlite")
    assert all(study["finished"] for study in list_studies(home))
    assert list(load("batch", home).to_frame().question) == ["Two and two?", "Two and three?"]
    styles, judged = load("styles", home), load("judged", home)
    assert styles.arms == ("tools", "react") and {run.repeat for run in styles.runs} == {0, 1}
    assert judged.summary().accuracy.to_dict() == {"small/direct": 0.5, "large/direct": 0.5}
    assert judged.runs[-1].question.expected == ("5", "five") and styles._repr_html_()


def test_the_other_studies_of_store_2_open(home):
    shutil.copy(FIXTURES / "v2-studies.sqlite", home / "store.sqlite")
    assert load("arms", home).summary().accuracy.to_dict() == {"plain": 0.5, "brief": 0.5}
    assert load("unscored", home).arms == ("plain", "brief")
    assert list(load("typed", home).to_frame().value) == [4]
    table = load("table", home).to_frame().set_index("file")
    assert table.depth.to_dict() == {"mere.md": 12, "tarn.md": 30} and table.kind.isna().all()
    assert "## Depth\n\nThe mere is 12 m deep [1]." in load("report", home).text


def test_the_model_of_the_environment_and_a_rows_files_are_kept(
    counting, home, tmp_path, monkeypatch
):
    (notes := tmp_path / "notes.md").write_text("Notes.")
    rows = pd.DataFrame({"n": [1, 2], "files": str(notes)})
    with monkeypatch.context() as patch:
        patch.setenv("MODEL_NAME", "scripted")
        patch.setenv("OPENAI_BASE_URL", counting.url)
        with ResearchAssistant(home=home, offline=True) as assistant:
            assistant.batch(rows, template="Say {n}.", name="b", concurrency=1)
    drop_runs(home, 1)
    with ResearchAssistant(home=home, offline=True) as assistant:
        assert assistant.resume("b").finished
    assert len(counting.requests) == 3 and "notes.md" in prompt_of(counting.requests[-1])


def test_a_key_goes_only_to_its_own_server(make, counting, home):
    arms = {"near": {}, "far": {"base_url": counting.url + "/", "api_key": "far-key-1"}}
    make(api_key="near-key-1").compare(QUESTIONS[:1], arms=arms, name="c", concurrency=1)
    drop_runs(home, 1)
    with pytest.raises(ResearchAssistantError, match="`api_key` of the arm `far`"):
        make(api_key="near-key-1").resume("c")


def test_a_renamed_agent_keeps_its_runs_and_another_does_not_get_them(make, home):
    asked = []

    def make_agent(text):
        return lambda question: asked.append(question) or text

    for name, text in [("a", "0"), ("b", "0"), ("c", "1")]:
        runs = make().compare(QUESTIONS[:1], arms={name: make_agent(text)}, name="c").runs
        assert runs[0].answer.text == text
    assert len(asked) == 2
