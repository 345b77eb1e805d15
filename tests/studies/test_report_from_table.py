"""A report from a table, and what code does to any report's text."""

import base64
import json
import re

import docx
import pandas as pd
import pytest
from typer.testing import CliRunner

from research_assistant import ResearchAssistantError, load
from research_assistant.cli.main import app
from tests.chat_server import Failure, prompt_of, says
from tests.display.tex import compile_latex
from tests.documents.samples import pdf

TRIALS = {
    "Kim 2021": (12, 140, 31, 150),
    "Lee 2019": (23, 210, 44, 205),
    "Roy 2020": (17, 90, 19, 95),
}
COLUMNS = {
    "deaths": (int, "Deaths with the drug"),
    "n": (int, "Patients given the drug"),
    "control_deaths": (int, "Deaths with placebo"),
    "control_n": (int, "Patients given placebo"),
}
FORMS = (
    "There were {} deaths with the drug.",
    "In all, {} patients were given the drug.",
    "There were {} deaths with placebo.",
    "In all, {} patients were given placebo.",
)


@pytest.fixture
def said():
    """What the model writes of each study."""
    return {
        "Kim 2021": "Kim et al. (2021) had 12 deaths with the drug [1].",
        "Lee 2019": "It had 23 deaths.",
    }


@pytest.fixture
def assistant(make, tmp_path, server, said):
    (root := tmp_path / "papers").mkdir()
    entries = []
    for study, figures in TRIALS.items():
        author, year = study.split()
        text = "\n".join(map(str.format, FORMS, figures))
        (root / f"{author}.pdf").write_bytes(pdf(f"The {author} trial.", text))
        fields = f"author={{{author}, A}}, year={year}, title={{The {author} trial}}"
        entries.append(f"@article{{{author}, {fields}, file={{{author}.pdf}}}}")
    (root / "refs.bib").write_text("\n".join(entries))

    def reply(request):
        prompt = prompt_of(request)
        study = next((s for s in TRIALS if f"{s[:3]}.pdf" in prompt), "")
        if "fill in these fields" not in prompt:
            text = said.get(study, "Nothing more is known.")
            return says(text) if isinstance(text, str) else text
        cells = zip(COLUMNS, FORMS, TRIALS[study], strict=True)
        found = {name: {"value": n, "quote": form.format(n)} for name, form, n in cells}
        if study == "Roy 2020":
            found["deaths"] = {"value": 16, "quote": "Just 16 died."}
        return says(json.dumps(found))

    server.otherwise = reply
    return make(workspace=root, thread="t")


@pytest.fixture
def table(assistant):
    return assistant.extract(COLUMNS, "*.pdf", name="trials")


def read_states(report, sentence):
    start = report.text.index(sentence)
    assert all(report.text[c.start :].startswith(c.text) for c in report.checks)
    return {c.text: c.state for c in report.checks if start <= c.start < start + len(sentence)}


def test_it_covers_every_study_and_cites_the_cells_pages(assistant, table, said):
    said["Roy 2020"] = Failure(400, "No.")
    report = assistant.report("Does it work?", table=table, name="r")
    assert report.text.startswith("# Does it work?\n\n## Introduction\n\nThis report covers 3")
    assert "| Kim 2021 [1] | 12 | 140 | 31 | 150 |" in report.text
    assert "**Lee 2019.** It had 23 deaths [2]." in report.text
    assert "**Roy 2020.** Deaths with the drug: 16 (flagged); Patients" in report.text
    assert (report.sources[0].locator, report.sources[0].page) == ("Kim.pdf", 2)
    assert "## Conclusion" in report.text and report.status == "error"
    assert load("r", table.home).text == report.text
    del said["Roy 2020"]
    assert assistant.resume("r").status == "answered"


@pytest.mark.parametrize(
    ("sentence", "states"),
    [
        ("Kim 2021 had 12 deaths", {"12": "supported"}),
        ("Kim 2021 had 23 deaths", {"23": "flagged"}),
        ("There were 23 deaths in all", {"23": "flagged"}),
        ("Kim 2021 had 12 deaths with placebo", {"12": "not checked"}),
        ("Kim 2021 had 31 deaths with placebo", {"31": "supported"}),
        ("Kim 2021 had 77 deaths", {"77": "flagged"}),
        ("Roy 2020 had 16 deaths", {"16": "flagged"}),
        ("Deaths were 12 in Kim 2021 and 23 in Lee 2019", {"12": "supported", "23": "supported"}),
        ("Deaths were 23 in Kim 2021 and 12 in Lee 2019", {"12": "flagged", "23": "flagged"}),
        ("Kim had 12 of 140 (8.6%)", {"12": "supported", "140": "supported", "8.6%": "supported"}),
    ],
)
def test_a_figure_is_checked_against_its_own_studys_cells(assistant, table, said, sentence, states):
    said["Kim 2021"] = f"{sentence} [1]."
    assert read_states(assistant.report("Does it work?", table=table), sentence) == states


