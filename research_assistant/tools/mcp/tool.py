"""An MCP server's tools, under names that clash with no other, held to the rules of the five."""

import base64
import mimetypes
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import SkipValidation

from research_assistant.errors import ToolError
from research_assistant.models.schemas import inlined
from research_assistant.redaction import redact
from research_assistant.tools.base import ResearchTool, ToolContext, ToolResult
from research_assistant.tools.extra import result_of
from research_assistant.tools.mcp.connection import Connection
from research_assistant.tools.outputs import save_numbered

_LONGEST_NAME = 64


class McpTool(ResearchTool):
    """One tool of a server."""

    connection: SkipValidation[Connection]
    own_name: str
    """What its server calls it."""
    read_only: bool

    def has_effects(self, args: Mapping[str, Any]) -> bool:
        return not self.read_only

    def work(self, /, **args: Any) -> ToolResult:
        reply = self.connection.call(self.own_name, args)
        texts, files = [], []
        for block in reply.content:
            block = getattr(block, "resource", block)
            if data := getattr(block, "data", None) or getattr(block, "blob", None):
                files.append(self._save(data, block.mime_type))
            else:
                texts.append(block.text if hasattr(block, "text") else str(block.uri))
        text, value = redact("\n".join(texts), self.context.secrets), reply.structured_content
        if reply.is_error:
            said = text[: self.context.max_chars] + "…" * (len(text) > self.context.max_chars)
            raise ToolError(f"The MCP server `{self.connection.config.name}` said: {said}")
        if isinstance(value, dict) and list(value) == ["result"]:  # How the SDK boxes a bare value.
            value = value["result"]
        result = result_of(self, args, text if value is None else value, text or None)
        if not files:
            return result
        saved = f"Saved: {', '.join(file.name for file in files)}"
        note = f"{result.note}\n{saved}".strip() if result.sources else saved
        return replace(result, note=note, artifacts=(*result.artifacts, *files))

    def _save(self, data: str, kind: str | None) -> Path:
        suffix = mimetypes.guess_extension(kind or "") or ".bin"
        return save_numbered(self.context.outputs, self.name, suffix, base64.b64decode(data))


def mcp_tools(
    connections: Sequence[Connection], taken: Collection[str], context: ToolContext
) -> list[McpTool]:
    """A tool keeps its name unless another has it too. Then it is `server_tool`."""
    offered = [(connection, tool) for connection in connections for tool in connection.tools]
    uses = Counter([*taken, *(_usable(tool.name) for _, tool in offered)])
    tools = []
    for connection, tool in offered:
        if uses[name := _usable(tool.name)] > 1:
            name = longer = _usable(f"{connection.config.name}_{tool.name}")
            while uses[name]:
                uses[longer] += 1
                name = f"{longer[: _LONGEST_NAME - 4]}_{uses[longer]}"
            uses[name] += 1
        tools.append(
            McpTool(
                name=name,
                description=tool.description or tool.title or tool.name,
                args_schema={"type": "object", "properties": {}} | inlined(tool.input_schema),
                connection=connection,
                own_name=tool.name,
                read_only=bool(tool.annotations and tool.annotations.read_only_hint),
                context=context,
            )
        )
    return tools


def _usable(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_LONGEST_NAME]
