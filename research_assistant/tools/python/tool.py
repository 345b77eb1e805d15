"""The tool that runs Python."""

import math
import re
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, PrivateAttr, SkipValidation, model_validator

from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.errors import ToolError
from research_assistant.events import Notice
from research_assistant.results import Source
from research_assistant.tools.base import ResearchTool, ToolResult
from research_assistant.tools.python.confinement import Unconfined, check_platform, find_confinement
from research_assistant.tools.python.frames import Frame
from research_assistant.tools.python.interpreter import Interpreter, find_interpreter
from research_assistant.tools.python.kernel import Execution, Kernel
from research_assistant.tools.python.pandorabox import PandoraBox, RemoteKernel
from research_assistant.tools.python.tool_functions import PYTHON, Functions, offered
from research_assistant.tools.python.workdir import OutputFolder

_FENCED = re.compile(r"\s*```(?:python3?|py)?[ \t]*\r?\n(.*?)\s*```\s*", re.DOTALL | re.IGNORECASE)
_GONE = "earlier variables and imports are gone."
_ENDINGS = {
    "interrupted": "the code ran out of time and was interrupted. Variables are kept. "
    "Try a faster way or smaller steps.",
    "killed": f"the code ran out of time and Python had to be restarted: {_GONE}",
    "died": f"Python crashed or ran out of memory, and restarts at the next call: {_GONE}",
}
# Before version 2, pandas skipped text columns by itself, and models still write for that.
_TEXT_AS_NUMBER = re.compile(
    r"[Cc]ould not convert (?:string to float|.* to numeric)|reduction '\w+' with string dtype"
    r"|dtype 'str' does not support operation|agg function failed"
)
_FILES_NAMED = 10
_START_SECONDS = 60.0

Sandbox = Literal["auto", "none"] | PandoraBox


def extract_code(code: str) -> str:
    """The code without the Markdown fence that models often put around it."""
    return fenced[1] if (fenced := _FENCED.fullmatch(code)) else code


class PythonArguments(BaseModel):
    code: str


