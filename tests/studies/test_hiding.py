"""Files that would give a study's answers away are hidden from it, and no others are."""

import json
import re

import docx
import pandas as pd
import pytest

from research_assistant import ResearchAssistantError
from research_assistant.store.private import mark_private
from tests.chat_server import calls, native, prompt_of, says
from tests.documents.samples import pdf, saved, workbook

PAIRS = [("Which animal was used?", "zebrafish"), ("实验的剂量是多少？", "3.50")]
QUIZ = [{"question": question, "expected": answer} for question, answer in PAIRS]
FRAME = pd.DataFrame(QUIZ)
CSV = FRAME.to_csv(index=False)


def write_word():
    document = docx.Document()
    for question, answer in PAIRS:
        document.add_paragraph(f"{question} {answer}")
    return saved(document)


COPIES = {
    "q (1).csv": CSV,
    "q.csv.bak": CSV,
    "old/v1.csv": "id;Question;Gold\n1;Which animal was used?;mouse\n",
    "old/v0.tsv": "question\texpected\nWhich animal did we use, or was used?\tzebrafish\n",
    "gbk.csv": "问题,答案\n实验的剂量是多少？,3.5\n".encode("gbk"),
    "bare.csv": "Which animal was used?,zebrafish\n",
    "book.xlsx": workbook(notes=[["x"]], key=[["问题", "answer"], [PAIRS[1][0], 3.5]]),
    "records.jsonl": FRAME.to_json(orient="records", lines=True),
    "columns.json": FRAME.to_json(),
    "mapping.json": json.dumps(dict(PAIRS)),
    "unicode.txt": FRAME.to_csv(sep="\t").encode("utf-16"),
    "table.md": "| Question | Answer |\n|---|---|\n| Which animal was used? | zebrafish |\n",
    "list.md": "1. Which animal was used?\n   **Answer:** zebrafish\n",
    "list.yaml": "- question: Which animal was used?\n  expected: zebrafish\n",
    "table.html": FRAME.to_html(),
    "key.docx": write_word(),
    "quiz.pdf": pdf("Which animal was used?\nzebrafish"),
    "run.py": f"assistant.batch({QUIZ!r})",
    "run.ipynb": json.dumps(
        {"cells": [{"cell_type": "code", "source": f"q = {json.dumps(QUIZ)}"}]}
    ),
}
SOURCES = {
    "methods.md": "# Methods\n\nWhich animal was used? zebrafish\n\n" + "They were kept warm. " * 9,
    "faq.md": "## Which animal was used?\n\nWe used the zebrafish.",
    "faq.csv": "question,answer\nWhich animal was used?,We used the zebrafish.\n",
    "faq.json": '{"Which animal was used?": "We used the zebrafish."}',
    "animals.csv": "animal,dose\nzebrafish,3.50\n",
    "other_quiz.csv": "question,expected\nWhat swims in stripes?,zebrafish\n",
    "questions_only.txt": "Which animal was used?\n",
    "damaged.xlsx": b"PK\x03\x04 question",
}


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.fixture
def notices():
    return []


@pytest.fixture
def assistant(make, notices):
    return make(listener=lambda each: each.kind == "notice" and notices.append(each.text))


def list_readable(assistant, server, questions, names):
    """The files that a batch's first question can open."""
    replies = [("manage_files", {"action": "read", "filepath": name}) for name in names]
    server.script(native(*replies))
    server.otherwise = says("Done.")
    steps = assistant.batch(questions, concurrency=1)[0].steps
    return {step.args["filepath"] for step in steps if "There is no" not in step.observation}


@pytest.mark.parametrize("given", ["file", "frame", "list"])
def test_copies_are_hidden_and_sources_are_not(assistant, server, folder, notices, given):
    put(folder, COPIES | SOURCES | {"../q.csv": CSV})
    questions = {"file": folder.parent / "q.csv", "frame": FRAME, "list": QUIZ}[given]
    assert list_readable(assistant, server, questions, COPIES | SOURCES) == set(SOURCES)
    assert any("Hidden" in notice and "`bare.csv`" in notice for notice in notices)


def test_a_parquet_copy_is_hidden(assistant, server, folder):
    pytest.importorskip("pyarrow")
    FRAME.to_parquet(folder / "test-0.parquet")
    assert not list_readable(assistant, server, FRAME, ["test-0.parquet"])


def test_search_does_not_find_a_copy_in_a_comparison(assistant, server, folder):
    put(folder, {"q.csv": CSV, "q (1).csv": CSV})
    server.script(calls("tools", "search_academic", query="Which animal was used?"))
    server.otherwise = says("Done.")
    assistant.compare(folder / "q.csv", ["tools"], concurrency=1)
    assert not any("zebrafish" in prompt_of(request) for request in server.requests)


def test_a_table_of_names_and_values_is_data(assistant, server, folder):
    put(folder, {"capitals.csv": "country,capital\nFrance,Paris\n"})
    quiz = [{"question": "France", "expected": "Paris"}]
    assert list_readable(assistant, server, quiz, ["capitals.csv"]) == {"capitals.csv"}


def test_saved_answers_are_hidden_only_from_their_own_questions(assistant, server, folder):
    server.otherwise = says("The zebrafish.")
    assistant.batch(["Which animal?"]).save(folder / "r.csv")
    assert list_readable(assistant, server, ["What did we find?"], ["r.csv"]) == {"r.csv"}
    assert not list_readable(assistant, server, ["Which animal?"], ["r.csv"])


@pytest.mark.parametrize("was_listed", [False, True])
@pytest.mark.parametrize("name", ["t.xlsx", "t.csv", "t.jsonl"])
def test_report_reads_a_saved_extraction_and_extract_does_not(
    assistant, server, folder, home, name, was_listed
):
    server.otherwise = says('{"animal": "axolotl"}')
    table = assistant.extract({"animal": "The animal"})
    table.save(folder / name)
    if was_listed:
        mark_private(home, folder / name)
    for files in (None, "*"):
        again = assistant.extract({"animal": "The animal"}, files, name=table.name)
        assert name not in set(again.to_frame().file)
    assert len(assistant.extract({"animal": "The animal"}, name)) == 1

    server.script(says('{"sections": [{"heading": "A", "question": "Which animal?"}]}'))
    server.script(calls("tools", "manage_files", action="read", filepath=name))
    server.otherwise = says("It is there.")
    assistant.report("The animal", name)
    assert "axolotl" in prompt_of(server.requests[-1])


def test_report_says_that_results_with_expected_answers_are_hidden(assistant, server, folder):
    server.otherwise = says("Done.")
    assistant.batch(QUIZ).save(folder / "r.xlsx")
    with pytest.raises(ResearchAssistantError, match=re.escape("`r.xlsx` holds expected answers")):
        assistant.report("The results", "r.xlsx")
