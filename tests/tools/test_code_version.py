import functools

import numpy as np
import pandas as pd
import pytest
from langchain_core.tools import BaseTool, tool

from research_assistant.tools.code_version import hash_code


def closure(value):
    def look_up(key: str) -> str:
        """Look a key up."""
        return str(value)

    return look_up


class Lookup(BaseTool):
    name: str = "look_up"
    description: str = "Look a key up."
    value: object
    count: int = 0

    def _run(self, key: str) -> str:
        self.count += 1
        return self._format()

    def _format(self):
        return str(self.value)


class Client:
    def __init__(self, value):
        self.value = value

    def look_up(self, key):
        return self.value


MAKERS = [
    closure,
    lambda value: tool(closure(value)),
    lambda value: functools.cache(closure(value)),
    lambda value: functools.partial(print, value),
    lambda value: Lookup(value=value),
    lambda value: Client(value).look_up,
]
VALUES = [
    lambda n: n,
    lambda n: {"a": [n], "b": {"x", "y"}},
    lambda n: pd.DataFrame({"a": [n]}),
    lambda n: pd.Series([[n]]),
    lambda n: np.array([n]),
]


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("value", VALUES)
def test_a_tool_changes_with_the_values_that_it_uses(make, value):
    assert hash_code(make(value(1))) == hash_code(make(value(1))) != hash_code(make(value(2)))


def test_being_called_changes_no_tool():
    log, cache = [], {}

    def logged(key):
        log.append(key)

    def cached(key):
        cache[key] = key

    for each in (logged, cached, Lookup(value=1).invoke):
        before = hash_code(each)
        each("a")
        assert hash_code(each) == before


def test_a_table_that_is_only_read_counts_beside_a_log():
    def make(rates):
        log = []
        return lambda key: log.append(rates[key])

    assert hash_code(make({"a": 1})) != hash_code(make({"a": 2}))
