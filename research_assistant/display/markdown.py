"""An answer's Markdown as safe HTML, with its citations linked and its claims marked.

Checks point into the Markdown, and the parser keeps no offsets. So the text is cut wherever a
claim or citation starts or ends, a marker goes through the parser at each cut, and each piece of
text is wrapped by itself. Tags then nest properly however claims overlap each other or emphasis.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup

from research_assistant.display.escaping import make_printable, one_line
from research_assistant.display.formulas import Formula, find_formulas
from research_assistant.display.html_templates import (
    escape_html,
    highlight,
    is_web_address,
    mark_doubt,
)
from research_assistant.display.literals import find_literal_marks
from research_assistant.display.titles import title_to_text
from research_assistant.display.translation import reword, translate
from research_assistant.evidence.claims import find_citation_marks, find_claims
from research_assistant.evidence.doubts import explain_doubt, list_claims
from research_assistant.results import Answer, Check, Source, format_reading
from research_assistant.studies.extraction.naming import name_studies

# Unicode noncharacters, which Markdown cannot spell as entities.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_PUNCTUATION = "\u2e00"
_MARKER = re.compile(f"{_PUNCTUATION}?{_OPEN}([0-9]+){_CLOSE}")
_TARGET = re.compile(r"\[([^\[\]\n]+)\]\(<?\Z")
_WHOLE = "\ufdd2"
"""A placeholder for a span that the parser must not see, such as a formula."""
_LITERALS = "*_~$>\\"
_STAND_INS = dict(zip(_LITERALS, "\ufdd3\ufdd4\ufdd5\ufdd6\ufdd7\ufdd8", strict=True))
"""What the parser sees of a character that means itself. Unlike an escape, it moves no offset."""
_RESTORED = str.maketrans({stand_in: char for char, stand_in in _STAND_INS.items()})
_RESERVED = re.compile("[\ufdd0-\ufdd8]")


@dataclass(frozen=True)
class Span:
    """A stretch of the answer's text that is a checked claim, a citation or a formula."""

    start: int
    end: int
    check: Check | None = None
    cited: tuple[Source, ...] = ()
    name: str = ""
    """The study's name with which a citation begins, as in "Kim 2021 [1]"."""
    formula: Formula | None = None


class MarkedText:
    """An answer's parsed Markdown, whose pieces of text know the spans that cover them."""

    def __init__(self, answer: Answer, *, whole_citations: bool = False) -> None:
        """With `whole_citations`, each citation is one piece, for a format that rewrites them."""
        formulas = [Span(start, end, formula=f) for start, end, f in find_formulas(answer.text)]
        text = _hide_literals(answer.text, formulas)
        wholes = [span for span in formulas if span.formula and span.formula.mathml]
        if whole_citations:
            taken = {at for span in wholes for at in range(span.start, span.end)}
            wholes += [m for m in find_bracket_spans(answer) if m.start not in taken]
        citations = () if whole_citations else _find_citation_spans(answer)
        self._covering: list[list[Span]] = []
        self._current: list[Span] = []
        pieces, last = [], 0
        for cut, whole, covering in _cut([*_find_claim_spans(answer), *citations], wholes):
            # Markdown closes `**` differently before punctuation, so a marker there has some too.
            is_start = cut == 0 or text[cut - 1] == "\n"
            edge = "" if is_start or text[cut : cut + 1].isalnum() else _PUNCTUATION
            marker = f"{_OPEN}{len(self._covering)}{_CLOSE}"
            pieces.append(f"{text[last:cut]}{edge}{marker}{_WHOLE if whole else ''}")
            self._covering.append(covering)
            last = whole.end if whole else cut
        self.parser = MarkdownIt("js-default", {"breaks": True}).disable("reference")
        # Addresses are judged when they are rendered, so that a refused link still shows its text.
        self.parser.validateLink = lambda url: True  # type: ignore[method-assign]
        self.parser.normalizeLink = strip_markers  # type: ignore[method-assign, assignment]
        self.tokens = self.parser.parse(make_printable("".join(pieces) + text[last:]))

    def split_pieces(self, text: str) -> Iterator[tuple[str, list[Span]]]:
        """Split a token's text into pieces, each with its spans. Call it on tokens in order."""
        for position, piece in enumerate(_MARKER.split(text)):
            if position % 2:
                self._current = self._covering[int(piece)]
            elif piece:
                yield piece.translate(_RESTORED), self._current


Cite = Callable[[Sequence[Source], str], Markup]
"""Writes the citation of some sources, with any name that it begins with."""


