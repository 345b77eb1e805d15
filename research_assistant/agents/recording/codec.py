"""Models, replies, tools and results, to and from the JSON that a recording holds."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatResult
from langchain_core.runnables import Runnable

from research_assistant.agents.decisions import Move
from research_assistant.agents.reading.results import Call
from research_assistant.agents.recording.file import Json
from research_assistant.agents.styles.registry import AUTO, find_style
from research_assistant.errors import ReplayError, ToolError
from research_assistant.models.model import Model
from research_assistant.store.codec import decode_source
from research_assistant.tools.base import ResearchTool, ToolContext, ToolResult
from research_assistant.tools.outputs import pack_files, unpack_files

_TRAITS = ("name", "context_tokens", "speaks_openai", "embedded")
_REPLY = ("content", "tool_calls", "invalid_tool_calls", "additional_kwargs", "usage_metadata")
_METADATA = (
    *("finish_reason", "stop_reason", "done_reason", "incomplete_details", "prompt_feedback"),
    "model_name",
)


class _AbsentChat(BaseChatModel):
    """A stand-in for the model in a pipeline whose replies come from a recording."""

    @property
    def _llm_type(self) -> str:
        return "replayed"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, AIMessage]:
        return self

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        raise ReplayError("With `replay`, only recorded questions can be put to the model.")


def encode_model(model: Model) -> Json:
    auto_style = find_style(AUTO, model).name
    # A price depends on the host. The rest of an address may hold a password.
    url = model.url and f"https://{urlsplit(model.url).hostname}/"
    return {
        "auto_style": auto_style,
        "url": url,
        "small": model.guided,
        **{name: getattr(model, name) for name in _TRAITS},
    }


def decode_model(description: Json) -> Model:
    traits = {name: description[name] for name in (*_TRAITS, "auto_style")}
    return Model(
        chat=_AbsentChat(), url=description.get("url"), guided=description["small"], **traits
    )


def encode_reply(reply: AIMessage) -> Json:
    """A reply as JSON, with only the metadata that is read: the rest may hold headers."""
    metadata = {key: value for key, value in reply.response_metadata.items() if key in _METADATA}
    return {"response_metadata": metadata, **{name: getattr(reply, name) for name in _REPLY}}


def decode_reply(fields: Json) -> AIMessage:
    return AIMessage.model_construct(**fields)


def encode_move(move: Move) -> Json:
    calls = [{"tool": call.tool, "args": call.args} for call in move.calls]
    return {"calls": calls, "answer": move.answer, "first_tools": move.first_tools}


def decode_move(fields: Json) -> Move:
    calls = tuple(Call(**call) for call in fields["calls"])
    return Move(calls=calls, answer=fields["answer"], first_tools=tuple(fields["first_tools"]))


class _AbsentTool(ResearchTool):
    """A stand-in for a recorded tool, with its name and arguments."""

    def work(self, /, *args: Any, **kwargs: Any) -> ToolResult:
        raise ToolError("with `replay`, only the calls of recorded questions have results.")


def decode_tools(definitions: Iterable[Json], context: ToolContext) -> list[ResearchTool]:
    return [
        _AbsentTool(
            name=each["name"],
            description=each["description"],
            args_schema=each["parameters"],
            return_direct=each["return_direct"],
            context=context,
        )
        for each in definitions
    ]


def encode_result(result: ToolResult, outputs: Path) -> Json:
    return {
        "sources": [asdict(source) for source in result.sources],
        "note": result.note,
        "failed": result.failed,
        "files": pack_files(result.artifacts, outputs),
    }


def decode_result(fields: Json, outputs: Path) -> ToolResult:
    """A recorded result, whose files are written again into `outputs`."""
    return ToolResult(
        sources=tuple(map(decode_source, fields["sources"])),
        note=fields["note"],
        failed=fields["failed"],
        artifacts=unpack_files(fields["files"], outputs),
    )
