"""The agent: given a question and the steps so far, it asks the model what to do next."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, Self, cast

from langchain_classic.agents.agent import RunnableMultiActionAgent
from langchain_core.agents import AgentAction
from langchain_core.callbacks import Callbacks
from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from pydantic import Field, SkipValidation

from research_assistant import waiting
from research_assistant.agents import context_window as window
from research_assistant.agents.briefing import Briefing
from research_assistant.agents.guidance.prompting import Guidance, guidance_for
from research_assistant.agents.parser import ReplyAction, ReplyParser, first_of
from research_assistant.agents.prompt import build_prompt, text_variables
from research_assistant.agents.reading.reader import with_new_id
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.reading.values import Call, Reading
from research_assistant.agents.request import Request
from research_assistant.agents.styles.base import Expect, Round, Style
from research_assistant.agents.turn import Stopped, Turn
from research_assistant.errors import ModelError
from research_assistant.models.failures import ServerFailure
from research_assistant.models.model import Model
from research_assistant.prompts import read_prompt
from research_assistant.results import Step

Steps = list[tuple[AgentAction, Any]]
"""LangChain's `intermediate_steps`: each action so far, with its observation."""

_REPLY_SHARE = 0.15
"""How much of the context is kept free for the reply."""
_MOST_REPLIES = 3
"""How many replies one step may take, when all but the last only change the style's state."""
_TRIES = 3
"""After this many failed steps, a model that had to call a tool may answer without one."""


