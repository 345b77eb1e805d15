"""A study stops for a server that is down, and for nothing less."""

import pytest

from research_assistant.errors import ModelError
from tests.chat_server import ChatServer, Failure, Reply, says
from tests.studies.scripts import echo, question_in

QUESTIONS = [f"q{n}" for n in range(40)]
pytestmark = pytest.mark.usefixtures("pauses")


def statuses(batch):
    return [answer.status for answer in batch]


@pytest.mark.parametrize(("concurrency", "most"), [(1, 14), (8, 63)])
def test_a_server_that_fails_everything_stops_a_batch_that_resumes(make, server, concurrency, most):
    server.otherwise = Failure(500, "Out of order.")
    with pytest.raises(ModelError, match=r"is down.*Out of order.*0 of 40 answers.*`n`"):
        make().batch(QUESTIONS, name="n", concurrency=concurrency)
    assert len(server.requests) <= most
    server.otherwise = echo
    assert statuses(make().batch(QUESTIONS, name="n")) == ["answered"] * 40


def test_answers_from_before_an_outage_are_kept(make, server):
    server.script(echo, echo, echo)
    server.otherwise = Failure(503)
    with pytest.raises(ModelError, match="3 of 40 answers"):
        make().batch(QUESTIONS, concurrency=1)


@pytest.mark.parametrize(("concurrency", "failures"), [(1, 3), (1, 12), (8, 12)])
def test_a_blip_costs_no_question(make, server, concurrency, failures):
    server.script(*[Failure(502)] * failures)
    server.otherwise = echo
    assert statuses(make().batch(QUESTIONS[:10], concurrency=concurrency)) == ["answered"] * 10


@pytest.mark.parametrize("concurrency", [1, 8])
def test_questions_that_fail_on_their_own_do_not_stop_it_even_if_all_do(make, server, concurrency):
    server.otherwise = lambda r: Failure(500) if question_in(r) in QUESTIONS else echo(r)
    assert statuses(make().batch(QUESTIONS[:10], concurrency=concurrency)) == ["error"] * 10


def test_rate_limits_do_not_stop_it(make, server):
    server.otherwise = Failure(429, headers={"Retry-After": "0"})
    assert statuses(make().batch(QUESTIONS[:10])) == ["error"] * 10


def test_a_server_that_never_replies_stops_it(make, server):
    server.otherwise = Reply({}, delay=3600)
    with pytest.raises(ModelError, match="no reply came in time"):
        make(timeout=1, workspace=None).batch(QUESTIONS)


def test_an_outage_is_not_scored_against_the_arm_that_met_it(make, server):
    other = ChatServer()
    server.otherwise, other.otherwise = says("4"), Failure(500)
    questions = [{"question": f"Two and two, {name}?", "expected": 4} for name in "ab"]
    arms = {"near": {}, "far": {"base_url": other.url}}
    with pytest.raises(ModelError, match=other.origin.removeprefix("http://")):
        make().compare(questions, arms=arms, name="c")
    other.otherwise = says("4")
    summary = make().compare(questions, arms=arms, name="c").summary()
    other.close()
    assert summary["accuracy"].tolist() == [1, 1]
