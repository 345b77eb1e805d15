"""The unit or currency beside a number, and whether two of them agree. Units come from Pint."""

import re
import threading
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any, NamedTuple


class Unit(NamedTuple):
    """What is written beside a number. It may yet turn out to be an ordinary word."""

    word: str = ""
    per: tuple[str, ...] = ()
    """What it is divided by: ("kg",) for "mg/kg"."""
    currency: str = ""


_CURRENCIES = {
    "$": r"(?:US|A|C|HK|NZ)?\$|USD|dollars?|美元",
    "€": "€|EUR|euros?|欧元",
    "£": "£|GBP|pounds? sterling|英镑",
    "¥": "[¥￥]|RMB|CNY|JPY|yuan|yen|日?元",
    "₹": "₹|INR|rupees?",
    "CHF": "CHF|francs?",
}
_CURRENCY = "|".join(f"({pattern})" for pattern in _CURRENCIES.values())
_CURRENCY_BEFORE = re.compile(rf"(?:{_CURRENCY})[ \xa0]?\Z")
_CURRENCY_AFTER = re.compile(rf"[ \xa0]?(?:US )?(?!\$)(?:{_CURRENCY})(?![A-Za-z\d])", re.IGNORECASE)
_IN_CHINESE = {
    "毫米汞柱": "mmHg",
    "毫克": "mg",
    "微克": "µg",
    "千克": "kg",
    "公斤": "kg",
    "克": "g",
    "毫升": "mL",
    "升": "L",
    "微米": "µm",
    "毫米": "mm",
    "厘米": "cm",
    "千米": "km",
    "公里": "km",
    "米": "m",
    "秒": "s",
    "分钟": "min",
    "小时": "h",
    "天": "day",
    "周": "week",
    "个月": "month",
}
_SPELLINGS = _IN_CHINESE | {"℃": "degC", "°C": "degC", "°F": "degF", "mcg": "µg", "hrs": "hour"}
_SPELLINGS["mmHg"] = "mmHg"  # Spellings are looked up without spaces, so this takes "mm Hg".
_WORD = (
    r"(?:degrees? (?:Celsius|Fahrenheit)|° ?[CF]\b|℃|mm Hg"
    r"|[A-Za-zµμ]{1,14}(?:\^?[23](?!\d)|[²³])?"
    rf"(?![A-Za-z])|{'|'.join(_IN_CHINESE)})"
)
_UNIT = re.compile(rf"[*_]{{0,2}}[ \xa0\u2009\u202f-]?({_WORD})((?:(?: ?/ ?| per ){_WORD}){{0,3}})")
_PER = re.compile(r" ?/ ?| per ")
# Only these count as units. Pint also knows "points", "in" and "a", which in prose seldom are.
_MEASURES = frozenset(
    """
    gram meter liter second minute hour day week month year mole molar kelvin degree_Celsius
    degree_Fahrenheit pascal hertz watt joule volt byte bit pound ounce mile foot inch hectare acre
    calorie dalton meter_Hg metric_ton gray electron_volt newton
    """.split()  # noqa: SIM905
)
_PREFIXES = ("", "kilo", "centi", "deci", "milli", "micro", "nano", "pico", "mega", "giga", "tera")
_ORDINARY = frozenset({"in", "us", "pm", "nd", "th", "t", "b", "N", "K", "M", "B", "J", "Ph", "dt"})
_TIMES = ("second", "minute", "hour", "day", "week", "month", "year")
_CONSTANTS = """
    24 30 30.44 52 60 90 180 360 365 365.25 1440 3600 86400 1024 32 273.15 1.8 2.54 25.4 0.3048
    3.28084 1.60934 0.621371 2.20462 0.453592 28.3495 3.78541 4.184 9.80665 3.14159265 2.71828183
    0.5 0.25 0.75 1.5 0.05 0.025 0.975 0.95 0.99 0.8 0.9 1.959964 3.92 1.644854 2.575829 0.841621
    1.281552 1.349 1.4826
"""
_LOCK = threading.Lock()


