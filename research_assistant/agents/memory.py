"""The conversation buffer: questions and answers, with what the tools found for each."""

import json

from langchain_classic.memory import ConversationBufferMemory
from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from pydantic import Field

from research_assistant.results import Answer

RESULTS = "results"
"""The key in a question's `additional_kwargs` for its tool calls and their results."""
BUFFER_TURNS = 100
"""The most turns that the model is shown, so that a long thread costs no more than a short one."""

_CALL_CHARS = 600


class _Messages(BaseChatMessageHistory):
    """LangChain's own list of messages warns that it is deprecated whenever one is made."""

    def __init__(self) -> None:
        self.messages = []

    def add_message(self, message: BaseMessage) -> None:
        self.messages.append(message)
        del self.messages[: -2 * BUFFER_TURNS]

    def clear(self) -> None:
        self.messages = []


class ResearchMemory(ConversationBufferMemory):
    """Holds no style's notation, so that any style can take up the conversation."""

    chat_memory: BaseChatMessageHistory = Field(default_factory=_Messages)
    memory_key: str = "chat_history"
    input_key: str | None = "input"
    output_key: str | None = "output"
    return_messages: bool = True

    def add(self, answer: Answer, echoes: dict[str, object] | None = None) -> None:
        """Keep a turn, unless it ended with nothing to say."""
        if not answer.text:
            return
        results = [
            (f"{step.tool} {_arguments(dict(step.args))}", step.observation)
            for step in answer.steps
            if step.fault is None
        ]
        question = HumanMessage(answer.question, additional_kwargs={RESULTS: results})
        self.chat_memory.add_messages(
            [question, AIMessage(answer.text, additional_kwargs=echoes or {})]
        )


def _arguments(args: dict[str, object]) -> str:
    written = json.dumps(args, ensure_ascii=False, default=str)
    return written if len(written) <= _CALL_CHARS else f"{written[:_CALL_CHARS]}…"
