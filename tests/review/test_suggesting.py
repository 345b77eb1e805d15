from contextlib import closing
from dataclasses import replace

import pytest

from research_assistant.events import Notice
from research_assistant.library.bibliography import Record
from research_assistant.library.identity import Identity
from research_assistant.review.findings import list_sentences, read_reply
from research_assistant.review.suggesting import Finding, load_suggestions, suggest
from research_assistant.store.database import Store
from research_assistant.store.studies import StoredStudy
from tests.chat_server import Failure, says

TITLE = "Aspirin for {sore} knees"
DESIGN = "We randomised 120 adults to aspirin or to a placebo."
RESULT = "Pain fell by 3.5 points in the six weeks that followed."
TRIAL = Record(Identity(title=TITLE), abstract=f"{DESIGN} {RESULT}")
MICE = Record(Identity(title="Aspirin in mice"), abstract="Forty mice were dosed.")
INCLUDE, EXCLUDE = ["Randomised trial", "Adults"], ["Protocol only"]


@pytest.fixture
def run(make):
    def run_suggest(records, include=INCLUDE, exclude=EXCLUDE, **settings):
        request = make(**settings)._make_study(None, 1, None, None, None, None)
        return suggest(request, "knees", records, include, exclude)

    return run_suggest


@pytest.fixture
def load(home):
    def load_stored(records, include=INCLUDE, exclude=EXCLUDE):
        with closing(Store(home)) as store:
            return load_suggestions(StoredStudy(store, "knees"), records, include, exclude)

    return load_stored


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("yes 2", ("met", DESIGN)),
        ("No [3].", ("not met", RESULT)),
        ("**Yes**, sentence 1", ("met", TITLE)),
        ("yes 2 and 3", ("met", DESIGN)),
        ("no 2\nIt has a placebo.", ("not met", DESIGN)),
        ("Yes, sentence 2 says so.", ("met", DESIGN)),
        ('Not met: "we Randomised 120 adults"', ("not met", "We randomised 120 adults")),
        ("yes: 120 adults", ("met", "120 adults")),
        ('{"verdict": "met", "quote": "3.5 points"}', ("met", "3.5 points")),
        ('{"verdict": "met", "quote": "120"}', ("met", "120")),
        ('```json\n{"Verdict": "not_met", "sentence": 3}\n```', ("not met", RESULT)),
        ('{"met": false, "evidence": "120 adults"}', ("not met", "120 adults")),
        ('{"verdict": "no", "quote": "We randomised 12 adults"}', ("unclear", "")),
        ('{"verdict": "no", "quote": "2 children"}', ("unclear", "")),
        ('{"verdict": "no", "quote": null}', ("unclear", "")),
        ("no", ("unclear", "")),
        ("no 0", ("unclear", "")),
        ("no 4", ("unclear", "")),
        ("Unclear 2", ("unclear", "")),
        ("unclear because ages are not given", ("unclear", "")),
        ('No mention of age in "120 adults"', None),
        ("I cannot help with that.", None),
        ('{"verdict": "exclude", "quote": "120 adults"}', None),
    ],
)
def test_a_verdict_stands_only_with_words_of_the_record(reply, expected):
    assert read_reply(reply, list_sentences(TITLE, TRIAL.abstract)) == expected


def test_chinese_is_quoted_by_number_or_by_words():
    first = (
        "本研究将一百二十名成年膝关节炎患者随机分为阿司匹林组和安慰剂组，并且连续随访了六个星期。"
    )
    sentences = list_sentences("阿司匹林治疗膝痛", f"{first}疼痛明显减轻。")
    assert read_reply("yes 2", sentences) == ("met", first)
    assert read_reply('{"verdict": "是", "quote": "随机分为"}', sentences) == ("met", "随机分为")


