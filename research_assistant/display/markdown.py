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

from research_assistant.display.escaping import one_line, printable, why_doubted
from research_assistant.display.formulas import Formula, find_formulas
from research_assistant.display.html_templates import (
    DOUBT_STYLE,
    highlighted,
    inert,
    is_web_address,
)
from research_assistant.evidence.claims import citation_marks, find_claims
from research_assistant.results import Answer, Check, Source, page_suffix

# Unicode noncharacters, which Markdown cannot spell as entities.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_PUNCTUATION = "\u2e00"
_MARKER = re.compile(f"{_PUNCTUATION}?{_OPEN}([0-9]+){_CLOSE}")
_TARGET = re.compile(r"\[([^\[\]\n]+)\]\(<?\Z")
_WHOLE = "\ufdd2"
"""Stands for a stretch that the parser must not see, such as a formula."""


@dataclass(frozen=True)
class Span:
    """A stretch of the answer's text that is a checked claim, a citation or a formula."""

    start: int
    end: int
    check: Check | None = None
    cited: tuple[Source, ...] = ()
    formula: Formula | None = None


class MarkedText:
    """An answer's parsed Markdown, whose pieces of text know the spans that cover them."""

    def __init__(self, answer: Answer, *, whole_citations: bool = False) -> None:
        """With `whole_citations`, each pair of brackets is one piece, to be written anew."""
        text = re.sub(f"[{_OPEN}{_CLOSE}{_WHOLE}]", "\ufffd", answer.text)
        wholes = [Span(start, end, formula=formula) for start, end, formula in find_formulas(text)]
        if whole_citations:
            wholes += [
                span for span in _marks(answer) if not any(_overlap(span, w) for w in wholes)
            ]
        spans = [*_claims(answer), *wholes, *(() if whole_citations else _citations(answer))]
        self._covering: list[list[Span]] = []
        self._current: list[Span] = []
        pieces, last = [], 0
        for cut in sorted({edge for span in spans for edge in (span.start, span.end)}):
            if cut < last:
                continue
            whole = next((span for span in wholes if span.start == cut), None)
            # Whether `**` closes depends on whether punctuation follows, so the marker keeps that.
            edge = "" if text[cut : cut + 1].isalnum() else _PUNCTUATION
            marker = f"{_OPEN}{len(self._covering)}{_CLOSE}"
            is_start = cut == 0 or text[cut - 1] == "\n"
            pieces.append(
                f"{text[last:cut]}{'' if is_start else edge}{marker}{_WHOLE if whole else ''}"
            )
            piece = whole or Span(cut, cut + 1)
            self._covering.append([span for span in spans if _overlap(span, piece)])
            last = whole.end if whole else cut
        self.parser = MarkdownIt("js-default", {"breaks": True}).disable("reference")
        # Addresses are judged when they are rendered, so that a refused link still shows its text.
        self.parser.validateLink = lambda url: True  # type: ignore[method-assign]
        self.parser.normalizeLink = unmarked  # type: ignore[method-assign, assignment]
        self.tokens = self.parser.parse(printable("".join(pieces) + text[last:]))

    def pieces(self, text: str) -> Iterator[tuple[str, list[Span]]]:
        """A token's text in pieces, each with its spans. Tokens must be taken in their order."""
        for position, piece in enumerate(_MARKER.split(text)):
            if position % 2:
                self._current = self._covering[int(piece)]
            elif piece:
                yield piece, self._current


def prose_html(answer: Answer, anchor: str) -> Markup:
    """The answer's text as HTML, in which a source's link leads to the id `{anchor}-{number}`."""
    marked = MarkedText(answer)
    renderer = _Renderer(marked, anchor, {source.number for source in answer.sources})
    return Markup(renderer.render(marked.tokens, marked.parser.options, {}))


