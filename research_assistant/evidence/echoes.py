"""Telling what a tool found from what the model typed and got back."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from research_assistant.evidence.literals import Flow, Literals, file_key, typed_in
from research_assistant.results import Answer, Source, Step

_DISGUISES = re.compile(r"\\[nt]|(?<=\d)_(?=\d{3})")


class Echoes:
    """The values that the model typed in one conversation, which a tool may only have repeated."""

    def __init__(self, turns: Sequence[Answer]) -> None:
        self._turns = turns

    def explain(self, source: Source, is_in: Callable[[str], bool], at: int | None = None) -> bool:
        """Whether typing explains a find. `is_in` looks for it in a text; `at` is its place."""
        if source.kind == "sql":
            return is_in(source.locator) and _in_query(source, is_in, at)
        if source.kind == "tool":
            return is_in(_plain(source.locator.partition("(")[2]))
        if source.kind != "code" and "://" in source.locator:
            return False
        own = [_plain(source.locator)] if source.kind == "code" else []
        if not any(map(is_in, [*own, *self._typed])):
            return False
        return any(map(is_in, self._carried.get(source, ())))

    @cached_property
    def _typed(self) -> list[str]:
        typed = [_code(step) or _content(step) for turn in self._turns for step in turn.steps]
        typed += [s.locator for turn in self._turns for s in turn.sources if s.kind == "code"]
        return [_plain(text) for text in dict.fromkeys(typed) if text]

    @cached_property
    def _carried(self) -> dict[Source, Literals]:
        """For each source, the typed values that could reach it when it was first returned."""
        flow = Flow()
        carried: dict[Source, Literals] = {}
        for turn in self._turns:
            new = [source for source in turn.sources if source not in carried]
            for step, sources in _in_order(turn.steps, new):
                shown = flow.run(code) if step and (code := _code(step)) else None
                if step and (content := _content(step)):
                    flow.files[file_key(str(step.args.get("filepath")))] = frozenset([content])
                for source in sources:
                    if source.kind == "code":
                        carried[source] = flow.run(source.locator) if shown is None else shown
                    else:
                        carried[source] = flow.files.get(file_key(source.locator), frozenset())
        return carried


def _in_order(
    steps: Sequence[Step], sources: list[Source]
) -> Iterator[tuple[Step | None, list[Source]]]:
    """Each step with the sources that it returned; last, those of no known step."""
    for step in steps:
        own = [source for source in sources if _returned(step, source)]
        sources = [source for source in sources if source not in own]
        yield step, own
    yield None, sources


def _returned(step: Step, source: Source) -> bool:
    if source.kind == "code":
        return source.locator in _code(step) and source.text in step.observation
    return not (_code(step) or _content(step)) and source.text in step.observation


def _in_query(source: Source, is_in: Callable[[str], bool], at: int | None) -> bool:
    column = None
    if at is not None:
        line = source.text.rfind("\n", 0, at)
        if line < 0:
            return True  # The header repeats the query's expressions.
        column = source.text.count(" | ", line + 1, at)
    try:
        return any(map(is_in, typed_in(source.locator, column)))
    except RecursionError:
        return True


def _code(step: Step) -> str:
    return str(step.args.get("code") or "") if step.tool == "execute_python_code" else ""


def _content(step: Step) -> str:
    wrote = step.tool == "manage_files" and not step.failed
    wrote = wrote and str(step.args.get("action")).strip().lower() not in ("read", "list")
    return str(step.args.get("content") or "") if wrote else ""


def _plain(code: str) -> str:
    return _DISGUISES.sub(lambda match: "" if match[0] == "_" else " ", code)
