"""Having the model work a result out, in more than one way where it can, and say what it is.

A small model's query often runs and answers another question, which no check of the figure can
find. But it seldom makes the same mistake under two prompts, so a result counts as confirmed when
two ways agree on it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool

from research_assistant.agents.guidance import rows
from research_assistant.agents.guidance.findings import Finding, find_unsupported_figures
from research_assistant.agents.guidance.jobs import NOT_FOUND, Jobs, Moves
from research_assistant.agents.language import detect_language
from research_assistant.agents.reading.results import Call, Reading
from research_assistant.agents.style import Expect, Round
from research_assistant.prompts.loading import read_prompt
from research_assistant.tools.base import ToolResult
from research_assistant.tools.sql.tool import NO_ROWS, WRONG_VALUE

_RETRIES = 2
_SPARE_STEPS = 3
"""These are left for the question's other parts, and not spent on confirming a result."""
_AGAIN = read_prompt("try_again")
_MOST_LINES = 8
"""A longer result is given as it is: the model would take minutes to copy it, and drop rows."""
_ERROR_CHARS = 200
_NOTHING = re.compile(r"nan|NaT|None|np\.float64\(nan\)|.*\nNULL|Empty DataFrame(?s:.*)")


@dataclass(frozen=True)
class Way:
    """One way to work a result out."""

    job: str
    tool: BaseTool
    """The tool that the model is told of."""
    text: str
    complete: Callable[[str], Call]
    """Makes the call that is run from the query or code that the model wrote."""
    columns: frozenset[str] = frozenset()
    """If the model writes SQL, the names of the tables' columns, in lower case."""
    may_decline: bool = False
    """Whether the model may say that the tables do not hold the answer."""


@dataclass
class Attempt:
    """The calls that the model has made in one way, and the last one's result."""

    way: Way
    rounds: list[Round] = field(default_factory=list)
    result: ToolResult = field(default_factory=lambda: ToolResult(failed=True))
    is_declined: bool = False
    was_unusable: bool = False
    """Whether the last reply had no call."""
    has_repeated: bool = False

    @property
    def output(self) -> str:
        return "\n".join(source.text for source in self.result.sources)

    @property
    def is_usable(self) -> bool:
        result, output = self.result, self.output
        is_empty = output in ("", NO_ROWS) or NO_ROWS in result.note or _NOTHING.fullmatch(output)
        went_wrong = result.failed or (WRONG_VALUE in result.note and len(self.rounds) == 1)
        return not went_wrong and bool(result.artifacts or not is_empty)

    @property
    def may_retry(self) -> bool:
        """Whether to ask again. Not after an empty result: the model would loosen a right query."""
        is_none = NO_ROWS in self.result.text and WRONG_VALUE not in self.result.note
        return not (self.is_declined or self.has_repeated or is_none)


def work_out(
    jobs: Jobs, way: Way, second_way: Way | None = None, last_resort: Way | None = None
) -> Moves[Finding]:
    """Work a result out, and say so if a second way is given and does not confirm it."""
    language = detect_language(jobs.question)
    attempts = [Attempt(each) for each in (way, second_way) if each]
    for attempt in attempts:
        if attempt is attempts[0] or jobs.steps_left > _SPARE_STEPS:
            yield from _try(jobs, attempt)
        if attempt.is_declined:
            return Finding()
    has_result = any(each.is_usable for each in attempts)
    # Another prompt fixes a failed query more often than a retry of the same one does.
    if last_resort and attempts[0].result.failed:
        attempts.insert(0, Attempt(last_resort))
    for _ in range(_RETRIES):
        if attempts[0].may_retry and not any(each.is_usable for each in attempts):
            yield from _try(jobs, attempts[0])
    if attempts[0].is_declined:
        return Finding()
    usable = [each for each in attempts if each.is_usable]
    # A query that did not run has not disagreed, so it is mended before the other is doubted.
    broken = next((each for each in attempts if each.rounds and each.result.failed), None)
    if has_result and broken and broken.may_retry and jobs.steps_left > _SPARE_STEPS:
        yield from _try(jobs, broken)
        usable += [broken] if broken.is_usable else []
    if usable[1:] and rows.are_alike(usable[0].output, usable[1].output, way.columns):
        if rows.is_rescaled(usable[0].output, usable[1].output):
            return _report(jobs, usable[0])  # The second may have made a percentage of anything.
        # Report the fuller result. In a tie take the later, whose prompt the server has cached.
        return _report(jobs, max(reversed(usable), key=lambda each: rows.count_values(each.output)))
    if usable:
        found = _report(jobs, usable[0])
        if second_way and found.text:
            return Finding(f"{found.text}\n\n{language.unconfirmed}", is_unconfirmed=True)
        return found
    if not (first := attempts[0].result).failed:
        return Finding(problem=language.no_rows)
    error = first.note.partition("\n")[0][:_ERROR_CHARS]
    return Finding(problem=f"{language.failed} {error}".strip())


def _try(jobs: Jobs, attempt: Attempt) -> Moves[None]:
    """Have the model write a call, after any that it has written, and run it."""
    way, rounds = attempt.way, attempt.rounds
    may_decline = way.may_decline and attempt.result.failed and not attempt.was_unusable
    expect = Expect(tools=(way.tool.name,), answer=may_decline)
    reading = jobs.act(way.job, way.tool, way.text, rounds, expect)
    attempt.is_declined = way.may_decline and NOT_FOUND in (reading.answer or "")
    call = next((each for each in reading.calls if not each.problem), None)
    attempt.was_unusable = call is None
    attempt.has_repeated = any(call and call.args == r.reading.calls[0].args for r in rounds)
    if call and not attempt.has_repeated:
        call = replace(call, id=f"attempt{len(rounds):02}")  # A server may use an id twice.
        (attempt.result,) = yield from jobs.run(way.complete("".join(map(str, call.args.values()))))
        told = f"{attempt.result.text}\n\n{_AGAIN}"
        rounds.append(
            Round(reply=AIMessage(""), reading=Reading(calls=(call,)), observations=(told,))
        )


def _report(jobs: Jobs, attempt: Attempt) -> Finding:
    """The model's sentence on a result, or else the result as it is."""
    way, language = attempt.way, detect_language(jobs.question)
    shown = f"```\n{attempt.output}\n```\n{attempt.result.note}".strip()
    if attempt.output.count("\n") < _MOST_LINES:
        last = replace(attempt.rounds[-1], observations=(language.remind(attempt.result.text),))
        rounds = [*attempt.rounds[:-1], last]
        answer = jobs.act(way.job, way.tool, way.text, rounds, Expect(tools=())).answer or ""
        if NOT_FOUND in answer:
            return Finding()
        named, left_out = rows.count_mentioned(answer, attempt.output) if way.columns else (0, 0)
        # A sentence may pick one row out. One that lists several, but not all, has dropped some.
        is_short_list = named > 1 and left_out
        if answer and not (is_short_list or find_unsupported_figures(jobs.turn, answer)):
            return Finding(f"{answer}\n\n{language.all_rows}\n\n{shown}" if left_out else answer)
    return Finding(f"{language.result}\n\n{shown}")
