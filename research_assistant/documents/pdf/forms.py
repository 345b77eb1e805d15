"""What was entered in a form, which a PDF keeps apart from the page's text."""

from dataclasses import replace
from typing import Any, NamedTuple

import pypdfium2.raw as raw

from research_assistant.documents.pdf.lines import Style, Word
from research_assistant.documents.pdf.pdfium import read_string

_TICKS = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICES = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
_TICKED, _UNTICKED = "☒", "☐"
_PASSWORD = 1 << 13


class Entry(NamedTuple):
    """A field's value, or a note typed on the page."""

    name: str
    value: str
    corners: tuple[tuple[float, float], tuple[float, float]]


def read_entries(form: Any, page: Any) -> list[Entry]:
    entries = []
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            if value := " ".join(_read_value(form, annotation).split()):
                box = raw.FS_RECTF()
                raw.FPDFAnnot_GetRect(annotation, box)
                label = read_string(raw.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
                name = label or read_string(raw.FPDFAnnot_GetFormFieldName, form, annotation)
                entries.append(Entry(name, value, ((box.left, box.bottom), (box.right, box.top))))
        finally:
            raw.FPDFPage_CloseAnnot(annotation)
    return entries


def insert_entries(words: list[Word], entries: list[Entry]) -> list[Word]:
    """The words, with each entry beside its label, or under its own name if it has none."""
    style = Style(10, max(words, key=lambda word: len(word.text)).style.angle if words else 0)
    placed = []
    for order, entry in enumerate(entries):
        xs, ys = zip(*(style.to_upright(*corner) for corner in entry.corners), strict=True)
        left, right, bottom, top = min(xs), max(xs), min(ys), max(ys)
        level = [n for n, word in enumerate(words) if bottom - 3 < word.y < top - 1]
        before = [n for n in level if words[n].left < left]
        above = [
            n
            for n, word in enumerate(words)
            if 0 <= word.y - top + 1 < 2 * word.size and word.left < right and left < word.right
        ]
        is_tick = entry.value in (_TICKED, _UNTICKED)
        if before or (level and is_tick):
            if before:
                at = max(before, key=lambda n: (words[n].right, words[n].y))
            else:
                at = min(level, key=lambda n: words[n].left)
            word = replace(words[at], text=entry.value, left=left, right=right, before=" ")
            words[at].before = words[at].before or ("" if before else " ")
            placed.append(((at + (0.4 if before else -0.4), left, order), word))
        else:
            text = f"[{entry.name}: {entry.value}]" if entry.name else entry.value
            word = Word(text, left, right, bottom, style.size, style, "\n")
            placed.append(((max(above, default=len(words)) + 0.5, -top, order), word))
    places = [((float(n), 0.0, 0), word) for n, word in enumerate(words)]
    return [word for _, word in sorted(places + placed, key=lambda pair: pair[0])]


def _read_value(form: Any, annotation: Any) -> str:
    kind = raw.FPDFAnnot_GetSubtype(annotation)
    if raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN:
        return ""
    if kind == raw.FPDF_ANNOT_FREETEXT:
        return read_string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if kind != raw.FPDF_ANNOT_WIDGET:
        return ""
    field = raw.FPDFAnnot_GetFormFieldType(form, annotation)
    value = read_string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)
    if field in _TICKS:
        # Some programs set a box's value and leave out the state that it is drawn in.
        stateless = not raw.FPDFAnnot_HasKey(annotation, b"AS")
        saved = read_string(raw.FPDFAnnot_GetStringValue, annotation, b"V")
        is_set = stateless and saved not in ("", "Off")
        return _TICKED if is_set or raw.FPDFAnnot_IsChecked(form, annotation) else _UNTICKED
    if field in _CHOICES:
        options = range(raw.FPDFAnnot_GetOptionCount(form, annotation))
        chosen = [n for n in options if raw.FPDFAnnot_IsOptionSelected(form, annotation, n)]
        labels = (read_string(raw.FPDFAnnot_GetOptionLabel, form, annotation, n) for n in chosen)
        return ", ".join(labels) or value
    is_secret = raw.FPDFAnnot_GetFormFieldFlags(form, annotation) & _PASSWORD
    return value if field == raw.FPDF_FORMFIELD_TEXTFIELD and not is_secret else ""
