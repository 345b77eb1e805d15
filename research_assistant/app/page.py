"""The whole page: its three parts, and the tab's state that they are given."""

from collections.abc import Callable

import streamlit as st

from research_assistant.app import chat, library, studies
from research_assistant.app.state import Site, Tab
from research_assistant.app.widgets import errors_as_messages

_PARTS = {"Chat": chat.draw, "Library": library.draw, "Tables": studies.draw}
_STYLE = """<style>
[data-testid=stMainBlockContainer] { max-width: 62rem; padding-top: 4.5rem; }
[data-testid=stSidebar] button div { justify-content: flex-start; text-align: left; }
[data-testid=stSidebar] [data-testid=stBaseButton-tertiary] { padding-left: 0.8rem; }
.st-key-examples button p { text-align: left; }
</style>"""


@st.cache_resource(scope="session", on_release=Tab.close_soon, show_spinner=False)
def _this_tab(_site: Site) -> Tab:
    """This browser tab. After a long loss of connection, it is a new one on the same thread."""
    tab: Tab | None = st.session_state.get("tab")
    if not (tab and tab.resume()):
        st.session_state["was_cut_off"] = tab is not None
        tab = st.session_state["tab"] = Tab(_site, tab.thread if tab else _site.settings.thread)
    return tab


def draw(site: Site) -> None:
    st.set_page_config("Research assistant", layout="wide")
    st.html(_STYLE)
    tab = _this_tab(site)
    if st.session_state.pop("was_cut_off", False):
        st.toast("The connection was lost. A question that was running must be asked again.")
    # Streamlit forgets a choice whose part is not drawn, unless it is set again.
    for key, usual in ((chat.STYLE, site.settings.style), (chat.SECOND, chat.NO_SECOND)):
        st.session_state[key] = st.session_state.get(key, usual)

    def page(title: str, part: Callable[[Site, Tab], None]) -> st.Page:
        def run() -> None:
            with errors_as_messages(site):
                part(site, tab)

        return st.Page(run, title=title, url_path=title.lower(), default=title == "Chat")

    st.navigation([page(*each) for each in _PARTS.items()], position="top").run()
