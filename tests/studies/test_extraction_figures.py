"""The embedded model is asked for one number at a time, and code finds the quotation."""

import json
import re
from dataclasses import replace

import pytest

from research_assistant.runtime.arm import Arm
from research_assistant.studies.extraction.row import _Reading
from tests.chat_server import prompt_of, says

COLUMNS = {
    "events": (int, "Participants who died in the zinc group"),
    "n": (int, "Participants in the zinc group"),
    "control_events": (int, "Participants who died in the placebo group"),
    "control_n": (int, "Participants in the placebo group"),
}
FILLER = "Lichens on granite grow slowly in the shade. " * 200
TABLE = f"""We randomised 131 adults, of whom 66 were assigned to zinc and 65 to placebo.

{FILLER}

Table 2. Outcomes at one year

| Outcome | Zinc (n = 61) | Placebo (n = 59) |
| --- | --- | --- |
| Nausea | 7 (11.5) | 4 (6.8) |
| Mortality | 12 (19.7) | 25 (42.4) |
"""


@pytest.fixture
def extract(make, server, folder, monkeypatch):
    usual = Arm.model.fget
    monkeypatch.setattr(Arm, "model", property(lambda arm: replace(usual(arm), embedded=True)))

    def run(paper, choices=None, columns=COLUMNS, rows=None):
        """The model takes the first option, or what `choices` has for a word of the question."""

        def reply(request):
            asked = prompt_of(request).rpartition("Question: ")
            if not asked[1]:
                return says(json.dumps({"rows": [{"outcome": {"value": "Mortality"}}]}))
            first = re.search(r'"(.*?)"', request["grammar"])[1]
            return says(next((c for word, c in (choices or {}).items() if word in asked[2]), first))

        server.otherwise = reply
        (folder / "paper.md").write_text(paper, encoding="utf-8")
        table = make().extract(columns, "paper.md", rows=rows)
        assert not table.errors
        return table.rows[0].cells

    return run


def list_values(cells):
    return [cells[name].value for name in COLUMNS]


def list_states(cells):
    return {cells[name].state for name in COLUMNS}


def test_counts_and_their_tables_sizes_are_supported_by_the_papers_own_words(extract):
    cells = extract(TABLE)
    assert (list_values(cells), list_states(cells)) == ([12, 61, 25, 59], {"supported"})
    assert cells["events"].quote == "| Mortality | 12 (19.7) | 25 (42.4) |"
    assert "Zinc (n = 61)" in cells["n"].quote


@pytest.mark.parametrize(
    ("table", "values"),
    [
        ("|  | Placebo | Zinc |\n| Deaths | 25/59 | 12/61 |", [12, 61, 25, 59]),
        ("|  | Zinc | Placebo |\n| Patients | 61 | 59 |\n| Died | 12 | 25 |", [12, 61, 25, 59]),
        ("|  | Zinc (n = 50) | Placebo (n = 200) |\n| Died, % | 12 | 25 |", [6, 50, 50, 200]),
        ("|  | Zinc (n = 61) | No zinc (n = 59) |\n| Died | 12 | 25 |", [12, 61, 25, 59]),
        (
            "|  | Zinc | Zinc | Placebo | Placebo |\n|  | N | Mean | N | Mean |\n"
            "| Died | 2,000 | 0.012 | 1,600 | 0.025 |",
            [24, 2000, 40, 1600],
        ),
    ],
)
def test_the_usual_layouts_of_a_table(extract, table, values):
    assert list_values(extract(table)) == values


def test_the_other_arms_figure_in_a_sentence_is_not_supported(extract):
    paper = "In all, 12 of 61 patients on zinc and 25 of 59 patients on placebo died."
    assert list_states(extract(paper)) == {"supported"}
    swapped = extract(f"{paper} ", {"died in the zinc": "25", "died in the placebo": "12"})
    assert "supported" not in list_states(swapped)


def test_the_whole_trials_size_is_not_taken_for_an_arms(extract):
    paper = "We randomised 402 adults at 9 centres to zinc or placebo."
    cells = extract(paper, {"died": "not given"})
    assert list_values(cells) == [None] * 4
    assert "Not found in what was read" in cells["events"].note


def test_a_count_in_words_and_none(extract):
    paper = "None of the 40 adults given zinc died, and three of the 38 given placebo died."
    cells = extract(paper, {"died in the zinc": "0", "died in the placebo": "3"})
    assert list_values(cells) == [0, 40, 3, 38] and "flagged" not in list_states(cells)


def test_a_count_from_a_percentage_says_so(extract):
    cells = extract(
        "We assigned 200 adults to zinc and 150 to placebo. "
        "Mortality was 6% with zinc and 10% with placebo."
    )
    assert list_values(cells) == [12, 200, 15, 150]
    assert "6% of 200" in cells["events"].note and cells["events"].state == "not checked"


def test_rows_are_named_before_their_figures_are_looked_for(extract):
    columns = {"outcome": "The outcome", "events": (int, "Participants with it in the zinc group")}
    cells = extract(TABLE, columns=columns | {"n": COLUMNS["n"]}, rows="each outcome")
    assert [cell.value for cell in cells.values()] == ["Mortality", 12, 61]


def test_a_number_of_the_whole_paper_that_no_snippet_has_is_read_from_its_passages(
    make, server, folder, extract
):
    (folder / "paper.md").write_text("# Lichens\n\nOslo, 2019. We counted 12 lichens.")
    reply = '{"year": {"quote": "Oslo, 2019", "value": 2019}}'
    server.otherwise = lambda r: says("not given" if "Question: " in prompt_of(r) else reply)
    table = make().extract({"year": (int, "Year of publication")}, "paper.md")
    assert table.rows[0].cells["year"].value == 2019


def test_a_recording_that_asked_for_all_the_fields_at_once_replays(
    extract, make, server, folder, tmp_path, monkeypatch
):
    (folder / "paper.md").write_text("We enrolled 64 adults.")
    server.otherwise = lambda _: says('{"n": {"quote": "We enrolled 64 adults", "value": 64}}')
    columns, path = {"n": (int, "Adults enrolled")}, tmp_path / "r.jsonl"
    with monkeypatch.context() as patch:
        patch.setattr(_Reading, "_select_numbers", lambda *_: [])
        make(record=path).extract(columns, "paper.md", name="a")
    assert make(replay=path).extract(columns, "paper.md", name="b").rows[0].cells["n"].value == 64
