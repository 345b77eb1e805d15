"""Putting one question to a `Runnable`: the input that it takes, and a copy with no memory."""

import re
from contextlib import suppress
from copy import deepcopy
from typing import Any

from langchain_classic.agents import AgentExecutor
from langchain_classic.agents.agent import RunnableAgent, RunnableMultiActionAgent
from langchain_classic.chains.base import Chain
from langchain_classic.memory import CombinedMemory, ReadOnlySharedMemory, SimpleMemory
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import HumanMessage
from langchain_core.prompts import BasePromptTemplate, MessagesPlaceholder
from langchain_core.runnables import Runnable, RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_core.tools import BaseTool
from pydantic import BaseModel

from research_assistant.agents.conversation import Conversation
from research_assistant.agents.executor import ResearchExecutor
from research_assistant.errors import SettingsError
from research_assistant.runtime.outside.parts import list_parts
from research_assistant.runtime.outside.replies import ANSWER_KEYS

_QUESTION_KEYS = ("input", "question", "query")
_STREAMING = (RunnableAgent, RunnableMultiActionAgent)
_NEEDS_DICT = re.compile(r"string indices must be|'str' object has no attribute 'get'")
_OWN_KEYS = {"agent_scratchpad", "intermediate_steps", "root"}


def make_input(agent: Runnable[Any, Any], question: str) -> Any:
    """The question as a text, as messages or under its key, whichever the agent takes."""
    first = find_end(agent, 0)
    if isinstance(first, ResearchExecutor | BaseLanguageModel):
        return question
    if isinstance(first, RunnableWithMessageHistory):
        key = first.input_messages_key
        return {key: question} if key else [HumanMessage(question)]
    keys = _list_keys(first if isinstance(first, Chain) or is_graph(first) else agent)
    if not keys:
        return question
    lists = {p.variable_name for p in list_parts(agent) if isinstance(p, MessagesPlaceholder)}
    histories = [key for key in keys if key in lists or key in ("history", "chat_history")]
    free = [key for key in keys if key not in histories]
    given: dict[str, Any] = {key: [] if key in lists else "" for key in histories}
    given = {} if is_graph(first) else given
    asked: dict[str, Any] = dict.fromkeys([k for k in _QUESTION_KEYS if k in free][:1], question)
    if "messages" in keys and (is_graph(first) or not asked):
        asked["messages"] = [HumanMessage(question)]
    if asked:
        return given | asked
    if len(free := [key for key in free if key not in ANSWER_KEYS] or free) == 1:
        return given | {free[0]: question}
    if not free and len(histories) == 1:
        return {histories[0]: [HumanMessage(question)]}
    raise SettingsError(
        f"It takes {', '.join(f'`{key}`' for key in keys)}, so the question's place is not clear. "
        f'Give a function in its place, as in lambda q: agent.invoke({{"{keys[0]}": q, …}}).'
    )


def correct_input(given: Any, question: str, error: BaseException) -> dict[str, Any] | None:
    """The dict to try when a lambda, whose source LangChain could not read, refused its input."""
    if isinstance(given, str):
        return {"input": question} if _NEEDS_DICT.search(str(error)) else None
    is_guess = isinstance(given, dict) and list(given) == ["input"]
    if not (
        is_guess and isinstance(error, KeyError) and (key := str(error).strip("'")).isidentifier()
    ):
        return None
    return (
        None
        if key == "input"
        else {key: [HumanMessage(question)] if key == "messages" else question}
    )


def find_end(agent: Any, end: int) -> Any:
    """The first (0) or last (-1) step of a chain, without any wrapper."""
    if isinstance(agent, RunnableSequence):
        return find_end(agent.steps[end], end)
    if isinstance(agent, RunnableWithFallbacks):
        return find_end(agent.runnable, end)
    if isinstance(agent, RunnableBindingBase) and not isinstance(agent, RunnableWithMessageHistory):
        return find_end(agent.bound, end)
    return agent


