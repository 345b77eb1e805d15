"""Reading what an outside agent returned as an `Answer`."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import is_dataclass, replace
from numbers import Number
from typing import Any

from langchain_core.agents import AgentFinish
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from pydantic import BaseModel
from pydantic_core import to_json

from research_assistant.agents.output import InvalidValue, OutputType
from research_assistant.agents.reading.thinking import strip_thinking
from research_assistant.agents.turn import Stopped
from research_assistant.errors import SettingsError
from research_assistant.results import Answer

ANSWER_KEYS = (
    *("structured_response", "answer", "final_answer", "output", "result", "response"),
    *("generation", "reply", "text", "content"),
)
_AT_LIMIT = (
    "Agent stopped due to ",
    "Sorry, need more steps to process this request.",
    "Model call limits exceeded",
)
"""How the texts start that LangChain and LangGraph put in place of an answer."""
_CUT_OFF = {"length", "max_tokens"}


def read_reply(
    reply: Any, question: str, output: OutputType | None, given: Any, keys: Sequence[str]
) -> Answer:
    """The reply as an answer. `given` is the agent's input, and `keys` those of its output."""
    answer = Answer(question=question, text="", status="answered")
    try:
        found = _find_answer(reply, output, given, keys)
        answer = found if isinstance(found, Answer) else replace(answer, text=found)
        answer = replace(answer, question=question, text=_write_text(answer.text))
        if answer.status != "answered":
            return answer
        if answer.text.startswith(_AT_LIMIT):
            raise Stopped("step_limit", answer.text)
        if not answer.text.strip():
            raise Stopped("error", "The agent gave an empty answer.")
        return replace(answer, value=output.read(answer.text)) if output else answer
    except Stopped as stop:
        return replace(answer, status=stop.status, error=stop.error, text=stop.text)
    except InvalidValue as problem:
        error = f"The answer is not of the type that `output` asks for: {problem}."
        return replace(answer, status="invalid", value=None, error=error)


def _find_answer(reply: Any, output: OutputType | None, given: Any, keys: Sequence[str]) -> Any:
    if isinstance(reply, AgentFinish):
        reply = reply.return_values
    if isinstance(reply, list | tuple) and reply and isinstance(reply[-1], BaseMessage):
        reply = reply[-1]
    if isinstance(reply, BaseMessage):
        return _read_message(reply)
    if not isinstance(reply, Mapping):
        return reply
    if "__interrupt__" in reply:
        raise Stopped("error", "The graph stopped to wait for a person. Take its interrupt out.")
    if isinstance(reply.get("answer"), Answer):
        return reply["answer"]
    own = {
        k: v for k, v in reply.items() if k != "intermediate_steps" and not _is_echo(k, v, given)
    }
    is_state = bool(keys) or len(own) < len(reply) or "messages" in own
    if output and not is_state and output.accepts(_write_text(reply)):
        return reply
    named = [key for key in (*(keys if len(keys) == 1 else ()), *ANSWER_KEYS) if key in own]
    if filled := [key for key in named if _write_text(own[key])]:
        return _find_answer(own[filled[0]], output, None, ())
    if messages := own.get("messages"):
        with suppress(ValueError, NotImplementedError):
            return _read_message(convert_to_messages(messages[-1:])[0])
        return messages[-1]
    if named or not own:
        return ""
    if output and not is_state:
        return reply
    if len(own) == 1:
        return _find_answer(next(iter(own.values())), output, None, ())
    raise SettingsError(
        f"It gave {', '.join(f'`{key}`' for key in own)}, and which is the answer is not clear. "
        "Call that one `answer`, or give a function that returns it."
    )


def _is_echo(key: str, value: Any, given: Any) -> bool:
    return isinstance(given, Mapping) and key in given and value == given[key]


def _read_message(message: BaseMessage) -> str:
    if not isinstance(message, AIMessage | ToolMessage):
        return ""
    text = strip_thinking(message.text).strip()
    endings = map(message.response_metadata.get, ("finish_reason", "stop_reason", "done_reason"))
    if _CUT_OFF & {str(ending).lower() for ending in endings}:
        raise Stopped("cut_off", "The model's reply was cut off at the length limit.", text)
    if isinstance(message, AIMessage) and (message.tool_calls or message.invalid_tool_calls):
        raise Stopped("error", "The agent ended on a tool call that it did not run.", text)
    return text


def _write_text(value: Any) -> str:
    if isinstance(value, str):
        return str(value)
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, Number) and not isinstance(value, bool):
        return str(value)
    if isinstance(value, bool | Mapping | list | tuple | set | BaseModel) or is_dataclass(value):
        return to_json(value, serialize_unknown=True).decode()
    if type(value).__str__ is object.__str__:
        raise SettingsError(
            f"It gave a {type(value).__name__}. Have it return a text, a number, a message, a dict "
            "or an `Answer`."
        )
    return str(value)
