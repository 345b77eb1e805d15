"""Markdown's tables that are laid out with spaces read as those with pipes do."""

import pytest

from research_assistant.documents import read_bytes

PIPES = "| Outcome | Drug | Placebo |\n| --- | --- | --- |\n| Death | 3 (5) | 9 (15) |\n"
LAYOUTS = {
    "simple": """
  Outcome   Drug    Placebo
  --------- ------- ---------
  Death     3 (5)   9 (15)
""",
    "right-aligned": """
Outcome        Drug    Placebo
-------  ---------- ----------
Death         3 (5)     9 (15)
""",
    "boxed": """
---------------------------
Outcome   Drug    Placebo
--------- ------- ---------
Death     3       9
          (5)     (15)

Stroke    1       2
---------------------------
""",
    "restructured": """
========= ======= =========
Outcome   Drug    Placebo
========= ======= =========
Death     3 (5)   9 (15)
========= ======= =========
""",
}


def read(text):
    return read_bytes(text.encode(), "a.md").pages[0].text


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_table_is_read_with_pipes(layout):
    text = read(f"Before.\n{LAYOUTS[layout]}\nAfter.")
    assert text.startswith(f"Before.\n\n{PIPES}") and text.endswith("|\n\nAfter.")


def test_an_empty_cell_keeps_its_column():
    table = "Arm     Deaths   Strokes\n------- -------- -------\nDrug             4\n"
    assert "| Drug |  | 4 |" in read(table)


def test_headings_span_the_subheadings_that_repeat():
    table = (
        "        Drug     Placebo\n"
        "------- -------- --------- -------- --------\n"
        "        Before   After     Before   After\n"
        "Pain    7        3         7        6\n"
    )
    assert read(table).startswith("|  | Drug | Drug | Placebo | Placebo |")


@pytest.mark.parametrize(
    "text",
    [
        "```\na   b\n--- ---\n1   2\n```",
        "A heading\n---------\n\nText.",
        "Text.\n\n-- -- --\n\nMore.",
        "::: note\nText.\n:::",
    ],
)
def test_other_text_is_left_as_it_is(text):
    assert read(text) == text
