"""A cited report: an outline from what the sources hold, then a saved question for each section."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from research_assistant.documents import can_read
from research_assistant.errors import SettingsError
from research_assistant.library.bibliography import is_bibliography
from research_assistant.prompts import read_prompt
from research_assistant.results import Answer
from research_assistant.runtime.arm import ArmSettings
from research_assistant.runtime.workers import Job
from research_assistant.studies.arguments import StudyRequest
from research_assistant.studies.report.joining import joined
from research_assistant.studies.report.tasks import Budget, WriteOutline, WriteSection, sections_of
from research_assistant.studies.study import digest

_LONGEST_TOPIC = 1000


def report(request: StudyRequest, topic: str, patterns: Sequence[str] | None) -> Answer:
    settings = request.settings
    if not (isinstance(topic, str) and 0 < len(topic.strip()) <= _LONGEST_TOPIC):
        raise SettingsError(f"The topic must be a text of 1 to {_LONGEST_TOPIC:,} characters.")
    documents, hidden = _documents(request, patterns)
    instructions = f"{read_prompt('section')}\n{settings.instructions}".strip()
    arms = [
        request.reader("outline", "outline"),
        request.reader("section", "reader", verify=settings.verify),
        ArmSettings("researcher", settings.model_copy(update={"instructions": instructions})),
    ]
    study = request.study("report", arms, hidden)
    # One at a time, each section knows what the others have left of the budget.
    concurrency = 1 if settings.max_cost else study.concurrency
    study = replace(study, concurrency=concurrency, terms={"topic": topic, "files": patterns})
    with study.open() as sitting:
        paid_for = sitting.stored.finished(or_failed=True) if not settings.replay else ()
        budget = Budget(settings.max_cost, [answer for _, answer in paid_for])
        # A section for which nothing was found cost nothing, and there may be documents now.
        sitting.kept = {key: a for key, a in sitting.kept.items() if a.text or a.error}
        job = Job(arm="outline", question=topic, task=WriteOutline(topic, budget))
        (outline,) = sitting.complete({"outline": job}, "outlines").values()
        sections = sections_of(outline, topic)
        jobs = {
            digest(*section): Job(
                arm="researcher",
                question=section.question,
                task=WriteSection(topic, section, budget),
            )
            for section in sections
        }
        written = sitting.complete(jobs, "sections")
    parts = [(section, written[digest(*section)]) for section in sections]
    return joined(topic, outline, parts, documents, checked=settings.verify != "off")


def _documents(
    request: StudyRequest, patterns: Sequence[str] | None
) -> tuple[list[str], frozenset[Path]]:
    """The documents that the report may use, and the paths of the workspace's others."""
    if request.settings.workspace is None and patterns is None:
        return [], frozenset()
    root, chosen = request.documents(patterns, "files")
    others = set(filter(can_read, request.documents(None, "files")[1])) - set(chosen)
    # A bibliography is no source, but it says which paper each file is.
    hidden = frozenset(root / name for name in others if not is_bibliography(name))
    return [n for n in chosen if can_read(n) and not is_bibliography(n)], hidden
