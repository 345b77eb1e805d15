"""The pandas call that the model is handed, run as it is on files as people save them."""

import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pyreadstat
import pytest

from research_assistant.tools.previews import preview

LONG = 1239162456494753671


def read(name, text=None):
    """The call in a file's preview, its columns with None for a gap, and the notes."""
    if text is not None:
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    shown = preview(name, Path(name).resolve(), 4000)
    call, found, rest = shown.partition(" has the columns ")
    assert found, shown
    frame = eval(call, {"pd": pd})
    columns = {k: [None if pd.isna(v) else v for v in cells] for k, cells in frame.items()}
    return call, columns, "\n".join(rest.split("\n")[2 + min(3, len(frame)) :])


def save_workbook(rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save("t.xlsx")
    return "t.xlsx"


@pytest.mark.parametrize(
    "text",
    [
        "site,depth,n\nA,2.5,10\nB,,20\n",
        "site,depth\nA,NA\nB,3.5\nC,n/a\n",
        "x\n1.250\n2.5\n",
        "x,y\n1.250,0.5\n2.125,3\n",
        'name,remark\r\nA,"one, two\r\nthree"\r\n\r\nB,\r\n',
        "country,2020,2021\nPeru,1,2\nChad,3,4\n",
        "rating,n\nGood,1\nPoor,3\nAverage,5\n",
        "ok,n\nTRUE,1\nNA,2\nFALSE,3\n",
        f"id\n{LONG}\n{LONG + 1}\n",
        '"a","b"\n"r1",1,2\n"r2",3,4\n',
        "a,b\n",
        ",x\n0,1.5\n1,2.5\n",
        '"x"\n"1",5\n"2",6\n',
        'x\n1.5\n""\n2.5\n',
    ],
)
def test_an_ordinary_file_has_the_plain_call_and_no_note(text):
    assert read("t.csv", text)[::2] == ("pd.read_csv('t.csv')", "")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("site,x,n\nA,2.5,10,\nB,3.5,20,\n", [2.5, 3.5]),
        ("site,x,n\nA,2.5,10\nB,3.5,20,,\n", [2.5, 3.5]),
        ("site,x,\nA,2.5,\n,,\nB,3.5,\n,,\n", [2.5, 3.5]),
        ("x,n\n01234,1\n10115,2\n,3\n", ["01234", "10115", None]),
        ("x,n\n+4712345678,1\n+4787654321,2\n", ["+4712345678", "+4787654321"]),
        (f"x,n\n{LONG},1\n,2\n{LONG + 2},3\n", [LONG, None, LONG + 2]),
        (f"x,n\n{LONG}00,1\n,2\n", [f"{LONG}00", None]),
        ("x;y\n0,435;4\n1,286;3\n", [0.435, 1.286]),
        ("x\ty\n0,435\t4\n1,286\t3\n", [0.435, 1.286]),
        ("x;y\n1.250;1\n2.5;2\n", [1.25, 2.5]),
        ("x;y\n1.250;0.5\n2.125;2\n", [1.25, 2.125]),
        ("x;y\n1.234,5;1\n850;2\n", [1234.5, 850]),
        ("x;y\n1\u00a0234,5;1\n\u2212850;2\n", [1234.5, -850]),
        ("x;y\n1,5;0.25\n2,25;1.5\n", [1.5, 2.25]),
        ("y;x\n1,5;0.25\n2,25;1.5\n", [0.25, 1.5]),
        ('x,y\n"1,234.5",1\n850,2\n', [1234.5, 850]),
        ('x,y\n"1,234,567",1\n850,2\n', [1234567, 850]),
        ("y;x\n1.234,5;1.2.3\n850;4.5.6\n", ["1.2.3", "4.5.6"]),
        ("y;x\n1.234,5;31.01.2024\n8;01.02.2024\n", list(pd.date_range("2024-01-31", periods=2))),
        ("y, x\nA, 1.5\nB, NA\n", [1.5, None]),
        ("```csv\ny,x\nA,1\nB,2\n```\n", [1, 2]),
        ("y,x\rA,1\rB,2\r", [1, 2]),
        ("y,x\r,\r,1\rB,2\r", [1, 2]),
        ("x,y\n１２,1\n3,2\n", [12, 3]),
        ("x,y\n" + "1,a\n,\n" * 200, [1] * 200),
    ],
)
def test_what_is_sure_is_read_as_it_is_meant(text, expected):
    _, columns, notes = read("t.csv", text)
    assert (columns["x"], notes) == (expected, "")


