"""The agent: given a question and the steps so far, it asks the model what to do next."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

from langchain_classic.agents.agent import RunnableMultiActionAgent
from langchain_core.callbacks import BaseCallbackHandler, Callbacks
from langchain_core.exceptions import OutputParserException
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import merge_configs
from langchain_core.tools import BaseTool
from pydantic import Field, SkipValidation

from research_assistant import waiting
from research_assistant.agents import pipeline
from research_assistant.agents.billing import EveryReply, count_reply
from research_assistant.agents.briefing import Briefing
from research_assistant.agents.context_window import Budget, estimate_budget
from research_assistant.agents.decisions import (
    Decision,
    ReplyAction,
    Steps,
    UnusableReply,
    get_first,
)
from research_assistant.agents.language import detect_language
from research_assistant.agents.limits import check_price
from research_assistant.agents.parser import ReplyParser
from research_assistant.agents.prompt import build_prompt
from research_assistant.agents.reading.replies import ensure_unique_id, find_refusal
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.request import Request
from research_assistant.agents.scratchpad import convert_step, group_rounds
from research_assistant.agents.sending import send
from research_assistant.agents.style import Expect, Style
from research_assistant.agents.turn import Stopped, Turn, TurnInput
from research_assistant.errors import ModelError
from research_assistant.models.failures import ServerFailure
from research_assistant.models.model import Model
from research_assistant.results import Step

_MOST_REPLIES = 3
"""How many replies one step may take, when all but the last only change the style's state."""
_TRIES = 3
"""After this many failed steps, a model that had to call a tool may answer without one."""


