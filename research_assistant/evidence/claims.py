"""Finding an answer's claims: its citations, quotations, links, dates and numbers."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from research_assistant.evidence.assertions import BLANK, extract_prose, mask_code, mask_spans
from research_assistant.evidence.dates import Date, find_dates
from research_assistant.evidence.links import Link, find_links
from research_assistant.evidence.numbers import Amount, find_typeset_numerals, read_amount
from research_assistant.evidence.quotations import BLOCK_MARKS, Quotation, split_quotation
from research_assistant.evidence.statistical_notation import is_convention, read_p_bound

_LATIN = "A-Za-z0-9À-ɏͰ-ӿ"
_PLAIN = r'(?:[^"“”\n]|\n(?!\n))'
_NESTED = r'(?<=[ (])["“](?=\w)[^"“”\n]*+["”]'
_QUOTED = re.compile(
    rf'(?<![{_LATIN}])"(?![\s,;)])({_PLAIN}++(?:{_NESTED}{_PLAIN}*+){{0,8}})["”]'
    r"|“((?:[^“”\n]|\n(?!\n)|“[^“”\n]*+”)++)”|“([^“”\"\n]++)\"|„([^„“”\n]++)[“”]"
    r"|「([^「」]++)」|『([^『』]++)』|«([^«»]++)»"
    rf"|(?<![{_LATIN}.)\]'*`{BLANK}])['‘](?!\s|(?:\d\ds?|s|em|til|n)\b)"
    rf"((?:[^'‘’\n]|(?<=[{_LATIN}])['’](?=[{_LATIN}]))++)(?<!\s)['’](?![{_LATIN}])"
    rf"|(?<=\*)['‘](?!s\b)([^'‘’\n*]++)['’](?=\*)"
)
_BLOCK = re.compile(r"(?:^ {0,3}>(?!=?\d).*+\n?)++", re.M)
_CALLOUT = re.compile(r"[\W_]*+(?:(?:note|warning|tip|important|caution)\W*[:\]]|注意?\W*：)", re.I)
_ATTRIBUTION = re.compile(
    rf"(?:^{BLANK}++|[.!?。] ?)(\*?(?:—|―|–|--|(?:Source|来源)[:：]).{{0,200}}+)$", re.M
)


@dataclass(frozen=True)
class Claim:
    """A span of the answer, and what it claims. A citation's content is its source numbers."""

    start: int
    end: int
    content: Amount | Date | Quotation | Link | range
    is_small_word: bool = False
    """Whether it is a number up to ten in words, which is often no claim about a source."""

    @property
    def kind(self) -> Literal["number", "quote", "citation", "link"]:
        if isinstance(self.content, Link):
            return "link"
        if isinstance(self.content, range):
            return "citation"
        return "quote" if isinstance(self.content, Quotation) else "number"


@dataclass(frozen=True)
class Sentence:
    """A sentence of the answer, or a line that is not one, with the claims in it."""

    start: int
    end: int
    claims: list[Claim]

    @property
    def cited(self) -> list[int]:
        ranges = (claim.content for claim in self.claims if isinstance(claim.content, range))
        return list(dict.fromkeys(number for each in ranges for number in each[:_MAX_CITED]))


_MAX_CITED = 50

