"""The commands that put questions: `ask`, `chat` and `demo`."""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import research_assistant
from research_assistant.cli.flags import AsJson, Options, Type, answer_fields, with_settings
from research_assistant.cli.types import read_type

if TYPE_CHECKING:
    from research_assistant import ResearchAssistant

DEMO_QUESTION = (
    "What is the mean number of citations of the papers published in 2022 or later, "
    "to two decimal places?"
)
_DEMO_SECONDS: Options = {"timeout": 24 * 3600, "tool_timeout": 600}
"""The demo's time limits are long, so that a first try does not fail on a slow machine."""


@with_settings
def ask(
    options: Options,
    question: Annotated[str, typer.Argument(help="The question, or - for standard input.")],
    type_: Type = None,
    file: Annotated[list[str] | None, typer.Option(help="A file to hand in; repeat it.")] = None,
    save: Annotated[Path | None, typer.Option(help="Save the answer in this file too.")] = None,
    as_json: AsJson = False,
) -> None:
    """Answer one question. Exits with 1 when it is not answered."""
    from research_assistant.display.saving import check_destination

    if save:
        check_destination(save)
    output = read_type(type_)
    question = sys.stdin.read() if question == "-" else question
    with research_assistant.ResearchAssistant(**options) as assistant:
        answered = _answer(assistant, question, as_json, files=file or None, output=output)
        if save:
            print(f"Saved {assistant.history[-1].save(save)}", file=sys.stderr)
    raise typer.Exit(0 if answered else 1)


@with_settings
def chat(options: Options, as_json: AsJson = False) -> None:
    """Hold a conversation. /reset starts afresh; /exit or Ctrl-D leaves."""
    answered = True
    with research_assistant.ResearchAssistant(**options) as assistant:
        for line in _read_lines():
            if line == "/reset":
                assistant.reset()
                continue
            try:
                answered &= _answer(assistant, line, as_json)
            except KeyboardInterrupt:
                print("\nStopped.", file=sys.stderr)
    raise typer.Exit(0 if answered or sys.stdin.isatty() else 1)


@with_settings
def demo(options: Options, as_json: AsJson = False) -> None:
    """Ask a question of the sample workspace. With no key, the embedded model answers."""
    from research_assistant.sample import copy_sample
    from research_assistant.settings import Settings
    from research_assistant.workspace import prepare_home

    settings = Settings.load(**options)
    sample = copy_sample(prepare_home(settings.home) / "sample")
    print(f"Workspace: {sample}\nQuestion: {DEMO_QUESTION}", file=sys.stderr)
    fixed: Options = {"workspace": sample, "database": sample / "research.db", "offline": True}
    limits = {k: v for k, v in _DEMO_SECONDS.items() if k not in settings.model_fields_set}
    with research_assistant.ResearchAssistant(**(options | fixed | limits)) as assistant:
        answered = _answer(assistant, DEMO_QUESTION, as_json)
    raise typer.Exit(0 if answered else 1)


def _answer(assistant: "ResearchAssistant", question: str, as_json: bool, **more: Any) -> bool:
    from research_assistant.display.terminal import show_events

    answer = show_events(assistant.stream(question, **more), with_answer=not as_json)
    if as_json:
        print(json.dumps(answer_fields(answer), default=str), flush=True)
    return answer.status == "answered"


def _read_lines() -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401  (importing it gives `input` line editing)
    while True:
        try:
            line = input("? " if sys.stdin.isatty() else "").strip()
        except EOFError:
            return
        if line in ("/exit", "/quit", "exit", "quit"):
            return
        if line:
            yield line
