"""Comparisons of any settings, the judge behind the rule, and studies through outages."""

import pytest

from research_assistant import Answer, ResearchAssistantError
from tests.chat_server import ChatServer, Reply, calls, prompt_of, says

QUESTIONS = [
    {"question": f"What became of mouse {n}?", "expected": "died", "cage": "ab"[n % 2]}
    for n in range(20)
]
ARMS = {"plain": {}, "gentle": {"instructions": "Be gentle."}}


@pytest.fixture
def assistant(make, server):
    def reply(request):
        prompt = prompt_of(request)
        if "Expected answer" in prompt:
            return says("yes")
        return says("It did not survive." if "Be gentle" in prompt else "It died.")

    server.otherwise = reply
    return make(api_key="sk-the-first-servers-key")


def test_a_gap_on_unread_answers_is_named_and_a_judge_sees_only_those(assistant, server):
    comparison = assistant.compare(QUESTIONS, arms=ARMS, name="c")
    assert "rests on 20 answers of gentle's" in comparison.verdict
    assert "rule+judge" in comparison.verdict

    judged = assistant.compare(QUESTIONS, arms=ARMS, name="c", scorer="rule+judge")
    assert judged.verdict.startswith("No arm") and len(server.requests) == 60
    assert not any("It died" in prompt_of(request) for request in server.requests[40:])
    assert comparison.rescore("rule+judge").scores == judged.scores and len(server.requests) == 60


def test_an_arm_joins_later_on_another_server_and_a_changed_one_is_refused(assistant, server):
    assistant.compare(QUESTIONS[:2], arms=ARMS, name="c")
    other = ChatServer()
    other.otherwise = says("Final Answer: died")
    far = {"far": {"base_url": other.url, "model": "other", "style": "react"}}
    comparison = assistant.compare(QUESTIONS[:2], arms=ARMS | far, name="c")
    other.close()

    assert (len(server.requests), len(other.requests)) == (4, 2)
    assert comparison.arms == ("plain", "gentle", "far")
    assert "first-servers" not in other.headers[0]["Authorization"]
    with pytest.raises(ResearchAssistantError, match="`instructions of arm gentle` was"):
        assistant.compare(QUESTIONS[:2], arms={"gentle": {"instructions": "Shout."}}, name="c")


def test_arms_record_and_a_summary_and_a_scorer_use_the_row(make, assistant, tmp_path):
    live = make(record=tmp_path / "r.jsonl").compare(QUESTIONS[:4], arms=ARMS)
    again = make(replay=tmp_path / "r.jsonl").compare(QUESTIONS[:4], arms=ARMS)
    assert again.runs == live.runs

    summary = live.rescore(lambda answer, expected, row: row["cage"] == "a").summary(by="cage")
    assert summary.accuracy["gentle"].to_dict() == {"a": 1, "b": 0} and set(summary.n) == {2}
    with pytest.raises(ResearchAssistantError, match=r"no column 'cge'.*'cage'"):
        live.summary(by="cge")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"arms": {}}, "must map names"),
        ({"arms": {"a": {"stile": "code"}}}, "arm `a`.*Did you mean `style`"),
        ({"arms": {"a": {"max_steps": 0}}}, "arm `a`.*max_steps"),
        ({"arms": {"a": {"home": "x"}}}, "`home` of its own"),
        ({"arms": ARMS, "styles": ["react"]}, "cannot go with"),
        ({"retry": "late"}, "no status"),
    ],
)
def test_mistakes_are_refused_before_any_request(assistant, server, arguments, cause):
    with pytest.raises(ResearchAssistantError, match=cause):
        assistant.compare(QUESTIONS, **arguments)
    assert not server.requests


def test_an_outage_is_run_again_even_in_the_middle_of_a_question(make, server):
    hang = Reply({}, delay=60)
    server.script(says("Fine."), hang, calls("tools", "query_sqlite", sql_query="SELECT 1"), hang)
    server.otherwise, assistant = says("Back."), make(timeout=1.5)
    runs = [assistant.batch(["a", "b", "c"], name="b", concurrency=1) for _ in range(2)]
    assert [answer.status for answer in runs[0]] == ["answered", "timeout", "timeout"]
    assert [answer.text for answer in runs[1]] == ["Fine.", "Back.", "Back."]


def test_raising_a_limit_or_retry_reruns_just_the_questions_that_it_names(make, server):
    query = calls("tools", "query_sqlite", sql_query="SELECT 1")
    server.script(says("Fine."), query, query, query)
    server.otherwise = says("Now.")

    def statuses(max_steps, **options):
        assistant = make(max_steps=max_steps, on_limit="force")
        batch = assistant.batch(["a", "b"], name="b", concurrency=1, **options)
        return [answer.text or answer.status for answer in batch], len(server.requests)

    assert statuses(1) == statuses(1) == (["Fine.", "step_limit"], 2)
    assert statuses(2) == (["Fine.", "step_limit"], 4)
    assert statuses(2, retry="step_limit") == (["Fine.", "Now."], 5)
    with pytest.raises(ResearchAssistantError, match="`max_steps` was 2"):
        statuses(1)


def test_a_saved_comparison_is_read_again_without_its_marks(assistant, tmp_path):
    path = assistant.compare(QUESTIONS[:1], arms=ARMS).save(tmp_path / "c.csv")
    again = assistant.batch(path).to_frame()
    assert "cage" in again and not {"arm", "correct"} & set(again)


def test_a_values_field_does_not_take_the_place_of_the_question(make, server):
    server.script(says('{"question": "Mine", "id": "x"}'))
    row = make().batch(["Write one."], output=dict[str, str]).to_frame().iloc[0]
    assert (row["question"], row["value.question"]) == ("Write one.", "Mine")


def test_a_cap_on_the_reply_where_there_was_none_is_no_raised_limit(make, server):
    server.otherwise = says("Yes.")
    make().batch(["Is it?"], name="b")
    with pytest.raises(ResearchAssistantError, match="max_tokens"):
        make(max_tokens=100).batch(["Is it?"], name="b")


def test_a_function_is_an_arm_and_a_new_version_is_asked_again(assistant):
    asked = []

    def mine(question):
        asked.append(question)
        return Answer(question=question, text="It lived.", status="answered")

    for arm in (mine, mine, {"agent": mine, "version": "2"}):
        comparison = assistant.compare(QUESTIONS[:2], arms={"ours": {}, "mine": arm}, name="c")
    assert comparison.summary()["accuracy"].to_dict() == {"ours": 1.0, "mine": 0.0}
    assert len(asked) == 4


@pytest.mark.parametrize(
    ("arm", "error"), [(iter, "gave a str_"), ({"agent": str, "style": "json"}, "only a")]
)
def test_a_function_that_cannot_be_an_arm_is_refused(assistant, arm, error):
    with pytest.raises(ResearchAssistantError, match=error):
        assistant.compare(QUESTIONS[:1], arms={"mine": arm})
