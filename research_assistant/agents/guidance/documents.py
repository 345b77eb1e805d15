"""Answering from documents: a fact in them, a summary of one, or which of them match."""

from collections.abc import Sequence
from itertools import groupby

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from research_assistant.agents.guidance.findings import (
    Finding,
    drop_sentences,
    find_unknown_names,
    find_unsupported_figures,
)
from research_assistant.agents.guidance.jobs import NOT_FOUND, Jobs, Moves
from research_assistant.agents.guidance.matching import find_subject_words
from research_assistant.agents.guidance.sources import Documents
from research_assistant.agents.language import ENGLISH, Language, detect_language
from research_assistant.agents.reading.results import Call
from research_assistant.library.passages import cut_excerpt
from research_assistant.library.sentences import TWO_ROW_HEADER
from research_assistant.library.terms import MAX_QUERY_CHARS
from research_assistant.prompts.loading import read_prompt
from research_assistant.results import Source, format_retraction
from research_assistant.tools.base import ToolResult
from research_assistant.tools.search.tool import SearchTool, extract_gaps
from research_assistant.tools.tables.files import SUFFIXES

_SEARCHES = 2
_MOST_LISTED = 16
_ABSTRACT_CHARS, _ON_TOPIC_CHARS = 420, 240


def find_fact(jobs: Jobs, tool: SearchTool, documents: Documents, question: str) -> Moves[Finding]:
    """Search and read. If that finds nothing, search once more.

    The second search is for other words, which the model gives, or else reads the abstract.
    """
    query, files = documents.query, [each.locator for each in documents.meant]
    language = detect_language(jobs.question)
    history: list[BaseMessage] = []
    seen: list[Source] = []
    gaps = ""
    for _ in range(_SEARCHES):
        (result,) = yield from jobs.run(_make_search_call(tool, query, files))
        gaps = gaps or extract_gaps(result)
        if not (new := [source for source in _get_passages(result) if source not in seen]):
            break
        seen += new
        # An answer across documents may need both searches. Within one document the first reply
        # is dropped, as a model that sees its own NOT FOUND repeats it.
        history = [] if files else history
        # The model reads English best when it answers in English, so that answer is translated.
        own = language if detect_language(new[0].text) is language else ENGLISH
        reply = _read(jobs, "read", f"{_write_excerpts(new)}\n\nQuestion: {question}", history, own)
        if NOT_FOUND not in reply:
            return Finding(reply if own is language else _translate(jobs, reply), _list_files(seen))
        query = _read_new_query(reply, query)
        if not (query or files):
            break
    return Finding("", _list_files(seen) or tuple(files) or tool.searcher.about, gaps)


def summarise(jobs: Jobs, tool: SearchTool, documents: Documents, question: str) -> Moves[Finding]:
    """Summarise the documents that are meant from their abstracts, or else what a search finds."""
    meant = documents.meant or ([documents.best] if documents.best and documents.score else [])
    files = [each.locator for each in meant]
    (result,) = yield from jobs.run(
        _make_search_call(tool, "" if files else documents.query, files)
    )
    if not (passages := _get_passages(result)):
        return Finding("", tuple(files), extract_gaps(result))
    text = f"{_write_excerpts(passages)}\n\nRequest: {question}"
    reply = _read(jobs, "summarise", text, [], detect_language(jobs.question))
    return Finding("" if NOT_FOUND in reply else reply, _list_files(passages))


def list_matching(jobs: Jobs, tool: SearchTool, question: str) -> Moves[Finding]:
    """Ask of each document in turn whether it is one of those that the question means."""
    language = detect_language(jobs.question)
    test, _, topic = jobs.write(
        "criterion", question, form=r'[^\n]+ "\nSearch: " [^\n]+'
    ).partition("\nSearch:")
    topic = topic.strip() or question
    likeliest = [passage.locator for passage in tool.find_passages(topic, each=1)]
    held = (name for library in tool.libraries for name in library.names)
    every = [name for name in dict.fromkeys(held) if not name.lower().endswith(SUFFIXES)]
    files = every if len(every) <= _MOST_LISTED else [n for n in likeliest if n in every]
    files = files[:_MOST_LISTED]
    on_topic, *overviews = yield from jobs.run(
        _make_search_call(tool, topic, []), *(_make_search_call(tool, "", [name]) for name in files)
    )
    matching, read = [], []
    for opening in (result.sources[0] for result in overviews if result.sources):
        own = " ".join(s.text for s in on_topic.sources if s.locator == opening.locator)
        about = [opening.title or opening.locator, cut_excerpt(opening.text, "", _ABSTRACT_CHARS)]
        about += [cut_excerpt(own, topic, _ON_TOPIC_CHARS)] if own else []
        text = "\n".join([*(" ".join(each.split()) for each in about), "", test.strip()])
        read.append(opening.locator)
        if jobs.write("screen", text, form='("yes" | "no")').lower().startswith("yes"):
            name = f"{opening.title} ({opening.locator})" if opening.title else opening.locator
            matching.append(f"- {name}{format_retraction(opening)}")
    lines = [language.matching, *matching] if matching else [language.none_matching]
    lines += [f"\n{language.only_some}"] if len(read) < len(every) else []
    return Finding("\n".join(lines) if read else "", tuple(read))


