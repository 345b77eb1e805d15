"""Finding the files that would give a study's answers away, by what they hold.

Such a file sets a question beside its bare expected answer. A source that only has the answer, or
that takes the question up in words of its own, does not.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path

from research_assistant.store.database import Store
from research_assistant.store.private import list_private_files, unmark_private
from research_assistant.studies.questions.contents import (
    CODE,
    TABLES,
    find_kind,
    read_contents,
    read_literals,
    read_opening,
    read_saved_rows,
)
from research_assistant.studies.questions.grid import (
    Rows,
    find_header,
    find_own_headings,
    find_role,
    fold_heading,
    is_marked_expected,
    is_saved_result,
)
from research_assistant.studies.questions.template import Template, format_cell
from research_assistant.studies.runs import Question
from research_assistant.workspace import Workspace, prepare_home

_PROBES, _PROBE_CHARS, _FEWEST_PROBE_CHARS = 50, 24, 5
_LARGE_BYTES = 20_000_000
"""A larger file is parsed only if it opens with one of the questions."""
_HEADINGS, _HEADING_CHARS = 200, 40
_LITERALS_APART = 5
_REWORDED_ROWS, _REWORDED_RIVALS = 1000, 20
_PIECE = re.compile(r'[^,;\t|"<>:\n]+')
_LABEL = re.compile(
    r"^\W*\d+[.)、]\s|\b(?:q|a|question|answer|expected(?: answer)?|问题?|答案?)\s*\d*\**[:：]",
    re.I,
)
_TELLING_NAME = re.compile(r"question|quiz|answer|expected|\bq\b|问题|答案", re.I)


def list_hidden_files(home: Path, root: Path) -> set[Path]:
    """The workspace's files that `home` lists as private.

    Saved tables with no expected answers, which an earlier release listed too, are taken off.
    """
    with closing(Store(prepare_home(home))) as store:
        listed = {p for p in list_private_files(store) if p.is_relative_to(root) and p.is_file()}
        harmless = {p for p in listed if (rows := read_saved_rows(p)) and not _has_expected(rows)}
        unmark_private(store, harmless)
    return listed - harmless


def _has_expected(rows: Rows) -> bool:
    own = find_own_headings(rows[0]) if is_saved_result(rows[0]) else {}
    places = [n for n, heading in own.items() if find_role(heading) == "expected"]
    return any(cell.strip() for row in rows[1:] for n in places for cell in row[n : n + 1])


class AnswerKey:
    """A study's questions and expected answers, in a form that a change of format leaves alone."""

    def __init__(
        self, questions: Sequence[Question], column: str | None, *, is_data: bool = False
    ) -> None:
        """With `is_data`, the texts are only cells, which a source may set beside an answer."""
        self._column, self._is_data = column, is_data
        self._answers: dict[str, set[str]] = {}
        self._asked_for: dict[str, list[str]] = defaultdict(list)
        for question in questions:
            expected = question.expected
            options = [*expected, expected] if isinstance(expected, tuple) else [expected]
            answers = {_fold(str(option)) for option in options if option is not None} - {""}
            self._answers.setdefault(_fold(question.text), set()).update(answers)
            for answer in answers:
                self._asked_for[answer].append(question.text)
        self._answers.pop("", None)
        self._pairs = {text + each for text, answers in self._answers.items() for each in answers}
        telling = (text for text in self._answers if len(text) >= _FEWEST_PROBE_CHARS)
        self._probes = {text[:_PROBE_CHARS] for text in islice(telling, _PROBES)}

    def find_copies(self, workspace: Workspace) -> Iterator[str]:
        """The names of the files with its answers, or with saved answers to its questions."""
        for name in workspace.files():
            kind, path = find_kind(name), workspace.root / name
            is_candidate = kind in TABLES or (kind and self._pairs)
            if is_candidate and self._may_be_in(path, kind) and self._is_in(path, kind):
                yield name

    def _may_be_in(self, path: Path, kind: str) -> bool:
        """Whether a file is worth parsing: it opens with a question, or a heading for them."""
        opening = read_opening(path, kind)
        folded = _fold(opening or "")
        if any(probe in folded for probe in self._probes):
            return True
        if opening is None:
            is_likely = kind != "pdf" or bool(_TELLING_NAME.search(path.stem))
        else:
            pieces = () if kind in CODE else islice(_PIECE.finditer(opening), _HEADINGS)
            short = (piece[0] for piece in pieces if len(piece[0]) <= _HEADING_CHARS)
            is_likely = any(_is_question_heading(piece, self._column) for piece in short)
        with suppress(OSError):
            return is_likely and path.stat().st_size <= _LARGE_BYTES
        return False

    def _is_in(self, path: Path, kind: str) -> bool:
        tables, lines = read_contents(path, kind)
        if self._is_data:
            return any(map(self._is_in_table, tables))
        if any(map(self._is_in_table, tables)) or self._fills(lines):
            return True
        if kind in TABLES and any(find_header(rows, None) for rows in tables):
            return False
        literals = list(read_literals(path, kind))
        starts = (n for n, text in enumerate(literals) if _fold(text) in self._answers)
        return any(self._is_in_table([literals[n : n + _LITERALS_APART]]) for n in starts)

    def _is_in_table(self, rows: Rows) -> bool:
        found = find_header(rows, self._column) or find_header(rows, None)
        header = [heading.strip() for heading in rows[found[1]]] if found else []
        asking = {n for n, each in enumerate(header) if _is_question_heading(each, self._column)}
        ids = {n for n, heading in enumerate(header) if find_role(heading) == "id"}
        marked = {n for n, heading in enumerate(header) if is_marked_expected(heading)}
        is_saved = is_saved_result(header)
        if self._is_data and not (asking and "expected" in map(find_role, header)):
            return False
        for number, row in enumerate(rows):
            # With no heading to say so, a bare name beside its value is data, not a question.
            places = asking or [n for n, cell in enumerate(row) if _is_sentence(cell)]
            given = [_fold(row[n]) for n in marked if n < len(row)]
            for at in (n for n in places if n < len(row)):
                if (answers := self._answers.get(_fold(row[at]))) is not None:
                    others = (_fold(cell) for n, cell in enumerate(row) if n != at and n not in ids)
                    if is_saved or any(given) or answers.intersection(others):
                        return True
                elif number < _REWORDED_ROWS and any(self._is_reworded(row[at], a) for a in given):
                    return True
        return False

    def _is_reworded(self, text: str, answer: str) -> bool:
        """Whether a question with this expected answer shares half of its words with the text."""
        words = _find_words(text)
        rivals = map(_find_words, self._asked_for.get(answer, [])[:_REWORDED_RIVALS])
        return any(2 * len(words & other) >= max(len(words), len(other)) for other in rivals)

    def _fills(self, lines: Sequence[str]) -> bool:
        """Whether prose is mostly questions, each followed by its answer and nothing else."""
        texts = [text for line in lines if (text := _fold(_LABEL.sub("", line)))]
        pairs = [*texts, *(first + second for first, second in pairwise(texts))]
        return 2 * sum(len(pair) for pair in pairs if pair in self._pairs) > sum(map(len, texts))


def make_answer_keys(
    questions: Sequence[Question], column: str | None, template: str | None
) -> list[AnswerKey]:
    """The key of the questions as asked, and that of the table from which a template made them."""
    keys = [AnswerKey(questions, column)]
    if template is not None:
        column = Template(template).column
        heading = next(h for h in questions[0].columns if fold_heading(h) == fold_heading(column))
        cells = [replace(each, text=format_cell(each.columns[heading])) for each in questions]
        keys.append(AnswerKey(cells, column, is_data=find_role(column) != "question"))
    return keys


@lru_cache(maxsize=4096)
def _is_question_heading(text: str, column: str | None) -> bool:
    return "question" in (find_role(text), find_role(text, column))


def _is_sentence(text: str) -> bool:
    return text.rstrip().endswith(("?", "？")) or len(_find_words(text)) > 4


def _find_words(text: str) -> set[str]:
    return set(re.findall(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+", text.casefold()))


def _fold(text: str) -> str:
    """A text's letters and digits. A number loses the trailing zeros that Excel would drop."""
    if re.fullmatch(r"\s*-?\d+\.\d+\s*", text):
        text = text.strip().rstrip("0")
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())