def render_prose(
    answer: Answer, link: str, cite: Cite | None = None, pictures: Mapping[str, str] | None = None
) -> Markup:
    """Render the answer's text as HTML. A source's address is `link` and then its number.

    `pictures` has the data of the answer's own figures, by name.
    """
    marked = MarkedText(answer, whole_citations=bool(cite))
    renderer = _Renderer(marked, link, {source.number for source in answer.sources}, cite)
    return Markup(renderer.render(marked.tokens, marked.parser.options, dict(pictures or {})))


def find_figure(paragraph: str) -> str:
    """The file's name, if the paragraph is only `![](name)`, which puts a figure there."""
    return found[1] if (found := re.fullmatch(r"!\[\]\(([\w.-]+)\)", paragraph)) else ""


def find_doubt(spans: Sequence[Span]) -> Check | None:
    """Find the claim to mark: a flagged one first, and a figure rather than its sentence."""
    doubted = (span.check for span in spans if span.check and not span.check.supported)
    return min(doubted, key=lambda check: (not check.flagged, len(check.text)), default=None)


def find_used_numbers(answer: Answer) -> set[int]:
    """Find the numbers of the sources that the text cites or relies on."""
    relied_on = {check.source.number for check in answer.checks if check.source}
    return find_cited_numbers(answer) | relied_on


def find_cited_numbers(answer: Answer) -> set[int]:
    return {source.number for span in find_bracket_spans(answer) for source in span.cited}


def strip_markdown(text: str) -> str:
    """Reduce Markdown to its plain words."""
    words, formulas = [], [Span(start, end) for start, end, _ in find_formulas(text)]
    parser = MarkdownIt("js-default").disable("reference")
    for block in parser.parse(_hide_literals(text, formulas)):
        for token in block.children or [block]:
            words.append(" " if token.type.endswith("break") else token.content)
        words.append(" ")
    return "".join(words).translate(_RESTORED)


def _hide_literals(text: str, formulas: Sequence[Span]) -> str:
    """Hide the literal marks from the parser. In a formula that is shown as source, all are."""
    chars = list(_RESERVED.sub("\ufffd", text))
    inside = (at for span in formulas for at in range(span.start + 1, span.end - 2))
    for at in (*find_literal_marks(text), *inside):
        chars[at] = _STAND_INS.get(chars[at], chars[at])
    return "".join(chars)


def _cut(spans: list[Span], wholes: list[Span]) -> Iterator[tuple[int, Span | None, list[Span]]]:
    """Yield each edge of a span, any whole that starts there, and the spans over that piece."""
    starting = {whole.start: whole for whole in wholes}
    inside = {at for whole in wholes for at in range(whole.start + 1, whole.end)}
    cuts = sorted({edge for span in (*spans, *wholes) for edge in (span.start, span.end)} - inside)
    covering: list[list[Span]] = [[] for _ in cuts]
    for span in (*spans, *wholes):
        first = bisect_left(cuts, span.start) - (span.start in inside)
        for piece in covering[first : bisect_left(cuts, span.end)]:
            piece.append(span)
    return zip(cuts, map(starting.get, cuts), covering, strict=True)


def _name_source(source: Source) -> str:
    """Name a source in one line."""
    if source.kind in ("sql", "code"):
        kind = translate("Query") if source.kind == "sql" else "Python"
        return f"{kind}: {one_line(source.locator)}"
    page = "" if source.page is None else ", " + translate("p. {page}", page=source.page)
    name = one_line(title_to_text(source.title) or source.locator)
    return f"{name}{page}{reword(format_reading(source))}"


def _find_claim_spans(answer: Answer) -> Iterator[Span]:
    for check in list_claims(answer):
        start = check.start
        if not answer.text.startswith(check.text, start):
            start = answer.text.find(check.text)
        is_plain = check.kind in ("citation", "statement", "link") and check.supported
        if check.text and start >= 0 and not is_plain:
            escaped = answer.text.endswith("\\", 0, start)
            end = start + len(check.text)
            if link := _TARGET.search(answer.text, max(0, start - 300), start):
                start, end = link.span(1)  # An address is not shown, so its words are marked.
            yield Span(start - escaped, end, check=check)


def _find_citation_spans(answer: Answer) -> Iterator[Span]:
    """Find the citations in the text itself, as there are no checks with `verify="off"`."""
    numbered = {source.number: source for source in answer.sources if source.number}
    for claim in find_claims(answer.text, numbered):
        if isinstance(claim.content, range):
            cited = tuple(numbered[number] for number in claim.content if number in numbered)
            if cited:
                yield Span(claim.start, claim.end, cited=cited)


def find_bracket_spans(answer: Answer) -> list[Span]:
    """Find each pair of brackets that cites a source. Neighbours, as in "[1][2]", are one."""
    numbered = {source.number: source for source in answer.sources if source.number}
    spans: list[Span] = []
    for start, end, numbers in find_citation_marks(answer.text, numbered):
        if cited := tuple(numbered[number] for number in numbers if number in numbered):
            if spans and answer.text[spans[-1].end : start] in ("", " ", ",", ", "):
                start, cited = spans[-1].start, spans.pop().cited + cited
            spans.append(Span(start, end, cited=cited))
    return (
        [_include_name(span, answer.text) for span in spans] if answer.style == "report" else spans
    )


