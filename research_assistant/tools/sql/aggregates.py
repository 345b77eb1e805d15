"""Statistics that other engines have and SQLite lacks, as aggregate functions."""

import sqlite3
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

_FUNCTIONS: dict[str, tuple[int, Callable[..., float]]] = {
    "median": (1, statistics.median),
    "stddev": (1, statistics.stdev),
    "corr": (2, statistics.correlation),
}


class _Aggregate:
    """A SQLite aggregate that skips rows with a NULL, and gives NULL if too few are left."""

    def __init__(self, function: Callable[..., float]) -> None:
        self._function = function
        self._rows: list[tuple[float, ...]] = []

    def step(self, *values: Any) -> None:
        if None not in values:
            self._rows.append(tuple(map(float, values)))

    def finalize(self) -> float | None:
        try:
            return self._function(*zip(*self._rows, strict=True)) if self._rows else None
        except statistics.StatisticsError:
            return None


def add_statistics(connection: sqlite3.Connection) -> None:
    for name, (arguments, function) in _FUNCTIONS.items():
        connection.create_aggregate(name, arguments, partial(_Aggregate, function))  # type: ignore[arg-type]
