"""Writes a report: an outline from what the sources hold, then a question for each section."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from research_assistant.documents import can_read
from research_assistant.errors import SettingsError
from research_assistant.prompts.loading import read_prompt
from research_assistant.results import Answer
from research_assistant.runtime.arm import ArmSettings
from research_assistant.runtime.workers import Job
from research_assistant.studies.arguments import StudyRequest
from research_assistant.studies.items import find_copies_among, select_items
from research_assistant.studies.report.from_table import WritePart, join_parts, list_parts
from research_assistant.studies.report.joining import join_sections
from research_assistant.studies.report.table import Table, copy_table
from research_assistant.studies.report.tasks import (
    Budget,
    Section,
    WriteOutline,
    WriteSection,
    read_outline,
    read_sections,
)
from research_assistant.studies.running import OpenStudy
from research_assistant.studies.study import Study, make_key

_LONGEST_TOPIC = 1000


def report(
    request: StudyRequest,
    topic: str,
    patterns: Sequence[str] | None,
    table: Any = None,
    headings: Any = None,
) -> Answer:
    """Write a report on the topic. Sections that are stored under its name are reused."""
    settings = request.settings
    if not (isinstance(topic, str) and 0 < len(topic.strip()) <= _LONGEST_TOPIC):
        raise SettingsError(f"The topic must be a text of 1 to {_LONGEST_TOPIC:,} characters.")
    given = read_outline(headings)
    if table is not None:
        if patterns is not None:
            raise SettingsError("A report from a `table` reads only its cells. Leave `files` out.")
        copy = table if isinstance(table, Table) else copy_table(table, settings.home)
        return _report_on_table(request, topic, copy, given)
    documents, hidden = _choose_documents(request, patterns)
    instructions = f"{read_prompt('section')}\n{settings.instructions}".strip()
    arms = [
        request.make_reader("outline", "outline"),
        request.make_reader("choice", "chooser"),
        request.make_reader("section", "reader", verify=settings.verify),
        ArmSettings("researcher", settings.model_copy(update={"instructions": instructions})),
    ]
    with _prepare(request.make_study("report", arms, hidden), topic, patterns).open() as opened:
        opened.define(documents=documents, outline=given)
        budget = _open_budget(opened)
        # Sections that found nothing are tried again: they cost nothing, and documents may be new.
        opened.kept = {key: a for key, a in opened.kept.items() if a.text or a.error}
        job = Job(arm="outline", question=topic, task=WriteOutline(topic, budget))
        outline = Answer(question=topic, text="", status="answered")
        if not given:
            (outline,) = opened.complete({"outline": job}, "outlines").values()
        sections = given or read_sections(outline, topic)
        jobs = {}
        for section in sections:
            task = WriteSection(topic, section, budget)
            jobs[make_key(*section)] = Job(arm="researcher", question=section.question, task=task)
        written = opened.complete(jobs, "sections")
    parts = [(section, written[make_key(*section)]) for section in sections]
    return join_sections(topic, outline, parts, documents, checked=settings.verify != "off")


def _report_on_table(
    request: StudyRequest, topic: str, table: Table, outline: Sequence[Section]
) -> Answer:
    settings = request.settings
    arm = request.make_reader("table_section", "reader", verify=settings.verify)
    with _prepare(request.make_study("report", [arm]), topic, None).open() as opened:
        is_small = opened.resolved["reader"].embedded or settings.guidance == "on"
        opened.define(table=table.to_json(), outline=outline, is_small=is_small)
        parts, budget = list_parts(table, outline, is_small), _open_budget(opened)
        jobs = {
            part.key: Job(arm="reader", question=topic, task=WritePart(topic, part, budget))
            for part in parts
        }
        answers = opened.complete(jobs, "paragraphs")
    written = [(part, answers[part.key]) for part in parts]
    return join_parts(
        topic,
        table,
        outline,
        written,
        settings.home,
        checked=settings.verify != "off",
        is_small=is_small,
    )


def _prepare(study: Study, topic: str, patterns: Sequence[str] | None) -> Study:
    # With a cost limit, sections run one at a time, so that each knows how much is left.
    study = replace(study, concurrency=1) if study.settings.max_cost else study
    return replace(study, extra_settings={"topic": topic, "files": patterns})


def _open_budget(opened: OpenStudy) -> Budget:
    settings = opened.study.settings
    paid_for = opened.stored.load_answers(or_failed=True) if not settings.replay else ()
    return Budget(settings.max_cost, [answer for _, answer in paid_for])


def _choose_documents(
    request: StudyRequest, patterns: Sequence[str] | None
) -> tuple[list[str], frozenset[Path]]:
    """The documents that the report may use, and the paths of the workspace's others."""
    if request.settings.workspace is None and patterns is None:
        return [], frozenset()
    every = select_items(request, None, "files")
    root, items = every.root, every.items
    if patterns is None:
        # A bare title gives nothing to report.
        chosen = [name for name, record in items.items() if not record or record.abstract]
    else:
        chosen = list(select_items(request, patterns, "files").items)
    # An export stays visible without its records, because it says which paper each file is.
    others = {name for name, record in items.items() if record or can_read(name)} - set(chosen)
    chosen = [name for name in chosen if items.get(name) or can_read(name)]
    copies = find_copies_among(request, root, chosen)
    return [n for n in chosen if n not in copies], frozenset(root / name for name in others)
