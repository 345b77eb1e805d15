"""A claim is supported only if its source has it in the same sense."""

import pytest

from research_assistant import Check
from research_assistant.evidence.meaning import settle_claims
from tests.evidence.test_real_writing import checks

ARMS = "The placebo arm had 208 patients and the drug arm had 195."
VERSUS = "Nausea was less common with aspirin than with placebo (12% vs 20%)."
LISTED = (
    "Relapse occurred in 12%, 15% and 31% of the yoga, walking and control groups, respectively."
)
MIXED = "Pain fell by 12%, while fatigue rose by 5%."
SUBHEADINGS = """| No. | Length (cm) | Mean |
| Control group (n = 14) |  |  |
| 1 | 3.1 | 3.7 |
| Test group (n = 15) |  |  |
| 1 | 2.5 | 2.2 |"""


def states(text, source, **options):
    found = checks(f"{text} [1]", source, **options)
    return {check.state for check in found if check.kind != "citation" or not check.supported}


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("It did not reduce mortality.", 'It "did ... reduce mortality".'),
        ("It did not reduce mortality.", 'It "did [indeed] reduce mortality".'),
        ("It did reduce mortality.", 'It "did [not] reduce mortality".'),
        ("There was no evidence that it works.", '"There was … evidence that it works."'),
        ("There was no evidence that it works.", 'They found "evidence that it works".'),
        ("该药未能降低死亡率。", "作者说“该药……降低死亡率”。"),
        ("Mortality fell by 12%.", "Mortality rose by 12%."),
        ("It fell by 12%.", "It rose by 12%."),
        ("死亡率下降了12%。", "死亡率上升了12%。"),
        ("The drug did not reduce mortality.", "The drug reduced mortality."),
        (ARMS, "The drug arm had 208."),
        ("安慰剂组有208人，治疗组有195人。", "治疗组有208人。"),
        (VERSUS, "Nausea occurred in 20% with aspirin."),
        (VERSUS, "Nausea was less common with placebo than with aspirin (12% vs 20%)."),
        (LISTED, "Relapse occurred in 15% of the yoga group."),
        (SUBHEADINGS, "The mean was 2.2 in the control group and 3.7 in the test group."),
        ("Three patients died.", "Nine died."),
        (
            "The difference was not significant (P = 0.31).",
            "The difference was significant (P = 0.31).",
        ),
        ("两组差异不显著（P=0.31）。", "两组差异显著（P=0.31）。"),
        ("Three patients died.", "Nine patients died."),
    ],
)
def test_the_opposite_is_flagged(source, text):
    assert "flagged" in states(text, source)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("The placebo arm had 208.", "The drug arm had 208."),
        ("The placebo arm had 208 patients.", "The drug arm had 208 patients."),
        ("In the placebo group, 208 patients were enrolled.", "The drug group enrolled 208."),
        ("Mortality fell by 12%.", "Pain fell by 12%."),
        ("Mortality fell by 12%.", "死亡率上升了12%。"),
        (MIXED, "Pain rose by 12%."),
        (MIXED, "Fatigue rose by 12%."),
        (ARMS, "The active group had 208."),
        (ARMS, "The treatment group had 208."),
        ("Men had mean age 45 and women mean age 52.", "Women had mean age 45."),
        ("Men scored 45 (SD 4.1) and women 52 (SD 6.3).", "Women had SD 4.1."),
        (ARMS, '"The placebo arm had ... 195."'),
        ("Survival was 38% and 28% (P = .42).", "Survival improved significantly, to 38%."),
        (VERSUS, 'With placebo, "12% vs 20%" means that nausea was more common with aspirin.'),
    ],
)
def test_what_code_cannot_confirm_is_not_supported(source, text):
    assert states(text, source) - {"supported"}


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("It did not reduce mortality.", 'It "did not reduce mortality".'),
        ("It did, in both trials, reduce mortality.", 'It "did ... reduce mortality".'),
        ("Mortality fell by 12%.", "There was a 12% reduction in deaths."),
        ("Mortality fell by 12%.", "死亡率下降了12%。"),
        ("The change in weight was -3.2 kg.", "Weight fell by 3.2 kg."),
        (ARMS, "The drug arm had 195."),
        (ARMS, "The treatment group had 195."),
        (ARMS, "There were 195 on the drug and 208 controls."),
        (VERSUS, "Nausea occurred in 12% with aspirin."),
        (VERSUS, "Nausea was more common with placebo than with aspirin (20% vs 12%)."),
        (LISTED, "Relapse occurred in 15% of the walking group."),
        (MIXED, "Fatigue increased by 5%."),
        (SUBHEADINGS, "The mean was 3.7 in the control group and 2.2 in the test group."),
        ("Three patients died.", "Three died, for two reasons."),
        ("# Tern survey\n\nThe colony had 412 nests.", "The tern survey counted 412 nests."),
    ],
)
def test_the_same_in_other_words_is_supported(source, text):
    assert states(text, source) == {"supported"}


def test_a_bare_figure_is_about_what_the_question_names():
    assert states("195", ARMS, question="How many were in the drug arm?") == {"supported"}
    assert states("208", ARMS, question="How many were in the drug arm?") == {"flagged"}


@pytest.mark.parametrize(
    ("verdict", "state"), [("found", "supported"), ("not_checked", "not checked")]
)
def test_a_sentence_that_is_entailed_settles_only_its_own_unchecked_figures(verdict, state):
    first = "The active group had 195 [1]."
    claims = checks(f"{first} The active group had 208, or 77 [1].", ARMS)
    judged = Check(kind="statement", text=first, supported=verdict == "found", verdict=verdict)
    settled = [c.state for c in settle_claims(claims, [judged]) if c.kind == "number"]
    assert settled == [state, "not checked", "flagged"]
