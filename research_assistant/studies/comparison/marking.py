"""A person's marks on a comparison's runs, and the random draws of runs for them to mark.

A study has one random order of its questions, and every draw goes on along it. So all arms are
marked on the same questions, and arms or questions that are added later are the first to be drawn.
An arm's sample is the start of that order, as far as it is marked.
"""

import secrets
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from research_assistant.store.marks import Item, Mark, Marks
from research_assistant.studies.comparison.tally import (
    ArmTally,
    MarkedScore,
    Pair,
    identify_question,
    tally_arms,
    tally_pairs,
)
from research_assistant.studies.edits import make_digest
from research_assistant.studies.runs import Run
from research_assistant.studies.scoring.scorers import Score

_MOST_UNMARKED = 0.1
"""The share of a sample that may be unmarked. Those runs widen its intervals."""


def name_run(run: Run) -> Item:
    return ("run", run.key) if run.key else ("run", run.arm, run.position, run.repeat)


def digest_answer(run: Run) -> str:
    """What a mark on this run judges."""
    return make_digest(run.question.text, run.answer.text)


def make_mark(run: Run, correct: bool, note: str) -> Mark:
    return Mark(item=name_run(run), value=correct, judged=digest_answer(run), note=note)


@dataclass(frozen=True)
class Marking:
    """A comparison's runs, with the scorer's marks and a person's as they now stand."""

    runs: Sequence[Run]
    machine: Sequence[Score]
    own: Marks
    stored: Mapping[Marks, Mapping[Item, Mark]]

    def find_marks(self, run: Run) -> Marks:
        return run.marks or self.own

    @cached_property
    def scores(self) -> tuple[Score, ...]:
        """Each run's score, which is a `MarkedScore` once it is marked or drawn."""
        if not any(self.stored.values()):
            return tuple(self.machine)
        sampled = set(self._list_sampled())
        return tuple(self._score(at, at in sampled) for at in range(len(self.runs)))

    @cached_property
    def arms(self) -> tuple[ArmTally, ...]:
        return tally_arms(self.runs, self.scores)

    @cached_property
    def pairs(self) -> tuple[Pair, ...]:
        return tally_pairs(self.arms)

    def draw(self, n: int) -> list[Run]:
        """The next `n` runs to mark. Marked ones that come up are drawn too, but not returned."""
        number, shown = secrets.token_hex(8), list[Run]()
        new: defaultdict[Marks, list[Mark]] = defaultdict(list)
        for at in self._order:
            if len(shown) == n:
                break
            run, drawn, is_marked = self.runs[at], self._get_drawn(at), self._is_marked(at)
            marks, judged = self.find_marks(run), digest_answer(run)
            if drawn and (is_marked or drawn.judged == judged):
                continue
            value = {"seed": self._seeds[marks], "draw": number, "shown": not is_marked}
            value = drawn.value if drawn else value
            new[marks].append(Mark(item=("drawn", *name_run(run)), value=value, judged=judged))
            shown += [] if is_marked else [run]
        for marks, drawn_runs in new.items():
            marks.add(*drawn_runs)
        return shown

    def list_waiting(self) -> list[Run]:
        """The drawn runs that are not marked. Marked in this order, any start is a sample."""
        drawn = filter(self._get_drawn, self._order)
        return [self.runs[at] for at in drawn if not self._is_marked(at)]

    def list_done(self) -> list[Run]:
        """The runs that a draw gave and a person has marked, the latest mark last."""
        items = (item for stored in self.stored.values() for item in stored)
        ages = {item: age for age, item in enumerate(items)}
        shown = (at for at in self._order if (d := self._get_drawn(at)) and d.value["shown"])
        done = (self.runs[at] for at in shown if self._is_marked(at))
        return sorted(done, key=lambda run: ages[name_run(run)])

    def count_undrawn(self) -> int:
        """How many runs a draw could still give."""
        return sum(not (self._get_drawn(at) or self._is_marked(at)) for at in self._order)

    def disguise(self, run: Run) -> str:
        """A name for a drawn run and its present answer, from which its arm cannot be told."""
        return make_digest(self._seeds[self.find_marks(run)], digest_answer(run), name_run(run))

    def _get_mark(self, at: int, *kind: str) -> Mark | None:
        run = self.runs[at]
        return self.stored[self.find_marks(run)].get((*kind, *name_run(run)))

    def _get_drawn(self, at: int) -> Mark | None:
        return self._get_mark(at, "drawn")

    def _is_marked(self, at: int) -> bool:
        mark = self._get_mark(at)
        return mark is not None and mark.judged == digest_answer(self.runs[at])

    def _score(self, at: int, sampled: bool) -> Score:
        machine, mark, drawn = self.machine[at], self._get_mark(at), bool(self._get_drawn(at))
        if not (mark or drawn or sampled):
            return machine
        score = MarkedScore(**vars(machine), machine=machine, drawn=drawn, sampled=sampled)
        if mark and self._is_marked(at):
            return replace(score, mark=mark, value=float(mark.value), unclear=False, unread=False)
        return replace(score, outdated=mark)

    @cached_property
    def _seeds(self) -> dict[Marks, str]:
        return {
            marks: next(
                (mark.value["seed"] for item, mark in stored.items() if item[0] == "drawn"),
                secrets.token_hex(8),
            )
            for marks, stored in self.stored.items()
        }

    @cached_property
    def _order(self) -> list[int]:
        """The runs that accuracy is about: one of each question for every arm, then another."""
        scored = [at for at, score in enumerate(self.machine) if score.value is not None]
        units = defaultdict(list)
        for at in scored or range(len(self.runs)):
            units[self.runs[at].arm, identify_question(self.runs[at])].append(at)
        places = {}
        for (_, question), own in units.items():
            seed = self._seeds[self.find_marks(self.runs[own[0]])]
            place, copies, lots = make_digest(seed, question), Counter[int](), {}
            for at in own:
                copies[repeat := self.runs[at].repeat] += 1
                lots[at] = make_digest(place, repeat, copies[repeat]) if own[1:] else ""
            for turn, at in enumerate(sorted(own, key=lots.__getitem__)):
                places[at] = turn, place, make_digest(seed, name_run(self.runs[at]))
        return sorted(places, key=places.__getitem__)

    def _list_sampled(self) -> Iterator[int]:
        draws = {at: d.value for at in range(len(self.runs)) if (d := self._get_drawn(at))}
        marked = {at for at in draws if self._is_marked(at)}
        # Leaving a whole draw alone says nothing about its runs, so the sample passes over it.
        untouched = {draw["draw"] for draw in draws.values() if draw["shown"]}
        untouched -= {draws[at]["draw"] for at in marked if draws[at]["shown"]}
        passed = {at for at, draw in draws.items() if draw["draw"] in untouched}
        arms = defaultdict(list)
        for at in self._order if marked else ():
            arms[self.runs[at].arm].append(at)
        for order in arms.values():
            if all(map(self._is_marked, order)):
                yield from order
            else:
                yield from _find_sample([at for at in order if at not in passed], marked)


def _find_sample(order: Sequence[int], marked: set[int]) -> Sequence[int]:
    """The longest start of the order that is nearly all marked, if it has most of the marks."""
    count = length = kept = 0
    for seen, at in enumerate(order, 1):
        count += at in marked
        if at in marked and seen - count <= _MOST_UNMARKED * seen:
            length, kept = seen, count
    return order[:length] if 2 * kept >= count else ()
