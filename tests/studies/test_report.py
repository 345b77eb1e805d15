"""A cited report."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from research_assistant import ResearchAssistantError
from tests.chat_server import Failure, calls, prompt_of, says
from tests.documents.samples import pdf

OUTLINE = [
    {"heading": "Distance", "question": "What distance do wolves disperse?"},
    {"heading": "Age", "question": "At what age do wolves disperse?"},
    {"heading": "Diet", "question": "What do they eat on the way?"},
]


def write(request):
    """A model that copies figures from the passages, and cites them by its own numbers."""
    prompt = prompt_of(request)
    if "Plan up to" in prompt:
        return says(json.dumps({"sections": OUTLINE}))
    asked = prompt.rpartition("This section's question:")[2]

    def number(words):
        return re.findall(r"\[(\d+)\]", prompt.partition(words)[0])[-1]

    if "distance" in asked:
        return says(
            f"One study has 120 km [{number('120 km')}], another 45 km [{number('45 km')}]."
        )
    if "age" in asked:
        return says(f"They leave at 2 years [{number('2 years')}], or at 77 [{number('2 years')}].")
    return says("The sources do not tell.")


@pytest.fixture
def library(tmp_path, server):
    (root := tmp_path / "library").mkdir()
    (root / "a.pdf").write_bytes(
        pdf("Wolves disperse 120 km.", "Wolves disperse at 2 years of age.")
    )
    (root / "b.md").write_text("Wolves disperse only 45 km.")
    (root / "c.md").write_text("Bread needs yeast.")
    server.otherwise = write
    return root


def test_sections_share_one_numbering_and_what_is_missing_is_said(make, library):
    report = make(workspace=library).report("Wolves disperse")
    assert report.status == "answered" and report.usage.requests == 4
    assert "One study has 120 km [1], another 45 km [2]." in report.text
    assert "They leave at 2 years [3]" in report.text
    assert [(s.locator, s.page) for s in report.sources] == [
        ("a.pdf", 1),
        ("b.md", None),
        ("a.pdf", 2),
    ]
    assert [c.text for c in report.checks if not c.supported and c.kind == "number"] == ["77"]
    assert all(report.text[c.start :].startswith(c.text) for c in report.checks)
    assert "do not tell.\n\n*No sentence of this section" in report.text
    assert "## Not found\n\n- What do they eat" in report.text
    assert report.text.endswith("## Documents not used\n\n- `c.md`")
    assert report.to_bibtex().count("@") <= 2


def test_a_report_beside_a_database_replays(make, library, server, tmp_path):
    with closing(sqlite3.connect(library / "packs.db")) as database:
        database.execute("CREATE TABLE packs (size)")
    live = make(workspace=library, record=tmp_path / "r.jsonl").report("Wolves disperse")
    assert "A database" in prompt_of(server.requests[0])
    replayed = make(workspace=library, replay=tmp_path / "r.jsonl").report("Wolves disperse")
    assert (replayed.text, replayed.status, len(server.requests)) == (live.text, "answered", 4)


def test_it_resumes_by_name_and_pays_only_for_what_failed(make, library, server):
    server.otherwise = lambda r: Failure(400, "No.") if "what age" in prompt_of(r) else write(r)
    first = make(workspace=library).report("Wolves disperse", name="w")
    assert first.status == "error" and "120 km" in first.text and "was not written" in first.text
    server.otherwise, before = write, len(server.requests)
    assert make(workspace=library).report("Wolves disperse", name="w").status == "answered"
    assert len(server.requests) == before + 1
    with pytest.raises(ResearchAssistantError, match="topic"):
        make(workspace=library).report("Bread", name="w")


def test_only_the_named_files_are_seen(make, library, server):
    server.otherwise = lambda r: write(r) if "Plan up to" in prompt_of(r) else says("Nothing.")
    report = make(workspace=library).report("Wolves disperse", "b.md")
    assert not any("120 km" in prompt_of(request) for request in server.requests)
    assert report.status == "error" and "gave nothing" in report.error


def test_max_cost_holds_for_the_whole(make, library, server):
    assistant = make(workspace=library, model="gpt-4o", base_url=server.url, max_cost=1e-9)
    assert assistant.report("Wolves disperse").status == "budget" and len(server.requests) == 1


def test_the_judge_reads_every_cited_sentence(make, library, server):
    server.otherwise = lambda r: says("not found") if "Sentence:" in prompt_of(r) else write(r)
    report = make(workspace=library, judge="self").report("Wolves disperse")
    judged = [check for check in report.checks if check.kind == "statement"]
    assert [check.verdict for check in judged] == ["not_found"] * 2
    assert judged[1].text.startswith("They leave") and judged[1].source.number == 3


def test_an_empty_topic_is_refused(make):
    with pytest.raises(ResearchAssistantError, match="topic"):
        make().report(" ")


def test_the_command(library, server, tmp_path):
    flags = ["--workspace", library, "--model", "m", "--base-url", server.url, "--offline"]
    command = [sys.executable, "-m", "research_assistant", "report", "Wolves disperse", *flags]
    subprocess.run([*command, "-o", "w.md"], check=True, capture_output=True)
    assert "## Distance" in (tmp_path / "w.md").read_text(encoding="utf-8")


def test_a_report_is_written_again_when_its_documents_have_changed(make, library):
    make(workspace=library).report("Wolves disperse", name="r")
    (library / "b.md").rename(library / "d.md")
    report = make(workspace=library).report("Wolves disperse", name="r")
    assert {source.locator for source in report.sources} == {"a.pdf", "d.md"}
    assert "`d.md`" not in report.text


def test_failed_calls_are_told_of_their_section_and_not_of_the_whole_report(make, library, server):
    failing = [calls("tools", "manage_files", action="read", filepath=n) for n in ("x.md", "y.md")]

    def fail_on_age(request):
        asked = prompt_of(request).partition("This section's question:")[2]
        return failing.pop() if failing and "At what age" in asked else write(request)

    server.otherwise = fail_on_age
    report = make(workspace=library).report("Wolves disperse")

    assert [step.failed for step in report.steps] == [True, True]
    noted = [part for part in report.text.split("## ") if "for this section failed" in part]
    assert [part.split()[0] for part in noted] == ["Age"]
    for shown in (report.to_markdown(), report._repr_html_()):
        assert "Every tool call failed" not in shown and "2 tool calls failed" in shown
