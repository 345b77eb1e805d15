"""A report from a table. Code writes all but the paragraphs on what the studies found."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from research_assistant.agents.turn import TurnInput
from research_assistant.evidence.claims import find_citation_marks, find_claims, split_sentences
from research_assistant.evidence.statements import Statement, find_statements
from research_assistant.prompts.loading import read_prompt
from research_assistant.results import Answer, Check, Origin, Source, Verdict, format_retraction
from research_assistant.runtime.arm import Arm
from research_assistant.runtime.workers import Ask
from research_assistant.studies.report.figures import CellChecker, check_value
from research_assistant.studies.report.joining import Report, choose_words, has_prose, sum_parts
from research_assistant.studies.report.table import Estimate, Line, Table, Value
from research_assistant.studies.report.tasks import Budget, Section
from research_assistant.studies.report.tidying import tidy_paragraph
from research_assistant.studies.study import make_key

_FINDINGS = Section("Findings", "What did the study find?")
_OPENING = re.compile(r"(?i)[\d. ]*(?:introduction|background|opening|overview|引言|背景)")
_CLOSING = re.compile(r"(?i)[\d. ]*(?:conclusions?|结论)")
_MARKUP = re.compile(r"[\\`*\[\]|$~]|<(?=[A-Za-z/!?])|&(?=#?\w+;)|(?<!\w)_|_(?!\w)")
_SAME_STUDY = re.compile(r"\s*(?:Its?|They|Their|(?:In t|T)h(?:is|at|e) (?:study|trial))\b")
_WIDEST = 6
"""How many of the table's columns fit across a page, beside the study's."""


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


def list_parts(table: Table, outline: Sequence[Section], together: int) -> list[Part]:
    """The requests for a report. With no outline, each study has a paragraph of its own."""
    studies = [study for study in table.studies if table.list_values(study)]
    size = together if outline else 1
    groups = [tuple(studies[at : at + size]) for at in range(0, len(studies), size)]
    return [
        Part(section, group, tuple(map(table.make_passage, group)))
        for section in outline or [_FINDINGS]
        if not (_OPENING.fullmatch(section.heading) or _CLOSING.fullmatch(section.heading))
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
) -> Report:
    """The report as one answer. `checked` says whether the model's sentences are checked."""
    writer = _Writer(topic, table, checked, f"# {' '.join(topic.split())}")
    headings = [section.heading for section in outline or [_FINDINGS]]
    opening = next(filter(_OPENING.fullmatch, headings), "Introduction")
    closing = next(filter(_CLOSING.fullmatch, headings), "Conclusion")
    headings = headings if opening in headings else [opening, *headings]
    headings = headings if closing in headings else [*headings, closing]
    for heading in headings:
        if heading == closing:
            writer.write_left_out()
            writer.write_pooled()
        writer.add(f"\n\n## {heading}")
        for part, answer in written:
            if part.section.heading == heading:
                writer.write_part(part, answer)
        if heading == opening:
            writer.write_opening()
            writer.write_table()
        elif heading == closing:
            writer.write_conclusion()
    return replace(
        sum_parts(topic, [answer for _, answer in written]),
        text=writer.text,
        sources=tuple(table.sources.values()),
        checks=tuple(writer.checks),
        artifacts=tuple(home / estimate.plot for estimate in table.estimates),
        origin=Origin(workspace=table.workspace),
    )


