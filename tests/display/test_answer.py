import os
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html

from research_assistant.display.terminal import show_events
from research_assistant.events import Event
from research_assistant.results import Check, Step
from tests.display.examples import CODE, ROWS, SQL, claim, hostile, plain, rich

PNG = b"\x89PNG\r\n\x1a\nrest"


def shown(answer):
    return html.fromstring(answer._repr_html_())


def texts(page, path):
    return [" ".join(each.text_content().split()) for each in page.xpath(path)]


def prose(answer):
    return shown(answer).find_class("ra-text")[0]


def test_markdown_is_rendered_and_dollars_are_kept_from_mathjax():
    page = shown(rich())
    assert texts(page, "//strong") == ["Paris"]
    assert texts(page, "//td") == ["full", "most"]
    assert texts(page, "//li") == ["one item", "另一项"]
    assert "$5 and $6" in page.text_content() and "mathjax_ignore" in page.classes
    assert texts(page, "//*[@class='ra-footer']") == [
        "scripted · tools · 3.2 s · 1,280 tokens · $0.00042 · "
        "Figures and quotations: 2 found, 1 flagged · References: 1 to a real source · "
        "2 sentences not checked for meaning"
    ]


def test_citations_lead_to_references_whose_ids_are_new_each_time():
    page = shown(rich())
    links = page.find_class("ra-cite")
    assert [link.text for link in links] == ["[1]", "2", "3"]
    assert links[1].get("title") == "notes/survey.pdf, p. 4"
    query, file, paper = (page.get_element_by_id(link.get("href")[1:]) for link in links)
    assert [each.text_content() for each in query.xpath("pre")] == [SQL, ROWS.text]
    assert "notes/survey.pdf, p. 4" in file.text_content()
    assert paper.xpath(".//a/@href") == ["https://example.org/a?b=1&c=2"]
    assert "1 more source, not cited" in page.text_content()
    assert not set(page.xpath("//@id")) & set(shown(rich()).xpath("//@id"))


def test_only_real_citations_are_linked():
    text = "[9] `[1]` df[1] 【2】 and [Source 3, p. 4]\n\n    y [1]"
    assert texts(prose(plain(text)), ".//a") == ["【2】", "[Source 3, p. 4]"]
    assert "1 more source, not cited" in shown(plain("So [1-3].")).text_content()


def test_claims_are_marked_or_traced():
    page = shown(rich())
    assert texts(page, "//mark") == ["820", "Flagged"]
    assert "dashed" in page.xpath("//mark/@style")[0]
    assert "Not found in the sources: 820" in page.text_content()
    assert texts(page, "//a[@class='ra-found']") == ["5,766.67", "grew slowly"]
    invented = shown(plain("So [1, 9].", claim("So [1, 9].", "9", kind="citation")))
    assert "Not found in the sources: [9]" in invented.text_content()


def test_the_right_occurrence_is_marked_and_overlaps_nest():
    text = '1. 1 said "a **b 7" c** 1'
    last = Check(kind="number", text="1", supported=False, start=len(text) - 1)
    page = prose(plain(text, claim(text, '"a **b 7"', kind="quote"), claim(text, "7", ROWS), last))
    assert texts(page, ".//mark") == ['"a', "b", "7", '"', "1"]
    assert texts(page, ".//strong") == ['b 7" c']
    assert page.xpath(".//li")[0].text == "1 said "


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("共**35**篇", "35"),
        ("**Done.**[9]", "[9]"),
        ("_35%_ of it", "35%"),
        ("It costs \\$35.", "$35"),
        ("| a |\n|---|\n|35|", "35"),
        ("# 35 papers", "35"),
        ("a\r\n\r\n`35`", "35"),
        ("```\nx = 35\n```", "35"),
        ("[35 papers](https://example.org/)", "35"),
    ],
)
def test_a_mark_does_not_change_the_markdown(text, part):
    marked, bare = prose(plain(text, claim(text, part))), prose(plain(text))
    assert texts(marked, ".//mark") == [part]
    for mark in marked.xpath(".//mark"):
        mark.drop_tag()
    assert html.tostring(marked).strip() == html.tostring(bare).strip()


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from([*"*`[]()<>!\\|\n 1\ufdd0", "[1]", "```", "http://a", "&#49;", "<b>"])
    ),
    st.lists(st.tuples(st.integers(0, 20), st.integers(1, 8)), max_size=4),
)
def test_any_spans_over_any_text_stay_inert(pieces, spans):
    text = "".join(pieces)
    checks = [
        Check(kind="quote", text=text[at : at + size], supported=False, start=at)
        for at, size in spans
    ]
    page = prose(plain(text, *checks))
    assert not page.xpath(".//b | .//img")
    assert not {"\ufdd0", "\ufdd1", "\u2e00"} & set(html.tostring(page, encoding="unicode"))


