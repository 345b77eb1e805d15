import gc
from concurrent.futures import ThreadPoolExecutor

import pytest
from pypdf import PdfWriter
from pypdf.annotations import FreeText
from pypdf.generic import NameObject

from research_assistant.documents import ocr, read_document
from tests.documents.printing import FILES, at, line, paragraph, read, table, text_of, writer

ROWS = [("Site", "May", "June", "July"), ("North", "12", "", "30"), ("", "", "7", "11")]
GRID = "| Site | May | June | July |\n| North | 12 |  | 30 |\n|  |  | 7 | 11 |"


def up(text):
    return text, 4, 7


def down(text):
    return text, -2, 7


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("exponents", ["4 × 10^5 cells", "10^−3 mol/L", "250^9", "6 × 10^7 reads", "35 m^2."]),
        ("filled_form", ["vials: 137", "site: Harbour annex", "Consent given: ☒"]),
        ("hyphens", ["bioluminescence", "breakwater"]),
        ("soft_hyphens", ["bioluminescence", "photosynthesis", "dinoflagellates"]),
    ],
)
def test_a_file_reads_as_it_is_printed(name, parts):
    document = read_document(FILES / f"{name}.pdf")
    assert [part for part in parts if part not in document.pages[0].text] == []
    assert document.note == ""


def test_text_that_cannot_be_decoded_says_so(monkeypatch):
    monkeypatch.setattr(ocr, "has_ocr", lambda: False)
    document = read_document(FILES / "no_unicode_map.pdf")
    assert document.pages[0].text == "[text that cannot be decoded]"
    assert "cannot be decoded, and is marked, on page 1" in document.note
    assert '".[ocr]"' in document.note


def test_a_symbol_that_its_font_calls_a_digit_is_marked():
    document = read(writer(line("Range 31.3", ("2", 0, 10, "AdvP7DA6"), "48.3")))
    assert document.pages[0].text == "Range 31.3\ufffd48.3"
    assert "cannot be decoded" in document.note


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (["10", up("-3"), " M"], "10^-3 M"),
        (["10", ("5", 4, 10), " cells"], "10^5 cells"),
        (["10", up("5"), "2"], "10^5 2"),
        (["2", up("n+1")], "2^(n+1)"),
        (["in mice", up("12,13"), "."], "in mice^12,13."),
        ([up("3"), "250 were lost"], "^3 250 were lost"),
        (["the 21", up("st"), " day"], "the 21st day"),
        (["CO", down("2"), " and H", down("2"), "O"], "CO2 and H2O"),
        (["101", down("2")], "101_2"),
        (["log", down("10"), "5"], "log10 5"),
        (["1", ("20", 0, 10, "Courier")], "120"),
    ],
)
def test_raised_and_lowered_text_never_changes_a_number(parts, expected):
    assert text_of(line(*parts)) == expected


@pytest.mark.parametrize(
    ("first", "second", "elsewhere", "expected"),
    [
        ("IL-", "6", "", "IL-6"),
        ("10-", "20", "", "10-20"),
        ("well-", "known", "", "well-known"),
        ("non-", "Hodgkin", "", "non-Hodgkin"),
        ("high-", "er", "", "higher"),
        ("pre-", "and post", "", "pre- and post"),
        ("co-", "operate", "They co-operate.", "co-operate"),
        ("co-", "operate", "They cooperate.", "cooperate"),
        ("dose-", "response", "A response to each dose.", "dose-response"),
        ("https://a.org/my-", "data", "", "https://a.org/my-data"),
    ],
)
def test_a_hyphen_at_the_end_of_a_line_stays_only_if_real(first, second, elsewhere, expected):
    assert f"It is {expected} here" in text_of(
        paragraph(f"It is {first}", f"{second} here"), at(50, 700, elsewhere)
    )


def test_an_accent_that_is_printed_separately_joins_its_letter():
    assert text_of("BT /Helvetica 10 Tf 50 700 Td [(M) -110 <a8> 443 (uller)] TJ ET") == "Müller"