def test_a_correction_flags_the_old_value_and_rewrites_one_paragraph(assistant, table, server):
    assistant.report("Does it work?", table=table, name="r")
    table.pool("RR", events=("deaths", "control_deaths"), n=("n", "control_n"))
    table.correct("Kim.pdf", "deaths", 13)
    before = len(server.requests)
    report = assistant.report("Does it work?", table=table, name="r")
    assert len(server.requests) == before + 1 and "| 13 (corrected) |" in report.text
    assert read_states(report, "had 12 deaths") == {"12": "flagged"}
    pooled = table.pool("RR", events=("deaths", "control_deaths"), n=("n", "control_n"))
    assert f"risk ratio of {pooled.estimate:.2f}" in report.text


def test_the_models_own_value_is_a_confirmation(assistant, table, tmp_path):
    table.correct("Roy.pdf", "deaths", 16)
    table.correct("Kim.pdf", "deaths", 13)
    table = load("trials", table.home)
    kim, _, roy = (row.cells["deaths"] for row in table.rows)
    assert roy.is_confirmed and roy.state == "supported" and not kim.is_confirmed
    assert re.fullmatch(r"Confirmed by .+ on [\d-]{10}\.", roy.note)
    assert "0 flagged cells, 1 confirmed, 1 corrected" in repr(table)
    assert "1 confirmed · 1 corrected" in (html := table._repr_html_()) and "✓ confirmed" in html
    sheets = pd.read_excel(table.save(tmp_path / "t.xlsx"), sheet_name=None, engine="openpyxl")
    assert sheets["corrections"].outcome.tolist() == ["applied", "confirmed"]
    for evidence in (sheets["evidence"], table.evidence()):
        assert evidence.dropna(subset="confirmed_by").file.tolist() == ["Roy.pdf"]
        assert evidence.dropna(subset="corrected_by").file.tolist() == ["Kim.pdf"]
    text = assistant.report("Does it work?", table=table).text
    assert "| 16 | 90 |" in text and "| 13 (corrected) |" in text
    assert "1 is confirmed by a person" in text and "1 is corrected by a person" in text


def test_prose_says_once_that_values_are_not_checked(assistant, table):
    table.correct("Kim.pdf", "n", 141, note="As randomised, *not* as analysed.")
    table.correct("Kim.pdf", "control_n", 151, note="As randomised, *not* as analysed.")
    columns = {name: (int, f"{words}, in all") for name, (_, words) in COLUMNS.items()}
    table = assistant.extract(columns, "*.pdf", name="trials")
    table.pool("RR", events=("deaths", "control_deaths"), n=("n", "control_n"))
    report = assistant.report("Does it work?", table=table, outline=["Methods"])
    assert "| 141 (corrected) (not checked) |" in report.text
    assert (
        report.text.count("Corrected in Kim 2021: As randomised, &#42;not&#42; as analysed.") == 1
    )
    kim, lee, roy = re.findall(r"(?m)^\*\*\w+ \d{4}\.\*\* (.*)", report.text)
    assert kim.startswith("There were events in 12 of 141 participants in the treated group and")
    assert kim.endswith("[1]. Not all of this is checked (see Table 1).") and "checked" not in lee
    assert read_states(report, "12 of 141") == {"12": "supported", "141": "not checked"}
    assert "16 (flagged) of 90" in roy


@pytest.mark.parametrize(
    ("pairs", "openers"),
    [
        ([("deaths", "control_deaths")], ["The 3"]),
        (
            [("deaths", "control_deaths"), ("n", "control_n")],
            ["For “Deaths with the drug”, the 3", "For “Patients given the drug”, the 3"],
        ),
    ],
)
def test_an_estimate_is_named_only_to_tell_it_from_another(assistant, table, pairs, openers):
    for pair in pairs:
        table.pool("RD", events=pair, n=("n", "control_n"))
    text = assistant.report("Does it work?", table=table).text
    assert re.findall(r"(?m)^(.*) studies, with", text) == openers
    assert (
        "under “Deaths with the drug” in Table 1, and the control group's under “Deaths w" in text
    )


def test_an_empty_list_of_files_is_refused_as_such(assistant):
    with pytest.raises(ResearchAssistantError, match="`files` is an empty list"):
        assistant.extract(COLUMNS, [])


