"""What the workers do for a report: write its outline, and research each section."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pydantic import BaseModel

from research_assistant.agents.output import OutputType
from research_assistant.agents.turn import TurnInput
from research_assistant.errors import ReplayError, SettingsError, ToolError
from research_assistant.events import Notice
from research_assistant.library.passages import cut_excerpt
from research_assistant.library.terms import match_terms
from research_assistant.prompts.loading import read_prompt
from research_assistant.provenance import note_input
from research_assistant.redaction import redact_all
from research_assistant.results import Answer, Source
from research_assistant.runtime.arm import Arm
from research_assistant.runtime.workers import Ask
from research_assistant.store.typed_values import as_json
from research_assistant.studies.reading import choose_budget, fit_sources, sum_usage
from research_assistant.studies.report.quoting import (
    MOST_QUOTED,
    Choice,
    offer_sentences,
    quote_chosen,
)
from research_assistant.tools.sql.database import SchemaUnreadable

MOST_SECTIONS = 8
_MOST_GUIDED_SECTIONS = 3
_SURVEYED = 30
_PASSAGES = 12
_LISTED = re.compile(r"^\s*(?:[-*•]|#{2,}|\d\d?[.)、])\s*(.{3,300})$", re.MULTILINE)


class Section(NamedTuple):
    """One entry of the outline."""

    heading: str
    question: str


class _Entry(BaseModel):
    heading: str
    question: str


class _Outline(BaseModel):
    sections: list[_Entry]


@dataclass
class Budget:
    """`max_cost`, which all the questions of a report share."""

    limit: float | None
    answers: list[Answer] = field(default_factory=list)

    def ask(self, arm: Arm, ask: Ask, asked: TurnInput, arm_name: str | None = None) -> Answer:
        """Put a question to the job's arm, or to the one named, if any money is left."""
        spent = sum_usage(self.answers)
        if not self.limit or (arm.model.is_free and not arm.settings.has_judge_model):
            return ask(asked, arm_name)
        if spent.requests and spent.cost is None and not arm.model.is_free:
            raise SettingsError(
                f"`max_cost` cannot be kept: `{arm.model.name}` has no known price."
            )
        if (left := self.limit - (spent.cost or 0)) <= 0:
            error = f"The report's cost reached ${spent.cost:.4g}. Raise `max_cost`."
            return Answer(question=asked.question, text="", status="budget", error=error)
        self.answers.append(ask(replace(asked, max_cost=left), arm_name))
        return self.answers[-1]