def _include_name(span: Span, text: str) -> Span:
    """Start a citation of one paper at its name, as an author-year style would say that twice."""
    if len({source.locator for source in span.cited}) == 1 and (paper := span.cited[0]).authors:
        name, _ = name_studies({paper.locator: paper})[paper.locator]
        before = text[max(0, span.start - len(name) - 3) : span.start]
        if found := re.search(rf"(?<!\w)({re.escape(name)}[a-z]?) \Z", before):
            return replace(span, start=span.start - len(found[0]), name=found[1])
    return span


def strip_markers(text: str) -> str:
    return _MARKER.sub("", text).translate(_RESTORED)


class _Renderer(RendererHTML):
    """An HTML renderer that marks claims. markdown-it calls the method of each token's name."""

    def __init__(self, marked: MarkedText, link: str, listed: set[int], cite: Cite | None) -> None:
        super().__init__()
        self._cite = cite
        self._text, self._link, self._listed = marked, link, listed
        self._links: list[bool] = []

    def text(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return self._render_pieces(tokens[idx].content, linking=not self._links)

    text_special = text

    def code_inline(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return f"<code>{self._render_pieces(tokens[idx].content, linking=False)}</code>"

    def fence(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        code, language = tokens[idx].content.rstrip("\n"), strip_markers(tokens[idx].info).strip()
        shown = self._render_pieces(code, linking=False)
        if "<mark" not in shown:
            shown = highlight(strip_markers(code), language)
        return f'<pre class="highlight">{shown}</pre>'

    def code_block(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return self.fence(tokens, idx)

    def link_open(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        return self._open_link(str(tokens[idx].attrs["href"]))

    def link_close(self, *_: Any) -> str:
        return "</a>" if self._links.pop() else ""

    def image(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """Render another's image as a link. Loading it could leak what the model read."""
        address = str(tokens[idx].attrs["src"])
        if address in env and not tokens[idx].content:
            style = "max-width:100%;background-color:#fff"
            return f'<img src="{env[address]}" alt="{escape_html(address)}" style="{style}">'
        opening = self._open_link(address)
        described = self.renderInline(tokens[idx].children or [], options, env)
        label = translate("image") + (f": {described}" if described else "")
        return f"{opening}<em>({label})</em>{self.link_close()}"

    def td_open(self, tokens: Sequence[Token], idx: int, *_: Any) -> str:
        token = tokens[idx]
        return f'<{token.tag} style="{token.attrs.get("style", "text-align:left")}">'

    th_open = td_open

    def _open_link(self, address: str) -> str:
        address = address.replace(" ", "%20")
        self._links.append(is_web_address(address) and not any(self._links))
        if not self._links[-1]:
            return ""
        href = escape_html(address)
        return f'<a href="{href}" title="{href}" rel="noopener noreferrer">'

    def _render_pieces(self, text: str, *, linking: bool) -> str:
        pieces = self._text.split_pieces(text)
        return "".join(self._render_piece(piece, spans, linking) for piece, spans in pieces)

    def _render_piece(self, text: str, spans: list[Span], linking: bool) -> str:
        formula = next((span.formula for span in spans if span.formula), None)
        html: str = (formula and formula.mathml) or escape_html(text)
        sources = next((span.cited for span in spans if span.cited), ())
        name = next((span.name for span in spans if span.cited), "")
        html = str(self._cite(sources, name)) if sources and self._cite else html
        cited = sources[0] if sources else None
        found = next((s.check.source for s in spans if s.check and s.check.source), None)
        if doubt := find_doubt(spans):
            why = f"{reword(doubt.state.capitalize())}. {reword(explain_doubt(doubt))}"
            html = str(mark_doubt(Markup(html), doubt.state, why))
            found = None if doubt.flagged else doubt.source
        if linking and cited:
            html = self._add_link(html, cited, "ra-cite", _name_source(cited))
        elif linking and found and found.number in self._listed:
            place = ("" if self._cite else f"[{found.number}] ") + _name_source(found)
            title = translate("Found in {source}", source=place)
            title = translate("Compare with {source}", source=place) if doubt else title
            html = self._add_link(html, found, "ra-compare" if doubt else "ra-found", title)
        return html

    def _add_link(self, html: str, source: Source, css_class: str, title: str) -> str:
        target = escape_html(f"{self._link}{source.number}")
        return f'<a class="{css_class}" href="{target}" title="{escape_html(title)}">{html}</a>'