def test_a_loaded_table_has_its_latest_pooling_of_the_present_cells(assistant, table):
    table.pool("OR", events=("control_deaths", "deaths"), n=("control_n", "n"))
    pairs = {"events": ("deaths", "control_deaths"), "n": ("n", "control_n")}
    table.pool("RR", where={"n": {140, 210}}, **pairs)
    load("trials", table.home).correct("Kim.pdf", "deaths", 40)
    reports = [assistant.report("Works?", table=t) for t in (table, load("trials", table.home))]
    pooled = load("trials", table.home).pool("RR", where={"n": [140, 210]}, **pairs)
    for report in reports:
        assert f"{pooled.estimate:.2f}" in report.text and "dds ratio" not in report.text
        assert len(report.artifacts) == 1


def test_an_outline_and_a_pooled_estimate_reach_every_format(assistant, table, tmp_path):
    pooled = table.pool("RR", events=("deaths", "control_deaths"), n=("n", "control_n"))
    report = assistant.report("Does it work?", table=pooled, outline=["Benefits", "Harms"])
    headings = [line[3:] for line in report.text.splitlines() if line.startswith("## ")]
    assert headings == ["Introduction", "Benefits", "Harms", "Pooled estimate", "Conclusion"]
    assert "events in 23 of 210 participants in the treated group and 44 of 205" in report.text
    words = f"risk ratio of {pooled.estimate:.2f}"
    assert list(read_states(report, words).values()) == ["not checked"]
    plot = base64.b64encode(report.artifacts[0].read_bytes()).decode()[:200]
    for suffix, picture in [("md", ".png"), ("html", plot), ("tex", "includegraphics[")]:
        text = report.save(tmp_path / f"r.{suffix}").read_text(encoding="utf-8")
        assert text.index("pooled risk") < text.index(picture) < text.index("Forest plot of")
        assert text.rindex(picture) < text.index("Conclusion")
    word = docx.Document(report.save(tmp_path / "r.docx")).paragraphs
    (at,) = (at for at, each in enumerate(word) if each._p.xpath(".//w:drawing"))
    assert word[at + 1].text.startswith("Figure 1. Forest") and word[at + 2].text == "Conclusion"
    assert "Figure1.Forestplot" in compile_latex(tmp_path / "r.tex")


@pytest.mark.parametrize(
    ("topic", "order", "where", "phrases"),
    [
        ("Works?", 1, {}, ["risk was lower", "3 studies, 890", "flagged values of Roy 2020"]),
        ("Works?", -1, {}, ["risk was higher", "excludes 1"]),
        ("Works?", 1, {"n": 90}, ["no clear difference", "single result", "leaves out Kim 2021"]),
        ("该药能否减少死亡？", 1, {}, ["## 结论", "风险低于对照组", "Roy 2020 的存疑数据"]),
    ],
)
def test_the_conclusion_states_the_pooled_finding(assistant, table, topic, order, where, phrases):
    pairs = {"events": ("deaths", "control_deaths")[::order], "n": ("n", "control_n")[::order]}
    report = assistant.report(topic, table=table.pool("RR", where=where, **pairs))
    conclusion = report.text[report.text.rindex("## ") :]
    assert [phrase for phrase in phrases if phrase not in conclusion] == []
    assert all(report.text[check.start :].startswith(check.text) for check in report.checks)


def test_a_difference_in_means_is_worded_as_one(assistant, table):
    pair = ("n", "control_n")
    table.pool("MD", mean=("deaths", "control_deaths"), sd=pair, n=pair, model="fixed")
    text = assistant.report("Works?", table=table, outline=["Methods", "Limitations"]).text
    assert "The mean was 12 (SD 140) among 140" in text and "fixed-effect model" in text
    headings = re.findall("(?m)^## (.*)", text)
    assert headings == ["Introduction", "Methods", "Pooled estimate", "Limitations", "Conclusion"]


def test_the_command_takes_a_table_an_outline_and_a_style(table, server, tmp_path):
    pytest.importorskip("citeproc")
    table.pool("RR", events=("deaths", "control_deaths"), n=("n", "control_n"))
    command = ["report", "Works?", "--table", "trials", "--outline", "Harms", "--offline"]
    command += ["--home", str(table.home), "--model", "m", "--base-url", server.url]
    assert (
        CliRunner().invoke(app, [*command, "-o", f"{tmp_path}/r.md", "--csl", "apa"]).exit_code == 0
    )
    text = (tmp_path / "r.md").read_text(encoding="utf-8")
    assert "## Harms" in text and "Kim (2021, p. 2)" in text and "forest-plot-1.png" in text
    before = len(server.requests)
    assert CliRunner().invoke(app, [*command, "-o", "r.md", "--csl", "no-such"]).exit_code
    assert len(server.requests) == before


def test_an_author_year_style_names_a_study_once(assistant, table, tmp_path):
    pytest.importorskip("citeproc")
    report = assistant.report("Does it work?", table=table)
    assert "| Kim 2021 [1, p. 2] |" in report.to_markdown()
    assert "| Kim (2021, p. 2) |" in report.save(tmp_path / "r.md", csl="apa").read_text("utf-8")


