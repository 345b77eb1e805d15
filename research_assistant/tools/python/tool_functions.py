"""The other tools as functions that the model's code can call, in the `code` style."""

from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import Any, Self

from research_assistant.tools.base import ResearchTool, Table, ToolResult, called_from_code

PYTHON = "execute_python_code"


@dataclass(frozen=True)
class Functions:
    """The tools that code may call, and the way in which a call is made."""

    tools: Mapping[str, ResearchTool]
    run: Callable[[str, dict[str, Any]], ToolResult]

    @classmethod
    def direct(cls, tools: Iterable[ResearchTool]) -> Self:
        """Make functions that run their tools directly, for use outside this library's executor."""
        named = {tool.name: tool for tool in tools}

        def run(name: str, args: dict[str, Any]) -> ToolResult:
            called_from_code.set(True)
            message = named[name].run(args, tool_call_id="code")
            return message.artifact or ToolResult(note=message.content, failed=True)

        return cls(named, lambda name, args: copy_context().run(run, name, args))

    @property
    def signatures(self) -> dict[str, list[str]]:
        """The names of each function's arguments, in order."""
        return {name: list(tool.args) for name, tool in self.tools.items() if name != PYTHON}

    def call(self, name: str, args: dict[str, Any]) -> tuple[str, Any]:
        """The kind of a call's result ("error", "table" or "value"), and its content."""
        if name == PYTHON or name not in self.tools:
            return "error", f"There is no function `{name}`."
        result = self.run(name, args)
        if result.failed:
            return "error", result.text.removeprefix("Error: ")
        if isinstance(result.value, Table):
            return "table", tuple(result.value)
        return "value", result.text if result.value is None else result.value


NO_FUNCTIONS = Functions.direct(())

offered: ContextVar[Functions | None] = ContextVar("offered", default=None)
"""The functions that our executor offers to the code of the present call."""