def read_unit(text: str, start: int, end: int) -> tuple[Unit, int]:
    """The unit of the number at `text[start:end]`, and where that unit ends."""
    first = start + len(re.split(r"[\d.]", text[start:end], maxsplit=1)[0])
    money = _CURRENCY_BEFORE.search(text, max(0, first - 8), first)
    if money and money[0] == "$" and _is_formula_start(text, money.start()):
        money = None
    if money := money or _CURRENCY_AFTER.match(text, end):
        return Unit(currency=list(_CURRENCIES)[(money.lastindex or 1) - 1]), max(end, money.end())
    if not (found := _UNIT.match(text, end)):
        return Unit(), end
    return Unit(found[1], tuple(_PER.split(found[2])[1:])), found.end()


def convert(value: Decimal, unit: Unit, wanted: Unit, *, strict: bool = False) -> Decimal | None:
    """Convert a value to the `wanted` unit; None if the units disagree. A non-unit fits any.

    "5 mg" may leave out the "per day" of "5 mg per day", but not the "/kg" of "5 mg/kg". Unless
    `strict`, `wanted` may add a "per" that `unit` lacks.
    """
    if unit.currency and wanted.currency:
        return value if unit.currency == wanted.currency else None
    if unit == wanted or not (unit.word and wanted.word):
        return value
    if not (is_unit(unit.word) and is_unit(wanted.word)):
        return value
    if _look_up(unit.word) == _look_up(wanted.word) and unit.per == wanted.per:
        return value
    names = [[_look_up(word) for word in (u.word, *u.per) if is_unit(word)] for u in (unit, wanted)]
    if len(names[0]) != len(names[1]):
        if len(names[0]) == 1 and not strict:
            names[1] = names[1][:1]  # A source often gives "per kg" once, in a heading.
        else:
            names = [[own[0], *(name for name in own[1:] if name not in _TIMES)] for own in names]
    with _LOCK:
        try:
            quantity = _load_registry().Quantity(float(value), "/".join(names[0]))
            return Decimal(f"{quantity.to('/'.join(names[1])).magnitude:.12g}")
        except (TypeError, ValueError, ArithmeticError):
            return None


def is_constant(literal: str) -> bool:
    """Whether formulas and conversions often have this number: 2, 12, 100, 60 or 1.96."""
    value = abs(Decimal(literal)).normalize()
    digits = value.as_tuple().digits
    if value in range(13) or digits == (1,):
        return True
    half = Decimal(5).scaleb(int(value.as_tuple().exponent) - 1) if value != int(value) else 0
    half = min(half, value / 300)
    return any(abs(Decimal(constant) - value) <= half for constant in _CONSTANTS.split())


def is_unit(word: str) -> bool:
    return bool(word and _look_up(word))


@lru_cache(maxsize=4096)
def _look_up(word: str) -> str:
    """Return Pint's name for a word; empty if it is not one of the usual units."""
    base, power = re.sub(r"\^?[23²³]$", "", word), {"2": 2, "²": 2, "3": 3, "³": 3}.get(word[-1])
    base = _SPELLINGS.get(base.replace(" ", ""), base.replace("μ", "µ"))
    base = re.sub(r"^degrees? ", "degree_", base)
    if base in _ORDINARY:
        return ""
    base = base.lower() if base.istitle() and base.isalpha() and len(base) > 3 else base
    with _LOCK:
        for prefix, unit, _ in _load_registry().parse_unit_name(base):
            name = prefix + unit
            if prefix in _PREFIXES and (unit in _MEASURES or name == "millimeter_Hg"):
                scaled = prefix and unit in (*_TIMES[1:], "foot", "inch", "mile", "metric_ton")
                return "" if scaled else f"({name}**{power})" if power else name
    return ""


@cache
def _load_registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _is_formula_start(text: str, at: int) -> bool:
    """Whether a dollar sign begins LaTeX, as in "$3.2 \\times 10^{-4}$"."""
    return bool(
        re.match(r"\$(?:[^$\n]{0,60}[\\^=][^$\n]{0,60}|[-\d.,]+)\$(?!\d)", text[at : at + 130])
    )
