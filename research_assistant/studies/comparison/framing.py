"""What a verdict says of a comparison that is unfinished, or that joins two studies."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from research_assistant.studies.comparison.tally import ArmTally, identify_question
from research_assistant.studies.comparison.verdict import NOTHING_EXPECTED

if TYPE_CHECKING:
    from research_assistant.studies.comparison.comparison import Comparison

CHANGE_COLUMNS = ("arm", "against", "id", "question", "change", "before", "after")
_MOST_IDS = 10


def frame_verdict(
    comparison: Comparison, arms: Sequence[ArmTally], verdict: list[str]
) -> list[str]:
    """The verdict, after a word on what is missing, and before the changes and the cautions."""
    caution = getattr(comparison.scorer, "caution", "")
    if caution and not any(arm.shares for arm in arms):
        verdict = ["No run has a score, so accuracy is not compared."]
    elif comparison.missing and verdict[0] == NOTHING_EXPECTED:
        verdict = ["No run has a score yet.", *verdict[1:]]
    parts = [*_describe_progress(comparison), *verdict]
    parts += _describe_changes(arms, comparison.matched)
    return list(filter(None, [*parts, caution, *comparison.cautions]))


def list_changes(arms: Sequence[ArmTally], matched: Sequence[tuple[str, str]]) -> list[Any]:
    """A row for each question whose share of right runs differs between two matched arms."""
    named, rows = {arm.name: arm for arm in arms}, []
    for new, old in matched:
        questions = {identify_question(run): run.question for run in reversed(named[new].runs)}
        for unit, after in named[new].shares.items():
            if (before := named[old].shares.get(unit, after)) != after:
                asked, change = questions[unit], "better" if after > before else "worse"
                row = new, old, asked.id, asked.text, change, float(before), float(after)
                rows.append(dict(zip(CHANGE_COLUMNS, row, strict=True)))
    return rows


def list_ids(ids: Sequence[str]) -> str:
    more = f" and {len(ids) - _MOST_IDS:,} more" if ids[_MOST_IDS:] else ""
    return ", ".join(ids[:_MOST_IDS]) + more


def _describe_progress(comparison: Comparison) -> Iterator[str]:
    if missing := comparison.missing:
        made = len(comparison.runs)
        yield (
            f"Unfinished, with {made:,} of {made + missing:,} runs: each arm is scored on the "
            "questions that it has, and each pair on those that both have."
        )
        if absent := [arm for arm in comparison.arm_settings if arm not in comparison.arms]:
            yield f"No run yet of {', '.join(absent)}."


def _describe_changes(
    arms: Sequence[ArmTally], matched: Sequence[tuple[str, str]]
) -> Iterator[str]:
    shares = {arm.name: arm.shares for arm in arms}
    for new, old in matched:
        if shares[new].keys() & shares[old].keys():
            rows, said = list_changes(arms, [(new, old)]), []
            for change in ("better", "worse"):
                ids = [row["id"] for row in rows if row["change"] == change]
                said.append(f"{len(ids):,} got {change}" + (f" ({list_ids(ids)})" if ids else ""))
            yield f"From {old} to {new}, {' and '.join(said)}."
