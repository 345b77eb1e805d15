"""How a screening stands: its papers and marks, kept up with what any process stores."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from research_assistant.errors import SettingsError, StoreError
from research_assistant.review.screening.papers import Entry, Paper, group_places, make_paper
from research_assistant.review.suggesting import Suggestion, load_suggestions
from research_assistant.store.database import Store
from research_assistant.store.marks import Item, Mark, Marks
from research_assistant.store.studies import StoredStudy
from research_assistant.workspace import STORE_NAME

if TYPE_CHECKING:
    from research_assistant.review.ranking import Ranker

RECORD, OFFERED, PAIR = "record", "offered", "pair"
"""The kinds of mark: a decision, that `next` had offered its record, and a word on two records."""
INCLUDE, EXCLUDE, CONFLICT = "include", "exclude", "conflict"


@dataclass(frozen=True)
class Decision:
    """The marks on one paper's records, the oldest first. Papers that are merged bring several."""

    marks: tuple[Mark, ...]

    @property
    def include(self) -> bool | None:
        """None if the marks disagree."""
        values = {mark.value for mark in self.marks}
        return values.pop() if len(values) == 1 else None

    @property
    def word(self) -> str:
        return {True: INCLUDE, False: EXCLUDE, None: CONFLICT}[self.include]

    @property
    def latest(self) -> Mark:
        return self.marks[-1]

    @property
    def reason(self) -> str:
        notes = (mark.note for mark in reversed(self.marks) if mark.note)
        return "" if self.include is None else next(notes, "")