def test_markup_from_outside_stays_text():
    answer = hostile("https://example.org/x.png")
    page = html.fromstring(answer._repr_html_().encode().decode())
    assert not page.xpath("//script | //img | //@*[starts-with(name(), 'on')]")
    assert len(page.xpath("//style")) == 1
    assert all(link.startswith(("#ra", "https://example.org/")) for link in page.xpath("//@href"))
    assert "<script>" in page.text_content()


def test_an_ending_that_is_no_answer_has_a_banner():
    assert not shown(rich()).find_class("ra-banner")
    page = shown(plain("", status="timeout", error="Raise `timeout`."))
    assert texts(page, "//*[@class='ra-banner']") == [
        "Not answered. Ran out of time. Raise `timeout`."
    ]


def test_steps_are_folded_highlighted_and_say_what_is_left_out():
    long = Step(tool="t", args={"n": [1]}, observation="x" * 2500)
    steps = shown(replace(rich(), steps=(*rich().steps, long))).find_class("ra-steps")[0]
    assert steps.get("open") is None and texts(steps, "summary") == ["4 steps, 1 failed"]
    assert {"SELECT", "for"} <= set(texts(steps, ".//span[@class='k']"))
    assert [each.text_content() for each in steps.find_class("highlight")] == [SQL, CODE]
    assert "500 more characters" in steps.text_content()


def test_figures_are_inline_and_other_files_are_named(tmp_path):
    folder = tmp_path / "outputs" / "turn"
    folder.mkdir(parents=True)
    (tmp_path / "private.png").write_bytes(PNG)
    (folder / "plot.png").write_bytes(PNG)
    (folder / "fake.png").write_text("<svg/>")
    (folder / "link.png").symlink_to(tmp_path / "private.png")
    (folder / "up").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe.png")
    names = ["plot.png", "fake.png", "link.png", "up/private.png", "pipe.png", "gone.png", "a.csv"]
    answer = plain("Done.", artifacts=tuple(folder / name for name in names))
    page = shown(answer)
    assert page.xpath("//img/@alt") == ["plot.png"]
    assert page.xpath("//img/@src")[0].startswith("data:image/png;base64,iVBOR")
    assert len(page.xpath("//*[@class='ra-files']/code")) == 6
    assert "gone.png (no longer there)" in page.text_content()
    assert str(tmp_path) not in answer._repr_html_()


def test_a_terminal_gets_the_evidence_on_standard_error(capsys):
    show_events([Event(kind="answer", answer=rich())])
    out, err = capsys.readouterr()
    assert out.strip() == rich().text
    cited = f"[1] {SQL}\n[2] notes/survey.pdf, p. 4\n[3] https://example.org/a?b=1&c=2\n"
    assert f"{cited}and 1 more source\n" in err
    assert "Not found in the sources: 820" in err


def test_an_answer_after_nothing_but_failed_calls_says_so():
    plan = Step(tool="plan", args={}, observation="1. Plot it.")
    failed = Step(tool="execute_python_code", args={}, observation="Error", failed=True)
    answer = plain("The plot shows a fall.", steps=(plan, failed), sources=())
    assert "Every tool call failed" in answer._repr_html_()
    assert "Every tool call failed" in answer.to_markdown()
    for steps in ((), (failed, replace(failed, failed=False))):
        assert "Every tool call" not in replace(answer, steps=steps).to_markdown()
