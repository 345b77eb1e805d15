"""An answer as a file to paste from, and the way from a claim to its place."""

import base64
import io
import re
from dataclasses import replace

import docx
import pytest
from PIL import Image

from research_assistant import ResearchAssistantError
from tests.chat_server import calls, says
from tests.display.examples import hostile, plain, rich
from tests.documents.samples import pdf

COMMANDS = r"\input{/etc/hostname} $\input{x}$ ^^5cinput 100% a_b & #1 {} ~ 汉字 μ ≤ $x^2$ [2]"


@pytest.fixture
def answer(tmp_path):
    Image.new("RGB", (40, 20), "red").save(figure := tmp_path / "figure 1.png")
    return replace(rich(), artifacts=(figure,))


def test_markdown_lists_only_what_is_cited_and_brings_its_figures(answer, tmp_path):
    text = answer.save(tmp_path / "out/a.md").read_text(encoding="utf-8")
    assert "notes/survey.pdf" in text and "One bar a city" not in text and "]\\:" not in text
    assert (tmp_path / "out" / re.search(r"!\[.*?\]\((.*?)\)", text)[1]).is_file()
    assert "820" in text.partition("Not found")[2]


def test_word_has_the_table_the_figure_and_the_doubts(answer, tmp_path):
    document = docx.Document(answer.save(tmp_path / "a.docx"))
    runs = [run for paragraph in document.paragraphs for run in paragraph.runs]
    assert [run.text for run in runs if run.font.highlight_color] == ["820"]
    assert "[2, p. 4; 3]" in [run.text for run in runs]
    assert document.tables[0].cell(1, 1).text == "most" and len(document.inline_shapes) == 1


def test_latex_cites_pages_by_the_keys_of_its_bibliography(answer, tmp_path):
    text = answer.save(tmp_path / "a.tex").read_text(encoding="utf-8")
    key = re.search(r"\\cite\[p\.~4\]\{(.*?)\}", text)[1]
    assert f"{{{key}," in (tmp_path / "a.bib").read_text(encoding="utf-8")
    assert r"\unsupported{820}" in text and r"\includegraphics" in text


def test_a_models_text_never_becomes_a_command(tmp_path):
    text = plain(COMMANDS).save(tmp_path / "a.tex").read_text(encoding="utf-8")
    assert r"\input" not in text and "^^" not in text and r"\(x^2\)" in text


@pytest.mark.parametrize("suffix", [".md", ".html", ".docx", ".tex"])
def test_hostile_text_can_be_saved(suffix, tmp_path):
    assert hostile("http://127.0.0.1:9/").save(tmp_path / f"a{suffix}").stat().st_size


def test_a_users_own_bibliography_is_not_overwritten(tmp_path):
    (tmp_path / "a.bib").write_text("@book{mine}")
    with pytest.raises(ResearchAssistantError, match="of your own"):
        rich().save(tmp_path / "a.tex")
    assert (tmp_path / "a.bib").read_text() == "@book{mine}"


def test_formulas_are_typeset_and_prices_are_not():
    html = plain(r"So $\frac{a}{b}$ costs $5 or $10.")._repr_html_()
    assert html.count("<math") == 1 and "<mfrac>" in html and "$5 or $10" in html


def test_a_reference_links_to_its_page_and_shows_the_words_there(make, server, sample):
    (sample / "a b.pdf").write_bytes(pdf("Nothing here.", "Wolves walk 120 km."))
    server.script(
        calls("tools", "manage_files", action="read", filepath="a b.pdf", page=2),
        calls("tools", "manage_files", action="write", filepath="n.txt", content="far"),
        says("Wolves walk 120 km [1]."),
    )
    html = make().ask("How far?")._repr_html_()
    assert 'href="./workspace/a%20b.pdf#page=2"' in html and re.search(
        r'href="\./[^"]*n\.txt"', html
    )
    picture = base64.b64decode(re.search(r'data:image/png;base64,([^"]*)', html)[1])
    colours = Image.open(io.BytesIO(picture)).convert("RGB").getcolors()
    assert any(red - blue > 100 for _, (red, _, blue) in colours)


@pytest.mark.parametrize(
    ("latex", "text"),
    [
        (r"\frac{a+b}{\sqrt{n}}", "(a+b)/(√(n))"),
        (r"e^{2x} + y_{ij}", "e<2x>+y<ij>"),
        (r"\bar{x} \le 3", "x\u0304 ≤ 3"),
        (r"\binom{n}{k}", "(n choose k)"),
    ],
)
def test_a_formula_in_word_keeps_its_meaning(latex, text, tmp_path):
    document = docx.Document(plain(f"So $${latex}$$").save(tmp_path / "a.docx"))
    runs = [run for paragraph in document.paragraphs for run in paragraph.runs]
    assert text in "".join(
        f"<{run.text}>" if run.font.superscript or run.font.subscript else run.text for run in runs
    )


@pytest.mark.parametrize("suffix", [".md", ".tex"])
def test_a_figure_that_is_left_out_is_named(suffix, tmp_path):
    answer = plain("Drawn.", artifacts=(tmp_path / "gone.png", tmp_path / "map.svg"))
    text = answer.save(tmp_path / f"a{suffix}").read_text(encoding="utf-8")
    assert "left out: gone.png (no longer there)" in text and "left out: map.svg" in text
