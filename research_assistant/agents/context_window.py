"""Fitting a conversation into the model's context: old results shrink first, then old turns go."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.prompts import ChatPromptTemplate

from research_assistant.agents.conversation import RESULTS
from research_assistant.agents.pictures import Picture
from research_assistant.agents.prompt import find_text_variables
from research_assistant.agents.reading.toolbox import Toolbox
from research_assistant.agents.style import Round, Style
from research_assistant.models.model import Model
from research_assistant.models.vision import PIXELS_PER_TOKEN
from research_assistant.models.wire import text_of

BYTES_PER_TOKEN = 3
"""Cautious for English, and about right for Chinese, code and figures."""

_REPLY_SHARE = 0.15
"""How much of the context is kept free for the reply."""
_HISTORY_BYTES = 72_000
"""However large the context, earlier turns are paid for again in every request."""
_SHRUNK_CHARS = 200
_MESSAGE_BYTES = 24


@dataclass
class Budget:
    """The bytes of the context that a request may fill, beside the fixed part of the prompt."""

    bytes: int
    fixed_bytes: int = 0

    def compute_for(self, context_tokens: int) -> int:
        """What the budget is in a context of this size."""
        return int(context_tokens * (1 - _REPLY_SHARE)) * BYTES_PER_TOKEN - self.fixed_bytes

    def lower_to(self, fitted: int) -> None:
        """Learn from a request that was cut to fit, so that later ones start that short."""
        self.bytes = min(self.bytes, fitted)


def estimate_budget(
    model: Model, prompt: ChatPromptTemplate, style: Style, toolbox: Toolbox
) -> Budget:
    as_text = find_text_variables(prompt)
    empty = {n: "" if n in as_text else [] for n in ("chat_history", "agent_scratchpad")}
    fixed = prompt.format(input="", **empty)
    fixed += "" if style.channel == "text" else str(toolbox.definitions)
    budget = Budget(0, measure(fixed))
    return replace(budget, bytes=budget.compute_for(model.context_tokens))


def measure(text: str) -> int:
    """The bytes that a text takes as a message."""
    return len(text.encode(errors="replace")) + _MESSAGE_BYTES


def measure_rounds(rounds: Sequence[Round]) -> int:
    return sum(
        measure(f"{round_.reading.thought}{[call.args for call in round_.reading.calls]}")
        + sum(map(measure, round_.observations))
        + sum(map(_measure_picture, round_.pictures))
        for round_ in rounds
    )


def _measure_picture(picture: Picture) -> int:
    """The bytes of text that would take as much of the context."""
    pixels = picture.rendering.pixels if picture.state == "shown" else 0
    return measure(picture.caption) + pixels * BYTES_PER_TOKEN // PIXELS_PER_TOKEN


def fit_rounds(rounds: Sequence[Round], budget: int) -> list[Round]:
    """Shorten results and drop pictures, oldest first, until all fit. Each call keeps a result."""
    excess = measure_rounds(rounds) - budget
    fitted = []
    for round_ in rounds:
        observations = []
        for text in round_.observations:
            shorter = text
            if excess > 0:
                shorter = _shorten(
                    text, len(text) * (measure(text) - excess - 100) // measure(text)
                )
            excess -= measure(text) - measure(shorter)
            observations.append(shorter)
        pictures = []
        for picture in round_.pictures:
            must_go = excess > 0 and picture.state == "shown"
            pictures.append(replace(picture, state="dropped") if must_go else picture)
            excess -= _measure_picture(picture) - _measure_picture(pictures[-1])
        fitted.append(replace(round_, observations=tuple(observations), pictures=tuple(pictures)))
    return fitted


def split_memory(value: Any, budget: int) -> tuple[list[BaseMessage], str]:
    """What a memory gave, as messages, and as a text to put before the question.

    LangChain's memories give messages, a transcript, a summary, documents or a dict of facts.
    """
    parts = list(_flatten(value))
    whole = "\n".join(part for part in parts if isinstance(part, str))
    text = whole.encode(errors="replace")[-max(min(budget, _HISTORY_BYTES), 1) :].decode(
        errors="ignore"
    )
    if len(text) < len(whole):
        text = f"[{len(whole) - len(text):,} earlier characters dropped for room] …{text}"
    recalled = text and f"<memory>\n{text}\n</memory>\n\n"
    return [part for part in parts if isinstance(part, BaseMessage)], recalled


def _flatten(value: Any) -> Iterator[BaseMessage | str]:
    if isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], str):
        yield from convert_to_messages([value])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _flatten(item)
    elif isinstance(value, BaseMessage):
        yield value
    elif isinstance(value, dict):
        yield from (f"{name}: {fact}" for name, fact in value.items() if fact)
    elif value:
        yield str(getattr(value, "page_content", value))


def fit_history(messages: Sequence[BaseMessage], style: Style, budget: int) -> list[BaseMessage]:
    """The latest turns that fit, written for this style, with as much of their results as fits."""
    budget = min(budget, _HISTORY_BYTES)
    kept: list[tuple[BaseMessage, str]] = []
    for message in reversed(messages):
        text = _write_message(message, style, _SHRUNK_CHARS)
        if measure(text) > budget:
            break
        budget -= measure(text)
        kept.append((message, text))
    while kept and isinstance(kept[-1][0], AIMessage):
        kept.pop()
    shown: list[BaseMessage] = []
    for message, text in kept:
        if results := message.additional_kwargs.get(RESULTS):
            fuller = _write_message(
                message, style, _SHRUNK_CHARS + budget // BYTES_PER_TOKEN // len(results)
            )
            budget, text = max(0, budget - measure(fuller) + measure(text)), fuller
        shown.append(
            message if text == message.content else message.model_copy(update={"content": text})
        )
    return shown[::-1]


def _write_message(message: BaseMessage, style: Style, result_chars: int) -> str:
    text = text_of(message.content)
    if not isinstance(message, HumanMessage):
        return style.write_answer(text) if isinstance(message, AIMessage) else text
    results = [
        f"{call}\n{_shorten(result, result_chars)}"
        for call, result in message.additional_kwargs.get(RESULTS, ())
    ]
    if not results:
        return text
    return "\n\n".join([text, "<tool_results>", *results, "</tool_results>"])


def _shorten(text: str, chars: int) -> str:
    chars = max(chars, _SHRUNK_CHARS)
    note = f"… [{len(text) - chars:,} more characters dropped for room; call again to see them]"
    return text if len(text) <= chars + len(note) else text[:chars] + note
