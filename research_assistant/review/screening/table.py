"""A screening as rows, and the decisions that a person typed into them once they were saved."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from research_assistant.errors import SettingsError
from research_assistant.review.screening.papers import Paper
from research_assistant.review.screening.state import RECORD, Decision, State
from research_assistant.review.suggesting import Suggestion
from research_assistant.store.marks import Mark
from research_assistant.studies.edits import STAMP, Cells, Edit, Stamp, make_digest, read_yes_no

RECORD_COLUMNS = ("id", "title", "authors", "year", "venue", "doi", "abstract", "file")
DECISION_COLUMNS = ("decision", "reason", "marked_by", "marked_at", "earlier_criteria", "conflict")
SUGGESTION_COLUMNS = ("suggestion", "suggestion_reason", "suggestion_evidence", "suggested_by")
COLUMNS = (*RECORD_COLUMNS, "duplicates", "retracted", *DECISION_COLUMNS, *SUGGESTION_COLUMNS)
HEADINGS = (("decision", STAMP), ("decision", "id"))

_WORDS = dict.fromkeys(["include", "included", "in", "i", "纳入", "納入", "包含", "保留"], True)
_WORDS |= dict.fromkeys(["exclude", "excluded", "out", "ex", "e", "排除", "剔除"], False)
_LETTERS = {"include": "y", "exclude": "n", "conflict": "c", None: "u"}


def read_decision(value: Any) -> bool:
    """Whether a word or a truth value means "include". Raises `ValueError`."""
    try:
        word = str(value).strip().rstrip(".。").casefold()
        return _WORDS[word] if word in _WORDS else read_yes_no(value)
    except ValueError:
        raise ValueError(f"{value!r:.80} is no decision. Write include or exclude") from None


def make_rows(state: State, papers: Iterable[Paper]) -> list[dict[str, Any]]:
    decisions, suggestions = state.list_decisions(), state.load_suggestions()
    return [
        dict.fromkeys(COLUMNS)
        | _describe_paper(state, paper)
        | (_describe_decision(state, decisions[paper.id]) if paper.id in decisions else {})
        | (_describe_suggestion(suggestions[paper.id]) if paper.id in suggestions else {})
        for paper in papers
    ]


def _describe_paper(state: State, paper: Paper) -> dict[str, Any]:
    identity = paper.record.identity
    return vars(identity) | {
        "id": paper.id,
        "authors": "; ".join(identity.authors),
        "abstract": paper.record.abstract,
        "file": state.entries[paper.places[0]].file,
        "duplicates": "; ".join(paper.ids[1:]),
        "retracted": state.is_retracted(paper),
    }


def _describe_decision(state: State, decision: Decision) -> dict[str, Any]:
    latest, earlier = decision.latest, ""
    if latest.judged != state.definition["judged"]:
        criteria = state.definition["criteria"].get(latest.judged, {"unknown": ["not stored"]})
        earlier = "\n".join(f"{k.title()}: {text}" for k in criteria for text in criteria[k])
    marks = map(_describe_mark, decision.marks) if decision.include is None else ()
    values = decision.word, decision.reason, latest.person, latest.made_at, earlier or None
    return dict(zip(DECISION_COLUMNS, (*values, "\n".join(marks) or None), strict=True))


def _describe_mark(mark: Mark) -> str:
    said = f"{mark.item[1]}: {Decision((mark,)).word}, by {mark.person} at {mark.made_at}"
    return f"{said} ({mark.note})" if mark.note else said


def _describe_suggestion(suggestion: Suggestion) -> dict[str, Any]:
    evidence = "\n".join(
        f"{each.criterion}: {each.verdict}" + (f": “{each.quote}”" if each.quote else "")
        for each in suggestion.findings
    )
    values = suggestion.decision, suggestion.reason, evidence, suggestion.model
    return dict(zip(SUGGESTION_COLUMNS, values, strict=True))


def make_notes(row: Mapping[str, Any]) -> dict[str, Any]:
    """What a reference manager is told of a paper. It could take a suggestion for a decision."""
    notes = {name.replace("_", " "): row[name] for name in DECISION_COLUMNS}
    return notes | {"retracted": row["retracted"]}


def stamp_rows(state: State, rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows to type into: the decision is beside the title, and each has its stamp."""
    stamped = []
    for row in rows:
        shown = _LETTERS[row["decision"]] + _digest_reason(row["reason"])
        item, version = make_digest(state.name, row["id"]), state.versions[RECORD, row["id"]]
        stamp = Stamp(item, state.definition["judged"], version, shown)
        first = dict.fromkeys(("id", "decision", "reason", "retracted"))
        stamped.append(first | row | {STAMP: str(stamp)})
    return stamped


def _digest_reason(reason: str | None) -> str:
    return make_digest(reason.split())[:6] if reason and reason.strip() else ""


class RowReader:
    """Reads the decision that was typed into a row, if one was."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._ids = {make_digest(state.name, id_): id_ for id_ in state.places}

    def __call__(self, cells: Cells) -> Iterator[Edit]:
        state, typed, reason = self._state, cells["decision"], cells.get("reason", "")
        stamp = Stamp.read(cells[STAMP]) if cells.get(STAMP) else None
        saved, saved_reason = (stamp.shown[:1], stamp.shown[1:]) if stamp else ("u", "")
        is_same_reason = "reason" not in cells or _digest_reason(reason) == saved_reason
        if not typed or (typed.casefold() == "conflict" and (saved == "c" or not stamp)):
            if reason and not is_same_reason:
                raise ValueError("there is a `reason` but no `decision`. Type one, or clear it")
            if not typed and saved in ("y", "n"):
                raise ValueError(
                    "the `decision` was cleared. Type it again, and take it back with "
                    "`mark(id, None)`"
                )
            return
        include = read_decision(typed)
        if is_same_reason and saved == "ny"[include]:
            return
        if (id_ := self._ids.get(stamp.item) if stamp else self._find_unstamped(cells)) is None:
            raise ValueError("the record is not one of this screening's. Delete the row")
        judged, version = (
            (stamp.judged, stamp.version) if stamp else (state.definition["judged"], 0)
        )
        note = "" if is_same_reason else reason  # A saved reason was for the opposite decision.
        own = RECORD, id_
        yield Edit(state.store, Mark(item=own, value=include, judged=judged, note=note), version)
        # The row showed the marks on the paper's other records too, unless they have come since.
        if saved != "u" and state.versions[own] <= version:
            for item in set(state.list_marked(state.paper_of[id_])) - {own}:
                mark = Mark(item=item, value=include, judged=judged, note=note)
                yield Edit(state.store, mark, state.versions[item])

    def _find_unstamped(self, cells: Cells) -> str:
        """The record of a row in a table of the user's own making, such as one from `next`."""
        try:
            id_ = self._state.find_id(cells.get("id", ""))
        except SettingsError:
            raise ValueError("the `id` is not one of this screening's. Delete the row") from None
        paper = self._state.paper_of[id_]
        records = [paper.record, *(self._state.entries[place].record for place in paper.places)]
        if cells.get("title") and _fold(cells["title"]) not in {
            _fold(record.identity.title) for record in records
        }:
            raise ValueError(f"the `title` is not that of the record `{id_}`. Correct its `id`")
        return id_


def _fold(title: str) -> str:
    return "".join(filter(str.isalnum, title.casefold()))
