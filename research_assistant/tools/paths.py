"""Finding and reading the files that a model names: in the workspace, then in the outputs."""

import difflib
import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from research_assistant import waiting
from research_assistant.documents import MAX_BYTES, Document
from research_assistant.documents.reader import load
from research_assistant.errors import ToolError
from research_assistant.library.cache import redact_document
from research_assistant.library.identity import Identity
from research_assistant.library.items import read_record
from research_assistant.provenance import note_input
from research_assistant.redaction import redact
from research_assistant.results import split_item_name
from research_assistant.tools.base import ToolContext
from research_assistant.tools.outputs import list_outputs, read_output, write_output

_NAMES_COMPARED = 20_000
_NAMES_SUGGESTED = 3


def read_redacted(read: Callable[[], Document], secrets: Sequence[str]) -> Document:
    """Read a document and redact the secrets in it; `ToolError` if time runs out first."""
    try:
        document = read()
    except waiting.Expired:
        raise ToolError("The document is long and is still being read. Call again.") from None
    return redact_document(document, secrets)


@dataclass(frozen=True)
class VisibleFiles:
    """The files that one conversation's tools can name."""

    context: ToolContext

    def normalise(self, filepath: str) -> str:
        """The name as a clean relative path, "" for the top; `ToolError` if it leads outside."""
        if "\0" in filepath:
            raise ToolError("A file name cannot hold a null character.")
        path = Path(os.path.normpath(filepath.strip()))
        workspace = self.context.workspace
        # The outputs come first because they may lie inside the workspace's folder.
        for root in [self.context.outputs, *([workspace.root] if workspace else [])]:
            if path.is_relative_to(root):
                path = path.relative_to(root)
                break
        if path.anchor or ".." in path.parts:
            raise ToolError(
                f"`{filepath}` is outside the workspace. Use a relative path inside it."
            )
        return path.as_posix() if path.parts else ""

    def list_files(self, folder: str = "") -> list[str]:
        """The sorted names of all the files under a folder."""
        prefix = f"{folder}/" if folder else ""
        names = {name for name in list_outputs(self.context.outputs) if name.startswith(prefix)}
        return sorted(names.union(self.context.user_files.files(folder)))

    def is_folder(self, name: str) -> bool:
        path = self._find_in_workspace(name) or self._find_in_outputs(name)
        return not name or (path is not None and path.is_dir())

    def is_file(self, name: str) -> bool:
        path = self._find_in_workspace(name) or self._find_in_outputs(name)
        return path is not None and path.is_file()

    def read(self, name: str) -> Document:
        file, label = split_item_name(name)
        if label and not self.is_file(name) and self._find_in_workspace(file):
            export = self._locate_file(file)
            return read_redacted(lambda: read_record(export, name), self.context.secrets)
        context, path = self.context, self._locate_file(name)
        if self._find_in_workspace(name):
            document, library = self._read_path(path), context.library
            if context.inputs and path.is_relative_to(context.inputs):
                library = None
            identity = library.identify(name, document) if library else Identity.of(document)
            return replace(document, **vars(identity))
        if not path.is_relative_to(context.outputs.resolve()):
            return self._read_path(path)
        data = self.load(name)
        return read_redacted(lambda: context.documents.read_bytes(data, name), context.secrets)

    def load(self, name: str) -> bytes:
        """A file's bytes."""
        path, outputs = self._locate_file(name), self.context.outputs.resolve()
        if not path.is_relative_to(outputs):
            return load(path)
        try:
            return read_output(outputs, path.relative_to(outputs), MAX_BYTES + 1)
        except OSError as error:
            raise ToolError(f"Cannot read `{name}`: {error.strerror}.") from error

    def write(self, name: str, text: str) -> Path:
        """Save a file among the outputs."""
        path = Path(name)
        if self.is_folder(name):
            raise ToolError("Give `filepath` the name of a file to write, such as `summary.md`.")
        if _is_dotted(path):
            raise ToolError(f"`{name}` would be hidden. Choose a name with no leading dot.")
        if self._find_in_workspace(name):
            raise ToolError(
                f"`{name}` is a workspace file, and those are read-only. "
                f"Write to another name, such as `{self._suggest_name(path)}`."
            )
        data = redact(text, self.context.secrets).encode(errors="replace")
        try:
            write_output(self.context.outputs, path, data)
        except OSError as error:
            raise ToolError(
                f"Cannot write `{name}`: {error.strerror}. Try another name."
            ) from error
        return self.context.outputs / path

    def explain_missing(self, name: str) -> ToolError:
        """Make the error for a missing file. A hidden one gets the same, so it stays hidden."""
        return ToolError(f"There is no `{name}`. {self._suggest(name)}")

    def _locate_file(self, name: str) -> Path:
        note_input("file", name)
        if self.is_folder(name):
            raise ToolError(f"`{name or '.'}` is a folder. Name a file. {self._suggest(name)}")
        if not (path := self._find_in_workspace(name) or self._find_in_outputs(name)):
            raise self.explain_missing(name)
        return path

    def _read_path(self, path: Path) -> Document:
        return read_redacted(lambda: self.context.documents.read(path), self.context.secrets)

    def _find_in_workspace(self, name: str | Path) -> Path | None:
        return self.context.user_files.locate(name)

    def _find_in_outputs(self, name: str) -> Path | None:
        try:
            outputs = self.context.outputs.resolve()
            real = (outputs / name).resolve(strict=True)
        except (OSError, RuntimeError):
            return None
        if not real.is_relative_to(outputs):
            return self._find_in_workspace(real)
        return None if _is_dotted(real.relative_to(outputs)) else real

    def _suggest_name(self, path: Path) -> str:
        names = (path.with_stem(f"{path.stem}_{n}").as_posix() for n in itertools.count(2))
        return next(name for name in names if not (self.is_file(name) or self.is_folder(name)))

    def _suggest(self, name: str) -> str:
        wanted = PurePath(name.casefold()[-200:])

        def likeness(other: str) -> float:
            path = PurePath(other.casefold())
            pairs = [(wanted.stem, path.stem), (str(wanted), str(path))]
            alike = sum(difflib.SequenceMatcher(None, *pair).ratio() for pair in pairs)
            return alike + 2 * path.is_relative_to(wanted)

        names = sorted(self.list_files()[:_NAMES_COMPARED], key=likeness, reverse=True)
        nearest = ", ".join(f"`{each}`" for each in names[:_NAMES_SUGGESTED])
        return f"Nearest files: {nearest}." if names else "There are no files yet."


def _is_dotted(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)
