import re
from io import BytesIO

import pytest
import xlsxwriter

from research_assistant.documents import read_tables
from research_assistant.documents.notation import markdown_tables
from research_assistant.documents.notation.number_formats import format_number
from research_assistant.errors import DocumentError
from tests.documents.archives import edited, text_of
from tests.documents.samples import workbook

SHEET = "xl/worksheets/sheet1.xml"
ACCOUNTING = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'


def book(write, **options):
    data = BytesIO()
    with xlsxwriter.Workbook(data, options) as written:
        write(written.add_worksheet("A"), written.add_format)
    return data.getvalue()


def rows(data):
    return text_of(data, "a.xlsx").splitlines()[1:]


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (0.004, "0%", "0.4%"),
        (0.07, "0.00%", "7.00%"),
        (-0.25, "0%;[Red]0%", "-25%"),
        (12, '0"%"', "12%"),
        (1.2345, "0.0", "1.2345"),
        (1.2345, '0.0" mg"', "1.2345 mg"),
        (5, r"General\ \m\g", "5 mg"),
        (-1200.5, ACCOUNTING, "-$1,200.50"),
        (0, ACCOUNTING, "$0.00"),
        (-3, "#,##0;(#,##0)", "-3"),
        (-9.5, "#,##0.00\\ [$€-407];\\-#,##0.00\\ [$€-407]", "-9.50 €"),
        (80, "[$CHF-807] 0", "CHF 80"),
        (12345678, "000-00-0000", "012-34-5678"),
        (1234567, '#,##0,"k"', "1,234.567k (stored as 1234567)"),
        (2500, '[>=1000000]0.0,,"M";[>=1000]0.0,"K";0', "2.5K (stored as 2500)"),
        (1, '"Yes";;"No"', "Yes (1)"),
        (0.0004, '[<0.001]"<0.001";0.000', "<0.001 (0.0004)"),
        (1.5e-9, '0.0E+00" M"', "1.5e-09 M"),
        (1.5, '# ?/8" in"', "1.5 in"),
        (7, ";;;", "7"),
    ],
)
def test_a_number_keeps_its_format_and_all_its_digits(value, code, text):
    assert format_number(value, code) == text


def styled(sheet, style):
    sheet.write_row(0, 0, ["old", 400], style({"font_strikeout": True}))
    sheet.write(0, 2, 0.5, style({"num_format": 9}))
    sheet.write_rich_string(1, 0, "5 ", style({"font_name": "Symbol"}), "m", "g")
    sheet.write(1, 1, "ü", style({"font_name": "Wingdings"}))
    sheet.write(1, 2, 45352, style({"num_format": 31}))


STYLED = ["~~old~~,~~400~~,50%", "5 μg,✓,2024-03-01"]


@pytest.mark.parametrize("inline", [False, True])
def test_a_cell_s_font_is_heeded(inline):
    assert rows(book(styled, constant_memory=inline)) == STYLED


@pytest.mark.parametrize(
    "change",
    [
        lambda xml: re.sub(r' r="\w+"', "", xml),
        lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
        lambda xml: re.sub(r'(r="\w+") (s="\d+")', r"\2 \1", xml).replace("><", ">\n<"),
    ],
)
def test_other_writers_spellings_read_alike(change):
    assert rows(edited(book(styled), SHEET, change)) == STYLED


def test_tables_keep_the_stored_values(folder):
    (folder / "a.xlsx").write_bytes(book(styled))
    assert read_tables(folder / "a.xlsx")[0].rows[0] == ("old", "400", "0.5")


def test_only_a_formula_that_was_never_computed_is_marked():
    def write(sheet, _):
        sheet.write_formula("A1", "=1<2")
        sheet.write_formula("B1", "=1+2", None, 3)
        sheet.write_array_formula("C1:D1", "{=F1:G1}")

    data = book(write)
    assert rows(data) == ["=1<2 [not computed],3,=F1:G1 [not computed],=F1:G1 [not computed]"]
    resaved = edited(data, "xl/workbook.xml", lambda xml: xml.replace(' fullCalcOnLoad="1"', ""))
    assert rows(resaved) == ["0,3,0,0"]
    assert rows(workbook(A=[[1, "=A1"]])) == ["1,=A1 [not computed]"]


def merged(sheet, style):
    sheet.merge_range("A1:C1", "Survey", style())
    sheet.write_row("A2", ["Site", "May", "June"])
    sheet.write("A3", "North")
    sheet.merge_range("B3:C3", "closed", style())


def test_a_merged_value_is_repeated_but_a_title_is_not():
    assert rows(book(merged)) == ["Survey,,", "Site,May,June", "North,closed,closed"]


def test_repeating_has_a_limit(monkeypatch):
    monkeypatch.setattr(markdown_tables, "MAX_REPEATED_CHARS", 10)
    with pytest.raises(DocumentError, match="unmerge"):
        rows(book(merged))
