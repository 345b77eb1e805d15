"""The agent: given a question and the steps so far, it asks the model what to do next."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, Self, cast

from langchain_classic.agents.agent import RunnableMultiActionAgent
from langchain_core.agents import AgentAction
from langchain_core.callbacks import BaseCallbackManager, Callbacks
from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from pydantic import Field, SkipValidation

from research_assistant import waiting
from research_assistant.agents import context_window as window
from research_assistant.agents.briefing import Briefing
from research_assistant.agents.guidance import Guidance, guidance_for
from research_assistant.agents.parser import Decision, ReplyAction, ReplyParser, first_of
from research_assistant.agents.prompt import as_text, build_prompt, text_variables
from research_assistant.agents.reading.reader import refusal_of, with_new_id
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.reading.values import Call, Reading
from research_assistant.agents.styles.base import Expect, Round, Style
from research_assistant.agents.token_stream import TokenStream
from research_assistant.agents.turn import Stopped, Turn
from research_assistant.errors import ModelError
from research_assistant.models.failures import ContextOverflow, ServerFailure, with_retries
from research_assistant.models.grammar import Syntax
from research_assistant.models.model import Model
from research_assistant.prompts import read_prompt
from research_assistant.results import Step

Steps = list[tuple[AgentAction, Any]]
"""LangChain's `intermediate_steps`: each action so far, with its observation."""

_REPLY_SHARE = 0.15
"""How much of the context is kept free for the reply."""
NO_REPLY = "Most of it went on waiting for the model's server."
"""In the error of a timeout that looks like an outage, which a study runs again."""

_LEARNING = threading.Lock()
_MOST_REPLIES = 3
"""How many replies one step may take, when all but the last only change the style's state."""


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
    syntaxes: Mapping[str, Syntax] = Field(repr=False)
    """By tool, the grammar of its input."""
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
            syntaxes={tool.name: getattr(tool, "syntax", lambda _: None) for tool in tools},
            brief=brief,
            with_tools=partial(cls.build, style, model, instructions, custom_prompt, brief),
            as_texts=as_texts,
            room=context - window.size(fixed),
        )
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
            try:
                return self.plan(intermediate_steps, callbacks, turn, **inputs)
            except (ServerFailure, Stopped) as error:  # Another executor has no status to set.
                raise ModelError(str(error)) from error
        turn.brief()
        rounds, steps = list(self._rounds(done, turn.question)), [step for _, step in done]
        expect = Expect(tools=())
        if not turn.must_answer:
            expect = self.guidance.expect(turn.question, turn.briefing, self.syntaxes, steps)
        if turn.output:
            # An answer of the wrong type needs no more work, and then a schema can hold the reply.
            retyping = turn.invalid_values and steps and steps[-1].fault == "evidence"
            expect = replace(Expect(tools=()) if retyping else expect, output=turn.output)
        for _ in range(_MOST_REPLIES):
            turn.style.prepare(rounds, expect)
            decision = turn.ask_model(Request(self, turn, rounds, inputs, expect, callbacks))
            first = first_of(decision)
            if refusal := refusal_of(first.reply):
                raise Stopped("error", refusal)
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
                else self.guidance.observation(step, question, step is done[0][1])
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


