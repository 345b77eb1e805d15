"""A table or figure that is a picture is read by OCR, or else named as unread."""

import json
import threading
from io import BytesIO

import docx
import pptx
import pytest
from PIL import Image, ImageDraw
from pptx.util import Inches
from pypdf import PdfReader, Transformation

from research_assistant.documents import ocr, pictures, read_bytes, read_document
from research_assistant.documents.pdf import scans
from research_assistant.studies.extraction import row
from tests.documents.printing import at, paragraph, writer
from tests.documents.samples import saved

PROSE = paragraph(*["We counted the birds of the marsh on every day of one long spring."] * 6)
CAPTION = "Table 2 Herons by site"
ROWS = [("Site", "May", "June"), ("North", "318", "47"), ("South", "", "96")]
GRID = "| Site | May | June |\n| North | 318 | 47 |\n| South |  | 96 |"
needs_ocr = pytest.mark.skipif(not ocr.has_ocr(), reason="needs the ocr extra")


def draw(kind):
    picture, buffer = Image.new("L", (600, 400), 255), BytesIO()
    for y, cells in enumerate(ROWS):
        for x, text in enumerate(cells):
            ImageDraw.Draw(picture).text((30 + 200 * x, 110 + 60 * y), text, font_size=36)
    picture.save(buffer, kind)
    return buffer


def paper(*pages, images=((0.5, 50, 380),), turn=0):
    """A PDF with each image, given as scale, left and bottom, on every page."""
    pdf, buffer = writer(*pages), BytesIO()
    for page in pdf.pages:
        for scale, *corner in images:
            place = Transformation().scale(scale).translate(*corner)
            page.merge_transformed_page(PdfReader(draw("PDF")).pages[0], place)
        if turn:
            page.rotate(turn).transfer_rotation_to_content()
            page.rotate(-turn)
    pdf.write(buffer)
    return buffer.getvalue()


PAPER = paper(PROSE + at(50, 590, CAPTION) + at(50, 350, "Discussion"))


def deck(*slides):
    """A slide for each list of pictures' widths, in inches."""
    result = pptx.Presentation()
    for widths in slides:
        shapes = result.slides.add_slide(result.slide_layouts[5]).shapes
        shapes.title.text = "Counts"
        for width in widths:
            shapes.add_picture(draw("PNG"), 0, 0, Inches(width))
    return result


def read(assistant, name):
    return assistant.tools["manage_files"].invoke({"action": "read", "filepath": name})


def read_whole(data, name):
    return pictures.read_pictures(read_bytes(data, name), data)


@needs_ocr
@pytest.mark.parametrize("turn", [0, 90])
def test_a_table_is_read_under_its_caption_and_marked(turn):
    document = read_whole(paper(PROSE + at(50, 590, CAPTION), turn=turn), "a.pdf")
    (page,) = document.pages
    assert f"{CAPTION}\n\n[picture of a table, read by OCR]\n{GRID}\n" in page.text
    assert page.ocr and not page.pictures
    assert document.note == "Read by OCR, so digits and exponents may be wrong: pictures on page 1."


@needs_ocr
def test_a_slides_picture_is_read_as_it_is_cropped():
    slides = deck([6])
    slides.slides[0].shapes[1].crop_bottom = 0.45
    (page,) = read_whole(saved(slides), "a.pptx").pages
    assert "| North | 318 | 47 |" in page.text and "96" not in page.text and page.ocr


def test_without_ocr_the_model_the_library_and_an_empty_cell_say_so(open_library, monkeypatch):
    monkeypatch.setattr(ocr, "has_ocr", lambda: False)
    assistant = open_library({"a.pdf": PAPER}, [json.dumps({"n": None})])
    text = read(assistant, "a.pdf")
    assert f"{CAPTION}\n\n[picture of a table not read]\n\nDiscussion" in text
    cell = assistant.extract({"n": (int, "Herons")}, "a.pdf").evidence().note[0]
    for said in (text, assistant.library().problem[0], cell):
        assert "Tables that are pictures are not read on page 1." in said and ".[ocr]" in said


def test_indexing_costs_no_ocr_and_opening_costs_it_once(open_library, ocr_pictures):
    assistant = open_library({"a.pdf": PAPER})
    assert "when the file is opened" in assistant.library().problem[0]
    assert "not read here; open the page" in assistant.search("herons")[0].text
    assert not ocr_pictures
    for text in (read(assistant, "a.pdf"), read(open_library(), "a.pdf")):
        assert "318 herons" in text and "page 1, read by OCR" in text and "not read" not in text
    assert len(ocr_pictures) == 1


