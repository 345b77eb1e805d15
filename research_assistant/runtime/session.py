"""A session: one conversation on one arm, with its own tools, output folder and executor."""

import os
import secrets
import shutil
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from research_assistant.agents.conversation import Conversation
from research_assistant.agents.executor import ResearchExecutor
from research_assistant.agents.style import Style
from research_assistant.agents.turn import TurnInput
from research_assistant.errors import SettingsError
from research_assistant.library.retractions import flag_answer
from research_assistant.results import Answer
from research_assistant.runtime.arm import Arm
from research_assistant.store.threads import Thread, make_folder_name
from research_assistant.tools.base import find_stand_in
from research_assistant.tools.inputs import copy_uploads
from research_assistant.tools.journal import Journal
from research_assistant.tools.kept import Kept
from research_assistant.tools.python.tool import PythonTool
from research_assistant.tools.python.tool_functions import PYTHON

_NOTEBOOK_SETTINGS = ("python", "offline", "allow_hosts")
_EXECUTOR_SETTINGS = (
    *("max_iterations", "max_execution_time", "early_stopping_method", "max_cost", "verify"),
    *("handle_parsing_errors", "trim_intermediate_steps"),
)


class Session:
    """An assistant has one session. A study has one for each question."""

    def __init__(self, arm: Arm, conversation: Conversation, outputs: Path, **place: Any) -> None:
        self.arm, self.conversation = arm, conversation
        self._context = arm.tool_context(outputs)
        settings = {name: getattr(arm.settings, name) for name in _NOTEBOOK_SETTINGS}
        kept = Kept.beside(outputs, arm.settings.home, arm.secrets)
        self._journal = Journal(self._context, kept, arm.frames, settings)
        self.tools = {tool.name: tool for tool in arm.tools(self._context)}
        if isinstance(python := self.tools.get(PYTHON), PythonTool):
            python.journal = self._journal
        self._open_traffic = arm.open_recording(outputs, **place)
        self._executor: ResearchExecutor | None = None

    @classmethod
    def open(cls, arm: Arm) -> Self:
        """The session of the thread that the settings name, or of a new conversation."""
        settings = arm.settings
        if settings.thread is None:
            folder = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
            conversation = Conversation()
        else:
            folder = make_folder_name(settings.thread)
            thread = Thread(arm.resources.store(settings), settings.thread)
            conversation = Conversation(thread, arm.resources.listener)
        return cls(arm, conversation, settings.home / "outputs" / folder)

    def answer(self, asked: TurnInput) -> Answer:
        """Put one question to the executor for its style."""
        # The lock spans both, so that no other turn replaces the files before they are read.
        with self.conversation.lock() if asked.files else nullcontext():
            asked = replace(asked, files=self._copy_uploads(asked))
            token = find_stand_in.set(None)  # Even inside an outside agent, it uses its own tools.
            try:
                answer: Answer = self.executor(asked.style).invoke(asked)["answer"]
            finally:
                find_stand_in.reset(token)
        # A recording, an earlier turn or another tool may have given a source.
        return flag_answer(answer, self.arm.settings.retractions)

    def fetch_value(self, name: str) -> Any:
        """A copy of a variable of the Python tool."""
        if not isinstance(name, str) or not name.isidentifier():
            raise SettingsError(f'Give the name of a variable, such as "df", and not {name!r}.')
        if not isinstance(python := self.tools.get(PYTHON), PythonTool):
            cause = "replay" if self.arm.settings.replay else "without"
            raise SettingsError(f"With `{cause}` no Python runs, so there is no variable to get.")
        return python.fetch_value(name)

    def _copy_uploads(self, asked: TurnInput) -> tuple[str, ...]:
        """Copy the question's files in, and add the tools that now have something to work on."""
        if not (asked.files and self._context.inputs):
            return ()
        if not self.arm.style(asked.style).uses_tools:
            raise SettingsError("A style with no tools cannot read `files`. Use another style.")
        if self.arm.settings.replay and not all(map(os.path.isfile, asked.files)):
            return tuple(Path(file).name for file in asked.files)  # No tool will read them.
        names = copy_uploads(asked.files, self._context.inputs, self._journal.kept)
        self._renew_tools()
        return tuple(names)

    def _renew_tools(self) -> None:
        before, python = self.tools, self.tools.get(PYTHON)
        self.tools = {tool.name: tool for tool in self.arm.tools(self._context)}
        if isinstance(python, PythonTool):  # Its kernel has the variables.
            self.tools[PYTHON] = python
            python.others = list(self.tools.values())
        if (executor := self._executor) and executor.agent.style.uses_tools:
            kept = {tool.name: tool for tool in executor.tools}
            dropped = before.keys() - kept.keys()
            added = [tool for name, tool in kept.items() if before.get(name) is not tool]
            skipped = dropped | {tool.name for tool in added}
            executor.tools = [*(t for t in self.tools.values() if t.name not in skipped), *added]

    def executor(self, style_name: str | None = None) -> ResearchExecutor:
        """The session's executor or, for another style, a copy with any changes made to it."""
        style, own = self.arm.style(style_name), self.arm.style()
        if style is own:
            self._executor = self._executor or self._make_executor(style)
            return self._executor
        other = self._make_executor(style)
        if self._executor is None:
            return other
        tools = self._executor.tools if style.uses_tools and own.uses_tools else other.tools
        agent = other.agent.with_runnable_of(self._executor.agent)
        return self._executor.model_copy(update={"agent": agent, "tools": tools})

    @property
    def has_changed_executor(self) -> bool:
        """Whether the user has changed the executor, so that the settings no longer describe it."""
        if (own := self._executor) is None:
            return False
        usual = self._make_executor(self.arm.style())
        same = all(getattr(own, name) == getattr(usual, name) for name in _EXECUTOR_SETTINGS)
        same &= list(map(id, own.tools)) == list(map(id, usual.tools))
        return not (
            same and own.agent is usual.agent and own.agent.runnable is own.agent.built_runnable
        )

    def reset(self) -> None:
        """Forget the earlier turns, the files handed in and Python's variables."""
        with self.conversation.lock():
            self.conversation.reset()
            if self._executor and self._executor.memory:
                self._executor.memory.clear()
            self.close()
            self._journal.clear()
            if self._context.uploads:
                shutil.rmtree(self._context.uploads.root)
                self._renew_tools()

    def delete_thread(self, thread: Thread) -> None:
        """Delete a thread. If it is this session's, Python and the files handed in go first."""
        if thread.name == self.arm.settings.thread:
            self.reset()
        thread.delete()

    def close(self) -> None:
        self.conversation.store_waiting()
        for tool in self.tools.values():
            tool.close()

    def _make_executor(self, style: Style) -> ResearchExecutor:
        settings = self.arm.settings
        tools = list(self.tools.values()) if style.uses_tools else []
        return ResearchExecutor(
            agent=self.arm.agent(style, tools),
            tools=tools,
            memory=self.conversation.memory,
            max_iterations=settings.max_steps,
            max_execution_time=settings.timeout,
            early_stopping_method=settings.on_limit,
            conversation=self.conversation,
            tool_context=self._context,
            journal=self._journal,
            open_traffic=self._open_traffic,
            listener=self.arm.resources.listener,
            tracing=self.arm.tracing,
            max_cost=settings.max_cost,
            verify=settings.verify,
            judge=self.arm.choose_judge(),
        )
