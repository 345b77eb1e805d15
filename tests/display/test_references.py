"""An answer exports as Markdown and BibTeX in which nobody's text goes live."""

from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html
from markdown_it import MarkdownIt

from research_assistant.display.bibtex import group_by_document, to_bibtex
from research_assistant.results import Answer, Check, Source
from research_assistant.studies.export import save_rows
from research_assistant.studies.questions.reader import read_questions
from research_assistant.studies.rows import make_answer_columns

PAPER = Source(
    number=1,
    kind="paper",
    locator="https://example.org/a_b",
    title="The R&D of 50% {BERT",
    text="Abstract.",
    authors=("Zoë Müller", "张三", "Food and Drug Office"),
    year=2021,
    venue="Letters",
    doi="10.1000/x_1",
)
QUERY = Source(number=2, kind="sql", locator="SELECT '\n```\n'", text="n\n820")
CHECKS = (
    Check(kind="number", text="820", supported=True, source=QUERY),
    Check(kind="number", text="77", supported=False),
)


def answer(text="Yes.", status="answered", **parts):
    return Answer(question="Why?", text=text, status=status, **parts)


def rendered(answer):
    page = MarkdownIt().enable("table").render(answer.to_markdown())
    return html.fragment_fromstring(page, create_parent=True)


def test_markdown_has_references_doubts_and_figures():
    file = Source(number=3, kind="file", locator="a_b.pdf", page=4, text="")
    artifacts = (Path("out/my plot.png"), Path("out/rows.csv"))
    page = rendered(answer(sources=(PAPER, QUERY, file), checks=CHECKS, artifacts=artifacts))
    assert page.xpath("//li/text()") == ["Not found in the sources: 77"]
    assert page.xpath("//img/@src") == ["out/my%20plot.png"]
    assert page.xpath("//a/@href") == [PAPER.locator]
    assert page.xpath("//code/text()") == [f"{QUERY.locator}\n", "n\n820\n"]
    assert "[3] a_b.pdf, p. 4" in page.text_content()
    assert f"(2021). {PAPER.title}. Letters." in page.text_content()


def test_ordinary_markdown_is_kept():
    text = "**A** < b [1], `<i>`, [x](https://example.org)\n\n```html\n<b>![a](b)\n```"
    assert answer(text).to_markdown() == f"{text}\n"


def test_a_run_that_did_not_finish_says_so():
    markdown = answer("", "step_limit", error="Out of steps.").to_markdown()
    assert markdown == "**Status: step limit.** Out of steps.\n"


PIECES = [*"`\\!\n|> ", "```", "\n\n", "    ", "<img src=x>", "<script>", "![a](//h/i.png)"]
PIECES += ["![a]", "[a]: //h/i.png", "\n|-|-|\n", "<!--", "- ", "[b](data:image/png;x)", "\ud800"]


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_no_text_goes_live_or_hides_the_references(text):
    sources = (replace(PAPER, title=text, locator=text), replace(QUERY, locator=text, text=text))
    page = rendered(answer(text, "error", error=text, sources=sources))
    assert page.xpath("//img | //script | //comment() | //a[starts-with(@href, 'data')]") == []
    assert "References" in page.xpath("//h2/text()")


def test_bibtex_escapes_and_keeps_names_whole():
    assert answer(sources=(PAPER, QUERY)).to_bibtex() == (
        "@article{muller2021r,\n"
        "  author = {Zoë Müller and {张三} and {Food and Drug Office}},\n"
        "  title = {{The R\\&D of 50\\% \\textbraceleft{}BERT}},\n"
        "  journal = {Letters},\n"
        "  year = {2021},\n"
        "  doi = {10.1000/x_1},\n"
        "  url = {https://example.org/a_b},\n"
        "}\n"
    )


def test_bibtex_has_each_paper_once_under_its_own_key():
    again = replace(PAPER, kind="page", locator="b", title="", doi="https://doi.org/10.1000/X_1")
    other = replace(PAPER, locator="c", title="R again", doi="")
    lines = answer(sources=(PAPER, again, other)).to_bibtex().splitlines()
    assert [line for line in lines if line.startswith("@")] == [
        *["@article{muller2021r,", "@article{muller2021r-2,"]
    ]


def test_no_papers_give_no_bibtex():
    assert answer(sources=(QUERY,)).to_bibtex() == ""


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl"])
def test_saved_rows_say_what_is_supported_and_read_back_as_questions(tmp_path, suffix):
    columns = make_answer_columns(answer(checks=CHECKS))
    assert (columns["supported"], columns["unsupported"]) == (0.5, "77")
    assert make_answer_columns(answer())["supported"] is None
    save_rows([{"question": "Why?", **columns}], tmp_path / f"r{suffix}")
    assert read_questions(tmp_path / f"r{suffix}") == read_questions(["Why?"])


def test_namesakes_are_two_references_and_so_are_two_files_of_a_paper():
    namesake = replace(PAPER, number=2, locator="https://example.org/c", doi="10.1000/other")
    files = [replace(PAPER, kind="file", locator=name) for name in ("main.pdf", "extra.pdf")]
    assert len(group_by_document([PAPER, namesake])) == len(group_by_document(files)) == 2
    assert to_bibtex(files).count("@") == 1
