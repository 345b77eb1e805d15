"""Joining a report's sections under one numbering, with what was not found and not used."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from research_assistant.evidence.checks import check_answer
from research_assistant.evidence.claims import find_citation_marks
from research_assistant.evidence.statements import find_statements
from research_assistant.results import PLAN, UNUSABLE, Answer, Check, Origin, Source
from research_assistant.studies.reading import is_unfinished, sum_usage
from research_assistant.studies.report.tasks import Section
from research_assistant.studies.report.tidying import tidy_text
from research_assistant.studies.report.words import choose_words

_MOST_LISTED = 200
_NO_SOURCE = "[999]"
"""Replaces a citation of a source that the section never had, so that it stays unsupported."""


@dataclass(frozen=True, kw_only=True, repr=False)
class Report(Answer):
    """The `Answer` that `report` gives."""

    finished: bool = True
    """Whether every section was asked for, and none ended in an error that resuming retries."""


def join_sections(
    topic: str,
    outline: Answer,
    parts: Sequence[tuple[Section, Answer]],
    documents: Sequence[str],
    *,
    checked: bool,
) -> Report:
    """The report as one answer. `checked` says whether its claims are checked again."""
    words, seen = choose_words(topic), set[str]()
    answers = [answer for _, answer in parts]
    tidied = [replace(a, text=tidy_text(a, seen) if has_prose(a) else "") for a in answers]
    sources, numbers = _number_sources(tidied)
    text, missing = f"# {' '.join(topic.split())}", []
    checks: list[Check] = []
    for (section, written), answer, renumbered in zip(parts, tidied, numbers, strict=True):
        text += "\n\n"
        if answer.status != "answered" and not answer.text:
            text += f"## {section.heading}\n\n{words['unwritten']}: {answer.error}"
            continue
        if written.text and answer.sources and not answer.text:
            text += f"## {section.heading}\n\n*{words['repeated']}*"
            continue
        missing += [] if renumbered else [section.question]
        calls = [step.failed for step in answer.steps if step.tool not in (PLAN, UNUSABLE)]
        failure = f"\n\n*{words['failed']}*" if calls and all(calls) else ""
        failure += f"\n\n*{words['cut_off']}*" if answer.status == "cut_off" else ""
        if not (answer.text and answer.sources):
            text += f"## {section.heading}\n\n{words['nothing']}{failure}"
            continue
        body = f"## {section.heading}\n\n{_renumber_citations(answer, renumbered)}"
        own = replace(answer, question=topic, text=body, sources=tuple(renumbered.values()))
        found = _check_section(own, written, renumbered) if checked else []
        checks += [replace(check, start=check.start + len(text)) for check in found]
        text += body if renumbered else f"{body}\n\n*{words['uncited']}*"
        text += failure
    code = "\n".join(source.locator for source in sources if source.kind == "code")
    used = {source.locator for source in sources} | {name for name in documents if name in code}
    text += _write_list(words["not_found"], missing)
    text += _write_list(words["not_used"], [f"`{name}`" for name in documents if name not in used])
    failed = next((a for a in answers or [outline] if a.status != "answered"), None)
    if not (failed or sources):
        error = "The sources gave nothing on this topic. Try other words, or add documents."
        failed = replace(outline, status="error", error=error)
    return replace(
        sum_parts(topic, [outline, *answers]),
        text=text if parts else "",
        status=failed.status if failed else "answered",
        error=failed.error if failed else None,
        steps=tuple(step for answer in answers for step in answer.steps),
        sources=tuple(sources),
        checks=tuple(checks),
        artifacts=tuple(path for answer in answers for path in answer.artifacts),
        origin=_join_origins(outline, answers),
    )


def has_prose(answer: Answer) -> bool:
    """Whether a report uses the answer's text, or the whole sentences of it."""
    return answer.status in ("answered", "cut_off")


def sum_parts(topic: str, every: Sequence[Answer]) -> Report:
    """A report with no text yet, which has the status and the cost of these answers."""
    failed = next((answer for answer in every if answer.status != "answered"), None)
    return Report(
        finished=not any(map(is_unfinished, every)),
        question=topic,
        text="",
        status=failed.status if failed else "answered",
        error=failed.error if failed else None,
        usage=sum_usage(every),
        repairs=sum(answer.repairs for answer in every),
        seconds=sum(answer.seconds for answer in every),
        finished_at=max((answer.finished_at for answer in every), default=""),
        style="report",
        model=next((answer.model for answer in every if answer.model), ""),
    )


def _join_origins(outline: Answer, answers: Sequence[Answer]) -> Origin:
    origins = [answer.origin for answer in answers]
    return replace(
        next((answer.origin for answer in answers if answer.sources), outline.origin),
        kept=next((each.kept for each in origins if each.kept), ""),
        files={name: version for each in origins for name, version in each.files.items()},
        cells=tuple(cell for each in origins for cell in each.cells),
    )


def _number_sources(answers: Sequence[Answer]) -> tuple[list[Source], list[dict[int, Source]]]:
    """The sources in use, renumbered, and for each section a map from its old numbers to them.

    Passages from one page of one document become one source.
    """
    merged: dict[object, Source] = {}
    keys: list[dict[int, object]] = []
    for answer in answers:
        own = {s.number: s for s in answer.sources if answer.text}
        cited = [n for *_, numbers in find_citation_marks(answer.text, own) for n in numbers]
        rested_on = [c.source.number for c in answer.checks if c.source and not c.flagged]
        computed = [n for n, source in own.items() if source.kind in ("sql", "code") and not cited]
        keys.append({})
        for source in (own[n] for n in dict.fromkeys([*cited, *rested_on, *computed]) if n in own):
            is_run = source.kind in ("sql", "code", "tool")
            place = source.text if is_run else (source.page, source.picture, source.unseen)
            key = keys[-1][source.number] = source.locator, place
            first = merged.setdefault(key, replace(source, number=len(merged) + 1))
            if source.text not in first.text:
                merged[key] = replace(first, text=f"{first.text}\n\n…\n\n{source.text}")
    return list(merged.values()), [{n: merged[key] for n, key in own.items()} for own in keys]


def _renumber_citations(answer: Answer, sources: dict[int, Source]) -> str:
    text = answer.text
    for start, end, numbers in reversed(
        find_citation_marks(text, [s.number for s in answer.sources])
    ):
        new = (f"[{sources[n].number}]" if n in sources else _NO_SOURCE for n in numbers)
        text = text[:start] + "".join(dict.fromkeys(new)) + text[end:]
    return re.sub(r"(?m)^#{1,2} ", "### ", re.sub(r"\A#+ .*\n+", "", text))


def _check_section(section: Answer, written: Answer, sources: dict[int, Source]) -> list[Check]:
    """Check a renumbered section with its heading, and carry over the judge's verdicts."""
    checks = list(check_answer(section))
    words = {statement.start: statement.words for statement in find_statements(written)}
    judged = {words.get(c.start): c for c in written.checks if c.kind == "statement" and c.source}
    for statement in find_statements(section):
        if (check := judged.get(statement.words)) and check.source:
            source = sources.get(check.source.number)
            checks.append(replace(check, text=statement.text, start=statement.start, source=source))
    return sorted(checks, key=lambda check: check.start)


def _write_list(heading: str, items: Sequence[str]) -> str:
    more = [f"… (+{len(items) - _MOST_LISTED:,})"] if items[_MOST_LISTED:] else []
    lines = "\n".join(f"- {item}" for item in [*items[:_MOST_LISTED], *more])
    return f"\n\n## {heading}\n\n{lines}" if items else ""
