"""The tool that searches."""

from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any, Self

from pydantic import BaseModel, field_validator, model_validator

from research_assistant.errors import ResearchAssistantError, ToolError
from research_assistant.library import Library
from research_assistant.library.findings import Findings
from research_assistant.library.passages import PASSAGE_CHARS, excerpt
from research_assistant.library.ranking import CANDIDATES, second_hop
from research_assistant.redaction import redact_all
from research_assistant.results import Source
from research_assistant.tools.base import ResearchTool, ToolResult
from research_assistant.tools.search.searcher import Searcher
from research_assistant.workspace import matching

MAX_RESULTS = 5
_MOST_OF_ONE_DOCUMENT = 3
_SHORTEST_EXCERPT = 500
_LONGEST_BYLINE = 120
_MOST_AUTHORS = 3
_MORE = "More documents match: add words to narrow the search."
_CUT = "For the text beyond a …, read the file or page."
_NONE = "No document matches. Try other words, or the documents' language."
_NONE_YET = "The search was incomplete, so there may be matches that it missed."


class SearchArguments(BaseModel):
    query: str
    files: list[str] | None = None

    @field_validator("files", mode="before")
    @classmethod
    def _as_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given


class OnlineSearchArguments(BaseModel):
    query: str


class SearchTool(ResearchTool):
    """The `search_academic` tool, which shows the few best passages."""

    name: str = "search_academic"
    description: str = ""
    args_schema: type[BaseModel] = SearchArguments
    searcher: Searcher
    handed_in: Library | None = None
    """The library of the files that were handed in, once there are any."""

    @model_validator(mode="after")
    def _describe(self) -> Self:
        handed_in = ["the user's files"] if self.handed_in else []
        self.description = f"Search {', '.join([*handed_in, *self.searcher.about])} by key words."
        if handed_in or "library" in self.searcher.names:
            self.description += " `files` narrows it to those files."
        else:
            self.args_schema = OnlineSearchArguments
        return self

    def work(self, query: str, files: list[str] | None = None) -> ToolResult:
        if not any(map(str.isalnum, query)):
            raise ToolError("`query` has no words. Give a few key words to search for.")
        files = [name.strip() for name in files or () if name.strip()] or None
        per_document = MAX_RESULTS + 1 if files else _MOST_OF_ONE_DOCUMENT
        found = redact_all(self._find(query, files, per_document), self.context.secrets)
        if not found.sources:
            return ToolResult(note=" ".join([_NONE_YET if found.partial else _NONE, *found.gaps]))
        room = self.context.max_chars - len(" ".join([_MORE, _CUT, *found.gaps]))
        best = found.sources[: min(MAX_RESULTS, max(room // _SHORTEST_EXCERPT, 1))]
        shown: list[Source] = []
        cut = False
        for place, source in enumerate(best):
            is_first = all(earlier.locator != source.locator for earlier in shown)
            titled = replace(source, text=_byline(source) if is_first else "")
            label = len(ToolResult(sources=(titled,)).text) + len("\n\n")
            size = min(room // (len(best) - place) - label, PASSAGE_CHARS)
            body = source.text.removeprefix(f"# {titled.title}\n").lstrip()
            text = excerpt(body, query, size)
            shown.append(replace(titled, text=titled.text + text))
            cut |= text != body
            room -= label + len(text)
        notes = [_MORE if len(found.sources) > len(best) else "", _CUT if cut else "", *found.gaps]
        return ToolResult(sources=tuple(shown), note=" ".join(filter(None, notes)))

    def _find(self, query: str, files: list[str] | None, per_document: int) -> Findings:
        """The best passages, taken in turn from the files handed in and from the rest."""
        k, library, folder = MAX_RESULTS + 1, self.handed_in, self.context.handed_in
        if not (library and folder):
            found = self.searcher.find(query, k, files, per_document)
            return found if files else self._followed(found, query)
        names = list(folder.files())
        own = [given for given in files or () if matching(names, given, folder.root)]
        others = files and [given for given in files if given not in own or "*" in given]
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
        unshadowed = [source for source in rest.sources if source.locator not in names]
        sources = chain.from_iterable(zip_longest(found.sources, unshadowed))
        gaps = (*found.gaps, *rest.gaps)
        return Findings(tuple(filter(None, sources)), gaps, found.partial or rest.partial)

    def _followed(self, found: Findings, query: str) -> Findings:
        """A guided model searches once and then answers, so the second search is made for it."""
        library = self.context.library
        if not (self.context.guided and library and "library" in self.searcher.names):
            return found
        sources = second_hop(found.sources, query, lambda q: library.find(q, CANDIDATES).sources)
        return replace(found, sources=tuple(sources))


def _byline(source: Source) -> str:
    """The line that lets the model say who published a paper, when and where."""
    if source.kind != "paper" and not (source.kind == "file" and source.authors):
        return ""
    authors = ", ".join(source.authors[:_MOST_AUTHORS])
    more = " et al." if source.authors[_MOST_AUTHORS:] else ""
    line = "; ".join(filter(None, [authors + more, str(source.year or ""), source.venue]))
    return f"{excerpt(line, '', _LONGEST_BYLINE)}\n" if line else ""
