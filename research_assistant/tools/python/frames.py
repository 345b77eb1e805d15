"""DataFrames from the caller, on their way into a kernel."""

import base64
import hashlib
import keyword
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from research_assistant.errors import SettingsError
from research_assistant.tools.profiles import TableProfile, profile_frame

_PIECE_BYTES = 500_000
_NAMED_COLUMNS = 30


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
    table, loader = (frame, "") if frame.ndim == 2 else (frame.to_frame(), f"{name}.to_frame()")
    return Frame(name, description, digest, data, profile_frame(name, table, loader))


def _describe(frame: Any) -> str:
    if frame.ndim == 1:
        return f"a Series of {len(frame):,} {frame.dtype} values"
    columns = [f"{column!r} {kind}" for column, kind in frame.dtypes.items()]
    more = f" and {len(columns) - _NAMED_COLUMNS} more" if columns[_NAMED_COLUMNS:] else ""
    return f"a DataFrame of {len(frame):,} rows, with {', '.join(columns[:_NAMED_COLUMNS])}{more}"
