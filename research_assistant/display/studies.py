"""Batches and comparisons as HTML: in a notebook's cell, and as a report in one file."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from research_assistant.display.answer import CELL, GLANCE, WHOLE, Limits, view_of
from research_assistant.display.chart import Chart, Point, chart_of
from research_assistant.display.html_templates import render
from research_assistant.display.markdown import without_markdown
from research_assistant.studies.batch import Batch
from research_assistant.studies.comparison.comparison import Comparison, SideBySide, share_supported
from research_assistant.studies.comparison.statistics import ALPHA
from research_assistant.studies.comparison.tally import cause_of_loss
from research_assistant.studies.reading import total_usage
from research_assistant.studies.runs import Run
from research_assistant.studies.scoring.scorers import Score

_CELL_QUESTIONS = 10
_CELL_CHARS = 150_000
_CELL_PAIRS = 10
_LABEL_CHARS = 12
_ROWS = 50


@dataclass(frozen=True)
class _QuestionRuns:
    """The runs of one question."""

    marked: list[tuple[Run, Score]]

    @property
    def divides(self) -> bool:
        outcomes = {(score.correct, run.answer.status == "answered") for run, score in self.marked}
        return len(outcomes) > 1

    def html(self, room: Limits, *, unfolded: bool = False) -> Markup:
        runs = [
            (run, score, cause_of_loss(run.answer, score.correct), view_of(run.answer, room))
            for run, score in self.marked
        ]
        marks = defaultdict(list)
        for run, score in self.marked:
            marks[run.arm].append(score.correct)
        question = self.marked[0][0].question
        return Markup(render("question", question=question, runs=runs, marks=marks, open=unfolded))


def comparison_html(comparison: Comparison) -> str:
    """A comparison for a notebook's cell, with a few questions, first those that divide arms."""
    asked = _by_question(comparison.runs, comparison.scores)
    shown, room = [], _CELL_CHARS
    for each in sorted(asked, key=lambda each: not each.divides)[:_CELL_QUESTIONS]:
        html = each.html(GLANCE)
        room -= len(html)
        if room < 0:
            break
        shown.append(html)
    return render("comparison", **_page(comparison, shown, len(asked), _CELL_PAIRS))


def report_html(comparison: Comparison) -> str:
    """A whole page, with every run in full."""
    shown = [each.html(WHOLE) for each in _by_question(comparison.runs, comparison.scores)]
    return render("report", **_page(comparison, shown, len(shown), None))


def side_by_side_html(question: SideBySide) -> str:
    asked = _by_question(question.runs, question.scores)
    return render("side_by_side", questions=[each.html(CELL, unfolded=True) for each in asked])


def _by_question(runs: Sequence[Run], scores: Sequence[Score]) -> list[_QuestionRuns]:
    grouped = defaultdict(list)
    for run, score in sorted(zip(runs, scores, strict=True), key=lambda each: each[0].repeat):
        grouped[run.position].append((run, score))
    return [_QuestionRuns(grouped[position]) for position in sorted(grouped)]


def _page(
    comparison: Comparison, questions: list[Markup], asked: int, most_pairs: int | None
) -> dict[str, Any]:
    chart = chart_of(comparison)
    failures = comparison.failures()
    pairs = comparison.pairs().sort_values("p_adjusted", kind="stable").to_dict("records")
    return {
        "comparison": comparison,
        "models": sorted({run.answer.model for run in comparison.runs} - {""}),
        "chart": chart,
        "labelled": _with_room_for_a_label(chart),
        "arms": list(zip(chart.points, comparison.summary().to_dict("records"), strict=True)),
        "failures": {cause: list(lost) for cause, lost in failures.items() if lost.any()},
        "pairs": pairs[:most_pairs],
        "pair_count": len(pairs),
        "alpha": ALPHA,
        "questions": questions,
        "question_count": asked,
        "known": math.isfinite,
    }


def _with_room_for_a_label(chart: Chart) -> set[str]:
    """The arms whose name fits beside their point. The legend names them all."""

    def crowds(point: Point, other: Point) -> bool:
        across = (other.effort - point.effort) / chart.ticks[-1]
        return abs(other.share - point.share) < 0.08 and -0.02 < across < 0.2

    return {
        point.name
        for point in chart.points
        if len(point.name) <= _LABEL_CHARS
        and not any(crowds(point, other) for other in chart.points if other is not point)
    }


def batch_html(batch: Batch) -> str:
    rows = [
        (question, answer, without_markdown(answer.text), share_supported([answer]))
        for question, answer in zip(batch.questions[:_ROWS], batch.answers[:_ROWS], strict=True)
    ]
    return render(
        "batch",
        batch=batch,
        rows=rows,
        statuses=Counter(answer.status for answer in batch).most_common(),
        supported=share_supported(batch),
        checked=sum(len(answer.checks) for answer in batch),
        tokens=sum(answer.usage.input_tokens + answer.usage.output_tokens for answer in batch),
        cost=total_usage(batch.answers).cost,
    )
