"""One request to the model: the prompt's variables, fitted to the context, and the pipeline."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from langchain_core.callbacks import BaseCallbackManager, Callbacks
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import Runnable, RunnableConfig

from research_assistant import waiting
from research_assistant.agents import context_window as window
from research_assistant.agents.parser import Decision, ReplyParser, first_of
from research_assistant.agents.prompt import as_text
from research_assistant.agents.reading.reader import refusal_of
from research_assistant.agents.styles.base import Expect, Round, Style
from research_assistant.agents.token_stream import TokenStream
from research_assistant.agents.turn import Stopped, Turn
from research_assistant.models.failures import ContextOverflow, ServerFailure, with_retries
from research_assistant.prompts import read_prompt

if TYPE_CHECKING:
    from research_assistant.agents.agent import ResearchAgent

NO_REPLY = "Most of it went on waiting for the model's server."
"""In the error of a timeout that looks like an outage, which a study runs again."""

_LEARNING = threading.Lock()


@dataclass(kw_only=True)
class Request:
    """What the model is asked, and what it may reply."""

    agent: ResearchAgent
    turn: Turn
    style: Style
    question: str
    context: str
    """What the model is told of its surroundings."""
    rounds: list[Round]
    inputs: dict[str, Any]
    expect: Expect
    callbacks: Callbacks
    closing: bool = False
    """Whether the model is ordered to answer now."""
    streaming: bool = False

    def ask(self) -> Decision:
        """The reply, got through the turn, which counts it and may record or replay it."""
        decision = self.turn.ask_model(self)
        if refusal := refusal_of(first_of(decision).reply):
            raise Stopped("error", refusal)
        return decision

    def send(self) -> Decision:
        """Ask the model: again after a passing fault, and with less each time that it overflows."""
        agent, style, expect = self.agent, self.style, self.expect
        usual = expect == Expect(tools=tuple(agent.toolbox.definitions)) and style is agent.style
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
        output = self.expect.output
        parser = ReplyParser(style=self.style, toolbox=self.agent.toolbox, output=output)
        decision = cast(Decision, parser.invoke(reply, RunnableConfig(callbacks=self.callbacks)))
        if self.streaming and not isinstance(decision, list):
            self._token_stream().close(decision.reading.answer)
        return decision

    def _variables(self, room: int) -> tuple[dict[str, Any], int]:
        """The prompt's variables, and their size."""
        agent, style, context, today = (
            self.agent,
            self.style,
            self.context,
            self.turn.briefing.today,
        )
        history = self.inputs.get("chat_history", self.inputs.get("history", ()))
        history, recalled = window.split_memory(history, room // 2)
        question = recalled + self.question
        question += f"\n\n{self.expect.output.instruction}" if self.expect.output else ""
        asked = window.size(context + question)
        rounds = window.fit_rounds(self.rounds, room - asked)
        used = asked + window.size_of_rounds(rounds)
        history = window.fit_history(history, style, room - used)
        work = style.scratchpad(rounds, agent.toolbox)
        if "today" in agent.prompt.partial_variables:
            context = context.removeprefix(today).lstrip()
        variables = {
            **self.inputs,
            "input": question,
            "today": today,
            "context": context,
            "chat_history": history,
            "agent_scratchpad": _with_closing(work) if work and self.closing else work,
        }
        variables |= {name: as_text(name, variables[name]) for name in agent.as_texts}
        return variables, used + sum(window.size(str(message.content)) for message in history)

    def _attempt(self, pipeline: Runnable[Any, Any], variables: dict[str, Any]) -> Any:
        """Run the pipeline on a thread, so that the deadline or an interrupt can end the wait."""
        turn, callbacks, answer = self.turn, self.callbacks, None
        tokens = self._token_stream() if self.streaming else None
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
        return TokenStream(self.style, self.turn.listener, self.turn.withholds)


def _with_closing(work: list[BaseMessage]) -> list[BaseMessage]:
    """The scratchpad, and the order to answer now. Some templates refuse two user messages."""
    closing = read_prompt("closing")
    if isinstance(work[-1], HumanMessage):
        return [*work[:-1], HumanMessage(f"{work[-1].content}\n\n{closing}")]
    return [*work, HumanMessage(closing)]
