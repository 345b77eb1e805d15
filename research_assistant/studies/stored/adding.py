"""Adding questions or styles to a stored batch or comparison, so that it loses none of its own."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from research_assistant.errors import SettingsError
from research_assistant.store.studies import StoredStudy
from research_assistant.studies.questions.grid import find_role, quote_all
from research_assistant.studies.questions.template import format_cell
from research_assistant.studies.runs import Question
from research_assistant.studies.stored.questions import decode_questions

_OTHER_NAME = "Choose another name."


def join_questions(stored: StoredStudy, kind: str, new: Sequence[Question]) -> tuple[Question, ...]:
    """The study's questions, and then those of `new` that it lacks.

    A row that it has already takes the new expected answer.
    """
    joined = list(_load_questions(stored, kind, new))
    if joined and joined[0].columns.keys() != new[0].columns.keys():
        raise SettingsError(
            f"`{stored.name}` has the columns {quote_all(joined[0].columns)}, and these questions "
            f"have {quote_all(new[0].columns)}. Give them the same columns, or choose another name."
        )
    places = defaultdict(list)
    for at, question in enumerate(joined):
        places[_identify_row(question)].append(at)
    for question in new:
        if same := places[_identify_row(question)]:
            old = joined[at := same.pop(0)]
            joined[at] = replace(question, id=old.id, row=old.row)
        else:
            has_id = any(find_role(h) == "id" and cell for h, cell in question.columns.items())
            joined.append(question if has_id else replace(question, id=str(len(joined) + 1)))
    return tuple(joined)


def join_styles(stored: StoredStudy, styles: Sequence[str], repeats: int) -> tuple[list[str], int]:
    """A comparison's styles and then the new ones, and the greater number of repeats."""
    keys = stored.definition.get("keys", {})
    return list(dict.fromkeys([*keys, *styles])), max([repeats, *map(len, keys.values())])


def _load_questions(stored: StoredStudy, kind: str, new: Sequence[Question]) -> Sequence[Question]:
    """The stored questions. A study that they alone would not make again is refused."""
    definition, name = stored.definition, stored.name
    if not (definition or stored.list_finished()):
        return ()
    if stored.kind != kind:
        raise SettingsError(f"`{name}` is the name of a study of another kind. {_OTHER_NAME}")
    if not definition:
        asked = {answer.question for _, answer in stored.load_answers()}
        if kind == "batch" and asked <= {question.text for question in new}:
            return ()
        raise SettingsError(
            f"`{name}` is from an earlier release, so nothing can be added to it. {_OTHER_NAME}"
        )
    if (
        any(map(definition.get, ("output", "template", "labels")))
        or any(arm["alias"] for arm in definition["arms"])
        or any(row.get("masked") for row in definition["questions"])
        or (kind == "compare" and definition["scorer"]["name"] != "default")
    ):
        raise SettingsError(
            f"`{name}` was made with options that are not offered here, so nothing can be added "
            f"to it. {_OTHER_NAME}"
        )
    return decode_questions(definition["questions"])


def _identify_row(question: Question) -> tuple[str, frozenset[tuple[str, str]]]:
    cells = question.columns.items()
    own = ((heading, format_cell(cell)) for heading, cell in cells)
    return question.text, frozenset(each for each in own if find_role(each[0]) != "expected")
