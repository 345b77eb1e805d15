import datetime
import json

import numpy as np
import pandas as pd
import pytest

from research_assistant import ResearchAssistantError
from research_assistant.studies.questions.reader import read_questions
from tests.chat_server import prompt_of

ROWS = [
    {"trial id": "007", "dose.mg": 3, "药物": "a {b}", "expected": "yes"},
    {"trial id": "010", "dose.mg": 2.5, "药物": "{药物}", "expected": "no"},
]


def fill(source, template):
    return [question.text for question in read_questions(source, template=template)]


@pytest.mark.parametrize("form", ["dicts", "frame", "csv", "tsv", "xlsx", "json", "jsonl"])
def test_a_template_reads_every_kind_of_input(form, tmp_path):
    frame, path = pd.DataFrame(ROWS, dtype=object), tmp_path / f"rows.{form}"
    if form == "xlsx":
        frame.to_excel(path, index=False)
    elif form in ("csv", "tsv"):
        frame.to_csv(path, index=False, sep="," if form == "csv" else "\t")
    else:
        path.write_text(json.dumps(ROWS) if form == "json" else "\n".join(map(json.dumps, ROWS)))
    source = {"dicts": ROWS, "frame": pd.DataFrame(ROWS)}.get(form, path)
    questions = read_questions(source, template="{{{trial id}}}: {dose.mg} of {药物}? {{x}}")
    assert [q.text for q in questions] == ["{007}: 3 of a {b}? {x}", "{010}: 2.5 of {药物}? {x}"]
    assert [q.expected for q in questions] == ["yes", "no"]
    for template in ("{nope}", "{药物} {nope}"):
        with pytest.raises(ResearchAssistantError, match=r"`\{nope\}`.*no such column.*trial id"):
            fill(source, template)


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (pd.Timestamp("2021-03-04"), "2021-03-04"),
        (np.datetime64("2021-03-04T00:00:00.000000000"), "2021-03-04"),
        (datetime.datetime(2021, 3, 4, 9, 30), "2021-03-04 09:30:00"),
        (np.float32(0.1), "0.1"),
        (0, "0"),
        (False, "False"),
        (2**60 + 1, "1152921504606846977"),
        (["a", 2.0], "a, 2"),
    ],
)
def test_a_cell_is_written_as_a_person_would(cell, text):
    assert (
        fill([{"x": cell}], "<{x}>") == fill(pd.DataFrame({"x": [cell]}), "<{x}>") == [f"<{text}>"]
    )


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("Why?", "names no column"),
        ("{{city}}", "names no column"),
        ("{} {city}", "no heading"),
        ("{city", "no heading"),
        ("{city.__class__}", "no such column"),
        ("{city[0]}", "no such column"),
        ("{city} is {Answer}", "expected answer"),
        ("{city} {note}", "row 2 has an empty cell under `note`"),
        (3, "must be a text"),
    ],
)
def test_a_faulty_template_is_refused_before_any_request(make, server, template, message):
    frame = pd.DataFrame({"city": ["Oslo", "Lima"], "note": ["n", None], "Answer": ["a", "b"]})
    with pytest.raises(ResearchAssistantError, match=message):
        make().batch(frame, template=template)
    assert not server.requests


def test_a_row_with_no_cells_is_not_dropped():
    with pytest.raises(ResearchAssistantError, match="row 2 has an empty cell"):
        fill(pd.DataFrame({"city": ["Oslo", None]}), "{city}?")


def test_the_frame_keeps_its_index_and_columns(make, echoing):
    frame = pd.DataFrame({"id": ["01", "02"], "n": [3, 4]}, pd.Index(["b", "a"], name="site"))
    result = make().batch(frame, template="{id}: {n} at {site}?").to_frame()
    pd.testing.assert_frame_equal(result[["id", "n"]], frame)
    assert list(result.question) == ["01: 3 at b?", "02: 4 at a?"]
    assert list(result.answer) == ["About 01: 3 at b?", "About 02: 4 at a?"]


def test_a_comparison_keeps_a_question_column_and_shows_what_was_asked(make, echoing):
    rows = [{"question": "Why?", "expected": "briefly"}]
    result = make().compare(rows, ["direct"], template="Briefly: {question}").to_frame()
    assert list(result.loc[0, ["question", "asked"]]) == ["Why?", "Briefly: Why?"]


def test_whole_numbers_stay_whole_beside_missing_ones(make, echoing):
    frame = pd.DataFrame({"city": ["Oslo", "Lima"], "code": pd.array([2**60 + 1, None], "Int64")})
    result = make().batch(frame, template="{city}?").to_frame()
    pd.testing.assert_frame_equal(result[["city", "code"]], frame)


def test_the_table_behind_a_template_is_hidden_but_not_a_source(make, echoing, sample):
    (sample / "key.csv").write_text("country,expected\nPeru,Lima\n")
    (sample / "atlas.csv").write_text("country,capital\nPeru,Lima\n")
    make().batch(pd.read_csv(sample / "key.csv"), template="What is the capital of {country}?")
    prompt = prompt_of(echoing.requests[0])
    assert "atlas.csv" in prompt and "key.csv" not in prompt
