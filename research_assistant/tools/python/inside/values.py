"""A variable's value as JSON, on its way out of a kernel, and back again in the host.

The kernel is untrusted, so reading never unpickles, and builds only the types that are named here.
"""

import base64
import datetime
import decimal
import fractions
import io
import json
import sys
from collections.abc import Callable
from typing import Any

_PIECE_BYTES = 2**23
_COLLECTIONS = (list, tuple, set, frozenset)
_TEXTS = (complex, decimal.Decimal, fractions.Fraction)
_DATES = (datetime.date, datetime.time)


def send(name: str, namespace: dict[str, Any]) -> None:
    """Publish the variable, or why it cannot be had."""
    from IPython.display import publish_display_data

    try:
        reply = {"value": encode(namespace[name])} if name in namespace else {}
    except (TypeError, ValueError, RecursionError) as error:
        reply = {"problem": str(error)}
    data = json.dumps(reply).encode()
    for start in range(0, len(data), _PIECE_BYTES):
        # A picture is the one output that every kernel passes on whole.
        publish_display_data({"image/png": _write_bytes(data[start : start + _PIECE_BYTES])})


def encode(value: Any) -> Any:
    """JSON's own values as they are, and any other as a list of its kind and its parts."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    for module, encode_with in (("pandas", _encode_pandas), ("numpy", _encode_numpy)):
        if module in sys.modules and (parts := encode_with(value, sys.modules[module])):
            return parts
    if isinstance(value, dict):
        return ["dict", encode(list(value)), encode(list(value.values()))]
    for kind in _COLLECTIONS:
        if isinstance(value, kind):
            return [kind.__name__, *map(encode, value)]
    if type(value) in _TEXTS:
        return [type(value).__name__, str(value)]
    if type(value) is datetime.datetime:
        return ["datetime", value.isoformat(), getattr(value.tzinfo, "key", None)]
    if type(value) in _DATES:
        return [type(value).__name__, value.isoformat()]
    if type(value) is datetime.timedelta:
        return ["timedelta", value.days, value.seconds, value.microseconds]
    if type(value) is bytes:
        return ["bytes", _write_bytes(value)]
    raise TypeError(f"a {type(value).__name__} is not a DataFrame, an array or a plain value")


def _encode_numpy(value: Any, np: Any) -> list[Any] | None:
    if type(value) is not np.ndarray and not isinstance(value, np.generic):
        return None
    if value.dtype.kind in "OT":
        return ["objects", encode(value.ravel().tolist()), encode(value.shape)]
    np.save(saved := io.BytesIO(), value, allow_pickle=False)
    return ["array" if type(value) is np.ndarray else "scalar", _write_bytes(saved.getvalue())]


def _encode_pandas(value: Any, pd: Any) -> list[Any] | None:
    def tag(kind: str, *parts: Any) -> list[Any]:
        return [kind, *map(encode, parts)]

    def get_cells(column: Any) -> Any:
        is_extension = isinstance(column.dtype, pd.api.extensions.ExtensionDtype)
        return column.array if is_extension else column.to_numpy()

    if value is pd.NA or value is pd.NaT:
        return tag("NA" if value is pd.NA else "NaT")
    if isinstance(value, pd.DataFrame):
        return tag(
            "DataFrame", [get_cells(c) for _, c in value.items()], value.index, value.columns
        )
    if isinstance(value, pd.Series):
        return tag("Series", get_cells(value), value.index, value.name)
    if isinstance(value, pd.RangeIndex):
        return tag("RangeIndex", value.start, value.stop, value.step, value.name)
    if isinstance(value, pd.MultiIndex):
        return tag("MultiIndex", list(value.levels), list(value.codes), list(value.names))
    if isinstance(value, pd.Index):
        is_regular = isinstance(value, pd.DatetimeIndex | pd.TimedeltaIndex)
        return tag("Index", get_cells(value), value.name, value.freqstr if is_regular else None)
    if isinstance(value, pd.Categorical):
        return tag("Categorical", value.codes, value.categories, value.ordered)
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return tag("extension", list(value), str(value.dtype))
    if isinstance(value, pd.Timestamp):
        return tag("Timestamp", value.isoformat(), value.unit, value.tz and str(value.tz))
    if isinstance(value, pd.Timedelta):
        return tag("Timedelta", value.to_numpy())
    if isinstance(value, pd.Period):
        return tag("Period", value.ordinal, value.freqstr)
    if isinstance(value, pd.Interval):
        return tag("Interval", value.left, value.right, value.closed)
    return None


def decode(encoded: Any) -> Any:
    """The value that `encode` was given."""
    builders = _list_builders()

    def build(part: Any) -> Any:
        return builders[part[0]](*map(build, part[1:])) if isinstance(part, list) else part

    return build(encoded)


def _list_builders() -> dict[str, Callable[..., Any]]:
    from zoneinfo import ZoneInfo

    import numpy as np
    import pandas as pd

    def load_array(text: str) -> Any:
        return np.lib.format.read_array(io.BytesIO(base64.b64decode(text)), allow_pickle=False)

    def build_datetime(text: str, zone: str | None) -> datetime.datetime:
        moment = datetime.datetime.fromisoformat(text)
        return moment.astimezone(ZoneInfo(zone)) if zone else moment

    def build_timestamp(text: str, unit: Any, zone: str | None) -> Any:
        moment = pd.Timestamp(text).as_unit(unit)
        return moment.tz_convert(zone) if zone else moment

    def build_index(cells: Any, name: Any, freq: str | None) -> Any:
        index = pd.Index(cells, dtype=cells.dtype, name=name, tupleize_cols=False)
        return type(index)(index, freq=freq) if freq else index

    def build_frame(columns: list[Any], index: Any, names: Any) -> Any:
        series = {n: pd.Series(cells, dtype=cells.dtype) for n, cells in enumerate(columns)}
        frame = pd.DataFrame(series, index=range(len(index)))
        return frame.set_axis(index, axis=0).set_axis(names, axis=1)

    return {
        **{k.__name__: (lambda *items, k=k: k(items)) for k in _COLLECTIONS},
        **{kind.__name__: kind for kind in (*_TEXTS, datetime.timedelta)},
        **{kind.__name__: kind.fromisoformat for kind in _DATES},
        "dict": lambda keys, items: dict(zip(keys, items, strict=True)),
        "datetime": build_datetime,
        "bytes": base64.b64decode,
        "array": load_array,
        "scalar": lambda text: load_array(text)[()],
        "objects": lambda items, shape: np.fromiter(items, object, len(items)).reshape(shape),
        "NA": lambda: pd.NA,
        "NaT": lambda: pd.NaT,
        "DataFrame": build_frame,
        "Series": lambda cells, index, name: pd.Series(cells, index, cells.dtype, name),
        "RangeIndex": lambda start, stop, step, name: pd.RangeIndex(start, stop, step, name=name),
        "MultiIndex": lambda levels, codes, names: pd.MultiIndex(levels, codes, names=names),
        "Index": build_index,
        "Categorical": pd.Categorical.from_codes,
        "extension": pd.array,
        "Timestamp": build_timestamp,
        "Timedelta": pd.Timedelta,
        "Period": lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
        "Interval": pd.Interval,
    }


def _write_bytes(data: bytes) -> str:
    return base64.b64encode(data).decode()
