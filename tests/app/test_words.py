"""Every text of the page has its Chinese, and the library's messages are put in plain words."""

import ast
import re
import string
from contextvars import copy_context
from pathlib import Path

import jinja2
import pytest

import research_assistant
from research_assistant.display.translation import load_catalogue, page_language, reword

PACKAGE = Path(research_assistant.__file__).parent


def list_texts():
    for path in PACKAGE.rglob("*.html"):
        if "templates" not in path.relative_to(PACKAGE).parts:
            continue
        tree = jinja2.Environment().parse(path.read_text(encoding="utf-8"))
        for call in tree.find_all(jinja2.nodes.Call):
            if getattr(call.node, "name", "") == "_":
                yield from (each.value for each in call.args if hasattr(each, "value"))
        for used in tree.find_all(jinja2.nodes.Filter):
            if used.name == "pluralise" and hasattr(used.args[0], "value"):
                yield f"{{count}} {used.args[0].value}"
    for path in [*(PACKAGE / "app").rglob("*.py"), *(PACKAGE / "display").glob("*.py")]:
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "translate":
                yield from (each.value for each in call.args if isinstance(each, ast.Constant))


def list_placeholders(text):
    return {name for _, name, _, _ in string.Formatter().parse(text) if name}


def test_every_text_has_its_chinese_with_no_unknown_placeholder():
    texts, patterns = load_catalogue()
    assert set(list_texts()) - texts.keys() == set()
    for english, entry in [*texts.items(), *(each[1:] for each in patterns)]:
        for wording in [entry] if isinstance(entry, str) else entry:
            assert list_placeholders(wording) <= list_placeholders(english), english


def test_no_pattern_outlives_the_message_that_it_matches():
    """Each of a pattern's words is in the source. A message is often built from several parts."""
    files = [*PACKAGE.rglob("*.py"), *(PACKAGE / "display").rglob("*.html")]
    source = " ".join(path.read_text(encoding="utf-8") for path in files).lower()
    words = set(re.findall(r"[a-z]+", source))
    for _, english, _ in load_catalogue()[1]:
        own = re.findall(r"[a-z]+", re.sub(r"\{\w+\}", " ", english).lower())
        assert all({word, word.removesuffix("s")} & words for word in own), english


@pytest.mark.parametrize(
    ("message", "plain"),
    [
        ("No heron in `a(1).csv`. Pass `heron=` a name.", "No heron in “a(1).csv”."),
        ("It is odd. Name one `heron`, or pass `column=`.", "It is odd. Name one “heron”."),
        ("It is long. For the rest, use `to_frame()`.", "It is long."),
    ],
)
def test_advice_on_python_is_left_out_on_the_page_alone(message, plain):
    context = copy_context()
    context.run(page_language.set, "en")
    assert context.run(reword, message) == plain
    assert reword(message) == message
