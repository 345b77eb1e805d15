from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from research_assistant.errors import ResearchAssistantError
from research_assistant.studies.questions.reader import find_question_file, read_questions

PAIR = [("Who?", "Wei"), ("Why?", "0")]


def saved(name, text, encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("q.xlsx")
    return "q.xlsx"


def pairs(given, column=None):
    return [(each.text, each.expected) for each in read_questions(given, column)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.csv", "question,expected\nWho?,Wei\nWhy?,0\n"),
        ("q.csv", "\ufeffQuestion ; Expected Answer\r\nWho? ; Wei\r\n;\r\nWhy? ; 0\r\n"),
        ("q.csv", "Questions,\n\n问题,参考答案\nWho?,Wei\n问题,参考答案\nWhy?,0"),
        ("q.csv", "sep=;\nprompt;gold\nWho?;Wei\nWhy?;0\n"),
        ("q.csv", "问题，答案\nWho?，Wei\nWhy?，0\n"),
        ("q.csv", "query,question,answer,expected\nx,Who?,no,Wei\ny,Why?,no,0\n"),
        ("q.tsv", "question\tanswer\nWho?\tWei\nWhy?\t0\n"),
        ("q.txt", "question\tanswer\nWho?\tWei\nWhy?\t0\n"),
        ("q.json", '[{"question":"Who?","gold":"Wei"},{"question":"Why?","gold":"0"}]'),
        ("q.json", '{"data":[{"q":"Who?","gold":"Wei"},{"q":"Why?","gold":"0"}],"v":1}'),
        ("q.json", '{"question":["Who?","Why?"],"gold":["Wei","0"]}'),
        ("q.json", '{"question":{"0":"Who?","1":"Why?"},"gold":{"0":"Wei","1":"0"}}'),
        ("q.jsonl", '{"question":"Who?","gold":"Wei"}\n\n{"question":"Why?","gold":"0"}\n'),
    ],
)
def test_files_are_read_as_people_save_them(name, text):
    assert pairs(saved(name, text)) == PAIR


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-8-sig"])
def test_chinese_in_other_encodings(encoding):
    (only,) = read_questions(saved("q.csv", "编号,问题,答案\n甲,首都是哪里？,北京\n", encoding))
    assert (only.id, only.text, only.expected) == ("甲", "首都是哪里？", "北京")


@pytest.mark.parametrize("name", ["q.csv", "q.txt"])
@pytest.mark.parametrize("header", ["", "question\n", "Questions\n\nquestion\n"])
@pytest.mark.parametrize(
    "lines",
    [["In 2020, who won?", "In 2021, who lost?"], ["NA", "Is it 1,000?", '"BERT" is by whom?']],
)
def test_a_single_column_keeps_its_punctuation(name, header, lines):
    assert pairs(saved(name, header + "\n".join(lines))) == [(line, None) for line in lines]


def test_unquoted_commas_stay_in_the_question():
    text = "id,question,expected\n1,In 2020, who won?,Wei\n2,If so, why?\n3,Add 1, 2 and 3.,6\n"
    assert pairs(saved("q.csv", text)) == [
        ("In 2020, who won?", "Wei"),
        ("If so, why?", None),
        ("Add 1, 2 and 3.", "6"),
    ]


def test_expected_answers_stay_as_written():
    text = 'question,expected\na,007\nb,3.50\nc,NA\nd,\ne,"[""x"", 2.0]"\nf,[1] Wei\n'
    found = [each.expected for each in read_questions(saved("q.csv", text))]
    assert found == ["007", "3.50", "NA", None, ("x", "2.0"), "[1] Wei"]
    text = '[{"q":"a","expected":3.50},{"q":"b","expected":0},{"q":"c","expected":["x",1.5]}]'
    assert pairs(saved("q.json", text)) == [("a", "3.50"), ("b", 0), ("c", ("x", 1.5))]


def test_no_column_is_lost_to_a_repeated_or_empty_heading():
    (only,) = read_questions(saved("q.csv", "question,note,note,,\nWho?,a,b,c,\n"))
    assert only.columns == {"question": "Who?", "note": "a", "note_2": "b", "column_4": "c"}


