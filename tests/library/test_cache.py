"""Each file is parsed once, whoever reads it."""

import json
import subprocess
import sys

import pytest

from research_assistant.events import Progress
from research_assistant.library import cache, indexing, parallel_parsing
from research_assistant.testing import tool_call
from tests.documents.samples import pdf, workbook

PAPERS = {f"{name}.pdf": pdf(f"Otters of {name}.") for name in "abcde"}


@pytest.fixture
def parsed(monkeypatch):
    """The names of the files that this process has parsed."""
    names, read = [], cache.read_bytes

    def counted(data, name, **origin):
        names.append(name)
        return read(data, name, **origin)

    monkeypatch.setattr(cache, "read_bytes", counted)
    return names


def read(assistant, name, **arguments):
    return assistant.tools["manage_files"].invoke({"action": "read", "filepath": name, **arguments})


def test_index_tools_batches_and_copies_share_one_parse(open_library, parsed):
    def reply(messages):
        call = tool_call("manage_files", action="read", filepath="a.pdf")
        return "Done." if messages[-1].type == "tool" else call

    first = open_library(PAPERS)
    first.search("otters")
    second = open_library({"copy.pdf": PAPERS["a.pdf"]}, [reply] * 12)

    assert "Otters of a." in read(second, "a.pdf") and "Otters of a." in read(second, "copy.pdf")
    assert "Otters of b." in second.tools["fetch_web_page"].invoke("b.pdf")
    assert all(answer.sources for answer in second.batch([f"Question {n}?" for n in range(6)]))
    assert sorted(parsed) == sorted(PAPERS)


def test_a_table_keeps_its_rows_in_the_cache(open_library, parsed):
    book = {"a.xlsx": workbook(Big=[["id", "town"], *([n, f"town{n}"] for n in range(2000))])}
    first, second = (read(open_library(book), "a.xlsx", query="town1500") for _ in range(2))
    assert first == second and "1500,town1500" in second and parsed == ["a.xlsx"]


def test_a_damaged_or_outdated_copy_is_not_used(open_library, parsed, home, monkeypatch):
    open_library(PAPERS).search("otters")
    for file in (home / "parsed").iterdir():
        file.write_text('{"pages": [')
    assert "Otters of a." in read(open_library(), "a.pdf")
    parsed.clear()
    had_ocr = cache.has_ocr()
    monkeypatch.setattr(cache, "has_ocr", lambda: not had_ocr)
    assert len(open_library().search("otters")) == len(parsed) == 5


def test_the_cache_is_bounded(open_library, home, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 400)
    assert len(open_library(PAPERS).search("otters")) == 5
    assert 0 < sum(file.stat().st_size for file in (home / "parsed").iterdir()) <= 400


def test_index_parses_in_other_processes(open_library, parsed, reports, monkeypatch):
    monkeypatch.setattr(indexing, "count_workers", lambda: 2)
    assistant = open_library(PAPERS | {"bad.pdf": b"%PDF-1.4 junk"})
    assistant.index()

    assert parsed == [] and len(assistant.search("otters")) == 5
    assert "damaged" in assistant.library().set_index("file").problem["bad.pdf"]
    last = [report for report in reports if isinstance(report, Progress)][-1]
    assert (last.done, last.total, last.finished) == (6, 6, True)


def test_a_file_that_crashes_its_reader_costs_only_itself(open_library, monkeypatch):
    crash = (
        "import os; from research_assistant.library import cache; load = cache.load; "
        "cache.load = lambda path: os._exit(1) if path.stem == 'b' else load(path); serve("
    )
    monkeypatch.setattr(
        parallel_parsing, "_START", parallel_parsing._START.replace("serve(", crash)
    )
    monkeypatch.setattr(indexing, "count_workers", lambda: 2)
    problems = open_library(PAPERS).library().problem

    assert ["crashed" in problem for problem in problems] == [False, True, False, False, False]

    later = open_library()
    later.index()
    assert not any(later.library().problem)


def test_the_command_indexes_with_no_model(open_library, folder, home):
    open_library(PAPERS)
    command = [sys.executable, "-m", "research_assistant", "index", "--json"]
    flags = ["--workspace", folder, "--home", home]
    printed = subprocess.run([*command, *flags], capture_output=True, check=True).stdout

    assert [(row["file"], row["pages"]) for row in json.loads(printed)] == [(n, 1) for n in PAPERS]
