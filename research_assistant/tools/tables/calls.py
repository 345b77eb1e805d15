"""Writing the pandas call that reads a table, from what has been decided about its columns."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

PANDAS_MISSING = frozenset(
    {"", "NA", "N/A", "n/a", "None", "NULL", "null", "nan", "NaN", "-nan", "-NaN", "<NA>"}
    | {"#N/A", "#N/A N/A", "#NA", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
)
"""The cells that pandas reads as missing, unless it is told otherwise."""

_MOST_NAMED = 8


@dataclass(frozen=True)
class Code:
    """Python source, as the value of an option."""

    source: str

    def __repr__(self) -> str:
        return self.source


TEXT = Code("str")


@dataclass(frozen=True, kw_only=True)
class Column:
    """How a column is to be read. The default leaves it to pandas."""

    dtype: Code | str = ""
    converter: Code | None = None
    date_format: str = ""
    missing: frozenset[str] = frozenset()
    """Its cells that are to be read as missing."""
    texts: Collection[str] = ()
    """Its cells that are to be read as text."""
    notes: tuple[str, ...] = ()
    """What is ambiguous about it, each to follow "In 'name',"."""


@dataclass(frozen=True)
class Call:
    """An expression that reads a table into a DataFrame."""

    function: str
    options: Mapping[str, Any] = field(default_factory=dict)
    then: str = ""
    """What follows the call, such as a method call. `{file}` stands for the file's name."""

    def write(self, literal: str) -> str:
        """Write it for the file that a Python literal names."""
        arguments = [literal, *(f"{key}={value!r}" for key, value in self.options.items())]
        return f"{self.function}({', '.join(arguments)}){self.then.replace('{file}', literal)}"

    def run(self, source: Any, **more: Any) -> Any:
        """Run the very code that the model is handed, so that the two cannot disagree.

        All that comes from the file is in it as a literal.
        """
        import pandas as pd

        code = Call(self.function, {**self.options, **more}, self.then).write("source")
        with warnings.catch_warnings(action="ignore"):
            return eval(code, {"pd": pd, "source": source})


def write_options(names: Sequence[Any], columns: Sequence[Column], by_name: bool) -> dict[str, Any]:
    """The options of `read_csv` or `read_excel` that read the columns as decided.

    A long list of columns is written as positions, unless `by_name`.
    """
    keys = _Keys(names, by_name)
    formats = [column.date_format for column in columns]
    dated = [n for n, form in enumerate(formats) if form]
    is_uniform = len(set(formats) - {""}) == 1
    options = {
        "dtype": keys.write_dict([column.dtype for column in columns]),
        "converters": keys.write_dict([column.converter for column in columns]),
        "parse_dates": dated and keys.write_list(dated),
        "date_format": max(formats) if is_uniform else keys.write_dict(formats),
    }
    return {key: value for key, value in options.items() if value} | _write_missing(keys, columns)


def write_numbers(numbers: Iterable[int]) -> Code:
    """A list of ascending numbers, in which a long run is a range."""
    parts: list[str] = []
    for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        parts += [f"*range({run[0]}, {run[-1] + 1})"] if len(run) > 3 else map(str, run)
    return Code(f"[{', '.join(parts)}]")


class _Keys:
    """The ways in which options refer to columns: by name, or by position."""

    def __init__(self, names: Sequence[Any], by_name: bool) -> None:
        self._by_name = by_name
        self._keys = [
            name if type(name) in (str, int) and name != "" and names.count(name) == 1 else n
            for n, name in enumerate(names)
        ]

    def write_list(self, positions: Sequence[int]) -> Code:
        if self._by_name or len(positions) <= _MOST_NAMED:
            return Code(repr([self._keys[n] for n in positions]))
        return write_numbers(positions)

    def write_dict(self, values: Sequence[Any]) -> Code | None:
        """A dict of the columns that have a value, in which each value is written once."""
        groups: dict[str, list[int]] = {}
        for n, value in enumerate(values):
            if value:
                groups.setdefault(repr(value), []).append(n)
        shared = {v: at for v, at in groups.items() if len(at) > 1 and len(at) * len(v) > 20}
        own = [f"{self._keys[n]!r}: {v}" for v, at in groups.items() if v not in shared for n in at]
        parts = [f"dict.fromkeys({self.write_list(at)}, {v})" for v, at in shared.items()]
        parts += [f"{{{', '.join(own)}}}"] if own else []
        return Code(" | ".join(parts)) if parts else None


def _write_missing(keys: _Keys, columns: Sequence[Column]) -> dict[str, Any]:
    """One list of missing values if that takes no column's text for one, else a list for each."""
    has_own = any(cell in column.texts for column in columns for cell in PANDAS_MISSING)
    implied = frozenset() if has_own else PANDAS_MISSING
    common = sorted(frozenset([""]).union(*(column.missing for column in columns)) - implied)
    lists = [
        sorted(c for c in (column.missing | {""}) - implied if c not in column.texts)
        if any(cell in column.texts for cell in common)
        else common
        for column in columns
    ]
    values = common if all(each is common for each in lists) else keys.write_dict(lists)
    options = {"keep_default_na": False} if has_own else {}
    return options | ({"na_values": values} if values else {})
