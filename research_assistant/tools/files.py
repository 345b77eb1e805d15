"""The tool that reads, writes and lists files, and shows pictures to a model that takes them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, Self

from langchain_core.tools import ArgsSchema
from pydantic import Field, model_validator

from research_assistant.documents import Document, Page
from research_assistant.documents.rendering import is_image, is_pdf, render_picture
from research_assistant.errors import ToolError
from research_assistant.library.identity import Identity
from research_assistant.provenance import note_input
from research_assistant.results import Source
from research_assistant.tools.base import ResearchTool, ToolResult
from research_assistant.tools.paging import PagedArguments, show_part
from research_assistant.tools.paths import VisibleFiles

Action = Literal["read", "write", "list"]
SeeingAction = Literal[Action, "look"]

_LOOKING = (
    " `look` shows you an image file, a plot that you saved, or a `page` of a PDF: use it for a "
    "figure or table that the text lacks."
)


class FilesArguments(PagedArguments):
    action: Action
    filepath: str = ""
    content: str | None = None
    offset: int = Field(0, ge=0)
    query: str = ""
    page: int | None = Field(None, ge=0)


class SeeingArguments(FilesArguments):
    action: SeeingAction  # type: ignore[assignment]


class FilesTool(ResearchTool):
    """The `manage_files` tool. It reads the workspace and the outputs, and writes only outputs."""

    name: str = "manage_files"
    description: str = "Read a file, write a new file, or list the files in the workspace."
    args_schema: ArgsSchema | None = FilesArguments

    @model_validator(mode="after")
    def _offer_looking(self) -> Self:
        if self.context.vision and self.args_schema is FilesArguments:
            self.description += _LOOKING
            self.args_schema = SeeingArguments
        return self

    def work(
        self,
        action: SeeingAction,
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
        if action == "look":
            return self._look(files, name, page or 1)
        if action == "read":
            if is_image(name) and self._find_side():
                return self._look(files, name, page or 1)
            document = files.read(name)
            may_show = self.context.vision and not offset
            if may_show and page and _has_pictures(document, name, page) and self._find_side():
                return self._look(files, name, page, query)
            return show_part(document, "file", name, offset, limit, query, page, self.context.flag)
        note_input("folder", name)
        listing = Document("", (Page(None, _list_folder(files, name, limit)),))
        return show_part(listing, "tool", name or ".", offset, limit, query)

    def has_effects(self, args: Mapping[str, Any]) -> bool:
        return args.get("action") == "write"

    def _find_side(self) -> int:
        """The longest side of a picture for the model; 0 if it takes none."""
        vision = self.context.vision
        return vision.longest_side if vision and vision.takes_images else 0

    def _look(self, files: VisibleFiles, name: str, page: int, query: str = "") -> ToolResult:
        """A picture. A PDF's page comes with its text, against which claims can be checked."""
        if not (side := self._find_side()):
            raise ToolError(
                f"This model takes no pictures, so you have not seen `{name}`. Read its text if it "
                "has any, and tell the user what you could not see."
            )
        picture = render_picture(data := files.load(name), name, page, side)
        source, part = Source(kind="file", locator=name, text="", picture=True), ToolResult()
        if is_pdf(data, name):
            document = files.read(name)
            part = show_part(
                document, "file", name, 0, self.context.max_chars, query, page, self.context.flag
            )
            source = self.context.flag(replace(source, page=page, **vars(Identity.of(document))))
        elif picture.pages > 1:
            part = ToolResult(note=f"This is page {page} of {picture.pages}.")
            source = replace(source, page=page)
        return replace(part, sources=(*part.sources, source), picture=picture)


def _has_pictures(document: Document, name: str, number: int) -> bool:
    """Whether it is a PDF's page with more than its text shows, or with text that OCR read."""
    pages = (page for page in document.pages if page.number == number)
    has_more = any(page.pictures or page.ocr or not page.text.strip() for page in pages)
    return has_more and name.lower().endswith(".pdf")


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
