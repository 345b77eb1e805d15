"""The chat: threads in the sidebar, the turns, and the question that is being answered."""

from collections.abc import Iterator

import streamlit as st

from research_assistant.agents.styles.registry import list_styles
from research_assistant.app.answers import show_answer
from research_assistant.app.state import Site, Tab, Uploads, Work, read_uploads, title_of
from research_assistant.app.widgets import escape_label, show_errors, show_work
from research_assistant.display.escaping import clip, make_printable, one_line
from research_assistant.errors import SettingsError

STYLE, SECOND = "style", "second style"
"""The session-state keys of the two boxes that choose a style."""
NO_SECOND = "nothing"
_TOOL_LABELS = {
    "search_academic": "Searching",
    "query_sqlite": "Querying the database",
    "manage_files": "Files",
    "fetch_web_page": "Reading a page",
    "execute_python_code": "Running Python",
}
_THREADS = 40
_TURNS = 20


def draw(site: Site, tab: Tab) -> None:
    busy = tab.busy
    with st.sidebar:
        styles = _choose_styles()
        _list_threads(site, tab, busy)
    submitted = st.chat_input(
        "Ask a question, or drop files here", accept_file="multiple", disabled=busy, key="ask"
    )
    if submitted and not busy:
        with show_errors(site):
            _ask(tab, submitted.text, styles, read_uploads(submitted.files))
    history, work = site.read_history(tab.thread) if tab.thread else [], tab.work
    if not (history or work):
        _show_welcome(site, tab, styles)
    skipped = max(0, len(history) - _TURNS)
    if skipped and st.toggle(f"Show the {skipped} earlier turns"):
        skipped = 0
    for number, answer in list(enumerate(history))[skipped:]:
        _show_question(answer.question)
        with st.chat_message("assistant", avatar=":material/menu_book:"):
            show_answer(answer, f"{tab.thread}-{number}")
    if work and (busy or tab.pair or work.future.exception()):
        _show_question(work.title)
        _show_pair(tab)
        show_work(site, work, _show_steps)
        if busy and not tab.busy:
            st.rerun()
    for notice in list(work.notices) if work and not busy else ():
        st.caption(escape_label(notice))


def _ask(tab: Tab, question: str, styles: list[str], uploads: Uploads) -> None:
    if not (question.strip() or uploads):
        raise SettingsError("Type a question first.")
    question = question.strip() or f"What is in {', '.join(uploads)}?"
    if styles[1:]:
        tab.ask_both(question, styles, uploads)
    else:
        tab.ask(question, styles[0], uploads)
    st.rerun()


def _choose_styles() -> list[str]:
    names = list_styles()
    style = st.selectbox("Style", names, key=STYLE, help="How the model calls its tools.")
    second = st.selectbox(
        "Side by side with",
        [NO_SECOND, *names],
        key=SECOND,
        help="Puts the next question to both styles, each in a new thread.",
    )
    return [style] if second == NO_SECOND else [style, second]


def _list_threads(site: Site, tab: Tab, busy: bool) -> None:
    st.button(
        "New thread",
        on_click=tab.open,
        args=(None,),
        disabled=busy,
        icon=":material/add:",
        width="stretch",
    )
    names = site.reader.threads()
    if len(names) > _THREADS:
        words = st.text_input("Find a thread").casefold()
        names = [name for name in names if words in name.casefold()]
    listing = st.container(gap=None)
    for name in names[:_THREADS]:
        listing.button(
            escape_label(title_of(name)),
            f"open-{name}",
            on_click=_switch_thread,
            args=(tab, name),
            disabled=busy,
            type="secondary" if name == tab.thread else "tertiary",
            width="stretch",
        )
    if tab.thread in names and st.button(
        "Delete this thread", icon=":material/delete:", disabled=busy
    ):
        _confirm_deletion(site, tab, tab.thread)


def _switch_thread(tab: Tab, thread: str, style: str | None = None) -> None:
    st.session_state[SECOND] = NO_SECOND
    st.session_state[STYLE] = style or st.session_state[STYLE]
    if thread != tab.thread:
        tab.open(thread)


@st.dialog("Delete this thread?")
def _confirm_deletion(site: Site, tab: Tab, name: str) -> None:
    title = escape_label(title_of(name))
    st.markdown(f"The questions, answers and files of “{title}” cannot be brought back.")
    if st.button("Delete", type="primary"):
        with show_errors(site):
            tab.open(None)
            site.reader.delete_thread(name)
            st.rerun()


def _show_welcome(site: Site, tab: Tab, styles: list[str]) -> None:
    st.header("What would you like to know?", anchor=False)
    st.markdown(
        "Ask about your documents and data, in English or 中文, or drop a file into the box below. "
        "Each answer shows its evidence, and marks any figure that is not in its sources."
    )
    with st.container(key="examples"):
        for question in _suggest_questions(site):
            if st.button(escape_label(question)):
                _ask(tab, question, styles, {})


def _suggest_questions(site: Site) -> Iterator[str]:
    """Suggest questions that this workspace can answer."""
    files, tables = site.list_contents()
    if tables:
        yield f"How many rows does the database's table {tables[0]} have?"
    sheet = next((name for name in files if name.lower().endswith((".csv", ".xlsx"))), None)
    if sheet:
        yield f"Plot histograms of the numeric columns in {sheet}."
    texts = [name for name in files if name.lower().endswith((".pdf", ".docx", ".md", ".txt"))]
    if texts:
        yield f"Summarise {texts[-1]} in two sentences."
        yield f"用一句话概括 {texts[0]} 。"
    if not (sheet or texts):
        yield "What is 17.5% of 2,340?"


def _show_question(text: str) -> None:
    st.chat_message("user", avatar=":material/person:").text(make_printable(text))


def _show_pair(tab: Tab) -> None:
    pair = list(tab.pair.items())
    for column, (thread, answer) in zip(st.columns(2) if pair else (), pair, strict=False):
        with column.container(border=True):
            st.markdown(f"**{escape_label(answer.style)}**")
            show_answer(answer, thread)
            st.button(
                "Go on in this thread",
                f"go-{thread}",
                on_click=_switch_thread,
                args=(tab, thread, answer.style),
                disabled=tab.busy,
            )


def _show_steps(work: Work) -> None:
    tokens = ""
    for event in list(work.events):
        if event.kind == "tool_start":
            tokens = ""
            arguments = one_line(" ".join(map(str, event.args.values())), 200)
            label = _TOOL_LABELS.get(event.tool, event.tool)
            st.caption(f"**{escape_label(label)}** {escape_label(arguments)}")
        elif event.kind == "tool_end":
            st.code(make_printable(clip(event.text, 4, 400)), None, wrap_lines=True)
        elif event.kind == "token":
            tokens += event.text
    if tokens:
        st.text(make_printable(tokens))
