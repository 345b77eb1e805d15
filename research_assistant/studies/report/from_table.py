"""A report from a table. Code writes all but the paragraphs on what the studies found."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from research_assistant.agents.turn import TurnInput
from research_assistant.evidence.claims import find_citation_marks, find_claims, split_sentences
from research_assistant.evidence.statements import Statement, find_statements
from research_assistant.prompts.loading import read_prompt
from research_assistant.results import Answer, Check, Origin, Source
from research_assistant.runtime.arm import Arm
from research_assistant.runtime.workers import Ask
from research_assistant.studies.report import from_cells
from research_assistant.studies.report.draft import Draft, Text, cite, escape
from research_assistant.studies.report.figures import CellChecker
from research_assistant.studies.report.joining import Report, has_prose, sum_parts
from research_assistant.studies.report.table import Table
from research_assistant.studies.report.tasks import Budget, Section
from research_assistant.studies.report.tidying import tidy_paragraph
from research_assistant.studies.report.words import choose_words
from research_assistant.studies.study import make_key

_FINDINGS = Section("Findings", "What did the study find?")
_ROLES = re.compile(
    r"(?i)[\d. ]*(?:(?P<introduction>introduction|background|opening|overview|引言|背景)"
    r"|(?P<methods>methods?|方法)|(?P<limitations>limitations|局限性?)"
    r"|(?P<conclusion>conclusions?|结论))"
)
"""The headings of the sections that code writes."""
_SAME_STUDY = re.compile(r"\s*(?:Its?|They|Their|(?:In t|T)h(?:is|at|e) (?:study|trial))\b")
_STUDIES_TOGETHER = 8
_STUDIES_TOGETHER_IF_SMALL = 2


@dataclass(frozen=True)
class Part:
    """One request: what a few studies show about one section's question."""

    section: Section
    studies: tuple[str, ...]
    passages: tuple[Source, ...]

    @property
    def key(self) -> str:
        """It changes only with the values that the model is shown."""
        return make_key(*self.section, *(passage.text for passage in self.passages))


def list_parts(table: Table, outline: Sequence[Section], is_small: bool) -> list[Part]:
    """The requests for a report. With no outline, each study has a paragraph of its own.

    Code writes that of a pooled study better than a small model does.
    """
    pooled = {effect.study for each in table.estimates for effect in each.effects}
    skipped = pooled if is_small and not outline else ()
    studies = [
        study for study in table.studies if table.list_values(study) and study not in skipped
    ]
    size = 1 if not outline else _STUDIES_TOGETHER_IF_SMALL if is_small else _STUDIES_TOGETHER
    groups = [tuple(studies[at : at + size]) for at in range(0, len(studies), size)]
    return [
        Part(section, group, tuple(map(table.make_passage, group)))
        for section in outline or [_FINDINGS]
        if not _ROLES.fullmatch(section.heading)
        for group in groups
    ]


@dataclass(frozen=True)
class WritePart:
    """The task that puts a few studies' values into words."""

    topic: str
    part: Part
    budget: Budget

    def __call__(self, arm: Arm, ask: Ask) -> Answer:
        part = self.part
        question = read_prompt("table_question").format(
            topic=self.topic,
            question=part.section.question,
            studies="; ".join(part.studies),
            most=len(part.studies) + 2,
        )
        return self.budget.ask(arm, ask, TurnInput(question, passages=part.passages))


def join_parts(
    topic: str,
    table: Table,
    outline: Sequence[Section],
    written: Sequence[tuple[Part, Answer]],
    home: Path,
    *,
    checked: bool,
    is_small: bool,
) -> Report:
    """The report as one answer. `checked` says whether the model's sentences are checked."""
    draft = Draft(table, words := choose_words(topic))
    writer = _Writer(topic, draft, checked, is_small)
    headings = [section.heading for section in outline] or [words["methods"], words["findings"]]
    roles = {found.lastgroup: h for h in headings if (found := _ROLES.fullmatch(h))}
    opening = roles.get("introduction", words["introduction"])
    closing = roles.get("conclusion", words["conclusion"])
    headings = [*[opening] * (opening not in headings), *headings]
    headings += [closing] * (closing not in headings)
    ending = next(each for each in headings if each in (closing, roles.get("limitations")))
    draft.add(f"# {' '.join(topic.split())}")
    for heading in headings:
        if heading == ending:
            writer.write_left_out()
            draft.add(f"## {words['pooled']}" * bool(table.estimates))
            from_cells.write_pooled(draft)
        draft.add(f"## {heading}")
        if outline and not _ROLES.fullmatch(heading):
            writer.write_section([each for each in written if each[0].section.heading == heading])
        elif heading == words["findings"]:
            writer.write_findings(written)
        if heading == opening:
            from_cells.write_opening(draft)
        if heading == roles.get("methods", opening):
            from_cells.write_methods(draft)
        if heading == closing:
            from_cells.write_conclusion(draft)
        if heading == roles.get("limitations", closing):
            from_cells.write_limitations(draft, words["limitations"] * (heading == closing))
    whole = Text("\n\n").join(draft.paragraphs)
    return replace(
        sum_parts(topic, [answer for _, answer in written]),
        text=whole.text,
        sources=tuple(table.sources.values()),
        checks=whole.checks,
        artifacts=tuple(home / estimate.plot for estimate in table.estimates),
        origin=Origin(workspace=table.workspace),
    )


