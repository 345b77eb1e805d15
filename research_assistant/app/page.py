"""The whole page: its three parts, and the tab's state that they are given."""

from collections.abc import Callable

import streamlit as st

from research_assistant.app import chat, library, tables
from research_assistant.app.state import Site, Tab
from research_assistant.app.widgets import errors_as_messages

_PARTS = {"Chat": chat.draw, "Library": library.draw, "Tables": tables.draw}
_STYLE = """<style>
[data-testid=stMainBlockContainer] { max-width: 62rem; padding-top: 4.5rem; }
[data-testid=stSidebar] button div { justify-content: flex-start; text-align: left; }
[data-testid=stSidebar] [data-testid=stBaseButton-tertiary] { padding-left: 0.8rem; }
.st-key-examples button p { text-align: left; }
</style>"""


@st.cache_resource(scope="session", on_release=Tab.close_soon, show_spinner=False)
def _this_tab(_site: Site) -> Tab:
    """A tab that has lost its connection for a while comes back to the thread that it had."""
    return Tab(_site, st.session_state.get("thread", _site.settings.thread))


def draw(site: Site) -> None:
    st.set_page_config("Research assistant", layout="wide")
    st.html(_STYLE)
    tab = _this_tab(site)

    def page(title: str, part: Callable[[Site, Tab], None]) -> st.Page:
        def run() -> None:
            with errors_as_messages(site):
                part(site, tab)

        return st.Page(run, title=title, url_path=title.lower(), default=title == "Chat")

    st.navigation([page(*each) for each in _PARTS.items()], position="top").run()
