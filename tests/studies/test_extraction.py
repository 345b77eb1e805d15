"""A table from documents."""

import json
import re
import subprocess
import sys
from typing import Literal

import openpyxl
import pytest
from pydantic import BaseModel, Field

from research_assistant import ResearchAssistantError
from research_assistant.studies.extraction.columns import make_reply_type, read_columns
from tests.chat_server import Failure, Reply, prompt_of, says
from tests.documents.samples import pdf

N = {"n": (int, "Participants enrolled")}
DESIGN = {"design": "The study design"}


def read(request):
    """A model that copies what the passages say."""
    text = request["messages"][1]["content"]
    cells = {}
    for name, pattern in (("n", r"We enrolled (\d+) adults"), ("design", r"It was a (\w+) study")):
        if f'- "{name}"' in text:
            found = re.search(pattern, text)
            cells[name] = found and {"value": found[1], "quote": found[0], "page": 99}
    return says(json.dumps(cells))


@pytest.fixture
def papers(tmp_path, server):
    (root := tmp_path / "library/papers").mkdir(parents=True)
    (root / "a.pdf").write_bytes(pdf("It was a cohort study.", "We enrolled 120 adults."))
    (root / "b.md").write_text("It was a <b>crossover</b> study. It was a pilot study.")
    (root.parent / "refs.bib").write_text("@article{k, title={T}}")
    server.otherwise = read
    return root


@pytest.fixture
def assistant(make, papers):
    return make(workspace=papers.parent)


def test_rows_cells_and_evidence_and_a_failure_apart_from_not_reported(assistant, papers, server):
    (papers / "c.pdf").write_text("no PDF")
    table = assistant.extract(DESIGN | N)

    frame, evidence = table.to_frame(), table.evidence().set_index(["file", "column"])
    assert list(frame.columns) == ["file", "status", "design", "n"] and frame.n.dtype == "Int64"
    assert list(frame.status) == ["answered", "answered", "error"]
    found = [120, "We enrolled 120 adults", 2, True, "", "supported"]
    assert list(evidence.loc["papers/a.pdf", "n"]) == found
    assert (
        list(evidence.loc["papers/b.md", "n"].dropna()) == ["Not reported."] and len(evidence) == 4
    )
    assert "damaged" in table.errors["papers/c.pdf"] and table.usage.requests == 2
    assert not any("cohort" in p and "pilot" in p for p in map(prompt_of, server.requests))
    html = table._repr_html_()
    assert "not reported" in html and "✗ error" in html and "<b>crossover" not in html


@pytest.mark.parametrize(
    ("cell", "page"),
    [
        ({"value": 210, "quote": "We enrolled 120 adults."}, 2),
        ({"value": 210, "quote": "We enrolled 210 adults."}, None),
        ({"value": 210, "quote": "We enrolled [210] 120 adults"}, 2),
        (120, None),
    ],
)
def test_a_value_is_not_taken_on_the_models_word(assistant, server, tmp_path, cell, page):
    server.otherwise = says(json.dumps({"n": cell}))
    table = assistant.extract(N, "*.pdf")
    assert (table.rows[0].cells["n"].supported, table.rows[0].cells["n"].page) == (False, page)

    book = openpyxl.load_workbook(table.save(tmp_path / "t.xlsx"))
    assert book.sheetnames == ["results", "evidence"] and "<mark" in table._repr_html_()
    assert book["results"]["C2"].fill.fgColor.rgb.endswith("FFE3A8")
    assert book["results"]["D2"].value == "n"


def test_a_new_column_or_document_costs_only_its_own_work(assistant, papers, server):
    def cost(columns):
        before = len(server.requests)
        return assistant.extract(columns, name="t"), list(map(prompt_of, server.requests[before:]))

    server.script(Failure(400, "No."))
    assert [len(cost(N)[1]) for _ in range(3)] == [2, 1, 0]
    table, prompts = cost(DESIGN | N)
    assert len(prompts) == 2 and not any("Participants" in prompt for prompt in prompts)
    assert list(table.to_frame().loc[0]) == ["papers/a.pdf", "answered", "cohort", 120]
    (papers / "b.md").write_text("We enrolled 7 adults.")
    (papers / "c.md").write_text("We enrolled 8 adults.")
    table, prompts = cost(N | DESIGN)
    assert len(prompts) == 2 and list(table.to_frame().n) == [120, 7, 8]