@dataclass
class _Writer:
    """Puts the model's paragraphs in a draft, and has code write those that it left out."""

    topic: str
    draft: Draft
    checked: bool
    is_small: bool
    seen: set[str] = field(default_factory=set)
    covered: set[str] = field(default_factory=set)
    """The studies that a paragraph has been about."""

    def write_findings(self, written: Sequence[tuple[Part, Answer]]) -> None:
        paragraphs = {part.studies[0]: (part, answer) for part, answer in written}
        for study in self.draft.table.studies:
            if not (study in paragraphs and self._write_part(*paragraphs[study])):
                from_cells.write_study(self.draft, study)
            if study in paragraphs:
                self._write_failure(*paragraphs[study])
            self.covered.add(study)

    def write_section(self, written: Sequence[tuple[Part, Answer]]) -> None:
        before = len(self.draft.paragraphs)
        for part, answer in written:
            self._write_part(part, answer)
            self._write_failure(part, answer)
        if len(self.draft.paragraphs) == before:
            self.draft.add(f"*{self.draft.words['nothing_more']}*")

    def write_left_out(self) -> None:
        """Give the values of each study that the model left out, or say why it has none."""
        if left := [study for study in self.draft.table.studies if study not in self.covered]:
            self.draft.add(f"### {self.draft.words['others']}" * bool(self.covered))
        for study in left:
            from_cells.write_study(self.draft, study)

    def _write_failure(self, part: Part, answer: Answer) -> None:
        words, studies = self.draft.words, escape(", ".join(part.studies))
        if answer.status == "cut_off":
            self.draft.add(f"*{words['cut_off']}*")
        elif answer.status != "answered":
            self.draft.add(f"*{words['unwritten']} ({studies}): {escape(answer.error or '')}*")

    def _write_part(self, part: Part, answer: Answer) -> bool:
        """Add the model's paragraph, and say whether any of it was fit to add."""
        text = (
            tidy_paragraph(answer, self.seen, strictly=self.is_small) if has_prose(answer) else ""
        )
        if not (text := re.sub(r"(?m)^#+ .*$\n*", "", text).strip()):
            return False
        lead = ""
        if len(part.studies) == 1:
            named = CellChecker(text, self.draft.table, self.topic, part.studies).studies
            lead = "" if part.studies[0] in named else f"**{escape(part.studies[0])}.** "
            self.covered.update(part.studies)
        judged = _find_verdicts(answer)
        self.draft.add(Text(lead) + self._cite_sentences(replace(answer, text=text), part, judged))
        return True

    def _cite_sentences(self, answer: Answer, part: Part, judged: Mapping[str, Check]) -> Text:
        """The model's sentences. Code chooses their citations, in place of the model's."""
        shown = dict(zip((source.number for source in answer.sources), part.studies, strict=False))
        context: Sequence[str] = part.studies
        paragraph = Text()
        for sentence in split_sentences(answer.text, find_claims(answer.text, shown)):
            text = answer.text[sentence.start : sentence.end]
            for start, end, _ in reversed(find_citation_marks(text, shown)):
                text = text[:start].rstrip(" ") + text[end:]
            if not (len(context) == 1 and _SAME_STUDY.match(text)):
                context = [shown[n] for n in sentence.cited if n in shown] or context
            checker = CellChecker(text, self.draft.table, self.topic, context)
            checks = checker.check()
            context = checker.studies or context
            self.covered.update(checker.studies)
            cited = checker.choose_sources(checks) if re.search(r"\w", text) else []
            end = max([len(text.rstrip(".。:| \n")), *(c.start + len(c.text) for c in checks)])
            whole = text[:end] + cite(cited) + text[end:]
            if verdict := judged.get(text.strip()):
                source, start = cited[0] if cited else None, whole.index(whole.strip())
                checks.insert(0, replace(verdict, text=whole.strip(), start=start, source=source))
            paragraph += Text(whole, tuple(checks) if self.checked else ())
        return paragraph


def _find_verdicts(answer: Answer) -> dict[str, Check]:
    """The judge's verdicts, by the words of their sentences."""
    statements: dict[int, Statement] = {each.start: each for each in find_statements(answer)}
    judged = (c for c in answer.checks if c.kind == "statement" and c.start in statements)
    return {statements[check.start].words: check for check in judged}
