"""The tool that searches."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any, Self

from pydantic import BaseModel, field_validator, model_validator

from research_assistant.deadline import Deadline
from research_assistant.errors import ResearchAssistantError, ToolError
from research_assistant.library.library import Library
from research_assistant.library.overview import trim_to_abstract
from research_assistant.library.passages import cut_excerpt
from research_assistant.library.search_results import Findings
from research_assistant.library.sentences import Sentence, join_sentences, rank_sentences
from research_assistant.library.terms import MAX_QUERY_CHARS
from research_assistant.provenance import note_input
from research_assistant.redaction import redact_all
from research_assistant.results import Source, split_item_name
from research_assistant.tools.base import ResearchTool, ToolResult
from research_assistant.tools.search.searcher import Searcher
from research_assistant.workspace import select_matching

MAX_DOCUMENTS = 5
PASSAGES = 12
"""How many of the library's best passages the sentences are chosen from."""
_LOOKED_AT = 30
_MOST_OF_ONE_DOCUMENT = 4
_TEXT_CHARS, _COMPACT_TEXT_CHARS = 6000, 1500
_GAP_CHARS = 4
_LONGEST_BYLINE = 120
_MOST_AUTHORS = 3
_MORE = "More documents match: add words to narrow the search."
_CUT = "For the text around a …, read that page of the file."
_NONE = "No document matches. Try other words, or the documents' language."
_NONE_YET = "The search was incomplete, so there may be matches that it missed."


class SearchArguments(BaseModel):
    query: str
    files: list[str] | None = None

    @field_validator("files", mode="before")
    @classmethod
    def _wrap_in_list(cls, files: Any) -> Any:
        return [files] if isinstance(files, str) else files


class OnlineSearchArguments(BaseModel):
    query: str


