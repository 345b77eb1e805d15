import json
import shutil
from pathlib import Path

import pytest

from research_assistant import ResearchAssistantError, load

START = ("screen", "exports/*", "--include", "Wolves", "--exclude", "Protocol", "--name", "wolves")


@pytest.fixture(autouse=True)
def exports(tmp_path):
    return shutil.copytree(Path(__file__).parents[2] / "data" / "exports", tmp_path / "exports")


def test_records_are_read_merged_and_saved(run):
    result = run("records", "exports/*", "-o", "merged.ris", "--json")
    assert len(json.loads(result.stdout)["rows"]) == 7
    assert Path("merged.ris").read_text(encoding="utf-8").count("TY  - ") == 6


def test_keys_include_exclude_undo_and_quit(run, server):
    assert run(*START, input="i\n?\ni\nu\ne\n1\ne\n9\n不是试验\nq\n").exit_code == 0
    counts = load("wolves").prisma()
    assert (counts.included, counts.excluded_by_reason) == (1, {"Protocol": 1, "不是试验": 1})
    run("screen", "--name", "wolves", input="i\n")  # The input ends.
    result = run("screen", "--name", "wolves", "-o", "out.xlsx", "--prisma", "flow.svg", "--json")
    assert json.loads(result.stdout)["prisma"]["included"] == 2
    assert Path("out.xlsx").exists()
    assert Path("flow.svg").exists()
    assert not server.requests


def test_a_later_export_keeps_the_criteria(run):
    run("screen", "exports/first.ris", *START[2:], input="i\n")
    run("screen", "exports/second.csv", "--name", "wolves")
    counts = load("wolves").prisma()
    assert (counts.identified, counts.included, counts.under_earlier_criteria) == (7, 1, 0)


def test_a_doubtful_pair_is_decided_with_a_key(run, exports):
    row = 'Soil acidity under old orchards,"Placeholder, F.",2017,10.5555/made-up.9'
    (exports / "third.csv").write_text(f"Title,Authors,Year,DOI\n{row}\n")
    run(*START, "--pairs", input="s\n")
    assert load("wolves").prisma().duplicates == 2


def test_records_cannot_control_the_terminal(run):
    record = {"id": "\x1b[2J", "title": "Wolves [bold]here", "abstract": "\x1b]0;x\x07 text"}
    Path("odd.json").write_text(json.dumps([record | {"type": "article-journal"}]))
    output = run("screen", "odd.json", *START[2:], input="e\n\x1b[2J\n").output
    assert "[bold]here" in output
    assert "\x1b" not in output


def test_criteria_without_exports_are_refused(run):
    with pytest.raises(ResearchAssistantError, match="Name the exports"):
        run("screen", "--include", "Wolves")
