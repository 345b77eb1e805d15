"""Tables: a batch from a question file, an extraction from documents, and stored comparisons."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from research_assistant.app.answers import export_bytes, offer_download
from research_assistant.app.state import Site, Tab, Work, read_uploads, write_uploads
from research_assistant.app.widgets import escape_label, show_errors, show_html, show_work
from research_assistant.assistant import ResearchAssistant
from research_assistant.display.escaping import make_printable
from research_assistant.display.extraction import render_extraction
from research_assistant.errors import SettingsError
from research_assistant.store.threads import make_folder_name
from research_assistant.stored import list_studies, load
from research_assistant.studies.extraction.table import Extraction
from research_assistant.workspace import make_private_folder

_TYPES = {
    "text": str,
    "whole number": int,
    "number": float,
    "yes or no": bool,
}
_NAME_HELP = "The same name goes on where it stopped, and asks only for what is new."
_LISTED = 50
_FOLDER = "tables"


def draw(site: Site, tab: Tab) -> None:
    st.header("Tables", anchor=False)
    parts = {
        "Questions": _show_batch_form,
        "Extraction": _show_extraction_form,
        "Comparisons": _show_comparisons,
    }
    for place, part in zip(st.tabs(list(parts)), parts.values(), strict=True):
        with place, show_errors(site):
            part(site)
    _show_tables(site)


def _show_batch_form(site: Site) -> None:
    st.caption("Answer every question in a file, each on its own.")
    with st.form("batch"):
        file = st.file_uploader("A spreadsheet with a column named “question”, or a text file")
        name = st.text_input("Name", placeholder="Optional", help=_NAME_HELP)
        if not st.form_submit_button("Answer them", type="primary"):
            return
    if not file:
        raise SettingsError("Choose a file of questions first.")
    uploads = read_uploads([file])

    def answer(assistant: ResearchAssistant, name: str) -> Any:
        with write_uploads(uploads) as (path,):
            return assistant.batch(path, name)

    _start(site, name.strip() or _add_date(Path(file.name).stem), answer)


def _show_extraction_form(site: Site) -> None:
    st.caption("Make a table with a row for each document, and a quotation behind each cell.")
    with st.container(border=True):
        rows = []
        for number in range(st.number_input("Number of columns", 1, 30, 2, width=180)):
            name, kind, meaning = st.columns([2, 2, 5])
            rows.append(
                (
                    name.text_input(f"Column {number + 1}", placeholder="participants").strip(),
                    _TYPES[kind.selectbox("Type", list(_TYPES), key=f"type{number}")],
                    meaning.text_input("What to look for", key=f"meaning{number}").strip(),
                )
            )
        files = st.text_input("Documents", placeholder="All, or a pattern such as papers/*.pdf")
        title = st.text_input("Name", key="table", placeholder="Optional", help=_NAME_HELP)
        if not st.button("Extract", type="primary"):
            return
    rows = [row for row in rows if row[0] or row[2]]
    columns = {name: (kind, meaning or name) for name, kind, meaning in rows if name}
    if not rows or len(columns) < len(rows):
        raise SettingsError("Give each column a name of its own.")

    def extract(assistant: ResearchAssistant, name: str) -> Any:
        return assistant.extract(columns, files.strip() or None, name=name)

    _start(site, title.strip() or _add_date("Extraction"), extract)


def _add_date(name: str) -> str:
    return f"{name[:100]} {datetime.now():%Y-%m-%d %H.%M.%S}"


def _locate_workbook(site: Site, name: str) -> Path:
    return site.settings.home / _FOLDER / f"{make_folder_name(name)}.xlsx"


def _start(site: Site, name: str, make: Callable[[ResearchAssistant, str], Any]) -> None:
    """Start making a table. The work belongs to the site, so it goes on if the tab is closed."""
    if (earlier := site.tables.get(name)) and not earlier.future.done():
        raise SettingsError(f"“{name}” is still being made. Wait for it, or stop it.")

    def job(work: Work) -> tuple[str, Path]:
        with site.make_assistant(work.listen) as assistant:
            table = make(assistant, name)
        is_extraction = isinstance(table, Extraction)
        html = render_extraction(table, links=False) if is_extraction else table._repr_html_()
        make_private_folder(site.settings.home / _FOLDER)
        return html, table.save(_locate_workbook(site, name))

    site.tables.pop(name, None)
    site.tables[name] = Work(name, job)


def _show_tables(site: Site) -> None:
    shown = set()
    for name, work in reversed(list(site.tables.items())):
        with st.container(border=True):
            if not work.future.done() or work.future.exception():
                st.markdown(f"**{escape_label(name)}**")
            if show_work(site, work):
                html, path = work.future.result()
                shown.add(path)
                offer_download("Download the workbook", path.read_bytes, path.name, name)
                show_html(html, f"table-{name}")
            elif work.future.done():
                st.caption("Any answers so far are saved. Start it again under this name to go on.")
    stored = set((site.settings.home / _FOLDER).glob("*.xlsx"))
    if earlier := sorted(stored - shown, key=lambda path: -path.stat().st_mtime):
        st.subheader("Earlier workbooks", anchor=False)
    for path in earlier[:_LISTED]:
        label = path.stem.rpartition("-")[0] or path.stem
        offer_download(label, path.read_bytes, path.name, str(path))


def _show_comparisons(site: Site) -> None:
    stored = list_studies(site.settings.home)
    if not (
        names := [each["name"] for each in stored if each["kind"] == "compare" and each["done"]]
    ):
        st.info("None is stored yet. The `compare` command makes them.")
    elif name := st.selectbox("Stored comparison", names, None, placeholder="Choose one"):
        comparison = load(name, site.settings.home)
        with st.container(horizontal=True):
            for label, file in (("Workbook", "comparison.xlsx"), ("Report", "comparison.html")):
                offer_download(label, partial(export_bytes, comparison, file), file, file)
        show_html(comparison._repr_html_(), "comparison")
    names = [name for name in site.list_table_names() if name not in site.tables]
    if unsaved := [name for name in names if not _locate_workbook(site, name).exists()]:
        with st.expander("Stored without a workbook"):
            st.caption("Start one again under its name, and only what is missing is asked.")
            st.text(make_printable("\n".join(unsaved[:_LISTED])))
