"""Finding quotations in an answer, and their words in a source."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from research_assistant.evidence.assertions import BLANK, blanked

Words = tuple[str, ...]
"""The parts of a quotation between its ellipses, without case, spaces or punctuation."""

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
_BLOCK_MARKS = re.compile(r"^[ >]++", re.M)
_CALLOUT = re.compile(r"[\W_]*+(?:(?:note|warning|tip|important|caution)\W*[:\]]|注意?\W*：)", re.I)
_ATTRIBUTION = re.compile(
    rf"(?:^{BLANK}++|[.!?。] ?)(\*?(?:—|―|–|--|(?:Source|来源)[:：]).{{0,200}}+)$", re.M
)
_GAP = re.compile(rf"…|\. ?\. ?\.|(?<!\w)\[[^\[\]]{{1,40}}\](?!\w)|{BLANK}{{4,}}")
_NOISE = re.compile(r"\[\d{1,3}\]|(?<=\])\([^()\s]*+\)|\\[nt]")
_JOINED = re.compile(r"(?<=[a-z])-\r?\n\s*+(?=[a-z])|\xad|(?<=n)['’](?=t\b)|(?<=\d),(?=\d{3}\b)")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(
    rf"((?:(?<![\w%)])-|[<>≤≥] ?)?\d++(?:\.\d++)*+)|([{_UNSPACED}%]|[^\W\d_{_UNSPACED}]++)"
)


def find_quotations(prose: str) -> Iterator[tuple[int, int]]:
    """The span of each quotation, without its marks."""
    blocks = [span for block in _BLOCK.finditer(prose) for span in _block_quotation(block)]
    yield from blocks
    for match in _QUOTED.finditer(blanked(prose, blocks)):
        yield match.span(match.lastindex or 0)


def _block_quotation(block: re.Match[str]) -> Iterator[tuple[int, int]]:
    """Nothing for a call-out, or where marks inside say which part is quoted."""
    body = _BLOCK_MARKS.sub(lambda match: BLANK * len(match[0]), block[0])
    if _CALLOUT.match(body) or _QUOTED.match(body.lstrip(f"{BLANK}*_ \n")):
        return
    credit = _ATTRIBUTION.search(body)
    yield block.start(), block.start() + (credit.start(1) if credit else len(body))


def words_of(quotation: str) -> Words:
    """What must be found of a quotation. Brackets mark an editor's words, and so a gap."""
    parts = _GAP.split(_BLOCK_MARKS.sub(" ", quotation))
    return tuple(filter(None, ("".join(_tokens(part)) for part in parts)))


def quotes(text: str, words: Words) -> bool:
    """Whether `text` has the parts in order, each from the start of a word to the end of one."""
    letters, boundaries = _folded(text)
    at = 0
    for part in words:
        at = letters.find(part, at)
        while at >= 0 and not (boundaries[at] and boundaries[at + len(part)]):
            at = letters.find(part, at + 1)
        if at < 0:
            return False
        at += len(part)
    return True


def _tokens(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", _NOISE.sub(" ", text)).casefold().replace("−", "-")
    # Numbers are fenced, or "1 2" would be "12" once the spaces are gone.
    return [
        word or f"#{number.replace(' ', '')}#"
        for number, word in _TOKEN.findall(_JOINED.sub("", text))
    ]


@lru_cache(maxsize=1024)
def _folded(text: str) -> tuple[str, bytes]:
    tokens = _tokens(text)
    return "".join(tokens), b"".join(b"\1".ljust(len(token), b"\0") for token in tokens) + b"\1"
