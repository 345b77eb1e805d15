"""A cell is supported, flagged or not checked, wherever it is shown."""

import csv

import pytest
from openpyxl import load_workbook

from research_assistant.results import Usage
from research_assistant.studies.extraction.cell import Cell
from research_assistant.studies.extraction.columns import read_columns
from research_assistant.studies.extraction.table import Extraction, Row

QUOTED = {"quote": "Three died.", "found": True}
CELLS = {
    "deaths": Cell(value="three", supported=True, **QUOTED),
    "trend": Cell(value="rose", supported=False, reason="the quotation denies it", **QUOTED),
    "blind": Cell(value="yes", reason="it is the model's judgement", **QUOTED),
    "dose": Cell(value=None),
}


@pytest.fixture
def table(tmp_path):
    row = Row(file="a.md", status="answered", error=None, cells=CELLS, answers=())
    columns = tuple(read_columns({name: name for name in CELLS}))
    return Extraction(
        name="t", columns=columns, rows=(row,), home=tmp_path, workspace=tmp_path, usage=Usage()
    )


def test_the_evidence_has_each_state_with_its_reason(table):
    assert table.evidence()[["state", "note"]].values.tolist() == [
        ["supported", ""],
        ["flagged", "The quotation denies it."],
        ["not checked", "Not checked: it is the model's judgement."],
        [None, "Not reported."],
    ]
    assert repr(table) == "<Extraction 't': 1 answered, 1 flagged cells, 1 not checked>"


def test_saved_tables_keep_the_states_apart(table, tmp_path):
    (row,) = csv.DictReader(table.save(tmp_path / "t.csv").read_text("utf-8-sig").splitlines())
    assert (row["unsupported"], row["not_checked"]) == ("trend", "blind")
    sheet = load_workbook(table.save(tmp_path / "t.xlsx"))["results"]
    deaths, trend, blind, dose = (cell.fill.fgColor.rgb for cell in sheet[2][2:6])
    assert len({deaths, trend, blind}) == 3 and dose == deaths
