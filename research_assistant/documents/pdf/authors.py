"""The authors of a paper, read from the lines under its title."""

import re
from collections.abc import Sequence

from research_assistant.documents.identity import fold_text
from research_assistant.documents.pdf.layout import Vocabulary, join_lines
from research_assistant.documents.pdf.lines import Line

OTHERS = "others"

_MAX_LINES = 30
_MAX_LINES_BEFORE = 4
_MARK = re.compile(r"\^\([^)]*\)|\^[\w,–-]*|\d[\d,]*|[*∗†‡§¶#✉⋆\ufffd]+|\([\W\ufffd]*\)")
_SEPARATOR = re.compile(r"[,;|·•&，、；]|\band\b|\bAND\b")
_DEGREE = re.compile(
    r"Ph\.?D\.?|M\.?D\.?|[BM]\.?Sc?\.?|Dr\.?PH|Pharm\.?D|Jr\.?|Sr\.?|[A-Z]{2,5}|iD"
)
_LABEL = re.compile(
    r"^(?:by\b|authors?:|作者：?)\s*|\b(?:Dr|Prof)\.? |(?:Senior )?Member, IEEE", re.I
)
_PARTICLE = re.compile(r"v[ao]n|de[rnl]?|della|d[ao]s?|d[iu]|l[ae]|[ae]l|bin|te[rn]|y")
_NAME_PART = re.compile(r"(?:[^\W\d_]+[-'’.]{0,2})+")
_PREFIXED = re.compile(r"(?:al-|d['’])[A-Z]")
_BYLINE_SIGN = re.compile(r"[\^*∗†‡]|\b[A-Z]\.|, (?:Ph\.?D|MD|MSc)\b")
_HAN_NAME = re.compile("[\u4e00-\u9fff]{2,3}")
_BODY = re.compile(r"\W*(?:abstract|summary|introduction|background|keywords|摘\s*要)", re.I)
_AFFILIATION = re.compile(
    r"@|\b(?:univ|institu|department|dept|college|school|hospital|laborator|cent(?:er|re)\b|"
    r"facult|academy|museum|division|labs?\b|inc\b|ltd\b|gmbh)|大学|学院|研究|医院|中心|公司",
    re.I,
)
_NOT_NAMES = re.compile(
    r"\b(?:the|of|for|in|on|with|from|to|report|review|research|article|study|analysis|paper|"
    r"draft|version|edition|chapter|section|volume|table|figure|access|journal|science|sciences|"
    r"group|team|project|committee|consortium|society|press|services?|systems?|data|methods?|"
    r"results?|notes?|annual|anonymous|authors?|editors?|user|admin|administrator|office|"
    r"your|name|microsoft|google|facebook|ai|usa|uk|united|new|received|published|supplementary|contents)\b",
    re.I,
)


def find_authors(
    lines: Sequence[Line], claimed: Sequence[str], front: str, words: Vocabulary
) -> tuple[str, ...]:
    """The names in the lines after a title, else those in the metadata that are also printed."""
    page = fold_text(front)
    listed = [name for each in claimed for name in _split_listed_names(each)]
    confirmed = [name for name in dict.fromkeys(listed) if fold_text(name) in page]
    if printed := _read_byline(lines[:_MAX_LINES], confirmed, words):
        return tuple(printed)
    # Publishers often record the first author alone.
    is_whole = len(confirmed) == len(set(listed)) > 1
    is_first = bool(confirmed) and confirmed[0] == listed[0]
    return (*confirmed, *([] if is_whole else [OTHERS])) if is_first else ()


def is_byline(text: str, claimed: Sequence[str]) -> bool:
    """Whether text is surely a line of authors: names with initials, marks or degrees."""
    names = _split_candidates(text)
    listed = {fold_text(name) for each in claimed for name in _split_listed_names(each)}
    if len(names) == 1 and re.fullmatch(r"\S+(?: \S+){0,2},? et al\.?", text):
        return True
    if not names or 4 * sum(map(_is_name, names)) < 3 * len(names):
        return False
    signs = len(_BYLINE_SIGN.findall(text))
    return fold_text(names[0]) in listed or (len(names) > 1 and 2 * signs >= len(names) + 1)


def may_be_byline(text: str, prose: str) -> bool:
    """Whether text is a list of what could be names, which the prose does not use as words."""
    names = _split_candidates(text)
    parts = [part.lower() for name in names for part in name.split()]
    used = set(re.findall(r"\w+", prose))
    is_list = len(names) > 1 and all(map(_is_name, names))
    return is_list and 3 * sum(part in used for part in parts) <= len(parts)


