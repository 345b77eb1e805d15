"""What an outside agent is made of: its models, prompts, tools and functions."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType
from typing import Any
from urllib.parse import urlsplit

from langchain_classic.agents import AgentExecutor
from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import SystemMessage
from langchain_core.prompts import PromptTemplate
from langchain_core.runnables import Runnable
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.tools import BaseTool

from research_assistant.tools.code_version import hash_code, is_own_function, list_used_values

EMBEDDED = "EmbeddedChat"
"""The class of the embedded model, which is not imported unless it is used."""

_LIBRARIES = ("langchain", "langgraph", "research_assistant.agents")
_STATE = frozenset(
    {"memory", "checkpointer", "store", "cache", "callbacks", "conversation", "channels"}
    | {"get_session_history", "builder", "open_traffic", "listener", "judge"}
)
"""Fields that hold what an agent has seen, and not what it is."""
_SAMPLING = ("model_name", "model", "model_id", "temperature", "top_p", "max_tokens")


def list_parts(agent: object) -> list[Any]:
    """The agent and all that can be reached inside it, down to its models and tools."""
    found: dict[int, Any] = {}
    waiting = [agent]
    while waiting:
        part = waiting.pop()
        if id(part) not in found and not isinstance(part, str | int | float | type | None):
            found[id(part)] = part
            waiting += reversed(_list_inner(part))
    return list(found.values())


def hash_agent(agent: object) -> str:
    """A digest of an agent's code, prompts, models and tools, which is the same in any process."""
    described = {each for part in list_parts(agent) for each in _describe(part)}
    whole = json.dumps([hash_code(agent), sorted(described)])
    return hashlib.sha256(whole.encode()).hexdigest()[:16]


def list_servers(agent: object) -> list[str]:
    """The addresses of the agent's models. The embedded model has a new one at every start."""
    models = (part for part in list_parts(agent) if isinstance(part, BaseLanguageModel))
    return sorted({_get_url(model) for model in models if type(model).__name__ != EMBEDDED})


def _get_url(model: object) -> str:
    return str(getattr(model, "openai_api_base", None) or getattr(model, "base_url", None) or "")


def is_async_only(agent: object) -> bool:
    """Whether a node, step or tool of the agent has only a coroutine."""
    fields = (getattr(part, "__dict__", {}) for part in list_parts(agent))
    return any((f.get("afunc") or f.get("coroutine")) and not f.get("func") for f in fields)


def _list_inner(part: Any) -> list[Any]:
    if isinstance(part, BaseLanguageModel | BaseTool):
        return []
    if isinstance(part, list | tuple | dict):
        return list(part.values() if isinstance(part, dict) else part)
    if isinstance(part, partial):
        return [part.func, part.args, part.keywords]
    if isinstance(part, MethodType):
        return [part.__func__, part.__self__]
    if is_own_function(part):
        return list_used_values(part)
    if isinstance(part, FunctionType):  # `create_agent` keeps its model and prompt in closures.
        values = []
        for name, cell in zip(part.__code__.co_freevars, part.__closure__ or (), strict=True):
            with suppress(ValueError):  # The variable has no value yet.
                values += [] if name in _STATE else [cell.cell_contents]
        return values
    if any(kind.__module__.startswith(_LIBRARIES) for kind in type(part).__mro__):
        return [
            value for name, value in getattr(part, "__dict__", {}).items() if name not in _STATE
        ]
    return []


def _describe(part: Any) -> Iterator[str]:
    if isinstance(part, BaseLanguageModel):
        host = urlsplit(_get_url(part)).hostname  # A local server often restarts on another port.
        yield _write_plain({name: getattr(part, name, None) for name in _SAMPLING} | {"host": host})
    elif isinstance(part, BaseTool):
        yield f"{part.name} {part.description} {hash_code(part)}"
    elif isinstance(part, PromptTemplate):
        yield part.template
    elif isinstance(part, SystemMessage):
        yield part.text
    elif isinstance(part, AgentExecutor):
        yield f"{part.max_iterations} {part.max_execution_time}"
    elif isinstance(part, RunnableBindingBase):
        yield _write_plain(part.kwargs)
    elif is_own_function(part) or isinstance(part, Runnable):
        yield hash_code(part)
    fields = getattr(part, "__dict__", {})
    if edges := getattr(fields.get("builder"), "edges", None):
        yield repr(sorted(edges))
    if isinstance(config := fields.get("config"), Mapping):
        yield str(config.get("recursion_limit"))
    if variables := fields.get("partial_variables"):
        yield _write_plain(variables)


def _write_plain(values: Mapping[str, Any]) -> str:
    """Only texts and numbers, as the text of another object may hold its address in memory."""
    return repr(sorted((k, v) for k, v in values.items() if isinstance(v, str | int | float)))
