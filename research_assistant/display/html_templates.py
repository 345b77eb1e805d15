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

from research_assistant.display.bibtex import join_authors
from research_assistant.display.escaping import format_cost, make_printable, one_line
from research_assistant.display.titles import title_to_text
from research_assistant.display.translation import is_for_page, pluralise, reword, translate
from research_assistant.evidence.doubts import describe_counts

_MARKS = {
    "flagged": ("ra-flagged", "background-color:#ffe3a8;border-bottom:2px dashed #c77700"),
    "not checked": ("ra-unchecked", "background-color:#dce9f9;border-bottom:3px double #3b82d6"),
}
"""Each state's class and style. The underlines tell them apart without colour."""

_LANGUAGES = {"python": "python", "py": "python", "sql": "sql", "sqlite": "sql"}
# JupyterLab colours these classes itself, even where it strips an untrusted notebook's <style>.
_CLASSES = {Token.Keyword: "k", Token.String: "s", Token.Comment: "c", Token.Number: "m"}
_HIGHLIGHT_CHARS = 20_000


def render(template: str, **values: Any) -> str:
    return get_environment().get_template(f"{template}.html").render(values)


def escape_html(text: str) -> Markup:
    return escape(make_printable(text))


def mark_doubt(text: object, state: str, title: str = "") -> Markup:
    """Mark a text as flagged or not checked. In any other state it stays plain."""
    html = text if isinstance(text, Markup) else escape_html(str(text))
    if state not in _MARKS:
        return html
    # The text's colour is set too, as JupyterLab drops `inherit` in an untrusted notebook.
    mark = Markup('<mark class="{}" style="color:#2b1d00;{}" title="{}">{}</mark>')
    return mark.format(*_MARKS[state], escape_html(title), html)


def is_web_address(text: str) -> bool:
    """Whether it is an http(s) URL, the only kind of address that becomes a link."""
    return bool(re.fullmatch(r"https?://\S+", text, re.IGNORECASE))


def highlight(code: str, language: str) -> Markup:
    """Highlight Python or SQL as HTML. Any other language is only escaped."""
    name = _LANGUAGES.get(language.lower())
    if name is None or len(code) > _HIGHLIGHT_CHARS:
        return escape_html(code)
    pieces = []
    for token, text in get_lexer_by_name(name, ensurenl=False).get_tokens(code):
        css_class = next((each for kind, each in _CLASSES.items() if token in kind), None)
        html = escape_html(text)
        pieces.append(f'<span class="{css_class}">{html}</span>' if css_class else html)
    return Markup("".join(pieces))


def _format_number(value: float | None, form: str) -> str:
    return "–" if value is None or math.isnan(value) else format(value, form)


@cache
def _load_stylesheet(name: str) -> Markup:
    css = (files(__package__) / "templates" / f"{name}.css").read_text(encoding="utf-8")
    return Markup(re.sub(r"/\*.*?\*/|(?<=[{};:,])\s+|\s+(?=[{}])", "", css, flags=re.DOTALL))


@cache
def get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else make_printable(str(value)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(highlight=highlight, one_line=one_line, pluralise=pluralise)
    environment.filters.update(format_number=_format_number, format_cost=format_cost)
    environment.filters.update(join_authors=join_authors, title_to_text=title_to_text)
    environment.filters.update(mark_doubt=mark_doubt, describe_counts=describe_counts)
    environment.tests["web_address"] = is_web_address
    environment.filters.update(reword=reword)
    environment.globals.update(stylesheet=_load_stylesheet, _=translate, is_for_page=is_for_page)
    return environment
