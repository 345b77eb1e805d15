"""The MCP server: the five tools and `ask`, for an editor's agent, over stdio."""

import asyncio
import base64
import itertools
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from langchain_core.utils.function_calling import convert_to_openai_function
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from research_assistant import waiting
from research_assistant.assistant import ResearchAssistant
from research_assistant.display.answer import NotShown, is_picture, read_picture
from research_assistant.errors import ResearchAssistantError
from research_assistant.settings import Settings
from research_assistant.testing import ScriptedChatModel
from research_assistant.tools.base import ResearchTool

_ASK = types.Tool(
    name="ask",
    description="Have the research assistant answer a question from the user's documents and data. "
    "The answer comes with its references, and says which claims are flagged and which "
    "could not be checked. Neither kind is supported.",
    input_schema={
        "type": "object",
        "properties": {"question": {"type": "string"}, "style": {"type": "string"}},
        "required": ["question"],
    },
)
_MOST_PICTURES = 4
_PROGRESS_SECONDS = 2.0


class _Service:
    """The handlers of MCP requests. The tools need no model, so one is loaded only for `ask`."""

    def __init__(self, options: Mapping[str, Any], stack: ExitStack) -> None:
        self._options, self._stack, self._asking = options, stack, threading.Lock()
        self._keeps_turns = Settings.load(**options).thread is not None
        stubs = {"model": ScriptedChatModel(), "judge": "self", "mcp": {"mcpServers": {}}}
        for_model = ("base_url", "api_key", "model_options", "style", "prompt", "record", "replay")
        own: dict[str, Any] = {k: v for k, v in options.items() if k not in for_model} | stubs
        assistant = stack.enter_context(ResearchAssistant(**own))
        self._tools, self.instructions = assistant.tools, assistant.executor.brief().text

    async def list_tools(self, context: Any, params: Any) -> types.ListToolsResult:
        functions = map(convert_to_openai_function, self._tools.values())
        tools = [
            types.Tool(name=f["name"], description=f["description"], input_schema=f["parameters"])
            for f in functions
        ]
        return types.ListToolsResult(tools=[*tools, _ASK])

    async def call_tool(self, context: Any, params: Any) -> types.CallToolResult:
        """Run a tool, and report progress meanwhile: clients give up after a minute of silence."""
        work = partial(self._call, params.name, params.arguments or {})
        running, beats = asyncio.create_task(waiting.run_in_thread(work)), itertools.count()
        try:
            while not running.done():
                await context.session.report_progress(next(beats))
                await asyncio.wait([running], timeout=_PROGRESS_SECONDS)
            return running.result()
        finally:
            running.cancel()

    def _call(self, name: str, args: dict[str, Any]) -> types.CallToolResult:
        if name == _ASK.name:
            return self._ask(args)
        if not isinstance(tool := self._tools.get(name), ResearchTool):
            known = ", ".join([*self._tools, _ASK.name])
            return _reply(f"There is no tool `{name}`. Use one of: {known}.", True)
        message = tool.run(args, tool_call_id=name)
        result = message.artifact
        return _reply(message.content, not result or result.failed, result and result.artifacts)

    @cached_property
    def _assistant(self) -> ResearchAssistant:
        return self._stack.enter_context(ResearchAssistant(**self._options))

    def _ask(self, args: Mapping[str, Any]) -> types.CallToolResult:
        with self._asking:
            try:
                if not self._keeps_turns:
                    self._assistant.reset()
                answer = self._assistant.ask(args.get("question", ""), args.get("style"))
            except ResearchAssistantError as error:
                return _reply(str(error), True)
        return _reply(answer.to_markdown(), answer.status != "answered", answer.artifacts)


def _reply(text: str, failed: bool, files: Sequence[Path] | None = None) -> types.CallToolResult:
    text += "".join(f"\nWritten: {file}" for file in files or ())
    said = types.TextContent(type="text", text=text.encode(errors="replace").decode())
    return types.CallToolResult(content=[said, *_read_pictures(files or ())], is_error=failed)


def _read_pictures(files: Sequence[Path]) -> Iterator[types.ImageContent]:
    for file in list(filter(is_picture, files))[:_MOST_PICTURES]:
        with suppress(NotShown):
            kind, data = read_picture(file)
            yield types.ImageContent(
                type="image", mime_type=kind, data=base64.b64encode(data).decode()
            )


def serve(options: Mapping[str, Any]) -> None:
    """Serve until the client closes standard input."""
    with ExitStack() as stack:
        service = _Service(options, stack)
        server: Server[Any] = Server(
            "research-assistant",
            version=version("research-assistant"),
            instructions=service.instructions,
            on_list_tools=service.list_tools,
            on_call_tool=service.call_tool,
        )

        async def run() -> None:
            async with stdio_server() as (read, write):
                await server.run(read, write, server.create_initialization_options())

        asyncio.run(run())
