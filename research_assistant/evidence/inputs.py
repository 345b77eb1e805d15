"""What a computed value rests on: literals that the model typed, real data, or chance."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

Role = Literal["scalar", "series", "item", "parameter", "data", "random", "argument"]


class Input(NamedTuple):
    """One thing that a value rests on."""

    role: Role
    """A literal is a `scalar`, one of a `series`, a loop's `item` of one, or a `parameter`."""
    text: str = ""
    computed: bool = False
    """Whether the value was computed from it. If not, a literal may reach the output as typed."""


Inputs = frozenset[Input]

DATA, RANDOM = Input("data", "", True), Input("random", "", True)
NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,3})?", re.A)
NOTHING: Inputs = frozenset()
_FIELD = re.compile(rf"(?<![\w{{.:/-]){NUMBER.pattern}(?=\s*(?:[,;|)\]}}\n]|\Z)|\s+-?\d)")


def quote(*texts: str) -> Inputs:
    """The inputs of a value that is these texts, as typed."""
    return frozenset(Input("scalar", text) for text in texts)


def list_typed(inputs: Iterable[Input]) -> list[str]:
    """List the literals that may reach the output unchanged."""
    return [each.text for each in inputs if each.text and not each.computed]


def compute(inputs: Inputs, options: Inputs = NOTHING) -> Inputs:
    """The inputs of a result. Single numbers among its `options` are parameters, and not data."""
    found = {each._replace(computed=True) for each in inputs}
    for fields in map(_FIELD.findall, list_typed(inputs)):  # A table may be typed as one text.
        found |= {Input("series", field, True) for field in fields if len(fields) > 1}
    single = ("scalar", "item") if DATA in inputs | options else ("scalar",)
    return frozenset(found | recast(compute(options), single, "parameter") if options else found)


def recast(inputs: Inputs, roles: Sequence[str], role: Role) -> Inputs:
    return frozenset(each._replace(role=role) if each.role in roles else each for each in inputs)
