import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from research_assistant.deadline import Deadline
from research_assistant.errors import SettingsError
from research_assistant.events import Notice, Progress
from research_assistant.library import indexing
from research_assistant.tools.search.searcher import Searcher
from research_assistant.workspace import Workspace

NOTES = {
    "notes/one.md": "# Foraging\n\nBees are dancing near the café. Bees like clover.",
    "two.txt": "A rock is a thing. It has been here a while, with no bee on it.",
    "three.txt": "A volcano is a mountain, says GPT-4.",
    "四.md": "大语言模型可以通过思维链进行推理，ReAct也是如此。",
    "five.md": "今天的天气很好。",
    ".env": "volcano",
}


@pytest.fixture
def searcher(folder, home, reports):
    (folder / "notes").mkdir()
    for name, text in NOTES.items():
        (folder / name).write_text(text, encoding="utf-8")
    return Searcher(["library"], Workspace(folder), home, reports.append)


def names(searcher, query, k=10):
    return [source.locator for source in searcher.search(query, k)]


def indexed(reports):
    return [each.detail for each in reports if isinstance(each, Progress) and not each.finished]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("a study of bees", ["notes/one.md", "two.txt"]),
        ("dances", ["notes/one.md"]),
        ("CAFE", ["notes/one.md"]),
        ("模型", ["四.md"]),
        ("什么是思维链的作用？", ["四.md"]),
        ("ｒｅａｃｔ", ["四.md"]),
        ("three", ["three.txt"]),
        ('"volcano -x: (NEAR* AND ^y?', ["three.txt", "notes/one.md"]),
        ("gpt-4", ["three.txt"]),
        ("it has been", ["two.txt"]),
        ("cano", []),
        ('"?\0', []),
    ],
)
def test_words_are_found_and_ranked(searcher, query, expected):
    assert names(searcher, query) == expected


def test_a_long_document_appears_once_with_its_best_passage(searcher, folder):
    filler = "Clover grows in fields. " * 12000
    (folder / "long.txt").write_text(f"{filler}Clover fixes nitrogen. {filler}")
    first, second = searcher.search("clover nitrogen")
    assert (first.kind, first.locator, second.locator) == ("file", "long.txt", "notes/one.md")
    assert "fixes nitrogen" in first.text


def test_only_changed_files_are_read_again(searcher, folder, home, reports):
    assert searcher.search("推理")[0].text == NOTES["四.md"]
    assert reports[-1].finished
    reports.clear()
    (folder / "two.txt").write_text("A volcano erupts.")
    (folder / "three.txt").unlink()
    later = Searcher(["library"], Workspace(folder), home, reports.append)
    assert (names(later, "volcano"), names(later, "rock")) == (["two.txt"], [])
    assert indexed(reports) == ["two.txt"]


def test_a_large_workspace_never_shows_old_text(searcher, folder, monkeypatch):
    monkeypatch.setattr(indexing, "LARGE_WORKSPACE", 0)
    monkeypatch.setattr(indexing, "_REST_PER_FILE_SECONDS", 100)
    searcher.search("volcano")
    (folder / "three.txt").write_text("The volcano sleeps.")
    assert searcher.search("volcano")[0].text == "The volcano sleeps."


def test_a_bad_file_is_listed_once_and_stops_nothing(searcher, folder, reports):
    (folder / "bad.txt").write_bytes(bytes(range(256)) * 8)
    assert names(searcher, "volcano") == ["three.txt"]
    assert "bad.txt" in searcher.find("volcano").gaps[0]
    (notice,) = [report for report in reports if isinstance(report, Notice)]
    assert "bad.txt" in notice.text


def test_searchers_that_share_an_index_each_keep_their_own_view(searcher, folder, home, reports):
    searcher.search("bees")
    reports.clear()
    narrow = Searcher(["library"], Workspace(folder, frozenset({folder / "notes"})), home)
    assert names(narrow, "bees", k=1) == ["two.txt"]
    assert names(searcher, "bees", k=1) == ["notes/one.md"]
    assert indexed(reports) == []


def test_indexing_that_is_stopped_says_so_and_goes_on_later(searcher, folder, home, reports):
    deadline = Deadline()
    stopped = Searcher(
        ["library"], Workspace(folder), home, lambda report: report.done == 2 and deadline.cancel()
    )
    with deadline.apply():
        assert "search again" in stopped.find("volcano").gaps[0]
    assert names(searcher, "volcano") == ["three.txt"]
    assert len(indexed(reports)) == 3


def test_a_damaged_index_is_rebuilt(searcher, home):
    searcher.search("volcano")
    (file,) = (home / "index").iterdir()
    file.write_bytes(b"junk" * 1000)
    assert names(searcher, "volcano") == ["three.txt"]


def test_processes_and_threads_build_one_index_together(searcher, folder, home):
    for number in range(200):
        (folder / f"{number}.txt").write_text("lava")
    code = (
        "import sys, pathlib; from research_assistant.workspace import Workspace;"
        "from research_assistant.tools.search.searcher import Searcher;"
        "root, home = map(pathlib.Path, sys.argv[1:]); print(flush=True);"
        "print(len(Searcher(['library'], Workspace(root), home).search('lava', 999)))"
    )
    command = [sys.executable, "-c", code, folder, home]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as other, ThreadPoolExecutor(3) as pool:
        other.stdout.readline()
        assert list(pool.map(lambda _: len(searcher.search("lava", 999)), range(3))) == [200] * 3
        assert int(other.stdout.read()) == 200


def test_unusable_settings_name_their_fix(folder, home):
    with pytest.raises(SettingsError, match="choose from: library"):
        Searcher(["libary"], Workspace(folder), home)
    with pytest.raises(SettingsError, match="workspace="):
        Searcher(["library"], None, home)
    with pytest.raises(SettingsError, match="1 or more"):
        Searcher(["library"], Workspace(folder), home).search("bees", 0)
