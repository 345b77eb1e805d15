"""Parts that the pages share. Streamlit reads labels as Markdown, so all text is escaped."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import streamlit as st

from research_assistant.app.state import Site, Work
from research_assistant.display.escaping import make_printable
from research_assistant.display.progress import describe_progress

_REFRESH_SECONDS = 0.4
_SET_HTML = """export default ({ data, parentElement }) => {
  const place = parentElement.querySelector(".ra-place");
  if (place.shown !== data) place.innerHTML = place.shown = data;
}"""


def escape_label(text: str) -> str:
    """Escape all punctuation, so that Markdown shows the text as it is."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", make_printable(text))


def show_html(html: str, key: str) -> None:
    """Show what our templates wrote. `st.html` would silently drop its formulas and charts."""
    place = '<div class="ra-place"></div>'
    show = st.components.v2.component("result", html=place, js=_SET_HTML, isolate_styles=False)
    show(data=html, key=f"html-{key.encode(errors='replace').hex()}")


@contextmanager
def show_errors(site: Site) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        st.error(escape_label(site.explain(error)))


def show_work(site: Site, work: Work, live: Callable[[Work], None] = lambda work: None) -> bool:
    """Show a job's progress and Stop button, or why it failed. Return whether it has a result."""
    if not work.future.done():
        _watch(work, live)
    elif not (error := work.future.exception()):
        return True
    elif work.deadline.cancelled:
        st.info("Stopped.")
    else:
        st.error(escape_label(site.explain(error)))
    return False


@st.fragment(run_every=_REFRESH_SECONDS)
def _watch(work: Work, live: Callable[[Work], None]) -> None:
    if work.future.done():
        st.rerun()
    # The button comes first, so that what arrives does not move it from under the pointer.
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Stop", f"stop{id(work)}", on_click=work.deadline.cancel, icon=":material/stop:")
        st.caption(f"Working for {time.monotonic() - work.began:.0f} s")
    with st.container():
        for notice in list(work.notices):
            st.caption(escape_label(notice))
        for job in list(work.progress.values()):
            share = min(1.0, job.done / job.total) if job.total else 0.0
            st.progress(share, escape_label(describe_progress(job)))
        live(work)