def test_headings_and_paragraphs_stand_apart():
    page = paragraph("One line", "and another.") + at(50, 660, "References", 13) + at(50, 645, "A.")
    assert text_of(page) == "One line\nand another.\n\nReferences\n\nA."


def test_an_empty_cell_keeps_its_place():
    assert text_of(table(*ROWS)) == GRID


def test_a_row_with_a_wrapped_cell_stays_whole():
    wrapped = paragraph("Far east", "marsh", y=558) + at(150, 558, "4") + at(350, 558, "9")
    assert text_of(table(*ROWS) + wrapped) == f"{GRID}\n| Far east marsh | 4 |  | 9 |"


def test_a_crowded_header_still_names_its_columns():
    rows = [("Arm", "Dose", "Week", "Score"), ("A", "5", "", "58"), ("B", "6", "", "61")]
    assert text_of(table(*rows, xs=(50, 72, 99, 128))).splitlines() == [
        "| Arm | Dose | Week | Score |",
        "| A | 5 |  | 58 |",
        "| B | 6 |  | 61 |",
    ]


def test_a_heading_set_left_stays_over_numbers_set_right():
    page = table(("Site", "N", "Sum"), xs=(50, 150, 250))
    page += table(("North", "", "30"), ("South", "7", "11"), xs=(50, 220, 320), y=586)
    assert text_of(page) == "| Site | N | Sum |\n| North |  | 30 |\n| South | 7 | 11 |"


def test_cells_that_letter_spacing_sets_apart_stay_apart():
    page = table(ROWS[0]) + at(50, 586, "North") + "94 Tc " + at(150, 586, "035")
    assert text_of(page).endswith("| North | 0 | 3 | 5 |")


def test_an_operator_does_not_part_a_cell():
    head = at(50, 600, "Site") + at(150, 600, "Birds") + at(175, 600, "=") + at(184, 600, "31")
    page = head + at(250, 600, "Days") + table(("North", "9", "2"), xs=(50, 150, 250), y=586)
    assert text_of(page) == "| Site | Birds = 31 | Days |\n| North | 9 | 2 |"


def test_stretched_prose_is_not_a_table():
    lines = ("we saw the birds", "on all the days", "of that wet year")
    assert text_of("9 Tw " + paragraph(*lines)) == "\n".join(lines)


@pytest.mark.parametrize("angle", [90, 180, 270])
@pytest.mark.parametrize("in_content", [False, True])
def test_a_turned_page_reads_the_same(angle, in_content):
    pdf = writer(line("Seeded 10", up("5"), " cells") + table(*ROWS))
    pdf.pages[0].rotate(angle)
    if in_content:
        pdf.pages[0].transfer_rotation_to_content()
    assert read(pdf).pages[0].text == f"Seeded 10^5 cells\n\n{GRID}"


def test_a_running_head_is_given_once():
    pages = [at(50, 770, f"Heron Letters 12, page {n}") + at(50, 700, "Body") for n in (7, 8, 9)]
    assert text_of(*pages) == "Heron Letters 12, page 7\n\nBody\nBody\nBody"


def test_a_head_that_says_something_new_is_kept():
    pages = [at(50, 770, f"Patient {n}") + at(50, 700, "Body") for n in (1, 2, 3)]
    assert text_of(*pages).count("Patient") == 3


def test_an_empty_box_and_a_typed_note_are_read():
    pdf = PdfWriter(clone_from=FILES / "filled_form.pdf")
    for widget in (each.get_object() for each in pdf.pages[0]["/Annots"]):
        if widget.get("/FT") == "/Btn":
            widget[NameObject("/AS")] = widget[NameObject("/V")] = NameObject("/Off")
    pdf.add_annotation(0, FreeText(text="Two vials broke", rect=(50, 50, 200, 70)))
    text = read(pdf).pages[0].text
    assert "Consent given: ☐" in text
    assert "Two vials broke" in text


def test_threads_read_the_same_as_one():
    paths = [FILES / f"{name}.pdf" for name in ("exponents", "filled_form", "hyphens")]
    expected = [read_document(path) for path in paths]
    with ThreadPoolExecutor(8) as pool:
        documents = pool.map(read_document, paths * 40)
        gc.collect()
        assert list(documents) == expected * 40