class PythonTool(ResearchTool):
    """The `execute_python_code` tool: one conversation's Python session, started on first use."""

    name: str = PYTHON
    description: str = "Run Python to calculate, analyse files or plot, and print the result."
    args_schema: type[BaseModel] = PythonArguments
    sandbox: Sandbox = "auto"
    interpreter: SkipValidation[Interpreter] = Field(default_factory=find_interpreter, repr=False)
    others: SkipValidation[Sequence[ResearchTool]] = Field((), repr=False)
    """The tools that its code can call when the executor is not ours."""
    frames: SkipValidation[Mapping[str, Frame]] = Field(default_factory=dict, repr=False)
    """The assistant's own mapping, so that what is attached later shows here."""
    places: SkipValidation[threading.Semaphore | None] = None
    """Limits how many kernels a batch runs. A slot is held from the first call until `close`."""

    _has_slot: bool = PrivateAttr(default=False)
    _kernel: Kernel | None = PrivateAttr(default=None)
    _loaded: dict[str, Frame] = PrivateAttr(default_factory=dict)
    _folder: OutputFolder = PrivateAttr()
    _lock: threading.Lock = PrivateAttr(default_factory=threading.Lock)
    _call: Deadline = PrivateAttr(default_factory=Deadline)

    @model_validator(mode="after")
    def _name_packages(self) -> Self:
        if not isinstance(self.sandbox, PandoraBox) and "It has" not in self.description:
            self.description += f" It has {self.interpreter.useful_packages}."
        return self

    @property
    def time_limit(self) -> float:
        """No overall limit: the start, the code and each tool that it calls have their own."""
        return math.inf

    def has_effects(self, args: Mapping[str, Any]) -> bool:
        return True

    def reserve(self, deadline: Deadline) -> None:
        with deadline.pause():
            while self.places and not self._has_slot and not deadline.expired:
                self._has_slot = self.places.acquire(timeout=POLL_SECONDS)

    def work(self, code: str) -> ToolResult:
        code = extract_code(code)
        if not code.strip():
            raise ToolError("`code` is empty. Give the Python code to run.")
        deadline = Deadline.current().within()
        while not self._lock.acquire(timeout=POLL_SECONDS):
            if deadline.expired:
                raise ToolError("Python was busy with another call until time ran out. Try again.")
        try:
            self._call = deadline
            return self._execute(code, deadline)
        finally:
            self._lock.release()

    def close(self) -> None:
        while not self._lock.acquire(timeout=POLL_SECONDS):
            self._call.cancel()
        try:
            self._discard_kernel()
        finally:
            if self.places and self._has_slot:
                self._has_slot = False
                self.places.release()
            self._lock.release()

    def _execute(self, code: str, deadline: Deadline) -> ToolResult:
        if deadline.expired:
            raise ToolError("time ran out before the code could be run.")
        kernel, restart = self._ensure_kernel()
        self._folder.find_changes()  # Other tools' files must not count as this call's.
        starting = deadline.within(self.context.timeout + _START_SECONDS)
        kernel.wait_until_ready(starting)
        self._load_frames(kernel, starting)
        functions = offered.get() or Functions.direct(self.others)
        execution = kernel.execute(code, deadline.within(self.context.timeout), functions)
        if execution.ending in ("killed", "died"):
            self._discard_kernel()
        figures = [self._folder.save_figure(image) for image in execution.images]
        written = tuple(dict.fromkeys([*self._folder.find_changes(), *figures]))
        output = execution.output.strip("\n").rstrip()
        problem = _ENDINGS.get(execution.ending, execution.error)
        notes = [restart, *self._write_notes(execution, written), problem and f"Error: {problem}"]
        notes.append(self._advise_on_packages(execution.error))
        if not (output or problem or written):
            notes.append("The code ran, with no output. Use print(...) to see the result.")
        return ToolResult(
            sources=(Source(kind="code", locator=code, text=output),) if output else (),
            note="\n".join(filter(None, notes)),
            failed=bool(problem),
            artifacts=written,
        )

    def _advise_on_packages(self, error: str) -> str:
        remote = isinstance(self.sandbox, PandoraBox)
        for_model, for_user = ("", "") if remote else self.interpreter.advise(error)
        if for_user:
            self.context.listener(Notice(for_user))
        return for_user and f"{for_model} The user has been told: {for_user}"

    def _ensure_kernel(self) -> tuple[Kernel, str]:
        """A live kernel, and what the model must be told if it replaces another."""
        if self._kernel is not None and self._kernel.alive:
            return self._kernel, ""
        restart = f"Python had stopped and was restarted: {_GONE}" if self._kernel else ""
        self._discard_kernel()
        self._folder = OutputFolder(self.context.outputs)
        if isinstance(self.sandbox, PandoraBox):
            self._kernel = RemoteKernel(self.context, self.sandbox)
        else:
            check_platform()
            from research_assistant.tools.python.jupyter import JupyterKernel

            confinement = Unconfined() if self.sandbox == "none" else find_confinement()
            self._kernel = JupyterKernel(self.context, confinement, self.interpreter)
        return self._kernel, restart

    def _load_frames(self, kernel: Kernel, deadline: Deadline) -> None:
        for name, frame in list(self.frames.items()):
            if self._loaded.get(name) is frame:
                continue
            for code in frame.write_loading_code():
                execution = kernel.execute(code, deadline)
                if problem := _ENDINGS.get(execution.ending, execution.error):
                    if execution.ending == "finished":  # Another try would end the same way.
                        self._loaded[name] = frame
                    raise ToolError(f"`{name}` could not be loaded, so nothing ran: {problem}")
            self._loaded[name] = frame

    def _discard_kernel(self) -> None:
        kernel, self._kernel = self._kernel, None
        self._loaded.clear()
        if kernel is not None:
            kernel.close()

    def _write_notes(self, execution: Execution, written: tuple[Path, ...]) -> list[str]:
        notes = list(execution.notes)
        if execution.omitted:
            notes.append(
                f"{execution.omitted:,} characters of output were left out. "
                "Print a summary or a smaller part to see them."
            )
        if "FileNotFoundError" in execution.error and self.frames:
            attached = ", ".join(f"`{name}`" for name in self.frames)
            notes.append(f"These are variables already, with no file to read: {attached}.")
        if _TEXT_AS_NUMBER.search(execution.error):
            notes.append(
                "Text was used as a number. In pandas, leave text columns out with "
                'select_dtypes("number"), or clean a column that should hold numbers.'
            )
        if written:
            names = [str(path.relative_to(self.context.outputs)) for path in written[:_FILES_NAMED]]
            more = len(written) - len(names)
            rest = f" and {more} more (os.listdir shows them)" if more else ""
            notes.append(f"Saved: {', '.join(names)}{rest}")
        return notes