class ResearchAgent(RunnableMultiActionAgent):
    """An agent whose `runnable` is `prompt | bound model | parser`, for any `AgentExecutor`.

    It holds nothing of one conversation, so many can share it.
    """

    input_keys_arg: list[str] = ["input"]
    return_keys_arg: list[str] = ["output"]
    stream_runnable: bool = False
    style: Style
    model: SkipValidation[Model]
    toolbox: Toolbox
    instructions: str = Field(repr=False)
    custom_prompt: ChatPromptTemplate | None = Field(repr=False)
    brief: Callable[[], Briefing] = Field(repr=False)
    prompt: ChatPromptTemplate = Field(repr=False)
    bound_model: Runnable[Any, Any] = Field(repr=False)
    """For the usual request, which may call any tool or answer."""
    built_runnable: Runnable[Any, Any] = Field(repr=False)
    """What `runnable` is until a user replaces it."""
    budget: Budget

    @classmethod
    def build(
        cls,
        style: Style,
        model: Model,
        tools: Sequence[BaseTool],
        instructions: str,
        custom_prompt: ChatPromptTemplate | None,
        brief: Callable[[], Briefing],
    ) -> Self:
        toolbox = Toolbox(tools)
        prompt = build_prompt(style, model, toolbox, instructions, custom_prompt)
        usual = Expect(tools=tuple(toolbox.definitions), terse=model.guided)
        bound_model = style.bind(model, toolbox, usual).bind()  # So it always has `kwargs`.
        parser = ReplyParser(style=style, toolbox=toolbox)
        runnable = pipeline.build_pipeline(prompt, bound_model, parser)
        return cls(
            runnable=runnable,
            built_runnable=runnable,
            style=style,
            model=model,
            toolbox=toolbox,
            instructions=instructions,
            custom_prompt=custom_prompt,
            brief=brief,
            prompt=prompt,
            bound_model=bound_model,
            budget=estimate_budget(model, prompt, style, toolbox),
        )

    def with_tools(self, tools: Sequence[BaseTool]) -> Self:
        """The same agent, built for these tools."""
        fixed = self.instructions, self.custom_prompt, self.brief
        return self.build(self.style, self.model, tools, *fixed).with_runnable_of(self)

    def with_runnable_of(self, other: Self) -> Self:
        """This agent, with the runnable that a user gave the other one, if they did."""
        if other.runnable is other.built_runnable:
            return self
        runnable = other.runnable.with_config(configurable={pipeline.PROMPT: self.prompt})
        return self.model_copy(update={"runnable": runnable})

    @property
    def takes_other_prompts(self) -> bool:
        """Whether a request can bring its own prompt. A user's runnable may have left ours out."""
        return self.runnable is self.built_runnable or all(
            isinstance(prompt, pipeline.AgentPrompt) for prompt in self.runnable.get_prompts()
        )

    def plan(
        self,
        intermediate_steps: Steps,
        callbacks: Callbacks = None,
        turn: Turn | None = None,
        **inputs: Any,
    ) -> Any:
        """The next actions, or the answer. Only `ResearchExecutor` passes a `turn`."""
        if turn is None:
            return self._plan_without_turn(intermediate_steps, callbacks, inputs)
        done = [convert_step(*step) for step in intermediate_steps]
        question, expect = turn.input.question, self._expect(turn, [step for _, step in done])
        reminder = detect_language(question).reminder if self.model.guided else ""
        steps = [(getattr(a, "original", None) or a, result) for a, result in intermediate_steps]
        request = Request(
            prompt=turn.input.prompt or self.prompt,
            style=turn.style,
            toolbox=self.toolbox,
            expect=expect,
            question=turn.briefing.hint + question,
            budget=self.budget,
            context=turn.briefing.text,
            rounds=list(group_rounds(done, reminder)),
            inputs=inputs | {"intermediate_steps": steps},
            callbacks=callbacks,
            closing=not expect.tools and (turn.must_answer or not expect.output),
            streaming=turn.streams,
        )
        for _ in range(_MOST_REPLIES):
            turn.style.prepare(request.rounds, expect)
            first = get_first(decision := self.ask(request, turn))
            if not first.reading.interim:
                break
        if isinstance(first, ReplyAction) and first.reading.problem:
            raise UnusableReply(first)
        for action in decision if isinstance(decision, list) else ():
            action.call = ensure_unique_id(action.call, {earlier.call.id for earlier, _ in done})
        return decision

    async def aplan(
        self, intermediate_steps: Steps, callbacks: Callbacks = None, **inputs: Any
    ) -> Any:
        return await waiting.run_in_thread(
            lambda: self.plan(intermediate_steps, callbacks, **inputs)
        )

    def ask(self, request: Request, turn: Turn) -> Decision:
        """Send a request through `runnable`, and add the reply to the turn's bill."""
        invoke = partial(self._invoke, request)
        decision = turn.traffic.ask_model(request, partial(send, invoke, request, turn))
        count_reply(turn, decision)
        if refusal := find_refusal(get_first(decision).reply):
            raise Stopped("error", refusal)
        check_price(turn, turn.model)
        return decision

    def _invoke(
        self, request: Request, variables: dict[str, Any], handlers: list[BaseCallbackHandler]
    ) -> Decision:
        parser, replies = request.parser, EveryReply()
        parts = {pipeline.MODEL: self._bind(request), pipeline.PARSER: parser}
        parts |= {} if request.prompt is self.prompt else {pipeline.PROMPT: request.prompt}
        config = RunnableConfig(callbacks=request.callbacks, configurable=parts)
        config = merge_configs(config, {"callbacks": [*handlers, replies]})
        parsed: Any
        try:
            if request.streaming or self.stream_runnable:
                parsed = list(self.runnable.stream(variables, config))[-1]
            else:
                parsed = self.runnable.invoke(variables, config)
        except OutputParserException as error:
            parsed = error
        except Exception:
            replies.note_all_but(None)
            raise
        decision = parser.convert(parsed, replies.reply)
        replies.note_all_but(get_first(decision).reply)
        return decision

    def _bind(self, request: Request) -> Runnable[Any, Any]:
        """The chat model, with the options that hold its reply to what the request expects."""
        is_usual = request.expect == Expect(tools=tuple(self.toolbox.definitions))
        if is_usual and request.style is self.style and request.toolbox is self.toolbox:
            return self.bound_model
        expect = replace(request.expect, terse=self.model.guided)
        return request.style.bind(self.model, request.toolbox, expect)

    def _expect(self, turn: Turn, steps: Sequence[Step]) -> Expect:
        """What the next reply may be."""
        output = turn.input.output
        # An answer of the wrong type needs no more tools, and without them a schema can hold it.
        if turn.must_answer or (turn.invalid_values and steps and steps[-1].fault == "evidence"):
            return Expect(tools=(), output=output)
        if turn.first_tools and len(steps) < _TRIES and all(step.failed for step in steps):
            return Expect(tools=turn.first_tools, answer=False, output=output)
        return Expect(tools=tuple(self.toolbox.definitions), output=output, form=turn.input.form)

    def _plan_without_turn(self, steps: Steps, callbacks: Callbacks, inputs: dict[str, Any]) -> Any:
        """Plan for a stock executor, which keeps no turn and has no status to set."""
        styles = (getattr(action, "style", None) for action, _ in reversed(steps))
        turn = Turn(
            input=TurnInput(inputs["input"]),
            model=self.model,
            style=next(filter(None, styles), None) or self.style.start(),
            toolbox=self.toolbox,
            briefing=self.brief(),
            first_tools=tuple(self.toolbox.definitions) if self.model.guided else (),
        )
        try:
            return self.plan(steps, callbacks, turn, **inputs)
        except (ServerFailure, Stopped) as error:
            raise ModelError(str(error)) from error
