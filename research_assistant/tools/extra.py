"""The user's own tools, given the same limits and error handling as the built-in ones."""

import asyncio
import json
import re
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, tool
from langchain_core.utils.function_calling import convert_to_openai_function
from pydantic import ValidationError

from research_assistant import waiting
from research_assistant.deadline import Deadline
from research_assistant.errors import SettingsError, ToolError
from research_assistant.redaction import redact
from research_assistant.results import Source
from research_assistant.tools.base import (
    ResearchTool,
    ToolContext,
    ToolResult,
    called_from_code,
    describe_invalid,
)
from research_assistant.tools.outputs import save_numbered
from research_assistant.tools.python.inside.host import to_plain

# The wrapper's run is the one that callbacks see; the inner one would show each call twice.
_UNTRACED = RunnableConfig(callbacks=[])
_READERS = ("manage_files", "execute_python_code")


def as_tool(entry: Any) -> BaseTool:
    """A LangChain tool as it is, or one made from a function with a docstring."""
    try:
        made = entry if isinstance(entry, BaseTool) else callable(entry) and tool(entry)
    except (ValueError, TypeError, AttributeError):
        made = None
    if not isinstance(made, BaseTool):
        raise SettingsError(
            f"{entry!r} in `tools` is not a tool. Pass a LangChain tool, or a function that has "
            "type hints and a docstring."
        )
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", made.name):
        raise SettingsError(
            f"Servers refuse the tool name `{made.name}`. Use letters, digits, _ and - only."
        )
    return made


class ExtraTool(ResearchTool):
    """A wrapper that gives a user's tool a time limit, a size limit, and failures as text."""

    inner: BaseTool

    @classmethod
    def wrap(cls, inner: BaseTool, context: ToolContext) -> Self:
        return cls(
            name=inner.name,
            description=inner.description,
            args_schema=convert_to_openai_function(inner)["parameters"],
            return_direct=inner.return_direct,
            inner=inner,
            context=context,
        )

    def has_effects(self, args: Mapping[str, Any]) -> bool:
        return not (self.inner.metadata or {}).get("read_only")

    def work(self, /, *text: Any, **args: Any) -> ToolResult:
        deadline = Deadline.current()
        running = self._start(text[0] if text else args, deadline)
        try:
            value = waiting.finish(running, deadline)
        except waiting.Expired:
            running.cancel()
            raise ToolError(f"`{self.name}` did not finish in time.") from None
        except ValidationError as error:
            raise ToolError(f"wrong arguments. {describe_invalid(error)}.") from None
        return build_result(self, args, value)

    def _start(self, args: Any, deadline: Deadline) -> Future[Any]:
        if not self._is_async():
            return waiting.start(lambda: self.inner.invoke(args, _UNTRACED), deadline)
        call = self.inner.ainvoke(args, _UNTRACED)
        return asyncio.run_coroutine_threadsafe(call, waiting.choose_loop())

    def _is_async(self) -> bool:
        if hasattr(self.inner, "coroutine"):
            return self.inner.coroutine is not None and getattr(self.inner, "func", None) is None
        # A subclass must define `_run`, so one that has its own `_arun` may only have a dummy.
        return type(self.inner)._arun is not BaseTool._arun


def build_result(
    tool: ResearchTool, args: Mapping[str, Any], value: Any, text: str | None = None
) -> ToolResult:
    """Turn a user's or MCP tool's reply into a result: a value for code, text for the model."""
    context = tool.context
    shown = text = redact(_to_text(value) if text is None else text, context.secrets)
    result = ToolResult(value=_to_data(value) if called_from_code.get() else None)
    if not text.strip():
        return replace(result, note="The tool finished and returned nothing.")
    if len(text) > context.max_chars:
        whole = save_numbered(context.outputs, tool.name, ".txt", text.encode(errors="replace"))
        shown = text[: max(context.max_chars - 200, context.max_chars // 2)]
        reader = next((name for name in _READERS if name not in context.without), "")
        how = f": read `{whole.name}` with {reader}, from offset {len(shown)}"
        note = f"{len(text) - len(shown):,} more characters{how if reader else ' are not shown'}."
        result = replace(result, note=note, artifacts=(whole,))
    source = Source(kind="tool", locator=f"{tool.name}({_to_text(args)})", text=shown)
    return replace(result, sources=(source,))


def _to_data(value: Any) -> Any:
    """What a tool returned, as plain values that any kernel can take."""
    try:
        return json.loads(json.dumps(value, default=to_plain))
    except (TypeError, ValueError):
        return str(value)


def _to_text(value: Any) -> str:
    if isinstance(value, dict | list):
        try:
            return json.dumps(value, ensure_ascii=False, default=to_plain)
        except (TypeError, ValueError):
            pass
    return "" if value is None else str(value)
