"""Previews of table files: their columns, types and first rows, and the call that reads them."""

import codecs
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from research_assistant.documents.decoding import detect_encoding
from research_assistant.documents.delimited import ONE_COLUMN, find_outline, sniff
from research_assistant.provenance import note_input

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet")

SAMPLE_BYTES = 300_000
SAMPLE_ROWS = 5000
_LARGEST_WORKBOOK = 20_000_000
_SHOWN_ROWS = 3
_SHOWN_SHEETS = 3
_CELL_CHARS = 30
_KIND = r"(?:table|data ?set|spreadsheet|workbook|sheet|file|csv|表|数据|文件)"
_MAY_NAME_ONE = re.compile(rf"{_KIND}|\.(?:tsv|xls|ods|parquet)", re.IGNORECASE)
_WHOLE_DATE = re.compile(r"(?:%Y\W%m\W%d|(?:%d\W+%[mbB]|%[mbB]\W+%d)\W+%Y)(?:[ T]%[HI][^z]*)?")
_DECIMAL_COMMA = re.compile(r";-?\d+,\d+(?:;|\n)")


def find_named_tables(question: str, names: Iterable[str]) -> list[str]:
    """The table files that a question names, as in "runs.csv" or "the runs table"."""
    if not _MAY_NAME_ONE.search(question):
        return []
    asked, found = question.casefold(), []
    for name in (name for name in names if name.lower().endswith(SUFFIXES)):
        path = PurePosixPath(name.casefold())
        if path.stem in asked:
            stem = re.escape(path.stem)
            forms = rf"{re.escape(path.name)}|{stem}\W?{_KIND}|{_KIND} \W?{stem}(?![.]\w)"
            if re.search(rf"(?<![a-z0-9_-])(?:{forms})(?![a-z0-9_])", asked):
                found.append(name)
    return [name for name in found if name.casefold() in asked and "/" in name] or found


def preview(name: str, path: Path, max_chars: int) -> str:
    """Describe a table file's columns and first rows for a model; empty if it cannot be read."""
    note_input("file", name)
    sheets = read_tables(name, path)
    shown = sheets[:_SHOWN_SHEETS]
    parts = [_describe(call, frame, max_chars // len(shown)) for call, frame in shown]
    return "\n".join([*parts, *(f"Another sheet: {call}" for call, _ in sheets[len(shown) : 20])])


def read_tables(name: str, path: Path) -> list[tuple[str, Any]]:
    """For each table in the file, the pandas call that reads it, and its first rows."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_read(name, path))
    except Exception:  # Whichever tool reads the file will name the cause.
        return []


def _read(name: str, path: Path) -> Iterator[tuple[str, Any]]:
    import pandas as pd

    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        with path.open("rb") as file:
            data = file.read(SAMPLE_BYTES) + file.readline(SAMPLE_BYTES)
        options = _detect_csv_options(data, "\t" if suffix == ".tsv" else ",")
        text = data.decode(options.get("encoding", "utf-8-sig"), errors="replace")
        frame = pd.read_csv(io.StringIO(text, newline=None), nrows=SAMPLE_ROWS, **options)
        formats = {name: form for name, cells in frame.items() if (form := _guess_format(cells))}
        if formats:
            options |= {"parse_dates": list(formats), "date_format": formats}
            frame = pd.read_csv(io.StringIO(text, newline=None), nrows=SAMPLE_ROWS, **options)
        yield _write_call("read_csv", name, options), frame
    elif suffix == ".parquet":
        from pyarrow import parquet

        first = next(parquet.ParquetFile(path).iter_batches(SAMPLE_ROWS))
        yield _write_call("read_parquet", name, {}), first.to_pandas()
    elif path.stat().st_size <= _LARGEST_WORKBOOK:
        sheets = pd.read_excel(path, sheet_name=None, nrows=SAMPLE_ROWS, engine="calamine")
        for sheet, frame in sheets.items():
            options = {"sheet_name": sheet} if len(sheets) > 1 else {}
            options |= {"engine": "calamine"} if suffix == ".ods" else {}
            if len(frame.columns):
                yield _write_call("read_excel", name, options), frame


def _detect_csv_options(data: bytes, usual: str) -> dict[str, Any]:
    """The arguments of `read_csv` that the file needs."""
    encoding = codecs.lookup(detect_encoding(data)).name
    # chardet names a superset for plain ASCII, which pandas reads as it is.
    is_usual = encoding.startswith("utf-8") or (data.isascii() and b"\0" not in data)
    whole = data.decode(encoding, errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    text, delimiter = sniff(whole, usual)
    table = find_outline(text[: text.rfind("\n", 0, 20_000) + 1] or text, delimiter)
    options = {
        "sep": delimiter not in (",", ONE_COLUMN) and delimiter,
        "encoding": not is_usual and encoding,
        "skiprows": table and whole.count("\n", 0, whole.find(table.header)),
        "skipinitialspace": table and f"{delimiter} " in table.header,
        "decimal": delimiter == ";" and _DECIMAL_COMMA.search(text) and ",",
    }
    return {name: value for name, value in options.items() if value}


def _guess_format(cells: Any) -> str:
    """The format of a column of dates. Empty for any other, or if day and month may be swapped."""
    import pandas as pd

    texts = cells.dropna()
    if texts.empty or not isinstance(first := texts.iloc[0], str):
        return ""
    guesses = {pd.tseries.api.guess_datetime_format(first, dayfirst=each) for each in (False, True)}
    whole = [form for form in guesses if form and _WHOLE_DATE.fullmatch(form)]
    fit = [
        form for form in whole if pd.to_datetime(texts, format=form, errors="coerce").notna().all()
    ]
    return fit[0] if len(fit) == 1 else ""


def _write_call(function: str, name: str, options: dict[str, Any]) -> str:
    arguments = [repr(name), *(f"{key}={value!r}" for key, value in options.items())]
    return f"pd.{function}({', '.join(arguments)})"


def _describe(call: str, frame: Any, max_chars: int) -> str:
    columns = [f"{column!r} {kind}" for column, kind in frame.dtypes.items()]
    count = len(columns)
    while count > 1 and len(", ".join(columns[:count])) > max_chars * 2 // 3:
        count -= 1
    more = f", and {len(columns) - count} more" if columns[count:] else ""
    lines = [f"{call} has the columns {', '.join(columns[:count])}{more}.", "Its first rows only:"]
    for row in frame.iloc[:_SHOWN_ROWS, :count].itertuples(index=False):
        if len(lines) == 2 or sum(map(len, lines)) < max_chars:
            lines.append(" | ".join(map(_format_cell, row)))
    return "\n".join(lines)


def _format_cell(value: object) -> str:
    text = " ".join(str(value).split())
    return text if len(text) <= _CELL_CHARS else f"{text[:_CELL_CHARS]}…"
