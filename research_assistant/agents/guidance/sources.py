"""Where the answer to a question may be, found by looking at the user's tables and documents."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import PurePosixPath
from typing import TypeVar

from research_assistant import waiting
from research_assistant.agents.guidance import parts
from research_assistant.agents.guidance.matching import (
    Match,
    Rarity,
    find_subject_words,
    match_table,
    match_words,
    measure_coverage,
)
from research_assistant.agents.turn import Turn
from research_assistant.library.sentences import describe_document
from research_assistant.library.terms import is_chinese
from research_assistant.results import Source
from research_assistant.tools.base import ToolContext
from research_assistant.tools.files import FilesTool
from research_assistant.tools.previews import find_named_tables
from research_assistant.tools.profiles import TableProfile, profile_database, profile_file
from research_assistant.tools.python.tool import PythonTool
from research_assistant.tools.search.tool import SearchTool
from research_assistant.tools.sql.tool import SqlTool
from research_assistant.tools.tables.files import SUFFIXES
from research_assistant.tools.web.tool import PageTool

T = TypeVar("T")

_BUILT_IN = (SearchTool, SqlTool, FilesTool, PageTool, PythonTool)
_MOST_FILES, _MOST_TABLE_FILES, _MOST_TABLES = 20_000, 40, 60
_DATABASE = {"database": 1.0, "sql": 1.0, "db": 1.0, "sqlite": 1.0, "数据库": 1.0}
_DATA_FILES = (*SUFFIXES, ".db", ".sqlite", ".sqlite3", ".duckdb")
_A_PAPER = ("article", "paper", "study")
_OF_ANY_PAPER = (*_A_PAPER, "papers", "people")
_LEANING = {
    parts.DATA: 0.25,
    parts.PYTHON: 0.5,
    parts.SEARCH: -0.15,
    parts.SUMMARY: -0.5,
    parts.LIST: -0.6,
}
"""What the model's idea of a question adds to a table's score, beside a document's."""
_MEANT, _IN_TEXT = 0.25, 0.2
"""What a document gains for standing out, and for a passage that has all the question's words."""
_TELLING = 0.69
"""The rarity of a word that half the documents have."""
_STANDS_OUT = 1.4
"""How many times the next document's weight one must have, to be searched alone."""
_PASSAGES_OF_A_PAPER = 3
"""A shorter document is not searched alone, as a search has room for several of those."""
_NAMED, _USED_LAST = 2.0, 0.15
_WORTH_A_LOOK = 0.5
"""The score that a source needs to be tried after a better one has given nothing."""
_LEAST_FOR_A_TOOL = 0.3


@dataclass(frozen=True)
class Tables:
    """The database, or one table file or DataFrame, or several that the question names."""

    matches: tuple[Match, ...]
    in_database: bool
    score: float

    @property
    def name(self) -> str:
        return "the database" if self.in_database else self.matches[0].table.name

    @property
    def is_sure(self) -> bool:
        """Whether to try it, though the model thinks that the message needs no source."""
        has_value = any(match.values for match in self.matches)
        return self.score > (_WORTH_A_LOOK if has_value else 1)


@dataclass(frozen=True)
class Documents:
    """What the search tool can find."""

    query: str
    meant: tuple[Source, ...]
    """A passage of each document that the question is about, if it is about certain ones."""
    best: Source | None
    """A passage of the one that it comes nearest to naming."""
    score: float
    is_named: bool = False
    is_sure: bool = False

    @property
    def name(self) -> str:
        return self.best.locator if self.best else ""


@dataclass(frozen=True)
class OwnTools:
    """Tools that only the model can work out how to call."""

    names: tuple[str, ...]
    score: float
    is_sure: bool = True

    @property
    def name(self) -> str:
        return self.names[0]


Place = Tables | Documents | OwnTools