def _read(jobs: Jobs, job: str, text: str, history: list[BaseMessage], language: Language) -> str:
    """The model's answer from some excerpts.

    It gets a second try at a figure, an acronym or a code that they lack.
    """
    shown = [*(each.text for each in history[::2]), text.rpartition("\n\n")[0], jobs.question]
    for last_try in (False, True):
        text = language.remind(text)
        reply = jobs.write(job, text, history=list(history), language=language) or NOT_FOUND
        history += [HumanMessage(text), AIMessage(reply)]
        if NOT_FOUND in reply:
            return reply
        doubts, names = (
            find_unsupported_figures(jobs.turn, reply),
            find_unknown_names(reply, " ".join(shown)),
        )
        if not (doubts or names):
            return reply
        if not last_try:
            lacking = ", ".join(dict.fromkeys([*(check.text for check in doubts), *names]))
            text = read_prompt("not_in_excerpts").replace("{figures}", lacking)
    if not doubts:
        return f"{reply} {language.unknown_names.format(', '.join(names))}"
    rest = drop_sentences(reply, doubts)
    return f"{rest} {language.left_out}" if rest else NOT_FOUND


def _read_new_query(reply: str, query: str) -> str:
    """The words that the model would search for next. None, if they are much the same."""
    words = reply.partition("Search:")[2].strip()
    new = set(find_subject_words(words)) - set(find_subject_words(query))
    return words if len(new) > 1 else ""


def _translate(jobs: Jobs, answer: str) -> str:
    language = detect_language(jobs.question)
    text = language.remind(f"Question: {jobs.question}\nAnswer: {answer}")
    translated = jobs.write("translate", text)
    return (
        answer if not translated or find_unsupported_figures(jobs.turn, translated) else translated
    )


def _make_search_call(tool: SearchTool, query: str, files: list[str]) -> Call:
    return Call(tool.name, {"query": query[:MAX_QUERY_CHARS]} | ({"files": files} if files else {}))


def _get_passages(result: ToolResult) -> list[Source]:
    return [source for source in result.sources if not source.locator.lower().endswith(SUFFIXES)]


def _write_excerpts(passages: Sequence[Source]) -> str:
    """Each document's title once, and under it what was found there."""
    texts: dict[str, list[str]] = {}
    for passage in passages:
        heading = f"# {passage.title or passage.locator}{format_retraction(passage)}"
        texts.setdefault(passage.locator, [heading])
        texts[passage.locator].append(_spell_out_rows(passage.text))
    return "\n\n".join("\n".join(each) for each in texts.values())


def _spell_out_rows(text: str) -> str:
    """The text with each cell of a table under its column's name. The model cannot count cells."""
    lines: list[str] = []
    for is_table, group in groupby(text.split("\n"), key=lambda line: line.startswith("|")):
        own = list(group)
        header, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in own)
        if TWO_ROW_HEADER.match("\n".join(own)):
            spanning = [next(filter(None, header[at::-1]), "") for at in range(len(header))]
            header = [" ".join(each).strip() for each in zip(spanning, rows.pop(0), strict=False)]
        if is_table and rows and all(header[1:]) and all(len(row) == len(header) for row in rows):
            cells = ((row[0], zip(header[1:], row[1:], strict=True)) for row in rows)
            own = [
                f"{name}: {'; '.join(f'{a} = {b}' for a, b in rest if b)}" for name, rest in cells
            ]
        lines += own
    return "\n".join(lines)


def _list_files(passages: Sequence[Source]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(passage.locator for passage in passages))
