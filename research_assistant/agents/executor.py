"""The executor: the loop that takes a question through the agent, the tools and the checks."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.agents import AgentAction, AgentFinish, AgentStep
from langchain_core.callbacks import CallbackManagerForChainRun as Run
from pydantic import Field, SkipValidation

from research_assistant.agents import limits
from research_assistant.agents.briefing import Briefing, add_files, find_database
from research_assistant.agents.calls import run_calls
from research_assistant.agents.changes import describe_changes
from research_assistant.agents.checking import Checker
from research_assistant.agents.decisions import (
    ReplyFinish,
    Steps,
    UnusableReply,
    get_first,
    make_action,
)
from research_assistant.agents.executor_base import ExecutorBase, RunInputs
from research_assistant.agents.guidance.guide import start_guide
from research_assistant.agents.reading.results import Call
from research_assistant.agents.traffic import Judge, Traffic
from research_assistant.agents.turn import Limits, Stopped, Turn
from research_assistant.deadline import Deadline
from research_assistant.errors import StoreError
from research_assistant.events import Event, Listener, Notice, ignore
from research_assistant.models.failures import ServerFailure
from research_assistant.results import Answer
from research_assistant.settings import Verify
from research_assistant.tools.base import ToolResult
from research_assistant.tools.journal import Journal
from research_assistant.waiting import Expired


class ResearchExecutor(ExecutorBase):
    """An `AgentExecutor` that also gathers evidence, counts cost and says how a question ended.

    Its output has the text under "output", and the whole `Answer` under "answer".
    """

    listener: Listener = Field(ignore, repr=False)
    max_cost: float | None = None
    verify: Verify = "flag"
    judge: Judge | None = Field(default=None, repr=False)
    open_traffic: Callable[[Turn], Traffic] | None = Field(default=None, repr=False)
    """Gives what records or replays a turn."""
    journal: SkipValidation[Journal] = Field(repr=False)

    def brief(self) -> Briefing:
        """Read what the model is told about today, the workspace and the database."""
        return self.agent.brief()

    def _iter_next_step(
        self,
        name_to_tool_map: Any,
        color_mapping: Any,
        inputs: Any,
        intermediate_steps: Any,
        run_manager: Any = None,
    ) -> Iterator[AgentFinish | AgentAction | AgentStep]:
        """One step. LangChain's loop calls this until it yields an `AgentFinish`."""
        if not intermediate_steps:
            inputs.turn = self._start_turn(inputs, run_manager)
        turn, checker = inputs.turn, Checker(self.verify, self.judge, self.agent.instructions)
        with limits.abandon_on_error(turn):
            try:
                answer = yield from self._take_step(
                    inputs, intermediate_steps, run_manager, checker
                )
            except (Stopped, ServerFailure, Expired) as cause:
                stop = limits.explain_stop(turn, cause)
                turn.traffic.note_stop(stop.status, stop.error)
                answer = checker.check(turn, stop.status, stop.text, stop.error)
        if answer is not None:
            yield self._finish_turn(turn, answer, inputs)

    def _start_turn(self, inputs: RunInputs, run: Run) -> Turn:
        asked, agent, seconds = inputs.turn_input, inputs.agent, self.max_execution_time
        self.journal.begin_turn()
        turn = Turn(
            input=asked,
            model=agent.model,
            style=agent.style.start(),
            toolbox=agent.toolbox,
            tools=inputs.tools,
            limits=Limits(
                steps=self.max_iterations,
                seconds=seconds,
                cost=asked.max_cost or self.max_cost,
                asks_for_best_answer=self.early_stopping_method == "generate",
            ),
            deadline=Deadline.current().within(math.inf if seconds is None else seconds),
            listener=asked.listener or self.listener,
            ledger=self.conversation.ledger,
            journal=self.journal,
            streams=asked.streaming and not asked.output and self.verify != "repair",
        )
        if self.open_traffic:
            turn.traffic = self.open_traffic(turn)
        turn.input = replace(asked, passages=tuple(map(turn.add_source, asked.passages)))
        turn.guide = start_guide(agent, turn, inputs.history, run.get_child())
        return turn

    def _take_step(
        self, inputs: RunInputs, steps: Steps, run: Run, checker: Checker
    ) -> Generator[AgentAction | AgentStep, None, Answer | None]:
        """Ask the agent, then run its calls or check its answer. Returns an answer that stands."""
        turn = inputs.turn
        turn.has_streamed = False
        if turn.direct_result is not None:
            return checker.check(turn, "answered", turn.direct_result)
        limits.check_before_step(turn)
        if not turn.briefing.text:
            turn.briefing = turn.traffic.read_briefing(partial(self._read_briefing, turn))

        # The agent: prompt | bound model | parser. For a small model, a guide decides instead.
        steps, variables = self._prepare_intermediate_steps(steps), inputs.variables
        try:
            decision = next(turn.guide, None) if turn.guide else None
            decision = decision or inputs.agent.plan(steps, run.get_child(), turn, **variables)
        except UnusableReply as error:
            decision = [error.action]
        limits.check_after_reply(turn, get_first(decision).reading)

        # The checks. An objection goes back to the model as the result of a step.
        if isinstance(decision, ReplyFinish):
            answer = checker.check(turn, "answered", decision.log)
            if not (objection := checker.find_objection(turn, answer)):
                return answer
            turn.repairs += 1
            call = Call("", {}, problem=objection)
            decision = [make_action(call, decision.reply, decision.reading, turn.style)]
        else:
            turn.iterations += 1

        # The tools.
        for action in decision:
            run.on_agent_action(action, color="green")
            yield action
        results = run_calls(decision, turn, run.get_child(), self._explain_unusable)
        for step, action in zip(results, decision, strict=True):
            action.step = step
            if self.verbose:
                run.on_text(step.observation, color="blue", end="\n")
            yield AgentStep(action=action, observation=step.observation)
        return None

    def _read_briefing(self, turn: Turn) -> Briefing:
        """It is read once a turn, so that the server can keep the prompt's start cached."""
        asked = turn.input
        with turn.deadline.apply():
            briefing = add_files(self.brief(), asked.question, asked.files, turn.tools.values())
        hint = describe_changes(self.conversation, self.journal, turn.tools.values())
        hint += f"{ToolResult(sources=asked.passages).text}\n\n" if asked.passages else ""
        return replace(briefing, hint=hint)

    def _finish_turn(self, turn: Turn, answer: Answer, inputs: RunInputs) -> AgentFinish:
        """Save the answer to the conversation and the memory, and tell the listener."""
        database = find_database(turn.tools.values())
        answer = self.journal.finish_turn(answer, database, self.conversation.versions)
        try:
            answer = turn.traffic.finish(answer)
        except StoreError as error:  # A full disk must not cost the answer.
            self.listener(Notice(f"This answer is not in the recording. {error}"))
        answer = self.conversation.remember(answer, turn.last_reply)
        memory = self.memory
        if memory and memory is not self.conversation.memory and answer.text:
            key = getattr(memory, "input_key", None) or "input"
            memory.save_context({key: inputs[key]}, {"output": answer.text})
        if turn.input.streaming and answer.text and not turn.has_streamed:
            turn.listener(Event(kind="token", text=answer.text))
        turn.listener(Event(kind="answer", text=answer.text, answer=answer))
        return AgentFinish({"output": answer.text, "answer": answer}, answer.text)
