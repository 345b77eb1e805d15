"""Whether a quotation bears out a cell: its value, for its column, in that sense."""

from typing import Literal

import pytest

from research_assistant.documents import Document, Page
from research_assistant.studies.extraction.cells import check_cell
from research_assistant.studies.extraction.columns import read_columns

SAFE = "No major complications such as septic shock or death were reported"
ARMS = "We randomised 410 adults, 202 to aspirin and 208 to placebo"
SEXES = "| Item | Kind | n |\n| Sex | Male/Female | 23/8 |\n| Age | Median | 69 |"
DESIGN = Literal["trial", "cohort"]


def supported(quote, name, kind, value, text=None):
    [column] = read_columns({name: (kind, name)})
    document = Document(title="", pages=(Page(1, text or f"{quote}."),))
    return check_cell({"value": value, "quote": quote}, column, document)["supported"]


@pytest.mark.parametrize(
    ("quote", "name", "kind", "value", "expected"),
    [
        ("Twenty-four patients took part", "n", int, 24, True),
        ("Yao et al., 2022", "Year of publication", int, 2022, True),
        ("1,204 women", "Number of women", int, 1204, True),
        ("a mean of 119.6 days", "Mean days", int, 120, False),
        ("a fall of 12.5%", "Fall", float, 12.5, True),
        ("this randomized, controlled trial", "design", str, "randomised trial", True),
        ("this cohort was followed", "design", str, "randomised trial", False),
        ("each got 5 mg daily", "dose", str, "50 mg daily", False),
        ("a cohort of nurses", "design", DESIGN, "trial", False),
        ("a cohort of nurses", "design", DESIGN, "cohort", True),
        ("nurses were followed for years", "design", DESIGN, "cohort", None),
        ("in Peru and Chile", "countries", list[str], ["Peru", "Bolivia"], False),
        ("这是一项队列研究", "design", str, "队列研究", True),
        (SAFE, "harms", str, "Septic shock and death were reported", False),
        (SAFE, "harms", str, "No major complications", True),
        ("the", "decision", Literal["include", "exclude"], "include", False),
        ("Three patients died", "Double blind", bool, True, None),
        ("Three patients died", "Age", int, 3, None),
        ("The trial was double-blind", "Double blind", bool, True, True),
        ("The trial was single-blind", "Double blind", bool, True, None),
        ("The trial was not double-blind", "Double blind", bool, True, False),
        ("The trial was not double-blind", "Double blind", bool, False, True),
        ("The trial was double-blind", "Double blind", bool, False, None),
        (ARMS, "n_control", int, 208, True),
        (ARMS, "n_control", int, 202, False),
        (ARMS, "n_control", int, 410, None),
        (ARMS, "n_aspirin", int, 208, False),
        ("16 of 20 recovered", "Recovered", int, 16, True),
    ],
)
def test_what_a_quotation_bears_out(quote, name, kind, value, expected):
    assert supported(quote, name, kind, value) is expected


def test_a_quotation_is_read_with_what_it_leaves_out():
    assert (
        supported("septic shock or death were reported", "harms", str, "septic shock", SAFE) is None
    )
    assert (
        supported("did ... reduce pain", "effect", str, "reduced pain", "It did not reduce pain.")
        is False
    )
    assert supported("Male/Female | 23/8", "Women", int, 8, SEXES) is True
    assert supported("Male/Female | 23/8", "Women", int, 23, SEXES) is False


@pytest.mark.parametrize(("value", "expected"), [(16, True), (15, False)])
def test_a_count_that_follows_from_a_share_is_derived(value, expected):
    assert (
        supported("80% of the 20 patients recovered", "Patients recovered", int, value) is expected
    )