@dataclass(frozen=True)
class WriteOutline:
    """The task that shows the model a little of many sources, and asks it for an outline."""

    topic: str
    budget: Budget

    def __call__(self, arm: Arm, ask: Ask) -> Answer:
        max_bytes = choose_budget(arm.model)
        found = _search(arm, self.topic, _SURVEYED if max_bytes > 10_000 else 6, 1)
        chars = max(200, max_bytes // 2 // max(len(found), 1) - 150)
        shown = [replace(each, text=cut_excerpt(each.text, self.topic, chars)) for each in found]
        most = _MOST_GUIDED_SECTIONS if arm.model.guided else 5
        request = read_prompt("topic").format(topic=self.topic, most=most)
        question = _describe_database(arm, max_bytes // 4) + request
        passages = tuple(fit_sources(shown, max_bytes * 3 // 4))
        asked = TurnInput(question, output=OutputType(_Outline), passages=passages)
        answer = self.budget.ask(arm, ask, asked)
        entries = as_json(answer.value)["sections"] if answer.value else []
        return replace(answer, value=entries[: most if arm.model.guided else MOST_SECTIONS])


def read_outline(given: Any) -> list[Section]:
    """The user's own outline: headings, a text with one on each line, or headings' questions."""
    if given is None:
        return []
    if isinstance(given, str):
        given = re.findall(r"(?m)^[ \t#*•-]*(\S.*)$", given)
    pairs = list(given.items()) if isinstance(given, Mapping) else []
    pairs += [(each, each) for each in given] if isinstance(given, list | tuple) else []
    if not (pairs and all(isinstance(t, str) and t.strip("#* \n") for p in pairs for t in p)):
        raise SettingsError(
            '`outline` must be a list of headings, such as ["Benefits", "Harms"], or a dict that '
            "gives each heading its question."
        )
    sections = (Section(*(" ".join(text.split()).strip("#* ") for text in p)) for p in pairs)
    return list({section.heading: section for section in sections}.values())


def read_sections(outline: Answer, topic: str) -> list[Section]:
    """The outline's sections. A model that would not write JSON may have written a list."""
    if outline.status not in ("answered", "invalid", "cut_off"):
        return []
    entries = [(each["heading"], each["question"]) for each in outline.value or ()]
    entries = entries or [(line, line) for line in _LISTED.findall(outline.text)[:MOST_SECTIONS]]
    tidy = (Section(*(" ".join(text.split()).strip("#* ") for text in entry)) for entry in entries)
    return list(dict.fromkeys(each for each in tidy if all(each))) or [Section(topic, topic)]


@dataclass(frozen=True)
class WriteSection:
    """The task that answers a section's question, starting from the passages that match it."""

    topic: str
    section: Section
    budget: Budget

    def __call__(self, arm: Arm, ask: Ask) -> Answer:
        try:
            return self._write(arm, ask, may_quote=True)
        except ReplayError:  # In an earlier release's recording, a small model wrote prose.
            return self._write(arm, ask, may_quote=False)

    def _write(self, arm: Arm, ask: Ask, *, may_quote: bool) -> Answer:
        question, model = self.section.question, arm.model
        found = _search(arm, f"{question} {self.topic}"[:1500], _PASSAGES, 3)
        # A small model does better with just the passages than with tools, unless it needs SQL.
        database = arm.resources.database(arm.settings)
        tables = " ".join(database.list_tables()) if database and model.guided else ""
        no_sql = model.guided and not match_terms(question, [tables])[0]
        uses_reader = no_sql or not arm.style().uses_tools
        max_bytes = choose_budget(model) * 2 // (3 if uses_reader else 5)
        quotes = uses_reader and model.guided and may_quote
        if quotes:  # The topic's words would crowd out those of a short heading.
            found = offer_sentences(
                [*_search(arm, question[:1500], _PASSAGES, 3), *found], question
            )
        passages = () if model.guided and not uses_reader else tuple(fit_sources(found, max_bytes))
        if uses_reader and not passages:
            return Answer(question=question, text="", status="answered", model=model.name)
        text = read_prompt("section_question").format(topic=self.topic, question=question)
        if quotes:
            text += f"\n{read_prompt('findings').format(most=MOST_QUOTED)}"
            asked = TurnInput(text, output=OutputType(Choice), passages=passages)
            return quote_chosen(self.budget.ask(arm, ask, asked, "chooser"))
        if uses_reader and model.guided:
            text += f"\n{read_prompt('findings_recorded')}"
        asked = TurnInput(text, passages=passages)
        return self.budget.ask(arm, ask, asked, "reader" if uses_reader else None)


def _search(arm: Arm, query: str, k: int, per_document: int) -> list[Source]:
    if not arm.searcher.names:
        return []
    try:
        found = arm.searcher.find(query, k, None, per_document)
        if found.partial and not found.sources:
            raise ToolError(" ".join(found.gaps))
    except ToolError as error:
        raise ToolError(f"The report cannot go on. {error}") from None
    if found.partial:
        arm.resources.listener(Notice(" ".join(found.gaps)))
    return list(redact_all(found.sources, arm.secrets))


def _describe_database(arm: Arm, chars: int) -> str:
    # It comes from the resources because a replay's arm has no database, yet asks the same.
    database = arm.resources.database(arm.settings)
    note_input("schema")
    try:
        return f"A database:\n{database.describe(chars, plain=True)}\n\n" if database else ""
    except SchemaUnreadable as error:
        raise ToolError(str(error)) from None
