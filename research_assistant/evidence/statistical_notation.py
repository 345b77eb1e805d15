"""Figures as statistics writes them: conventions, bounds on p-values, and arithmetic on results."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import combinations, permutations

from research_assistant.evidence.numbers import INTERVAL_AFTER, Amount, find_typeset_numerals
from research_assistant.evidence.table_cells import find_cell

_MARKUP = r"[\s*_$\\{}]{0,8}"
_P = r"(?:(?<![A-Za-z])[pPq](?:[- _]?[vV]al(?:ues?)?|值)?|FDR)"
_P_BOUND = re.compile(
    rf"{_P}{_MARKUP}(?:(?:is|was|were|are|of) )?(?:(<=?|≤|\\l(?:t|eq?)|below|less than|under|小于)"
    rf"|>=?|≥|\\g(?:t|eq?)|above|greater than|over|大于){_MARKUP}\Z"
)
_P_VALUE = re.compile(rf"{_P}['\"]?{_MARKUP}(?:[<>]=|[=:<>≤≥]|of|is|was)?\s*(?:np\.float\d+\()?\Z")
_P_COLUMN = re.compile(r"\W*(?:[pq]|pr|sig)(?![a-z])|.*p.?val", re.IGNORECASE)
_LEVEL_BEFORE = re.compile(
    r"(?:α|alpha|(?:significance|confidence) (?:level|threshold)|level of significance|threshold"
    rf"|\bCI|显著性水平|置信水平|置信度)(?: of| is| was| ?为)?"
    rf"{_MARKUP}(?:p ?<)?[=:(]?{_MARKUP}\Z",
    re.IGNORECASE,
)
_LEVEL_AFTER = re.compile(r"[$*]* ?(?:significance )?(?:level|threshold)\b| ?的?显著性水平")
_RANGE_AFTER = re.compile(r" ?(?:[-–—−,;~至]|to) ?[-−]?\.?\d")
_SOURCE_BOUND = re.compile(r"(?:([<≤])|[>≥])=? ?\Z")
_USUAL_LEVELS = {Decimal(n) for n in ("0.001", "0.01", "0.05", "0.1", "0.9", "0.95", "0.99")}
_USUAL_LEVELS |= {Decimal(percent) for percent in (1, 5, 10, 90, 95, 99)}
_OWN_FILES = re.compile(r"(?:\b[Yy]our|[你您]的) ?\Z")
_FILES = re.compile(r" ?(?:\w+ )?(?:papers|documents|files|notes|PDFs|articles|篇|个文件)")
_RATIO = re.compile(
    r"times|fold|ratio|factor|\bper\b|\bto 1\b|[×÷/倍比]|\dx\b|share|proportion|mean|average"
)
_MAX_OPERANDS = 8


def is_convention(amount: Amount, before: str, after: str) -> bool:
    """Whether a number only states a convention, as in "95% CI", or counts the user's own files."""
    if _OWN_FILES.search(before) and _FILES.match(after):
        return True
    if amount.value == 1 and not (amount.fractional or amount.percent) and _is_ratio_end(before):
        return True
    if re.search(r"\bCI\W*\Z", before) and _RANGE_AFTER.match(after) and not amount.percent:
        return False  # A lower limit, as in "CI 0.99 to 1.45".
    is_level = amount.value in _USUAL_LEVELS and (amount.percent or amount.fractional)
    named = INTERVAL_AFTER.match(after) or _LEVEL_BEFORE.search(before) or _LEVEL_AFTER.match(after)
    return is_level and bool(named)


def _is_ratio_end(before: str) -> bool:
    """Whether the next number ends a ratio ("3 to 1"), and not a change ("from 3 to 1")."""
    return bool(re.search(r"\d(?: to |:)\Z", before)) and not re.search(r"from \S+ to \Z", before)


def read_p_bound(before: str) -> str:
    """Return "<" or ">" if the number after these words is a bound on a p-value; else ""."""
    found = _P_BOUND.search(before)
    return "" if not found else "<" if found[1] else ">"


def find_p_values(text: str, is_output: bool) -> list[tuple[int, Decimal, str]]:
    """Find the start and value of each p-value, with any "<" or ">" before it.

    In a program's output that labels none, every number from 0 to 1 counts.
    """
    labelled, others = [], []
    for numeral in find_typeset_numerals(text):
        if 0 <= numeral.value <= 1 and numeral.precision < 1 and not numeral.percent:
            before = text[max(0, numeral.start - 30) : numeral.start]
            bound = _SOURCE_BOUND.search(before)
            found = numeral.start, numeral.value, "" if not bound else "<" if bound[1] else ">"
            cell = find_cell(text, numeral.start)
            if _P_VALUE.search(before) or (cell and _P_COLUMN.match(cell.column)):
                labelled.append(found)
            else:
                others.append(found)
    return labelled or (others if is_output else [])


def is_within(value: Decimal, sign: str, bound: Amount) -> bool:
    """Whether a p-value, which may itself be a bound, satisfies the claimed bound."""
    if sign not in ("", bound.bound):
        return False
    if value == bound.value:
        return bool(sign)
    return (value < bound.value) == (bound.bound == "<")


def is_derived(amount: Amount, operands: Sequence[Amount], sentence: str) -> bool:
    """Whether it is a difference, sum, ratio or percentage of the sentence's supported figures."""
    results = _calculate_results(amount, operands[:_MAX_OPERANDS], bool(_RATIO.search(sentence)))
    return not amount.bound and any(
        amount.low - margin <= value <= amount.high + margin for value, margin in results
    )


def _calculate_results(
    amount: Amount, operands: Sequence[Amount], may_divide: bool
) -> Iterator[tuple[Decimal, Decimal]]:
    """Yield each possible result, and how far off it may be because of rounded operands."""
    zero = Decimal(0)

    def compute_margin(*parts: Amount) -> Decimal:
        return min(((p.high - p.low) / 2 for p in parts if p.fractional), default=zero)

    for a, b in permutations(operands, 2):
        if a.percent == b.percent:
            difference = a.value - b.value
            if a.percent or not amount.percent:
                yield difference, compute_margin(a, b)
            if a.fractional and max(abs(a.value), abs(b.value)) <= 1 and not a.percent:
                yield difference * 100, zero
            if b.value and amount.percent:
                yield a.value / b.value * 100, zero
                yield abs(difference) / abs(b.value) * 100, zero
                yield difference / abs(b.value) * 100, zero
            elif b.value and may_divide:
                yield a.value / b.value, zero
        elif a.percent and not amount.percent:
            yield a.value * b.value / 100, zero
    for count in (2, 3, 4):
        for parts in combinations(operands, count):
            if all(part.percent == amount.percent for part in parts):
                yield sum((part.value for part in parts), zero), compute_margin(*parts)
    for a in operands if amount.percent else ():
        if a.percent or (a.fractional and 0 < a.value < 10):
            yield abs(100 - a.value * (1 if a.percent else 100)), zero
