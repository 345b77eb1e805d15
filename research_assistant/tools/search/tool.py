"""The tool that searches."""

from dataclasses import replace

from pydantic import BaseModel

from research_assistant.errors import ToolError
from research_assistant.tools.base import ResearchTool, ToolResult
from research_assistant.tools.search.passages import excerpt
from research_assistant.tools.search.searcher import Searcher

MAX_RESULTS = 5
_SHORTEST_EXCERPT = 500
_LONGEST_EXCERPT = 1200
_LONGEST_TITLE = 120
_MORE = "More documents match: add words to narrow the search."
_CUT = "For the text beyond a …, read the file."
_NONE = "No document matches. Try other words, or the documents' language."


class SearchArguments(BaseModel):
    query: str


class SearchTool(ResearchTool):
    """Shows the best passages of the few best documents."""

    name: str = "search_academic"
    description: str = "Search the papers and notes by key words."
    args_schema: type[BaseModel] = SearchArguments
    searcher: Searcher

    def work(self, query: str) -> ToolResult:
        if not any(map(str.isalnum, query)):
            raise ToolError("`query` has no words. Give a few key words to search for.")
        found = self.searcher.find(query, MAX_RESULTS + 1)
        if not found.sources:
            return ToolResult(note=" ".join([_NONE, *found.gaps]))
        room = self.context.max_chars - len(" ".join([_MORE, _CUT, *found.gaps]))
        best = found.sources[: min(MAX_RESULTS, max(room // _SHORTEST_EXCERPT, 1))]
        shown, cut = [], False
        for place, source in enumerate(best):
            titled = replace(source, title=excerpt(source.title, "", _LONGEST_TITLE), text="")
            label = len(ToolResult(sources=(titled,)).text) + len("\n\n")
            size = min(room // (len(best) - place) - label, _LONGEST_EXCERPT)
            text = excerpt(source.text, query, size)
            shown.append(replace(titled, text=text))
            cut |= text != source.text
            room -= label + len(text)
        notes = [_MORE if len(found.sources) > len(best) else "", _CUT if cut else "", *found.gaps]
        return ToolResult(sources=tuple(shown), note=" ".join(filter(None, notes)))
