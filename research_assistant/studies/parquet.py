"""Rows as a Parquet file, in which each column has one type."""

import json
from contextlib import suppress
from io import BytesIO
from typing import Any

from research_assistant.errors import SettingsError
from research_assistant.studies.rows import Rows, list_headings, to_native, to_plain


def encode_parquet(rows: Rows) -> bytes:
    """A column of mixed or nested values is written as text, with lists and dicts as JSON."""
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise SettingsError(
            "Saving as .parquet needs pyarrow: run `pip install pyarrow`, or save as .jsonl."
        ) from None

    def make_column(values: list[Any]) -> Any:
        kinds = {type(value) for value in values} - {type(None)}
        if (len(kinds) < 2 or kinds == {int, float}) and not kinds & {list, tuple, dict, set}:
            with suppress(pa.ArrowException, OverflowError, ValueError, TypeError):
                return pa.array(values)
        return pa.array([value if value is None else _to_text(value) for value in values])

    names, data = list_headings(rows), BytesIO()
    columns = [make_column([to_native(row.get(name)) for row in rows]) for name in names]
    pq.write_table(pa.table(columns, names=list(map(_to_text, names))), data)
    return data.getvalue()


def _to_text(value: Any) -> str:
    plain = to_plain(value)
    text = json.dumps(plain, ensure_ascii=False) if isinstance(plain, list | dict) else str(plain)
    return text.encode(errors="backslashreplace").decode()  # UTF-8 has no half surrogate pairs.
