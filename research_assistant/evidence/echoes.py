"""Detecting echoes: values in a tool's result that the model itself typed into a call."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from research_assistant.evidence.literals import Flow, Literals, find_sql_literals, normalize_path
from research_assistant.results import Answer, Source, Step

_CODE_SPELLINGS = re.compile(r"\\[nt]|(?<=\d)_(?=\d{3})")


class Echoes:
    """The values that the model typed in one conversation, which a tool may only have repeated."""

    def __init__(self, turns: Sequence[Answer]) -> None:
        self._turns = turns

    def is_echo(self, source: Source, is_in: Callable[[str], bool], at: int | None = None) -> bool:
        """Whether a value found in `source`, at the offset `at`, only echoes what the model typed.

        `is_in` says whether a text has that value.
        """
        if source.kind == "sql":
            return is_in(source.locator) and _is_query_literal(source, is_in, at)
        if source.kind == "tool":
            return is_in(_normalize_code(source.locator.partition("(")[2]))
        if source.kind != "code" and "://" in source.locator:
            return False
        own = [_normalize_code(source.locator)] if source.kind == "code" else []
        if not any(map(is_in, [*own, *self._typed])):
            return False
        return any(map(is_in, self._literals_by_source.get(source, ())))

    def is_drawn(self, picture: Source, is_in: Callable[[str], bool]) -> bool:
        """Whether the picture is the model's own, and the value one that it typed."""
        own = {path.name for turn in self._turns for path in turn.artifacts}
        return PurePosixPath(picture.locator).name in own and any(map(is_in, self._typed))

    @cached_property
    def _typed(self) -> list[str]:
        steps = (step for turn in self._turns for step in turn.steps)
        typed = [_get_code(step) or _get_written_text(step) for step in steps]
        typed += [s.locator for turn in self._turns for s in turn.sources if s.kind == "code"]
        return [_normalize_code(text) for text in dict.fromkeys(typed) if text]

    @cached_property
    def _literals_by_source(self) -> dict[Source, Literals]:
        """For each source, the typed values that could have flowed into it."""
        flow = Flow()
        literals: dict[Source, Literals] = {}
        for turn in self._turns:
            new = [source for source in turn.sources if source not in literals]
            for step, sources in _pair_with_sources(turn.steps, new):
                shown = flow.run(code) if step and (code := _get_code(step)) else None
                if step and (content := _get_written_text(step)):
                    path = str(step.args.get("filepath"))
                    flow.files[normalize_path(path)] = frozenset([content])
                for source in sources:
                    if source.kind == "code":
                        literals[source] = flow.run(source.locator) if shown is None else shown
                    else:
                        literals[source] = flow.read_file(source.locator)
        return literals


def _pair_with_sources(
    steps: Sequence[Step], sources: list[Source]
) -> Iterator[tuple[Step | None, list[Source]]]:
    """Pair each step with the sources that it returned, and `None` with those left over."""
    for step in steps:
        own = [source for source in sources if _has_returned(step, source)]
        sources = [source for source in sources if source not in own]
        yield step, own
    yield None, sources


def _has_returned(step: Step, source: Source) -> bool:
    if source.kind == "code":
        return source.locator in _get_code(step) and source.text in step.observation
    return not (_get_code(step) or _get_written_text(step)) and source.text in step.observation


def _is_query_literal(source: Source, is_in: Callable[[str], bool], at: int | None) -> bool:
    column = None
    if at is not None:
        line = source.text.rfind("\n", 0, at)
        if line < 0:
            return True  # The header repeats the query's expressions.
        column = source.text.count(" | ", line + 1, at)
    try:
        return any(map(is_in, find_sql_literals(source.locator, column)))
    except RecursionError:
        return True


def _get_code(step: Step) -> str:
    return str(step.args.get("code") or "") if step.tool == "execute_python_code" else ""


def _get_written_text(step: Step) -> str:
    wrote = step.tool == "manage_files" and not step.failed
    wrote = wrote and str(step.args.get("action")).strip().lower() not in ("read", "list")
    return str(step.args.get("content") or "") if wrote else ""


def _normalize_code(code: str) -> str:
    """Undo what hides a value in code: escaped whitespace, and the underscore in 1_000."""
    return _CODE_SPELLINGS.sub(lambda match: "" if match[0] == "_" else " ", code)
