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

    def run(paper, replies, columns=COLUMNS, rows=None, **settings):
        answers = dict(zip([text for _, text in COLUMNS.values()], replies, strict=False))

        def reply(request):
            asked = prompt_of(request).rpartition("Question: ")[2]
            if named := next((said for text, said in answers.items() if text in asked), None):
                return says(named)
            return says(json.dumps({"rows": [{"outcome": {"quote": None, "value": "Mortality"}}]}))

        server.otherwise = reply
        (folder / "paper.md").write_text(paper, encoding="utf-8")
        return make(**settings).extract(columns, "paper.md", rows=rows).rows[0].cells

    return run


def list_values(cells):
    return [(cells[name].value, cells[name].state) for name in COLUMNS]


def test_counts_and_their_tables_sizes_are_supported_by_the_papers_own_words(extract, server):
    cells = extract(TABLE, ["12", "61", "25", "59"])
    assert list_values(cells) == [(n, "supported") for n in (12, 61, 25, 59)]
    assert cells["events"].quote == "| Mortality | 12 (19.7) | 25 (42.4) |"
    assert "Zinc (n = 61)" in cells["n"].quote
    assert len(server.requests) == 2 and "Lichens" not in "".join(map(prompt_of, server.requests))


@pytest.mark.parametrize("replies", [["25", "59", "12", "61"], ["7", "131", "4", "65"]])
def test_another_arms_or_outcomes_figure_and_the_whole_trials_size_are_not_supported(
    extract, replies
):
    assert "supported" not in [state for _, state in list_values(extract(TABLE, replies))]


def test_a_count_in_words_and_none(extract):
    paper = "None of the 40 adults given zinc died. Three of the 38 given placebo died."
    values = list_values(extract(paper, ["0", "40", "3", "38"]))
    assert [value for value, _ in values] == [0, 40, 3, 38]
    assert "flagged" not in [state for _, state in values]


def test_a_percentage_is_never_taken_for_a_count(extract):
    paper = "We assigned 200 adults to zinc and 50 to placebo. Mortality was 6% with zinc and 10% with placebo."  # noqa: E501
    cells = extract(paper, ["6%", "200", "10%", "50"])
    assert [cell.value for cell in map(cells.get, COLUMNS)] == [12, 200, 5, 50]
    assert "6% of 200" in cells["events"].note and cells["events"].state == "not checked"


def test_what_is_not_found_is_not_called_absent(extract):
    cells = extract(TABLE, ["not given", "61", "not given", "59"])
    assert cells["events"].value is None and "Not found in what was read" in cells["events"].note


def test_rows_are_named_before_their_figures_are_asked_for(extract, server):
    columns = {"outcome": "The outcome", **COLUMNS}
    cells = extract(TABLE, ["12", "61", "25", "59"], columns, rows="each outcome")
    assert [cell.value for cell in cells.values()] == ["Mortality", 12, 61, 25, 59]
    assert re.search(r"zinc group; outcome: Mortality", prompt_of(server.requests[1]))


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
