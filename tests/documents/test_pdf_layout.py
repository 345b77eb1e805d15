"""Line numbers, tables that go on over a page, and tables drawn column by column."""

import pytest

from tests.documents.printing import at, paragraph, read, shown, table, text_of, writer

PROSE = [
    "We sampled the northern marsh in spring and again in autumn, and in",
    "all we enrolled, after screening at the two district clinics, 212",
    "volunteers, of whom most were resident. The median follow-up was 18",
    "months, and the treatment was given to each one of them by intra-",
    "venous infusion at the clinic. No serious events were seen in any of",
    "the groups, and the rate of withdrawal was low throughout the study.",
    "A second survey is planned for the next year in the southern marsh,",
    "where the water is deeper and the reeds are cut less often. Both of",
    "the surveys use the same forms, and the same staff will fill them in.",
    "The protocol was agreed with the local council before the work began,",
    "and every household received a letter about it.",
]
REFERENCES = [f"Smith J, Lee K. Waders of the tidal marsh. Bird Study 200{n}" for n in range(6)]


def manuscript(lines, start=1, *, x=40, every=1, drawn="before", size=10):
    """Double-spaced lines, whose numbers are drawn before or after each, or after them all."""
    texts = [at(72, 700 - 22 * n, text) for n, text in enumerate(lines)]
    numbers = [
        "" if (start + n) % every else at(x, 700 - 22 * n, str(start + n), size)
        for n in range(len(lines))
    ]
    if drawn == "apart":
        return "".join(texts + numbers)
    pairs = (numbers, texts) if drawn == "before" else (texts, numbers)
    return "".join(a + b for a, b in zip(*pairs, strict=True))


def unnumbered(lines):
    return manuscript(lines, every=1000)


@pytest.mark.parametrize("x", [40, 560])
@pytest.mark.parametrize("every", [1, 5])
@pytest.mark.parametrize("drawn", ["before", "after", "apart"])
@pytest.mark.parametrize("second", [1, 12])
def test_a_manuscript_reads_as_it_would_without_line_numbers(x, every, drawn, second):
    text = text_of(*(manuscript(PROSE, n, x=x, every=every, drawn=drawn) for n in (1, second)))
    assert text == text_of(unnumbered(PROSE), unnumbered(PROSE))
    assert "212\nvolunteers" in text and "intravenous" in text


def test_a_number_in_one_string_with_its_line_is_removed():
    page = "".join(
        f"BT /Helvetica 10 Tf 50 {700 - 22 * n} Td {shown(f'{n + 41}    {text}')} ET "
        for n, text in enumerate(PROSE)
    )
    assert text_of(page).split() == text_of(unnumbered(PROSE)).split()


def test_pages_with_no_prose_go_by_the_others_and_keep_their_own_numbers():
    pages = [
        ["Herons", "Ana Cruz"],
        PROSE,
        [f"{n} {r}" for n, r in enumerate(REFERENCES, 1)],
        ["End"],
    ]
    numbered = map(manuscript, pages, (1, 3, 14, 20))
    assert text_of(*numbered) == text_of(*map(unnumbered, pages))


def test_a_ruler_and_the_authors_own_numbers_both_go():
    ruler = "".join(at(8, 740 - 11.7 * n, str(n + 1)) for n in range(60))
    assert text_of(ruler + manuscript(PROSE)) == text_of(unnumbered(PROSE))


def test_a_table_in_a_manuscript_keeps_its_first_column():
    rows = [(str(n), "Marsh", str(7 * n)) for n in range(1, 7)]
    page = manuscript(PROSE) + table(*rows, xs=(72, 150, 250), y=400)
    assert text_of(page).endswith("\n".join(f"| {' | '.join(row)} |" for row in rows))


@pytest.mark.parametrize("step", [1, 5])
@pytest.mark.parametrize(
    "cells", [("Marsh", "7"), ("reeds cut in the spring of the year before", "")]
)
def test_a_first_column_that_counts_is_kept(step, cells):
    rows = [(str(step * n), *cells) for n in range(1, 9)]
    header = [] if cells[1] else [("Plot", "Care", "")]
    text = text_of(table(*header, *rows, xs=(50, 150, 450)))
    assert [word for word in text.split() if word.isdigit() and word != "7"] == [
        row[0] for row in rows if row[0] != "7"
    ]


@pytest.mark.parametrize("wraps", [False, True])
def test_a_numbered_reference_list_is_kept(wraps):
    page = "".join(
        at(50, 700 - 26 * n, str(n + 1))
        + paragraph(text, *["and more."] * wraps, x=72, y=700 - 26 * n)
        for n, text in enumerate(REFERENCES)
    )
    assert all(f"{n} Smith" in text_of(page) for n in range(1, 7))


HEAD = [
    ("Site", "Spring", "Summer", "Autumn"),
    ("North", "12", "4", "30"),
    ("South", "9", "7", "1"),
]


