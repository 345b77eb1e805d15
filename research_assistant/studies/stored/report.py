"""A stored report."""

from dataclasses import replace

from research_assistant.results import Answer
from research_assistant.store.studies import StoredStudy
from research_assistant.studies.arguments import StudyRequest
from research_assistant.studies.report.joining import Report, join_sections
from research_assistant.studies.report.tasks import read_sections
from research_assistant.studies.report.write import report
from research_assistant.studies.stored.resuming import restore_request
from research_assistant.studies.stored.runs import load_standing
from research_assistant.studies.study import make_key

_NOT_RUN = Answer(question="", text="", status="error", error="The report is not finished.")


def load_report(stored: StoredStudy) -> Report:
    """With no definition, it lacks only the list of the documents that were not used."""
    topic, answers = stored.fixed["topic"], load_standing(stored)
    outline = answers.get("outline", replace(_NOT_RUN, question=topic))
    parts = [(s, answers.get(make_key(*s), _NOT_RUN)) for s in read_sections(outline, topic)]
    documents = stored.definition.get("documents", ())
    return join_sections(topic, outline, parts, documents, checked=stored.fixed["verify"] != "off")


def count_parts(stored: StoredStudy) -> tuple[int, int]:
    """Of the outline and its sections, how many are finished, and how many are known."""
    answers = dict(stored.load_answers())
    sections = read_sections(answers.get("outline", _NOT_RUN), stored.fixed["topic"])
    keys = ["outline", *(make_key(*section) for section in sections)]
    return sum(key in answers for key in keys), len(keys)


def resume_report(request: StudyRequest, stored: StoredStudy) -> Answer:
    return report(restore_request(request, stored), stored.fixed["topic"], stored.fixed["files"])