@dataclass
class _Writer:
    """A report's text so far, with its checks."""

    topic: str
    table: Table
    checked: bool
    text: str
    checks: list[Check] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)
    covered: set[str] = field(default_factory=set)
    """The studies that a paragraph has been about."""

    def add(self, text: str, checks: Iterable[Check] = ()) -> None:
        self.checks += [replace(check, start=check.start + len(self.text)) for check in checks]
        self.text += text

    def write_opening(self) -> None:
        table, count = self.table, _count(len(self.table.studies), "study", "studies")
        self.add(f"\n\nThis report covers {count}: {self._list_studies(table.studies)}. ")
        self.add("It rests on the values in the table below, each cited to its paper and page.")
        if table.missing:
            self.add(f" The table is unfinished: it lacks {_count(table.missing, 'document')}.")

    def write_table(self) -> None:
        self.add("\n\n### Table of the studies")
        names = list(self.table.columns)
        for at in range(0, len(names), _WIDEST):
            shown = names[at : at + _WIDEST]
            heads = " | ".join(_escape(name.replace("_", " ")) for name in shown)
            self.add(f"\n\n| Study | {heads} |\n|{'---|' * (len(shown) + 1)}")
            for line in self.table.lines:
                self._write_row(line, shown)
        described = (f"{name}: {words.rstrip('.')}" for name, words in self.table.columns.items())
        self.add(f"\n\n*{_escape('; '.join(described))}.*")

    def _write_row(self, line: Line, names: Sequence[str]) -> None:
        values = {value.column: value for value in line.values if value.column in names}
        cited = [*map(self.table.get_source, values.values())]
        marks = _cite(cited or self.table.list_sources(line.study))
        self.add(f"\n| {_escape(line.study)}{format_retraction(line.paper)}{marks} |")
        for name in names:
            self.add(" ")
            if name in values:
                self._write_value(values[name])
            else:
                self.add(line.gaps[name])
            self.add(" |")

    def _write_value(self, value: Value) -> None:
        text = _escape(value.text)
        self.add(text, [check_value(value, self.table, text=text)])
        self.add(" (corrected)" * value.corrected + f" ({value.state})" * (not value.is_sound))

    def write_part(self, part: Part, answer: Answer) -> None:
        words = choose_words(self.topic)
        text = tidy_paragraph(answer, self.seen) if has_prose(answer) else ""
        if text := re.sub(r"(?m)^#+ .*$\n*", "", text).strip():
            self.add("\n\n")
            if len(part.studies) == 1:
                named = CellChecker(text, self.table, self.topic, part.studies).studies
                self.add("" if part.studies[0] in named else f"**{_escape(part.studies[0])}.** ")
                self.covered.update(part.studies)
            self._write_sentences(replace(answer, text=text), part, _find_verdicts(answer))
        elif part.section == _FINDINGS:
            self._write_study(part.studies[0])
        elif answer.status == "answered":
            self.add(
                f"\n\n*{words['repeated']}*" if self.text.rpartition("\n")[2][:1] == "#" else ""
            )
        if text and answer.status == "cut_off":
            self.add(f"\n\n*{words['cut_off']}*")
        elif answer.status != "answered":
            studies = _escape(", ".join(part.studies))
            self.add(f"\n\n*{words['unwritten']} ({studies}): {_escape(answer.error or '')}*")

    def _write_sentences(self, answer: Answer, part: Part, judged: Mapping[str, Check]) -> None:
        """Add the model's sentences. Code chooses their citations, in place of the model's."""
        shown = dict(zip((source.number for source in answer.sources), part.studies, strict=False))
        context: Sequence[str] = part.studies
        for sentence in split_sentences(answer.text, find_claims(answer.text, shown)):
            text = answer.text[sentence.start : sentence.end]
            for start, end, _ in reversed(find_citation_marks(text, shown)):
                text = text[:start].rstrip(" ") + text[end:]
            if not (len(context) == 1 and _SAME_STUDY.match(text)):
                context = [shown[n] for n in sentence.cited if n in shown] or context
            checker = CellChecker(text, self.table, self.topic, context)
            checks = checker.check()
            context = checker.studies or context
            self.covered.update(checker.studies)
            cited = checker.choose_sources(checks) if re.search(r"\w", text) else []
            end = max([len(text.rstrip(".。:| \n")), *(c.start + len(c.text) for c in checks)])
            whole = text[:end] + _cite(cited) + text[end:]
            if verdict := judged.get(text.strip()):
                source, start = cited[0] if cited else None, whole.index(whole.strip())
                checks.insert(0, replace(verdict, text=whole.strip(), start=start, source=source))
            self.add(whole, checks if self.checked else ())

    def write_left_out(self) -> None:
        """Give the values of each study that the model left out, or say why it has none."""
        if left := [study for study in self.table.studies if study not in self.covered]:
            self.add("\n\n### Other studies" if self.covered else "")
            for study in left:
                self._write_study(study)

    def _write_study(self, study: str) -> None:
        self.covered.add(study)
        self.add(f"\n\n**{_escape(study)}.**")
        for line in self.table.list_lines(study):
            for at, value in enumerate(line.values):
                self.add(f"{';' if at else ' It reports'} {_escape(value.column)}: ")
                self._write_value(value)
            cited = _cite(map(self.table.get_source, line.values))
            paper = _cite(self.table.list_sources(study))
            self.add(f"{cited}." if cited else f" No values were extracted from it{paper}.")
            self.add(f" Its row failed: {_escape(line.error)}" if line.error else "")

    def write_pooled(self) -> None:
        self.add("\n\n## Pooled estimate" if self.table.estimates else "")
        for estimate in self.table.estimates:
            self._write_estimate(estimate.words, estimate)
            self.add(" The forest plot shows each study's estimate.")
            self.add("".join(f"\n\n{_escape(note)}" for note in estimate.notes))

    def _write_estimate(self, words: str, estimate: Estimate) -> None:
        text, at = f"\n\n{_escape(words)}", 0
        verdict: Verdict = "not_checked" if estimate.doubt else "derived"
        checks = []
        for figure in estimate.figures:
            start = text.index(f" {figure}", at) + 1
            at = start + len(figure)
            check = Check(kind="number", text=figure, start=start, supported=True, verdict=verdict)
            checks.append(replace(check, reason=estimate.doubt))
        self.add(text, checks)

    def write_conclusion(self) -> None:
        table, pooled = self.table, self.table.estimates
        empty = [study for study in table.studies if not table.list_values(study)]
        count = _count(len(table.studies), "study", "studies")
        for estimate in pooled:
            self._write_estimate(estimate.conclusion, estimate)
        self.add(f"\n\nThe table has values for {len(table.studies) - len(empty)} of {count}")
        self.add(f", and none for {self._list_studies(empty)}." if empty else ".")
        self.add("" if pooled else " They were not pooled, so no overall effect is claimed.")
        states = Counter(
            "corrected" if v.corrected and v.is_sound else v.state for v in table.values
        )
        names = {"supported": "supported by a quotation", "corrected": "corrected by a person"}
        if counts := [f"{n} {names.get(state, state)}" for state, n in states.most_common()]:
            self.add(f" It has {_count(len(table.values), 'value')}: {', '.join(counts)}.")
        if doubted := list(dict.fromkeys(v.study for v in table.values if not v.is_sound)):
            self.add(f" Check the marked values of {self._list_studies(doubted)} before use.")
        if gone := list(dict.fromkeys(line.study for line in table.lines if line.paper.retracted)):
            self.add(f" Retracted: {self._list_studies(gone)}.")

    def _list_studies(self, studies: Sequence[str]) -> str:
        *others, last = (_escape(s) + _cite(self.table.list_sources(s)) for s in studies)
        return f"{', '.join(others)} and {last}" if others else last


def _find_verdicts(answer: Answer) -> dict[str, Check]:
    """The judge's verdicts, by the words of their sentences."""
    statements: dict[int, Statement] = {each.start: each for each in find_statements(answer)}
    judged = (c for c in answer.checks if c.kind == "statement" and c.start in statements)
    return {statements[check.start].words: check for check in judged}


def _cite(sources: Iterable[Source]) -> str:
    every = list(sources)
    paged = {source.locator for source in every if source.page}
    numbers = sorted({s.number for s in every if s.page or s.locator not in paged})
    return " " * bool(numbers) + "".join(f"[{number}]" for number in numbers)


def _count(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


def _escape(text: str) -> str:
    """A cell's text on one line, with nothing that is read as markup or as a citation."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", " ".join(text.split()))
