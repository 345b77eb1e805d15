"""Files that are easily misread without a word, as the model is shown them."""

import shutil
from pathlib import Path

import pytest

from research_assistant.tools.files import FilesTool

FILES = Path(__file__).parent / "files"


@pytest.fixture
def read(context, folder):
    def read_file(name, **options):
        shutil.copy(FILES / name, folder)
        return FilesTool(context=context).invoke({"action": "read", "filepath": name, **options})

    return read_file


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("symbols.docx", ["50 μg", "−80 °C", "21±3 g", "2 μm", "9 μl"]),
        ("equations.docx", ["y=3(x+2)", "(a+b)^2", "S=∑_(i=1)^n x", "∛(27)", "[1, 2; 3, 4]"]),
        ("struck.docx", ["~~400~~650 euros", "Hidden text is left out."]),
        ("tick_boxes.docx", ["Consent: ☐ Yes ☑ No", "Smoker: ☐ Yes ☑ No"]),
        ("formats.xlsx", ["3 × 10^6", "0.4%", "€1,200", "¥1,200", "00042", "5 mg", "South,shrew"]),
        ("formats.xls", ["North,0.4%\nNorth,~~400~~\n10^6,#DIV/0!"]),
        ("placeholder_zero.xlsx", ["12,30,=A2+B2 [not computed]"]),
        ("mathml_short.html", ["3×10^4 per day and the share 1/8."]),
        ("mathml_long.html", ["3×10^4 per day and the share 1/8 in", "| Placebo | 8 | 58 |"]),
        ("rowspan.html", ["| Placebo | 8 | 58 |"]),
        ("mail.eml", ["Subject: Wombat grant", "73,500 €"]),
        ("note.rtf", ["4€ per trap in Zürich"]),
        ("minutes.odt", ["The numbat count was 46."]),
        ("refs.bib", ["{Münzinger, Ada and Dvořák, Ivo}"]),
        ("article.xml", ["Schönberg was 10^3"]),
    ],
)
def test_a_file_reads_as_it_is_shown(read, name, parts):
    text = read(name)
    assert [part for part in parts if part not in text] == []


def test_every_row_of_a_merged_group_is_found(read):
    assert "of 400 matching rows" in read("merged_groups.xlsx", query="Birch")
    assert "Birch,plot-555,2" in read("merged_groups.xlsx", query="plot-555")