class SearchTool(ResearchTool):
    """The `search_academic` tool, which shows the sentences and table rows that match best."""

    name: str = "search_academic"
    description: str = ""
    args_schema: type[BaseModel] = SearchArguments
    searcher: Searcher
    uploads: Library | None = None
    """The library of the files that were handed in, once there are any."""

    @model_validator(mode="after")
    def _describe(self) -> Self:
        uploads = ["the user's files"] if self.uploads else []
        self.description = f"Search {', '.join([*uploads, *self.searcher.about])} by key words."
        if uploads or "library" in self.searcher.names:
            self.description += (
                ' `files` narrows it to those files, and with the query "" gives their abstracts.'
            )
        else:
            self.args_schema = OnlineSearchArguments
        return self

    def work(self, query: str, files: list[str] | None = None) -> ToolResult:
        files = [name.strip() for name in files or () if name.strip()] or None
        query = query if any(map(str.isalnum, query)) else ""
        if not (query or files):
            raise ToolError("`query` has no words. Give a few key words to search for.")
        per_document = PASSAGES if files else _MOST_OF_ONE_DOCUMENT
        if self.context.compact and self.searcher.library:
            note_input("search")  # A guide looks at every document before it narrows a search.
        found = redact_all(self._find(query, files, per_document), self.context.secrets)
        if not found.sources:
            return ToolResult(note=" ".join([_NONE_YET if found.partial else _NONE, *found.gaps]))
        if query and self.context.compact and len({each.locator for each in found.sources}) == 1:
            # An abstract has a paper's main facts, often in other words than the query's.
            overview = self.find_passages("", [found.sources[0].locator])
            others = (each for each in overview if each not in found.sources)
            found = replace(found, sources=(*found.sources, *others))
        passages = [replace(each, text=_extract_body(each, query)) for each in found.sources]
        budget = self.context.max_chars - len(" ".join([_MORE, _CUT, *found.gaps]))
        chosen = self._choose(passages, query, budget)
        texts = {at: join_sentences(passages[at].text, some) for at, some in chosen.items()}
        shown: list[Source] = []
        for at in sorted(chosen) if not query else chosen:
            is_first = all(earlier.locator != passages[at].locator for earlier in shown)
            byline = _format_byline(passages[at]) if is_first else ""
            shown.append(replace(passages[at], text=byline + texts[at]))
        more = {each.locator for each in passages} - {each.locator for each in shown}
        cut = any(text != passages[at].text.strip() for at, text in texts.items())
        notes = [_MORE if more else "", _CUT if cut else "", *found.gaps]
        return ToolResult(sources=tuple(shown), note=" ".join(filter(None, notes)))

    @property
    def libraries(self) -> list[Library]:
        """The user's own documents, those that were handed in first."""
        return list(filter(None, [self.uploads, self.searcher.library]))

    def find_passages(
        self, query: str, files: list[str] | None = None, each: int = 3
    ) -> list[Source]:
        """The best passages of the user's own documents, `each` at most. No service is asked."""
        found: list[Source] = []
        # The search itself will name the cause of a failure.
        for library in self.libraries:
            with suppress(ToolError), Deadline.current().within(self.time_limit).apply():
                found += library.find(query[:MAX_QUERY_CHARS], _LOOKED_AT, files, each).sources
        return redact_all(found, self.context.secrets)

    def _choose(self, passages: list[Source], query: str, budget: int) -> dict[int, set[Sentence]]:
        """Choose the best sentences that fit, keyed by their passage's index, best first."""
        chars = min(budget, _COMPACT_TEXT_CHARS if self.context.compact and query else _TEXT_CHARS)
        chosen: dict[int, set[Sentence]] = {}
        for sentence in rank_sentences(passages, query, chars):
            passage, earlier = passages[sentence.passage], chosen.get(sentence.passage, set())
            documents = {passages[at].locator for at in chosen}
            if len(documents | {passage.locator}) > MAX_DOCUMENTS:
                continue
            new = {*sentence.with_context} - earlier
            size = sum(len(each.text) + _GAP_CHARS for each in new)
            byline = "" if passage.locator in documents else _format_byline(passage)
            label = ToolResult(sources=(replace(passage, number=100, text=byline),)).text
            whole = size + (0 if earlier else len(label) + _GAP_CHARS)
            if not chosen and whole > budget:
                new = {replace(sentence, text=sentence.text[: max(budget - len(label) - 8, 20)])}
            elif size > chars or whole > budget:
                continue
            chosen[sentence.passage] = earlier | new
            chars, budget = chars - size, budget - whole
        return chosen

    def _find(self, query: str, files: list[str] | None, per_document: int) -> Findings:
        """The best passages, taken in turn from the files handed in and from the rest."""
        library, folder = self.uploads, self.context.uploads
        k = PASSAGES if files or self.searcher.names in ((), ("library",)) else MAX_DOCUMENTS + 1
        if not (library and folder):
            return self.searcher.find(query, k, files, per_document)
        names = list(folder.files())
        own = [p for p in files or () if select_matching(names, split_item_name(p)[0], folder.root)]
        others = files and [pattern for pattern in files if pattern not in own or "*" in pattern]
        found = Findings()
        if own or not files:
            found = library.find(query, k, own or None, per_document)
        if others == [] or not (self.searcher.names or others):
            return found
        try:
            rest = self.searcher.find(query, k, others, per_document)
        except ResearchAssistantError as error:
            if not found.sources:
                raise
            rest = Findings(gaps=(str(error),))
        unshadowed = [s for s in rest.sources if split_item_name(s.locator)[0] not in names]
        sources = chain.from_iterable(zip_longest(found.sources, unshadowed))
        gaps = (*found.gaps, *rest.gaps)
        return Findings(tuple(filter(None, sources)), gaps, found.partial or rest.partial)


def extract_gaps(result: ToolResult) -> str:
    """What a search's result says that it could not look at, without its advice to the model."""
    return re.sub("|".join(map(re.escape, (_MORE, _CUT, _NONE))), "", result.note).strip()


def _extract_body(passage: Source, query: str) -> str:
    """Return a passage's text without its title. A paper with no abstract gives its title."""
    text = passage.text.removeprefix(f"# {passage.title}\n").lstrip()
    return (text if query else trim_to_abstract(text)) or passage.title


def _format_byline(source: Source) -> str:
    """The line that lets the model say who published a paper, when and where."""
    if source.kind != "paper" and not (source.kind == "file" and source.authors):
        return ""
    named = source.authors[:_MOST_AUTHORS]
    authors = (" and " if "," in "".join(named) else ", ").join(named)
    more = " et al." if source.authors[_MOST_AUTHORS:] else ""
    line = "; ".join(filter(None, [authors + more, str(source.year or ""), source.venue]))
    return f"{cut_excerpt(line, '', _LONGEST_BYLINE)}\n" if line else ""