@pytest.mark.parametrize(
    ("text", "expected", "note"),
    [
        ("ort;x\nA;1.200\nB;850\nC;12.400\n", [1200, 850, 12400], "a thousands mark"),
        ("ort,x\nA,1.200\nB,850\nC,12.400\n", [1.2, 850, 12.4], "a decimal mark"),
        ('ort,x\nA,"1,200"\nB,850\n', [1200, 850], "a thousands mark"),
        ("x\n0,435\n1,286\n", [0.435, 1.286], "a decimal mark"),
        ("x,n\nNA,1\nZA,NA\n,3\n", ["NA", "ZA", None], "'NA' is read as a text"),
        ("x,n\nNone,1\nMild,NA\n", ["None", "Mild"], "'None' is read as a text"),
        ("n,x\nNone,1\nMild,NA\n", [1, None], "'None' is read as a text"),
        ("x,n\nmale,1\nNA,NA\n", ["male", None], "'NA' is read as missing"),
        ("s,x\nA,<5\nB,12\nC,7\nD,n/a\n", [None, 12, 7, None], "'<5' (1 of 4 cells)"),
        ("s,x\nA,1.5\nB,lost\nC,7\n", [1.5, None, 7], "'lost'"),
        ("x,n\n-,1\nB,-\nC,7\n", ["-", "B", "C"], "In 'n'"),
        ("x,n\n1,1\n2,2\nX,3\n", ["1", "2", "X"], "as some cells are: 'X'"),
        ("x,date\n5,45296\n", [5], "a spreadsheet's dates"),
        ("x,n\n5,1\n-999,2\n", [5, -999], "may stand for a missing one"),
        ('x,n\n"$1,200.50",1\n$8,2\n', [1200.5, 8], "without their '$'"),
        ("x,n\n12.5%,1\n8%,2\n", [12.5, 8], "without their '%'"),
        ("x,n\n02/03/2024,1\n02/04/2024,2\n", ["02/03/2024", "02/04/2024"], "the day or the month"),
        ("x,n\nLeith,1\nleith ,2\n", ["Leith", "leith "], "different values"),
        ("s,x\nA,10\nB,20\nTotal,30\n", [10, 20], "row 4 ('Total', '30')"),
        ("s,x\nA,10\nB,20\nMean,15\nSD,7\n\nSource: us\n", [10, 20], "Source: us"),
        ("s,x\nA,10\nB,20\nC,5\n,35\n", [10, 20, 5], "a summary"),
        ("s,x\nA,1\nB,2\nSubtotal,3\nC,3\nD,4\nSubtotal,7\nTotal,10\n", [1, 2, 3, 4], "a summary"),
        ("s,x\nShell,10\nBP,20\nTotal,12\n", [10, 20, 12], "perhaps a total"),
        ("s,x,n\n,m,count\nA,2.5,1\nB,3.5,2\n", [2.5, 3.5], "row 2 ('m', 'count')"),
        ("Ponds\n\ns,x\nA,1\ns,x\nB,2\n", [1, 2], "a repeat of the header"),
        ("s,x\nA,1\nB,2,left\nC,3\n", [1, 2, 3], "more or fewer cells"),
    ],
)
def test_what_is_ambiguous_is_told(text, expected, note):
    _, columns, notes = read("t.csv", text)
    assert columns["x"] == expected and note in notes


