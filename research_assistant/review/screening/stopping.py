"""Whether a screening can stop: which of its marks are evidence, and what the test says."""

from dataclasses import dataclass

from research_assistant.review.screening.state import OFFERED, State
from research_assistant.review.stopping import SIGNIFICANCE, compute_p_value


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class StopTest:
    """What `can_stop` found. It is true if screening can stop."""

    recall: float
    p_value: float
    """The chance of marks such as these, if less than `recall` of the relevant were found."""
    screened: int
    included: int
    not_screened: int
    conflicts: int
    """How many records have marks that disagree. Screening cannot stop while any has."""
    notes: tuple[str, ...]
    """What the test left out, or took on trust."""

    def __bool__(self) -> bool:
        return self.p_value < SIGNIFICANCE and not self.conflicts

    def __eq__(self, other: object) -> bool:
        return bool(self) == other if isinstance(other, bool) else repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(bool(self))

    def __repr__(self) -> str:
        counts = f"{self.screened:,} screened, {self.included:,} included"
        return " ".join(
            [
                f"{'Screening can stop' if self else 'Keep screening'}: p = {self.p_value:.3g} "
                f"that recall is under {self.recall * 100:g}% (stop below {SIGNIFICANCE}); "
                f"{counts}, {self.not_screened:,} not yet screened.",
                *self.notes,
            ]
        )


def run_stop_test(state: State, recall: float) -> StopTest:
    """Test the marks in the order in which they were first made."""
    decisions = state.list_decisions()
    labels = {id_: each.include for id_, each in decisions.items() if each.include is not None}
    read = sorted((state.paper_of[id_] for id_ in labels), key=state.find_first_mark)
    # An exclude says nothing of records that came after it, or of those from an earlier export if
    # it was drawn with later ones that have all been read since.
    newest = max((min(p.places) for p in state.papers if p.id not in labels), default=0)
    stop, since = next(each for each in state.definition["additions"] if each[0] > newest)
    early = {p.id for p in read if state.find_first_mark(p) <= since or min(p.places) >= stop}
    offered = {p.id for p in read if any((OFFERED, id_) in state.marks for id_ in p.ids)}
    chosen = labels.keys() - offered - early if offered else set()
    picked = [at for at, paper in enumerate(read) if paper.id in early or paper.id in chosen]
    in_order = [labels[paper.id] for paper in read]
    unread, judged = len(state.papers) - len(read), state.definition["judged"]
    counts = {
        "Records whose marks disagree, to be marked again": len(decisions) - len(labels),
        "Excludes not counted, as other records have come since": unread
        and sum(not labels[id_] for id_ in early),
        "Excludes not counted, as `next` did not offer them": unread
        and sum(not labels[id_] for id_ in chosen),
        "Marks made under earlier criteria": sum(
            decisions[id_].latest.judged != judged for id_ in labels
        ),
    }
    notes = [f"{label}: {count:,}." for label, count in counts.items() if count]
    if read and unread and not offered:
        notes.append("`next` was not used, so this holds only if you read in a random order.")
    return StopTest(
        recall=recall,
        p_value=compute_p_value(in_order, len(state.papers), recall, picked=picked),
        screened=len(read),
        included=sum(in_order),
        not_screened=unread,
        conflicts=len(decisions) - len(labels),
        notes=tuple(notes),
    )
