"""Shared code for the styles whose answer is the reply's own text."""

import re

from research_assistant.agents.reading.labels import has_opening_label
from research_assistant.agents.style import Style

_CALL = re.compile(r"[\[{`<◁]|[\w.-]++\(|[\w.-]++\Z(?<![^\x00-\x7f])")
_MAYBE_LABEL = re.compile(r"[\W\d_]*+(?:[a-z]*+\Z|thought|action|final|[思行动最])", re.IGNORECASE)
_MARKUP = re.compile(r"<(?:[/|｜tf]|\Z)|\[(?:T|\Z)|\n(?:\{|\[\s*+(?:\{|\Z))")
_LONGEST_LABEL = 32


class PlainStyle(Style):
    def answer_so_far(self, text: str) -> str:
        text = text.lstrip()
        undecided = len(text) < _LONGEST_LABEL and _MAYBE_LABEL.match(text)
        if undecided or _CALL.match(text) or has_opening_label(text):
            return ""
        markup = _MARKUP.search(text)
        return text[: markup.start()] if markup else text
