"""A user's cells and index as JSON that keeps their types. Nothing is pickled."""

import datetime as dt
import sys
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from research_assistant.studies.rows import to_fields, to_native


def encode_value(value: Any) -> Any:
    """The value as JSON, with its type's name if JSON lacks it. Any other object becomes text."""
    value = to_native(value)
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, list):
        return list(map(encode_value, value))
    for name, (kind, split, _) in _TYPES.items():
        found = getattr(sys.modules.get("pandas"), name, ()) if kind is None else kind
        if isinstance(value, found):
            return {name: encode_value(split(value))}
    plain = to_fields(value)
    return str(value) if plain is value else encode_value(plain)


def decode_value(plain: Any) -> Any:
    if isinstance(plain, list):
        return list(map(decode_value, plain))
    if not isinstance(plain, dict):
        return plain
    ((name, parts),) = plain.items()
    return _TYPES[name][2](decode_value(parts))


def encode_index(index: Any) -> Any:
    """A pandas index as JSON, with its names and types."""
    pd = _import_pandas()
    if isinstance(index, pd.MultiIndex):
        return {"levels": [encode_index(index.get_level_values(n)) for n in range(index.nlevels)]}
    parts = {"name": encode_value(index.name), "dtype": str(index.dtype)}
    if isinstance(index, pd.RangeIndex):
        return parts | {"range": [index.start, index.stop, index.step]}
    if isinstance(index, pd.CategoricalIndex):
        parts |= {"categories": encode_index(index.categories), "ordered": index.ordered}
    elif isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        parts["freq"] = index.freqstr
    return parts | {"values": encode_value(list(index))}


def decode_index(parts: Any) -> Any:
    pd = _import_pandas()
    if "levels" in parts:
        return pd.MultiIndex.from_arrays(list(map(decode_index, parts["levels"])))
    name, kind = decode_value(parts["name"]), parts["dtype"]
    if "range" in parts:
        return pd.RangeIndex(*parts["range"], name=name)
    if "categories" in parts:
        kind = pd.CategoricalDtype(decode_index(parts["categories"]), parts["ordered"])
    values = decode_value(parts["values"])
    try:
        index = pd.Index(values, dtype=kind, name=name, tupleize_cols=False)
        return type(index)(index, freq=parts["freq"]) if parts.get("freq") else index
    except (TypeError, ValueError):  # A type or frequency that pandas cannot make from its name.
        return pd.Index(values, name=name, tupleize_cols=False)


def _import_pandas() -> Any:
    import pandas as pd

    return pd


def _split_moment(value: Any) -> list[Any]:
    zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
    return [value.isoformat(), zone, getattr(value, "unit", None)]


def _make_timestamp(parts: list[Any]) -> Any:
    moment = _import_pandas().Timestamp(parts[0]).as_unit(parts[2])
    return moment.tz_convert(parts[1]) if parts[1] else moment


def _make_datetime(parts: list[Any]) -> dt.datetime:
    moment = dt.datetime.fromisoformat(parts[0])
    return moment.astimezone(ZoneInfo(parts[1])) if parts[1] else moment


_TYPES: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "Timestamp": (None, _split_moment, _make_timestamp),
    "Timedelta": (
        None,
        lambda span: [span.value, span.unit],
        lambda parts: _import_pandas().Timedelta(parts[0]).as_unit(parts[1]),
    ),
    "Period": (None, lambda p: [str(p), p.freqstr], lambda p: _import_pandas().Period(*p)),
    "Interval": (
        None,
        lambda interval: [interval.left, interval.right, interval.closed],
        lambda parts: _import_pandas().Interval(*parts),
    ),
    "datetime": (dt.datetime, _split_moment, _make_datetime),
    "date": (dt.date, str, dt.date.fromisoformat),
    "time": (dt.time, str, dt.time.fromisoformat),
    "timedelta": (
        dt.timedelta,
        lambda span: [span.days, span.seconds, span.microseconds],
        lambda parts: dt.timedelta(*parts),
    ),
    "dict": (Mapping, lambda mapping: list(map(list, mapping.items())), dict),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "path": (PurePath, str, Path),
    **{kind.__name__: (kind, list, kind) for kind in (tuple, set, frozenset)},
    **{kind.__name__: (kind, str, kind) for kind in (Decimal, Fraction, UUID, complex)},
}
"""By name: the class (None for that of pandas), what takes a value apart, and what makes it."""