@dataclass
class Request:
    """One request to the model: the prompt's variables, fitted to the context, and the pipeline."""

    agent: ResearchAgent
    turn: Turn
    rounds: list[Round]
    inputs: dict[str, Any]
    expect: Expect
    callbacks: Callbacks

    def send(self) -> Decision:
        """Ask the model: again after a passing fault, and with less each time that it overflows."""
        agent, style, expect = self.agent, self.turn.style, self.expect
        usual = expect.tools and expect.answer and style is agent.style and not expect.output
        pipeline = agent.runnable if usual else agent.pipeline(expect, style)
        room, began = agent.room, time.monotonic()
        variables, sent = self._variables(room)
        while True:
            try:
                attempt = partial(self._attempt, pipeline, variables)
                decision = with_retries(attempt, agent.model, self.turn.deadline, style.channel)
                with _LEARNING:  # Other questions learn only of a room that has been seen to fit.
                    agent.room = min(agent.room, room)
                return cast(Decision, decision)
            except waiting.Expired as expired:
                waited = time.monotonic() - began
                silent = waited > self.turn.seconds / 2 and not agent.model.embedded
                raise waiting.Expired(f"{NO_REPLY if silent else ''} {expired}".strip()) from None
            except ContextOverflow as overflow:
                room = sent * 2 // 3
                variables, shorter = self._variables(room)
                if shorter >= sent:
                    raise ServerFailure(
                        "The question and its steps do not fit the model's context, even with "
                        f"every result shortened. Ask for less at once. It said: {overflow}"
                    ) from None
                sent = shorter

    def messages(self) -> list[BaseMessage]:
        """The prompt, written out."""
        return self.agent.prompt.format_messages(**self._variables(self.agent.room)[0])

    def parse(self, reply: AIMessage) -> Decision:
        """Read a reply that is already at hand, as if the model had just given it."""
        turn = self.turn
        parser = ReplyParser(style=turn.style, toolbox=self.agent.toolbox, output=turn.output)
        decision = cast(Decision, parser.invoke(reply, RunnableConfig(callbacks=self.callbacks)))
        if self.turn.streaming and not isinstance(decision, list):
            self._token_stream().close(decision.reading.answer)
        return decision

    def _variables(self, room: int) -> tuple[dict[str, Any], int]:
        """The prompt's variables, and their size."""
        agent, style, briefing = self.agent, self.turn.style, self.turn.briefing
        history = self.inputs.get("chat_history", self.inputs.get("history", ()))
        history, recalled = window.split_memory(history, room // 2)
        question = recalled + briefing.hint + self.turn.question
        question += f"\n\n{self.expect.output.instruction}" if self.expect.output else ""
        asked = window.size(briefing.text + question)
        rounds = window.fit_rounds(self.rounds, room - asked)
        used = asked + window.size_of_rounds(rounds)
        history = window.fit_history(history, style, room - used)
        work = style.scratchpad(rounds, agent.toolbox)
        context, closing = briefing.text, self.turn.must_answer or not self.expect.output
        closing = closing and not self.expect.tools
        if "today" in agent.prompt.partial_variables:
            context = context.removeprefix(briefing.today).lstrip()
        variables = {
            **self.inputs,
            "input": question,
            "today": briefing.today,
            "context": context,
            "chat_history": history,
            "agent_scratchpad": _with_closing(work) if work and closing else work,
        }
        variables |= {name: as_text(name, variables[name]) for name in agent.as_texts}
        return variables, used + sum(window.size(str(message.content)) for message in history)

    def _attempt(self, pipeline: Runnable[Any, Any], variables: dict[str, Any]) -> Any:
        """Run the pipeline on a thread, so that the deadline or an interrupt can end the wait."""
        turn, callbacks, answer = self.turn, self.callbacks, None
        tokens = self._token_stream() if turn.streaming else None
        if tokens and isinstance(callbacks, BaseCallbackManager):
            callbacks = callbacks.copy()
            callbacks.add_handler(tokens)
        config = RunnableConfig(callbacks=callbacks)

        def run() -> Any:
            if tokens or self.agent.stream_runnable:
                return list(pipeline.stream(variables, config))[-1]
            return pipeline.invoke(variables, config)

        try:
            reply = waiting.start(run, turn.deadline)
            decision = waiting.finish(reply, turn.deadline, tokens.tick if tokens else None)
            answer = None if isinstance(decision, list) else decision.log
            return decision
        finally:
            if tokens:
                tokens.close(answer)

    def _token_stream(self) -> TokenStream:
        return TokenStream(self.turn.style, self.turn.listener, self.turn.withholds)


def _with_closing(work: list[BaseMessage]) -> list[BaseMessage]:
    """The scratchpad, and the order to answer now. Some templates refuse two user messages."""
    closing = read_prompt("closing")
    if isinstance(work[-1], HumanMessage):
        return [*work[:-1], HumanMessage(f"{work[-1].content}\n\n{closing}")]
    return [*work, HumanMessage(closing)]