def test_a_small_model_adds_nothing_to_the_cells(make, table, said, server):
    small = make(workspace=table.workspace, guidance="on")
    said["Kim 2021"] = "Kim 2021 had 12 deaths with the drug. Doctors should prescribe it widely."
    report = small.report("Works?", table=table)
    assert "Kim 2021 had 12 deaths with the drug [1].\n" in report.text
    assert "not checked for meaning" in report._repr_html_()
    table.pool("RR", events=("deaths", "control_deaths"), n=("n", "control_n"))
    before = len(server.requests)
    report = small.report("Works?", table=table)
    assert "events in 12 of 140" in report.text and "for meaning" not in report._repr_html_()
    assert len(server.requests) == before


def test_a_small_model_only_chooses_a_plain_reports_sentences(make, table, server, tmp_path):
    def choose(request):
        number = re.search(r"\((\d+)\) There were 23", prompt_of(request))[1]
        return says(json.dumps({"sentences": [int(number), 99]}))

    server.otherwise = choose
    for run in ({"record": tmp_path / "r.jsonl"}, {"replay": tmp_path / "r.jsonl"}):
        small = make(workspace=table.workspace, guidance="on", **run)
        report = small.report("Deaths", "Lee.pdf", outline=["Deaths with the drug"], name="q")
        assert report.text.endswith("\n\n- Lee 2019: “There were 23 deaths with the drug” [1].")
        assert {check.state for check in report.checks} == {"supported"}
        assert load("q", table.home).text == report.text


def test_it_joins_the_conversation_under_its_numbering(assistant, table, said, server):
    said["Kim 2021"] = "Kim 2021 had 12 deaths [1]."
    first = assistant.report("Does it work?", "Lee.pdf", outline=["Deaths"])
    report = assistant.report("Does it work?", table=table)
    kim = report.sources[0].number
    assert kim > max(source.number for source in first.sources)
    assert read_states(report, f"had 12 deaths [{kim}]") == {"12": "supported"}
    server.otherwise = lambda request: says(f"Kim 2021 had 12 deaths with the drug [{kim}].")
    answer = assistant.ask("And Kim?")
    assert "## Conclusion" in prompt_of(server.requests[-1]) and len(assistant.history) == 3
    assert {(check.state, check.source.locator) for check in answer.checks} == {
        ("supported", "Kim.pdf")
    }


def test_headers_repeats_and_a_broken_end_are_dropped(assistant, said):
    text = (
        "[1] The Lee trial (Lee.pdf, page 2)\nThere were 23 deaths with the drug [1]. "
        "There were 23 deaths with the drug [1]. With placebo there were"
    )
    said["Lee 2019"] = says(text, "length")
    report = assistant.report("Deaths", "Lee.pdf", outline=["Deaths with the drug"])
    section = (
        "## Deaths with the drug\n\nThere were 23 deaths with the drug [1].\n\n*The reply was cut"
    )
    assert section in report.text and report.status == "cut_off"


@pytest.mark.parametrize("wrong", [{"table": "t.csv"}, {"outline": []}, {"outline": [3]}])
def test_a_wrong_argument_is_refused(assistant, wrong):
    with pytest.raises(ResearchAssistantError, match=next(iter(wrong))):
        assistant.report("Does it work?", **wrong)


def test_a_cell_stays_text_and_a_failed_row_is_named(assistant, server, tmp_path):
    odd, usual = "a|b [1] *c* <i>d</i> $e$", server.otherwise

    def reply(request):
        if "fill in these fields" not in (prompt := prompt_of(request)):
            return usual(request)
        cell = {"design": {"value": odd, "quote": "The Kim trial."}}
        return Failure(400, "No.") if "Roy.pdf" in prompt else says(json.dumps(cell))

    server.otherwise = reply
    table = assistant.extract({"design": "The design"}, "*.pdf")
    report = assistant.report("Designs", table=table)
    assert "**Roy 2020.** No values were extracted from it [3]. Its row failed" in report.text
    cells = docx.Document(report.save(tmp_path / "r.docx")).tables[0].columns[1].cells
    assert [cell.text for cell in cells] == ["Design", *[f"{odd} (flagged)"] * 2, "not read"]


def test_a_copied_label_and_a_test_that_no_cell_has_are_left_out(assistant, table, said):
    said["Kim 2021"] = "Study: Kim 2021 [1]\n\nIt had 12 deaths [1]. The gap was significant [1]."
    text = assistant.report("Does it work?", table=table).text
    assert "**Kim 2021.** It had 12 deaths [1].\n" in text
    assert "Study: " not in text and "significant" not in text