def _split_listed_names(text: str) -> list[str]:
    inverted = [re.fullmatch(r"([^\s,]+), ([^,]+)", part.strip()) for part in text.split(";")]
    if all(inverted):
        text = "; ".join(f"{match[2]} {match[1]}" for match in inverted if match)
    return [name for name in _split_candidates(text) if _is_name(name)]


def _read_byline(lines: Sequence[Line], confirmed: list[str], words: Vocabulary) -> list[str]:
    texts = [", ".join(cell.text for cell in line.split_cells()) for line in lines]
    end = next((n for n, text in enumerate(texts) if _BODY.match(text)), None)
    for start in range(min(len(lines) if end is None else end, _MAX_LINES_BEFORE)):
        stop = start + 1
        for line in lines[stop:end]:
            if not _is_continuation(lines[start], line, texts[stop - 1], texts[stop]):
                break
            stop += 1
        text = words.mend(_join_byline(texts[start:stop]))
        candidates = _split_candidates(text)
        count = next((n for n, name in enumerate(candidates) if not _is_name(name)), None)
        names = candidates[:count]
        if not names:
            if _AFFILIATION.search(text):
                break
            continue
        is_placed = any(map(_AFFILIATION.search, texts[stop : stop + 1])) or stop == end
        is_marked = bool(re.search(r"[^\W\d] ?[\^*∗†]|\b[A-Z]\. |^[Bb]y ", text))
        is_list = len(names) > 1 and count is None and (end is not None or len(names) > 2)
        is_confirmed = fold_text(names[0]) in map(fold_text, confirmed)
        if not (is_marked or is_placed or is_list or is_confirmed):
            continue
        if _HAN_NAME.match(names[0]) and end is None and not is_placed:
            continue
        # In a grid of authors, more names may follow the affiliations; if so, add `OTHERS`.
        later = zip(lines[stop:end], texts[stop:end], strict=True)
        has_more = any(
            _is_alike(lines[start], line) and _has_leading_name(each) for line, each in later
        )
        is_cut = count is not None and not _AFFILIATION.search(candidates[count])
        names = [name.title() if name.isupper() else name for name in dict.fromkeys(names)]
        return [*names, OTHERS] if has_more or is_cut or re.search(r"\bet al\b", text) else names
    return []


def _is_alike(first: Line, line: Line) -> bool:
    return line.style.font == first.style.font and abs(line.size - first.size) < 0.3


def _has_leading_name(text: str) -> bool:
    return not _AFFILIATION.search(text) and any(map(_is_name, _split_candidates(text)[:1]))


def _is_continuation(first: Line, line: Line, above: str, text: str) -> bool:
    if abs(line.size - first.size) > 0.3 or _AFFILIATION.search(text) or re.search(r"\d{4}", text):
        return False
    if re.search(r"(?:[,&·|]|\band)$", above) or re.match(r"and\b|[,&·|]", text):
        return True
    list_has_ended = re.search(r"\band [^,]+ [^,]+$", above)
    if list_has_ended or text.startswith("^") or not _is_alike(first, line):
        return False
    # With no footnote mark or separator, the line may name a place or a firm, not an author.
    return bool(_MARK.search(text) or (_SEPARATOR.search(above) and _SEPARATOR.search(text)))


def _join_byline(texts: list[str]) -> str:
    """Join the lines, with a comma where a line break falls between two whole names."""
    result = texts[0]
    for text in texts[1:]:
        sides = _split_candidates(result)[-1:] + _split_candidates(text)[:1]
        result = f"{result}, {text}" if all(map(_is_name, sides)) else join_lines([result, text])
    return result


def _split_candidates(text: str) -> list[str]:
    text = _MARK.sub(",", _LABEL.sub("", re.sub(r"\bet al\b\.?", "", text)))
    text = re.sub("(?<=[\u4e00-\u9fff]{2}) (?=[\u4e00-\u9fff]{2})", ",", text)
    text = re.sub("(?<=[\u4e00-\u9fff]) (?=[\u4e00-\u9fff])", "", text)
    parts = (" ".join(part.split()) for part in _SEPARATOR.split(text))
    return [part for part in parts if any(map(str.isalpha, part)) and not _DEGREE.fullmatch(part)]


def _is_name(text: str) -> bool:
    if _AFFILIATION.search(text) or _NOT_NAMES.search(text) or _BODY.match(text):
        return False
    if _HAN_NAME.fullmatch(text):
        return True
    parts = text.split()
    if not 2 <= len(parts) <= 6 or _PARTICLE.fullmatch(parts[-1]):
        return False
    return all(
        _NAME_PART.fullmatch(part)
        and (part[0].isupper() or _PARTICLE.fullmatch(part) or _PREFIXED.match(part))
        for part in parts
    )
