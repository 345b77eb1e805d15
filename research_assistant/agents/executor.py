"""The one `AgentExecutor`, for every style. However it is called, a question is the same turn."""

import math
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from langchain_classic.agents import AgentExecutor
from langchain_core.agents import AgentAction, AgentFinish, AgentStep
from langchain_core.callbacks import CallbackManagerForChainRun
from langchain_core.runnables import RunnableConfig
from pydantic import Field, SkipValidation

from research_assistant import waiting
from research_assistant.agents.agent import ResearchAgent
from research_assistant.agents.briefing import Briefing
from research_assistant.agents.conversation import Conversation
from research_assistant.agents.deck import Deck
from research_assistant.agents.loop import Limits, Loop
from research_assistant.agents.turn import Turn
from research_assistant.deadline import Deadline
from research_assistant.errors import SettingsError
from research_assistant.events import Event, Listener, ignore
from research_assistant.agents.tracing import traced
from research_assistant.models.wire import ECHOED
from research_assistant.results import Answer
from research_assistant.settings import Verify


class _Inputs(dict[str, Any]):
    """`AgentExecutor` hands only its inputs from step to step, so they carry the turn."""

    listener: Listener | None = None
    streaming = False
    loop: Loop


class ResearchExecutor(AgentExecutor):
    """Its output has the text under "output", and the whole `Answer` under "answer"."""

    agent: ResearchAgent
    conversation: Conversation = Field(repr=False)
    brief: Callable[[], Briefing] = Field(repr=False)
    deck: SkipValidation[Deck] = Field(repr=False)
    listener: Listener = Field(ignore, repr=False)
    max_cost: float | None = None
    verify: Verify = "flag"
    instructions: str = Field("", repr=False)

    def answer(self, question: str, listener: Listener, *, streaming: bool = False) -> Answer:
        inputs = _Inputs(input=question)
        inputs.listener, inputs.streaming = listener, streaming
        answer: Answer = self.invoke(inputs)["answer"]
        return answer

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        with self.conversation.taking_turn(), traced(self.listener):
            return super().invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await waiting.in_thread(lambda: self.invoke(input, config, **kwargs))

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        return waiting.iterate(lambda put: self._produce(put, input, config, kwargs))

    def astream(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        return waiting.aiterate(lambda put: self._produce(put, input, config, kwargs))

    def _produce(
        self, put: Callable[[Any], None], input: Any, config: RunnableConfig | None, options: Any
    ) -> None:
        with self.conversation.taking_turn(), traced(self.listener):
            for chunk in super().stream(input, config, **options):
                put(chunk)

    def prep_inputs(self, inputs: Any) -> dict[str, Any]:
        prepared = _Inputs(super().prep_inputs(inputs))
        question = prepared.get("input")
        if not isinstance(question, str) or not question.strip():
            raise SettingsError(f"The question must be some text, not {question!r}.")
        given = inputs if isinstance(inputs, _Inputs) else prepared
        limits = Limits(
            max_steps=self.max_iterations,
            timeout=self.max_execution_time or math.inf,
            max_cost=self.max_cost,
            on_limit=self.early_stopping_method,
        )
        agent = self.agent
        tape = self.deck.tape(question, agent, self.tools)
        briefing = tape.briefing(lambda: agent.guidance.briefing(self.brief(), question))
        turn = Turn(
            question=question,
            style=agent.style.name,
            model=agent.model,
            deadline=Deadline.current().within(limits.timeout),
            briefing=briefing,
            ledger=self.conversation.ledger,
            verify=self.verify,
            given=f"{briefing.today}\n{self.instructions}",
            tape=tape,
            listener=given.listener or self.listener,
            # Tokens cannot be taken back, so an answer that may be repaired is held.
            streaming=given.streaming and self.verify != "repair",
        )
        tools: dict[str, Any] = {tool.name: tool for tool in self.tools}
        prepared.streaming = given.streaming
        prepared.loop = Loop(agent=agent, tools=tools, limits=limits, turn=turn)
        return prepared

    def prep_outputs(
        self, inputs: Any, outputs: dict[str, Any], return_only_outputs: bool = False
    ) -> dict[str, Any]:
        turn, answer = inputs.loop.turn, outputs["answer"]
        extras = turn.last_reply.additional_kwargs if turn.last_reply else {}
        self.conversation.remember(answer, {k: v for k, v in extras.items() if k in ECHOED})
        if inputs.streaming and not turn.streaming and answer.text:
            turn.listener(Event(kind="token", text=answer.text))
        turn.listener(Event(kind="answer", text=answer.text, answer=answer))
        return outputs if return_only_outputs else {**inputs, **outputs}

    def _iter_next_step(
        self,
        name_to_tool_map: Any,
        color_mapping: Any,
        inputs: Any,
        intermediate_steps: Any,
        run_manager: CallbackManagerForChainRun | None = None,
    ) -> Iterator[AgentFinish | AgentAction | AgentStep]:
        answer = yield from inputs.loop.step(inputs, run_manager)
        if answer is not None:
            answer = inputs.loop.turn.tape.finish(answer)
            self.deck.count(answer)
            yield AgentFinish({"output": answer.text, "answer": answer}, answer.text)

    def _should_continue(self, iterations: int, time_elapsed: float) -> bool:
        return True  # `Loop` keeps the limits, and names the one that ended the question.

    def _get_tool_return(self, next_step_output: Any) -> None:
        return None  # `Loop` sees to `return_direct` too.

    def _consume_next_step(self, values: Any) -> Any:
        # A question can end in the middle of a step, and an answer sent back has no actions.
        if values and isinstance(values[-1], AgentFinish):
            return values[-1]
        return [(step.action, step.observation) for step in values if isinstance(step, AgentStep)]
