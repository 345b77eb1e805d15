"""The library: the workspace's documents, which paper each is, and a search."""

from typing import Any

import streamlit as st

from research_assistant.app.state import Site, Tab, Work
from research_assistant.app.widgets import escape_label, show_work
from research_assistant.display.escaping import make_printable
from research_assistant.results import RETRACTED, format_page


def draw(site: Site, tab: Tab) -> None:
    st.header("Library", anchor=False)
    if not site.settings.workspace:
        st.info("There is no workspace. Start the page with --workspace and a folder of documents.")
        return

    def index(work: Work) -> Any:
        with site.make_assistant(work.listen, mcp={"mcpServers": {}}) as assistant:
            assistant.index()
            return assistant.library()

    query = st.text_input("Search the documents", placeholder="Words, or a question").strip()
    results = st.container()
    if st.button("Look for new files", icon=":material/refresh:") or not tab.indexing:
        if tab.indexing:
            tab.indexing.stop()
        tab.indexing = Work("Indexing", index)
    if show_work(site, tab.indexing):
        _show_documents(tab.indexing.future.result())
        if query:
            with results:
                _show_passages(site, query)


def _show_documents(documents: Any) -> None:
    troubled = documents[documents["problem"] != ""]
    st.caption(f"Documents: {len(documents):,}. With a problem: {len(troubled):,}.")
    if len(troubled):
        st.dataframe(troubled[["file", "problem"]], hide_index=True)
    labels = documents["retracted"].map({True: RETRACTED, False: "no"}).fillna("not checked")
    documents = documents.assign(retracted=labels)
    if len(retracted := documents[labels == RETRACTED]):
        st.warning(f"{RETRACTED}: {escape_label(', '.join(retracted['file'][:20]))}")
    widths = {"file": 170, "title": 270, "authors": 130, "venue": 110, "doi": 130}
    columns: dict[str, Any] = {name: st.column_config.Column(width=w) for name, w in widths.items()}
    columns["year"] = st.column_config.NumberColumn(format="%d")
    st.dataframe(
        documents.drop(columns="problem"), hide_index=True, column_config=columns, placeholder=""
    )
    st.caption("To correct a title or an author, put a .bib or .ris file in the workspace.")


def _show_passages(site: Site, query: str) -> None:
    if not (found := site.reader.search(query, per_document=2)):
        st.info("No passage matches. Try other words.")
    for source in found:
        with st.container(border=True, gap="xsmall"):
            st.markdown(f"**{escape_label(' '.join((source.title or source.locator).split()))}**")
            if source.retracted:
                st.markdown(f":red[**{RETRACTED}**]")
            st.caption(escape_label(source.locator + format_page(source)))
            st.text(make_printable(source.text))