def test_a_long_document_is_read_in_parts_in_a_small_context(make, papers, server):
    filler = "Lichens grow slowly on northern granite, far from any road. " * 20
    pages = [filler] * 60
    pages[17], pages[44] = "Participants: We enrolled 64 adults.", "Design: It was a panel study."
    (papers / "long.pdf").write_bytes(pdf(*pages))
    table = make(workspace=papers, context_tokens=2048).extract(DESIGN | N, "long.pdf")
    assert table.evidence()[["value", "page"]].values.tolist() == [["panel", 45], [64, 18]]
    assert max(len(prompt_of(request)) for request in server.requests) < 2048 * 3


def test_a_model_gives_the_columns_a_bad_value_goes_back_and_it_replays(make, papers, server):
    class Trial(BaseModel):
        n: int = Field(gt=0, description="Participants enrolled")
        verdict: Literal["include", "exclude"]

    cell = {"value": "Include", "quote": "a cohort study"}
    server.script(*(says(json.dumps({"n": n, "verdict": cell})) for n in (-1, "not reported")))
    tape = papers.parent / "r.jsonl"
    frame = make(workspace=papers, record=tape).extract(Trial, "a.pdf").to_frame()
    assert "greater than 0" in prompt_of(server.requests[1])
    assert frame.n.isna().all() and frame.n.dtype == "Int64" and frame.verdict[0] == "include"
    assert make(workspace=papers, replay=tape).extract(Trial, "a.pdf").to_frame().equals(frame)


def test_a_column_that_was_added_later_replays_as_it_was_recorded(make, papers):
    def frames(**tape):
        assistant = make(workspace=papers, **tape)
        return [assistant.extract(c, "a.pdf", name="t").to_frame() for c in (DESIGN, DESIGN | N)]

    tape = papers.parent / "r.jsonl"
    for live, replayed in zip(frames(record=tape), frames(replay=tape), strict=True):
        assert live.equals(replayed) and list(live.status) == ["answered"]


@pytest.mark.parametrize(
    ("columns", "files", "cause"),
    [
        ({}, None, "`columns` must"),
        ({"file": "x"}, None, "cannot be called"),
        ({"n": int}, None, "needs a description"),
        ({"n": ("int", "x")}, None, "In the column `n`"),
        (N, "*.docx", "names no document"),
        (N, "../secret", "names no document"),
    ],
)
def test_mistakes_are_refused_before_any_request(assistant, server, columns, files, cause):
    with pytest.raises(ResearchAssistantError, match=cause):
        assistant.extract(columns, files)
    assert not server.requests


def test_after_a_kill_the_command_repeats_only_what_was_in_flight(server, folder, home):
    for number in range(200):
        (folder / f"{number}.md").write_text(f"We enrolled {number + 100} adults.")
    server.otherwise = lambda r: Reply({}, delay=600) if len(server.requests) > 120 else read(r)
    command = [sys.executable, "-m", "research_assistant", "extract", "-c", "n:int=Enrolled"]
    command += ["--name", "t", "--concurrency", "4", "--workspace", folder, "--home", home]
    command += ["--model", "scripted", "--base-url", server.url, "--offline", "--json"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as first:
        server.wait_for_requests(121)
        first.kill()
    server.otherwise = read
    rows = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["rows"]
    assert sorted(row["n"] for row in rows) == list(range(100, 300))
    assert len(server.requests) <= 204


@pytest.mark.parametrize(("given", "value"), [("%", "%"), ("++", "++"), ("N/A", None), ("", None)])
def test_a_symbol_is_a_value(given, value):
    reply = make_reply_type(read_columns({"unit": "The unit"}))
    assert reply.read(json.dumps({"unit": given}))["unit"]["value"] == value
