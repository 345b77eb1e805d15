"""Marking runs right or wrong: by a named rule, by a model as judge, or by a function."""

import inspect
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.language_models import BaseChatModel

from research_assistant.errors import SettingsError
from research_assistant.prompts.loading import read_prompt
from research_assistant.results import Answer
from research_assistant.studies.rows import describe_question
from research_assistant.studies.runs import Consult, Run
from research_assistant.studies.scoring.default import is_right, is_unread, list_acceptable
from research_assistant.studies.scoring.tokens import normalise, strip_citations
from research_assistant.studies.scoring.typed import is_right_value

PASS_MARK = 0.5
_JUDGES = ("judge", "rule+judge")
_NAMES = ("default", "exact", "f1", *_JUDGES)
_VERDICT = (
    r"(?:(yes|correct|true|是的?|正确)|no|incorrect|not correct|wrong|false|否|不是|不正确|错误)"
)
_OPENING = re.compile(rf"\W*(?:(?:verdict|reply|answer)\W+)?{_VERDICT}(?:$| ?[^\w ]| (?:it|the)\b)")
_CLOSING = re.compile(rf"(?:[.:,。：，\n]|\bis)[ *\"']*{_VERDICT}\W*$")


@dataclass(frozen=True, kw_only=True)
class Score:
    """How right one run was."""

    value: float | None
    """From 0 to 1; None when the question has no expected answer."""
    judge_reply: str | None = None
    """What the judge said; None without a judge."""
    unclear: bool = False
    """Whether the judge said neither yes nor no, which counts as wrong."""
    unread: bool = False
    """Whether the default rule found no answer that it could read, which counts as wrong."""

    @property
    def correct(self) -> bool | None:
        """Whether `value` is 0.5 or more; None when `value` is."""
        return None if self.value is None else self.value >= PASS_MARK


class StoredScores(tuple[Score, ...]):
    """The scores of a stored comparison, which stand in for its scorer."""

    scorer = ""
    """What gave them."""
    unscored = 0
    """How many runs it has yet to score."""
    caution = ""
    """What the verdict is to say about them."""

    @classmethod
    def make(
        cls, scores: Iterable[Score], scorer: str, unscored: int = 0, caution: str = ""
    ) -> "StoredScores":
        made = cls(scores)
        made.scorer, made.unscored, made.caution = scorer, unscored, caution
        return made


def get_original(scorer: Any) -> Any:
    """The scorer, or the name of the one that gave stored scores."""
    return scorer.scorer if isinstance(scorer, StoredScores) else scorer


def uses_judge(scorer: Any) -> bool:
    return isinstance(scorer, BaseChatModel) or (isinstance(scorer, str) and scorer in _JUDGES)


def check_scorer(scorer: Any, rubric: Any = "", judge: Any = None) -> None:
    """Refuse a scorer that could not be used, before anything is spent."""
    if not isinstance(rubric, str):
        raise SettingsError(f"`rubric` must be a text that says what is right, not {rubric!r}.")
    if not (isinstance(judge, BaseChatModel | None) or (isinstance(judge, str) and judge.strip())):
        raise SettingsError(f"`judge` cannot be {judge!r}. Pass a model's name or a chat model.")
    if isinstance(judge, str) and judge in ("entailment", "off"):
        raise SettingsError(
            f'`judge="{judge}"` cannot mark answers. Pass a chat model or its name.'
        )
    if judge is not None and isinstance(scorer, BaseChatModel):
        raise SettingsError("`scorer` and `judge` are both models. Pass only one.")
    if (rubric or judge is not None) and not uses_judge(scorer):
        raise SettingsError(
            f"`{'rubric' if rubric else 'judge'}` is for a judge, which this `scorer` does not "
            'ask. Pass `scorer="judge"` or "rule+judge", or leave it out.'
        )
    if isinstance(scorer, BaseChatModel | None) or (isinstance(scorer, str) and scorer in _NAMES):
        return
    if not callable(scorer):
        raise SettingsError(
            f"`scorer` cannot be {scorer!r}. Pass one of {', '.join(map(repr, _NAMES))}, "
            "a LangChain chat model, or a function of (answer, expected)."
        )
    if inspect.iscoroutinefunction(scorer):
        raise SettingsError("The `scorer` function is async. Pass a plain function.")
    try:
        inspect.signature(scorer).bind(None, None, **_make_arguments(scorer, None))
    except TypeError as error:
        raise SettingsError(
            f"The `scorer` function cannot be called with two arguments ({error}). "
            "It must take (answer, expected), perhaps `row` and `arm` too, and return a bool, "
            "or a number from 0 to 1."
        ) from None
    except ValueError:
        return  # Some built-in functions publish no signature.


