"""One step of the agent loop, and every way in which a question can end."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from langchain_core.agents import AgentAction, AgentStep
from langchain_core.callbacks import CallbackManagerForChainRun
from langchain_core.messages import AIMessage

from research_assistant.agents.agent import ResearchAgent
from research_assistant.agents.calls import Tools, reject, run_calls
from research_assistant.agents.parser import unpack
from research_assistant.agents.pretence import asks_about_code, only_pretends
from research_assistant.agents.reading.reader import CUT_OFF, refusal_of, with_new_id
from research_assistant.agents.reading.values import Reading
from research_assistant.agents.styles.base import Expect, Round
from research_assistant.agents.tape import LACKING, EndOfTape
from research_assistant.agents.turn import Turn
from research_assistant.errors import SettingsError, StyleError
from research_assistant.models.failures import ServerFailure
from research_assistant.prompts import read_prompt
from research_assistant.results import Answer, Step
from research_assistant.waiting import Expired

Stepping = Generator[AgentAction | AgentStep, None, Answer | None]
"""Yields what happens in a step, and returns the answer if the step ended the question."""

_REPEATS = 2
"""After the first repeated call the model is told; after this many it is made to answer."""
_CUT_OFFS = 3
NO_TOOLS = "You have no tools. Answer from what you know."


@dataclass(frozen=True, kw_only=True)
class Limits:
    max_steps: int | None
    timeout: float
    max_cost: float | None
    on_limit: Literal["generate", "force"] | str


@dataclass(frozen=True, kw_only=True)
class Loop:
    """The work on one question."""

    agent: ResearchAgent
    tools: Tools
    limits: Limits
    turn: Turn

    def step(self, inputs: dict[str, Any], run: CallbackManagerForChainRun | None) -> Stepping:
        try:
            return self._limit_reached() or (yield from self._ask_and_act(inputs, run))
        except ServerFailure as failure:
            return self.turn.answer("error", error=str(failure))
        except StyleError as lack:
            # A comparison goes on past it, so its recording must have it too.
            ended = self.turn.answer("error", error=str(lack))
            self.turn.tape.keep_failure(LACKING, str(lack))
            self.turn.tape.finish(ended)
            raise
        except EndOfTape as end:
            return self.turn.answer(end.status, error=end.error)
        except Expired as expired:
            if self.turn.deadline.cancelled:
                raise
            error = f"No answer within {self.limits.timeout:g} s. Raise `timeout`. {expired}"
            return self.turn.answer("timeout", error=error.strip())
        except BaseException:
            self.turn.deadline.cancel()
            raise

    def _ask_and_act(
        self, inputs: dict[str, Any], run: CallbackManagerForChainRun | None
    ) -> Stepping:
        turn, expect = self.turn, self._expect()
        watched = expect.tools and self._may_pretend()
        turn.pretends = partial(only_pretends, tools=self.tools) if watched else None
        decision = self.agent.decide(turn, inputs, expect, run.get_child() if run else None)
        reply, reading = unpack(decision)
        turn.count(reply)
        if refusal := refusal_of(reply):
            return turn.answer("error", error=refusal)
        turn.repairs += _strayed(reading)
        if reading.calls and not self.tools:
            reading = Reading(problem=NO_TOOLS)
            decision = decision[:1] if isinstance(decision, list) else decision
        if ending := self._ending(reading, expect):
            return None if self._sent_back(ending, reply, reading) else ending
        assert isinstance(decision, list)
        for action in decision:
            if run:
                run.on_agent_action(action, color="green")
            yield action
        reading = self._with_new_ids(reading)
        if reading.calls:
            steps = run_calls(reading.calls, self.tools, turn, run.get_child() if run else None)
        else:
            steps = iter([reject(turn, reading.problem, "format")])
        told = []
        for step, action in zip(steps, decision, strict=True):
            told.append(self._told(step))
            yield AgentStep(action=action, observation=told[-1])
        turn.rounds.append(Round(reply=reply, reading=reading, observations=tuple(told)))
        return self._direct_answer(reading)

    def _told(self, step: Step) -> str:
        if step.fault == "loop":
            return f"{step.observation}\n\n{read_prompt('repeated')}"
        return self.agent.guidance.observation(step, self.turn.question)

    def _sent_back(self, answer: Answer, reply: AIMessage, reading: Reading) -> bool:
        """Give the model one chance to do work that it only wrote out, and one to mend claims."""
        turn = self.turn
        claims = dict.fromkeys(check.text for check in answer.checks if not check.supported)
        if answer.status != "answered" or not self.tools:
            return False
        if turn.pretends and turn.pretends(answer.text):
            problem = read_prompt("unrun")
        elif turn.verify == "repair" and claims and not turn.draft:
            problem = read_prompt("unsupported").replace("{claims}", "; ".join(claims))
            turn.draft = answer
        else:
            return False
        told = reject(turn, problem, "evidence").observation
        turn.rounds.append(Round(reply=reply, reading=reading, observations=(told,)))
        turn.sent_back, turn.repairs = turn.sent_back + 1, turn.repairs + 1
        return True

    def _may_pretend(self) -> bool:
        turn = self.turn
        tried = any(step.fault not in ("format", "arguments") for step in turn.steps)
        wanted = self.tools and turn.tape.sends_back_pretence
        return bool(wanted) and not tried and not asks_about_code(turn.question)

    def _expect(self) -> Expect:
        turn, guidance = self.turn, self.agent.guidance
        repeats = sum(step.fault == "loop" for step in turn.steps)
        repeating = repeats >= _REPEATS and turn.steps[-1].fault == "loop"
        if self._out_of_steps() or repeating:
            return Expect(tools=())
        return guidance.expect(turn.question, turn.briefing, self.tools, turn.steps)

    def _out_of_steps(self) -> bool:
        taken = len(self.turn.rounds) - self.turn.sent_back
        return self.limits.max_steps is not None and taken >= self.limits.max_steps

    def _limit_reached(self) -> Answer | None:
        turn, max_cost = self.turn, self.limits.max_cost
        if turn.deadline.expired:
            raise Expired
        if max_cost and turn.usage.requests and not turn.model.embedded:
            if turn.usage.cost is None:
                raise SettingsError(
                    f"`max_cost` cannot be kept: the price of `{turn.model.name}` is not known, or "
                    "its server counts no tokens. Limit the run with `max_steps` instead."
                )
            if turn.usage.cost >= max_cost:
                error = f"The cost reached ${turn.usage.cost:.4g}. Raise `max_cost`."
                return turn.answer("budget", error=error)
        if self._out_of_steps() and self.limits.on_limit == "force":
            return self._step_limit("")
        return None

    def _ending(self, reading: Reading, expect: Expect) -> Answer | None:
        text = reading.answer or ""
        is_answer = not reading.calls and not reading.problem
        if self._out_of_steps() and not (is_answer and self.turn.draft):
            return self._step_limit(text)
        if is_answer:
            return self.turn.answer("answered", text)
        if reading.problem == CUT_OFF:
            earlier = [
                round_.reading for round_ in self.turn.rounds if round_.reading.problem == CUT_OFF
            ]
            if len(earlier) + 1 >= _CUT_OFFS or (text and earlier) or self._told_to_answer(expect):
                error = "The model's replies were cut off at the length limit. Raise `max_tokens`."
                return self.turn.answer("cut_off", text, error)
        if self._told_to_answer(expect):
            error = "The model kept repeating a call, and gave no answer when told to."
            return self.turn.answer("step_limit", error=error)
        return None

    def _told_to_answer(self, expect: Expect) -> bool:
        return bool(self.tools) and not expect.tools

    def _step_limit(self, text: str) -> Answer:
        error = f"Stopped after {self.limits.max_steps} steps. Raise `max_steps`."
        return self.turn.answer("step_limit", text, error)

    def _with_new_ids(self, reading: Reading) -> Reading:
        taken = {call.id for round_ in self.turn.rounds for call in round_.reading.calls}
        return replace(reading, calls=tuple(with_new_id(call, taken) for call in reading.calls))

    def _direct_answer(self, reading: Reading) -> Answer | None:
        step = self.turn.steps[-1]
        if len(reading.calls) == 1 and not step.failed and self.tools[step.tool].return_direct:
            return self.turn.answer("answered", self.turn.last_result.text)
        return None


def _strayed(reading: Reading) -> bool:
    return bool(reading.repaired or reading.problem or any(call.problem for call in reading.calls))