_MARKS = re.compile(r"[0-9０-９\"“„「『«‘>]|(?<![A-Za-z])'")
_NUMBER_WORDS = re.compile(
    r"two|three|four|five|six|seven|eight|nine|ten\b|eleven|twelve|teen\b|(?:wen|hir|for|fif)ty"
    r"|hundred|thousand|illion|[两二三四五六七八九十百千万亿]"
)
_LARGEST_SMALL_WORD = 10
_CITED_RANGE = r"\d{1,4}(?: ?[-–~] ?\d{1,4})?"
_CITATION = re.compile(
    rf"(?:\[\^?|【|［)(?:[Ss]ources? |来源 ?)?({_CITED_RANGE}(?: ?[,;，、] ?{_CITED_RANGE})*+)"
    r"(?:, ?(?:pp?\.|page) ?[\d–-]++|†[^【】\n]{0,40})?[\]】］]",
    re.A,
)
_INDEXED = re.compile(
    r"(?:\b(?:[a-z]|df|arr|array|list|lst|row|argv|args|shape|iloc|loc)|[a-z]_\w+|\w\(\))\Z", re.A
)
_USED_AS_CODE = re.compile(r" ?=|\.[a-z_]+\(|\[[\"']")
_NAME_GOES_ON = re.compile(r"[A-Za-z]+\d|_[A-Za-z0-9]|(?<!\d\d)[DG]\b", re.A)
_PLAIN_NUMBER = re.compile(r"[\s$€£¥*+-]*+\d[\d,.\s]*+%?\**")
_EDGE = f"{BLANK}> \t\r\n\xa0"
_SENTENCE_END = re.compile(
    r"(?:(?<!\bal)(?<!\bp)(?<!\b[A-Za-z]\.[a-z])(?<!\bvs)(?<!\bFig)(?<!\bpp)(?<!\b[A-Z])[.!?](?=[\s\[\"”*]|\Z)"
    r"|[。！？])[\"”」*]*+(?: ?[\[【]\^?[\d, –-]++[\]】])*+|\n"
)


def find_claims(text: str, source_numbers: Iterable[int]) -> list[Claim]:
    """Find every claim, in order. None overlap: a number in a quotation is part of that."""
    spelled = bool(_NUMBER_WORDS.search(text.lower()))
    if not (spelled or _MARKS.search(text) or "http" in text or "www." in text):
        return []
    # Citations are matched before masking, which would break up "[Source 1]" and "[1](url)".
    marks = list(_CITATION.finditer(text))
    prose = extract_prose(text)
    claims, taken = _find_citations(marks, prose, max(source_numbers, default=0) if marks else 0)
    quoted = list(_find_quotations(text, prose, taken))
    taken += [(claim.start, claim.end) for claim in quoted]
    links: list[Claim] = []
    for found in sorted(find_links(mask_spans(mask_code(text), taken)), key=lambda f: f[:2]):
        if not links or found[0] >= links[-1].end:
            links.append(Claim(*found))
    taken += [(claim.start, claim.end) for claim in links]
    claims += links
    dates = [Claim(*found) for found in find_dates(mask_spans(prose, taken))]
    taken += [(claim.start, claim.end) for claim in dates]
    claims += [*quoted, *dates, *_find_numbers(mask_spans(prose, taken), spelled)]
    return sorted(claims, key=lambda claim: claim.start)


def split_sentences(text: str, claims: list[Claim]) -> list[Sentence]:
    """Split the text into sentences. A citation just after a full stop belongs to that sentence."""
    inside = [(claim.start, claim.end - 1) for claim in claims if claim.kind != "citation"]
    ends = [match.end() for match in _SENTENCE_END.finditer(mask_spans(text, inside))]
    sentences = [Sentence(start, end, []) for start, end in pairwise([0, *ends, len(text)])]
    for claim in claims:
        sentences[bisect_right(ends, claim.start)].claims.append(claim)
    return sentences


def find_citation_marks(
    text: str, source_numbers: Iterable[int]
) -> list[tuple[int, int, list[int]]]:
    """Find each citation's brackets: their start, their end and the source numbers in them."""
    cited = {c.start: c.content for c in find_claims(text, source_numbers) if c.kind == "citation"}
    marks = []
    for mark in _CITATION.finditer(text):
        ranges = (cited.get(at) for at in range(*mark.span()))
        if numbers := [n for each in ranges if isinstance(each, range) for n in each[:_MAX_CITED]]:
            marks.append((*mark.span(), numbers))
    return marks


