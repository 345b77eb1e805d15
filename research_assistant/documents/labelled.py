"""The reader of SPSS, Stata and SAS files: a table of their variables, and one of their rows."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

from research_assistant.documents.document import Content, Document
from research_assistant.documents.excel.cells import format_value
from research_assistant.documents.excel.reader import make_sheet_page

READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
"""pyreadstat's function for each suffix."""


def read_labelled(content: Content, suffix: str) -> Document:
    frame, meta = read_dataset(BytesIO(content.data), suffix)
    codes = meta.variable_value_labels
    variables = [
        [name, label or "", write_codes(codes.get(name, {}))]
        for name, label in meta.column_names_to_labels.items()
    ]
    columns = [
        [
            "" if is_missing else codes.get(name, {}).get(value) or format_value(value)
            for value, is_missing in zip(cells, cells.isna(), strict=True)
        ]
        for name, cells in frame.items()
    ]
    pages = [make_sheet_page("Data", [list(frame), *map(list, zip(*columns, strict=True))])]
    if any(label or values for _, label, values in variables):
        pages.insert(0, make_sheet_page("Variables", [["name", "label", "values"], *variables]))
    return Document(meta.file_label or "", tuple(pages))


def read_dataset(source: str | BytesIO, suffix: str, max_rows: int | None = None) -> Any:
    """A file's codes as a DataFrame, and its metadata. A code declared as missing is missing."""
    import pyreadstat

    return getattr(pyreadstat, READERS[suffix])(source, row_limit=max_rows or 0)


def write_codes(labels: Mapping[Any, str]) -> str:
    return "; ".join(f"{format_value(code)} = {label}" for code, label in labels.items())
