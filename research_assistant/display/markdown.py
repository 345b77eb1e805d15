"""An answer's Markdown as inert HTML, with its citations linked and its claims marked.

Checks point into the Markdown, and the parser keeps no offsets. So the text is cut wherever a
claim or citation starts or ends, a marker goes through the parser at each cut, and each piece of
text is wrapped by itself. Tags then nest properly however claims overlap each other or emphasis.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup

from research_assistant.display.markup import DOUBT_STYLE, highlighted, inert, is_web_address
from research_assistant.display.plain import one_line, printable
from research_assistant.evidence.claims import find_claims
from research_assistant.results import Answer, Check, Source, page_suffix

# Unicode noncharacters, which Markdown cannot spell as entities.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_PUNCTUATION = "\u2e00"
_MARKER = re.compile(f"{_PUNCTUATION}?{_OPEN}([0-9]+){_CLOSE}")
_DOUBTS = {
    "number": "This figure was not found in the sources",
    "quote": "This quotation was not found in the sources",
    "citation": "This citation is not backed by a source",
}


@dataclass(frozen=True)
class _Span:
    """A stretch of the answer's text that is a checked claim or a citation."""

    start: int
    end: int
    check: Check | None = None
    cited: Source | None = None


def prose_html(answer: Answer, anchor: str) -> Markup:
    """The answer's text as HTML, in which a source's link leads to the id `{anchor}-{number}`."""
    text = re.sub(f"[{_OPEN}{_CLOSE}]", "\ufffd", answer.text)
    spans = [*_claims(answer), *_citations(answer)]
    covering: list[list[_Span]] = []
    pieces, last = [], 0
    for cut in sorted({edge for span in spans for edge in (span.start, span.end)}):
        # Whether `**` closes depends on whether punctuation follows, so the marker keeps that.
        edge = "" if text[cut : cut + 1].isalnum() else _PUNCTUATION
        pieces.append(f"{text[last:cut]}{edge}{_OPEN}{len(covering)}{_CLOSE}")
        covering.append([span for span in spans if span.start <= cut < span.end])
        last = cut
    parser = MarkdownIt("js-default", {"breaks": True}).disable("reference")
    # Addresses are judged when they are rendered, so that a refused link still shows its text.
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    parser.normalizeLink = _unmarked  # type: ignore[method-assign, assignment]
    parser.renderer = _Renderer(covering, anchor, {source.number for source in answer.sources})
    return Markup(parser.render(printable("".join(pieces) + text[last:])))


def used_numbers(answer: Answer) -> set[int]:
    """The numbers of the sources that the text cites or rests on."""
    found = {check.source.number for check in answer.checks if check.source}
    return found | {span.cited.number for span in _citations(answer) if span.cited}


def without_markdown(text: str) -> str:
    """The words alone, for a table's cell."""
    words = []
    for block in MarkdownIt("js-default").disable("reference").parse(text):
        for token in block.children or [block]:
            words.append(" " if token.type.endswith("break") else token.content)
        words.append(" ")
    return "".join(words)


def source_name(source: Source) -> str:
    """What to call a source in one line."""
    if source.kind in ("sql", "code"):
        return f"{'Query' if source.kind == 'sql' else 'Python'}: {one_line(source.locator)}"
    return f"{one_line(source.title or source.locator)}{page_suffix(source)}"


def _claims(answer: Answer) -> Iterator[_Span]:
    for check in answer.checks:
        start = check.start
        if not answer.text.startswith(check.text, start):
            start = answer.text.find(check.text)
        if check.text and start >= 0 and not (check.kind == "citation" and check.supported):
            escaped = answer.text[:start].endswith("\\")
            yield _Span(start - escaped, start + len(check.text), check=check)


def _citations(answer: Answer) -> Iterator[_Span]:
    """The citations, read from the text because with `verify="off"` there are no checks."""
    sources = [source for source in answer.sources if source.number]
    for claim in find_claims(answer.text, [source.number for source in sources]):
        if isinstance(claim.content, range):
            cited = (source for source in sources if source.number in claim.content)
            yield from (_Span(claim.start, claim.end, cited=source) for source in cited)


def _unmarked(text: str) -> str:
    return _MARKER.sub("", text)


class _Renderer(RendererHTML):
    """An HTML renderer that marks claims. markdown-it calls the method of each token's name."""

    def __init__(self, covering: Sequence[list[_Span]], anchor: str, listed: set[int]) -> None:
        super().__init__()
        self._covering, self._anchor, self._listed = covering, anchor, listed
        self._current: list[_Span] = []
        self._links: list[bool] = []

    def text(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return self._marked(tokens[idx].content, linking=not self._links)

    text_special = text

    def code_inline(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return f"<code>{self._marked(tokens[idx].content, linking=False)}</code>"

    def fence(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        code, language = tokens[idx].content.rstrip("\n"), _unmarked(tokens[idx].info).strip()
        shown = self._marked(code, linking=False)
        if "<mark" not in shown:
            shown = highlighted(_unmarked(code), language)
        return f'<pre class="highlight">{shown}</pre>'

    def code_block(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return self.fence(tokens, idx)

    def link_open(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return self._open_link(str(tokens[idx].attrs["href"]))

    def link_close(self, *_: Any) -> str:
        return "</a>" if self._links.pop() else ""

    def image(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """An image as a link. Loading it could carry what the model has read to another host."""
        address = str(tokens[idx].attrs["src"])
        opening = self._open_link(address)
        described = self.renderInline(tokens[idx].children or [], options, env)
        return f"{opening}<em>(image{': ' if described else ''}{described})</em>{self.link_close()}"

    def td_open(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        token = tokens[idx]
        return f'<{token.tag} style="{token.attrs.get("style", "text-align:left")}">'

    th_open = td_open

    def _open_link(self, address: str) -> str:
        address = address.replace(" ", "%20")
        self._links.append(is_web_address(address) and not any(self._links))
        if not self._links[-1]:
            return ""
        return f'<a href="{inert(address)}" title="{inert(address)}" rel="noopener noreferrer">'

    def _marked(self, text: str, *, linking: bool) -> str:
        html = []
        for position, piece in enumerate(_MARKER.split(text)):
            if position % 2:
                self._current = self._covering[int(piece)]
            elif piece:
                html.append(self._wrapped(inert(piece), linking))
        return "".join(html)

    def _wrapped(self, html: str, linking: bool) -> str:
        checks = [span.check for span in self._current if span.check]
        doubt = next((check for check in checks if not check.supported), None)
        cited = next((span.cited for span in self._current if span.cited), None)
        found = next((check.source for check in checks if check.source), None)
        if doubt:
            html = f'<mark title="{_DOUBTS[doubt.kind]}" style="{DOUBT_STYLE}">{html}</mark>'
        if linking and cited:
            html = self._link(html, cited, "ra-cite", source_name(cited))
        elif linking and found and not doubt and found.number in self._listed:
            title = f"Found in [{found.number}] {source_name(found)}"
            html = self._link(html, found, "ra-found", title)
        return html

    def _link(self, html: str, source: Source, look: str, title: str) -> str:
        target = f"#{self._anchor}-{source.number}"
        return f'<a class="{look}" href="{target}" title="{inert(title)}">{html}</a>'
