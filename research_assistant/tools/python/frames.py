"""DataFrames from the caller, on their way into a kernel."""

import base64
import hashlib
import keyword
import pickle
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from research_assistant.errors import SettingsError
from research_assistant.tools.profiles import TableProfile, profile_frame

_PIECE_BYTES = 500_000
_NAMED_COLUMNS = 30
_VALUE_CHARS = 30


@dataclass(frozen=True, eq=False)
class Frame:
    """A pickled copy of an attached DataFrame, so that the caller's own is never changed."""

    name: str
    description: str
    digest: str
    """A hash of the contents, which is the same in any process."""
    data: bytes = field(repr=False)
    profile: TableProfile = field(repr=False)

    @classmethod
    def wrap(cls, name: str, data: bytes) -> Self:
        """A frame that is only to be loaded. Its pickle is opened in a kernel, and never here."""
        return cls(name, "", "", data, TableProfile(name, ()))

    def write_loading_code(self) -> Iterator[str]:
        """Yield the cells that load it into a kernel, as a remote kernel accepts only code."""
        yield "_pieces = []"
        for start in range(0, len(self.data), _PIECE_BYTES):
            yield f"_pieces.append({base64.b64encode(self.data[start : start + _PIECE_BYTES])!r})"
        joined = "b''.join(map(__import__('base64').b64decode, _pieces))"
        yield f"{self.name} = __import__('pickle').loads({joined}); del _pieces"


def freeze(name: str, frame: Any) -> Frame:
    import pandas as pd

    if not name.isidentifier() or keyword.iskeyword(name):
        raise SettingsError(
            f"`{name}` cannot name a Python variable. Attach it under another name."
        )
    if not isinstance(frame, pd.DataFrame | pd.Series):
        raise SettingsError(
            f"`{name}` is a {type(frame).__name__}. Attach a pandas DataFrame or Series."
        )
    try:
        data = pickle.dumps(frame)
    except Exception as error:
        raise SettingsError(f"`{name}` cannot be copied: {error}. Drop that column.") from None
    description = f"{name}: {_describe(frame)}"
    try:
        rows = pd.util.hash_pandas_object(frame).to_numpy().tobytes()
    except TypeError:  # Cells that are lists, say.
        rows = frame.to_csv().encode(errors="replace")
    digest = hashlib.sha256(description.encode(errors="replace") + rows).hexdigest()[:8]
    table, steps = _flatten(frame)
    profile = profile_frame(name, table, steps and name + steps)
    return Frame(name, description + _describe_index(frame.index), digest, data, profile)


def _has_values(index: Any) -> bool:
    """Whether an index holds more than the rows' numbers."""
    return any(name is not None for name in index.names) or index.dtype.kind not in "iu"


def _flatten(frame: Any) -> tuple[Any, str]:
    """A DataFrame that has the index's values in columns, and the methods that make it."""
    import pandas as pd

    table, steps = (frame, "") if frame.ndim == 2 else (frame.to_frame(), ".to_frame()")
    if isinstance(table.index, pd.PeriodIndex):
        table, steps = table.to_timestamp(), f"{steps}.to_timestamp()"
    if isinstance(table.index, pd.DatetimeIndex) and not (table.index.name or "date" in table):
        table, steps = table.rename_axis("date"), f"{steps}.rename_axis('date')"
    if _has_values(table.index):
        with suppress(ValueError):  # A column has that name, and so probably those values.
            table, steps = table.reset_index(), f"{steps}.reset_index()"
    return table, steps


def _describe_index(index: Any) -> str:
    if index.empty or not _has_values(index):
        return ""
    levels = (index.get_level_values(n) for n in range(index.nlevels))
    described = [
        f"{'' if each.name is None else f'{each.name!r} '}{each.dtype} "
        f"({' … '.join(str(each[n]).removesuffix(' 00:00:00')[:_VALUE_CHARS] for n in (0, -1))})"
        for each in levels
    ]
    return f"; its index is {', '.join(described)}"


def _describe(frame: Any) -> str:
    if frame.ndim == 1:
        return f"a Series of {len(frame):,} {frame.dtype} values"
    columns = [f"{column!r} {kind}" for column, kind in frame.dtypes.items()]
    more = f" and {len(columns) - _NAMED_COLUMNS} more" if columns[_NAMED_COLUMNS:] else ""
    return f"a DataFrame of {len(frame):,} rows, with {', '.join(columns[:_NAMED_COLUMNS])}{more}"
