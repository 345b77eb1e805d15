"""The numbers in a text, in English or Chinese, with the precision they were written at."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal


@dataclass(frozen=True, kw_only=True)
class Numeral:
    """One number, as it was written."""

    value: Decimal
    """With its sign and scale; 12% is 12."""
    start: int
    end: int
    precision: Decimal = Decimal(1)
    """The value of its last digit's place: 0.01 for "3.14", 100000 for "1.2 million"."""
    percent: bool = False
    spelled: bool = False
    """Written in words."""
    in_name: bool = False
    """Part of a name, a version or an exponent, as in "GPT-4", "Q3", "1.2.3" and "m^2"."""

    def covers(self, value: Decimal) -> bool:
        """Whether `value` can be rounded to this numeral. A tie may go either way."""
        return abs(value - self.value) * 2 <= self.precision


# Each character maps to exactly one, so that offsets still fit the original text.
_NARROW = str.maketrans("０１２３４５６７８９．％＋－−", "0123456789.%+--")
_POWERS = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_HAN_POWERS = {"十": 1, "百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8}
_DIGITS = re.compile(r"(?:(?<![A-Za-z0-9.)\]])\.)?[0-9]++(?:(?:[,.\u202f\u2009]|\{,\})[0-9]++)*+")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:(?:[,\u202f\u2009]|\{,\})[0-9]{3})++(?:\.[0-9]+)?")
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺–", "0123456789-+-")
_WHOLE = r"[-+–]? ?[0-9]{1,3}"
_POWER = (
    rf"(?:\^|\*\*)(?:\{{ ?({_WHOLE}) ?\}}|\(({_WHOLE})\)|({_WHOLE})(?![0-9]|\.[0-9])\^?)"
    rf"|<sup>({_WHOLE})</sup>|([⁻⁺]?[⁰¹²³⁴-⁹]{{1,3}})"
)
_GAP = r"(?:[ \xa0\u2009\u202f~$]|\\[,;! ]){0,4}"
_POWER_OF_TEN = re.compile(_POWER)
_EXPONENT = re.compile(
    r"[eE]([+-]?[0-9]{1,3})(?![0-9A-Za-z])"
    rf"|{_GAP}(?:[×xX*·⋅∙✕]|\\times|\\cdot){_GAP}10(?:{_POWER})"
    # Copied text often loses the superscript, but keeps its minus sign: "× 10-4".
    rf"|{_GAP}×{_GAP}10 ?([-–][0-9]{{1,3}})(?![0-9]|\.[0-9])"
)
_SCALE = re.compile(
    rf"\s?(?:({'|'.join(_POWERS)})(?![a-z])|([十百千]?[万萬亿億]{{1,2}}|千(?![克米瓦卡字])))", re.I
)
_PERCENT = re.compile(r"\s?(?:(?:\\,)?\\?%|per ?cent(?![a-z]))", re.I)
_NAME_BEFORE = re.compile(r"[A-Za-z][-_]?\Z|\^[({]?[-–]?\Z")
_CURRENCY_BEFORE = re.compile(r"(?:USD|EUR|GBP|RMB|CNY|JPY)\Z")
_MINUS_BEFORE = re.compile(
    r"(?:(?<![A-Za-z0-9%)\]年月万亿-])-[$€£¥]?|负|\b(?:minus|negative) )\Z", re.I
)
_MAX_CHARS = 400

_SMALL_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS_WORDS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL_WORDS.split())} | {
    word: 10 * value for value, word in enumerate(_TENS_WORDS.split(), 2)
}
_TO_99 = (
    rf"(?:(?:{_TENS_WORDS.replace(' ', '|')})(?:[- ](?:{'|'.join(list(_WORDS)[1:10])}))?"
    rf"|{_SMALL_WORDS.replace(' ', '|')})\b"
)
_TO_999 = rf"(?:{_TO_99}|a(?= (?:{'|'.join(_POWERS)})\b))(?: hundred\b(?: (?:and )?{_TO_99})?)?"
_LARGE = r" (?:thousand|million|billion|trillion)\b"
_ENGLISH = re.compile(
    rf"\b{_TO_999}(?:{_LARGE} (?:and )?{_TO_999}){{0,4}}(?:{_LARGE})?", re.I | re.A
)
_PRONOUN = re.compile(r"\b(?:no|the|this|that|which|each|any|every) one\Z", re.I)

_HAN_DIGITS = {char: value for value, char in enumerate("零一二三四五六七八九")}
_HAN_DIGITS |= {"〇": 0, "两": 2, "兩": 2}
_HAN = "".join(_HAN_DIGITS)
_CHINESE = re.compile(rf"([{_HAN}十][{_HAN}十百千万萬亿億]*+)(?:点([{_HAN}]++))?")
_MEASURES = "个個篇位名人次本条项种年月日天岁家份张只件页章倍元米组座所部首场门台辆或到至"


def find_numerals(text: str, *, words: bool = False) -> list[Numeral]:
    """Find every number in `text`, in order; with `words`, those like "six" and "十二" too."""
    text = text.translate(_NARROW)
    found = list(_find_digits(text))
    if words:
        found += [*_find_english(text), *_find_chinese(text)]
        found.sort(key=lambda numeral: numeral.start)
    numerals: list[Numeral] = []
    for numeral in found:
        last = numerals[-1] if numerals else None
        if last and numeral.start < last.end:
            continue
        if last and numeral.start == last.end and 0 <= numeral.value < last.precision:
            # "1亿2000万" is one number.
            value = last.value + numeral.value.copy_sign(last.value)
            numerals[-1] = replace(last, value=value, end=numeral.end, precision=numeral.precision)
        else:
            numerals.append(numeral)
    return numerals


