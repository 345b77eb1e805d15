import subprocess
import sys
from dataclasses import replace

import pytest
from lxml import html
from typer.testing import CliRunner

from research_assistant.cli.main import app
from research_assistant.errors import SettingsError
from research_assistant.store.database import Store
from research_assistant.store.private import list_private_files
from research_assistant.tools.python.fonts import find_font
from tests.chat_server import says
from tests.display.examples import batch, comparison, plain, rich, runs


def table(page, name):
    rows = page.find_class(name)[0].xpath(".//tr")
    return [[" ".join(cell.text_content().split()) for cell in row] for row in rows]


def test_a_batch_is_a_table_with_the_claims_in_each_state(home):
    answers = [rich(), plain("**<b>x</b>**"), plain("", status="step_limit", error="Too long.")]
    rows = table(html.fromstring(batch(home, answers)._repr_html_()), "ra-data")
    assert [row[3:7] for row in rows] == [
        ["Status", "Supported", "Flagged", "Not checked"],
        ["answered", "2", "1", "0"],
        ["answered", "–", "–", "–"],
        ["✗ step limit", "–", "–", "–"],
    ]
    assert [row[2] for row in rows[2:]] == ["<b>x</b>", "Too long."]
    assert "0 questions" in batch(home, [])._repr_html_()


def test_a_long_batch_says_what_is_left_out(home):
    shown = batch(home, [rich()] * 10_000)._repr_html_()
    assert "9,950 more rows" in shown and len(shown) < 60_000


def test_a_comparison_shows_its_findings(home):
    result = comparison(home, runs(("a", "b"), questions=10))
    page = html.fromstring(result._repr_html_())
    assert result.summary().supported.tolist() == [2 / 3, 2 / 3]
    assert page.find_class("ra-verdict")[0].text == result.verdict
    assert table(page, "ra-summary")[2][:6] == ["■ b", "60%", "", "31% to 83%", "90%", "67%"]
    assert table(page, "ra-failures") == [
        ["Arm", "Limit", "Wrong answer", "Of these, unread", "Runs"],
        ["● a", "0", "0", "0", "10"],
        ["■ b", "1", "3", "3", "10"],
    ]
    assert table(page, "ra-pairs")[1][:3] == ["a", "b", "+40"]
    assert "Accuracy against cost" in page.text_content()
    assert len(page.find_class("ra-point")) == 2


def test_a_cell_has_the_dividing_questions_and_the_report_has_all(home, tmp_path):
    result = comparison(home, runs(("a", "b"), questions=30))
    cell = html.fromstring(result._repr_html_())
    assert cell.xpath("//details[@class='ra-question']/summary/b/text()")[:3] == ["q0", "q1", "q5"]
    assert "20 more questions not shown" in cell.text_content()
    saved = result.save(tmp_path / "report.HTML")
    report = html.parse(saved).getroot()
    assert len(report.find_class("ra-run")) == 60
    assert len(set(report.xpath("//@id"))) == len(report.xpath("//@id"))
    assert report.xpath("//meta/@content")[0].startswith("default-src 'none'")
    store = Store(home)
    assert saved.resolve() in list_private_files(store)
    store.close()


def test_one_question_by_its_id(home):
    result = comparison(home)
    page = html.fromstring(result.side_by_side("q11")._repr_html_())
    assert [run.findtext("div/b") for run in page.find_class("ra-run")] == list(result.arms)
    assert len(page.xpath("//details[@open]//*[@class='ra-step']")) == 9
    with pytest.raises(SettingsError, match=r"No question has the id 99.*'q0'"):
        result.side_by_side(99)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("made", "says"),
    [
        (runs(expected=None, questions=2), "Answered against cost"),
        (runs(["only"], questions=2), "No run was lost"),
        (runs([f"_$\\bad{n}$" for n in range(10)], 2, cost=None), "35 more pairs"),
        (runs(cost=0, questions=2), "Accuracy against tokens"),
        ([replace(run, answer=plain("x")) for run in runs(questions=2)], "against seconds"),
        ([], "no runs"),
    ],
    ids=["unscored", "one arm", "ten arms", "free", "no usage", "empty"],
)
def test_unusual_comparisons_show_and_plot(home, made, says):
    result = comparison(home, made)
    text = html.fromstring(result._repr_html_()).text_content()
    assert says in text and "nan" not in text
    figure = result.plot()
    figure.draw_without_rendering()
    assert tuple(label.get_text() for label in figure.axes[0].get_yticklabels()) == result.arms


@pytest.mark.filterwarnings("error::UserWarning")
def test_chinese_names_are_drawn(home):
    if not find_font():
        pytest.skip("No font with Chinese characters is installed.")
    data, _ = comparison(home, runs(["模型"], 2)).plot()._repr_png_()
    assert data.startswith(b"\x89PNG")


def test_outside_a_notebook_nothing_for_display_is_loaded():
    code = """
import sys
from research_assistant.display import magic
from research_assistant.display.live import show_live_steps
magic.enrol(print)
with show_live_steps(print) as listener:
    assert listener is print
assert not {"IPython", "jinja2", "matplotlib", "markdown_it"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_command_saves_a_report(server, home, tmp_path):
    server.otherwise = says("Paris")
    (tmp_path / "q.csv").write_text("question,expected\nWhich city?,Paris\n")
    command = f"compare q.csv --styles direct --model scripted --base-url {server.url} --offline"
    result = CliRunner().invoke(app, [*command.split(), "--home", str(home), "-o", "report.html"])
    assert result.exit_code == 0
    assert "direct got 100% right" in (tmp_path / "report.html").read_text(encoding="utf-8")
