from io import BytesIO

import pytest
from PIL import Image, ImageDraw, ImageFont

from research_assistant.documents import Page, ocr, read_bytes
from research_assistant.documents.ocr import Box
from research_assistant.documents.pdf import reader, scans
from research_assistant.errors import DocumentError
from tests.documents.printing import at, read, writer


def scan(text="We counted 318 herons", angle=0):
    picture = Image.new("L", (640, 160), 240)
    ImageDraw.Draw(picture).text((30, 50), text, font=ImageFont.load_default(44))
    buffer = BytesIO()
    picture.rotate(angle, expand=True).save(buffer, "PDF")
    return buffer.getvalue()


def after_a_page_of_text(*scanned):
    pdf = writer(at(50, 700, "Bees"))
    for data in scanned:
        pdf.append(BytesIO(data))
    return pdf


@pytest.mark.skipif(not ocr.has_ocr(), reason="needs the ocr extra")
@pytest.mark.parametrize("angle", [0, 90])
def test_a_scan_is_read_quietly_and_marked(angle, capfd, monkeypatch):
    monkeypatch.setattr(reader, "_OCR_PIXELS", 640)
    document = read_bytes(scan(angle=angle), "a.pdf")
    assert document.pages == (Page(1, "We counted 318 herons", ocr=True),)
    assert document.note == "Read by OCR, so digits and exponents may be wrong: page 1."
    assert capfd.readouterr() == ("", "")


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setattr(ocr, "has_ocr", lambda: False)
    with pytest.raises(DocumentError, match=r'scanned.*pip install "\.\[ocr\]"'):
        read_bytes(scan(), "a.pdf")
    note = read(after_a_page_of_text(scan())).note
    assert "Scanned text is not read on page 2" in note
    assert 'pip install ".[ocr]"' in note


def test_a_blank_page_costs_no_ocr(ocr_pictures):
    pdf = after_a_page_of_text(scan(""))
    pdf.add_blank_page()
    assert read(pdf).note == "No text (scanned or blank) on pages 2, 3."
    assert not ocr_pictures


def test_a_stamp_does_not_hide_a_scan(ocr_pictures):
    pdf = after_a_page_of_text(scan())
    pdf.pages[1].merge_page(writer(at(5, 5, "p. 2")).pages[0])
    assert read(pdf).pages[1] == Page(2, "318 herons", ocr=True)


def test_another_programs_ocr_is_kept_and_marked(ocr_pictures):
    pdf = after_a_page_of_text(scan())
    pdf.pages[1].merge_page(writer("3 Tr " + at(30, 80, "3l8 herons")).pages[0])
    assert read(pdf).pages[1] == Page(2, "3l8 herons", ocr=True)
    assert not ocr_pictures


def test_pages_past_the_limit_are_named(ocr_pictures, monkeypatch):
    monkeypatch.setattr(reader, "MAX_OCR_PAGES", 1)
    document = read(after_a_page_of_text(scan(), scan()))
    assert [page.ocr for page in document.pages] == [False, True, False]
    assert "split the file to read page 3" in document.note


def test_two_columns_are_read_one_after_the_other(monkeypatch):
    boxes = [
        Box(f"{side} {n}", x, x + 400, 24 * n, 24 * n + 20, 1)
        for n in range(6)
        for side, x in (("left", 0), ("right", 440))
    ]
    monkeypatch.setattr(scans, "recognise", lambda picture: boxes)
    texts = [line.text for line in scans.recognise_lines(None)]
    assert texts == [f"{side} {n}" for side in ("left", "right") for n in range(6)]
