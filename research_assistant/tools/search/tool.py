"""The tool that searches."""

from dataclasses import replace
from typing import Self

from pydantic import BaseModel, model_validator

from research_assistant.errors import ToolError
from research_assistant.redaction import redact_all
from research_assistant.results import Source
from research_assistant.tools.base import ResearchTool, ToolResult
from research_assistant.tools.search.passages import excerpt
from research_assistant.tools.search.searcher import Searcher

MAX_RESULTS = 5
_SHORTEST_EXCERPT = 500
_LONGEST_EXCERPT = 1200
_LONGEST_TITLE = 120
_MOST_AUTHORS = 3
_MORE = "More documents match: add words to narrow the search."
_CUT = "For the text beyond a …, read the file or page."
_NONE = "No document matches. Try other words, or the documents' language."
_NONE_YET = "The search was incomplete, so there may be matches that it missed."


class SearchArguments(BaseModel):
    query: str


class SearchTool(ResearchTool):
    """The `search_academic` tool, which shows the best passages of the few best documents."""

    name: str = "search_academic"
    description: str = ""
    args_schema: type[BaseModel] = SearchArguments
    searcher: Searcher

    @model_validator(mode="after")
    def _describe(self) -> Self:
        self.description = f"Search {', '.join(self.searcher.about)} by key words."
        return self

    def work(self, query: str) -> ToolResult:
        if not any(map(str.isalnum, query)):
            raise ToolError("`query` has no words. Give a few key words to search for.")
        found = redact_all(self.searcher.find(query, MAX_RESULTS + 1), self.context.secrets)
        if not found.sources:
            return ToolResult(note=" ".join([_NONE_YET if found.partial else _NONE, *found.gaps]))
        room = self.context.max_chars - len(" ".join([_MORE, _CUT, *found.gaps]))
        best = found.sources[: min(MAX_RESULTS, max(room // _SHORTEST_EXCERPT, 1))]
        shown, cut = [], False
        for place, source in enumerate(best):
            titled = replace(source, title=excerpt(source.title, "", _LONGEST_TITLE))
            titled = replace(titled, text=_byline(source))
            label = len(ToolResult(sources=(titled,)).text) + len("\n\n")
            size = min(room // (len(best) - place) - label, _LONGEST_EXCERPT)
            body = source.text.removeprefix(f"# {titled.title}\n").lstrip()
            text = excerpt(body, query, size)
            shown.append(replace(titled, text=titled.text + text))
            cut |= text != body
            room -= label + len(text)
        notes = [_MORE if len(found.sources) > len(best) else "", _CUT if cut else "", *found.gaps]
        return ToolResult(sources=tuple(shown), note=" ".join(filter(None, notes)))


def _byline(source: Source) -> str:
    """The line that lets the model say who published a paper, when and where."""
    if source.kind != "paper":
        return ""
    authors = ", ".join(source.authors[:_MOST_AUTHORS])
    more = " et al." if source.authors[_MOST_AUTHORS:] else ""
    line = "; ".join(filter(None, [authors + more, str(source.year or ""), source.venue]))
    return f"{excerpt(line, '', _LONGEST_TITLE)}\n" if line else ""