class State:
    """A stored screening, in memory. `refresh` reads only what has been stored since."""

    def __init__(self, home: Path, name: str) -> None:
        self.home, self.name, self.store = home, name, Marks(home, name)
        self.definition: dict[str, Any] = {}
        self.entries: list[Entry] = []
        self.places: dict[str, int] = {}
        self.papers: list[Paper] = []
        self.paper_of: dict[str, Paper] = {}
        """By the id of any of its records."""
        self.marks: dict[Item, Mark] = {}
        self.versions: Counter[Item] = Counter()
        self.first_marked: dict[Item, int] = {}
        """The number of the change that first marked each item."""
        self.last_change = 0
        self._ranker: tuple[Any, Ranker] | None = None
        self._suggestions: tuple[Any, dict[str, Suggestion]] | None = None
        self._decisions: dict[str, Decision] | None = None
        self._is_grouped = False

    @contextmanager
    def open(self) -> Iterator[StoredStudy]:
        if not (self.home / STORE_NAME).is_file():
            raise StoreError(f"The store of `{self.name}` is no longer in `{self.home}`.")
        with closing(Store(self.home)) as store:
            yield StoredStudy(store, self.name)

    @contextmanager
    def edit(self) -> Iterator[dict[str, Any]]:
        """The definition, to change while no other process can."""
        with self.open() as stored, stored.lock(wait=True):
            self.refresh()
            yield self.definition
            stored.save_definition(self.definition)

    def refresh(self) -> None:
        # Marks are read first, so that each one's record is among those read next.
        for number, item, mark in self.store.list_changes(self.last_change):
            self._is_grouped &= item[0] != PAIR
            self.marks.pop(item, None)
            if mark:
                self.marks[item] = mark
            self.first_marked.setdefault(item, number)
            self.versions[item] += 1
            self.last_change, self._decisions = number, None
        with self.open() as stored:
            kept_for = stored.definition.get("kept_for", [])
            if len(kept_for) > len(self.entries):
                self._is_grouped = False
                self.entries += list(
                    map(Entry.decode, stored.load_records(len(self.entries), len(kept_for)))
                )
            self.definition = stored.definition
        if not self._is_grouped:
            self.places = {entry.id: place for place, entry in enumerate(self.entries)}
            groups = group_places(kept_for, list_pairs(self.marks, self.places))
            self.papers = [make_paper(self.entries, places) for places in groups]
            self.paper_of = {id_: paper for paper in self.papers for id_ in paper.ids}
            self._is_grouped, self._decisions = True, None

    @property
    def criteria(self) -> Mapping[str, Sequence[str]]:
        """The present criteria, under "include" and "exclude"."""
        return dict(self.definition["criteria"][self.definition["judged"]])

    def find_id(self, given: Any) -> str:
        """A record's id, from that or from the number that pandas makes of it."""
        is_number = isinstance(given, Real) and not isinstance(given, bool)
        text = str(int(given)) if is_number and float(given).is_integer() else str(given)
        if found := next((each for each in (text, text.strip()) if each in self.places), None):
            return found
        padded = [id_ for id_ in self.places if is_number and id_.lstrip("0") == text]
        if len(padded) != 1:
            raise SettingsError(
                f"`{self.name}` has no record with the id {given!r:.80}. Pass one value from the "
                f"`id` column of `next()` or `to_frame()`, such as {self.papers[0].id!r}."
            )
        return padded[0]

    def list_marked(self, paper: Paper) -> list[Item]:
        return [(RECORD, id_) for id_ in paper.ids if (RECORD, id_) in self.marks]

    def find_first_mark(self, paper: Paper) -> int:
        """The number of the change that first marked it."""
        return min(self.first_marked[item] for item in self.list_marked(paper))

    def list_decisions(self) -> Mapping[str, Decision]:
        """The decisions, by their papers' ids."""
        if self._decisions is None:
            found: dict[str, tuple[Mark, ...]] = {}
            for item, mark in self.marks.items():
                if item[0] == RECORD:
                    id_ = self.paper_of[str(item[1])].id
                    found[id_] = (*found.get(id_, ()), mark)
            self._decisions = {id_: Decision(marks) for id_, marks in found.items()}
        return self._decisions

    def list_doubtful(self) -> list[tuple[Paper, Paper, str]]:
        """The pairs of papers that may be one, and on which no person has spoken."""

        def get_papers(*places: int) -> list[Paper]:
            return [self.paper_of[self.entries[place].id] for place in places]

        pairs = list_pairs(self.marks, self.places)
        seen = {frozenset(p.id for p in get_papers(*pair[:2])) for pair in pairs}
        found = []
        for *places, reason in self.definition["doubtful"]:
            one, other = get_papers(*places)
            if one is not other and (pair := frozenset((one.id, other.id))) not in seen:
                seen.add(pair)
                found.append((one, other, reason))
        return found

    def is_retracted(self, paper: Paper) -> bool | None:
        said = {self.definition["retracted"][place] for place in paper.places} - {None}
        return any(said) if said else None

    def rank_unread(self) -> list[Paper]:
        """The papers with no decision: those whose marks disagree, and then the likeliest."""
        decisions = self.list_decisions()
        places = self.prepare_ranker().rank(self._make_labels(decisions))
        return sorted((self.papers[at] for at in places), key=lambda p: p.id not in decisions)

    def explain(self, paper: Paper) -> list[str]:
        """The words that raise it in the order of reading."""
        place = [each.id for each in self.papers].index(paper.id)
        labels = self._make_labels(self.list_decisions())
        return self.prepare_ranker().explain(place, labels)

    def prepare_ranker(self) -> "Ranker":
        from research_assistant.review.ranking import Ranker  # It loads pandas.

        inputs = self.papers, self.criteria["include"]
        if not self._ranker or self._ranker[0] != inputs:
            texts = [f"{p.record.identity.title}\n{p.record.abstract}" for p in self.papers]
            self._ranker = inputs, Ranker(texts, inputs[1])
        return self._ranker[1]

    def load_suggestions(self) -> dict[str, Suggestion]:
        with self.open() as stored:
            inputs = self.papers, self.criteria, stored.find_last_run()
            if not self._suggestions or self._suggestions[0] != inputs:
                records = {paper.id: paper.record for paper in self.papers}
                self._suggestions = inputs, load_suggestions(stored, records, **self.criteria)
        return self._suggestions[1]

    def _make_labels(self, decisions: Mapping[str, Decision]) -> dict[int, bool]:
        return {
            place: decision.include
            for place, paper in enumerate(self.papers)
            if (decision := decisions.get(paper.id)) and decision.include is not None
        }


def list_pairs(
    marks: Mapping[Item, Mark], places: Mapping[str, int]
) -> list[tuple[int, int, bool]]:
    """The places of each two records on which a person has spoken, and whether they are one."""
    return [
        (places[str(item[1])], places[str(item[2])], mark.value)
        for item, mark in marks.items()
        if item[0] == PAIR
    ]
