"""The page's conversations: questions that outlast a tab, and styles that answer side by side.

A question is stored before it is asked, so it can be sent again after any ending. A second style
answers in a branch of the thread, which starts with the thread's history and files.
"""

import secrets
import shutil
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from research_assistant.agents.styles.registry import check_style
from research_assistant.app.work import Work, Works
from research_assistant.assistant import ResearchAssistant
from research_assistant.display.translation import translate
from research_assistant.errors import SettingsError
from research_assistant.events import ignore
from research_assistant.results import Answer, format_now
from research_assistant.store.database import Store
from research_assistant.store.threads import Thread, get_inputs_folder, make_folder_name
from research_assistant.tools.inputs import check_uploads
from research_assistant.tools.python.tool_functions import PYTHON
from research_assistant.workspace import Workspace, make_private_folder

THREAD = "thread:"
"""What the key of a question's work starts with. The thread's name follows."""

_OPEN_ASSISTANTS = 8
"""How many threads keep their Python variables, as each may hold a kernel."""


@dataclass(frozen=True)
class Question:
    """A question as the page stores it."""

    text: str
    files: list[str]
    position: int
    """How many turns came before it."""
    sides: list[list[str]]
    """For each style that is to answer: the thread's or branch's name, and the style."""


@dataclass(frozen=True)
class Side:
    """One style's part in a turn. It has an answer, or is still owed one."""

    thread: str
    style: str
    answer: Answer | None = None
    work: Work | None = None


@dataclass(frozen=True)
class Turn:
    question: str
    files: list[str]
    """The files that came with it."""
    sides: list[Side]

    @property
    def is_open(self) -> bool:
        return not all(side.answer for side in self.sides)

    @property
    def running(self) -> bool:
        return any(side.work and side.work.running for side in self.sides)


