"""A style's pipeline, `prompt | bound model | parser`, and asking it what to do next."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

from langchain_classic.agents.agent import RunnableMultiActionAgent
from langchain_core.callbacks import BaseCallbackManager
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from pydantic import Field, SkipValidation

from research_assistant import waiting
from research_assistant.agents import context_window as window
from research_assistant.agents.custom_prompt import as_text, complete_prompt, text_variables
from research_assistant.agents.guidance import Guidance, guidance_for
from research_assistant.agents.parser import Decision, ReplyParser, unpack
from research_assistant.agents.prompt import build_prompt
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.styles.base import Expect, Style, scratchpad
from research_assistant.agents.token_stream import TokenRelay
from research_assistant.agents.turn import Turn
from research_assistant.models.failures import ContextOverflow, ServerFailure, with_retries
from research_assistant.models.model import Model
from research_assistant.prompts import read_prompt

_REPLY_SHARE = 0.15
"""How much of the context is kept free for the reply."""


class ResearchAgent(RunnableMultiActionAgent):
    """`runnable` is the pipeline. For the odd step that must call or answer, it is bound anew."""

    style: Style
    toolbox: Toolbox
    guidance: Guidance
    model: SkipValidation[Model]
    prompt: ChatPromptTemplate = Field(repr=False)
    parser: ReplyParser = Field(repr=False)
    pipeline: Callable[[Expect], Runnable[Any, Any]] = Field(repr=False)
    as_texts: frozenset[str]
    """The variables that the prompt wants as text, not as messages."""
    room: int
    """Bytes of the context that are left once the fixed part of the prompt is in it."""

    @classmethod
    def build(
        cls,
        style: Style,
        model: Model,
        tools: Sequence[BaseTool],
        instructions: str,
        custom: ChatPromptTemplate | None,
    ) -> Self:
        toolbox, guidance = Toolbox(tools), guidance_for(model)
        if custom is None:
            prompt = build_prompt(style, guidance, toolbox, instructions)
        else:
            prompt = complete_prompt(custom, style, toolbox, instructions)
        as_texts = text_variables(prompt)
        parser = ReplyParser(style=style, toolbox=toolbox)

        def pipeline(expect: Expect) -> Runnable[Any, Any]:
            expect = replace(expect, terse=guidance.terse)
            return prompt | style.bind(model, toolbox, expect) | parser

        empty = {
            name: "" if name in as_texts else [] for name in ("chat_history", "agent_scratchpad")
        }
        fixed = prompt.format(input="", **empty)
        if style.channel != "text":
            fixed += str(toolbox.definitions)
        context = int(model.context_tokens * (1 - _REPLY_SHARE)) * window.BYTES_PER_TOKEN
        return cls(
            runnable=pipeline(Expect(tools=tuple(toolbox.definitions))),
            input_keys_arg=["input"],
            return_keys_arg=["output"],
            style=style,
            toolbox=toolbox,
            guidance=guidance,
            model=model,
            prompt=prompt,
            parser=parser,
            pipeline=pipeline,
            as_texts=as_texts,
            room=context - window.size(fixed),
        )

    def decide(
        self,
        turn: Turn,
        inputs: dict[str, Any],
        expect: Expect,
        callbacks: BaseCallbackManager | None,
    ) -> Decision:
        """What the model wants next, from the turn's tape or from the model itself."""
        variables, sent = self._variables(turn, inputs, expect)
        prompt = partial(self.prompt.format_messages, **variables)
        if reply := turn.tape.reply(prompt):
            decision = self.parser.invoke(reply, RunnableConfig(callbacks=callbacks))
            if turn.streaming and not isinstance(decision, list):
                TokenRelay(self.style, turn.listener, turn.pretends).close(
                    unpack(decision)[1].answer
                )
            return decision
        decision = self._ask(turn, inputs, expect, callbacks, variables, sent)
        turn.tape.keep_reply(prompt, unpack(decision)[0])
        return decision

    def _ask(
        self,
        turn: Turn,
        inputs: dict[str, Any],
        expect: Expect,
        callbacks: BaseCallbackManager | None,
        variables: dict[str, Any],
        sent: int,
    ) -> Decision:
        """Ask the model, with less of the conversation each time that it overflows."""
        pipeline = self.runnable if expect.tools and expect.answer else self.pipeline(expect)
        while True:
            try:
                return with_retries(
                    lambda: self._request(pipeline, variables, turn, callbacks),  # noqa: B023
                    self.model,
                    turn.deadline,
                    self.style.channel,
                )
            except ContextOverflow as overflow:
                room, self.room = self.room, sent * 2 // 3
                variables, shorter = self._variables(turn, inputs, expect)
                if shorter >= sent:
                    self.room = room
                    raise ServerFailure(
                        "The question and its steps do not fit the model's context, even with "
                        f"every result shortened. Ask for less at once. It said: {overflow}"
                    ) from None
                sent = shorter

    def _variables(
        self, turn: Turn, inputs: dict[str, Any], expect: Expect
    ) -> tuple[dict[str, Any], int]:
        """The prompt's variables, and their size."""
        question = turn.briefing.hint + turn.question
        asked = window.size(turn.briefing.text + question)
        rounds = window.fit_rounds(turn.rounds, self.room - asked)
        used = asked + window.size_of_rounds(rounds)
        history = window.fit_history(inputs.get("chat_history", ()), self.style, self.room - used)
        work = scratchpad(self.style, rounds, self.toolbox)
        today, context = turn.briefing.today, turn.briefing.text
        if "today" in self.prompt.partial_variables:
            context = context.removeprefix(today).lstrip()
        variables = {
            **inputs,
            "input": question,
            "today": today,
            "context": context,
            "chat_history": history,
            "agent_scratchpad": _with_closing(work) if work and not expect.tools else work,
        }
        variables |= {name: as_text(name, variables[name]) for name in self.as_texts}
        return variables, used + sum(window.size(str(message.content)) for message in history)

    def _request(
        self,
        pipeline: Runnable[Any, Any],
        variables: dict[str, Any],
        turn: Turn,
        callbacks: BaseCallbackManager | None,
    ) -> Decision:
        if not turn.streaming:
            config = RunnableConfig(callbacks=callbacks)
            reply = waiting.start(lambda: pipeline.invoke(variables, config), turn.deadline)
            return waiting.finish(reply, turn.deadline)
        relay, answer = TokenRelay(self.style, turn.listener, turn.pretends), None
        if callbacks:
            callbacks = callbacks.copy()
            callbacks.add_handler(relay)
        config = RunnableConfig(callbacks=callbacks or [relay])
        try:
            reply = waiting.start(
                lambda: list(pipeline.stream(variables, config))[-1], turn.deadline
            )
            decision: Decision = waiting.finish(reply, turn.deadline, relay.tick)
            if not isinstance(decision, list):
                answer = unpack(decision)[1].answer
            return decision
        finally:
            relay.close(answer)


def _with_closing(work: list[BaseMessage]) -> list[BaseMessage]:
    """Some chat templates refuse two user messages in a row."""
    closing = read_prompt("closing")
    if isinstance(work[-1], HumanMessage):
        return [*work[:-1], HumanMessage(f"{work[-1].content}\n\n{closing}")]
    return [*work, HumanMessage(closing)]
