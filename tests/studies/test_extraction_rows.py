"""Several rows a paper, and a person's corrections."""

import csv
import json

import openpyxl
import pytest

from research_assistant import ResearchAssistantError, load
from research_assistant.evidence.mentions import read_passage
from research_assistant.results import Source
from research_assistant.studies.extraction.labels import list_labels
from research_assistant.studies.extraction.naming import name_studies
from tests.chat_server import Failure, prompt_of, says

DEATH, STROKE = "Death occurred in 5 of 100 patients.", "Stroke occurred in 9 of 100 patients."
COLUMNS = {"outcome": "The outcome", "events": (int, "Patients with the outcome")}


def reply(*rows):
    cells = [
        {"outcome": {"value": name, "quote": quote}, "events": {"value": n, "quote": quote}}
        | {"unit": None}
        for name, n, quote in rows
    ]
    return says(json.dumps({"rows": cells}))


@pytest.fixture
def paper(tmp_path, server):
    (root := tmp_path / "papers").mkdir()
    (root / "kim.md").write_text(f"{DEATH} {STROKE}")
    server.otherwise = reply(("Death", 5, DEATH), ("Stroke", 9, STROKE))
    return root / "kim.md"


@pytest.fixture
def run(make, paper):
    assistant = make(workspace=paper.parent)
    return lambda more={}: assistant.extract(COLUMNS | more, rows="each outcome", name="t")


def test_each_row_has_its_evidence_and_is_loaded_and_resumed(run, make, paper, server):
    table = run()
    paper.with_name("lee.md").write_text(DEATH)
    server.script(Failure(400, "No."))
    assert not run().finished
    paper.rename(paper.with_name("moved.md"))
    resumed = make(workspace=paper.parent).resume("t")
    for each, file in [
        (table, "kim.md"),
        (resumed, "moved.md"),
        (load("t", table.home), "moved.md"),
    ]:
        frame = each.to_frame()[["study", "row", "outcome", "events"]][:2]
        assert frame.values.tolist() == [[file, 0, "Death", 5], [file, 1, "Stroke", 9]]
        assert set(each.evidence().state[:4]) == {"supported"}
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    "text",
    [
        f"{DEATH} {STROKE}",
        "| Outcome | Patients |\n|---|---|\n| Death | 5 |\n| Stroke | 9 |",
    ],
)
@pytest.mark.parametrize(
    ("rows", "supported"),
    [
        ({"Death": 5, "Stroke": 9}, [True, True]),
        ({"Death": 9, "Stroke": 5}, [False, False]),
        ({"Death": 5, "Stroke": 5}, [True, False]),
        ({"Death": 9}, [False]),
    ],
)
def test_a_figure_supports_only_its_own_row(run, paper, server, text, rows, supported):
    paper.write_text(text)
    server.otherwise = reply(*((name, n, text) for name, n in rows.items()))
    assert [row.cells["events"].state == "supported" for row in run().rows] == supported


@pytest.mark.parametrize(("figure", "is_own"), [(5, 1), (100, 1), (12, 0), (98, 0)])
def test_the_arms_of_one_sentence_are_told_apart(figure, is_own):
    text = "Death occurred in 5 of 100 patients given aspirin and in 12 of 98 given placebo."
    (label,) = list_labels([{"arm": "Aspirin"}, {"arm": "Placebo"}], 0, "each arm")
    assert (label.check(read_passage(text), text.index(str(figure))) is None) == is_own


def test_a_count_from_a_percentage_is_derived(run, paper, server):
    paper.write_text(text := "Death occurred in 25% of 200 patients.")
    server.otherwise = reply(("Death", 50, text))
    assert "Derived" in run().rows[0].cells["events"].note


def test_no_rows_still_show_and_a_cut_off_reply_gives_none(run, server):
    server.otherwise = reply()
    assert set(run().evidence().note) == {"Not reported."}
    whole = json.dumps({"rows": [{"outcome": "Death", "events": 5, "unit": None}]})
    server.otherwise = says(whole[:-2], "length")
    assert [(row.status, row.cells) for row in run({"unit": "Unit"}).rows] == [("cut_off", {})]
    server.script(says(whole[:-2], "length"), reply(("Death", 5, DEATH)))
    assert "may lack rows" in run({"unit": "A unit"}).rows[0].unread


