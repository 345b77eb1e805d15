"""Every text of the page has its Chinese, and the library's messages are put in plain words."""

import ast
import re
import string
import tomllib
from collections import Counter
from functools import cache
from pathlib import Path

import jinja2
import pytest

import research_assistant
from research_assistant import errors
from research_assistant.display.translation import load_catalogue, reword
from research_assistant.settings import Settings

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


def test_no_text_is_in_two_catalogues():
    files = (PACKAGE / "display" / "words").glob("*.toml")
    catalogues = [tomllib.loads(file.read_text(encoding="utf-8")) for file in files]
    keys = Counter(key for each in catalogues for key in (*each.pop("messages", ()), *each))
    assert [key for key, count in keys.items() if count > 1] == []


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
def test_advice_on_python_is_left_out_on_the_page_alone(in_page, message, plain):
    assert in_page("en", reword, message) == plain
    assert reword(message) == message


def write_out(node, value):
    """The texts that an expression can give, with `value` for all that is not constant."""
    if isinstance(node, ast.IfExp):
        return write_out(node.body, value) + write_out(node.orelse, value)
    if isinstance(node, ast.JoinedStr):
        return [
            "".join(part.value if isinstance(part, ast.Constant) else value for part in node.values)
        ]
    return [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []


@cache
def list_messages():
    """Those of errors and notices. A `ToolError` is for the model, and the kernel's are its own."""
    messages = []
    for path in PACKAGE.rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            name = getattr(getattr(call, "func", None), "id", "")
            is_ours = hasattr(errors, name) and name != "ToolError" and name.endswith("Error")
            if (is_ours or name == "Notice") and not path.is_relative_to(PACKAGE / "cli"):
                for argument in [*call.args, *(each.value for each in call.keywords)][:1]:
                    messages += write_out(argument, "7")
    return messages


@pytest.mark.parametrize("language", ["en", "zh"])
def test_no_message_names_a_python_call_or_argument_or_loses_its_cause(in_page, language):
    settings = "|".join(name for name in Settings.model_fields if "_" in name)
    python = re.compile(rf"`|\w\([^s ]|[a-z]=|\b(?:{settings})\b|\b[Pp]ass “")
    assert len(list_messages()) > 200
    said = {message: in_page(language, reword, message) for message in list_messages()}
    assert [each for each in said.values() if python.search(each)] == []
    for message, plain in said.items():
        cause = in_page(language, reword, re.split(r"(?<=\.) (?=[A-Z`])", message)[0])
        assert plain.startswith(cause) and (cause or message.startswith("Pass ")), message


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize(
    "own",
    [
        "log(dose)",
        "f()",
        "n=12",
        'a="b"',
        "max_cost",
        "Dr. Pass it. Call the vet",
        "a · b",
        "{x}",
        "Table",
    ],
)
def test_a_users_own_text_stays_as_it_is(in_page, language, own):
    for message in (
        f"Cannot read `{own}`: it is damaged; get another copy.",
        f"The heron `{own}` is odd. Pass `heron=` another.",
        f"It is odd. It said: “`{own}`. Pass `{own}`.” (status 400).",
    ):
        said = in_page(language, reword, message)
        assert f"“{own}”" in said or f"“`{own}`. Pass `{own}`.”" in said
        assert "heron=" not in said
