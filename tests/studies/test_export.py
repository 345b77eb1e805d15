import csv
import json
from contextlib import closing
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from research_assistant.documents import read_tables
from research_assistant.errors import ResearchAssistantError
from research_assistant.results import Answer, Source, Usage
from research_assistant.store.database import Store
from research_assistant.store.private import list_private_files
from research_assistant.studies.batch import Batch
from research_assistant.studies.export import save_rows
from research_assistant.studies.questions.reader import find_question_file, read_questions
from research_assistant.studies.rows import merge_row
from research_assistant.studies.writing import write_atomically

FORMATS = ["out.xlsx", "out.csv", "out.jsonl"]


def batch_of(given, home):
    questions = read_questions(given)
    source = Source(number=1, kind="file", locator="a.pdf", page=3, text="")
    usage = Usage(input_tokens=5, output_tokens=2)
    answers = tuple(
        Answer(question=q.text, text="北京", status="answered", sources=(source,), usage=usage)
        for q in questions
    )
    return Batch(
        name="b", questions=questions, answers=answers, home=home, source=find_question_file(given)
    )


def test_a_batch_is_a_sequence_of_answers(home):
    batch = batch_of(["a", "b", "c"], home)
    assert batch == list(batch.answers)
    assert batch[-1].question == "c"
    assert batch[1:] == batch.answers[1:]
    assert list(batch[1:].to_frame().question) == ["b", "c"]
    assert repr(batch) == "<Batch 'b': 3 answered>"


def test_the_users_columns_come_first_and_none_is_overwritten(home):
    row = batch_of([{"question": "a", "answer": "mine"}], home).to_frame().iloc[0]
    assert list(row.items())[:3] == [
        ("question", "a"),
        ("answer_original", "mine"),
        ("answer", "北京"),
    ]
    assert (row.sources, row.tokens, row.cost) == ("[1] a.pdf, p. 3", 7, None)
    assert list(merge_row({"a": 1, "a_original": 2}, {"a": 3}).values()) == [1, 2, 3]


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    "given",
    [
        ["=1+1", "'=2", "NA", "一, 二;\n三？", "_x0041_"],
        [{"id": "007", "question": "a", "answer": "3.50"}, {"question": "b", "answer": ["x", "y"]}],
    ],
)
def test_saved_results_read_back_as_the_same_questions(home, name, given):
    def essence(questions):
        return [(q.id, q.text, q.expected, list(q.columns)) for q in questions]

    batch = batch_of(given, home)
    assert essence(read_questions(batch.save(f"new/{name}"))) == essence(batch.questions)


def test_saved_results_with_expected_answers_are_marked_private(home):
    path = batch_of([{"question": "a", "expected": 1}], home).save("out.csv")
    with closing(Store(home)) as store:
        assert path.resolve() in list_private_files(store)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("q.csv", "question file"),
        ("link.csv", "question file"),
        (".", "folder"),
        ("a/b.doc", "xlsx"),
    ],
)
def test_a_bad_destination_is_refused_and_nothing_changes(home, name, cause):
    Path("q.csv").write_text("Who?")
    Path("link.csv").symlink_to("q.csv")
    with pytest.raises(ResearchAssistantError, match=cause):
        batch_of("q.csv", home).save(name)
    assert Path("q.csv").read_text() == "Who?"
    assert not Path("a").exists()


def test_a_failed_write_says_what_to_do_and_leaves_no_draft(folder):
    (folder / "out.csv").mkdir()
    with pytest.raises(ResearchAssistantError, match="Close it"):
        write_atomically(folder / "out.csv", b"x")
    assert [path.name for path in folder.iterdir()] == ["out.csv"]


def test_no_cell_of_a_workbook_is_a_formula():
    rows = [{"=A1": "=1+1", "b": "#N/A", "c": -2}]
    save_rows(rows, Path("out.xlsx"), {"more": rows})
    for name in ("results", "more"):
        cells = [
            (c.value, c.data_type) for r in openpyxl.load_workbook("out.xlsx")[name] for c in r
        ]
        assert [cells[0], *cells[3:]] == [("=A1", "s"), ("=1+1", "s"), ("#N/A", "s"), (-2, "n")]


def test_no_cell_of_a_csv_is_a_formula():
    values = ["=1", " @a", "-1+2", "-3.5", -2, "中文"]
    save_rows([{"+h": value} for value in values], Path("out.csv"))
    text = Path("out.csv").read_text(encoding="utf-8")
    assert text.startswith("\ufeff")
    found = [row[0] for row in csv.reader(text[1:].splitlines())]
    assert found == ["'+h", "'=1", "' @a", "'-1+2", "-3.5", "-2", "中文"]


@pytest.mark.parametrize("name", FORMATS)
def test_awkward_values_are_kept(name):
    when = pd.Timestamp("2024-01-02 03:04", tz="UTC")
    values = ["a\ud800", np.nan, pd.NaT, pd.NA, when, 10**20 + 1, np.float32(0.1), np.inf, "\x1b"]
    save_rows([dict(enumerate(values))], Path(name))
    wanted = ["a\\ud800", "", "", "", when.isoformat(), str(10**20 + 1), "0.1", "inf"]
    if name.endswith(".jsonl"):
        row = json.loads(Path(name).read_bytes(), parse_constant=pytest.fail)
        assert ["" if v is None else str(v) for v in row.values()] == [*wanted, "\x1b"]
    else:
        assert list(read_tables(Path(name))[0].rows[1]) == [*wanted, "\\x1b"]


@pytest.mark.parametrize("unit", ["ab=", "😀", "_x0041_"])
def test_text_too_long_for_a_cell_goes_on_beside_it(unit):
    save_rows([{"answer": unit * 20_000, "n": 1}], Path("out.xlsx"))
    header, row = read_tables(Path("out.xlsx"))[0].rows
    assert header[:2] == ("answer", "answer (part 2)")
    assert "".join(row[:-1]) == unit * 20_000
    assert max(len(cell.encode("utf-16-le")) // 2 for cell in row) <= 32_767


def test_a_workbooks_columns_fit_their_values(tmp_path):
    row = {"n": 999.0, "city": "北京" * 5, "answer": "word " * 100, "share of the claims": 2 / 3}
    save_rows([row], path := tmp_path / "out.xlsx", more_sheets={"more": [row], "none": []})
    for sheet in openpyxl.load_workbook(path).worksheets[:2]:
        assert [sheet.column_dimensions[letter].width for letter in "ABCD"] == [8, 22, 60, 21]
        assert repr(sheet["A2"].value) == "999"
