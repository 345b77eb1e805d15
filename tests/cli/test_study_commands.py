import json

import pytest
from typer.testing import CliRunner

from research_assistant import ResearchAssistantError
from research_assistant.cli import app
from tests.chat_server import Failure, answers, says
from tests.studies.scripts import style_of


@pytest.fixture
def quiz(tmp_path):
    path = tmp_path / "quiz.csv"
    path.write_text("question,expected\nTwo and two?,4\nThree and two?,5\n")
    return path


def test_batch_says_when_one_failed_then_resumes_and_saves(run, server, quiz, tmp_path):
    server.script(says("Four."), Failure(400, "No."), says("Five."))
    first = run("batch", quiz, "--name", "sums", "--concurrency", 1)
    assert first.exit_code == 1 and "Four." in first.stdout and "1 of 2" in first.stderr
    second = run("batch", quiz, "--name", "sums", "-o", "out.csv", "--json")
    assert second.exit_code == 0 and "Five." in (tmp_path / "out.csv").read_text()
    assert [answer["text"] for answer in json.loads(second.stdout)] == ["Four.", "Five."]
    assert "2 answers  sums" in CliRunner().invoke(app, ["batches"]).stdout


def test_compare_prints_a_verdict(run, server, quiz):
    server.otherwise = lambda request: answers(style_of(request), "4")
    words = ("compare", quiz, "--styles", "tools,react", "--name", "n")
    data = json.loads(run(*words, "--json").stdout)
    assert [(arm["arm"], arm["accuracy"]) for arm in data["summary"]] == [
        ("tools", 0.5),
        ("react", 0.5),
    ]
    assert data["verdict"] in run(*words).stdout and len(server.requests) == 4


@pytest.mark.parametrize("output", ["out.docx", "quiz.csv"])
def test_a_bad_output_shows_before_any_request(run, server, quiz, output):
    with pytest.raises(ResearchAssistantError, match=output):
        run("batch", quiz, "-o", output)
    assert server.requests == []
