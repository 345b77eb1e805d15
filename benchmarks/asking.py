"""Putting a benchmark's question to an assistant with default settings.

As a program, it answers cases from standard input. The released version runs it so, and therefore
it imports only what that version has too.
"""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from research_assistant import Answer, ResearchAssistant
from research_assistant.store import codec


@dataclass(frozen=True)
class Case:
    """A question, with where it is asked and what is asked before it."""

    id: str
    kind: str
    question: str
    expected: Any
    workspace: str | None = None
    database: str | None = None
    earlier: Sequence[str] = ()


def open_assistant(case: Case, model: str, home: Path) -> ResearchAssistant:
    assistant = ResearchAssistant(
        model=model,
        workspace=case.workspace,
        database=case.database,
        home=home,
        offline=True,
        listener=lambda report: None,
    )
    if case.workspace:
        assistant.index()
    return assistant


def ask_ours(style: str, model: str, home: Path, case: Case) -> Answer:
    with open_assistant(case, model, home) as assistant:
        return [assistant.ask(turn, style) for turn in (*case.earlier, case.question)][-1]


if __name__ == "__main__":
    for line in sys.stdin:
        home = Path(sys.argv[2])
        said = ask_ours("auto", sys.argv[1], home, Case(**json.loads(line)))
        print(codec.encode(said, home), flush=True)
