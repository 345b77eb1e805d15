"""A session: one conversation on one arm, with its own tools, output folder and executor."""

import secrets
import time
from pathlib import Path
from typing import Any, Self

from research_assistant.agents.conversation import Conversation
from research_assistant.agents.executor import ResearchExecutor
from research_assistant.agents.styles.base import Style
from research_assistant.agents.validators import RunFirst
from research_assistant.events import Listener
from research_assistant.results import Answer
from research_assistant.runtime.arm import Arm
from research_assistant.store.threads import Thread, folder_name


class Session:
    """An assistant has one session. A study has one for each question."""

    def __init__(self, arm: Arm, conversation: Conversation, outputs: Path, **place: Any) -> None:
        self.arm, self.conversation = arm, conversation
        self._context = arm.tool_context(outputs)
        self.tools = {tool.name: tool for tool in arm.tools(self._context)}
        self._new_turn = arm.turn_maker(outputs, **place)
        self._executor: ResearchExecutor | None = None

    @classmethod
    def open(cls, arm: Arm) -> Self:
        """The session of the thread that the settings name, or of a new conversation."""
        settings = arm.settings
        if settings.thread is None:
            folder = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
            conversation = Conversation()
        else:
            folder = folder_name(settings.thread)
            conversation = Conversation(Thread(arm.resources.store(settings), settings.thread))
        return cls(arm, conversation, settings.home / "outputs" / folder)

    def answer(
        self, question: str, style: str | None, listener: Listener, *, streaming: bool = False
    ) -> Answer:
        """Put one question to the executor, telling `listener` of each step."""
        watched = {"listener": listener, "streaming": streaming}
        executor = self.executor(style).model_copy(update=watched)
        answer: Answer = executor.invoke({"input": question})["answer"]
        return answer

    def executor(self, style_name: str | None = None) -> ResearchExecutor:
        """The session's executor or, for another style, a copy with any changes made to it."""
        style, own = self.arm.style(style_name), self.arm.style()
        if style is own:
            self._executor = self._executor or self._new_executor(style)
            return self._executor
        other = self._new_executor(style)
        if self._executor is None:
            return other
        tools = self._executor.tools if style.uses_tools and own.uses_tools else other.tools
        return self._executor.model_copy(update={"agent": other.agent, "tools": tools})

    def reset(self) -> None:
        """Forget the earlier turns and Python's variables."""
        with self.conversation.locked():
            self.conversation.reset()
            if self._executor and self._executor.memory:
                self._executor.memory.clear()
            self.close()

    def close(self) -> None:
        for tool in self.tools.values():
            tool.close()

    def _new_executor(self, style: Style) -> ResearchExecutor:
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
            validators=[RunFirst()],
            new_turn=self._new_turn,
            listener=self.arm.resources.listener,
            tracing=self.arm.tracing,
            max_cost=settings.max_cost,
            verify=settings.verify,
            instructions=settings.instructions,
        )
