"""The tables of a file, in any format. All that shows or loads one gets its reading here."""

import threading
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from research_assistant.documents import labelled
from research_assistant.documents.office import OLD_SIGNATURE, ZIP_SIGNATURE
from research_assistant.documents.reader import detect_format, explain_errors
from research_assistant.errors import DocumentError
from research_assistant.library.cache import read_stamp
from research_assistant.tools.tables.calls import Call
from research_assistant.tools.tables.grids import read_csv, read_workbook
from research_assistant.tools.tables.labelled import read_labelled
from research_assistant.tools.tables.reading import Reading

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", *labelled.READERS)
MAX_BYTES = 20_000_000
"""How much of a file decides its reading."""
KEPT_ROWS = 20_000

_SAMPLE_ROWS = 5000
_LARGE = (
    "Only the first {:,} rows were checked, as the file is large. A later one may read wrongly."
)


def read_table_file(path: Path, max_bytes: int = MAX_BYTES) -> tuple[Reading, ...]:
    """A reading for each table in a file. Raises `DocumentError` if it cannot be read."""
    with explain_errors(path.name), _get_lock(path):
        return _read(path, min(max_bytes, path.stat().st_size), read_stamp(path))


@lru_cache(maxsize=256)
def _get_lock(path: Path) -> threading.Lock:
    """A file's lock, so that the questions of a batch share one reading."""
    return threading.Lock()


@lru_cache(maxsize=16)
def _read(path: Path, max_bytes: int, stamp: str) -> tuple[Reading, ...]:
    with warnings.catch_warnings(action="ignore"):
        return tuple(
            replace(
                each,
                frame=each.frame.iloc[:KEPT_ROWS].copy(),
                is_whole=each.is_whole and len(each.frame) <= KEPT_ROWS,
            )
            for each in _read_tables(path, max_bytes)
        )


def _read_tables(path: Path, max_bytes: int) -> Iterator[Reading]:
    suffix, size = path.suffix.lower(), path.stat().st_size
    max_rows = _SAMPLE_ROWS if size > max_bytes else None
    with path.open("rb") as file:
        opening = file.read(1024)
    if suffix == ".parquet":
        yield _read_parquet(path)
        return
    if suffix in labelled.READERS:
        readings = read_labelled(path, max_rows)
    elif opening.startswith((ZIP_SIGNATURE, OLD_SIGNATURE)):
        if size > MAX_BYTES:
            raise DocumentError(
                f"it is over the {MAX_BYTES // 10**6} MB that are previewed; "
                "open it in Python, and check its header and its types"
            )
        detect_format(path.read_bytes(), suffix)  # It refuses an archive that is unsafe to unpack.
        readings = read_workbook(path, max_rows)
    elif (found := detect_format(opening, suffix)) in (".csv", ".tsv"):
        readings = read_csv(path, max_bytes)
    else:
        raise DocumentError(f"it is a {found} file, not a table; save it as CSV or .xlsx")
    for each in readings:
        bound = [] if each.is_whole else [_LARGE.format(len(each.frame))]
        yield replace(each, notes=[*each.notes, *bound])


def _read_parquet(path: Path) -> Reading:
    """A Parquet file has its types, but a gap makes floats of long integers."""
    import pyarrow as pa
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        first = next(file.iter_batches(KEPT_ROWS), None) or file.schema_arrow.empty_table()
        is_whole = len(first) == file.metadata.num_rows
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        parts = [g.column(n).statistics for g in groups for n in range(g.num_columns)]
    is_long = any(
        each and each.has_min_max and each.null_count and type(each.max) is int and each.max > 2**53
        for each in parts
    )
    options = {"dtype_backend": "numpy_nullable"} if is_long else {}
    buffer = pa.BufferOutputStream()
    parquet.write_table(pa.table(first), buffer)
    call = Call("pd.read_parquet", options)
    return Reading(call=call, frame=call.run(pa.BufferReader(buffer.getvalue())), is_whole=is_whole)
