"""A question's steps and answer in a terminal: only the answer goes to standard output."""

import textwrap
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from research_assistant.display.escaping import (
    clipped,
    dollars,
    doubts_of,
    one_line,
    printable,
    summary_of_checks,
)
from research_assistant.display.markdown import used_numbers
from research_assistant.events import Event
from research_assistant.results import Answer, Source, page_suffix

_SOURCES = 5


def show_events(events: Iterable[Event], *, with_answer: bool = True) -> Answer:
    """Print each event as it happens, and return the answer."""
    out, aside = Console(soft_wrap=True), Console(stderr=True, soft_wrap=True)
    streamed = ""
    for event in events:
        if event.kind == "token" and with_answer and out.is_terminal:
            streamed += event.text
            out.print(Text(printable(event.text)), end="")
        elif event.kind == "tool_start":
            out.print(end="\n" if streamed else "")
            streamed = ""
            aside.print(_call(event))
        elif event.step:
            result = textwrap.indent(printable(clipped(event.text, 6, 500)), "  ")
            aside.print(Text(result, "red" if event.step.failed else "dim"))
        elif event.answer:
            answer = event.answer
    if with_answer and (answer.text or streamed):
        whole = answer.text.startswith(streamed)
        out.print(Text(printable(answer.text[len(streamed) :] if whole else f"\n{answer.text}")))
    _show_evidence(answer, aside)
    _show_ending(answer, aside)
    return answer


def _call(event: Event) -> Text:
    values = [str(value) for value in event.args.values()]
    written = printable(clipped(" ".join(values), 15, 1200))
    if "\n" in written:
        written = "\n" + textwrap.indent(written, "    ")
    return Text.assemble(("> ", "cyan"), (printable(event.tool), "bold cyan"), " ", written)


def _show_evidence(answer: Answer, console: Console) -> None:
    used = used_numbers(answer)
    shown = [each for each in answer.sources if each.number in used] or answer.sources[:_SOURCES]
    for source in shown:
        console.print(Text(printable(_reference(source)), "dim"))
    if others := len(answer.sources) - len(shown):
        console.print(Text(f"and {others} more source{'s' if others > 1 else ''}", "dim"))
    if doubts := [one_line(doubt) for doubt in doubts_of(answer)]:
        console.print(Text(printable(f"Not found in the sources: {' · '.join(doubts)}"), "yellow"))


def _reference(source: Source) -> str:
    number = f"[{source.number}] " if source.number else ""
    place = source.locator if source.kind in ("file", "page", "paper") else one_line(source.locator)
    return f"{number}{place}{page_suffix(source)}"


def _show_ending(answer: Answer, console: Console) -> None:
    if answer.status != "answered":
        console.print(Text(printable(f"Not answered ({answer.status}). {answer.error}"), "red"))
    for path in answer.artifacts:
        console.print(Text(printable(f"Saved {path}")))
    usage = answer.usage
    cost = [] if usage.cost is None else [dollars(usage.cost)]
    tokens = f"{usage.input_tokens + usage.output_tokens:,} tokens"
    facts = [answer.model, answer.style, f"{answer.seconds:.1f} s", tokens, *cost]
    facts += filter(None, [summary_of_checks(answer)])
    console.print(Text(printable(" · ".join(facts)), "dim"))