def _find_digits(text: str) -> Iterator[Numeral]:
    for run in _DIGITS.finditer(text):
        pattern = r".+" if _GROUPED.fullmatch(run[0]) else r"[0-9.]+"
        for piece in re.finditer(pattern, run[0]):
            start = run.start() + piece.start()
            if piece[0].count(".") > 1:
                yield from _read_version(piece[0], start)
            elif len(piece[0]) <= _MAX_CHARS:
                yield _read_number(text, start, start + len(piece[0]))


def _read_version(written: str, start: int) -> Iterator[Numeral]:
    for part in re.finditer(r"[0-9]+", written):
        if len(part[0]) <= _MAX_CHARS:
            first, last = start + part.start(), start + part.end()
            yield Numeral(value=Decimal(part[0]), start=first, end=last, in_name=True)


def _read_number(text: str, start: int, end: int) -> Numeral:
    digits = re.sub(r"[^0-9.]", "", text[start:end])
    power = 0
    if exponent := _EXPONENT.match(text, end):
        power, end = _read_exponent(exponent), exponent.end()
    elif digits == "10" and (exponent := _POWER_OF_TEN.match(text, end)):
        digits, power, end = "1", _read_exponent(exponent), exponent.end()
    if scale := _SCALE.match(text, end):
        power += _POWERS.get((scale[1] or "").lower(), 0)
        power += sum(_HAN_POWERS[char] for char in scale[2] or "")
        end = scale.end()
    numeral = Numeral(
        value=Decimal(f"{digits}E{power}"),
        start=start,
        end=end,
        precision=Decimal(f"1E{power - len(digits.partition('.')[2])}"),
        in_name=bool(
            _match_before(_NAME_BEFORE, text, start)
            and not _match_before(_CURRENCY_BEFORE, text, start)
        ),
    )
    return _add_signs(numeral, text)


def _read_exponent(exponent: re.Match[str]) -> int:
    return int(exponent[exponent.lastindex or 0].translate(_SUPERSCRIPTS).replace(" ", ""))


def _match_before(pattern: re.Pattern[str], text: str, position: int) -> re.Match[str] | None:
    return pattern.search(text, max(0, position - 10), position)


def _add_signs(numeral: Numeral, text: str) -> Numeral:
    """Extend a numeral to the minus sign and the percent sign beside it."""
    if text.endswith("百分之", 0, numeral.start):
        numeral = replace(numeral, start=numeral.start - 3, percent=True)
    elif percent := _PERCENT.match(text, numeral.end):
        numeral = replace(numeral, end=percent.end(), percent=True)
    if minus := _match_before(_MINUS_BEFORE, text, numeral.start):
        numeral = replace(numeral, start=minus.start(), value=numeral.value.copy_negate())
    return numeral


def _find_english(text: str) -> Iterator[Numeral]:
    for match in _ENGLISH.finditer(text):
        if _match_before(_PRONOUN, text, match.end()):
            continue
        total = group = power = 0
        for word in re.split("[- ]", match[0].lower()):
            power = _POWERS.get(word, 0)
            if power == 2:
                group *= 100
            elif power:
                total, group = total + group * 10**power, 0
            else:
                group += 1 if word == "a" else _WORDS.get(word, 0)
        yield _build_spelled(Decimal(total + group), text, *match.span())


def _find_chinese(text: str) -> Iterator[Numeral]:
    for match in _CHINESE.finditer(text):
        whole, (start, end) = match[1], match.span()
        if len(match[0]) > _MAX_CHARS or not _is_chinese_number(match):
            continue
        if len(whole) == 2 and all(_HAN_DIGITS.get(char) for char in whole):
            # "三四篇" is three or four.
            for at in (start, start + 1):
                yield _build_spelled(Decimal(_HAN_DIGITS[text[at]]), text, at, at + 1)
            continue
        places = "".join(str(_HAN_DIGITS[char]) for char in match[2] or "")
        value = Decimal(f"{_parse_chinese_integer(whole)}.{places}")
        if places and (scale := _SCALE.match(text, end)) and scale[2]:
            value, end = value.scaleb(sum(_HAN_POWERS[char] for char in scale[2])), scale.end()
        yield _build_spelled(value, text, start, end)


def _is_chinese_number(match: re.Match[str]) -> bool:
    """Whether it is a number. A lone numeral is often part of a word or name: 一共, 十分, 张三."""
    text, (start, end) = match.string, match.span()
    if len(match[0]) > 1 or text.endswith("百分之", 0, start):
        return True
    before, after = text[start - 1 : start] or " ", text[end : end + 1] or " "
    if after in _MEASURES:
        return match[0] != "一" or before not in "唯之统第同每这那哪任另"
    return not after.isalpha() and (not before.isalpha() or before in "是有为共或到至负")


def _parse_chinese_integer(written: str) -> int:
    if all(char in _HAN_DIGITS for char in written):
        return int("".join(str(_HAN_DIGITS[char]) for char in written))
    total = group = digit = 0
    for char in written:
        power = _HAN_POWERS.get(char, 0)
        if not power:
            digit = _HAN_DIGITS[char]
        elif power < 4:
            group, digit = group + (digit or 1) * 10**power, 0
        elif power == 4:
            total, group, digit = total + (group + digit) * 10**4, 0, 0
        else:
            total, group, digit = (total + group + digit) * 10**8, 0, 0
    # A last digit straight after a unit takes the next unit down: 一百五 is 150.
    return total + group + digit * 10 ** (_HAN_POWERS.get(written[-2:-1], 1) - 1)


def _build_spelled(value: Decimal, text: str, start: int, end: int) -> Numeral:
    precision = Decimal(f"1E{value.as_tuple().exponent}")
    numeral = Numeral(value=value, start=start, end=end, precision=precision, spelled=True)
    return _add_signs(numeral, text)
