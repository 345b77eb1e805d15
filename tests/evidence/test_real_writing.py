"""The checks, on figures and references as researchers write them."""

from pathlib import Path

import pytest

from research_assistant import Answer, Source
from research_assistant.display.escaping import summarize_checks
from research_assistant.evidence.checks import check_answer
from research_assistant.evidence.statements import add_citations
from tests.chat_server import calls, says

FIGURES = (Path(__file__).parent / "files/figures.txt").read_text(encoding="utf-8")
TABLE = (
    "| Model | Precision | Recall |\n|---|---|---|\n| BERT | 94.9 | 88.2 |\n| LSTM | 91.3 | 85.6 |"
)
OUTPUT = "TtestResult(statistic=12.41, pvalue=6.58e-27, df=198)"


def checks(text, *texts, kind="file", question="What?", **details):
    sources = tuple(
        Source(number=n, kind=kind, locator=f"{n}.md", text=each, **details)
        for n, each in enumerate(texts, 1)
    )
    return check_answer(Answer(question=question, text=text, status="answered", sources=sources))


def doubts(*args, **options):
    return [c.text for c in checks(*args, **options) if c.flagged and c.kind != "citation"]


@pytest.mark.parametrize(
    ("text", "flagged"),
    [
        ("The titre was 4 × 10⁹ per ml [1].", 1),
        ("The titre was 4,000,000 per ml [1].", 0),
        (r"The test gave $p = 3.2 \times 10^{-5}$ [1].", 0),
        ("Each rat got 50 g [1].", 1),
        ("Each rat got 0.05 g [1].", 0),
        ("Each rat got 50 milligrams [1].", 0),
        ("The fee was $480 [1].", 1),
        ("The fee was 480 euros [1].", 0),
        ("Each rat got 50 mg (https://example.org/rats, doi:10.1234/abcd.5) [1].", 2),
    ],
)
def test_powers_units_currencies_and_links(make, server, sample, text, flagged):
    (sample / "figures.txt").write_text(FIGURES, encoding="utf-8")
    server.script(calls("tools", "manage_files", action="read", filepath="figures.txt"), says(text))
    assert sum(not check.supported for check in make().ask("What?").checks) == flagged


def test_json_is_checked_for_its_values_and_its_strings_are_no_quotations():
    assert doubts('```json\n{"f1": 38.4}\n```', "The F1 was 94.9.") == ["38.4"]
    assert checks('{"model name": "a bidirectional encoder"}', "BERT") == ()


def test_a_figure_must_be_in_the_source_cited_and_reference_numbers_are_no_evidence():
    assert doubts("It cuts errors by 41% [2].", "classification [41, 70]", "Less.") == ["41%"]
    assert doubts("It cuts errors by 41% [2].", "Errors fell 41%.", "Less.") == ["41%"]
    assert doubts("It cuts errors by 41% [1].", "Errors fell 41%.", "Less.") == []


@pytest.mark.parametrize(
    "text",
    [
        "It differs (p < 0.001) [1].",
        "It gave p = 6.58 × 10⁻²⁷ [1].",
        r"It gave $p = 6.58 \times 10^{-27}$ [1].",
        "We give the 95% CI, and test at α = 0.05 [1].",
    ],
)
def test_bounds_and_conventions_of_statistics(text):
    assert doubts(text, OUTPUT, kind="code") == []


def test_a_bound_that_the_output_breaks_is_flagged():
    assert doubts("It differs (p < 0.001) [1].", "pvalue=0.04", kind="code") != []


def test_a_figure_that_follows_from_others_is_derived():
    found = checks("BERT is 3.6 points above (94.9 against 91.3) [1].", "BERT has 94.9; LSTM 91.3.")
    assert [(c.verdict, c.supported) for c in found if c.text == "3.6"] == [("derived", True)]
    assert doubts("It is 4.6 above (94.9 against 91.3) [1].", "BERT has 94.9; LSTM 91.3.") == [
        "4.6"
    ]


def test_what_is_no_claim():
    assert doubts("Of your 13 papers, one says so [1].", "So.", question="My 13 papers?") == []
    assert doubts("Lee (2019) saw it [1].", "We saw it.", authors=("Ann Lee",), year=2019) == []
    assert doubts('The so-called "black box" was opened [1].', "We looked inside.") == []


def test_a_figure_from_a_table_must_match_its_row_and_column():
    assert doubts("BERT has a recall of 88.2 [1].", TABLE) == []
    assert doubts("BERT has a recall of 85.6 [1].", TABLE) == ["85.6"]
    assert doubts("BERT has a recall of 94.9 [1].", TABLE) == ["94.9"]


def test_an_invented_paper_is_flagged():
    [doubt] = doubts("It was shown before (Smith & Jones, 2018) [1].", "It was shown in 2018.")
    assert "Smith" in doubt


def test_meaning_is_said_to_be_unchecked(make, server):
    server.script(
        calls("tools", "search_academic", query="ReAct"), says("The authors withdrew it [1].")
    )
    answer = make().ask("What became of it?")
    assert summarize_checks(answer).endswith("1 sentence not checked for meaning")
    assert "1 sentence not checked" in answer._repr_html_()
    assert "1 sentence not checked" in answer.to_markdown()


@pytest.mark.parametrize(
    ("text", "source", "flagged"),
    [
        ("It rose 50% [1].", "Each got 50 mg.", ["50%"]),
        ("It rose 50% [1].", "Each paid $50.", ["50%"]),
        ("It rose 50% [1].", "The rise was 0.5 overall.", []),
        ("HR 1.2 (95% CI 0.99–1.45) [1].", "HR 1.2 (95% CI 1.02–1.45)", ["0.99"]),
        ("HR 1.2 (95% CI: 0.95, 1.45) [1].", "HR 1.2 (95% CI 1.02–1.45)", ["0.95"]),
        ("HR 1.2 (95% CI 0.99 to 1.45) [1].", "HR 1.2 (0.99–1.45)", []),
        ("It was 5.8 billion [1].", "revenue_millions\n5.8", ["5.8 billion"]),
        ("It was 5.8 million [1].", "revenue_millions\n5.8", []),
        ("收入为5.8亿 [1]。", "收入（万元）\n5.8", ["5.8亿"]),
        ("It began in March 2021 [1].", "It ran from March 2020 to June 2021.", ["March 2021"]),
        ("It held, p ≤ 0.001 [1].", "It held (p ≤ 0.001).", []),
        ("It held, p ≥ 0.001 [1].", "It held (p <= 0.001).", ["0.001"]),
        ("Deaths fell from 12 to 1 [1].", "Deaths fell from 12 to 7.", ["1"]),
    ],
)
def test_equal_digits_do_not_make_the_same_figure(text, source, flagged):
    assert doubts(text, source) == flagged


def test_a_chinese_sentence_finds_its_source_by_its_words():
    texts = ["蜜蜂通过舞蹈告诉同伴花的方向。", "这项试验招募了成年患者，并且随访两年。"]
    sources = [Source(number=n, kind="file", locator="a", text=t) for n, t in enumerate(texts, 1)]
    assert add_citations("试验随访了成年患者。", sources) == "试验随访了成年患者 [2]。"
