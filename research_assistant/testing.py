"""A scripted chat model, for testing code that uses the assistant."""

import secrets
from collections.abc import Sequence
from typing import Any, ClassVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

from research_assistant.errors import ModelError

__all__ = ["ScriptedChatModel", "tool_call"]


def tool_call(name: str, /, **args: Any) -> AIMessage:
    """Make a reply that calls one tool. Every style with tools accepts it."""
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": secrets.token_hex(5)}])


class ScriptedChatModel(BaseChatModel):
    """A chat model that gives the replies that you wrote, in order, and keeps what it was sent."""

    replies: list[Any] = Field(default_factory=list)
    """The replies still to give. Each is a text, an `AIMessage`, an exception to raise, or a
    function of the messages."""
    prompts: list[list[BaseMessage]] = Field(default_factory=list)
    """The messages of each request so far."""
    model_name: str = "scripted"
    """The name in `Answer.model`."""
    stands_in: ClassVar[bool] = True
    """Private: it takes any model's settings, so that the code under test can keep its own."""

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **kwargs)

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        self.prompts.append(messages)
        if not self.replies:
            raise ModelError(f"The script has no reply for request {len(self.prompts)}. Add one.")
        reply = self.replies.pop(0)
        if callable(reply):
            reply = reply(messages)
        if isinstance(reply, BaseException):
            raise reply
        message = AIMessage(reply) if isinstance(reply, str) else reply.model_copy()
        return ChatResult(generations=[ChatGeneration(message=message)])
