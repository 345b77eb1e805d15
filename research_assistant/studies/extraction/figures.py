"""Having a small model find a number: first its table row or sentence, and then the figure there.

Such a model cannot copy a quotation faithfully, and mixes up the figures of a long passage. So it
only chooses, among what code has found, and code gives the value and the quotation.
"""

import json
import tomllib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cache
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder

from research_assistant.agents.context_window import measure
from research_assistant.agents.turn import TurnInput
from research_assistant.documents import Document
from research_assistant.evidence.words import find_terms
from research_assistant.models.grammar import literal, one_of
from research_assistant.prompts.loading import LAST_FIXED, read_prompt
from research_assistant.studies.extraction.cells import check_cell
from research_assistant.studies.extraction.columns import Column
from research_assistant.studies.extraction.labels import Label
from research_assistant.studies.extraction.matching import Match, Matcher, Question
from research_assistant.studies.extraction.snippets import Snippet, write_snippets

_MOST_BYTES = 1100
_MOST_SENTENCES = 2
_LIKELY = 0.5
_OPENING_CHARS = 40
_NONE = "not given"
_UNSURE = "the words around the figure do not show that it is this column's"


@dataclass(frozen=True)
class _Choice:
    """The figure that was chosen for a column, and all that it might have been."""

    question: Question
    chosen: Match
    matches: Sequence[Match]
    count: "_Choice | None" = None
    """For a group's size, the count that the document gives out of it."""


def is_number(column: Column) -> bool:
    return bool(_get_kinds(column) & {"integer", "number"}) and "enum" not in column.output.schema


def ask_for_figures(
    document: Document,
    columns: Sequence[Column],
    labels: Sequence[Label],
    ask: Callable[[TurnInput], str],
) -> dict[str, dict[str, Any]]:
    """The cells of the row that has these labels.

    A column of the whole paper that no snippet answers, such as its year, is left out.
    """
    about = "".join(f"; {label.column}: {label.text}" for label in labels)
    wanted = [
        (c.name.replace("_", " "), _write_question(c) + about, _get_kinds(c) == {"integer"})
        for c in columns
    ]
    finder = _Finder(matcher := Matcher(document, wanted), ask)
    asked = dict(zip(matcher.questions, columns, strict=True))
    # A group's size comes last, as it depends on where its count was found.
    for question in sorted(asked, key=lambda each: each.wants == "size"):
        finder.find(question, asked[question])
    cells: dict[str, dict[str, Any]] = {}
    for question, column in asked.items():
        choice = finder.choices.get(question)
        if choice and (question.arm or finder.is_related(choice)):
            cells[column.name] = finder.make_cell(choice, column, document, labels)
        elif question.arm:
            cells[column.name] = {"value": None}
    return cells