def test_the_last_row_counts_as_the_first_does():
    rows = "".join(f"{10000 + n},{n}\n" for n in range(40_000))
    _, columns, _ = read("t.csv", f"zip,x\n{rows}01234,<5\n")
    assert (columns["zip"][-1], columns["x"][-2:]) == ("01234", [39_999, None])


def test_a_wide_file_has_a_short_call():
    header = ",".join(f"question_{n}" for n in range(600))
    rows = [
        ",".join(cell for cell in row for _ in range(200))
        for row in (["01", "NA", "NA"], ["2", "ZA", "1"])
    ]
    call, columns, notes = read("t.csv", "\n".join([header, *rows]))
    assert [columns[f"question_{n}"][0] for n in (0, 200, 400)] == ["01", "NA", None]
    assert len(call) < 250 and len(notes) < 200


def test_a_file_with_no_header_keeps_its_first_row():
    assert read("t.csv", "5.1,a\n4.9,a\n4.7,b\n")[1][0] == [5.1, 4.9, 4.7]


def test_a_file_that_excel_saved_keeps_its_units():
    assert read("t.csv", "site,lead (µg/L)\nA,3\n".encode("cp1252"))[1]["lead (µg/L)"] == [3]


def test_a_file_that_cannot_be_read_says_why():
    Path("t.csv").write_text('a,b\n1,"two\n3,4\n')
    assert "quotation mark on line 2" in preview("t.csv", Path("t.csv").resolve(), 1000)


def test_a_workbook_is_read_as_a_csv_file_is():
    day = datetime.datetime(2024, 3, 2)
    rows = [
        ["Table S1. Ponds"],
        [],
        [None, "site", "zip", "depth", "n", "day"],
        [None, None, None, "m"],
        [None, "NA", "01234", 2.5, "1,200.5", day],
        [None, "ZA", 10115, "<1", 3, day],
        [None, "ZW", None, 3.5, "7", None],
        [None, "Total", None, 6],
    ]
    assert read(save_workbook(rows))[1] == {
        "site": ["NA", "ZA", "ZW"],
        "zip": ["01234", "10115", None],
        "depth": [2.5, None, 3.5],
        "n": [1200.5, 3, 7],
        "day": [day, day, None],
    }


def test_a_workbook_keeps_its_merged_cells_and_padded_codes():
    def change(sheet):
        sheet.merge_cells("A2:A3")
        sheet["B2"].number_format = "00000"

    rows = [["site", "zip", 2020], ["A", 1234, 1], [None, 10115, "-"], ["B", None, 3]]
    assert read(save_workbook(rows, change))[1] == {
        "site": ["A", "A", "B"],
        "zip": ["01234", "10115", None],
        2020: [1, None, 3],
    }


def test_an_ordinary_workbook_has_the_plain_call():
    name = save_workbook([["site", "depth"], ["A", 1.2], ["B", 850]])
    assert read(name)[::2] == ("pd.read_excel('t.xlsx')", "")


def test_a_gap_does_not_round_the_ids_of_a_parquet_file():
    import pyarrow as pa
    from pyarrow import parquet

    parquet.write_table(pa.table({"id": [LONG, None]}), "t.parquet")
    assert read("t.parquet")[1] == {"id": [LONG, None]}


@pytest.mark.parametrize("name", ["t.sav", "t.dta"])
def test_a_variable_with_only_some_labels_stays_a_number(name):
    write = pyreadstat.write_sav if name == "t.sav" else pyreadstat.write_dta
    labels = {"sex": {1: "male", 2: "female"}, "age": {99: "refused"}}
    write(pd.DataFrame({"sex": [1, 2], "age": [30, 99]}), name, variable_value_labels=labels)
    _, columns, notes = read(name)
    assert columns == {"sex": ["male", "female"], "age": [30, 99]} and "codes" in notes
    assert "99 = refused" in preview(name, Path(name).resolve(), 1000)
