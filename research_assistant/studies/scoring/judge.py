"""A model marks the answers."""

import json
import re
from collections.abc import Sequence
from typing import Any

from research_assistant.prompts import read_prompt
from research_assistant.results import Answer
from research_assistant.studies.scoring.default import acceptable
from research_assistant.studies.values import Consult, Run

_VERDICT = (
    r"(?:(yes|correct|true|是的?|正确)|no|incorrect|not correct|wrong|false|否|不是|不正确|错误)"
)
_OPENING = re.compile(rf"\W*(?:(?:verdict|reply|answer)\W+)?{_VERDICT}(?:$| ?[^\w ]| (?:it|the)\b)")
_CLOSING = re.compile(rf"(?:[.:,。：，\n]|\bis)[ *\"']*{_VERDICT}\W*$")


def ask_judge(runs: Sequence[Run], model: Any, consult: Consult) -> list[Answer]:
    """The judge's reply for each run. Runs that would read the same to it are asked once."""
    prompts = [_prompt(run) for run in runs]
    distinct = list(dict.fromkeys(prompts))
    replies = dict(zip(distinct, consult(distinct, model), strict=True)) if distinct else {}
    return [replies[prompt] for prompt in prompts]


def read_verdict(reply: Answer) -> bool | None:
    """None when the reply neither opens nor closes with a verdict, or gives both."""
    text = reply.text.rpartition("</think>")[2].strip().lower()
    if reply.status != "answered" or re.search(r"\byes ?(?:or|and|/) ?no\b", text):
        return None
    verdicts = {bool(found[1]) for found in (_OPENING.match(text), _CLOSING.search(text)) if found}
    return verdicts.pop() if len(verdicts) == 1 else None


def _prompt(run: Run) -> str:
    return read_prompt("judge").format(
        question=_quoted(run.question.text),
        expected=" or ".join(map(_quoted, acceptable(run.question.expected))),
        answer=_quoted(run.answer.text),
    )


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
