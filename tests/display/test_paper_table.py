"""A comparison saved as a table for a paper, and the settings in each saved report."""

from datetime import UTC, datetime

import openpyxl
import pytest
from markdown_it import MarkdownIt

from tests.chat_server import says
from tests.display.tex import compile_latex, require, squeeze

KEY = "sk-0123456789abcdefghij"
ODD = [r"[a] 50% & $x_1^2$ #{~} \input{b}", "*c*|`d` <i>--e", "中文模型", "þą ế α✓ Жук 😀 한"]
QUESTIONS = [{"question": f"Is {n} one?", "expected": "yes" if n else "no"} for n in range(4)]
PAPER = r"\documentclass[twocolumn]{article}%s\begin{document}Before.\input{t}After.\end{document}"


@pytest.fixture
def comparison(make, server):
    server.otherwise = says("yes")
    arms = {name: {"temperature": n / 4} for n, name in enumerate(ODD)}
    return make(style="direct", api_key=KEY).compare(QUESTIONS, arms=arms, name="week_2")


def compile_text(path):
    path.with_suffix(".bib").touch()
    return compile_latex(path)


@pytest.mark.parametrize("preamble", [None, "", r"\usepackage{graphicx,CJKutf8,lmodern}"])
def test_the_latex_compiles_alone_and_inside_a_paper(comparison, tmp_path, preamble):
    require(*["CJKutf8.sty", "c70gbsn.fd"] * (preamble != ""))
    path = comparison.save(tmp_path / "t.tex")
    assert "中文模型" in path.read_text(encoding="utf-8")
    if preamble is not None:
        (path := tmp_path / "paper.tex").write_text(PAPER % preamble)
    text = compile_text(path)
    assert "75.0(30.1,95.4)" in text and "McNemar" in text
    assert ("After." in text) == (preamble is not None)
    if preamble == "":
        assert "[U+4E2D]" in text
    else:
        assert all(squeeze(name) in text for name in (ODD[0], ODD[2]))


def test_the_markdown_keeps_names_as_text_and_dashes_what_is_unknown(comparison, tmp_path):
    written = comparison.save(tmp_path / "t.md").read_text(encoding="utf-8")
    tokens = MarkdownIt().enable("table").parse(written)
    texts = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for parts in texts for part in parts} == {"text"}
    cells = ["".join(part.content for part in parts) for parts in texts]
    assert cells[6:30:6] == ODD
    assert (cells[7], cells[8], cells[10]) == ("4", "75.0 (30.1, 95.4)", "–")
    assert "rests on the default rule" in written


@pytest.mark.parametrize("suffix", ["html", "xlsx", "tex", "md"])
def test_each_report_has_the_date_and_the_settings_but_no_key(comparison, tmp_path, suffix):
    path = comparison.save(tmp_path / f"t.{suffix}")
    if suffix == "xlsx":
        text = str(list(openpyxl.load_workbook(path)["settings"].values))
    else:
        text = path.read_text(encoding="utf-8")
    day = datetime.fromisoformat(comparison.runs[0].answer.finished_at).astimezone(UTC).date()
    assert str(day) in text and "scripted" in text and KEY not in text
    assert "temperature" in text and "0.75" in text


def test_a_marked_sample_adds_the_corrected_estimate_and_its_basis(make, server, tmp_path):
    server.otherwise = says("yes")
    questions = [{"question": f"Is {n} odd?", "expected": "yes"} for n in range(20)]
    comparison = make(style="direct").compare(questions, arms={"a": {}, "b": {}}, name="marked")
    for run in comparison.to_mark(20).itertuples():
        comparison.mark(run.id, run.arm, int(run.id) % 2 == 0)
    written = comparison.save(tmp_path / "t.md").read_text(encoding="utf-8")
    row = 100 * comparison.summary().loc["a"]
    assert f"{row.corrected:.1f} ({row.corrected_low:.1f}, {row.corrected_high:.1f})" in written
    assert "prediction-powered" in written and "test of the corrected gap" in written