def write_rows(*rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


@pytest.mark.parametrize("shift", [0, 18])
@pytest.mark.parametrize(
    "rest",
    [
        [("Delta", "", "8", "15"), ("Ridge", "", "3", "2")],
        [("Delta", "", "", "15"), ("Ridge", "", "", "2")],
        [("Delta", "", "8", "15")],
    ],
)
def test_a_continued_table_keeps_its_empty_columns(rest, shift):
    more = table(*rest, xs=[x + shift for x in (50, 150, 250, 350)], y=700)
    titled = at(50, 720, "Table 1 Counts (continued)") + more
    text = text_of(table(*HEAD, y=120) + at(50, 70, "Counts are of adults."), more, titled)
    assert text.count(write_rows(*rest)) == 2


def test_a_last_row_at_the_top_of_a_page_is_no_running_head():
    first = at(50, 730, "Counts") + table(*HEAD, y=120)
    row = ("Delta", "", "8", "15")
    assert write_rows(row) in text_of(first, table(row, y=730) + paragraph(*PROSE, y=690))


def test_a_new_table_has_its_own_columns():
    rows = [("Site", "Depth", "Area"), ("Delta", "8", "15")]
    second = at(50, 720, "Table 2 Ponds") + table(*rows, xs=(50, 250, 350), y=700)
    assert text_of(table(*HEAD, y=120), second).endswith(write_rows(*rows))


def by_column(rows, pitch):
    cells = (
        (50 + 100 * x, 600 - pitch * y, text)
        for x, column in enumerate(zip(*rows, strict=True))
        for y, text in enumerate(column)
    )
    return "".join(at(*cell) for cell in cells if cell[2])


@pytest.mark.parametrize("pitch", [12, 16, 30])
@pytest.mark.parametrize(
    "rows",
    [
        [HEAD[0], ("North", "12", "", "30"), ("South", "", "7", ""), ("East", "5", "9", "11")],
        [
            ("Site", "Soil", "Cut"),
            ("North", "peat", "yes"),
            ("South", "", "no"),
            ("East", "clay", "no"),
        ],
        [HEAD[0], *((f"Pond {n}", str(n), "", f"{n}.5 (2)") for n in range(15))],
    ],
)
def test_a_table_drawn_column_by_column_is_read_by_row(rows, pitch):
    page = paragraph(*PROSE[:2], y=630) + by_column(rows, pitch) + at(50, 100, "Counts of adults.")
    assert f"212\n\n{write_rows(*rows)}\n\nCounts" in text_of(page)


def test_two_columns_drawn_apart_keep_their_pairs():
    rows = [("Site", "N"), ("North", "12"), ("South", ""), ("East", "5")]
    assert text_of(by_column(rows, 14)) == "Site N\nNorth 12\nSouth\nEast 5"


def test_columns_of_prose_and_tables_side_by_side_stay_apart():
    lines = [text[:30] for text in PROSE[:3] + PROSE[4:]]
    assert "|" not in text_of("".join(paragraph(*lines, x=x) for x in (30, 220, 410)))
    rows = [*HEAD, ("East", "5", "9", "11")]
    pair = table(*rows, xs=(30, 90, 150, 210)) + table(*rows, xs=(320, 380, 440, 500))
    assert text_of(pair).count(write_rows(*rows)) == 2


TITLE = "Counting herons in a tidal marsh"
NAMES = ("Ana Cruz", "Jo Miller", "Li Wei")
BODY = at(50, 640, "Abstract") + paragraph(*PROSE, y=625)


@pytest.mark.parametrize(
    "byline", ["Ana Cruz, Jo Miller and Li Wei", "Ana Cruz*, Jo Miller† and Li Wei*"]
)
@pytest.mark.parametrize("is_over", [False, True])
def test_a_line_of_authors_in_large_print_is_not_the_title(byline, is_over):
    parts = [(TITLE, 14), (byline, 16)][:: -1 if is_over else 1]
    page = "".join(at(50, y, *part) for y, part in zip((730, 700), parts, strict=True)) + BODY
    for info in ({}, {"Title": byline}):
        paper = read(writer(page, **info))
        assert (paper.title, paper.authors) == (TITLE, NAMES)


@pytest.mark.parametrize("size", [11, 14])
def test_a_title_no_larger_than_its_authors_is_found(size):
    page = at(50, 730, TITLE, size) + at(50, 710, "Ana Cruz*, Jo Miller† and Li Wei", 14) + BODY
    assert read(writer(page)).title == TITLE


def test_a_title_that_looks_like_names_is_kept():
    title = "Wading Birds, Tidal Flats and Rising Seas"
    page = at(50, 770, "Letters in ecology", 12) + at(50, 730, title, 18)
    assert read(writer(page + at(50, 700, ", ".join(NAMES)) + BODY)).title == title
