"""The columns for a person's marks in a comparison's table, and reading them back."""

from collections.abc import Callable, Iterator
from typing import Any

from research_assistant.errors import SettingsError
from research_assistant.store.marks import Mark
from research_assistant.studies.comparison.marking import Marking, digest_answer, name_run
from research_assistant.studies.comparison.tally import MarkedScore
from research_assistant.studies.edits import STAMP, Cells, Edit, Stamp, make_digest, read_yes_no
from research_assistant.studies.runs import Run
from research_assistant.studies.scoring.scorers import PASS_MARK, Score

HEADINGS = ((STAMP,), ("id", "arm", "your_mark"), ("id", "arm", "correct"))
_LETTERS = {True: "y", False: "n", None: "u"}
_VALUES = {letter: value for value, letter in _LETTERS.items()}


def make_mark_columns(score: Score) -> dict[str, Any]:
    """What a row says about a person's mark, and the scorer's beside it."""
    if not isinstance(score, MarkedScore):
        score = MarkedScore(value=score.value, machine=score)
    either = score.mark or score.outdated
    return {
        "your_mark": score.mark and score.mark.value,
        "your_note": score.mark and score.mark.note,
        "marked_by": either and either.person,
        "marked_at": either and either.made_at,
        "scorer_correct": score.machine.correct,
        "outdated_mark": score.outdated and score.outdated.value,
        "outdated_note": score.outdated and score.outdated.note,
        "drawn": score.drawn,
    }


def make_stamps(marking: Marking) -> Iterator[str]:
    versions = {marks: marks.count_versions() for marks in marking.stored}
    for run, score in zip(marking.runs, marking.scores, strict=True):
        row, version = make_mark_columns(score), versions[marking.find_marks(run)][name_run(run)]
        shown = (
            _LETTERS[score.correct] + _LETTERS[row["your_mark"]] + _digest_note(row["your_note"])
        )
        yield str(Stamp(_digest_run(marking, run), digest_answer(run), version, shown))


def _digest_run(marking: Marking, run: Run) -> str:
    return make_digest(marking.find_marks(run).study, name_run(run))


def _digest_note(note: str | None) -> str:
    return make_digest(note.split())[:6] if note and note.strip() else ""


class RowReader:
    """Reads the mark that was typed into a row, if one was."""

    def __init__(self, marking: Marking, find_run: Callable[[str, str, Any], Run]) -> None:
        self._marking, self._find_run = marking, find_run
        self._runs = {_digest_run(marking, run): run for run in marking.runs}

    def __call__(self, cells: Cells) -> Iterator[Edit]:
        typed = [
            read_yes_no(cells[name]) if cells.get(name) else None
            for name in ("correct", "your_mark")
        ]
        stamp = Stamp.read(cells[STAMP]) if cells.get(STAMP) else None
        if stamp:
            saved = [_VALUES.get(letter) for letter in stamp.shown[:2].ljust(2)]
        elif "status" in cells and "score" not in cells:
            raise ValueError(f"without `{STAMP}`, your marks cannot be told from the scorer's")
        else:
            saved = [float(cells["score"]) >= PASS_MARK if cells.get("score") else None, None]
        changed = {now for now, was in zip(typed, saved, strict=True) if now not in (None, was)}
        note = cells.get("your_note", "")
        if stamp and note and typed[1] is not None and _digest_note(note) != stamp.shown[2:]:
            changed = changed or {typed[1]}
        if len(changed) > 1:
            raise ValueError("`your_mark` and the changed `correct` disagree. Clear one of them")
        if not changed:
            return
        if stamp and _digest_note(note) == stamp.shown[2:] and changed != {saved[1]}:
            note = ""  # It gave the reason for the opposite mark.
        run = self._runs.get(stamp.item) if stamp else self._find_unstamped(cells)
        if run is None:
            raise ValueError("the run is not one of this comparison's. Delete the row")
        judged = stamp.judged if stamp else digest_answer(run)
        mark = Mark(item=name_run(run), value=changed.pop(), judged=judged, note=note)
        yield Edit(self._marking.find_marks(run), mark, stamp.version if stamp else 0)

    def _find_unstamped(self, cells: Cells) -> Run:
        """The run of a row in a table of the user's own making, such as one from `to_mark`."""
        if "repeat" not in cells and any(run.repeat for run in self._marking.runs):
            raise ValueError("nothing says which repeat is meant. Keep the `repeat` column")
        repeat = float(cells.get("repeat") or 0)
        try:
            run = self._find_run(cells.get("id", ""), cells.get("arm", ""), repeat)
        except SettingsError as error:
            raise ValueError(str(error)[0].lower() + str(error)[1:]) from None
        if "answer" in cells and _fold(cells["answer"]) != _fold(run.answer.text):
            raise ValueError("the `answer` is not this run's present one. Delete the row")
        return run


def _fold(text: str) -> str:
    """A text without what a spreadsheet may change in it."""
    try:
        return repr(float(text))
    except ValueError:
        return "".join(filter(str.isalnum, text.casefold()))
