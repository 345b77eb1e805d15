"""Comparisons in stores 1 and 2, which have no definitions: all that can be made out of them."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from research_assistant.results import Answer, Usage
from research_assistant.runtime.arm import NAMED
from research_assistant.store.studies import StoredStudy
from research_assistant.studies.comparison.comparison import Comparison
from research_assistant.studies.runs import Consult, Question, Run
from research_assistant.studies.scoring.scorers import Score, StoredScores, read_verdict
from research_assistant.studies.study import make_key

_TEXT = r'"(?:[^"\\]|\\.)*"'
_JUDGED = re.compile(rf"\nQuestion: ({_TEXT})\nExpected answer: (.*)\nGiven answer: ({_TEXT})\n")
_NO_LAYOUT = (
    "The release that ran it stored no expected answers, other than those that a judge was shown: "
    "to score every run, call `compare` again under its name, which asks only for what is missing."
)
_SHOWN = ("temperature", "max_tokens", "instructions", "max_steps", "verify", "base_url", "tools")


def infer_comparison(stored: StoredStudy, consult: Consult) -> Comparison:
    """Store 2 has a layout of each finished one. Otherwise the runs' keys and the judge tell."""
    answers, layout = dict(stored.load_answers(or_failed=True)), stored.load_layout() or {}
    aliases = [name[6:] for name in stored.fixed if name == "model" or name.startswith("model ")]
    if layout:
        runs, scores = _read_layout(layout, answers)
    else:
        runs, scores = _add_verdicts(list(_infer_runs(answers, aliases)), stored)
    caution = "" if layout else _NO_LAYOUT
    sizes = [len({getattr(run, part) for run in runs}) for part in ("arm", "position", "repeat")]
    return Comparison(
        name=stored.name,
        runs=runs,
        scorer=StoredScores.make(scores, "one that was not recorded", caution=caution),
        consult=consult,
        home=stored.home,
        typed=bool(stored.fixed.get("output")),
        judge_usage=Usage(**layout.get("judge_usage", {})),
        arm_settings={run.arm: _show_settings(run, stored.fixed) for run in runs},
        missing=sizes[0] * sizes[1] * sizes[2] - len(runs),
    )


def _read_layout(layout: Any, answers: Mapping[str, Answer]) -> tuple[list[Run], list[Score]]:
    questions = {
        int(at): Question(id=id_, text=text, expected=tuple(want) if type(want) is list else want)
        for at, (id_, text, want) in layout["questions"].items()
    }
    runs = [
        Run(arm=arm, position=at, repeat=n, question=questions[at], answer=answers[key], key=key)
        for key, arm, at, n, _ in layout["runs"]
    ]
    return runs, [Score(**run[-1]) for run in layout["runs"]]


def _infer_runs(answers: Mapping[str, Answer], aliases: list[str]) -> Iterator[Run]:
    """A key is a hash of the arm, the repeat and the question, so the few that fit are tried."""
    positions: dict[tuple[str, int], int] = {}
    copies = Counter((answer.question, answer.style) for answer in answers.values())
    models = [alias for alias in aliases if not alias.startswith(NAMED)]
    for key, answer in answers.items():
        text, style = answer.question, answer.style
        tried = range(copies[text, style] + 10)
        fitting = (
            (alias, repeat, copy)
            for copy, repeat, alias in product(tried, tried, aliases)
            if key.endswith(make_key(alias, style, repeat, text, copy))
        )
        alias, repeat, copy = next(fitting, (answer.model, 0, 0))
        arm = f"{alias}/{style}" if models[1:] or alias not in aliases else style
        arm = alias.removeprefix(NAMED) if alias.startswith(NAMED) else arm
        at = positions.setdefault((text, copy), len(positions))
        asked = Question(id=str(at + 1), text=text)
        yield Run(arm=arm, position=at, repeat=repeat, question=asked, answer=answer, key=key)


def _add_verdicts(runs: list[Run], stored: StoredStudy) -> tuple[list[Run], list[Score]]:
    """The runs and their scores. A judge's prompts are the only record of the expected answers."""
    expected: dict[str, Any] = {}
    replies: dict[tuple[str, str], Answer] = {}
    for judge in stored.list_attached("judge", ", judged by "):
        for _, reply in judge.load_answers():
            if found := _JUDGED.search(reply.question):
                options = tuple(map(json.loads, re.findall(_TEXT, found[2])))
                expected[json.loads(found[1])] = options if options[1:] else options[0]
                replies[json.loads(found[1]), json.loads(found[3])] = reply
    runs = [
        replace(run, question=replace(run.question, expected=expected.get(run.question.text)))
        for run in runs
    ]
    return runs, [_score(run, replies.get((run.question.text, run.answer.text))) for run in runs]


def _score(run: Run, reply: Answer | None) -> Score:
    if run.question.expected is not None and run.answer.status != "answered":
        return Score(value=0.0)
    if reply is None:
        return Score(value=None)
    verdict = read_verdict(reply)
    return Score(value=float(bool(verdict)), judge_reply=reply.text, unclear=verdict is None)


def _show_settings(run: Run, fixed: Mapping[str, Any]) -> dict[str, Any]:
    found = {name: fixed.get(f"{name} of {NAMED}{run.arm}", fixed.get(name)) for name in _SHOWN}
    given = {name: value for name, value in found.items() if value not in (None, "", [])}
    return given | {"model": run.answer.model, "style": run.answer.style}
