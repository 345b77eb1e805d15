"""The judge: a chat model or an entailment model that sets each sentence against its passages."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from langchain_core.messages import AIMessage

from research_assistant import waiting
from research_assistant.agents.billing import bill, bill_unused
from research_assistant.agents.limits import check_price
from research_assistant.agents.reading.thinking import strip_thinking
from research_assistant.agents.traffic import EntailmentJudge, Judge
from research_assistant.agents.turn import Turn
from research_assistant.deadline import Deadline
from research_assistant.evidence.lookup import find_pictures
from research_assistant.evidence.meaning import Finding, judge_statement, settle_claims
from research_assistant.evidence.statements import (
    Statement,
    find_statements,
    measure_overlap,
    select_closest,
)
from research_assistant.models.failures import ContextOverflow, ServerFailure, call_with_retries
from research_assistant.models.model import Model
from research_assistant.models.unused import collect_unused
from research_assistant.models.wire import text_of
from research_assistant.prompts.loading import read_prompt
from research_assistant.results import Answer, Check, Verdict, format_retraction

_GRAMMAR = 'root ::= "supported" | "contradicted" | "not found"'
_VERDICT = re.compile(
    r"(?<![a-z])(?:(?P<not_found>not[ _](?:found|supported|stated|enough)|unsupported|no(?=\W*$)"
    r"|未找到|不支持)|(?P<contradicted>(?<!not )contradict\w*|refut\w+|矛盾)"
    r"|(?P<found>supported|found|yes|支持))(?![a-z])"
)
_RESERVED = re.compile(
    r"\b(?:no|not|none|nothing|never|cannot|partial\w*|partly|in part)\b|n['’]t|[不未无没]|部分"
)
_EMBEDDED_CHARS = 1200
_MOST_CHARS = 16_000
_AT_ONCE = 8


def add_verdicts(turn: Turn, answer: Answer, judge: Judge) -> Answer:
    """The answer, with a check for each sentence on which the judge gives a verdict."""
    if isinstance(judge, EntailmentJudge):
        statements = [] if turn.input.output else find_statements(answer)  # A value is no prose.
        checks = [_check_entailment(turn, answer, each, judge) for each in statements]
        answer = replace(answer, checks=settle_claims(answer.checks, checks))
    else:
        # It is shown only text, and so would take what is in a picture for an invention.
        cited = [s for s in find_statements(answer) if s.cited]
        cited = [s for s in cited if not find_pictures(answer.sources, s.cited)]
        checks = _check_by_chat(turn, cited, judge)
    every = sorted([*checks, *answer.checks], key=lambda check: check.start)
    return replace(answer, checks=tuple(every), usage=turn.usage, seconds=turn.seconds)


def _check_entailment(
    turn: Turn, answer: Answer, statement: Statement, judge: EntailmentJudge
) -> Check:
    def classify(premise: str, sentence: str) -> Mapping[str, float] | None:
        return model(premise, sentence) if (model := judge.load()) else None

    def ask() -> Finding:
        work = partial(judge_statement, statement, answer.sources, classify)
        if not turn.deadline.expired:
            with suppress(waiting.Expired):
                return waiting.finish(waiting.start(work, turn.deadline), turn.deadline)
        return Finding(reason="time ran out")

    finding = turn.traffic.ask_entailment(statement.text, ask)
    return Check(
        kind="statement",
        text=statement.text,
        start=statement.start,
        supported=finding.verdict == "found",
        verdict=finding.verdict,
        reason=finding.reason,
        source=next((each for each in answer.sources if each.number == finding.source), None),
    )


def _check_by_chat(
    turn: Turn, cited: Sequence[Statement], judge: Callable[[], Model]
) -> list[Check]:
    new = list({each.text: each for each in cited if each.text not in turn.verdicts}.values())
    at_once = 1 if turn.limits.cost else _AT_ONCE
    for some in (new[start : start + at_once] for start in range(0, len(new), at_once)):
        if turn.deadline.expired or (turn.usage.cost or 0) >= (turn.limits.cost or math.inf):
            break
        model, sentences = judge(), [statement.text for statement in some]
        prompts = [write_prompt(statement, model) for statement in some]
        ask = partial(ask_judge, model, prompts, turn.deadline)
        with collect_unused() as unused:
            replies = turn.traffic.ask_judge(sentences, ask)
        bill_unused(turn, model, unused)
        for reply in filter(None, replies):
            bill(turn, model, reply)
            check_price(turn, model)
        turn.verdicts |= zip(sentences, map(read_verdict, replies), strict=True)
    return [_make_check(s, verdict) for s in cited if (verdict := turn.verdicts.get(s.text))]


def write_prompt(statement: Statement, model: Model) -> str:
    chars = _EMBEDDED_CHARS if model.embedded else min(_MOST_CHARS, model.context_tokens // 2)
    sentence, each = statement.words, max(200, chars // len(statement.cited))
    passages = []
    for source in statement.cited:
        about = source.locator if source.kind in ("sql", "code", "tool") else source.title
        about = about[:300] + format_retraction(source)
        passages.append(f"{about}\n{select_closest(sentence, source.text, each)}".strip())
    return read_prompt("statement").format(passages="\n\n".join(passages), sentence=sentence)


def ask_judge(model: Model, prompts: Sequence[str], deadline: Deadline) -> list[AIMessage | None]:
    """The judge's replies, asked for side by side. None where it failed, or time ran out."""
    chat = model.chat.bind(grammar=_GRAMMAR) if model.embedded else model.chat

    def ask(prompt: str) -> AIMessage:
        return call_with_retries(lambda: chat.invoke(prompt), model, deadline)

    running = [waiting.start(partial(ask, prompt), deadline) for prompt in prompts]
    replies: list[AIMessage | None] = []
    for future in running:
        try:
            replies.append(waiting.finish(future, deadline))
        except (ServerFailure, ContextOverflow, waiting.Expired):
            replies.append(None)
    return replies


def read_verdict(reply: AIMessage | None) -> Verdict | None:
    """The verdict that the reply opens with, or its only one; None if it is unclear."""
    text = strip_thinking(text_of(reply.content)).strip().lower() if reply else ""
    found = list(_VERDICT.finditer(text))
    opens = found and not re.sub(r"verdict|answer|[\W_]", "", text[: found[0].start()])
    verdicts = {each.lastgroup for each in (found[:1] if opens else found)}
    clause = re.split(r"[.,;，。\n]", text[found[0].end() :])[0] if opens else text
    if verdicts == {"found"} and _RESERVED.search(clause):  # "Not fully supported"
        return None
    known: tuple[Verdict, ...] = ("found", "contradicted", "not_found")
    return next((verdict for verdict in known if verdicts == {verdict}), None)


def _make_check(statement: Statement, verdict: Verdict) -> Check:
    """The check of a sentence, whose source is the closest of those that it cites."""
    source = max(statement.cited, key=lambda each: measure_overlap(statement.words, each.text))
    check = Check(kind="statement", text=statement.text, supported=False, start=statement.start)
    return replace(check, supported=verdict == "found", verdict=verdict, source=source)