class Conversations:
    """The store's threads, each with an assistant of its own while it is in use."""

    def __init__(
        self, store: Store, works: Works, make_assistant: Callable[..., ResearchAssistant]
    ) -> None:
        self.store, self._works, self._make_assistant = store, works, make_assistant
        self._assistants: dict[str, tuple[ResearchAssistant, int]] = {}
        """By thread, the least recently used first, each with the turn at which it was opened."""
        self._lock = threading.RLock()
        self._assistants_lock = threading.Lock()

    def get_thread(self, name: str) -> Thread:
        return Thread(self.store, name)

    def get_inputs(self, name: str) -> Workspace:
        """The folder of the files that were handed in to a thread."""
        return Workspace(get_inputs_folder(self.store.home, make_folder_name(name)))

    def list_turns(self, name: str) -> list[Turn]:
        """A thread's turns, the last of which may be open."""
        thread, question = self.get_thread(name), self._load_question(name)
        # Work is looked at first: a question that ends meanwhile must not seem to have no answer.
        works = self._works.select(THREAD)
        running = {each for each, work in works.items() if work.running}
        answers = {name: thread.answers()}
        turns = [
            Turn(answer.question, files, [Side(name, answer.style, answer)])
            for answer, files in zip(answers[name], _list_new_files(answers[name]), strict=True)
        ]
        for branch in thread.list_branches():
            assert branch.branch
            start, (first, second) = branch.branch["start"], branch.branch["styles"]
            answers[branch.name] = self.get_thread(branch.name).answers()
            for turn, answer in zip(turns[start:], answers[branch.name][start:], strict=False):
                if answer.question == turn.question:
                    own = Side(name, first, turn.sides[0].answer)
                    turn.sides[:] = [own, Side(branch.name, second, answer)]
        if question and len(turns) <= (at := question.position) + 1:
            sides = []
            for each, style in question.sides:
                given = [] if each in running else answers.get(each, [])[at:]
                sides.append(Side(each, style, next(iter(given), None), works.get(each)))
            if all(side.answer.question == question.text for side in sides if side.answer):
                turns[at:] = [Turn(question.text, question.files, sides)]
        return turns

    def list_styles(self, name: str) -> list[str]:
        """The styles that a thread's latest question was put to."""
        question = self._load_question(name)
        return [style for _, style in question.sides] if question else []

    def ask(self, name: str, text: str, styles: Sequence[str], uploads: Sequence[Path]) -> None:
        """Store a question, and start it in each style. The uploads are moved into the thread."""
        for style in styles:
            check_style(style)
        check_uploads(list(map(str, uploads)))
        with self._lock:
            turns, thread = self.list_turns(name), self.get_thread(name)
            if turns and turns[-1].running:
                if turns[-1].question == text and not uploads:
                    return
                raise SettingsError(
                    translate("Wait for the answer, or stop it. Your text is kept.")
                )
            self.discard(name)
            position, inputs = len(thread.answers()), self.get_inputs(name).root
            for path in uploads:
                shutil.move(path, make_private_folder(inputs) / path.name)
            thread.save_question(None)
            threads = [name, *([self._find_branch(name, position, styles)] if styles[1:] else [])]
            sides = [list(side) for side in zip(threads, styles, strict=True)]
            question = Question(text, [path.name for path in uploads], position, sides)
            thread.save_question(asdict(question))
            for each, style in sides:
                self._start(name, question, each, style)

    def send_again(self, name: str) -> None:
        """Ask the open question again, of the styles that have not answered it."""
        with self._lock:
            if (question := self._load_question(name)) and (turn := self._find_open_turn(name)):
                for side in turn.sides:
                    if not side.answer:
                        self._start(name, question, side.thread, side.style)

    def discard(self, name: str) -> None:
        """Give up the open question. If a second style has answered, the turn stays for that."""
        with self._lock:
            if not (turn := self._find_open_turn(name)) or turn.running:
                return
            own, thread = turn.sides[0], self.get_thread(name)
            if not own.answer and any(side.answer for side in turn.sides):
                blank = Answer(question=turn.question, text="", status="error", style=own.style)
                thread.append(replace(blank, finished_at=format_now()))
            thread.save_question(None)

    def has_lost_variables(self, name: str, turns: Sequence[Turn]) -> bool:
        """Whether the thread's latest Python ran in a kernel that has since been closed."""
        answers = enumerate(turn.sides[0].answer for turn in turns)
        ran = [at for at, a in answers if a and any(step.tool == PYTHON for step in a.steps)]
        held = self._assistants.get(name)
        return bool(ran) and (held is None or held[1] > ran[-1])

    def delete(self, name: str) -> None:
        with self._lock:
            thread = self.get_thread(name)
            for each in [name, *(branch.name for branch in thread.list_branches())]:
                if work := self._works.get(THREAD + each):
                    work.stop()
                self._works.dismiss(THREAD + each)
                self._close_assistant(each)
            if thread.summarise():
                thread.delete()

    def close(self) -> None:
        for name in list(self._assistants):
            self._close_assistant(name)

    def _load_question(self, name: str) -> Question | None:
        summary = self.get_thread(name).summarise()
        return Question(**summary.question) if summary and summary.question else None

    def _find_open_turn(self, name: str) -> Turn | None:
        return next((turn for turn in self.list_turns(name)[-1:] if turn.is_open), None)

    def _find_branch(self, name: str, position: int, styles: Sequence[str]) -> str:
        """The branch that has kept step with the thread in these styles, or else a new one."""
        thread = self.get_thread(name)
        asked = [answer.question for answer in thread.answers()]
        for each in thread.list_branches():
            own = [answer.question for answer in self.get_thread(each.name).answers()]
            if each.branch and each.branch["styles"] == list(styles) and own == asked:
                return each.name
        branch = f"branch {secrets.token_hex(8)}"
        thread.fork(branch, {"start": position, "styles": list(styles)})
        return branch

    def _start(self, parent: str, question: Question, name: str, style: str) -> None:
        files = [self.get_inputs(parent).root / file for file in question.files]
        self._works.start(THREAD + name, partial(self._answer, question, files, name, style))

    def _answer(
        self, question: Question, files: list[Path], name: str, style: str, work: Work
    ) -> None:
        assistant = self._open_assistant(name, question.position)
        for report in assistant.stream(question.text, style, files=files or None, progress=True):
            work.listen(report)

    def _open_assistant(self, name: str, position: int) -> ResearchAssistant:
        held = self._assistants.get(name) or (self._make_assistant(ignore, thread=name), position)
        with self._assistants_lock:
            self._assistants.pop(name, None)
            self._assistants[name] = held
            older = list(self._assistants)[:-_OPEN_ASSISTANTS]
            idle = [each for each in older if not self._works.is_running(THREAD + each)]
            closing = [self._assistants.pop(each)[0] for each in idle]
        for assistant in closing:
            assistant.close()
        return held[0]

    def _close_assistant(self, name: str) -> None:
        with self._assistants_lock:
            held = self._assistants.pop(name, None)
        if held:
            held[0].close()


def _list_new_files(answers: Sequence[Answer]) -> list[list[str]]:
    """For each turn, the files that were handed in, or changed, since the one before."""
    seen: dict[str, tuple[int, int]] = {}
    lists = []
    for answer in answers:
        folder, now = Path(answer.origin.inputs), {}
        for name in Workspace(folder).files() if answer.origin.inputs else ():
            status = (folder / name).stat()
            now[name] = status.st_size, status.st_mtime_ns
        lists.append([name for name in now if seen.get(name) != now[name]])
        seen |= now
    return lists
