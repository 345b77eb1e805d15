"""The tool that runs Python."""

import json
import math
import pickle
import re
import secrets
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, PrivateAttr, SkipValidation, model_validator

from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.errors import SettingsError, ToolError
from research_assistant.events import Notice
from research_assistant.results import NotebookCell, Source
from research_assistant.tools.base import ResearchTool, ToolResult
from research_assistant.tools.journal import Journal
from research_assistant.tools.masking import mask_outputs
from research_assistant.tools.python.confinement import Unconfined, check_platform, find_confinement
from research_assistant.tools.python.frames import Frame
from research_assistant.tools.python.inside import values
from research_assistant.tools.python.interpreter import Interpreter, find_interpreter
from research_assistant.tools.python.kernel import Execution, Kernel, extract_code
from research_assistant.tools.python.pandorabox import PandoraBox, RemoteKernel
from research_assistant.tools.python.tool_functions import PYTHON, Functions, offered
from research_assistant.tools.python.workdir import OutputFolder

NO_OUTPUT = "The code ran, with no output. Use print(...) to see the result."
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
    journal: SkipValidation[Journal | None] = Field(default=None, repr=False)
    """Where it notes the code that it runs, and what that reads."""
    seed: int | None = None
    """The seed of its kernel's random numbers. If None, each kernel gets a new one."""

    _seed: int = PrivateAttr(default=0)
    _has_slot: bool = PrivateAttr(default=False)
    _kernel: Kernel | None = PrivateAttr(default=None)
    _loaded: dict[str, Frame] = PrivateAttr(default_factory=dict)
    _just_loaded: dict[str, Frame] = PrivateAttr(default_factory=dict)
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

    @property
    def kernel_id(self) -> int | None:
        """What tells its running kernel from any other; None if it has none."""
        return self._seed if (kernel := self._kernel) and kernel.alive else None

    def list_unloaded_frames(self) -> list[str]:
        """The names of the attached DataFrames that the next code will get afresh."""
        loaded = {} if self.kernel_id is None else self._loaded
        return [name for name, frame in list(self.frames.items()) if loaded.get(name) is not frame]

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
        with self._take_turn() as deadline:
            return self._execute(code, deadline)

    def fetch_value(self, name: str) -> Any:
        """A copy of a variable's value, which leaves the kernel as plain data."""
        with self._take_turn() as deadline:
            if name in self.list_unloaded_frames():
                return pickle.loads(self.frames[name].data)  # Ours: no kernel has touched it.
            reply = self._ask_for_value(name, deadline.within(self.context.timeout))
        if not reply:
            raise SettingsError(
                f"Python has no variable `{name}`. A variable lasts until `reset()`, `close()` "
                "or a restart. Check the name, or ask for it to be made."
            )
        try:
            if "value" in reply:
                return values.decode(reply["value"])
        except Exception as error:  # pandas and NumPy raise many kinds for what they cannot build.
            reply["problem"] = f"{type(error).__name__}: {error}"
        raise SettingsError(
            f"`{name}` cannot be fetched: {reply.get('problem')}. Ask for it as a DataFrame, an "
            "array or a plain value, or for it to be saved as a file."
        )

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

    @contextmanager
    def _take_turn(self) -> Iterator[Deadline]:
        deadline = Deadline.current().within()
        while not self._lock.acquire(timeout=POLL_SECONDS):
            if deadline.expired:
                raise ToolError("Python was busy with another call until time ran out. Try again.")
        try:
            self._call = deadline
            yield deadline
        finally:
            self._lock.release()

    def _ask_for_value(self, name: str, deadline: Deadline) -> dict[str, Any]:
        if self._kernel is None or not self._kernel.alive:
            return {}
        source = Path(values.__file__).read_text(encoding="utf-8") + f"send({name!r}, namespace)"
        # The model's code may have given the names of built-in functions to variables.
        code = f"__import__('builtins').exec({source!r}, {{'namespace': (lambda: 0).__globals__}})"
        execution = self._kernel.execute(code, deadline)
        if problem := _ENDINGS.get(execution.ending, execution.error):
            return {"problem": problem.rstrip(".")}
        try:
            return dict(json.loads(b"".join(execution.images)))
        except (ValueError, TypeError, RecursionError):
            return {"problem": "the kernel's reply cannot be read"}

    def _execute(self, code: str, deadline: Deadline) -> ToolResult:
        if deadline.expired:
            raise ToolError("time ran out before the code could be run.")
        kernel, restart = self._ensure_kernel()
        starting = deadline.within(self.context.timeout + _START_SECONDS)
        kernel.wait_until_ready(starting)
        self._load_frames(kernel, starting)
        found = self._folder.find_changes()  # Other tools' files must not count as this call's.
        given = self.journal.keep_outputs(found) if self.journal else {}
        functions, started = offered.get() or Functions.direct(self.others), time.monotonic()
        execution = kernel.execute(code, deadline.within(self.context.timeout), functions)
        seconds = round(time.monotonic() - started, 2) if execution.ending == "interrupted" else 0
        frames, self._just_loaded = self._just_loaded, {}
        if crashed := execution.ending in ("killed", "died"):
            self._discard_kernel()
        result = self._make_result(code, execution, restart)
        if self.journal:
            cell = NotebookCell(
                code=code, kernel=self._seed, outputs=given, stopped_after=seconds, crashed=crashed
            )
            self.journal.add_code(cell, result, frames)
        return result

    def _make_result(self, code: str, execution: Execution, restart: str) -> ToolResult:
        figures = [self._folder.save_figure(image) for image in execution.images]
        written = tuple(dict.fromkeys([*self._folder.find_changes(), *figures]))
        mask_outputs(self.context.outputs, written, self.context.secrets)
        output = execution.output.strip("\n").rstrip()
        problem = _ENDINGS.get(execution.ending, execution.error)
        notes = [restart, *self._write_notes(execution, written), problem and f"Error: {problem}"]
        notes.append(self._advise_on_packages(execution.error))
        if not (output or problem or written):
            notes.append(NO_OUTPUT)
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
        self._seed = self.seed or 1 + secrets.randbelow(2**32 - 1)
        if isinstance(self.sandbox, PandoraBox):
            self._kernel = RemoteKernel(self.context, self.sandbox)
        else:
            check_platform()
            from research_assistant.tools.python.jupyter import JupyterKernel

            confinement = Unconfined() if self.sandbox == "none" else find_confinement()
            self._kernel = JupyterKernel(
                self.context, confinement, self.interpreter, self._seed, self.journal
            )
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
            self._loaded[name] = self._just_loaded[name] = frame

    def _discard_kernel(self) -> None:
        kernel, self._kernel = self._kernel, None
        self._loaded.clear()
        self._just_loaded.clear()
        if kernel is not None:
            kernel.close()

    def _write_notes(self, execution: Execution, written: tuple[Path, ...]) -> list[str]:
        notes = list(execution.notes)
        if execution.omitted:
            notes.append(
                f"{execution.omitted:,} characters of output were left out. "
                "Print a summary or a smaller part to see them."
            )
        if execution.ending in ("killed", "died") and self.frames:
            notes.append("Attached DataFrames will be as they were attached, with no changes.")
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
