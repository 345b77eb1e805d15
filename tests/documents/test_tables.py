import datetime as dt

import pytest

from research_assistant.documents import Table, read_document, read_tables, read_text
from research_assistant.errors import DocumentError
from tests.documents.samples import pdf, workbook


@pytest.fixture
def rows(folder):
    def rows(text, name="q.csv", encoding="utf-8", **options):
        (folder / name).write_bytes(text.encode(encoding))
        (table,) = read_tables(folder / name, **options)
        return [list(row) for row in table.rows]

    return rows


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("above", ["", "Survey, spring; draft\n\n", "sep={0}\n", "A note\n" * 20])
def test_the_separator_is_found_below_titles(rows, delimiter, above):
    text = above + 'id{0}question{0}expected\n007{0}"Who, or; what?"{0}NA\n2{0}Dose{0}3.50\n'
    assert rows(text.format(delimiter))[-3:] == [
        ["id", "question", "expected"],
        ["007", "Who, or; what?", "NA"],
        ["2", "Dose", "3.50"],
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sep=;\r\na;b,c\r\n", [["a", "b,c"]]),
        ("a;b\n1,5;2,5\n3,5;4,5", [["a", "b"], ["1,5", "2,5"], ["3,5", "4,5"]]),
        ("q\nIf so, why?\nWhen?", [["q"], ["If so, why?"], ["When?"]]),
        ("If so, why?\nWhen?", [["If so, why?"], ["When?"]]),
        ('q\n"If so, why?"\nThis; or that?', [["q"], ["If so, why?"], ["This; or that?"]]),
        ('a,b\r"x\r\ny",2\r', [["a", "b"], ["x\r\ny", "2"]]),
        ('a, b\n1, "x, y"', [["a", "b"], ["1", "x, y"]]),
        ('a\tb\n"Dune" is by?\t5" disk', [["a", "b"], ['"Dune" is by?', '5" disk']]),
        ("a,b\n\n1,2,3", [["a", "b"], [], ["1", "2", "3"]]),
        ("```csv\na,b\n```\n", [["a", "b"]]),
        ("", []),
    ],
)
def test_every_row_is_as_it_was_saved(rows, text, expected):
    assert rows(text) == expected


def test_a_long_cell_is_whole(rows):
    assert len(rows("a,b\n1," + "x" * 200_000)[1][1]) == 200_000


def test_a_separator_can_be_forced(rows):
    assert rows("a;b,c", delimiter=",") == [["a;b", "c"]]
    with pytest.raises(DocumentError, match="one character"):
        rows("a", delimiter="tab")


@pytest.mark.parametrize("rest", ["2,When?\n", '2,"When?"\n'])
def test_an_unclosed_quote_is_named_instead_of_swallowing_rows(rows, folder, rest):
    with pytest.raises(DocumentError, match=r"q\.csv.*line 2"):
        rows('id,q\n1,"Who?\n' + rest)
    assert "When?" in read_document(folder / "q.csv").pages[0].text


def test_an_export_that_only_calls_itself_excel_is_read(rows):
    assert rows("名\t岁\n张三\t28", "q.xls", "utf-16") == [["名", "岁"], ["张三", "28"]]


def test_sheets_give_exact_text(folder):
    cells = {
        "NA": "NA",
        "3": 3.0,
        "0.3": 0.1 + 0.2,
        "TRUE": True,
        "2024-03-01": dt.date(2024, 3, 1),
        "2024-03-01T09:30:00": dt.datetime(2024, 3, 1, 9, 30),
        "09:30:00": dt.time(9, 30),
        "26:00:00": dt.timedelta(hours=26),
        "#N/A": "#N/A",
        "=1+2": "=1+2",
    }
    (folder / "a.xlsx").write_bytes(workbook(One=[list(cells.values())], Two=[[], [None, "x"]]))
    assert read_tables(folder / "a.xlsx") == (
        Table("One", (tuple(cells),)),
        Table("Two", (("", ""), ("", "x"))),
    )


def test_text_is_decoded_and_other_formats_are_refused(folder):
    (folder / "a.txt").write_bytes("你好\r\n".encode("gbk"))
    assert read_text(folder / "a.txt") == "你好\n"
    (folder / "a.pdf").write_bytes(pdf("Bees"))
    for read in (read_text, read_tables):
        with pytest.raises(DocumentError, match=r"it is a \.pdf file"):
            read(folder / "a.pdf")


@pytest.mark.parametrize(
    ("above", "header"), [("Spring,survey,\n", "id,site,mass"), ("", ",site,mass")]
)
def test_the_outline_passes_over_notes_but_not_an_unnamed_column(folder, above, header):
    (folder / "a.csv").write_text(f"{above}{header}\n1,a,2\n2,b,3\n3,c,4\n")
    outline = read_document(folder / "a.csv").pages[0].outline
    assert (outline.header, len(outline.row_starts)) == (header, 3)
