"""Numbers in a spreadsheet's formats: with their percent sign, currency or unit, never rounded.

Libraries that apply these formats round as Excel does, so 0.004 in `0%` would read as 0%.
"""

import operator
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|General|G/[^\s;"\\]+|E[-+]0+|.', re.IGNORECASE)
_CONDITION = re.compile(r"\[([<>=]+)\s*(-?\d+\.?\d*(?:E[-+]?\d+)?)\]", re.IGNORECASE)
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "<>": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
_PLACES = ("0", "#", "?")


@dataclass(frozen=True)
class _Section:
    """One of a format's parts between semicolons."""

    before: str
    after: str = ""
    has_number: bool = False
    as_stored: bool = False
    template: tuple[str, ...] = ()
    """Digit placeholders and the text between them, as in a telephone number; else empty."""
    digits: int = 1
    decimals: int = 0
    grouped: bool = False
    percents: int = 0
    thousands: int = 0
    condition: tuple[str, float] | None = None

    @property
    def is_plain(self) -> bool:
        adds_text = (self.before + self.after).strip("()-−+ ")
        return not (adds_text or self.template or self.thousands or self.digits > 1)


def format_plain(value: float) -> str:
    # Excel shows 15 digits; what lies beyond is binary noise, as in 0.1 + 0.2.
    return str(int(value)) if value % 1 == 0 and abs(value) < 1e16 else f"{value:.15g}"


def is_meaningful(code: str) -> bool:
    """Whether a format does more than round, group digits and colour."""
    return not all(section.is_plain for section in _parse_format(code))


def format_number(value: float, code: str) -> str:
    """A number in a format. A negative one always has a minus sign, not brackets or a colour."""
    section = _choose_section(value, _parse_format(code))
    if section.is_plain:
        return format_plain(value)
    if not section.has_number:
        return f"{section.before.strip()} ({format_plain(value)})"
    number = Decimal(format_plain(abs(value))).scaleb(2 * section.percents - 3 * section.thousands)
    before, after = section.before, section.after
    if value < 0:
        if "(" in before and ")" in after:
            before, after = before.replace("(", "", 1), "".join(after.rsplit(")", 1))
        before, after = "-" + re.sub(r"^[-−]|[-−]$", "", before.strip()), after.removesuffix("-")
    text = f"{before}{_write_digits(number, section)}{after}".strip()
    return f"{text} (stored as {format_plain(value)})" if section.thousands else text


def format_text(text: str, code: str) -> str:
    """Text in a format such as `@" mg"`."""
    last = _parse_format(code)[-1]
    return f"{last.before}{text}{last.after}" if "@" in _TOKEN.findall(code) else text


def _choose_section(value: float, sections: tuple[_Section, ...]) -> _Section:
    if any(each.condition for each in sections):
        fitting = (
            each
            for each in sections[:3]
            if not each.condition or _COMPARISONS[each.condition[0]](value, each.condition[1])
        )
        return next(fitting, _Section(""))
    index = 1 if value < 0 else 2 if value == 0 else 0
    section = sections[index] if index < len(sections) else sections[0]
    # Accounting formats show zero as a dash; use the positive section to show 0 instead.
    is_dash = not section.has_number and ("-" in section.before or not section.before.strip())
    return sections[0] if is_dash and sections[0].has_number else section


def _write_digits(number: Decimal, section: _Section) -> str:
    if section.as_stored:
        return format_plain(float(number))
    whole, _, part = f"{number:f}".partition(".")
    part = part.rstrip("0").ljust(section.decimals, "0")
    whole = whole.zfill(section.digits)
    if section.template:
        shown = ""
        for token in reversed(section.template):
            if token == "\0":
                whole, token = whole[:-1], whole[-1:]
            shown = token + shown
        whole += shown
    elif section.grouped:
        whole = f"{int(whole):,}"
    return f"{whole}.{part}" if part else whole


@lru_cache(maxsize=1024)
def _parse_format(code: str) -> tuple[_Section, ...]:
    groups: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            groups.append([])
        else:
            groups[-1].append(token)
    return tuple(map(_parse_section, groups))


def _parse_section(tokens: list[str]) -> _Section:
    found = _CONDITION.search("".join(each for each in tokens if each.startswith("[")))
    condition = (found[1], float(found[2])) if found and found[1] in _COMPARISONS else None
    if any(each.lower() in ("y", "m", "d", "h", "s") for each in tokens):
        return _Section("", condition=condition)  # Dates are shown as ISO, whatever the format.
    places = [n for n, each in enumerate(tokens) if _is_place(each)]
    if not places or ("-" in _unquote(tokens) and {tokens[n] for n in places} == {"?"}):
        return _Section(_unquote(tokens), condition=condition)
    start, end = places[0], places[-1] + 1
    if tokens[start - 1 : start] == ["."]:
        start -= 1
    while end < len(tokens) and tokens[end] in set(",./123456789"):
        end += 1
    body = tokens[start:end]
    # Drop the padding after a currency sign: "€ 5" becomes "€5".
    before = re.sub(r"([$¢-¥₠-₿￥]) +$", r"\1", _unquote(tokens[:start]).lstrip())
    after, percents = _unquote(tokens[end:]).rstrip(), tokens.count("%")
    if "/" in body or any(len(each) > 1 and _is_place(each) for each in body):
        # Fraction and scientific formats would round the number, so show it as stored.
        return _Section(before, after, True, as_stored=True, percents=percents, condition=condition)
    point = body.index(".") if "." in body else len(body)
    whole, part = body[:point], body[point + 1 :]
    template = ["\0" if each in _PLACES else _unquote([each]) for each in whole if each != ","]
    pattern = "".join(each for each in body if each in (*_PLACES, ","))
    return _Section(
        before,
        after,
        has_number=True,
        template=tuple(template) if "".join(template).strip("\0") else (),
        digits=whole.count("0"),
        decimals=part.count("0"),
        grouped="," in pattern.rstrip(","),
        percents=percents,
        thousands=len(pattern) - len(pattern.rstrip(",")),
        condition=condition,
    )


def _is_place(token: str) -> bool:
    return token in (*_PLACES, "@") or token.lower().startswith(("general", "g/", "e+", "e-"))


def _unquote(tokens: list[str]) -> str:
    text = ""
    for token in tokens:
        if token.startswith("[$"):
            text += token[2:-1].partition("-")[0]
        elif token[0] in '"\\':
            text += token[1:].removesuffix('"') if token[0] == '"' else token[1:]
        elif token[0] not in "[_*":
            text += token
    return text