def test_the_sheet_with_questions_is_found():
    rows = [
        ["Survey"],
        [],
        [None, "Question", "Expected"],
        [None, "Who?", "Wei"],
        [None, "Why?", 0],
    ]
    assert pairs(workbook(notes=[["Read me"]], survey=rows)) == PAIR


def test_texts_and_dicts_can_be_mixed():
    found = read_questions(iter(["Who?", {"question": "Why?", "id": 0, "expected": 0}]))
    assert [(q.id, q.text, q.expected) for q in found] == [("1", "Who?", None), ("0", "Why?", 0)]


def test_frames_and_series():
    frame = pd.DataFrame({"id": [7, None], "Question": ["Who?", "Why?"], "gold": [0.5, None]})
    found = read_questions(frame.set_index("id"))
    assert [(q.id, q.text, q.expected) for q in found] == [("7", "Who?", 0.5), ("2", "Why?", None)]
    assert pairs(frame["Question"].rename("topic")) == [("Who?", None), ("Why?", None)]


def test_column_chooses_the_questions():
    name = saved("q.csv", "Title\nquestion,Topic\nWho?,RAG\n")
    assert pairs(name, "topic") == [("RAG", None)]
    with pytest.raises(ResearchAssistantError, match=r"No column `nope`.*`Topic`"):
        read_questions(name, "nope")


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("q.csv", "id,topic\n1,RAG\n", r"No question column.*`id`, `topic`.*column="),
        ("q.csv", "Who?,Wei\nWhy?,0\n", "No question column"),
        ("q.csv", "question,问题\na,b\n", "More than one question column"),
        ("q.csv", "question,gold,参考答案\na,b,c\n", "More than one column of expected"),
        ("q.csv", "question,expected\nWho?,a\n\n,b\n", "row 4 has `b` but nothing"),
        ("q.csv", "question,expected\nWhich?,red, blue\n", "row 2 has more cells"),
        ("q.csv", 'question,expected\n"Who?,a\nWhy?,b\n', "line 2 is not closed"),
        ("q.csv", "topic\nWho?\nWhy?\n", "could be a heading"),
        ("q.txt", "Who?\nprompt\nWhy?\n", "row 1 reads like a question"),
        ("q.csv", "question\n", "no questions"),
        ("q.txt", "", "no questions"),
        ("q.json", "[]", "no questions"),
        ("q.jsonl", '"Who?"\n{"question": }\n', "line 2"),
        ("q.json", '[{"question":"a","question":"b"}]', "twice"),
        ("q.json", '[{"question":"a","expected":{"x":1}}]', "item 1 has an expected"),
        ("q.pdf", "Who?", "Save them as"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_cause(name, text, cause):
    with pytest.raises(ResearchAssistantError, match=cause):
        read_questions(saved(name, text))


def test_two_sheets_with_questions_are_refused():
    with pytest.raises(ResearchAssistantError, match="`one`, `two`"):
        read_questions(workbook(one=[["question"], ["Who?"]], two=[["Why?"]]))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("Who wrote it? " * 50, "put questions in a list"),
        ([], "no questions"),
        (["Who?", " "], "item 2 is empty"),
        ([("Who?", "Wei")], "item 1 is of type tuple"),
        ({"question": "Who?"}, "type dict"),
        (None, "type NoneType"),
    ],
)
def test_other_values_are_refused_with_the_cause(given, cause):
    assert find_question_file(given) is None
    with pytest.raises(ResearchAssistantError, match=cause):
        read_questions(given)


def test_the_source_is_the_real_file():
    Path("link.txt").symlink_to(saved("q.txt", "Who?"))
    assert find_question_file("link.txt") == Path("q.txt").resolve()


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("q.csv", "What are key, query, and value?"),
        ("q.txt", "What are key, query, and value?"),
        ("q.txt", "Explain key, query, value"),
        ("q.txt", "背景，问题，方法分别是什么？"),
    ],
)
def test_a_heading_word_inside_a_question_is_no_header(name, first):
    assert pairs(saved(name, f"{first}\nWhy?\nWho?\n"))[0] == (first, None)


@pytest.mark.parametrize(("name", "body"), [("q.json", '["Who?"]'), ("q.txt", "Who?")])
def test_a_code_fence_is_left_out(name, body):
    assert pairs(saved(name, f"```text\n{body}\n```\n")) == [("Who?", None)]
