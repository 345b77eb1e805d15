"""The agent's runnable: `prompt | llm.bind_tools(...) | output parser`.

An agent has one pipeline, which a user may wrap or replace. Requests differ, though: one must call
a tool, the next must answer, and a guide's has a prompt of its own. So each request puts its own
parts in the config's `configurable`, and each of the three steps looks there first.
"""

from collections.abc import Callable
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.runnables.config import get_callback_manager_for_config
from langchain_core.runnables.configurable import DynamicRunnable

from research_assistant.agents.parser import ReplyParser
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.style import Expect
from research_assistant.errors import StyleError
from research_assistant.models.model import Model

PROMPT, MODEL, PARSER = "request_prompt", "request_model", "request_parser"
"""The keys of a request's parts in `configurable`."""


def build_pipeline(
    prompt: ChatPromptTemplate, bound_model: Runnable[Any, Any], parser: ReplyParser
) -> Runnable[Any, Any]:
    """`bound_model` is what a style's `bind` gives. In the `tools` style, that is `bind_tools`."""
    return (
        AgentPrompt.model_construct(**dict(prompt))
        | BoundModel(default=bound_model)
        | AgentParser.model_construct(**dict(parser))
    )


def bind_tools(model: Model, toolbox: Toolbox, expect: Expect) -> Runnable[Any, Any]:
    """The chat model with the tools bound, and told whether it must call one or may not."""
    tools = [{"type": "function", "function": tool} for tool in toolbox.definitions.values()]
    choice = expect.embedded_options if model.embedded else {}
    if not expect.answer and model.speaks_openai and not model.embedded:
        choice["tool_choice"] = expect.tools[0] if len(expect.tools) == 1 else "required"
    if not expect.tools and model.speaks_openai:  # Other providers read "none" as a tool's name.
        choice["tool_choice"] = "none"
    try:
        return model.chat.bind_tools(tools, **choice)
    except NotImplementedError:
        raise StyleError(
            f'`{model.name}` has no native tool calls. Use style="json" or style="react".'
        ) from None


class AgentPrompt(ChatPromptTemplate):
    """The first step: the agent's prompt, unless the request has its own."""

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        prompt = _get_part(PROMPT, config, self)
        if prompt.metadata or prompt.tags or not isinstance(input, dict):
            return ChatPromptTemplate.invoke(prompt, input, config)
        return _run_step(prompt, "prompt", lambda: prompt.format_prompt(**input), input, config)


class BoundModel(DynamicRunnable[Any, Any]):
    """The second step: the chat model, with the tools and options of the request."""

    default: Any

    def prepare(self, config: RunnableConfig | None = None) -> tuple[Any, RunnableConfig]:
        return super().prepare(config) if self.config else self._prepare(config)

    def _prepare(self, config: RunnableConfig | None = None) -> tuple[Any, RunnableConfig]:
        return _get_part(MODEL, config, self.default), config or ensure_config()


class AgentParser(ReplyParser):
    """The third step: the parser, for the style, tools and answer type of the request."""

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        parser = _get_part(PARSER, config, self)
        reply = AIMessage(input) if isinstance(input, str) else input
        return _run_step(parser, "parser", lambda: parser.decide(reply), input, config)


def _get_part(key: str, config: RunnableConfig | None, default: Any) -> Any:
    if not (config and "configurable" in config):
        config = ensure_config(config)
    return config["configurable"].get(key, default)


def _run_step(
    step: Runnable[Any, Any], kind: str, work: Callable[[], Any], input: Any, config: Any
) -> Any:
    """Do a step's work, and tell the callbacks. LangChain's own way costs more than the work."""
    config = config or ensure_config()
    name = config.get("run_name") or step.get_name()
    run = get_callback_manager_for_config(config).on_chain_start(
        None, input, run_type=kind, name=name
    )
    try:
        output = work()
    except BaseException as error:
        run.on_chain_error(error)
        raise
    run.on_chain_end(output)
    return output
