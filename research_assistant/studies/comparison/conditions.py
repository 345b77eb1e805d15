"""When a comparison's runs were made, and under which settings."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from research_assistant.studies.comparison.verdict import pluralise
from research_assistant.studies.runs import Run


def describe_period(runs: Sequence[Run]) -> str:
    """When the runs were made, from the first to the last, in words."""
    stamps = sorted(filter(None, (run.answer.finished_at for run in runs)))
    ends = (f"{datetime.fromisoformat(each):%Y-%m-%d %H:%M}" for each in stamps[:1] + stamps[-1:])
    said = [f"run {' to '.join(dict.fromkeys(ends))} UTC"] if stamps else []
    if undated := len(runs) - len(stamps):
        said.append(f"{pluralise(undated, 'run')} of unknown date")
    return ", with ".join(said)


def list_arm_settings(
    runs: Sequence[Run], settings: Mapping[str, Mapping[str, Any]]
) -> list[dict[str, Any]]:
    """A row for each arm: its date and settings, and at least its answers' model and style."""
    arms = defaultdict(list)
    for run in runs:
        arms[run.arm].append(run)
    rows = []
    for arm, own in arms.items():
        seen = {
            name: ", ".join(sorted({getattr(run.answer, name) for run in own} - {""}))
            for name in ("model", "style")
        }
        known = {name: value for name, value in seen.items() if value}
        rows.append({"arm": arm, "date": describe_period(own), **known, **settings.get(arm, {})})
    return rows
