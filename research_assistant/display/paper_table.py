"""A comparison as a table for a paper: its cells, caption and notes, and their Markdown."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from research_assistant.display.escaping import clip, format_cost, make_printable
from research_assistant.display.local_paths import make_path_hider
from research_assistant.display.references import escape_markdown
from research_assistant.results import Origin
from research_assistant.studies.comparison.comparison import Comparison
from research_assistant.studies.comparison.conditions import list_arm_settings
from research_assistant.studies.comparison.tally import MarkedScore, identify_question
from research_assistant.studies.comparison.verdict import pluralise
from research_assistant.studies.rows import to_plain
from research_assistant.studies.scoring.scorers import get_original

_DASH = "–"
_SETTING_CHARS = 300
_SCORERS = {
    None: "the default rule",
    "default": "the default rule",
    "exact": "exact match",
    "f1": "word overlap (F1)",
    "rule+judge": "the default rule, then a model as judge",
}


@dataclass(frozen=True, kw_only=True)
class PaperTable:
    """A table as plain texts, which each format escapes in its own way."""

    name: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str
    notes: Sequence[str]


def build_table(comparison: Comparison) -> PaperTable:
    arms = comparison.summary().reset_index().to_dict("records")
    is_corrected = any(not math.isnan(arm.get("corrected", math.nan)) for arm in arms)
    headings = ["Arm", "n", "Accuracy (%)", *["Corrected (%)"] * is_corrected]
    hide = make_path_hider(comparison.runs[0].answer.origin if comparison.runs else Origin())
    rows = [
        [
            hide(arm["arm"]),
            _format(arm["n"], ","),
            _format_estimate(arm, "accuracy", "ci"),
            *([_format_estimate(arm, "corrected", "corrected")] if is_corrected else []),
            _format(arm["tokens"], ",.0f"),
            format_cost(arm["cost"]).removeprefix("$"),
            _format(arm["seconds"], ",.1f"),
        ]
        for arm in arms
    ]
    settings = (f"{label}: {text}" for label, text in list_settings(comparison, _SETTING_CHARS))
    return PaperTable(
        name=comparison.name,
        headings=[*headings, "Tokens", "Cost (USD)", "Time (s)"],
        rows=rows,
        caption=hide(" ".join(_write_caption(comparison, is_corrected))),
        notes=[hide(note) for note in (comparison.verdict, *settings)],
    )


def write_markdown(table: PaperTable) -> str:
    """A pipe table, with its caption as Pandoc reads one."""
    head, *rows = [map(_escape, row) for row in (table.headings, *table.rows)]
    rule = [":--", *["--:"] * (len(table.headings) - 1)]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *rows))
    verdict, *settings = map(_escape, table.notes)
    parts = [grid, f"Table: {_escape(table.caption)}", f"Verdict: {verdict}"]
    return "\n\n".join([*parts, "\n".join(f"- {each}" for each in settings)]) + "\n"


def list_settings(comparison: Comparison, chars: int | None = None) -> list[tuple[str, str]]:
    """Each arm's settings, labelled and in words. Those that all share are given once."""
    arms = {
        row["arm"]: [
            f"{name} = {_format_setting(value, chars)}"
            for name, value in row.items()
            if name not in ("arm", "date")
        ]
        for row in list_arm_settings(comparison.runs, comparison.arm_settings)
    }
    first = next(iter(arms.values()), [])
    shared = [each for each in first if len(arms) > 1 and all(each in o for o in arms.values())]
    own = {arm: [each for each in said if each not in shared] for arm, said in arms.items()}
    listed = [("All arms", shared), *((f"Arm {arm}", said) for arm, said in own.items())]
    listed += [("Rubric", [_format_setting(comparison.rubric, chars)] * bool(comparison.rubric))]
    return [(label, "; ".join(said)) for label, said in listed if said]


def _write_caption(comparison: Comparison, is_corrected: bool) -> Iterator[str]:
    repeats = 1 + max((run.repeat for run in comparison.runs), default=0)
    yield f"Comparison {comparison.name}" + f", {comparison.period}" * bool(comparison.period) + "."
    yield "n counts questions" + f", each asked {repeats} times" * (repeats > 1) + "."
    if any(score.value is not None for score in comparison.scores):
        yield f"Accuracy, with its 95% Wilson interval, rests on {_describe_basis(comparison)}."
        test = "sign-flip" if repeats > 1 or _has_copies(comparison) else "McNemar"
        test = f"the exact two-sided {test} test"
        if is_corrected:
            yield (
                "Corrected accuracy, with its 95% interval, allows for the scorer's errors, by "
                "prediction-powered inference from a person's marks on a random sample."
            )
            pairs = comparison.pairs()
            others = "" if pairs.empty or pairs["corrected"].all() else f", or else {test}"
            test = f"a paired test of the corrected gap{others}"
        if len(comparison.arms) > 1:
            yield f"The verdict rests on {test}, with Holm's correction over all pairs of arms."
    yield "Tokens, cost and time are the means of a run. A dash is a figure that is not known."


def _has_copies(comparison: Comparison) -> bool:
    """Whether an arm met a question twice, which is then tested as a repeat is."""
    return len({(run.arm, identify_question(run)) for run in comparison.runs}) < len(
        comparison.runs
    )


def _describe_basis(comparison: Comparison) -> str:
    scores = [score for score in comparison.scores if score.value is not None]
    marked = sum(isinstance(score, MarkedScore) and bool(score.mark) for score in scores)
    if marked == len(scores):
        return "a person's marks"
    scorer = get_original(comparison.scorer)
    basis = _SCORERS.get(scorer) if isinstance(scorer, str | None) else None
    is_judged = any(score.judge_reply is not None for score in scores)
    basis = basis or ("a model as judge" if is_judged else "an automatic scorer")
    return basis + f" and on a person's marks of {pluralise(marked, 'run')}" * bool(marked)


def _format(value: float, form: str) -> str:
    return _DASH if math.isnan(value) else format(value, form)


def _format_estimate(arm: Mapping[Any, Any], estimate: str, interval: str) -> str:
    names = (estimate, f"{interval}_low", f"{interval}_high")
    middle, low, high = (_format(100 * arm[name], "z.1f") for name in names)
    return middle if middle == _DASH else f"{middle} ({low}, {high})"


def _format_setting(value: Any, chars: int | None) -> str:
    text = value if isinstance(value, str) else json.dumps(to_plain(value), ensure_ascii=False)
    return clip(text, chars, chars) if chars else text


def _escape(text: str) -> str:
    return make_printable(escape_markdown(text))
