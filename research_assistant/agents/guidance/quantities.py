"""The quantities that a question gives, and that the code written for its sum leaves out."""

import re
from decimal import Decimal

from research_assistant.evidence.numbers import is_year
from research_assistant.evidence.numerals import Numeral, find_numerals
from research_assistant.results import Step
from research_assistant.tools.python.functions import PYTHON

_READS_DATA = re.compile(r"read_|open\(|\[['\"]|\.plot|query_|search_|fetch_|manage_")
_NUMBER = re.compile(r"(?<![\w.])\d*\.?\d+")


def left_out(question: str, step: Step) -> list[str]:
    """Empty unless the step is a sum over the question's own figures."""
    code = str(step.args.get("code", ""))
    if step.tool != PYTHON or step.failed or _READS_DATA.search(code):
        return []
    typed = set(map(Decimal, _NUMBER.findall(re.sub(r"#.*", "", code))))
    # A fraction, a time or a date has no one way of being written in code.
    prose = re.sub(r"\d+(?:[/:-]\d+)+|\d+(?:st|nd|rd|th)\b", " ", question)
    given = [n for n in find_numerals(prose) if not (n.in_name or n.value == 1 or is_year(n.value))]
    unused = [prose[n.start : n.end] for n in given if not typed & _forms(n)]
    return list(dict.fromkeys(unused)) if len(unused) < len(given) else []


def _forms(numeral: Numeral) -> set[Decimal]:
    value = abs(numeral.value)
    share = value / 100
    inverse = {1 / share} if share else set()
    return {value, share, 1 - share, 1 + share, *inverse} if numeral.percent else {value, share}
