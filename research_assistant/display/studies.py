"""Batches and comparisons as HTML: in a notebook's cell, and as a report in one file."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from markupsafe import Markup

from research_assistant.display.answer import CELL, GLANCE, WHOLE, Limits, build_view
from research_assistant.display.chart import Chart, Point, build_chart
from research_assistant.display.html_templates import render
from research_assistant.display.local_paths import hide_local_paths, make_path_hider
from research_assistant.display.markdown import strip_markdown
from research_assistant.display.paper_table import list_settings
from research_assistant.evidence.doubts import count_claims, list_doubts
from research_assistant.results import Origin
from research_assistant.studies.batch import Batch
from research_assistant.studies.comparison.comparison import Comparison, SideBySide
from research_assistant.studies.comparison.statistics import ALPHA
from research_assistant.studies.comparison.tally import cause_of_loss
from research_assistant.studies.runs import Run
from research_assistant.studies.scoring.scorers import Score

_CELL_QUESTIONS = 10
_CELL_CHARS = 150_000
_CELL_PAIRS = 10
_LABEL_CHARS = 12
_ROWS = 50
_PICTURE = re.compile(r'("data:image/[^"]*")')


_ScoredRuns = list[tuple[Run, Score]]
"""The runs of one question, each with its score."""


def render_comparison(comparison: Comparison) -> str:
    """Render a comparison for a notebook, with a few questions: first those where arms differ."""
    asked = rank_questions(comparison)
    shown, budget = [], _CELL_CHARS
    for each in asked[:_CELL_QUESTIONS]:
        html = _render_question(each, GLANCE)
        budget -= len(html)
        if budget < 0:
            break
        shown.append(html)
    return render("comparison", **gather_findings(comparison, shown, len(asked), _CELL_PAIRS))


def render_report(comparison: Comparison) -> str:
    """Render a whole page, with every run in full and no local path."""
    runs = [replace(run, answer=hide_local_paths(run.answer)) for run in comparison.runs]
    asked = _group_by_question(runs, comparison.scores)
    shown = [_render_question(each, WHOLE) for each in asked]
    values = gather_findings(comparison, shown, len(shown))
    page = render("report", settings=list_settings(comparison), **values)
    # A question, or the name of an arm or a model, may have a path too.
    hide = make_path_hider(runs[0].answer.origin if runs else Origin())
    return "".join(part if n % 2 else hide(part) for n, part in enumerate(_PICTURE.split(page)))


def render_side_by_side(question: SideBySide) -> str:
    asked = _group_by_question(question.runs, question.scores)
    shown = [_render_question(each, CELL, unfolded=True) for each in asked]
    return render("side_by_side", questions=shown)


def _render_question(scored: _ScoredRuns, limits: Limits, *, unfolded: bool = False) -> Markup:
    runs, marks = [], defaultdict(list)
    for run, score in scored:
        cause = cause_of_loss(run.answer, score.correct)
        runs.append((run, score, cause, build_view(run.answer, limits)))
        marks[run.arm].append(score.correct)
    question = scored[0][0].question
    return Markup(render("question", question=question, runs=runs, marks=marks, open=unfolded))


def rank_questions(comparison: Comparison) -> list[_ScoredRuns]:
    """Each question's runs, first those of the questions on which the arms differ."""
    return sorted(_group_by_question(comparison.runs, comparison.scores), key=_is_unanimous)


def _is_unanimous(scored: _ScoredRuns) -> bool:
    return len({(score.correct, run.answer.status == "answered") for run, score in scored}) == 1


def _group_by_question(runs: Sequence[Run], scores: Sequence[Score]) -> list[_ScoredRuns]:
    grouped = defaultdict(list)
    for run, score in sorted(zip(runs, scores, strict=True), key=lambda each: each[0].repeat):
        grouped[run.position].append((run, score))
    return [grouped[position] for position in sorted(grouped)]


def gather_findings(
    comparison: Comparison,
    questions: Sequence[Markup] = (),
    asked: int = 0,
    max_pairs: int | None = None,
) -> dict[str, Any]:
    """The values of `findings.html`. `questions` are those that it shows, of so many `asked`."""
    chart = build_chart(comparison)
    failures = comparison.failures()
    pairs = comparison.pairs().sort_values("p_adjusted", kind="stable").to_dict("records")
    return {
        "comparison": comparison,
        "models": sorted({run.answer.model for run in comparison.runs} - {""}),
        "chart": chart,
        "labelled": _choose_labelled(chart),
        "arms": list(zip(chart.points, comparison.summary().to_dict("records"), strict=True)),
        "failures": {cause: list(lost) for cause, lost in failures.items() if lost.any()},
        "unread": [arm.unread for arm in comparison.marking.arms],
        "pairs": pairs[:max_pairs],
        "pair_count": len(pairs),
        "alpha": ALPHA,
        "questions": questions,
        "question_count": asked,
        "is_known": math.isfinite,
    }


def _choose_labelled(chart: Chart) -> set[str]:
    """Choose the arms whose name fits beside their point. The legend names them all."""

    def is_too_close(point: Point, other: Point) -> bool:
        across = (other.effort - point.effort) / chart.ticks[-1]
        return abs(other.share - point.share) < 0.08 and -0.02 < across < 0.2

    return {
        point.name
        for point in chart.points
        if len(point.name) <= _LABEL_CHARS
        and not any(is_too_close(point, other) for other in chart.points if other is not point)
    }


def render_batch(batch: Batch) -> str:
    rows = [
        (question, answer, strip_markdown(answer.text), count_claims([answer]), list_doubts(answer))
        for question, answer in zip(batch.questions[:_ROWS], batch.answers[:_ROWS], strict=True)
    ]
    return render(
        "batch",
        batch=batch,
        rows=rows,
        statuses=Counter(answer.status for answer in batch).most_common(),
        claims=count_claims(batch),
        tokens=batch.usage.input_tokens + batch.usage.output_tokens,
        cost=batch.usage.cost,
    )
