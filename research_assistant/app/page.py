"""The whole page: its three parts (chat, library and tables) and the navigation between them."""

from collections.abc import Callable

import streamlit as st

from research_assistant.app import chat, library, studies
from research_assistant.app.state import Site, Tab
from research_assistant.app.widgets import show_errors

_PARTS = {"Chat": chat.draw, "Library": library.draw, "Tables": studies.draw}
_STYLE = """<style>
[data-testid=stMainBlockContainer] { max-width: 62rem; padding-top: 4.5rem; }
[data-testid=stSidebar] button div { justify-content: flex-start; text-align: left; }
[data-testid=stSidebar] [data-testid=stBaseButton-tertiary] { padding-left: 0.8rem; }
.st-key-examples button p { text-align: left; }
</style>"""


@st.cache_resource(scope="session", on_release=Tab.close_soon, show_spinner=False)
def _get_tab(_site: Site) -> Tab:
    """Return this browser tab's state. After a long disconnection it is new, on the same thread."""
    tab: Tab | None = st.session_state.get("tab")
    if not (tab and tab.resume()):
        st.session_state["was_cut_off"] = tab is not None
        tab = st.session_state["tab"] = Tab(_site, tab.thread if tab else _site.settings.thread)
    return tab


def draw(site: Site) -> None:
    st.set_page_config("Research assistant", layout="wide")
    st.html(_STYLE)
    tab = _get_tab(site)
    if st.session_state.pop("was_cut_off", False):
        st.toast("The connection was lost. A question that was running must be asked again.")
    # Streamlit drops the value of a widget that is not drawn, unless the value is set again.
    for key, default in ((chat.STYLE, site.settings.style), (chat.SECOND, chat.NO_SECOND)):
        st.session_state[key] = st.session_state.get(key, default)

    def make_page(title: str, part: Callable[[Site, Tab], None]) -> st.Page:
        def run() -> None:
            with show_errors(site):
                part(site, tab)

        return st.Page(run, title=title, url_path=title.lower(), default=title == "Chat")

    st.navigation([make_page(*each) for each in _PARTS.items()], position="top").run()
