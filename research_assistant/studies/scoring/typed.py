"""Scoring a typed answer: its value is compared with the expected one, part by part."""

import json
import re
from contextlib import suppress
from typing import Any

from research_assistant.store.typed_values import as_json
from research_assistant.studies.scoring.default import is_right
from research_assistant.studies.scoring.tokens import normalise


def is_right_value(value: Any, expected: Any) -> bool:
    """Whether a typed value is the expected one.

    An expected tuple is the wanted items if the value is a list, and otherwise the alternatives.
    """
    value = as_json(value)
    if isinstance(expected, str) and isinstance(value, list | dict):
        with suppress(ValueError):
            expected = json.loads(expected)
    if isinstance(value, list):
        return _has_same_items(value, expected)
    if isinstance(expected, tuple | list):
        return any(is_right_value(value, option) for option in expected)
    if isinstance(value, dict):
        fields = expected.items() if isinstance(expected, dict) else ()
        return bool(fields) and all(is_right_value(value.get(k), wanted) for k, wanted in fields)
    if value is None or expected is None:
        return value is expected
    if isinstance(value, bool):
        digits = {"1": "yes", "0": "no"}
        return is_right(str(value), digits.get(str(expected).removesuffix(".0"), expected))
    if isinstance(value, str) and not normalise(value):  # Signs alone, such as "+".
        return value.strip() == str(expected).strip()
    if isinstance(value, str) and not re.search(r"\d", value):
        # The whole value must match, or "not significant" would pass for "significant".
        same = normalise(value) == normalise(str(expected))
        return same or (len(normalise(value)) == 1 and is_right(value, expected))
    return is_right(str(value), expected)


def _has_same_items(values: list[Any], expected: Any) -> bool:
    if isinstance(expected, str):
        if len(values) == 1 and normalise(str(values[0])) == normalise(expected) != ():
            return True  # "Trinidad and Tobago" is one item.
        expected = re.split(r"\s*(?:[,;，、]|\band\b)+\s*", expected.strip())
    wanted = expected if isinstance(expected, tuple | list) else [expected]
    left = list(values)
    for item in (item for item in wanted if item != ""):
        match = next((n for n, value in enumerate(left) if is_right_value(value, item)), None)
        if match is None:
            return False
        del left[match]
    return not left