def _find_citations(
    marks: list[re.Match[str]], prose: str, highest: int
) -> tuple[list[Claim], list[tuple[int, int]]]:
    """Find the citations, and the spans of all brackets whose digits are not figures."""
    claims: list[Claim] = []
    taken, last_cited = [], -1
    for mark in marks:
        start, end = mark.span()
        if prose[start] == BLANK:
            continue
        before = prose[max(0, start - 30) : start]
        is_link = mark.string.startswith("(", end) and prose.startswith(BLANK, end)
        is_index = bool(_INDEXED.search(before) or _USED_AS_CODE.match(prose, end))
        is_index = is_index or (mark[1] == "0" and before[-1:].isalnum())
        if is_link or is_index or (before.endswith("]") and start != last_cited):
            taken.append((start, end))
        elif items := _read_citations(mark, highest):
            claims += items
            taken.append((start, end))
            last_cited = end
    return claims, taken


def _read_citations(mark: re.Match[str], highest: int) -> list[Claim]:
    """Read the citations in one pair of brackets. Values such as [0, 1] or [2020] give none."""
    items = []
    for item in re.finditer(_CITED_RANGE, mark[1]):
        ends = [int(number) for number in re.findall(r"\d+", item[0])]
        start = mark.start(1) + item.start()
        items.append((start, start + len(item[0]), range(min(ends), max(ends) + 1)))
    lowest = min(cited.start for _, _, cited in items)
    several = len(items) > 1 or len(items[0][2]) > 1
    if (several and not lowest) or lowest > max(highest, 9 if several else 999):
        return []
    if len(items) == 1:
        return [Claim(*mark.span(), items[0][2])]
    return [Claim(*item) for item in items]


def _find_quotations(text: str, prose: str, marks: list[tuple[int, int]]) -> Iterator[Claim]:
    """Yield the quotations as claims. A citation inside one splits it in two."""
    done = 0
    for start, end in _find_quoted_spans(prose):
        if start < done:
            continue
        done = end
        for index in range(bisect_right(marks, (start, 0)), len(marks)):
            if marks[index][0] >= end:
                break
            yield from _read_quotation(text, prose, start, marks[index][0])
            start = marks[index][1]
        yield from _read_quotation(text, prose, start, end)


def _read_quotation(text: str, prose: str, start: int, end: int) -> Iterator[Claim]:
    inner = prose[start:end]
    if not inner.strip(_EDGE) or _PLAIN_NUMBER.fullmatch(inner) or not split_quotation(inner):
        return
    inner = text[start:end]
    start, end = end - len(inner.lstrip(_EDGE)), start + len(inner.rstrip(_EDGE))
    if words := split_quotation(text[start:end]):
        yield Claim(start, end, Quotation(words))


def _find_numbers(prose: str, spelled: bool) -> Iterator[Claim]:
    """Yield the numbers as claims, but not "one", which is seldom a count."""
    done = 0
    for numeral in find_typeset_numerals(prose, words=spelled):
        if numeral.in_name or numeral.start < done or _NAME_GOES_ON.match(prose, numeral.end):
            continue
        is_small = numeral.spelled and not numeral.percent and numeral.value <= _LARGEST_SMALL_WORD
        if is_small and numeral.value == 1:
            continue
        amount, done = read_amount(numeral, prose)
        before = prose[max(0, numeral.start - 40) : numeral.start]
        if not is_convention(amount, before, prose[done : done + 40]):
            yield Claim(numeral.start, done, amount._replace(bound=read_p_bound(before)), is_small)


def _find_quoted_spans(prose: str) -> list[tuple[int, int]]:
    """Find the span of each quotation, without its marks, in order."""
    blocks = []
    for block in _BLOCK.finditer(prose):
        body = BLOCK_MARKS.sub(lambda match: BLANK * len(match[0]), block[0])
        # A call-out quotes nothing, and a block with quotation marks quotes only what is in them.
        if not (_CALLOUT.match(body) or _QUOTED.match(body.lstrip(f"{BLANK}*_ \n"))):
            credit = _ATTRIBUTION.search(body)
            length = credit.start(1) if credit else len(body)
            blocks.append((block.start(), block.start() + length))
    inline = _QUOTED.finditer(mask_spans(prose, blocks))
    return sorted(blocks + [match.span(match.lastindex or 0) for match in inline])