def test_parts_add_rows_without_repeating_them(make, paper, server):
    filler = "Lichens grow slowly on northern granite, far from any road.\n\n" * 100
    paper.write_text(f"{DEATH}\n\n{filler}{DEATH} {STROKE}")
    rows = [("Death", 5, DEATH), ("Stroke", 9, STROKE)]
    server.otherwise = lambda asked: reply(*(r for r in rows if r[2] in prompt_of(asked)))
    table = make(workspace=paper.parent, context_tokens=2048).extract(COLUMNS, rows="each outcome")
    assert list(table.to_frame().events) == [5, 9] and len(server.requests) > 1


def test_a_correction_follows_its_row_and_its_file(run, paper, server):
    table = run()
    table.correct("kim.md", "events", "6", note="Table II")
    assert list(table.to_frame().events) == [6, 9] and "Table II" in table._repr_html_()
    assert table.evidence().model_value[1] == 5
    paper.rename(paper.with_name("moved.md"))
    server.otherwise = reply(("Stroke", 9, STROKE), ("death", 5, DEATH))
    assert list(run({"unit": "Unit"}).to_frame().events) == [9, 6]
    assert list(load("t", table.home).corrections().outcome) == ["applied"]

    server.otherwise = reply(("Stroke", 9, STROKE), ("Death", 4, DEATH))
    cell = run({"unit": "A unit"}).rows[1].cells["events"]
    assert (cell.value, cell.state) == (6, "not checked") and "changed" in cell.note
    server.otherwise = reply(("Stroke", 9, STROKE))
    table = run({"unit": "The unit"})
    assert list(table.to_frame().events) == [9] and "gone" in table.corrections().outcome[0]


def test_doubtful_cells_are_asked_again_alone(run, make, paper, server):
    server.otherwise = reply(("Death", 5, DEATH), ("Stroke", 5, DEATH))
    assert run().rows[1].cells["events"].state == "flagged"
    server.otherwise = says(json.dumps({"events": {"value": 9, "quote": STROKE}}))
    table = make(workspace=paper.parent, model="better", base_url=server.url).ask_again("t")
    assert '{"outcome": "Stroke"}' in prompt_of(server.requests[-1])
    for each in (table, run(), load("t", table.home)):
        assert list(each.to_frame().events) == [5, 9] and "better" in each.evidence().note[3]
    assert len(server.requests) == table.usage.requests == 2


def test_a_wrong_correction_is_refused(run):
    table = run()
    for args, row in [
        (("lee.md", "events", 1), 0),
        (("kim.md", "n", 1), 0),
        (("kim.md", "events", "many"), 0),
        (("kim.md", "events", 1), -1),
    ]:
        with pytest.raises(ResearchAssistantError):
            table.correct(*args, row=row)
    assert table.corrections().empty


def test_typed_values_are_applied_but_undo_no_later_correction(run, tmp_path):
    table = run()
    book = openpyxl.load_workbook(path := table.save(tmp_path / "t.xlsx"))
    assert table.apply_edits(path).empty and table.apply_edits(table.save(tmp_path / "t.csv")).empty
    book["results"]["D2"], book["results"]["D3"], book["evidence"]["C2"] = 7, 8, "Any death"
    book.save(path)
    table.correct("kim.md", "events", 10, row=1)
    assert sorted(table.apply_edits(path).outcome) == ["applied"] * 2 + [
        "not applied: marked since"
    ]
    assert table.to_frame()[["outcome", "events"]].values.tolist() == [
        ["Any death", 7],
        ["Stroke", 10],
    ]
    book["results"]["D2"] = "many"
    book.save(path)
    with pytest.raises(ResearchAssistantError, match="row 2"):
        table.apply_edits(path)
    with table.save(tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        assert "The model gave 5" in next(csv.DictReader(file))["corrections"]


def test_studies_are_told_apart_and_a_supplement_is_its_papers():
    def paper(title="", *authors, doi=""):
        return Source(
            kind="file", locator="", text="", title=title, authors=authors, year=2021, doi=doi
        )

    papers = {
        "b.pdf": paper("Wolves of the north", "Kim, A.", doi="10.1/b"),
        "a.pdf": paper("Bears of the south", "Ada Kim"),
        "b_supplement.docx": paper(),
        "mmc1.pdf": paper("Supplement to: Bears of the south"),
        "c.pdf": paper("Vitamin D supplementation", "Jan van Dijk"),
        "notes.md": paper(),
    }
    named = name_studies(papers)
    expected = ["Kim 2021b", "Kim 2021a", "Kim 2021b", "Kim 2021a", "van Dijk 2021", "notes.md"]
    assert [named[file][0] for file in papers] == expected
    assert named["b_supplement.docx"][1] == "10.1/b"
