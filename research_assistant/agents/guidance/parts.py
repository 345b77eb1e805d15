"""A guide's first job: what a message asks, as parts that each stand alone, in English."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from research_assistant.agents.guidance.jobs import Jobs
from research_assistant.agents.language import ENGLISH, detect_language
from research_assistant.models.grammar import literal, one_of

TALK, MATH, OTHER = "talk", "math", "other"
DATA, PYTHON, SEARCH, SUMMARY, LIST = "data", "python", "search", "summary", "list"

AS_TYPED = (TALK, MATH, OTHER)
"""The kinds that are answered from the message itself, and not from its rewording."""
_KINDS = (*AS_TYPED, DATA, PYTHON, SEARCH, SUMMARY, LIST)
_COMPARE = "compare"
_LINE = re.compile(rf"^(?:(.*)=>)? *({'|'.join(_KINDS)})\W*$", re.MULTILINE)
_MOST_PARTS = 4
_EARLIER_MESSAGES = 4
_EARLIER_CHARS = 240
_LONGEST = 400
"""Of a longer message, which has some text pasted in, the model sees only the two ends."""


@dataclass(frozen=True)
class Part:
    """One thing that a message asks for."""

    kind: str
    question: str
    """With what it needs of the conversation."""


@dataclass(frozen=True)
class Understanding:
    parts: tuple[Part, ...]
    compares: bool = False
    """Whether the message asks how the parts' answers stand to each other."""


def understand(jobs: Jobs, history: Sequence[BaseMessage], recalled: str) -> Understanding:
    """`recalled` is what a memory gave as text."""
    message, earlier = jobs.question, _keep_ends(recalled, _LONGEST) + _write_history(history)
    stands_alone = not earlier and detect_language(message) is ENGLISH
    text = f"{earlier}Message: {_keep_ends(message, _LONGEST)}"
    reply = jobs.write("understand", text, form=_write_grammar(len(message) > _LONGEST))
    lines = _LINE.findall(reply)[:_MOST_PARTS] or [("", SEARCH)]
    if stands_alone and len(lines) == 1:  # Rewording could only lose something.
        lines = [("", lines[0][1])]
    parts = tuple(dict.fromkeys(Part(kind, asked.strip() or message) for asked, kind in lines))
    return Understanding(parts, len(parts) > 1 and reply.rstrip().endswith(_COMPARE))


def resolve_follow_up(jobs: Jobs, part: Part, earlier: Part, answer: str) -> Part:
    """A later part, such as "What are their names?", with what it needs of the one before."""
    exchange = [HumanMessage(earlier.question), AIMessage(answer)]
    text = f"{_write_history(exchange if answer else exchange[:1])}Message: {part.question}"
    lines = _LINE.findall(jobs.write("understand", text, form=_write_grammar(is_long=False)))
    whole = [asked.strip() for asked, kind in lines if asked.strip() and kind not in AS_TYPED]
    return Part(part.kind, whole[-1]) if whole else part


def add_last_exchange(message: str, history: Sequence[BaseMessage]) -> str:
    """The message as it was typed, after the exchange before it."""
    return f"{_write_history(history[-2:])}{message}"


def _write_grammar(is_long: bool) -> str:
    """The grammar of the reply: a line for each part, with its question and then its kind.

    If the kind came first, the model would label as talk whatever it found hard to reword.
    """
    kind = one_of(map(literal, _KINDS))
    line = rf'([^\n=]+ ("=" [^\n=>] [^\n=]*)* "=> " {kind})'
    return kind if is_long else rf'{line} ("\n" {line}){{0,{_MOST_PARTS - 1}}} ("\n{_COMPARE}")?'


def _write_history(history: Sequence[BaseMessage]) -> str:
    return "".join(
        f"{'Answer' if isinstance(each, AIMessage) else 'Earlier'}: "
        f"{_keep_ends(' '.join(each.text.split()), _EARLIER_CHARS)}\n"
        for each in history[-_EARLIER_MESSAGES:]
    )


def _keep_ends(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[: chars * 2 // 3]} … {text[-chars // 3 :]}"