@pytest.mark.parametrize("best_only", [False, True])
def test_an_extraction_reads_pictures(open_library, ocr_pictures, monkeypatch, best_only):
    def reply(messages):
        is_shown = any("318 herons" in str(message.content) for message in messages)
        return json.dumps({"n": {"value": 318, "quote": "318 herons"} if is_shown else None})

    if best_only:
        monkeypatch.setattr(row._Reading, "fill", row._Reading._read_best_passages)
    data = paper(PROSE, PROSE + at(50, 590, CAPTION))
    cell = (
        open_library({"a.pdf": data}, [reply]).extract({"n": (int, "Herons")}, "a.pdf").evidence()
    )
    assert cell.value[0] == 318 and "Read by OCR." in cell.note[0]


def test_slow_ocr_does_not_keep_the_text_from_being_read(open_library, ocr_pictures, monkeypatch):
    go, recognise = threading.Event(), scans.recognise
    monkeypatch.setattr(scans, "recognise", lambda picture: go.wait(60) and recognise(picture))
    monkeypatch.setattr("research_assistant.library.cache._SHARE_OF_TIME_FOR_PICTURES", 0.01)
    assistant = open_library({"a.pdf": PAPER})
    try:
        text = read(assistant, "a.pdf")
    finally:
        go.set()
    assert "table not read]" in text and "OCR is still reading" in text


def test_tables_come_first_and_the_rest_stay_named(ocr_pictures, monkeypatch):
    monkeypatch.setattr(pictures, "MAX_OCR_PICTURES", 1)
    data = paper(PROSE + at(50, 365, "Fig. 1 A heron"), PROSE + at(50, 590, CAPTION))
    document = read_whole(data, "a.pdf")
    assert document.pages[0].text.endswith("[picture not read]\n\nFig. 1 A heron")
    assert [page.ocr for page in document.pages] == [False, True]
    assert document.note.endswith("Pictures are not read on page 1.")


def test_a_figures_drawing_is_never_called_read(ocr_pictures):
    assert "not what they draw, on page 1" in read_whole(paper(PROSE), "a.pdf").note


def test_letters_that_are_only_outlines_are_a_picture():
    outline = "0 0 m " + "1 2 3 4 5 6 c 5 1 2 1 0 0 c " * 3 + "f"
    letters = "".join(
        f"q 1 0 0 1 {x} {y} cm {outline} Q "
        for x in range(50, 400, 12)
        for y in range(450, 580, 14)
    )
    page = read_bytes(paper(PROSE + at(50, 590, CAPTION) + letters, images=()), "a.pdf").pages[0]
    assert page.text.endswith(f"{CAPTION}\n\n[picture of a table not read]")


@pytest.mark.parametrize(
    ("pages", "image"),
    [(1, (0.08, 50, 400)), (1, (0.25, 400, 690)), (3, (0.5, 100, 200)), (1, (0.5, 40, 560))],
    ids=["icon", "letterhead", "watermark", "background"],
)
def test_a_pdfs_decoration_makes_no_noise(pages, image):
    document = read_bytes(paper(*[PROSE] * pages, images=[image]), "a.pdf")
    assert document == read_bytes(paper(*[PROSE] * pages, images=()), "a.pdf")


def test_a_slides_picture_is_named_and_its_logo_is_not():
    document = read_bytes(saved(deck([3], [3, 6], [3, 0.5])), "a.pptx")
    assert [p.text for p in document.pages] == ["Counts", "Counts\n\n[picture not read]", "Counts"]
    assert document.note.startswith("Pictures are not read on page 2.")


def test_words_picture_is_read_or_named_and_its_logo_is_not(ocr_pictures, tmp_path):
    document = docx.Document()
    document.add_paragraph(CAPTION)
    document.add_picture(draw("PNG"), Inches(5))
    document.add_picture(draw("PNG"), Inches(0.5))
    document.sections[0].header.paragraphs[0].add_run().add_picture(draw("PNG"), Inches(3))
    document.save(path := tmp_path / "a.docx")
    named = read_document(path, pictures=False)
    assert named.pages[0].text == f"{CAPTION}\n\n[picture not read]"
    assert named.note == "Pictures are not read."
    (page,) = read_document(path).pages
    assert "318 herons" in page.text and page.ocr and len(ocr_pictures) == 1