@dataclass
class _Finder:
    """The search for one row's figures."""

    matcher: Matcher
    ask: Callable[[TurnInput], str]
    choices: dict[Question, _Choice] = field(default_factory=dict)
    places: dict[Question, Snippet | None] = field(default_factory=dict)
    """Where each subject is reported. Figures that are compared stand together."""

    def find(self, question: Question, column: Column) -> None:
        count = self._find_partner(question, is_size=False) if question.wants == "size" else None
        matches = [
            each
            for each in self.matcher.match(question, [count.chosen.snippet] if count else [])
            if _is_share(question, each) or column.output.accepts(each.figure.value)
        ]
        if count:
            figure = count.chosen.figure
            given = (m for m in matches if m.lead >= 0 and figure.fits_size(m.figure.value))
            if size := next(given, None) or self.matcher.find_denominator(figure):
                self.choices[question] = _Choice(question, size, matches, count)
                return
            if count.question.wants == "count" and figure.kind != "percent":
                large = [m for m in matches if int(m.figure.value) >= int(figure.value)]
                matches = large or matches
        if question.wants == "size":
            good = (m.snippet for m in matches if m.score > matches[0].score * 0.75)
            shown = list(dict.fromkeys(good))[:2]
        else:
            shown = list(filter(None, [self._choose_place(question, matches)]))
        if chosen := self._choose_figure(question, [m for m in matches if m.snippet in shown]):
            self.choices[question] = _Choice(question, chosen, matches)

    def is_related(self, choice: _Choice) -> bool:
        share = self.matcher.measure_subject(choice.question, choice.chosen)
        return choice.question.wants == "size" or share > 0.3

    def make_cell(
        self, choice: _Choice, column: Column, document: Document, labels: Sequence[Label]
    ) -> dict[str, Any]:
        """A cell is supported only if the words around its figure point to it too."""
        chosen, decisive = choice.chosen, choice.count or choice
        # The arms' figures stand or fall together.
        alike = (
            self.matcher.list_alike(decisive.question) if decisive.question.wants != "size" else []
        )
        together = [decisive, *(self.choices.get(q) for q in alike if q is not decisive.question)]
        is_clear = all(
            c and self.matcher.is_clear(c.question, c.chosen, c.matches) for c in together
        )
        value, doubt = chosen.figure.value, "" if is_clear else _UNSURE
        if is_share := _is_share(choice.question, chosen):
            if not (size := self._find_partner(choice.question, is_size=True)):
                return {"value": None}
            doubt = f"worked out as {value}% of {size.chosen.figure.value}"
            value = str(round(float(value) * int(size.chosen.figure.value) / 100))
        page = document.pages[chosen.snippet.page]
        cell = {"value": json.loads(value), "quote": chosen.snippet.quote}
        checked = check_cell(cell, column, document, labels)
        cell |= {"found": True, "page": page.number, "ocr": page.ocr}
        if (
            checked["found"]
            and checked["supported"] is False
            and chosen.figure.terms
            and not is_share
        ):
            return cell | {"supported": False, "reason": checked["reason"]}
        return cell | {"supported": None if doubt else True, "reason": doubt}

    def _find_partner(self, question: Question, *, is_size: bool) -> _Choice | None:
        """The size of this count's group, or a figure that is measured in this group."""
        own = question.arm.keys()
        others = (c for c in self.choices.values() if (c.question.wants == "size") == is_size)
        return next((c for c in others if c.question.arm.keys() == own), None)

    def _choose_place(self, question: Question, matches: Sequence[Match]) -> Snippet | None:
        """The row or sentence that reports the subject. Of a row, the model sees only the name."""
        alike = self.matcher.list_alike(question)
        if alike[0] in self.places:
            place = self.places[alike[0]]
            if not place or any(m.snippet is place and m.lead > -1 for m in matches):
                return place
            alike = [question]
        if not matches:
            return None
        fit = self.matcher.measure_subject(question, matches[0])
        options = self._list_places(alike, fit)
        # A small model is too ready to say that what is there in other words is not given.
        names = [*options, _NONE] if fit < _LIKELY else list(options)
        text = write_snippets(list(options.values()), labels_only=True)
        said = self._choose("place", text, _write_subject(question, alike), names)
        self.places[question] = options.get(said)
        return options.get(said)

    def _list_places(self, alike: Sequence[Question], fit: float) -> dict[str, Snippet]:
        """The likeliest, by the words that name each. The worse they `fit`, the more are listed."""
        scores: Counter[Snippet] = Counter()
        for question in alike:
            scores.update({m.snippet: m.score for m in reversed(self.matcher.match(question))})
        places: dict[str, Snippet] = {}
        for snippet, score in (ranked := scores.most_common()):
            if score < ranked[0][1] * (0.9 if fit >= _LIKELY else 0.6):
                break
            name, listed = snippet.label, [*places.values(), snippet]
            if not snippet.table:
                name = name[:_OPENING_CHARS].rsplit(" ", 1)[0]
            is_few = sum(not each.table for each in listed) <= _MOST_SENTENCES
            if not places or (
                is_few and measure(write_snippets(listed, labels_only=True)) <= _MOST_BYTES
            ):
                places.setdefault(name, snippet)
        return places

    def _choose_figure(self, question: Question, matches: Sequence[Match]) -> Match | None:
        matches = [each for each in matches if each.lead > -1] or matches
        options: dict[str, Match] = {}
        for each in matches:
            if each.score >= matches[0].score * (0.85 if each.snippet.table else 0.5):
                options.setdefault(each.figure.value + "%" * _is_share(question, each), each)
        if not options or (len(options) == 1 and matches[0].snippet.table):
            return next(iter(options.values()), None)
        text = write_snippets(list(dict.fromkeys(each.snippet for each in options.values())))
        return options.get(self._choose("figure", text, question.text, [*options, _NONE]))

    def _choose(self, job: str, text: str, question: str, options: Sequence[str]) -> str:
        if len(options) == 1:
            return options[0]
        form = one_of(map(literal, options))
        request = f"{text}\n\nQuestion: {question}"
        return self.ask(TurnInput(request, form=form, prompt=_make_prompt(job))).strip()


def _is_share(question: Question, match: Match) -> bool:
    return question.wants == "count" and match.figure.kind == "percent"


def _write_subject(question: Question, alike: Sequence[Question]) -> str:
    """The words that a question shares with that of another arm."""
    words = question.text.split()
    for other in (each.text.split() for each in alike if each.arm != question.arm):
        blocks = SequenceMatcher(None, words, other, autojunk=False).get_matching_blocks()
        kept = (words[block.a : block.a + block.size] for block in blocks)
        words = [
            w for run in kept if find_terms(" ".join(run)) & question.subject.keys() for w in run
        ] or words
    return " ".join(words).removesuffix(" the").removesuffix(" in")


def _write_question(column: Column) -> str:
    """Its description, after its name if the description is too short to stand alone."""
    name, description = column.name.replace("_", " "), column.description.rstrip(".")
    is_short = len(find_terms(description)) < 3 and not find_terms(name) <= find_terms(description)
    return f"{name}: {description}" if is_short else description


def _get_kinds(column: Column) -> set[str]:
    schema = column.output.schema
    return {str(part.get("type")) for part in schema.get("anyOf", [schema])} - {"null"}


@cache
def _make_prompt(name: str) -> ChatPromptTemplate:
    job = tomllib.loads(read_prompt(name, "toml"))
    messages: list[BaseMessage] = [SystemMessage(job["system"].strip())]
    for example in job["examples"]:
        messages += [HumanMessage(example["user"].strip()), AIMessage(example["reply"])]
    messages[-1].additional_kwargs[LAST_FIXED] = True
    work = MessagesPlaceholder("agent_scratchpad", optional=True)
    return ChatPromptTemplate([*messages, ("human", "{input}"), work])