def score_runs(
    runs: Sequence[Run], scorer: Any, consult: Consult, rubric: str = ""
) -> tuple[Score, ...]:
    """One score for each run. A run that was not answered is wrong, whatever its text."""
    if isinstance(scorer, StoredScores):
        return tuple(scorer)
    check_scorer(scorer)
    is_open = bool(rubric) and all(run.question.expected is None for run in runs)
    scorable = [is_open or run.question.expected is not None for run in runs]
    scores = [Score(value=0.0 if each else None) for each in scorable]
    answered = {index: run for index, run in enumerate(runs) if run.answer.status == "answered"}
    to_score = {index: run for index, run in answered.items() if scorable[index]}
    model = scorer if isinstance(scorer, BaseChatModel) else None
    if model is None and scorer != "judge" and not is_open:
        for index, run in to_score.items():
            scores[index] = _score_run(run, None if scorer == "rule+judge" else scorer)
        refused = {index: run for index, run in to_score.items() if not scores[index].correct}
        to_score = refused if scorer == "rule+judge" else {}
    judged = _ask_judge(to_score.values(), model, consult, rubric)
    for index, score in zip(to_score, judged, strict=True):
        scores[index] = score
    return tuple(scores)


def _score_run(run: Run, scorer: Any) -> Score:
    if callable(scorer):
        return Score(value=_score_by_function(run, scorer))
    if scorer not in (None, "default"):
        return Score(value=_score_by_words(run, scorer))
    answer, expected, question = run.answer, run.question.expected, run.question.text
    if answer.value is None:
        right = is_right(answer.text, expected, question)
    else:
        right = is_right_value(answer.value, expected)
    is_text = isinstance(answer.value, str | None)
    unread = not right and is_text and is_unread(answer.text, expected, question)
    return Score(value=float(right), unread=unread)


def _score_by_words(run: Run, scorer: str) -> float:
    text = run.answer.value if isinstance(run.answer.value, str) else run.answer.text
    said = normalise(strip_citations(text))
    options = [normalise(str(option)) for option in list_acceptable(run.question.expected)]
    if scorer == "exact":
        return float(bool(said) and said in options)
    return max((_compute_f1(said, option) for option in options), default=0.0)


def _compute_f1(said: tuple[str, ...], wanted: tuple[str, ...]) -> float:
    # As in HotpotQA, a yes or a no earns no partial credit.
    if said != wanted and {said, wanted} & {("yes",), ("no",)}:
        return 0.0
    shared = (Counter(said) & Counter(wanted)).total()
    return 2 * shared / (len(said) + len(wanted)) if shared else 0.0


def _make_arguments(scorer: Any, run: Run | None) -> dict[str, Any]:
    """The arm's name for an `arm`, and the question's row for a `row` or other required one."""
    try:
        others = list(inspect.signature(scorer).parameters.values())[2:]
    except ValueError:
        return {}
    named = [p for p in others if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    arm = {p.name: run and run.arm for p in named if p.name == "arm"}
    rows = [p.name for p in named if p.name == "row" or (p.default is p.empty and p.name != "arm")]
    row = run and describe_question(run.question) | dict(run.question.columns)
    return arm | dict.fromkeys(rows[:1], row)


def _score_by_function(run: Run, scorer: Any) -> float:
    where = f"question {run.question.id} ({run.question.text[:80]!r}) in arm `{run.arm}`"
    fix = "The runs are saved: mend it and compare under the same `name`, which only scores again."
    try:
        result = scorer(run.answer, run.question.expected, **_make_arguments(scorer, run))
    except Exception as error:
        raise SettingsError(
            f"The `scorer` function raised {type(error).__name__}: {error}, on {where}. {fix}"
        ) from error
    with suppress(TypeError, ValueError):
        if not isinstance(result, str) and 0 <= float(result) <= 1:
            return float(result)
    raise SettingsError(
        f"The `scorer` function returned {result!r} on {where}, "
        f"but must return a bool, or a number from 0 to 1. {fix}"
    )


def _ask_judge(runs: Iterable[Run], model: Any, consult: Consult, rubric: str) -> Iterator[Score]:
    """The judge's score for each run. Runs with the same prompt share one request."""
    prompts = [_write_judge_prompt(run, rubric) for run in runs]
    distinct = list(dict.fromkeys(prompts))
    replies = dict(zip(distinct, consult(distinct, model), strict=True)) if distinct else {}
    for reply in (replies[prompt] for prompt in prompts):
        verdict = read_verdict(reply)
        said = reply.text if reply.status == "answered" else f"({reply.status}) {reply.error or ''}"
        yield Score(value=float(bool(verdict)), judge_reply=said, unclear=verdict is None)


def read_verdict(reply: Answer) -> bool | None:
    """The judge's yes or no; None if it neither opens nor closes with one, or gives both."""
    text = reply.text.rpartition("</think>")[2].strip().lower()
    if reply.status != "answered" or re.search(r"\byes ?(?:or|and|/) ?no\b", text):
        return None
    verdicts = {bool(found[1]) for found in (_OPENING.match(text), _CLOSING.search(text)) if found}
    return verdicts.pop() if len(verdicts) == 1 else None


def _write_judge_prompt(run: Run, rubric: str) -> str:
    quote = partial(json.dumps, ensure_ascii=False)
    options = list_acceptable(run.question.expected)
    texts = (str(o).removesuffix(".0") if isinstance(o, float) else str(o) for o in options)
    return read_prompt("judge_rubric" if rubric else "judge").format(
        rubric=rubric,
        question=quote(run.question.text),
        expected="none given" if run.question.expected is None else " or ".join(map(quote, texts)),
        answer=quote(run.answer.text),
    )
