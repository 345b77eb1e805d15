import re
import threading
from dataclasses import replace

import pytest

from research_assistant.deadline import Deadline
from research_assistant.documents import Document
from research_assistant.errors import ToolError
from research_assistant.library.cache import ParseCache
from research_assistant.tools.files import FilesTool
from research_assistant.tools.paths import read_redacted
from tests.documents.samples import pdf, workbook

ROWS = [f"{n},site{n},{'oak' if n % 5 else 'elm'}" for n in range(500)]


@pytest.fixture
def read(context, folder):
    (folder / "trees.csv").write_text("\n".join(["Tree survey", "id,site,kind", *ROWS]))
    tool = FilesTool(context=replace(context, max_chars=1000))

    def read(name, **more):
        text = tool.invoke({"action": "read", "filepath": name, **more})
        assert len(text) <= 1000
        return text

    return read


def followed(read, **more):
    parts = [read("trees.csv", **more)]
    while offset := re.search(r"offset=(\d+)", parts[-1]):
        parts.append(read("trees.csv", offset=int(offset[1]), **more))
    assert all("id,site,kind" in part for part in parts)
    return re.findall(r"^\d+,site.*", "\n".join(parts), re.MULTILINE)


def test_a_big_table_shows_its_size_and_first_rows(read):
    text = read("trees.csv")
    assert "500 rows below the header, 3 columns" in text
    assert "Python" in text
    assert ROWS[4] in text
    assert ROWS[5] not in text


def test_offsets_reach_every_row_once(read):
    assert followed(read) == ROWS


@pytest.mark.parametrize(("query", "rows"), [("ELM", ROWS[::5]), ("site17", [ROWS[17]])])
def test_a_query_reaches_every_matching_row(read, query, rows):
    assert followed(read, query=query) == rows


def test_a_question_finds_its_row(read):
    assert ROWS[499] in read("trees.csv", query="What grows at site499?")


def test_every_sheet_is_outlined_and_searched(read, folder):
    big = [["id", "mass"], *([n, n / 2] for n in range(300))]
    (folder / "a.xlsx").write_bytes(workbook(Big=big, Small=[["name"], ["Ada"]]))
    assert re.search(r"300 rows.*Sheet: Big.*Sheet: Small", read("a.xlsx"), re.DOTALL)
    assert "Sheet: Small\nname\nAda" in read("a.xlsx", query="ada")


def test_a_query_jumps_to_its_page(read, folder):
    (folder / "a.pdf").write_bytes(pdf("filler " * 300, "", "Bees danced."))
    text = read("a.pdf", query="dancing")
    assert text.startswith("a.pdf, page 3\nBees danced.")
    assert "on page 2" in text
    assert "Nothing matches" in read("a.pdf", query="wasps")


def test_a_chinese_word_is_found_inside_a_sentence(read, folder):
    (folder / "a.md").write_bytes(("今天天气很好。" * 400 + "蜜蜂会跳舞。").encode("gbk"))
    assert "蜜蜂会跳舞" in read("a.md", query="蜜蜂做什么")


def test_a_changed_file_is_read_again(read, folder):
    for text in ("one", "three"):
        (folder / "a.txt").write_text(text)
        assert read("a.txt").endswith(text)


def test_a_slow_document_is_ready_for_the_next_call():
    reading, go, document = ParseCache(), threading.Event(), Document("Slow", ())
    with Deadline(0).apply(), pytest.raises(ToolError, match="Call again"):
        read_redacted(lambda: reading.once("a", lambda: go.wait() and document), ())
    go.set()
    assert reading.once("a", lambda: None) is document
