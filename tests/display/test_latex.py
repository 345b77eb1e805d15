"""A saved `.tex` file compiles with its `.bib`, and the PDF says what the answer says."""

from dataclasses import replace

import docx
import pytest
from lxml import html
from PIL import Image

from research_assistant.display.latex_characters import list_symbols
from research_assistant.results import Source
from tests.display.examples import hostile, plain, rich
from tests.display.tex import compile_latex, require, squeeze

TITLES = {
    r"Tensions in $\Lambda$CDM": "Tensions in ΛCDM",
    r"Bi$_2$Se$_3$ and $^{13}$C at 10$^{-3}$ K": "Bi₂Se₃ and ¹³C at 10⁻³ K",
    r"{\it Gaia} and \textit{Ly$\alpha$ haloes} at z~6": "Gaia and Lyα haloes at z~6",
    r"Schr\"odinger's cat in 50% of R\&D": "Schrödinger's cat in 50% of R&D",
    r"SU$(2)$ and CO\textsubscript{2}": "SU(2) and CO₂",
    "α-Synuclein and DNA": "α-Synuclein and DNA",
    "From $5 to $10 a genome": "From $5 to $10 a genome",
    r"$B \to K$ in $3+1$ dimensions": "B→K in 3+1 dimensions",
    r"An \emph{unclosed group": r"An \emph{unclosed group",
    r"On \write{x} and $\unheard{y}$": r"On \write{x} and $\unheard{y}$",
}


def paper(number=1, **details):
    return Source(
        number=number, kind="paper", locator=f"https://a.org/{number}", text="", **details
    )


def print_text(text, folder, *sources):
    return compile_latex(plain(text, sources=sources).save(folder / "a.tex"))


def test_an_answer_prints_with_its_table_figure_and_references(tmp_path):
    Image.new("RGB", (40, 20), "red").save(figure := tmp_path / "figure 1.png")
    printed = compile_latex(replace(rich(), artifacts=(figure,)).save(tmp_path / "a.tex"))
    for text in (
        "5,766.67 citations [1]",
        "[2, p. 4][3]",
        "820?",
        "full most",
        "A. One and B. Two",
    ):
        assert squeeze(text) in printed


def test_hostile_text_is_printed_and_not_run(tmp_path):
    text = r"\input{x} $\input{x}$ ^^5cinput 100% a_b & #1 {} ~ --flag"
    assert squeeze(text) in print_text(text, tmp_path)
    assert "<script>" in compile_latex(hostile("http://127.0.0.1:9/").save(tmp_path / "b.tex"))


def test_accents_signs_and_scripts_are_printed(tmp_path):
    exact = ["Wałęsa", "Dvořák", "Přeštice Němec", "CO₂ 10⁻³ m² xᵢ", "A→B ⇒ C ↔ D", "α β γ ≤ ≥ ± ∞"]
    built = "Ōsaka Ștefan Nguyễn Phương Hải Lǚ x̄ β̂ ™ 5′ ⅓ ✓ ℃ Ⅱ ㎡ ά"
    printed = print_text("\n\n".join([*exact, built]), tmp_path)
    assert [text for text in exact if squeeze(text) not in printed] == []
    assert "U+" not in printed
    latex = (tmp_path / "a.tex").read_text(encoding="utf-8")
    assert r"CO\textsubscript{2} 10\textsuperscript{\ensuremath{-}3}" in latex


def test_code_keeps_its_quotes_and_dashes(tmp_path):
    code = "x = \"a\" + 'b' -- `c` << 2"
    assert squeeze(code) in print_text(f"```\nif y:\n    {code}\n```", tmp_path)


def test_chinese_is_printed_in_the_text_and_the_references(tmp_path):
    require("CJKutf8.sty", "c70gbsn.fd")
    source = paper(title="湿地的碳汇", authors=("张三", "Zoë Müller"))
    printed = print_text(
        "湿地吸收CO₂，见《报告》[1]。\n\n| 地点 |\n|-|\n| 北京 |", tmp_path, source
    )
    for text in ("湿地吸收CO₂，见《报告》[1]。", "地点北京", "张三 and Zoë Müller. 湿地的碳汇"):
        assert squeeze(text) in printed


def test_a_character_that_no_font_has_is_printed_as_its_code(tmp_path):
    assert "a[U+1F600]b[U+0E01]" in print_text("a 😀 b ก 汉", tmp_path)


def test_no_character_or_symbol_stops_latex_or_is_dropped(tmp_path):
    codes = [*range(0xA0, 0x530), *range(0x1D00, 0x2C00), *range(0x3000, 0x3400), 0x1D552, 0xFF21]
    characters = [f"a{chr(code)}" for code in codes]
    symbols = [f"$\\{name}$" for name in sorted(list_symbols())]
    words = [*characters, *symbols]
    text = "\n\n".join(" ".join(words[at : at + 20]) for at in range(0, len(words), 20))
    assert "Theend" in print_text(f"{text} The end", tmp_path)


def test_titles_with_tex_are_typeset(tmp_path):
    sources = [paper(number, title=title) for number, title in enumerate(TITLES, 1)]
    printed = print_text("See them.", tmp_path, *sources).replace("’", "'")
    assert [text for text in TITLES.values() if squeeze(text) not in printed] == []
    assert r"{{Tensions in $\Lambda$CDM}}" in plain("", sources=tuple(sources)).to_bibtex()


@pytest.mark.parametrize(("title", "expected"), TITLES.items())
def test_titles_with_tex_read_as_text_in_the_other_formats(title, expected, tmp_path):
    answer = plain("So [1].", sources=(paper(title=title),))
    assert expected in html.fromstring(answer._repr_html_()).text_content()
    assert expected in docx.Document(answer.save(tmp_path / "a.docx")).paragraphs[-1].text
    assert expected.replace("\\", "") in answer.to_markdown().replace("\\", "")


def test_bibtex_finds_each_surname(tmp_path):
    names = ("García Márquez, Gabriel", "Joris van den Berg", "Martin King Jr.", "Roe, Ann, III")
    answer = plain("So [1].", sources=(paper(title="Solitude", authors=names, year=1967),))
    assert "{garciamarquez1967solitude," in answer.to_bibtex()
    assert "García Márquez, Gabriel; Joris van den Berg; " in answer.to_markdown()
    path = answer.save(tmp_path / "a.tex")
    path.write_text(path.read_text("utf-8").replace("{unsrt}", "{abbrv}"), "utf-8")
    expected = "G. García Márquez, J. van den Berg, M. King, Jr., and A. Roe, III."
    assert squeeze(expected) in compile_latex(path)
