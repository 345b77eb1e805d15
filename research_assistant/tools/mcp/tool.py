"""An MCP server's tools, with unique names and the same limits as the built-in tools."""

import base64
import mimetypes
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import SkipValidation

from research_assistant.errors import ToolError
from research_assistant.models.schemas import inline_refs
from research_assistant.redaction import redact
from research_assistant.tools.base import ResearchTool, ToolContext, ToolResult
from research_assistant.tools.extra import build_result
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
                suffix = mimetypes.guess_extension(block.mime_type or "") or ".bin"
                content = base64.b64decode(data)
                files.append(save_numbered(self.context.outputs, self.name, suffix, content))
            else:
                texts.append(block.text if hasattr(block, "text") else str(block.uri))
        text, value = redact("\n".join(texts), self.context.secrets), reply.structured_content
        if reply.is_error:
            said = text[: self.context.max_chars] + "…" * (len(text) > self.context.max_chars)
            raise ToolError(f"The MCP server `{self.connection.config.name}` said: {said}")
        if isinstance(value, dict) and list(value) == ["result"]:  # How the SDK boxes a bare value.
            value = value["result"]
        result = build_result(self, args, text if value is None else value, text or None)
        if not files:
            return result
        saved = f"Saved: {', '.join(file.name for file in files)}"
        note = f"{result.note}\n{saved}".strip() if result.sources else saved
        return replace(result, note=note, artifacts=(*result.artifacts, *files))


def make_mcp_tools(
    connections: Sequence[Connection], taken: Collection[str], context: ToolContext
) -> list[McpTool]:
    """Wrap the servers' tools. One whose name clashes with another's is called `server_tool`."""
    offered = [(connection, tool) for connection in connections for tool in connection.tools]
    uses = Counter([*taken, *(_clean_name(tool.name) for _, tool in offered)])
    tools = []
    for connection, tool in offered:
        if uses[name := _clean_name(tool.name)] > 1:
            name = longer = _clean_name(f"{connection.config.name}_{tool.name}")
            while uses[name]:
                uses[longer] += 1
                name = f"{longer[: _LONGEST_NAME - 4]}_{uses[longer]}"
            uses[name] += 1
        # The server checks the arguments, so a flaw in one schema need not stop the assistant.
        schema = inline_refs(tool.input_schema, lenient=True)
        tools.append(
            McpTool(
                name=name,
                description=tool.description or tool.title or tool.name,
                args_schema={"type": "object", "properties": {}} | schema,
                connection=connection,
                own_name=tool.name,
                read_only=bool(tool.annotations and tool.annotations.read_only_hint),
                context=context,
            )
        )
    return tools


def _clean_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_LONGEST_NAME]
