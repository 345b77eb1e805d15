"""The saved report, in Chromium."""

import re
from dataclasses import replace

import pytest

from tests.display.examples import comparison, hostile, runs

UNFOLD = "document.querySelectorAll('details').forEach(each => each.open = true)"
# Each text's WCAG contrast with the backgrounds behind it. A chart's glyphs are graphics.
CONTRASTS = """() => {
  const parse = colour => [...colour.match(/[\\d.]+/g).map(Number), 1].slice(0, 4);
  const over = (top, under) => under.map((value, i) => top[i] * top[3] + value * (1 - top[3]));
  const behind = node => node
    ? over(parse(getComputedStyle(node).backgroundColor), behind(node.parentElement))
    : [255, 255, 255];
  const linear = v => v <= 10 ? v / 3294 : ((v / 255 + 0.055) / 1.055) ** 2.4;
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  return [...document.querySelectorAll('main *')]
    .filter(node => [...node.childNodes].some(each => each.nodeType == 3 && each.data.trim()))
    .map(node => {
      const back = behind(node);
      const ratio = light(over(parse(getComputedStyle(node).color), back)) / light(back);
      return [Math.max(ratio, 1 / ratio), node.matches('.ra-glyph') ? 3 : 4.5, node.outerHTML];
    });
}"""


@pytest.fixture
def report(home, tmp_path):
    return comparison(home, runs(questions=3)).save(tmp_path / "report.html").as_uri()


@pytest.mark.parametrize("policy", [True, False], ids=["as saved", "without its policy"])
def test_hostile_answers_run_nothing_and_load_nothing(page, home, tmp_path, server, policy):
    answer = hostile(f"{server.url}/leak.png")
    tags = answer.question
    made = [
        replace(run, answer=answer, question=replace(run.question, id=tags, text=tags))
        for run in runs([tags, "b"], 1, expected=tags)
    ]
    saved = comparison(home, made, name=tags).save(tmp_path / "report.html")
    if not policy:
        saved.write_bytes(re.sub(rb'<meta http-equiv="Content-Sec.*?>', b"", saved.read_bytes()))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(saved.as_uri())
    page.evaluate(UNFOLD)
    page.wait_for_load_state("networkidle")
    assert requests == [saved.as_uri()]
    assert page.evaluate("[window.ran, document.scripts.length]") == [None, 0]
    assert set(page.evaluate("[...document.links].map(a => a.protocol)")) <= {"file:", "http:"}
    assert tags in page.inner_text("h1")


def test_a_question_unfolds_to_the_arms_side_by_side(page, report):
    page.goto(report)
    question = page.locator(".ra-question").first
    assert not question.locator(".ra-step").first.is_visible()
    question.locator("summary b").first.click()
    assert question.locator(".ra-step").first.is_visible()
    boxes = [run.bounding_box() for run in question.locator(".ra-run").all()]
    assert len({box["y"] for box in boxes}) == 1 and len({box["x"] for box in boxes}) == 3
    question.locator(".ra-cite").first.click()
    assert page.inner_text(":target").startswith("[1] Query")


def test_a_narrow_window_needs_no_sideways_scrolling(page, report):
    page.set_viewport_size({"width": 400, "height": 800})
    page.goto(report)
    page.evaluate(UNFOLD)
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_text_has_enough_contrast(page, report, scheme):
    page.emulate_media(color_scheme=scheme)
    page.goto(report)
    page.evaluate(UNFOLD)
    background = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
    assert (background == "rgb(255, 255, 255)") == (scheme == "light")
    measured = page.evaluate(CONTRASTS)
    assert len(measured) > 100
    assert [(ratio, node) for ratio, least, node in measured if ratio < least] == []
