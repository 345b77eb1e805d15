"""The arms that the benchmarks of accuracy give to `compare`, and the command that they share.

A case has a workspace of its own, and may follow earlier turns. So each arm is a function that
opens an assistant there, with default settings, and asks the turns in order.
"""

import argparse
import json
import os
import subprocess
import sys
import tarfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from functools import partial
from io import BytesIO
from pathlib import Path

from benchmarks.asking import Case, ask_ours, open_assistant
from benchmarks.marks import RIGHT, Mark, add_mark, mark_of, read_marks, report
from benchmarks.peers import Smolagents, ask_create_agent, install
from research_assistant import Answer, ResearchAssistant
from research_assistant.store import codec

MODEL = "local:HuggingFaceTB/SmolLM3-3B:Q4_0"
RELEASE = "135d79e"
ROOT = Path(__file__).parent.parent


Ask = Callable[[Case], Answer]
Scorer = Callable[[Answer, Case], bool]


def ask_peer(peer: Callable[..., Answer], model: str, home: Path, case: Case) -> Answer:
    with open_assistant(case, model, home) as assistant:
        return peer([*case.earlier, case.question], assistant)


class Release:
    """The released version, taken from git and run in a process of its own."""

    def __init__(self, model: str, results: Path) -> None:
        self._home, tree = results / "released-home", results / RELEASE
        if not tree.exists():
            archive = ["git", "archive", RELEASE, "research_assistant"]
            with tarfile.open(fileobj=BytesIO(subprocess.check_output(archive, cwd=ROOT))) as files:
                files.extractall(tree, filter="data")
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "benchmarks.asking", model, self._home],
            env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tree), str(ROOT)])},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, case: Case) -> Answer:
        print(json.dumps(asdict(case)), file=self._process.stdin, flush=True)
        return codec.decode(self._process.stdout.readline(), self._home)

    def close(self) -> None:
        self._process.communicate()


def open_arm(name: str, options: argparse.Namespace, stack: ExitStack) -> Ask:
    """`released`, a peer, a style of ours, or `without-<aid>`."""
    model, home = options.model, options.results / "home"
    if name == "released":
        return stack.enter_context(closing(Release(model, options.results))).ask
    if name == "create_agent":
        return partial(ask_peer, ask_create_agent, model, home)
    if name == "smolagents":
        peer = stack.enter_context(closing(Smolagents(install(options.results / "peers"))))
        return partial(ask_peer, peer.ask, model, home)
    if options.reuse_replies:
        from benchmarks.replies import cached_replies

        stack.enter_context(cached_replies(options.results / "replies"))
    if name.startswith("without-"):
        from benchmarks.ablations import without

        stack.enter_context(without(name.removeprefix("without-")))
        name = "auto"
    return partial(ask_ours, name, model, home)


def run_arms(
    cases: Sequence[Case], scorer: Scorer, study: str, options: argparse.Namespace
) -> None:
    """Run the arms in turn, as the model keeps only a few prompts cached, and print the figures."""
    marks = read_marks(options.marks) if options.marks and options.marks.exists() else []
    for arm in options.arms.split(","):
        done = {mark.question for mark in marks if mark.arm == arm}
        if left := [case for case in cases if case.id not in done]:
            marks += run_arm(arm, left, scorer, study, options)
    print(report(marks))


def run_arm(
    name: str, cases: Sequence[Case], scorer: Scorer, study: str, options: argparse.Namespace
) -> list[Mark]:
    by_question, marks = {case.question: case for case in cases}, {}
    assert len(by_question) == len(cases), "Two cases have the same question."

    def mark(given: Answer, case: Case) -> bool:
        if case.id not in marks:
            marks[case.id] = mark_of(name, case.kind, case.id, given, scorer(given, case))
            if options.marks:
                add_mark(options.marks, marks[case.id])
        return marks[case.id].outcome == RIGHT

    with ExitStack() as stack:
        ask = open_arm(name, options, stack)

        def answer(question: str) -> Answer:
            given = ask(case := by_question[question])
            show(case, given, mark(given, case))
            return given

        assistant = ResearchAssistant(model=options.model, home=options.results, offline=True)
        stack.enter_context(assistant).compare(
            [{"id": case.id, "question": case.question, "expected": case.id} for case in cases],
            arms={name: {"agent": answer, "version": options.version}},
            scorer=lambda given, _, row: mark(given, by_question[row["question"]]),
            name=f"{study}-{len(cases)}",
        )
    return list(marks.values())


def show(case: Case, answer: Answer, right: bool) -> None:
    print("right" if right else "WRONG", f"{answer.seconds:.0f} s", case.id, case.question)
    for step in answer.steps:
        print("   ", *map(repr, step.args.values()), "->", repr(step.observation[:200]))
    print(f"    {answer.status} {answer.text or answer.error!r}", flush=True)


def command(description: str) -> argparse.ArgumentParser:
    """The arguments that both benchmarks take."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("--arms", default="auto", help=open_arm.__doc__)
    parser.add_argument("--version", default="", help="a new one has the arms asked again")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--marks", type=Path, help="a file of marks, to go on from and add to")
    parser.add_argument(
        "--reuse-replies", action="store_true", help="ask the model only what is new"
    )
    results = ROOT / "build/benchmarks"
    parser.add_argument("--results", type=lambda path: Path(path).resolve(), default=results)
    return parser
