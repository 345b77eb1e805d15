"""A claim is supported, flagged or not checked, wherever it is shown or counted."""

import json
from dataclasses import replace

import docx
from lxml import html

from research_assistant.cli.flags import answer_fields
from research_assistant.display.escaping import summarize_checks
from research_assistant.display.terminal import show_events
from research_assistant.events import Event
from research_assistant.store.codec import decode, encode
from research_assistant.studies.rows import make_answer_columns
from tests.display.examples import FILE, batch, claim, comparison, plain, runs

TEXT = "Of 412 adults, 208 had the drug, and deaths rose by 12% [2]."
ANSWER = plain(
    TEXT,
    claim(TEXT, "412", FILE),
    replace(claim(TEXT, "208", FILE), verdict="not_checked", reason="its group is unclear"),
    replace(
        claim(TEXT, "12%"), source=FILE, verdict="contradicted", reason="the source says it fell"
    ),
    claim(TEXT, "[2]", FILE, "citation"),
)


def read_word(path):
    return [run for paragraph in docx.Document(path).paragraphs for run in paragraph.runs]


def test_every_display_has_each_state_with_its_reason(tmp_path, capsys):
    show_events([Event(kind="answer", answer=ANSWER)])
    shown = [capsys.readouterr().err, ANSWER._repr_html_(), ANSWER.to_markdown()]
    for kind in ("html", "md", "tex", "ipynb"):
        shown.append(ANSWER.save(tmp_path / f"a.{kind}").read_text())
    shown.append(" ".join(run.text for run in read_word(ANSWER.save(tmp_path / "a.docx"))))
    for text in shown:
        assert "The source says it fell: 12" in text.partition("Flagged")[2]
        assert "Its group is unclear: 208" in text.partition("Not checked")[2]
        assert "1 found, 1 flagged, 1 not checked" in text
    assert repr(ANSWER).startswith("<Answer answered, 1 flagged, 1 not checked:")


def test_the_text_marks_each_state_in_its_own_way(tmp_path):
    prose = html.fromstring(ANSWER._repr_html_()).find_class("ra-text")[0]
    marked = [prose.find_class(f"ra-{name}") for name in ("found", "flagged", "unchecked")]
    assert [[each.text for each in own] for own in marked] == [["412"], ["12%"], ["208"]]
    assert marked[2][0].get("title") == "Not checked. Its group is unclear"
    article = ANSWER.save(tmp_path / "a.tex").read_text()
    assert r"\notchecked{208}" in article and r"\unsupported{12\%}" in article
    colours = {r.text: r.font.highlight_color for r in read_word(ANSWER.save(tmp_path / "a.docx"))}
    assert colours["412"] is None and len({colours[n] for n in ("412", "208", "12%")}) == 3


def test_what_is_not_checked_is_not_counted_as_support(home):
    columns = make_answer_columns(ANSWER)
    assert [columns[n] for n in ("supported", "unsupported", "not_checked")] == [
        1 / 3,
        "12%",
        "208",
    ]
    assert columns["check_notes"].splitlines() == [
        "Flagged. The source says it fell: 12%",
        "Not checked. Its group is unclear: 208",
    ]
    for text in (repr(batch(home, [ANSWER])), batch(home, [ANSWER])._repr_html_()):
        assert "1 supported, 1 flagged, 1 not checked" in text
    summary = comparison(home, [replace(run, answer=ANSWER) for run in runs()]).summary()
    assert summary[["supported", "flagged", "not_checked"]].values.tolist() == [[1 / 3] * 3] * 3


def test_a_citation_supports_nothing(home):
    text = "The drug cures all patients [2]."
    answer = plain(text, claim(text, "[2]", FILE, "citation"))
    assert summarize_checks(answer) == (
        "References: 1 to a real source · 1 sentence not checked for meaning"
    )
    assert make_answer_columns(answer)["supported"] is None
    assert "supported" not in repr(batch(home, [answer]))
    invented = plain(text, claim(text, "[2]", kind="citation"))
    assert make_answer_columns(invented)["supported"] == 0


def test_the_commands_json_has_the_state():
    assert [(each["state"], each["reason"]) for each in answer_fields(ANSWER)["checks"]][:3] == [
        ("supported", ""),
        ("not checked", "Its group is unclear"),
        ("flagged", "The source says it fell"),
    ]


def test_the_store_keeps_reasons_and_opens_checks_that_have_none(home):
    assert decode(encode(ANSWER, home), home) == ANSWER
    stored = json.loads(encode(ANSWER, home))
    old = {"kind": "number", "text": "412", "source": 2, "supported": True}
    stored["checks"] = [old, old | {"supported": False}, old | {"verdict": "seen"}]
    states = [check.state for check in decode(json.dumps(stored), home).checks]
    assert states == ["supported", "flagged", "not checked"]
