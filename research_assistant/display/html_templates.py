"""The HTML templates, which escape every value, and the pieces that they share."""

import math
import re
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup, escape
from pygments.lexers import get_lexer_by_name
from pygments.token import Token

from research_assistant.display.escaping import dollars, one_line, printable
from research_assistant.studies.comparison.verdict import counted

DOUBT_STYLE = "color:#2b1d00;background-color:#ffe3a8;border-bottom:2px dashed #c77700"
"""Both colours are given, because JupyterLab drops `inherit` from an untrusted notebook."""

_LANGUAGES = {"python": "python", "py": "python", "sql": "sql", "sqlite": "sql"}
# JupyterLab has colours of its own for these classes, which outlive an untrusted <style>.
_CLASSES = {Token.Keyword: "k", Token.String: "s", Token.Comment: "c", Token.Number: "m"}
_HIGHLIGHT_CHARS = 20_000


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.html").render(values)


def inert(text: str) -> Markup:
    return escape(printable(text))


def is_web_address(text: str) -> bool:
    """Whether it is an http(s) URL, the only kind of address that becomes a link."""
    return bool(re.fullmatch(r"https?://\S+", text, re.IGNORECASE))


def highlighted(code: str, language: str) -> Markup:
    """Python and SQL in colour; anything else as it is."""
    name = _LANGUAGES.get(language.lower())
    if name is None or len(code) > _HIGHLIGHT_CHARS:
        return inert(code)
    pieces = []
    for token, text in get_lexer_by_name(name, ensurenl=False).get_tokens(code):
        look = next((look for kind, look in _CLASSES.items() if token in kind), None)
        pieces.append(f'<span class="{look}">{inert(text)}</span>' if look else inert(text))
    return Markup("".join(pieces))


def figure(value: float | None, form: str) -> str:
    return "–" if value is None or math.isnan(value) else format(value, form)


@cache
def _stylesheet(name: str) -> Markup:
    css = (files(__package__) / "templates" / f"{name}.css").read_text(encoding="utf-8")
    return Markup(re.sub(r"/\*.*?\*/|(?<=[{};:,])\s+|\s+(?=[{}])", "", css, flags=re.DOTALL))


def _finished(value: Any) -> Any:
    return value if isinstance(value, Markup) else printable(str(value))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_finished,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    filters = (highlighted, one_line, counted, figure, dollars)
    environment.filters.update({each.__name__: each for each in filters})
    environment.tests["web_address"] = is_web_address
    environment.globals.update(stylesheet=_stylesheet, doubt_style=DOUBT_STYLE)
    return environment