class Finder:
    """One turn's view of the user's material. It makes no request, and no call to a service."""

    def __init__(self, turn: Turn, context: ToolContext) -> None:
        self._turn = turn
        tools = list(turn.tools.values())
        self.search = _find_tool(SearchTool, tools)
        self.sql, self.python = _find_tool(SqlTool, tools), _find_tool(PythonTool, tools)
        self._page, self._files = _find_tool(PageTool, tools), _find_tool(FilesTool, tools)
        self._user_files = context.user_files

    def places(self, part: parts.Part) -> list[Place]:
        """The sources to try, in order."""
        question = part.question
        if self._page and re.search(r"https?://\S", self._turn.input.question):
            return [OwnTools((self._page.name,), _NAMED)]
        tables = sorted(self._find_tables(question), key=lambda each: -each.score)[:2]
        places: list[Place] = [
            *tables,
            *self._find_documents(question),
            *self._find_own_tools(question),
        ]

        passages = any(isinstance(place, Documents) and place.best for place in places)

        def merit(place: Place) -> float:
            leaning = _LEANING.get(part.kind, 0) if isinstance(place, Tables) else 0
            return place.score + (leaning if place.score or not passages else -1)

        places.sort(key=lambda place: -merit(place))
        if not places:
            return []
        best, *others = places
        if isinstance(best, Tables) and not best.in_database and best.matches[0].named:
            return [best]
        least = max(min(_WORTH_A_LOOK, best.score), best.score / 2, 0.01)
        of_documents = _LEANING.get(part.kind, 0) < 0
        return [best] + [
            place
            for place in others
            if place.score >= least or (of_documents and isinstance(place, Documents))
        ]

    @cached_property
    def _names(self) -> list[str]:
        return list(dict.fromkeys(islice(self._user_files.files(), _MOST_FILES)))

    @property
    def _last_sources(self) -> Sequence[Source]:
        """What the part before this one came from, or else the last answer."""
        results = self._turn.results
        return results[-1].sources if results else self._turn.ledger.latest_sources

    @property
    def _used_last(self) -> list[str]:
        """The paths, queries and code of `_last_sources`."""
        return [source.locator for source in self._last_sources]

    def _find_named_files(self, question: str) -> list[str]:
        """The files that the question names, or else those that came with it."""
        text = self._add_chinese_message(question).casefold()
        spelled = [name for name in self._names if _has_name(text, PurePosixPath(name).name)]
        exact = [name for name in spelled if "/" in name and name.casefold() in text]
        return exact or spelled or list(self._turn.input.files)

    def _find_tables(self, question: str) -> Iterator[Tables]:
        asked = self._add_chinese_message(question)
        words = find_subject_words(question)
        if self.sql:
            matches = [match_table(asked, table) for table in self._database]
            used = any(source.kind == "sql" for source in self._last_sources)
            score = measure_coverage(words, [_DATABASE, *(match.words for match in matches)])
            score += _WORTH_A_LOOK * bool(_DATABASE.keys() & set(find_subject_words(asked)))
            score += _USED_LAST * used + _USED_LAST * any(match.named for match in matches)
            yield Tables(tuple(matches), True, score)
        if not self.python:
            return
        named = {*self._find_named_files(question), *find_named_tables(asked, self._names)}
        named |= self.python.frames.keys() & set(re.findall(r"\w+", asked, re.ASCII))
        files = [name for name in self._names if name.lower().endswith(SUFFIXES)]
        files = [name for name in files if name in named] or _sort_by_match(words, files)
        tables = [frame.profile for frame in self.python.frames.values()]
        tables += [
            table for name in files[:_MOST_TABLE_FILES] for table in self._read_profiles(name, True)
        ]
        found = []
        for table in tables:
            match = match_table(asked, table)
            used = any(_is_loaded(table, code) for code in self._used_last)
            score = measure_coverage(words, [match.words]) + _USED_LAST * (used + bool(match.named))
            found.append(Tables((match,), False, score + _NAMED * (table.name in named)))
        found.sort(key=lambda each: -each.score)
        together = {t.matches[0].table.name: t.matches[0] for t in found[::-1] if t.score >= _NAMED}
        if len(together) > 1:
            found = [Tables(tuple(together.values())[::-1], False, found[0].score)]
        yield from found

    @cached_property
    def _database(self) -> list[TableProfile]:
        assert self.sql
        tables = list(self.sql.database.tables())
        by_outline = {table.outline: table for table in tables}
        order = _sort_by_match(find_subject_words(self._turn.input.question), list(by_outline))[
            :_MOST_TABLES
        ]
        return list(profile_database(self.sql.database, [by_outline[each] for each in order]))

    def read_whole(self, match: Match) -> Match:
        """The match with a profile of its whole file, as it was found at a glance."""
        table = match.table
        is_frame = self.python and table.name in self.python.frames
        sheets = () if is_frame else self._read_profiles(table.name, False)
        return replace(match, table=next((t for t in sheets if t.sheet == table.sheet), table))

    def _read_profiles(self, name: str, glance: bool) -> Sequence[TableProfile]:
        deadline, path = self._turn.deadline, self._user_files.locate(name)
        if path is None:
            return ()
        read = partial(profile_file, name, path, glance)
        return waiting.finish(waiting.start(read, deadline), deadline)

    def _find_documents(self, question: str) -> Iterator[Place]:
        named = [
            name
            for name in self._find_named_files(question)
            if not name.lower().endswith(_DATA_FILES)
        ]
        # An export is meant as a whole, and not its first record.
        own = [replace(p, locator=n) for n in named[:5] for p in self._look("", [n])[:1]]
        if named and not own and self._files:
            yield OwnTools((self._files.name,), _NAMED)
        if not self.search:
            return
        passages = self._look(self._add_chinese_message(question))
        in_chinese = bool(passages) and is_chinese((own or passages)[0].text)
        query = self._add_chinese_message(question) if in_chinese else question
        if own:
            yield Documents(query, tuple(own), own[0], _NAMED, is_named=True, is_sure=True)
            return
        anywhere = Documents(query, (), None, 0)
        found = self._rank(query, passages, self.search) if passages else anywhere
        yield found
        # A paper that was only guessed at must not hide the others, or the online services.
        is_guess = found.meant and not found.is_named
        if is_guess and (self._used_last or len(self.search.searcher.names) > 1):
            yield anywhere

    def _rank(self, query: str, passages: Sequence[Source], search: SearchTool) -> Documents:
        """The document that the question comes nearest to naming, among those of the passages."""
        first = {passage.locator: passage for passage in reversed(passages)}
        counts = Counter(passage.locator for passage in passages)
        words = [word for word in find_subject_words(query) if word not in _OF_ANY_PAPER]
        found = match_words(words, [describe_document(first[name]) for name in counts])
        titles, rarity = dict(zip(counts, found, strict=True)), Rarity(words, search.libraries)
        weights = {name: rarity.of_document(name, title) for name, title in titles.items()}
        best, *others = sorted(weights, key=lambda name: -weights[name])
        stands_out = all(weights[best] >= _STANDS_OUT * weights[name] for name in others)
        is_named = stands_out and rarity.of_title(titles[best]) >= _TELLING
        last = {*self._used_last} if len({*self._used_last}) == 1 else set()
        if not is_named and last & counts.keys():
            (best,) = last
        is_meant = counts[best] >= _PASSAGES_OF_A_PAPER and (stands_out or best in last)
        score = (
            measure_coverage(words, [titles[best]])
            + _MEANT * is_named
            + _USED_LAST * (best in last)
        )
        score += _IN_TEXT * measure_coverage(words, match_words(words, [first[best].text]))
        is_of_a_paper = any(word in _A_PAPER for word in find_subject_words(query))
        is_sure = is_named and (is_of_a_paper or len(titles[best]) >= min(2, len(words) / 2))
        meant = (first[best],) if is_meant else ()
        return Documents(query, meant, first[best], score, is_named, is_sure)

    def _look(self, query: str, files: list[str] | None = None) -> list[Source]:
        """The best passages of documents. A table file's rows are no basis for an answer."""
        found = self.search.find_passages(query, files) if self.search else []
        return [each for each in found if not each.locator.lower().endswith(SUFFIXES)]

    def _find_own_tools(self, question: str) -> Iterator[OwnTools]:
        tools = [tool for tool in self._turn.tools.values() if not isinstance(tool, _BUILT_IN)]
        words = find_subject_words(question)
        found = match_words(words, [f"{tool.name} {tool.description}" for tool in tools])
        score = measure_coverage(words, found) + _NAMED * any(t.name in question for t in tools)
        if score >= _LEAST_FOR_A_TOOL:
            fitting = (tool.name for tool, own in zip(tools, found, strict=True) if own)
            yield OwnTools(tuple(fitting), score + _WORTH_A_LOOK)

    def _add_chinese_message(self, question: str) -> str:
        """The question, with the message if that is Chinese, as the material may be too."""
        message = self._turn.input.question
        return (
            f"{question} {message}" if is_chinese(message) and message not in question else question
        )


def _find_tool(kind: type[T], tools: Sequence[object]) -> T | None:
    return next((tool for tool in tools if isinstance(tool, kind)), None)


def _is_loaded(table: TableProfile, code: str) -> bool:
    return table.name in code and (not table.sheet or repr(table.sheet) in code)


def _has_name(text: str, name: str) -> bool:
    name = name.casefold()
    pattern = rf"(?<![a-z0-9_.-]){re.escape(name)}(?![a-z0-9_])"
    return "." in name and name in text and re.search(pattern, text) is not None


def _sort_by_match(words: Sequence[str], names: Sequence[str]) -> list[str]:
    """The names, those with most of the words first."""
    found = dict(zip(names, match_words(words, names), strict=True))
    return sorted(names, key=lambda name: -sum(found[name].values()))
