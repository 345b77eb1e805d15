"""The guide: it takes a small model through a question, a part and a source at a time."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.callbacks import Callbacks
from langchain_core.messages import AIMessage

from research_assistant.agents import context_window as window
from research_assistant.agents.agent import ResearchAgent
from research_assistant.agents.conversation import RESULTS
from research_assistant.agents.decisions import Decision, Move, make_decision
from research_assistant.agents.guidance import computing, documents, parts
from research_assistant.agents.guidance.findings import Finding, find_unsupported_figures
from research_assistant.agents.guidance.jobs import Jobs, Moves
from research_assistant.agents.guidance.matching import find_subject_words
from research_assistant.agents.guidance.sources import Documents, Finder, OwnTools, Place, Tables
from research_assistant.agents.language import detect_language
from research_assistant.agents.reading.replies import ensure_unique_id
from research_assistant.agents.reading.results import Reading
from research_assistant.agents.turn import Stopped, Turn
from research_assistant.evidence.numerals import find_numerals
from research_assistant.tools.base import ResearchTool

_NAMED_PLACES = 8
_LIKELY = 0.3
_GUIDED_STYLES = ("tools", "functions", "react", "json")
"""Those that are only a notation for calls, in which a job can be written."""
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")

Route = tuple[parts.Part, list[Place]]
"""A part, and the sources to try for it."""


def start_guide(
    agent: ResearchAgent, turn: Turn, memory: Any, callbacks: Callbacks
) -> Iterator[Decision] | None:
    """The decisions of a guide, if this turn has one. They end when the model is to lead."""
    if not (agent.model.guided and turn.tools and agent.takes_other_prompts) or turn.input.passages:
        return None
    return _decide(turn, Guide(Jobs(agent, turn, callbacks), memory).moves())


def _decide(turn: Turn, moves: Iterator[Move]) -> Iterator[Decision]:
    def get_move() -> Move:
        with turn.deadline.apply():
            return next(moves)

    move = Move()
    while not turn.must_answer and (move := turn.traffic.ask_guide(get_move)).calls:
        calls = tuple(ensure_unique_id(call, ()) for call in move.calls)
        yield make_decision(AIMessage(""), Reading(calls=calls), turn.style)
    turn.guide, turn.first_tools = None, move.first_tools
    if move.answer is not None:
        yield make_decision(AIMessage(move.answer), Reading(answer=move.answer), turn.style)


class Guide:
    """The guide of one turn."""

    def __init__(self, jobs: Jobs, memory: Any) -> None:
        self._jobs, self._turn = jobs, jobs.turn
        self._finder = Finder(jobs.turn, jobs.context)
        self._language = detect_language(jobs.question)
        messages, self._recalled = window.split_memory(memory, jobs.agent.budget.bytes // 2)
        self._history = [
            each.model_copy(update={"additional_kwargs": each.additional_kwargs | {RESULTS: ()}})
            for each in messages
        ]

    def moves(self) -> Iterator[Move]:
        """The calls to make, and last of all the answer, or a handover to the model."""
        understanding = parts.understand(self._jobs, self._history, self._recalled)
        routes = [self._route(part) for part in understanding.parts]
        if handover := self._hand_over(routes):
            yield handover
        elif all(part.kind == parts.TALK and not places for part, places in routes):
            yield Move(answer=self._talk(self._turn.input.question, alone=True))
        else:
            if all(part.kind == parts.MATH and not places for part, places in routes):
                routes, understanding = routes[:1], parts.Understanding(understanding.parts[:1])
            findings: list[Finding] = []
            for at, (part, places) in enumerate(routes):
                if at and not understanding.compares and _may_depend_on(routes[at], routes[at - 1]):
                    earlier, said = routes[at - 1][0], findings[-1].text
                    whole = parts.resolve_follow_up(self._jobs, part, earlier, said)
                    part, places = routes[at] = self._route(whole)
                findings.append((yield from self._answer(part, places, findings)))
            yield Move(answer=self._convert_to_type(self._join(understanding, findings), findings))

    def _route(self, part: parts.Part) -> Route:
        """The sources to try for a part. What is there corrects the kind that the model gave."""
        places, question = self._finder.places(part), part.question
        has_figures = len(find_numerals(_YEAR.sub("", question), words=True)) > 1
        if part.kind in parts.AS_TYPED:
            # A sum needs figures. If the message has none, they may be in a table.
            needs_data = part.kind == parts.MATH and not has_figures
            return part, [p for p in places if p.is_sure or (needs_data and _is_likely(p))][:1]
        wants_a_figure = part.kind == parts.DATA or not places
        is_sum = part.kind == parts.PYTHON or (has_figures and wants_a_figure)
        if is_sum and not (places and (places[0].score or not find_subject_words(question))):
            return parts.Part(parts.MATH, question), []
        return (part, places) if places else (parts.Part(parts.TALK, question), [])

    def _hand_over(self, routes: Sequence[Route]) -> Move | None:
        """The model leads where the guide has no job for a part, or for the style or prompt."""
        turn, finder = self._turn, self._finder
        tools: list[str] = []
        leads = turn.style.name not in _GUIDED_STYLES or self._jobs.agent.custom_prompt is not None
        for part, places in routes:
            best = places[0] if places else None
            if isinstance(best, OwnTools):
                tools, leads = [*tools, *best.names], True
            elif part.kind == parts.OTHER or (part.kind == parts.MATH and not finder.python):
                tools, leads = [*tools, *turn.tools], True
            elif part.kind != parts.TALK or best:
                tool: ResearchTool | None = finder.python or finder.sql
                if isinstance(best, Documents):
                    tool = finder.search
                elif isinstance(best, Tables) and best.in_database and part.kind != parts.PYTHON:
                    tool = finder.sql
                tools += [tool.name] if tool else []
        return Move(first_tools=tuple(dict.fromkeys(tools))) if leads else None

    def _answer(
        self, part: parts.Part, places: Sequence[Place], earlier: Sequence[Finding]
    ) -> Moves[Finding]:
        """Try each source in turn, until one has the answer."""
        looked_in: tuple[str, ...] = ()
        problem = ""
        for place in places:
            finding = yield from self._ask(place, part)
            looked_in, problem = looked_in + finding.looked_in, problem or finding.problem
            if finding.text:
                return finding
        if part.kind == parts.TALK:
            own = self._talk(part.question, alone=False)
            return Finding(f"{self._language.from_memory}\n\n{own}" if looked_in else own)
        if part.kind == parts.MATH and (python := self._finder.python):
            known = [finding.text for finding in earlier if finding.text]
            asked = parts.add_last_exchange(self._turn.input.question, self._history)
            return (yield from computing.calculate(self._jobs, python, "\n".join([*known, asked])))
        return Finding("", looked_in, problem)

    def _ask(self, place: Place, part: parts.Part) -> Moves[Finding]:
        jobs, search, question = self._jobs, self._finder.search, part.question
        if isinstance(place, Tables):
            in_python = part.kind == parts.PYTHON
            return (yield from computing.ask_tables(jobs, self._finder, place, question, in_python))
        if not (isinstance(place, Documents) and search):
            return Finding()
        if part.kind == parts.SUMMARY:
            return (yield from documents.summarise(jobs, search, place, question))
        if part.kind == parts.LIST and search.libraries:
            return (yield from documents.list_matching(jobs, search, question))
        return (yield from documents.find_fact(jobs, search, place, question))

    def _talk(self, message: str, alone: bool) -> str:
        turn = self._turn
        return self._jobs.write(
            "talk",
            computing.add_briefing(self._jobs, message),
            history=[*self._history, self._recalled],
            output=turn.input.output if alone else None,
            streaming=alone and turn.streams,
        )

    def _join(self, understanding: parts.Understanding, findings: Sequence[Finding]) -> str:
        """The parts' answers as one, with what was not found and where it was looked for."""
        language, question = self._language, self._turn.input.question
        texts = [
            finding.text or language.not_found_part.format(part.question)
            for part, finding in zip(understanding.parts, findings, strict=True)
        ]
        if not any(finding.text for finding in findings):
            texts = [language.not_found]
        elif understanding.compares and all(finding.text for finding in findings):
            text = language.remind("\n".join([*texts, f"Question: {question}"]))
            verdict = self._jobs.write("compare", text, form=r"[^\n]+")
            texts = texts if find_unsupported_figures(self._turn, verdict) else [verdict, *texts]
        missing = [finding for finding in findings if not finding.text]
        places = list(dict.fromkeys(place for each in missing for place in each.looked_in))
        named = ", ".join(places[:_NAMED_PLACES]) + (", …" if places[_NAMED_PLACES:] else "")
        closing = [named and language.looked_in.format(named), *(each.problem for each in missing)]
        texts.append(" ".join(dict.fromkeys(filter(None, closing))))
        return "\n\n".join(dict.fromkeys(filter(None, texts)))

    def _convert_to_type(self, text: str, findings: Sequence[Finding]) -> str:
        """The answer as a value of the type that `output=` asks for, if it asks for one."""
        if not (output := self._turn.input.output):
            return text
        if any(finding.is_unconfirmed for finding in findings):  # A value has no room to say so.
            raise Stopped("invalid", text, text)
        if any(finding.text for finding in findings):
            asked = f"{text}\n\nQuestion: {self._turn.input.question}"
            return self._jobs.write("value", asked, output=output)
        if not output.allows_none:
            raise Stopped("invalid", text, text)
        return json.dumps(None)


def _is_likely(place: Place) -> bool:
    return isinstance(place, Tables) and place.score >= _LIKELY


def _may_depend_on(route: Route, before: Route) -> bool:
    """Whether a part may go on from the one before. It does not if it names another source."""
    (part, places), (_, earlier) = route, before
    if part.kind in parts.AS_TYPED or not (places and earlier):
        return False
    best = places[0]
    is_named = isinstance(best, Documents) and best.is_named
    is_named |= _is_likely(best) and len(find_subject_words(part.question)) > 2
    return not is_named or best.name == earlier[0].name
