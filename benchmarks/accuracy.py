"""Our styles and the peers on the embedded model: one server, the same tools and the same limits.

python -m benchmarks.accuracy DATA [--arms auto,direct,smolagents,create_agent] [--side tuning]

Each answer is added to a file under --results, and is not asked for again. Delete an arm's file to
run it anew. With --marks FILE, runs that the file has a mark for are skipped too, and the others
are added to it; `benchmarks/marks.csv` has the published ones.
"""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.data_sets import FINAL_SIZE, SETS, Case, load_cases
from benchmarks.marks import Mark, add_mark, digest, read_marks, report
from benchmarks.peers import Smolagents, ask_create_agent, install
from research_assistant import Answer, ResearchAssistant
from research_assistant.store import codec
from research_assistant.studies.scoring import is_right

MODEL = "local:HuggingFaceTB/SmolLM3-3B:Q4_0"
LIMITS = {"max_steps": 3, "max_tokens": 512, "timeout": 600}


def answers_of(arm: str, cases: list[Case], options: argparse.Namespace) -> Iterator[Answer]:
    path = options.results / f"{options.side}-{arm}.jsonl"
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    stored = {each.question: each for each in (codec.decode(line, path.parent) for line in lines)}
    with ExitStack() as stack:
        peer = None
        for case in cases:
            if case.question not in stored:
                if arm == "smolagents" and not peer:
                    python = install(options.results.parent / "peers")
                    peer = stack.enter_context(closing(Smolagents(python, LIMITS)))
                stored[case.question] = answer = ask(arm, peer, case, options)
                with path.open("a", encoding="utf-8") as file:
                    print(codec.encode(answer, path.parent), file=file)
                show(case, answer)
            yield stored[case.question]


def ask(arm: str, peer: Smolagents | None, case: Case, options: argparse.Namespace) -> Answer:
    with ResearchAssistant(
        model=options.model,
        workspace=case.workspace,
        database=case.database,
        home=options.results.parent / "home",
        offline=True,
        **LIMITS,
    ) as assistant:
        if arm == "create_agent":
            return ask_create_agent(case.question, assistant, LIMITS)
        if peer:
            return peer.ask(case.question, assistant, case.workspace)
        return assistant.ask(case.question, arm)


def show(case: Case, answer: Answer) -> None:
    right = answer.status == "answered" and is_right(answer.text, case.expected, case.question)
    print("right" if right else "WRONG", f"{answer.seconds:.0f} s", answer.style, case.question)
    for step in answer.steps:
        print("   ", *map(repr, step.args.values()), "->", repr(step.observation[:200]))
    said = answer.text[-200:] or answer.error
    print(f"    {answer.status} {said!r}; expected {case.expected!r}", flush=True)


def marks_of(arm: str, cases: list[Case], options: argparse.Namespace) -> list[Mark]:
    kept = read_marks(options.marks) if options.marks and options.marks.exists() else []
    marks = {mark.question: mark for mark in kept if mark.arm == arm}
    missing = [case for case in cases if digest(case) not in marks]
    for case, answer in zip(missing, answers_of(arm, missing, options), strict=True):
        marks[digest(case)] = mark = Mark.of(arm, case, answer)
        if options.marks:
            add_mark(options.marks, mark)
    return [marks[digest(case)] for case in cases]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--arms", default="auto,direct")
    parser.add_argument("--sets", default=",".join(SETS))
    parser.add_argument("--side", choices=["tuning", "final"], default="final")
    parser.add_argument("--count", type=int, default=FINAL_SIZE, help="questions from each set")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--results", type=Path, default=Path("build/benchmarks/accuracy"))
    parser.add_argument("--marks", type=Path)
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    names, scratch = options.sets.split(","), options.results.parent
    cases = [
        case
        for name in names
        for case in load_cases(options.data, name, options.side, options.count, scratch)
    ]
    arms = options.arms.split(",")
    print(report([mark for arm in arms for mark in marks_of(arm, cases, options)]))


if __name__ == "__main__":
    main()
