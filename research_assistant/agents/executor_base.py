"""What keeps `AgentExecutor`'s interface working: its ways of being called, and its fields."""

from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Any, cast

from langchain_classic.agents import AgentExecutor, AgentExecutorIterator
from langchain_core.agents import AgentFinish
from langchain_core.runnables import RunnableConfig
from pydantic import Field, SkipValidation

from research_assistant import waiting
from research_assistant.agents.agent import ResearchAgent
from research_assistant.agents.conversation import Conversation
from research_assistant.agents.decisions import ReplyAction, UnusableReply
from research_assistant.agents.langsmith_tracing import trace
from research_assistant.agents.turn import Turn, TurnInput
from research_assistant.errors import SettingsError
from research_assistant.tools.base import ResearchTool, ToolContext, ToolResult
from research_assistant.tools.extra import ExtraTool, as_tool


class RunInputs(dict[str, Any]):
    """LangChain's inputs of one run. They reach every step, so they also carry the run's state."""

    turn_input: TurnInput
    agent: ResearchAgent
    """The executor's, or a copy for the tools that it has now."""
    tools: dict[str, ResearchTool]
    history: Any
    """What the memory gave."""
    turn: Turn

    @property
    def variables(self) -> dict[str, Any]:
        return {**self, "chat_history": self.history}

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # A callback that copies the inputs gets no state.


class _StepIterator(AgentExecutorIterator):
    """What `iter` gives. Each step is traced, or not, as in `invoke`."""

    def __iter__(self) -> Iterator[Any]:
        steps = super().__iter__()

        def take_step() -> Any:
            with trace(cast(ExecutorBase, self.agent_executor).tracing):
                return next(steps, None)

        yield from iter(take_step, None)


class ExecutorBase(AgentExecutor):
    """An `AgentExecutor` that runs one question of a conversation at a time, on a thread."""

    agent: ResearchAgent
    handle_parsing_errors: bool | str | Callable[[Any], str] = True
    conversation: Conversation = Field(repr=False)
    tool_context: SkipValidation[ToolContext] = Field(repr=False)
    """The limits for a tool that is added to `tools`."""
    tracing: dict[str, Any] = Field(default_factory=dict, repr=False)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        with self.conversation.lock(), trace(self.tracing):
            return super().invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await waiting.run_in_thread(lambda: self.invoke(input, config, **kwargs))

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        return waiting.iterate(partial(self._put_chunks, input, config, kwargs))

    def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        return waiting.aiterate(partial(self._put_chunks, input, config, kwargs))

    def iter(
        self, inputs: Any, callbacks: Any = None, *, include_run_info: bool = False, **_: Any
    ) -> AgentExecutorIterator:
        return _StepIterator(
            self, inputs, callbacks, tags=self.tags, include_run_info=include_run_info
        )

    def prep_inputs(self, inputs: Any) -> RunInputs:
        """Check the question and the fields, and load the memory. A `TurnInput` is taken too."""
        asked = inputs if isinstance(inputs, TurnInput) else None
        if not isinstance(inputs, dict):
            inputs = {"input": asked.question if asked else inputs}
        question = inputs.get("input")
        if not isinstance(question, str) or not question.strip():
            raise SettingsError(f"The question must be some text, not {question!r}.")
        self._check_fields(inputs)
        run = RunInputs(super().prep_inputs(inputs))
        run.turn_input = asked or TurnInput(question)
        run.agent, run.tools = self._match_agent_to_tools()
        run.history = run.get("chat_history", run.get("history", ()))
        if self.memory:
            run.history = [run[name] for name in self.memory.memory_variables]
        return run

    def prep_outputs(
        self, inputs: Any, outputs: dict[str, Any], return_only_outputs: bool = False
    ) -> dict[str, Any]:
        return outputs if return_only_outputs else {**inputs, **outputs}  # The turn has been saved.

    def _put_chunks(self, input: Any, config: Any, options: Any, put: Callable[..., None]) -> None:
        with self.conversation.lock(), trace(self.tracing):
            for chunk in super().stream(input, config, **options):
                put(chunk)

    def _explain_unusable(self, action: ReplyAction) -> ToolResult:
        """What the model is told of a reply that it got wrong, as `handle_parsing_errors` says."""
        handler, error = self.handle_parsing_errors, UnusableReply(action)
        if handler is True:
            return ToolResult.failure(action.call.problem)
        if handler is False:
            raise ValueError(
                f"An output parsing error occurred: {error} To have the model try again, set "
                "`handle_parsing_errors=True`."
            ) from error
        return ToolResult(note=str(handler(error) if callable(handler) else handler), failed=True)

    def _match_agent_to_tools(self) -> tuple[ResearchAgent, dict[str, ResearchTool]]:
        """The agent and its tools by name. A user may have changed `tools`."""
        agent, tools, added = self.agent, {}, False
        for tool in self.tools:
            if not isinstance(tool, ResearchTool):
                tool, added = ExtraTool.wrap(as_tool(tool), self.tool_context), True
            if tool.name in tools:
                raise SettingsError(f"Two tools are called `{tool.name}`. Rename yours.")
            tools[tool.name] = tool
        if tools and not agent.style.uses_tools:
            raise SettingsError(f"The style `{agent.style.name}` takes no `tools`. Use another.")
        if added or tools.keys() != agent.toolbox.definitions.keys():
            agent = agent.with_tools(list(tools.values()))
        return agent, tools

    def _check_fields(self, inputs: dict[str, Any]) -> None:
        handler, trim = self.handle_parsing_errors, self.trim_intermediate_steps
        input_key, output_key = (getattr(self.memory, k, None) for k in ("input_key", "output_key"))
        for usable, field, fix in (
            (isinstance(self.agent, ResearchAgent), "agent", "run others in an AgentExecutor"),
            (self.callback_manager is None, "callback_manager", "set `callbacks` instead"),
            (
                self.early_stopping_method in ("force", "generate"),
                "early_stopping_method",
                'use "force" or "generate"',
            ),
            (
                isinstance(handler, bool | str) or callable(handler),
                "handle_parsing_errors",
                "use a bool, a text or a function",
            ),
            (
                isinstance(trim, int) or callable(trim),
                "trim_intermediate_steps",
                "use a number or a function",
            ),
            (
                (input_key or "input") in inputs and output_key in (None, "output"),
                "memory",
                'give it input_key="input" and output_key="output"',
            ),
        ):
            if not usable:
                raise SettingsError(f"The executor's `{field}` cannot be used: {fix}.")

    # Private hooks of LangChain's loop.

    def _aiter_next_step(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        raise SettingsError("`async for` cannot go over `iter()`. Use `astream`.")

    def _should_continue(self, iterations: int, time_elapsed: float) -> bool:
        return True  # `limits.py` keeps the limits, and names the one that ended the question.

    def _get_tool_return(self, next_step_output: Any) -> None:
        return None  # The next step returns a `return_direct` result, once it has been checked.

    def _consume_next_step(self, values: Any) -> Any:
        # The time can run out in the middle of a step.
        finished = isinstance(values[-1], AgentFinish)
        return super()._consume_next_step(values[-1:] if finished else values)
