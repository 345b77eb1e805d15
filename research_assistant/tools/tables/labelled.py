"""Reading SPSS, Stata and SAS files, with the labels of their variables and values."""

from collections.abc import Iterator
from pathlib import Path

from research_assistant.documents.labelled import READERS, read_dataset, write_codes
from research_assistant.tools.tables.calls import Call
from research_assistant.tools.tables.columns import quote_some
from research_assistant.tools.tables.reading import Reading

_MOST_CODED = 8
_CODES_CHARS = 120


def read_labelled(path: Path, max_rows: int | None) -> Iterator[Reading]:
    """Read values as their labels, but a variable that has only some labelled as its codes."""
    suffix = path.suffix.lower()
    frame, meta = read_dataset(str(path), suffix, max_rows)
    codes = meta.variable_value_labels
    coded = [name for name in codes if not frame[name].dropna().isin(list(codes[name])).all()]
    has_twins = any(len(set(labels.values())) < len(labels) for labels in codes.values())
    if len(coded) > _MOST_CODED or has_twins:
        coded = list(codes)
    call = _write_call(suffix, coded, len(coded) == len(codes))
    if max_rows is None:
        frame = call.run(str(path))
    else:
        frame = frame.replace({name: codes[name] for name in codes if name not in coded})
    labels = {name: label for name, label in meta.column_names_to_labels.items() if label}
    for name in coded:
        labels[name] = f"{labels.get(name, '')} [{write_codes(codes[name])[:_CODES_CHARS]}]".strip()
    doubt = f"In {quote_some(coded)}, values are read as their codes, which may not be amounts."
    notes = [doubt] if coded else []
    yield Reading(call=call, frame=frame, notes=notes, is_whole=max_rows is None, labels=labels)


def _write_call(suffix: str, coded: list[str], is_all: bool) -> Call:
    if suffix in (".sas7bdat", ".xpt"):
        # `pd.read_sas` reads a transport file's zeros as 5e-79, and its dates as numbers.
        return Call(f"__import__('pyreadstat').{READERS[suffix]}", then="[0]")
    function, select = (
        ("pd.read_stata", "columns") if suffix == ".dta" else ("pd.read_spss", "usecols")
    )
    # Stata's one-byte integers would overflow in arithmetic.
    usual = {"preserve_dtypes": False} if suffix == ".dta" else {}
    as_codes = usual | {"convert_categoricals": False}
    if not coded or is_all:
        return Call(function, as_codes if coded else usual)
    codes = Call(function, {select: coded, **as_codes}).write("{file}")
    return Call(function, usual, f".assign(**{codes})")
