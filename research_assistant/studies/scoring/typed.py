"""Scoring a typed answer: its value is compared with the expected one, part by part."""

import json
import re
from contextlib import suppress
from typing import Any

from research_assistant.store.typed_values import as_json
from research_assistant.studies.scoring.default import is_right
from research_assistant.studies.scoring.tokens import normalised
from research_assistant.studies.scoring.variants import variants


def is_right_value(value: Any, expected: Any) -> bool:
    """For a list, a tuple of expected items is the list. For any other value it is a choice."""
    value = as_json(value)
    if isinstance(expected, str) and isinstance(value, list | dict):
        with suppress(ValueError):
            expected = json.loads(expected)
    if isinstance(value, list):
        return _same_items(value, expected)
    if isinstance(expected, tuple | list):
        return any(is_right_value(value, option) for option in expected)
    if isinstance(value, dict):
        fields = expected.items() if isinstance(expected, dict) else ()
        return bool(fields) and all(is_right_value(value.get(k), wanted) for k, wanted in fields)
    if value is None or expected is None:
        return value is expected
    if isinstance(value, bool):
        return is_right(
            str(value), {"1": "yes", "0": "no"}.get(str(expected).removesuffix(".0"), expected)
        )
    if isinstance(value, str) and not normalised(value):  # Signs alone, such as "+".
        return value.strip() == str(expected).strip()
    if isinstance(value, str) and not re.search(r"\d", value):
        # A value has no sentence around it: "not significant" is not "significant".
        same = normalised(value) in map(normalised, variants(str(expected)))
        return same or (len(normalised(value)) == 1 and is_right(value, expected))
    return is_right(str(value), expected)


def _same_items(values: list[Any], expected: Any) -> bool:
    if isinstance(expected, str):
        if len(values) == 1 and normalised(str(values[0])) == normalised(expected) != ():
            return True  # "Trinidad and Tobago" is one item.
        expected = re.split(r"\s*(?:[,;，、]|\band\b)+\s*", expected.strip())
    wanted = (
        [item for item in expected if item != ""]
        if isinstance(expected, tuple | list)
        else [expected]
    )
    left = list(values)
    for item in wanted:
        match = next((n for n, value in enumerate(left) if is_right_value(value, item)), None)
        if match is None:
            return False
        del left[match]
    return not left
