"""Saving never destroys a file that someone has worked on."""

import shutil
from pathlib import Path

import openpyxl
import pytest
from typer.testing import CliRunner

from research_assistant import ResearchAssistantError
from research_assistant.cli.main import app
from tests.chat_server import says

QUIZ = [{"question": "Two and two?", "expected": 4}]
MAKERS = {
    "batch.csv": lambda assistant: assistant.batch(QUIZ),
    "comparison.html": lambda assistant: assistant.compare(QUIZ, ["direct"]),
    "extraction.jsonl": lambda assistant: assistant.extract({"n": "A number"}, "notes/react.md"),
    "answer.md": lambda assistant: assistant.ask("Two and two?"),
}


@pytest.fixture
def assistant(make, server):
    server.otherwise = says('{"n": null}')
    return make()


@pytest.mark.parametrize("name", MAKERS)
def test_our_own_file_is_replaced_and_an_edited_one_is_left(assistant, server, tmp_path, name):
    path = MAKERS[name](assistant).save(tmp_path / "out" / name)
    first, server.otherwise = path.read_bytes(), says('{"n": "four"}')
    result = MAKERS[name](assistant)
    assert result.save(path).read_bytes() != first
    path.write_bytes(edited := path.read_bytes() + b"mine")
    with pytest.raises(ResearchAssistantError, match=r"has been edited.*another name"):
        result.save(path)
    assert path.read_bytes() == edited and list(path.parent.iterdir()) == [path]
    path.unlink()
    assert result.save(path).exists()


def test_an_edited_workbook_keeps_its_new_sheet(assistant):
    make_table = MAKERS["extraction.jsonl"]
    book = openpyxl.load_workbook(make_table(assistant).save("t.xlsx"))
    book.create_sheet("mine")
    book.save("t.xlsx")
    Path("link.xlsx").symlink_to("t.xlsx")
    for name in ("t.xlsx", "link.xlsx"):
        with pytest.raises(ResearchAssistantError, match="has been edited"):
            make_table(assistant).save(name)
    assert "mine" in openpyxl.load_workbook("t.xlsx").sheetnames


def test_a_file_that_we_did_not_write_is_kept_beside(assistant, state, caplog):
    Path("r.csv").write_text("the user's")
    Path("r.backup.csv").write_text("an older one")
    for _ in range(2):
        assistant.batch(QUIZ).save("r.csv")
    backups = {path.name: path.read_text() for path in Path().glob("r.backup*")}
    assert backups == {"r.backup.csv": "an older one", "r.backup2.csv": "the user's"}
    assert "r.backup2.csv" in caplog.text and "Two and two?" in Path("r.csv").read_text("utf-8")
    assert not any(path.stat().st_mode & 0o077 for path in state.glob("*/saved/*"))


@pytest.mark.parametrize("name", MAKERS)
def test_saving_needs_no_other_folder_to_be_writable(assistant, home, monkeypatch, name):
    result = MAKERS[name](assistant)
    assistant.close()
    shutil.rmtree(home)
    home.write_text("No folder can be made here.")
    monkeypatch.setenv("XDG_STATE_HOME", str(home))
    assert result.save(name).stat().st_size


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["batch", "q.txt"], "batch.csv"),
        (["compare", "q.txt"], "comparison.html"),
        (["extract", "-c", "n=A number"], "extraction.jsonl"),
        (["report", "Agents"], "answer.md"),
    ],
)
def test_a_command_finds_an_edit_before_any_request(assistant, server, sample, words, name):
    Path("q.txt").write_text("Who?")
    MAKERS[name](assistant).save(name).write_text("edited")
    server.requests.clear()
    options = ["--model", "scripted", "--base-url", server.url, "--offline", "-o", name]
    result = CliRunner().invoke(app, [*words, *options, "--workspace", str(sample)])
    assert "has been edited" in str(result.exception) and not server.requests