class UnusableReply(OutputParserException):
    """A reply, or a call in one, that cannot be used. `handle_parsing_errors` deals with it."""

    def __init__(self, action: ReplyAction) -> None:
        problem = action.call.problem
        super().__init__(problem, f"Error: {problem}", action.reply.text, send_to_llm=True)
        self.action = action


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
    guidance: Guidance
    prompt: ChatPromptTemplate = Field(repr=False)
    has_own_prompt: bool
    """Whether the prompt is the user's."""
    brief: Callable[[], Briefing] = Field(repr=False)
    with_tools: Callable[[Sequence[BaseTool]], "ResearchAgent"] = Field(repr=False)
    """Builds the same agent for other tools."""
    as_texts: frozenset[str]
    """The variables that the prompt wants as text, not as messages."""
    room: int
    """Bytes of the context that are left once the fixed part of the prompt is in it."""

    @classmethod
    def build(
        cls,
        style: Style,
        model: Model,
        instructions: str,
        custom_prompt: ChatPromptTemplate | None,
        brief: Callable[[], Briefing],
        tools: Sequence[BaseTool],
    ) -> Self:
        toolbox, guidance = Toolbox(tools), guidance_for(model)
        prompt = build_prompt(style, guidance, toolbox, instructions, custom_prompt)
        as_texts = text_variables(prompt)
        empty = {n: "" if n in as_texts else [] for n in ("chat_history", "agent_scratchpad")}
        fixed = prompt.format(input="", **empty)
        if style.channel != "text":
            fixed += str(toolbox.definitions)
        context = int(model.context_tokens * (1 - _REPLY_SHARE)) * window.BYTES_PER_TOKEN
        agent = cls(
            runnable=cast(Any, prompt),  # Replaced below, as `pipeline` needs the other fields.
            style=style,
            model=model,
            toolbox=toolbox,
            guidance=guidance,
            prompt=prompt,
            has_own_prompt=custom_prompt is not None,
            brief=brief,
            with_tools=partial(cls.build, style, model, instructions, custom_prompt, brief),
            as_texts=as_texts,
            room=context - window.size(fixed),
        )
        agent.runnable = agent.pipeline(Expect(tools=tuple(toolbox.definitions)))
        return agent

    def with_prompt(self, prompt: ChatPromptTemplate, style: Style, toolbox: Toolbox) -> Self:
        """The agent for one job, which has a prompt and tools of its own."""
        own = {"prompt": prompt, "style": style, "toolbox": toolbox, "as_texts": frozenset()}
        agent = self.model_copy(update=own)
        agent.runnable = agent.pipeline(Expect(tools=tuple(toolbox.definitions)))
        return agent

    def pipeline(self, expect: Expect, style: Style | None = None) -> Runnable[Any, Any]:
        """`prompt | bound model | parser`, bound for a step whose reply is limited to `expect`."""
        style = style or self.style
        bound = style.bind(self.model, self.toolbox, replace(expect, terse=self.guidance.terse))
        parser = ReplyParser(style=style, toolbox=self.toolbox, output=expect.output)
        return self.prompt | bound | parser

    def plan(
        self,
        intermediate_steps: Steps,
        callbacks: Callbacks = None,
        turn: Turn | None = None,
        **inputs: Any,
    ) -> Any:
        """The next actions, or the answer. Only `ResearchExecutor` passes a `turn`."""
        done = [_as_own(action, observation) for action, observation in intermediate_steps]
        if turn is None:
            style = next((action.style for action, _ in reversed(done) if action.style), None)
            turn = Turn(question=inputs["input"], agent=self, style=style or self.style.start())
            turn.first_tools = tuple(self.toolbox.definitions) if self.model.small else ()
            try:
                return self.plan(intermediate_steps, callbacks, turn, **inputs)
            except (ServerFailure, Stopped) as error:  # Another executor has no status to set.
                raise ModelError(str(error)) from error
        turn.brief()
        if guided := turn.guided_decision():
            return guided
        expect = self._expect(turn, [step for _, step in done])
        request = Request(
            agent=self,
            turn=turn,
            style=turn.style,
            question=turn.briefing.hint + turn.question,
            context=turn.briefing.text,
            rounds=list(self._rounds(done, turn.question)),
            inputs=inputs,
            expect=expect,
            callbacks=callbacks,
            closing=not expect.tools and (turn.must_answer or not expect.output),
            streaming=turn.streaming,
        )
        for _ in range(_MOST_REPLIES):
            turn.style.prepare(request.rounds, expect)
            first = first_of(decision := request.ask())
            if not first.reading.interim:
                break
        if isinstance(first, ReplyAction) and first.reading.problem:
            raise UnusableReply(first)
        for action in decision if isinstance(decision, list) else ():
            action.call = with_new_id(action.call, {earlier.call.id for earlier, _ in done})
        return decision

    async def aplan(
        self, intermediate_steps: Steps, callbacks: Callbacks = None, **inputs: Any
    ) -> Any:
        return await waiting.in_thread(lambda: self.plan(intermediate_steps, callbacks, **inputs))

    def _expect(self, turn: Turn, steps: Sequence[Step]) -> Expect:
        """What the next reply may be."""
        # An answer of the wrong type needs no more work, and then a schema can hold the reply.
        if turn.must_answer or (turn.invalid_values and steps and steps[-1].fault == "evidence"):
            return Expect(tools=(), output=turn.output)
        if turn.first_tools and len(steps) < _TRIES and all(step.failed for step in steps):
            return Expect(tools=turn.first_tools, answer=False, output=turn.output)
        return Expect(tools=tuple(self.toolbox.definitions), output=turn.output)

    def _rounds(self, done: list[tuple[ReplyAction, Step]], question: str) -> Iterator[Round]:
        """The steps, grouped by the reply that asked for them."""
        for _, group in groupby(done, key=lambda pair: id(pair[0].reply)):
            actions, steps = zip(*group, strict=True)
            reply, reading = actions[0].reply, actions[0].reading
            if reading.calls:
                if len(actions) < len(reading.calls):  # Some were trimmed, but the reply has all.
                    reply = AIMessage(reading.thought)
                reading = replace(reading, calls=tuple(action.call for action in actions))
            told = tuple(
                f"{step.observation}\n\n{read_prompt('repeated')}"
                if step.fault == "loop"
                else self.guidance.observation(step, question)
                for step in steps
            )
            failed = any(step.failed for step in steps)
            yield Round(reply=reply, reading=reading, observations=told, failed=failed)


def _as_own(action: AgentAction, observation: Any) -> tuple[ReplyAction, Step]:
    """An intermediate step in our terms, though another executor, or a user, may have made it."""
    if not isinstance(action, ReplyAction):
        args = action.tool_input
        call = Call(action.tool, args if isinstance(args, dict) else {"input": args})
        call, reading = with_new_id(call, ()), Reading(calls=(call,))
        if action.tool == "_Exception":  # A stock executor's record of a parsing error.
            reading = Reading(problem=str(observation))
        reply = AIMessage(action.log)
        action = ReplyAction.model_construct(call=call, reply=reply, reading=reading)
    text, call = str(observation), action.call
    if action.step:
        same = text == action.step.observation
        return action, action.step if same else replace(action.step, observation=text)
    text = f"Error: {call.problem}" if call.problem else text
    failed = bool(action.reading.problem) or text.startswith("Error: ")
    return action, Step(tool=call.tool, args=call.args, observation=text, failed=failed)
