"""Detecting values in a tool's result that the model typed, or computed from what it made up."""

import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property, partial
from itertools import islice, takewhile
from pathlib import PurePosixPath

from research_assistant.evidence.inputs import (
    DATA,
    NUMBER,
    RANDOM,
    Inputs,
    compute,
    list_typed,
    quote,
)
from research_assistant.evidence.literals import Flow
from research_assistant.evidence.numbers import find_copied, is_typed_in
from research_assistant.evidence.sql_literals import trace_query
from research_assistant.evidence.units import is_constant
from research_assistant.results import Answer, Source, Step, Verdict

REASONS: dict[Verdict, str] = {
    "not_found": "computed from numbers that are in no source",
    "not_checked": "may be computed from numbers that are in no source",
}

_CODE_SPELLINGS = re.compile(r"\\[nt]|(?<=\d)_(?=\d{3})")
_SIMULATION = re.compile(
    r"simulat|monte.carlo|bootstrap|permutation|synthetic|\brandom(?:ly)?\b(?!.(?:eff|for|assi|allo))"
    r"|\b(?:dice|coins?)\b|模拟|仿真|蒙特卡|自助法|随机(?!对照|分[组配]|效应|森林)",
    re.IGNORECASE,
)
_MAX_PLACES = 20


class Echoes:
    """What the model typed in one conversation, which a tool may have repeated or worked on."""

    def __init__(self, turns: Sequence[Answer], prompts: Sequence[str] = ()) -> None:
        self._turns, self._prompts = turns, prompts
        self._verdicts: dict[tuple[Source, Inputs], Verdict] = {}

    def is_echo(self, source: Source, is_in: Callable[[str], bool], at: int | None = None) -> bool:
        """Whether a value found in `source`, at the offset `at`, only echoes what the model typed.

        `is_in` says whether a text has that value.
        """
        if source.kind == "tool":
            return is_in(_normalize_code(source.locator.partition("(")[2]))
        own = [_normalize_code(source.locator)] if source.kind in ("code", "sql") else []
        if not any(map(is_in, [*own, *self._typed])):
            return False
        typed = {text for value in self._trace(source, at) for text in list_typed(value)}
        return any(map(is_in, typed))

    def is_drawn(self, picture: Source, is_in: Callable[[str], bool]) -> bool:
        """Whether the picture is the model's own, and the value one that it typed."""
        own = {path.name for turn in self._turns for path in turn.artifacts}
        return PurePosixPath(picture.locator).name in own and any(map(is_in, self._typed))

    def check_inputs(self, source: Source, at: int) -> Verdict:
        """Whether what the figure at the offset `at` was computed from is in a prompt or source."""
        values = [value for value in self._trace(source, at) if any(i.computed for i in value)]
        line = source.text[source.text.rfind("\n", 0, at) + 1 : at]
        labelled = [v for v in values if any(_is_label(text, line) for text in list_typed(v))]
        verdicts = set()
        for value in labelled or values:
            if (source, value) not in self._verdicts:
                try:
                    self._verdicts[source, value] = self._judge(source, value)
                except RecursionError:
                    return "not_checked"
            verdicts.add(self._verdicts[source, value])
        return "not_checked" if len(verdicts) > 1 else next(iter(verdicts), "found")

    def _judge(self, source: Source, value: Inputs) -> Verdict:
        literals = [each for each in value if each.computed and each.text]
        numbers = [each for each in literals if NUMBER.fullmatch(each.text)]
        data = [each for each in numbers if each.role in ("series", "item")]
        operands = [
            each for each in numbers if each.role == "scalar" and not is_constant(each.text)
        ]
        unknown = [each for each in data + operands if not self._is_given(each.text, source)]
        simulates = RANDOM in value and any(map(_SIMULATION.search, self._prompts))
        if RANDOM in value and not simulates:
            return "not_checked" if DATA in value else "not_found"
        if unknown:
            is_mostly_known = 2 * len(unknown) <= len(data + operands)
            return "not_checked" if DATA in value or simulates or is_mostly_known else "not_found"
        if DATA in value or simulates or data or operands:
            return "found"
        # Only constants and parameters are left, as in 7 * 12, or texts whose items were counted.
        given = (self._is_given(each.text, source) for each in numbers or literals)
        return "found" if (any if numbers else all)(given) else "not_checked"

    def _is_given(self, literal: str, source: Source) -> bool:
        """Whether a prompt has the literal, or a source before this one that is itself evidence."""
        earlier = list(takewhile(lambda each: each != source, self._outputs))
        if not NUMBER.fullmatch(literal):
            texts = [*self._prompts, *(each.text for each in earlier)]
            return any(literal.casefold() in text.casefold() for text in texts)
        value = Decimal(literal)
        return any(any(find_copied(value, text)) for text in self._prompts) or any(
            not self.is_echo(each, partial(is_typed_in, found), found.start)
            and self.check_inputs(each, found.start) == "found"
            for each in earlier
            for found in islice(find_copied(value, each.text), _MAX_PLACES)
        )

    def _trace(self, source: Source, at: int | None) -> list[Inputs]:
        """The inputs of each value that may stand at that offset."""
        if source.kind != "sql":
            return self._outputs.get(source, [])
        line = source.text.rfind("\n", 0, at)
        if at is not None and line < 0:
            return [quote(source.locator)]  # The header repeats the query's expressions.
        try:
            column = None if at is None else source.text.count(" | ", line + 1, at)
            return [trace_query(source.locator, column)]
        except RecursionError:
            return [quote(source.locator)]

    @cached_property
    def _typed(self) -> list[str]:
        steps = (step for turn in self._turns for step in turn.steps)
        typed = [_get_code(step) or _get_written_text(step) for step in steps]
        typed += [s.locator for turn in self._turns for s in turn.sources if s.kind == "code"]
        return [_normalize_code(text) for text in dict.fromkeys(typed) if text]

    @cached_property
    def _outputs(self) -> dict[Source, list[Inputs]]:
        """Each source, oldest first, with the inputs of the values that it shows."""
        flow = Flow()
        outputs: dict[Source, list[Inputs]] = {}
        for turn in self._turns:
            new = [source for source in turn.sources if source not in outputs]
            for step, sources in _pair_with_sources(turn.steps, new):
                shown = flow.run(code) if step and (code := _get_code(step)) else None
                if step and (content := _get_written_text(step)):
                    flow.write_file(str(step.args.get("filepath")), quote(content))
                for source in sources:
                    if source.kind == "code":
                        outputs[source] = flow.run(source.locator) if shown is None else shown
                    elif source.kind == "tool":
                        [*_, arguments] = Flow().run("(" + source.locator.partition("(")[2])
                        outputs[source] = [compute(frozenset([DATA]), arguments)]
                    else:
                        is_file = source.kind != "sql" and "://" not in source.locator
                        outputs[source] = [flow.read_file(source.locator)] if is_file else []
        return outputs


def _is_label(text: str, line: str) -> bool:
    """Whether a printed text has words, and is on the line."""
    return any(map(str.isalpha, text)) and text.strip().rpartition("\n")[2] in line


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


def _get_code(step: Step) -> str:
    return str(step.args.get("code") or "") if step.tool == "execute_python_code" else ""


def _get_written_text(step: Step) -> str:
    wrote = step.tool == "manage_files" and not step.failed
    wrote = wrote and str(step.args.get("action")).strip().lower() not in ("read", "list")
    return str(step.args.get("content") or "") if wrote else ""


def _normalize_code(code: str) -> str:
    """Undo what hides a value in code: escaped whitespace, and the underscore in 1_000."""
    return _CODE_SPELLINGS.sub(lambda match: "" if match[0] == "_" else " ", code)