def is_graph(agent: object) -> bool:
    return any(kind.__name__ == "Pregel" for kind in type(agent).__mro__)


def forget(agent: Any) -> Any:
    """A copy of the agent that remembers nothing, and whose run the original will not remember."""
    if type(agent) in (list, tuple):
        items = list(map(forget, agent))
        return agent if all(a is b for a, b in zip(items, agent, strict=True)) else items
    if is_graph(agent):
        return _copy_graph(agent)
    is_holder = isinstance(agent, Runnable) and isinstance(agent, BaseModel)
    if not is_holder or isinstance(agent, BaseLanguageModel | BaseTool):
        return agent
    if isinstance(agent, ResearchExecutor):
        fresh = Conversation()
        own = {"conversation": fresh, "memory": fresh.memory, "open_traffic": None}
        return agent.model_copy(update=own)
    changes = {name: new for name, old in vars(agent).items() if (new := forget(old)) is not old}
    if isinstance(agent, Chain) and agent.memory:
        changes["memory"] = SimpleMemory(memories=_make_blank(agent.memory))
    if isinstance(agent, AgentExecutor) and isinstance(agent.agent, _STREAMING):
        # Many servers count no tokens for a streamed reply.
        changes["agent"] = agent.agent.model_copy(update={"stream_runnable": False})
    if isinstance(agent, RunnableWithMessageHistory):
        history = InMemoryChatMessageHistory()
        changes |= {"get_session_history": lambda: history, "history_factory_config": []}
    return agent.model_copy(update=changes) if changes else agent


def _copy_graph(graph: Any) -> Any:
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.store.memory import InMemoryStore

    changes: dict[str, Any] = {"checkpointer": InMemorySaver()} if graph.checkpointer else {}
    if isinstance(store := graph.store, InMemoryStore):  # What it holds may be the agent's data.
        shared = {id(each): each for each in (store.embeddings, store.index_config)}
        changes["store"] = deepcopy(store, shared)
    return graph.copy(changes) if changes else graph


def _make_blank(memory: Any) -> dict[str, Any]:
    """A memory's variables before any turn. One that a run cannot write to stays as it is."""
    if isinstance(memory, CombinedMemory):
        return {k: v for each in memory.memories for k, v in _make_blank(each).items()}
    if isinstance(memory, SimpleMemory | ReadOnlySharedMemory):
        return memory.load_memory_variables({})
    as_messages = getattr(memory, "return_messages", False)
    return {name: [] if as_messages else "" for name in memory.memory_variables}


def _list_keys(agent: Any) -> list[str]:
    """The keys of the dict that the agent takes; none if it takes a text."""
    if not isinstance(agent, Chain):
        return _read_schema(agent)
    keys = agent.input_keys
    if isinstance(agent, AgentExecutor) and not keys:  # One that is made of a runnable lists none.
        prompts = (p for p in list_parts(agent.agent) if isinstance(p, BasePromptTemplate))
        keys = _read_schema(getattr(agent.agent, "runnable", None))
        keys = keys or next((prompt.input_variables for prompt in prompts), ["input"])
    remembered = agent.memory.memory_variables if agent.memory else []
    return [key for key in keys if key not in {*remembered, *_OWN_KEYS}] or ["input"]


def _read_schema(agent: Any) -> list[str]:
    with suppress(Exception):  # LangChain infers it from the user's types and source, or fails to.
        schema = agent.get_input_jsonschema()
        schema = schema.get("$defs", {}).get(schema.get("$ref", "").rpartition("/")[2], schema)
        is_prompt = isinstance(find_end(agent, 0), BasePromptTemplate)
        keys = (is_prompt and schema.get("required")) or schema.get("properties", ())
        return [key for key in keys if key not in _OWN_KEYS]
    return list(agent.builder.input_schema.__annotations__) if is_graph(agent) else []
