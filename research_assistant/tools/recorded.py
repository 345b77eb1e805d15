"""A tool and its results, as a recording holds them."""

import base64
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from research_assistant.errors import ReplayError, ToolError
from research_assistant.store.codec import decode_source
from research_assistant.agents.recording.file import Json
from research_assistant.tools.base import ResearchTool, ToolContext, ToolResult
from research_assistant.tools.outputs import read_output, write_output


class RecordedTool(ResearchTool):
    """Has a recorded tool's name and arguments, and does nothing itself."""

    @classmethod
    def like(cls, definition: Json, context: ToolContext) -> Self:
        return cls(
            name=definition["name"],
            description=definition["description"],
            args_schema=definition["parameters"],
            return_direct=definition["return_direct"],
            context=context,
        )

    def work(self, /, *args: Any, **kwargs: Any) -> ToolResult:
        raise ToolError("with `replay`, only the calls of recorded questions have results.")


def pack_files(paths: tuple[Path, ...], outputs: Path) -> dict[str, str]:
    """The files that a tool wrote, by their names in the conversation's folder."""
    packed = {}
    for name in (path.relative_to(outputs) for path in paths):
        with suppress(OSError):  # The code that wrote it may have removed it since.
            data = read_output(outputs, name, sys.maxsize)
            packed[name.as_posix()] = base64.b64encode(data).decode()
    return packed


def unpack_files(packed: dict[str, str], outputs: Path) -> tuple[Path, ...]:
    for name, data in packed.items():
        if Path(name).anchor or ".." in Path(name).parts:
            raise ReplayError(f"The file `{name}` would land outside the outputs. Record it anew.")
        write_output(outputs, Path(name), base64.b64decode(data))
    return tuple(outputs / name for name in packed)


def encode_result(result: ToolResult, outputs: Path) -> Json:
    return {
        "sources": [asdict(source) for source in result.sources],
        "note": result.note,
        "failed": result.failed,
        "files": pack_files(result.artifacts, outputs),
    }


def decode_result(fields: Json, outputs: Path) -> ToolResult:
    """Its files are written again, into `outputs`."""
    return ToolResult(
        sources=tuple(map(decode_source, fields["sources"])),
        note=fields["note"],
        failed=fields["failed"],
        artifacts=unpack_files(fields["files"], outputs),
    )
