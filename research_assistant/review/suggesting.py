"""A model's suggestions for a screening: a study of its own, with a job for each record."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal, get_args

from research_assistant.agents.turn import TurnInput
from research_assistant.events import Notice
from research_assistant.library.bibliography import Record
from research_assistant.models.choose import name_of
from research_assistant.redaction import redact
from research_assistant.results import Answer, Status
from research_assistant.review import findings
from research_assistant.runtime.arm import Arm
from research_assistant.runtime.workers import Ask, Job
from research_assistant.store.studies import StoredStudy
from research_assistant.studies.arguments import StudyRequest
from research_assistant.studies.reading import sum_usage
from research_assistant.studies.scoring.judges import name_apart
from research_assistant.studies.study import make_key

Kind = Literal["include", "exclude"]
Criteria = tuple[tuple[Kind, str], ...]

_SUFFIX = ", suggestions by "
_FAILURES = [status for status in get_args(Status) if status != "answered"]


@dataclass(frozen=True)
class Finding:
    """What the model found in a record about one criterion."""

    criterion: str
    kind: Kind
    verdict: findings.Verdict
    quote: str
    """The record's own words. Empty when the verdict is "unclear"."""

    @property
    def excludes(self) -> bool:
        return self.verdict == ("not met" if self.kind == "include" else "met")


@dataclass(frozen=True)
class Suggestion:
    """A model's view of one record. It is never a person's decision."""

    findings: tuple[Finding, ...]
    """One for each criterion, as far as the first that excludes the record."""
    model: str

    @property
    def decision(self) -> Literal["include", "exclude", "unsure"]:
        if self.findings[-1].excludes:
            return "exclude"
        return "unsure" if any(each.verdict == "unclear" for each in self.findings) else "include"

    @property
    def reason(self) -> str:
        """The criterion that excludes the record, or else those that are unclear."""
        if (last := self.findings[-1]).excludes:
            return f"{last.verdict.capitalize()}: {last.criterion}"
        unclear = "; ".join(each.criterion for each in self.findings if each.verdict == "unclear")
        return unclear and f"Unclear: {unclear}"

    @property
    def quote(self) -> str:
        """The words that exclude the record, if any do."""
        return self.findings[-1].quote if self.findings[-1].excludes else ""


@dataclass(frozen=True)
class _CheckRecord:
    """The task that puts the criteria to one record. Its answer's value has the findings."""

    title: str
    abstract: str
    criteria: Criteria

    @property
    def key(self) -> str:
        return make_key(self.title, self.abstract, self.criteria)

    def __call__(self, arm: Arm, ask: Ask) -> Answer:
        texts = (redact(text, arm.secrets) for text in (self.title, self.abstract))
        answers: list[Answer] = []
        ending = self._check(findings.list_sentences(*texts), arm, ask, answers)
        seconds = sum(answer.seconds for answer in answers)
        return replace(ending, question=self.title, usage=sum_usage(answers), seconds=seconds)

    def _check(self, sentences: Sequence[str], arm: Arm, ask: Ask, answers: list[Answer]) -> Answer:
        found = []
        if not sentences:
            value = [asdict(Finding(text, kind, "unclear", "")) for kind, text in self.criteria]
            return Answer(
                question="", text="unclear", status="answered", model=arm.model.name, value=value
            )
        form = findings.write_form(sentences) if arm.model.embedded or arm.model.guided else ""
        for kind, criterion in self.criteria:
            limit, spent = arm.settings.max_cost, sum_usage(answers).cost or 0
            if limit and spent >= limit:
                error = f"The cost reached ${spent:.4g}. Raise `max_cost`."
                return replace(answers[-1], status="budget", error=error)
            question = findings.write_question(sentences, criterion)
            answer = ask(TurnInput(question, form=form, max_cost=limit and limit - spent))
            answers.append(answer)
            if answer.status != "answered":
                return answer
            if not (reply := findings.read_reply(answer.text, sentences)):
                error = f"The model's reply has no verdict: {answer.text[:80]!r}."
                return replace(answer, status="invalid", error=error)
            finding = Finding(criterion, kind, *reply)
            if finding.excludes and not self.abstract.strip():  # A title leaves too much unsaid.
                finding = Finding(criterion, kind, "unclear", "")
            found.append(asdict(finding))
            if finding.excludes:
                break
        return replace(answers[-1], text="\n".join(each.text for each in answers), value=found)


def suggest(
    request: StudyRequest,
    name: str,
    records: Mapping[str, Record],
    include: Sequence[str],
    exclude: Sequence[str] = (),
) -> dict[str, Suggestion]:
    """The suggestions for these records of the screening `name`, by id.

    A stored one is reused while its record, the criteria and the model are unchanged. A record
    whose request failed has none, and is asked about again the next time.
    """
    tasks = _make_tasks(records, include, exclude)
    request = replace(request, name=name, retry=_FAILURES)
    reader = request.make_reader("suggest", examples=findings.list_examples())
    model = request.settings.model or request.environment.get("MODEL_NAME") or "local"
    study = request.make_study("suggest", [reader], suffix=_SUFFIX + name_of(model))
    with name_apart(study, model).open() as opened:
        jobs = {task.key: Job(arm="", question=task.title, task=task) for task in tasks.values()}
        answers = opened.complete(jobs, "records")
    suggestions = _read_answers(tasks, answers)
    if failed := [id_ for id_ in tasks if id_ not in suggestions]:
        first = answers[tasks[failed[0]].key]
        request.listener(
            Notice(
                f"No suggestion for {len(failed):,} of {len(tasks):,} records. Call `suggest` "
                f"again to ask for them. For `{failed[0]}`: {first.error or first.status}"
            )
        )
    return suggestions


def load_suggestions(
    stored: StoredStudy,
    records: Mapping[str, Record],
    include: Sequence[str],
    exclude: Sequence[str] = (),
) -> dict[str, Suggestion]:
    """Each record's latest stored suggestion, unless the record or the criteria have changed."""
    studies = stored.list_attached("suggest", _SUFFIX)
    pairs = [(k, a) for study in studies for k, a in study.load_answers() if a.status == "answered"]
    answers = dict(sorted(pairs, key=lambda pair: pair[1].finished_at))
    return _read_answers(_make_tasks(records, include, exclude), answers) if answers else {}


def _make_tasks(
    records: Mapping[str, Record], include: Sequence[str], exclude: Sequence[str]
) -> dict[str, _CheckRecord]:
    kinds: dict[Kind, Sequence[str]] = {"include": include, "exclude": exclude}
    criteria = tuple((kind, text) for kind, texts in kinds.items() for text in texts)
    return {
        id_: _CheckRecord(record.identity.title, record.abstract, criteria)
        for id_, record in records.items()
    }


def _read_answers(
    tasks: Mapping[str, _CheckRecord], answers: Mapping[str, Answer]
) -> dict[str, Suggestion]:
    return {
        id_: Suggestion(tuple(Finding(**each) for each in answer.value), answer.model)
        for id_, task in tasks.items()
        if (answer := answers.get(task.key)) and answer.status == "answered"
    }
