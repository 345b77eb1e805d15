"""A question's steps and answer in a terminal: only the answer goes to standard output."""

import math
import textwrap
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from research_assistant.display.escaping import (
    clip,
    format_cost,
    make_printable,
    one_line,
    summarize_checks,
)
from research_assistant.display.markdown import find_used_numbers
from research_assistant.events import Event
from research_assistant.evidence.doubts import group_doubts
from research_assistant.results import RETRACTED, Answer, format_page

_SOURCES = 5


def show_events(events: Iterable[Event], *, with_answer: bool = True) -> Answer:
    """Print each event as it happens, and return the answer."""
    out, err = Console(soft_wrap=True), Console(stderr=True, soft_wrap=True)
    streamed = ""
    for event in events:
        if event.kind == "token" and with_answer and out.is_terminal:
            streamed += event.text
            out.print(Text(make_printable(event.text)), end="")
        elif event.kind == "tool_start":
            out.print(end="\n" if streamed else "")
            streamed = ""
            err.print(_format_call(event))
        elif event.step:
            if thought := clip(event.step.thought, 6, 500):
                err.print(Text(textwrap.indent(make_printable(f"Thought: {thought}"), "  "), "dim"))
            result = textwrap.indent(make_printable(clip(event.text, 6, 500)), "  ")
            err.print(Text(result, "red" if event.step.failed else "dim"))
        elif event.answer:
            answer = event.answer
    if with_answer and (answer.text or streamed):
        whole = answer.text.startswith(streamed)
        out.print(
            Text(make_printable(answer.text[len(streamed) :] if whole else f"\n{answer.text}"))
        )
    _show_evidence(answer, err)
    _show_ending(answer, err)
    return answer


def _format_call(event: Event) -> Text:
    written = make_printable(clip(" ".join(map(str, event.args.values())), 15, 1200))
    if "\n" in written:
        written = "\n" + textwrap.indent(written, "    ")
    return Text.assemble(("> ", "cyan"), (make_printable(event.tool), "bold cyan"), " ", written)


def _show_evidence(answer: Answer, console: Console) -> None:
    used = find_used_numbers(answer)
    shown = [each for each in answer.sources if each.number in used] or answer.sources[:_SOURCES]
    for source in shown:
        number = f"[{source.number}] " if source.number else ""
        is_document = source.kind in ("file", "page", "paper")
        place = source.locator if is_document else one_line(source.locator)
        number += f"{RETRACTED} " if source.retracted else ""
        console.print(Text(make_printable(f"{number}{place}{format_page(source)}"), "dim"))
    if others := len(answer.sources) - len(shown):
        console.print(Text(f"and {others} more source{'s' if others > 1 else ''}", "dim"))
    for state, reasons in group_doubts(answer).items():
        for reason, claims in reasons.items():
            line = f"{state.capitalize()}. {reason}: {' · '.join(map(one_line, claims))}"
            console.print(Text(make_printable(line), "yellow" if state == "flagged" else "blue"))


def _show_ending(answer: Answer, console: Console) -> None:
    if answer.status != "answered":
        console.print(
            Text(make_printable(f"Not answered ({answer.status}). {answer.error}"), "red")
        )
    for path in answer.artifacts:
        console.print(Text(make_printable(f"Saved {path}")))
    usage = answer.usage
    cost = [] if usage.cost is None else [format_cost(usage.cost)]
    tokens = "tokens not seen" if math.isnan(usage.tokens) else f"{usage.tokens:,} tokens"
    facts = [answer.model, answer.style, f"{answer.seconds:.1f} s", tokens, *cost]
    facts += filter(None, [summarize_checks(answer)])
    console.print(Text(make_printable(" · ".join(facts)), "dim"))
