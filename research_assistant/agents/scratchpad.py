"""LangChain's `intermediate_steps`, as the rounds of calls and results that the model is shown."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from langchain_core.agents import AgentAction
from langchain_core.messages import AIMessage

from research_assistant.agents.decisions import ReplyAction
from research_assistant.agents.pictures import list_pictures
from research_assistant.agents.reading.replies import ensure_unique_id
from research_assistant.agents.reading.results import Call, Reading
from research_assistant.agents.style import Round
from research_assistant.prompts.loading import read_prompt
from research_assistant.results import Step
from research_assistant.tools.base import Observation


def convert_step(action: AgentAction, observation: Any) -> tuple[ReplyAction, Step]:
    """An intermediate step in our terms, though another executor, or a user, may have made it."""
    if not isinstance(action, ReplyAction):
        args = action.tool_input
        call = Call(action.tool, args if isinstance(args, dict) else {"input": args})
        call, reading = ensure_unique_id(call, ()), Reading(calls=(call,))
        if action.tool == "_Exception":  # A stock executor's record of a parsing error.
            reading = Reading(problem=str(observation))
        reply = AIMessage(action.log)
        action = ReplyAction.model_construct(call=call, reply=reply, reading=reading)
    if isinstance(observation, Observation):
        action.pictures = list_pictures([observation.result])
    text, call = str(observation), action.call
    if action.step:
        same = text == action.step.observation
        return action, action.step if same else replace(action.step, observation=text)
    text = f"Error: {call.problem}" if call.problem else text
    failed = bool(action.reading.problem) or text.startswith("Error: ")
    return action, Step(tool=call.tool, args=call.args, observation=text, failed=failed)


def group_rounds(done: Sequence[tuple[ReplyAction, Step]], reminder: str) -> Iterator[Round]:
    """The steps, grouped by the reply that asked for them. `reminder` follows each good result."""
    for _, group in groupby(done, key=lambda pair: id(pair[0].reply)):
        actions, steps = zip(*group, strict=True)
        reply, reading = actions[0].reply, actions[0].reading
        if reading.calls:
            if len(actions) < len(reading.calls):  # Some were trimmed, but the reply has all.
                reply = AIMessage(reading.thought)
            reading = replace(reading, calls=tuple(action.call for action in actions))
        observations = tuple(_write_observation(step, reminder) for step in steps)
        failed = any(step.failed for step in steps)
        pictures = tuple(picture for action in actions for picture in action.pictures)
        yield Round(
            reply=reply,
            reading=reading,
            observations=observations,
            failed=failed,
            pictures=pictures,
        )


def _write_observation(step: Step, reminder: str) -> str:
    note = read_prompt("repeated") if step.fault == "loop" else "" if step.failed else reminder
    return f"{step.observation}\n\n{note}" if note else step.observation
