import json
from typing import Literal

import pytest
from typer.testing import CliRunner

from research_assistant import ResearchAssistantError
from research_assistant.cli.main import app
from research_assistant.cli.types import parse_type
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


@pytest.mark.parametrize(
    ("name", "kind"), [("int|None", int | None), ("list[yes|no]", list[Literal["yes", "no"]])]
)
def test_the_name_of_a_type(name, kind):
    assert parse_type(name) == kind


def test_json_keeps_a_small_number(run, server, folder):
    (folder / "a.md").write_text("We found p = 3e-12.")
    server.otherwise = says('{"p": {"quote": "p = 3e-12", "value": 3e-12}}')
    printed = run("extract", "--column", "p:float=The p-value", "--workspace", folder, "--json")
    assert json.loads(printed.stdout)["rows"][0]["p"] == 3e-12


@pytest.mark.parametrize("command", [["batch"], ["compare", "--styles", "direct"]])
def test_a_template_makes_the_questions(run, server, tmp_path, command):
    (tmp_path / "ids.csv").write_text("trial id,n\n007,3\n")
    server.script(says("Yes."))
    assert run(*command, "ids.csv", "--template", "Has {trial id} {n} arms?").exit_code == 0
    assert server.requests[0]["messages"][-1]["content"] == "Has 007 3 arms?"


def test_a_stored_study_is_listed_opened_resumed_and_set_against_another(run, server, quiz):
    def run_alone(*words):
        return CliRunner().invoke(app, words, catch_exceptions=False)

    server.script(says("4"), says("6"), says("4"), Failure(400, "No."), says("5"))
    for name in ("old", "new"):
        run("compare", quiz, "--styles", "direct", "--name", name, "--concurrency", 1)
    quiz.unlink()
    listed = json.loads(run_alone("studies", "--json").stdout)
    assert [(each["name"], each["finished"]) for each in listed] == [("new", False), ("old", True)]
    assert run_alone("load", "new").exit_code == 1
    assert json.loads(run_alone("resume", "new", "--json").stdout)["finished"]
    assert "Saved" in run_alone("load", "new", "-o", "new.md").stderr
    (change,) = json.loads(run_alone("against", "new", "old", "--json").stdout)["changes"]
    assert (change["id"], change["change"]) == ("2", "better")
