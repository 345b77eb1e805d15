import json
import logging
import zipfile
from io import BytesIO
from logging.handlers import BufferingHandler

import docx
import openpyxl
import pptx
import pytest
from docx.oxml import OxmlElement
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from research_assistant.documents import Page, can_read, office, read_bytes
from research_assistant.errors import DocumentError
from tests.documents.samples import pdf, saved, workbook

OLD = office.OLD_SIGNATURE


@pytest.mark.parametrize("password", [None, ""])
def test_a_pdf_is_read_by_page_and_names_those_with_no_text(password):
    document = read_bytes(pdf("Bees", "", "Wasps", password=password), "download")
    assert document.pages == (Page(1, "Bees"), Page(2, ""), Page(3, "Wasps"))
    assert document.note == "No text (scanned or blank) on page 2."


def test_a_mended_pdf_logs_nothing(monkeypatch):
    log = BufferingHandler(100)
    monkeypatch.setattr(logging.root, "handlers", [log])
    data = pdf("Bees").replace(b"startxref\n", b"startxref\n1")
    assert read_bytes(data, "a.pdf").pages[0].text == "Bees"
    assert not log.buffer


def test_word_keeps_order_tables_exponents_and_insertions():
    document = docx.Document()
    document.add_heading("Doses", 1)
    table = document.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Arm"
    table.cell(0, 2).text, table.cell(1, 2).text = "Size", "41"
    paragraph = document.add_paragraph("10")
    paragraph.add_run("3").font.superscript = True
    for change, text in [("w:del", " old"), ("w:ins", " new")]:
        tracked = OxmlElement(change)
        tracked.append(paragraph.add_run(text)._r)
        paragraph._p.append(tracked)
    assert read_bytes(saved(document), "a.docx").pages[0].text == (
        "# Doses\n\n| Arm |  | Size |\n| --- | --- | --- |\n|  |  | 41 |\n\n10^3 new"
    )


def test_slides_keep_groups_charts_and_notes():
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Hives"
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped"
    data = CategoryChartData()
    data.categories = ["May"]
    data.add_series("Honey", [4.5])
    slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, 9, 9, data)
    slide.notes_slide.notes_text_frame.text = "Pause"
    document = read_bytes(saved(deck), "a.pptx")
    assert (document.title, document.pages[0].number) == ("Hives", 1)
    for part in ["Grouped", "| Honey | 4.5 |", "Notes: Pause"]:
        assert part in document.pages[0].text


def test_a_notebook_gives_cells_and_outputs_without_pictures():
    outputs = [{"text": ["42\n"]}, {"data": {"image/png": "AAAA"}}]
    cell = {"cell_type": "code", "source": ["print(", "42)"], "outputs": outputs}
    text = read_bytes(json.dumps({"cells": [cell]}).encode(), "a.ipynb").pages[0].text
    assert text == "```\nprint(42)\n```\nOutput:\n42\n[picture not read]"


def test_escaped_json_is_readable_and_means_the_same():
    value = {"名": ["é😀", "\\u4e2d", '"\x01']}
    text = read_bytes(json.dumps(value).encode(), "a.json").pages[0].text
    assert "名" in text
    assert json.loads(text) == value


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.pdf", lambda: pdf(""), "scanned"),
        ("a.pdf", lambda: pdf("Bees", password="x"), "encrypted"),
        ("a.pdf", lambda: pdf("Bees")[:90], "damaged"),
        ("a.pdf", lambda: b"<html>Sign in", "a web page"),
        ("a.docx", lambda: b"", "empty"),
        ("a.docx", lambda: OLD + "EncryptedPackage\0".encode("utf-16-le"), "encrypted"),
        ("a.doc", lambda: OLD + "WordDocument\0".encode("utf-16-le"), "save it as .docx"),
        ("a.xls", lambda: OLD + bytes(600), "damaged"),
        ("a.xlsx", lambda: workbook(A=[[1]])[:900], "damaged"),
        ("a.ipynb", lambda: b'{"cells": [', "damaged"),
    ],
)
def test_an_unreadable_file_is_explained(name, data, cause):
    with pytest.raises(DocumentError, match=f"{name}.*{cause}"):
        read_bytes(data(), name)


def test_an_archive_that_unpacks_too_far_is_refused(monkeypatch):
    monkeypatch.setattr(office, "MAX_XML_BYTES", 1_000_000)
    data = BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", " " * 1_000_001)
    with pytest.raises(DocumentError, match="limit of 1 MB"):
        read_bytes(data.getvalue(), "a.docx")


def test_a_far_off_cell_is_refused_but_far_off_formatting_is_not():
    book = openpyxl.Workbook()
    book.active["A1"] = "x"
    book.active["XFD2000"].number_format = "0.0"
    assert read_bytes(saved(book), "a.xlsx").pages[0].text == "Sheet: Sheet\nx\n"
    book.active["XFD2000"] = 1
    with pytest.raises(DocumentError, match="far-off cells"):
        read_bytes(saved(book), "a.xlsx")


def test_an_office_lock_file_is_not_a_document():
    assert can_read("notes/a.docx")
    assert not can_read("notes/~$a.docx")