def test_each_criterion_is_asked_alone_until_one_excludes(run, server):
    server.script(*map(says, ["yes 2", "yes 2", "no 3", "unclear", "no 2"]))
    found = run({"a": TRIAL, "b": MICE})
    assert (found["a"].decision, found["a"].reason, found["a"].quote) == ("include", "", "")
    assert found["a"].findings[2] == Finding("Protocol only", "exclude", "not met", RESULT)
    assert (found["b"].decision, found["b"].reason) == ("exclude", "Not met: Adults")
    assert (found["b"].quote, len(server.requests)) == (MICE.abstract, 5)
    asked = [request["messages"][-1]["content"] for request in server.requests[:3]]
    start = f"[1] {TITLE}\n[2] {DESIGN}\n[3] {RESULT}\n\nCriterion: "
    assert asked == [start + criterion for criterion in INCLUDE + EXCLUDE]


@pytest.mark.parametrize(
    ("replies", "decision", "reason"),
    [
        (["yes 2", "yes 2", "yes 1"], "exclude", "Met: Protocol only"),
        (["yes 2", "unclear", "no 3"], "unsure", "Unclear: Adults"),
        (["yes 2", "no", 'yes "This is a protocol"'], "unsure", "Unclear: Adults; Protocol only"),
    ],
)
def test_an_exclusion_needs_a_quotation(run, server, replies, decision, reason):
    server.script(*map(says, replies))
    found = run({"a": TRIAL})["a"]
    assert (found.decision, found.reason) == (decision, reason)


def test_a_record_with_no_abstract_is_never_excluded(run, load, server):
    server.script(*map(says, ["no 1", "no 1", "yes 1"]))
    records = {"title": replace(MICE, abstract=" "), "blank": Record(Identity())}
    assert [each.decision for each in run(records).values()] == ["unsure", "unsure"]
    assert (len(server.requests), len(load(records))) == (3, 2)


def test_only_a_small_model_is_held_by_a_grammar(run, server):
    server.otherwise = says("no 2")
    run({"a": MICE})
    run({"a": MICE}, guidance="on")
    assert "grammar" not in server.requests[0]
    assert '("1" | "2")' in server.requests[1]["grammar"]


def test_a_suggestion_is_kept_until_its_record_or_a_criterion_changes(run, load, server):
    server.otherwise = says("no 2")
    records = {"a": TRIAL, "b": MICE}
    assert load(records) == {}
    assert run(records) == run(records) == load(records)
    assert len(server.requests) == 2
    records["b"] = replace(MICE, abstract="Forty rats were dosed.")
    assert list(load(records)) == ["a"]
    assert (run(records)["b"].quote, len(server.requests)) == ("Forty rats were dosed.", 3)
    assert load(records, EXCLUDE, INCLUDE) == load(records, ["Children"]) == {}


def test_another_model_is_asked_anew(run, load, server):
    server.script(says("no 2"), says("no 1"))
    run({"a": MICE})
    found = run({"a": MICE}, model="other", base_url=server.url)
    assert found["a"].quote == "Aspirin in mice"
    assert load({"a": MICE}) == found


@pytest.mark.parametrize("failure", [Failure(400), says("Perhaps."), says("no 2", "length")])
def test_a_failure_is_no_suggestion_and_is_asked_again(run, load, server, failure):
    server.script(says("no 2"))
    server.otherwise, events, records = failure, [], {"a": TRIAL, "b": MICE}
    assert list(run(records, listener=events.append)) == list(load(records)) == ["a"]
    notices = [event.text for event in events if isinstance(event, Notice)]
    assert notices[-1].startswith("No suggestion for 1 of 2 records.") and "For `b`" in notices[-1]
    server.otherwise = says("no 2")
    assert run(records)["b"].decision == "exclude"


def test_the_criteria_of_a_record_share_max_cost(run, server):
    server.otherwise = says("yes 2")
    assert run({"a": TRIAL}, max_cost=1.5, prices={"input": 10_000, "output": 0}) == {}
    assert len(server.requests) == 2


def test_suggestions_are_replayed_with_no_model(run, server, tmp_path):
    server.script(*map(says, ["yes 2", "no 3"]))
    live = run({"a": TRIAL}, record=tmp_path / "run.jsonl")
    assert run({"a": TRIAL}, replay=tmp_path / "run.jsonl", home=tmp_path / "other") == live
    assert len(server.requests) == 2
