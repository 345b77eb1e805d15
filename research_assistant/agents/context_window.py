"""Fitting a conversation into the model's context: old results shrink first, then old turns go."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages

from research_assistant.agents.conversation import RESULTS
from research_assistant.agents.styles.base import Round, Style
from research_assistant.models.wire import text_of

BYTES_PER_TOKEN = 3
"""Cautious for English, and about right for Chinese, code and figures."""

_HISTORY_BYTES = 72_000
"""However large the context, earlier turns are paid for again in every request."""
_SHRUNK_CHARS = 200
_MESSAGE_BYTES = 24


def size(text: str) -> int:
    return len(text.encode(errors="replace")) + _MESSAGE_BYTES


def size_of_rounds(rounds: Sequence[Round]) -> int:
    return sum(
        size(f"{round_.reading.thought}{[call.args for call in round_.reading.calls]}")
        + sum(map(size, round_.observations))
        for round_ in rounds
    )


def fit_rounds(rounds: Sequence[Round], room: int) -> list[Round]:
    """Shorten results, oldest first, until all fit. Every call keeps its result."""
    excess = size_of_rounds(rounds) - room
    fitted = []
    for round_ in rounds:
        observations = []
        for text in round_.observations:
            shorter = text
            if excess > 0:
                shorter = _shortened(text, len(text) * (size(text) - excess - 100) // size(text))
            excess -= size(text) - size(shorter)
            observations.append(shorter)
        fitted.append(replace(round_, observations=tuple(observations)))
    return fitted


def split_memory(value: Any, room: int) -> tuple[list[BaseMessage], str]:
    """What a memory gave, as messages, and as a text to put before the question.

    LangChain's memories give messages, a transcript, a summary, documents or a dict of facts.
    """
    parts = list(_parts(value))
    whole = "\n".join(part for part in parts if isinstance(part, str))
    text = whole.encode(errors="replace")[-max(min(room, _HISTORY_BYTES), 1) :].decode(
        errors="ignore"
    )
    if len(text) < len(whole):
        text = f"[{len(whole) - len(text):,} earlier characters dropped for room] …{text}"
    recalled = text and f"<memory>\n{text}\n</memory>\n\n"
    return [part for part in parts if isinstance(part, BaseMessage)], recalled


def _parts(value: Any) -> Iterator[BaseMessage | str]:
    if isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], str):
        yield from convert_to_messages([value])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item)
    elif isinstance(value, BaseMessage):
        yield value
    elif isinstance(value, dict):
        yield from (f"{name}: {fact}" for name, fact in value.items() if fact)
    elif value:
        yield str(getattr(value, "page_content", value))


def fit_history(messages: Sequence[BaseMessage], style: Style, room: int) -> list[BaseMessage]:
    """The latest turns that fit, written for this style, with as much of their results as fits."""
    room = min(room, _HISTORY_BYTES)
    kept: list[tuple[BaseMessage, str]] = []
    for message in reversed(messages):
        text = _written(message, style, _SHRUNK_CHARS)
        if size(text) > room:
            break
        room -= size(text)
        kept.append((message, text))
    while kept and isinstance(kept[-1][0], AIMessage):
        kept.pop()
    shown: list[BaseMessage] = []
    for message, text in kept:
        if results := message.additional_kwargs.get(RESULTS):
            fuller = _written(
                message, style, _SHRUNK_CHARS + room // BYTES_PER_TOKEN // len(results)
            )
            room, text = max(0, room - size(fuller) + size(text)), fuller
        shown.append(
            message if text == message.content else message.model_copy(update={"content": text})
        )
    return shown[::-1]


def _written(message: BaseMessage, style: Style, result_chars: int) -> str:
    text = text_of(message.content)
    if not isinstance(message, HumanMessage):
        return style.write_answer(text) if isinstance(message, AIMessage) else text
    results = [
        f"{call}\n{_shortened(result, result_chars)}"
        for call, result in message.additional_kwargs.get(RESULTS, ())
    ]
    if not results:
        return text
    return "\n\n".join([text, "<tool_results>", *results, "</tool_results>"])


def _shortened(text: str, chars: int) -> str:
    chars = max(chars, _SHRUNK_CHARS)
    note = f"… [{len(text) - chars:,} more characters dropped for room; call again to see them]"
    return text if len(text) <= chars + len(note) else text[:chars] + note
