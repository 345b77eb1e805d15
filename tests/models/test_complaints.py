"""A failed request is told in the server's own words, and each retry reaches the listener."""

import pytest

from research_assistant.display.progress import ProgressView
from research_assistant.models import failures
from tests.chat_server import Failure, Raw, says

GATEWAY = {"message": "Provider error", "metadata": {"raw": '{"error": {"message": "Too hot"}}'}}


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(failures, "FIRST_PAUSE", 0.001)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (Failure(400, "Use {braces}", {"param": None}), "“Use {braces}” (status 400)"),
        (Raw({"error": GATEWAY}, 400), "“Provider error: Too hot” (status 400)"),
        (Raw([{"error": {"code": 400, "message": "Odd"}}], 400), "“Odd” (status 400)"),
        (Raw({"detail": [{"loc": ["n"], "msg": "Needed"}]}, 422), "“n: Needed” (status 422)"),
        (Raw({"why": "Closed"}, 400), "“Closed” (status 400)"),
        (Raw("<title>Bad Gateway</title><hr>", 502, "text/html"), "“Bad Gateway” (status 502)"),
        (Raw({"error": {"message": "Overloaded", "code": "busy"}}), "“Overloaded”"),
    ],
)
def test_a_refusal_is_its_message_and_status(make, server, reply, said):
    server.otherwise = reply
    assert make(style="direct").ask("Why?").error.endswith(f": {said}.")


def test_each_further_attempt_is_reported_and_then_the_end(make, server, capsys):
    server.script(Failure(500, "Busy"), Failure(429, "Slow down"), says("Yes."), says("Again."))
    reports = []
    assistant = make(style="direct", listener=reports.append)
    assert [assistant.ask("Why?").text for _ in range(2)] == ["Yes.", "Again."]
    jobs = [each for each in reports if each.kind == "progress"]
    assert [(job.done, job.finished) for job in jobs] == [(2, False), (3, False), (3, True)]
    ProgressView()(jobs[0])
    assert "attempt 2 of 7, after “Busy” (status 500)" in capsys.readouterr().err