def doubt_in(spans: Sequence[Span]) -> Check | None:
    """The first unsupported claim among the spans, a figure before its sentence."""
    doubts = (span.check for span in spans if span.check and not span.check.supported)
    return min(doubts, key=lambda check: len(check.text), default=None)


def used_numbers(answer: Answer) -> set[int]:
    """The numbers of the sources that the text cites or rests on."""
    return cited_numbers(answer) | {check.source.number for check in answer.checks if check.source}


def cited_numbers(answer: Answer) -> set[int]:
    return {source.number for span in _marks(answer) for source in span.cited}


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


def _claims(answer: Answer) -> Iterator[Span]:
    for check in answer.checks:
        start = check.start
        if not answer.text.startswith(check.text, start):
            start = answer.text.find(check.text)
        is_plain = check.kind in ("citation", "statement", "link") and check.supported
        if check.text and start >= 0 and not is_plain:
            escaped = answer.text[:start].endswith("\\")
            end = start + len(check.text)
            if link := _TARGET.search(answer.text, max(0, start - 300), start):
                start, end = link.span(1)  # An address is not shown, so its words are marked.
            yield Span(start - escaped, end, check=check)


def _citations(answer: Answer) -> Iterator[Span]:
    """The citations, read from the text because with `verify="off"` there are no checks."""
    sources = [source for source in answer.sources if source.number]
    for claim in find_claims(answer.text, [source.number for source in sources]):
        if isinstance(claim.content, range):
            cited = tuple(source for source in sources if source.number in claim.content)
            yield from [Span(claim.start, claim.end, cited=cited)] if cited else []


def _marks(answer: Answer) -> Iterator[Span]:
    """Each pair of brackets that cites a source."""
    numbered = {source.number: source for source in answer.sources if source.number}
    for start, end, numbers in citation_marks(answer.text, numbered):
        cited = tuple(numbered[number] for number in numbers if number in numbered)
        yield from [Span(start, end, cited=cited)] if cited else []


def _overlap(one: Span, other: Span) -> bool:
    return one.start < other.end and other.start < one.end


def unmarked(text: str) -> str:
    return _MARKER.sub("", text)


class _Renderer(RendererHTML):
    """An HTML renderer that marks claims. markdown-it calls the method of each token's name."""

    def __init__(self, marked: MarkedText, anchor: str, listed: set[int]) -> None:
        super().__init__()
        self._text, self._anchor, self._listed = marked, anchor, listed
        self._links: list[bool] = []

    def text(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return self._marked(tokens[idx].content, linking=not self._links)

    text_special = text

    def code_inline(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return f"<code>{self._marked(tokens[idx].content, linking=False)}</code>"

    def fence(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        code, language = tokens[idx].content.rstrip("\n"), unmarked(tokens[idx].info).strip()
        shown = self._marked(code, linking=False)
        if "<mark" not in shown:
            shown = highlighted(unmarked(code), language)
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
        return "".join(self._wrapped(*piece, linking) for piece in self._text.pieces(text))

    def _wrapped(self, text: str, spans: list[Span], linking: bool) -> str:
        formula = next((span.formula for span in spans if span.formula), None)
        html: str = (formula and formula.mathml) or inert(text)
        cited = next((span.cited[0] for span in spans if span.cited), None)
        found = next(
            (span.check.source for span in spans if span.check and span.check.source), None
        )
        if doubt := doubt_in(spans):
            why = why_doubted(doubt).capitalize()
            html = f'<mark title="{why}" style="{DOUBT_STYLE}">{html}</mark>'
        if linking and cited:
            html = self._link(html, cited, "ra-cite", source_name(cited))
        elif linking and found and not doubt and found.number in self._listed:
            title = f"Found in [{found.number}] {source_name(found)}"
            html = self._link(html, found, "ra-found", title)
        return html

    def _link(self, html: str, source: Source, look: str, title: str) -> str:
        target = f"#{self._anchor}-{source.number}"
        return f'<a class="{look}" href="{target}" title="{inert(title)}">{html}</a>'
