"""What the styles share whose answer is the reply's own text."""

import re

from research_assistant.agents.styles.base import Style

_MAYBE_PROTOCOL = re.compile(r"[\[{`]|\W{0,6}(?:thought|action|final)", re.IGNORECASE)
_MARKUP = re.compile(r"<(?:[/|tf]|$)|\[(?:T|$)")
_SHORTEST_LABEL = 8


class PlainStyle(Style):
    def answer_so_far(self, text: str) -> str:
        text = text.lstrip()
        undecided = len(text) < _SHORTEST_LABEL and re.fullmatch(r"\W*[A-Za-z]*", text)
        if undecided or _MAYBE_PROTOCOL.match(text):
            return ""
        markup = _MARKUP.search(text)
        return text[: markup.start()] if markup else text
