"""The tool that reads, writes and lists files."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal

from langchain_core.tools import ArgsSchema
from pydantic import Field

from research_assistant.documents import Document, Page
from research_assistant.errors import ToolError
from research_assistant.provenance import note_input
from research_assistant.tools.base import ResearchTool, ToolResult
from research_assistant.tools.paging import PagedArguments, show_part
from research_assistant.tools.paths import VisibleFiles

Action = Literal["read", "write", "list"]


class FilesArguments(PagedArguments):
    action: Action
    filepath: str = ""
    content: str | None = None
    offset: int = Field(0, ge=0)
    query: str = ""
    page: int | None = Field(None, ge=0)


class FilesTool(ResearchTool):
    """The `manage_files` tool. It reads the workspace and the outputs, and writes only outputs."""

    name: str = "manage_files"
    description: str = "Read a file, write a new file, or list the files in the workspace."
    args_schema: ArgsSchema | None = FilesArguments

    def work(
        self,
        action: Action,
        filepath: str = "",
        content: str | None = None,
        offset: int = 0,
        query: str = "",
        page: int | None = None,
    ) -> ToolResult:
        files = VisibleFiles(self.context)
        # Models commonly call the top of the workspace "/".
        name = "" if filepath == "/" else files.normalise(filepath)
        if action == "write":
            return _write(files, name, content)
        limit = self.context.max_chars
        if action == "read":
            return show_part(files.read(name), "file", name, offset, limit, query, page)
        note_input("folder", name)
        listing = Document("", (Page(None, _list_folder(files, name, limit)),))
        return show_part(listing, "tool", name or ".", offset, limit, query)

    def has_effects(self, args: Mapping[str, Any]) -> bool:
        return args.get("action") == "write"


def _write(files: VisibleFiles, name: str, content: str | None) -> ToolResult:
    if not content:
        raise ToolError("Nothing was written: give the file's text in `content`.")
    verb = "Replaced" if files.is_file(name) else "Wrote"
    path = files.write(name, content)
    return ToolResult(note=f"{verb} `{name}` ({len(content)} characters).", artifacts=(path,))


def _list_folder(files: VisibleFiles, folder: str, limit: int) -> str:
    """List every file if they all fit; otherwise sum up each subfolder in one line."""
    if files.is_file(folder):
        return folder
    if not files.is_folder(folder):
        raise files.explain_missing(folder)
    names = files.list_files(folder)
    heading = f"{_format_count(len(names))} in {f'`{folder}`' if folder else 'the workspace'}"
    whole = "\n".join([heading, *names])
    if len(whole) <= limit:
        return whole
    start = len(folder) + 1 if folder else 0
    nested = Counter(name[: name.index("/", start) + 1] for name in names if "/" in name[start:])
    subfolders = [f"{name} ({_format_count(n)}; list it to see them)" for name, n in nested.items()]
    return "\n".join([heading, *subfolders, *(name for name in names if "/" not in name[start:])])


def _format_count(files: int) -> str:
    return "1 file" if files == 1 else f"{files} files"
