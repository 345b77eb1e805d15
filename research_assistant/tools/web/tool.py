"""The tool that reads a web page, online or saved."""

import mimetypes
import re
from functools import partial
from pathlib import PurePosixPath
from urllib.parse import urlsplit
from urllib.request import url2pathname

from langchain_core.tools import ArgsSchema
from pydantic import Field, PrivateAttr

from research_assistant.documents import Document, can_read
from research_assistant.provenance import note_input
from research_assistant.results import SourceKind
from research_assistant.tools.base import ResearchTool, ToolResult
from research_assistant.tools.paging import PagedArguments, show_part
from research_assistant.tools.paths import VisibleFiles, read_redacted
from research_assistant.tools.web.download import Download, download
from research_assistant.tools.web.guard import HostGuard, Resolver, resolve

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
# Only a host followed by a path, or starting with www, can be told from a file name.
_BARE_URL = re.compile(r"www\.[\w-]+\.|([\w-]+\.)+[a-z]{2,}/", re.IGNORECASE)
_HTML_OPENING = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body)", re.IGNORECASE)
_VAGUE_TYPES = ("", "text/plain", "application/octet-stream")


class PageArguments(PagedArguments):
    url_or_filepath: str = Field(min_length=1)
    offset: int = Field(0, ge=0)
    query: str = ""
    page: int | None = Field(None, ge=0)


class PageTool(ResearchTool):
    """The `fetch_web_page` tool, which gives the main text of a URL or of a saved page."""

    name: str = "fetch_web_page"
    description: str = "Get the main text of a web page, from its URL or a saved HTML file."
    args_schema: ArgsSchema | None = PageArguments
    resolver: Resolver = resolve
    _latest: tuple[str, Download] | None = PrivateAttr(None)

    def work(
        self, url_or_filepath: str, offset: int = 0, query: str = "", page: int | None = None
    ) -> ToolResult:
        target = url_or_filepath.strip()
        files = VisibleFiles(self.context)
        if target.lower().startswith("file://"):
            target = url2pathname(target[len("file://") :])
        elif _BARE_URL.match(target) and not _is_local(target, files):
            target = f"https://{target}"
        kind: SourceKind = "page" if _URL.match(target) else "file"
        if kind == "page":
            locator, document = self._fetch(target, again=bool(offset or query or page))
        else:
            locator = files.normalise(target)
            document = files.read(locator)
        if not any(each.text.strip() for each in document.pages):
            return ToolResult.failure(
                f"`{locator}` has no text. It may be all images, or need JavaScript. "
                "Try another source."
            )
        return show_part(
            document, kind, locator, offset, self.context.max_chars, query, page, self.context.flag
        )

    def _fetch(self, url: str, *, again: bool) -> tuple[str, Document]:
        """The page at a URL. Reading on from an offset uses the copy that the offset refers to."""
        note_input("web")
        latest = self._latest
        if not (again and latest and url in (latest[0], latest[1].url)):
            offline, hosts = self.context.offline, self.context.allow_hosts
            guard = HostGuard(offline=offline, allow_hosts=hosts, resolver=self.resolver)
            latest = self._latest = (url, download(url, guard))
        page = latest[1]
        origin = {"suffix": _choose_suffix(page), "charset": page.charset, "url": page.url}
        read = partial(self.context.documents.read_bytes, page.data, page.url, **origin)
        return page.url, read_redacted(read, self.context.secrets)


def _is_local(target: str, files: VisibleFiles) -> bool:
    first = target.partition("/")[0]
    return files.is_file(first) or files.is_folder(first)


def _choose_suffix(page: Download) -> str:
    """Choose the format: from the media type, else the URL's ending, else the first bytes."""
    path = PurePosixPath(urlsplit(page.url).path)
    if "html" in page.media_type:
        return ".html"
    # Windows servers label CSV as Excel, so a table's own ending is believed first.
    if page.media_type not in _VAGUE_TYPES and not path.suffix.endswith("sv"):
        return mimetypes.guess_extension(page.media_type) or ".txt"
    if can_read(path.name):
        return path.suffix
    return ".html" if _HTML_OPENING.match(page.data) else ".txt"
