"""Pictures in a request: which of them it carries, and the messages that show them.

Many servers refuse an image inside a tool's message, so it follows in a message from the user.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, HumanMessage

from research_assistant.documents.rendering import Rendering
from research_assistant.models.transcript import replace_content
from research_assistant.prompts.loading import read_prompt
from research_assistant.results import Source
from research_assistant.tools.base import ToolResult

State = Literal["shown", "dropped", "refused"]
"""Whether a request has the picture, or else why not. Each has a prompt that tells the model."""


@dataclass(frozen=True)
class Picture:
    """A picture that a call returned, with the source that it is cited by."""

    source: Source
    rendering: Rendering
    state: State = "shown"

    @property
    def name(self) -> str:
        page = f", page {self.source.page}" if self.source.page else ""
        return f"`{self.source.locator}`{page}"

    @property
    def caption(self) -> str:
        number = f"[{self.source.number}] " if self.source.number else ""
        return number + read_prompt(f"picture_{self.state}").format(name=self.name)


def list_pictures(results: Sequence[ToolResult]) -> tuple[Picture, ...]:
    return tuple(
        Picture(source, result.picture)
        for result in results
        for source in result.sources
        if source.picture and result.picture
    )


def leave_out(
    pictures: Sequence[Picture], state: State, where: Callable[[Picture], bool]
) -> tuple[Picture, ...]:
    """The pictures, with those that are shown and match given this state."""
    return tuple(
        replace(each, state=state) if each.state == "shown" and where(each) else each
        for each in pictures
    )


def add_pictures(messages: list[BaseMessage], pictures: Sequence[Picture]) -> list[BaseMessage]:
    """A round's messages, followed by its pictures, and by a word on each that is left out."""
    for picture in pictures:
        if picture.state == "shown":
            image = {"type": "image_url", "image_url": {"url": picture.rendering.uri}}
            messages = add_as_user(messages, [{"type": "text", "text": picture.caption}, image])
        else:
            messages = _extend(messages, picture.caption)
    return messages


def add_as_user(messages: list[BaseMessage], content: str | list[Any]) -> list[BaseMessage]:
    """The messages, and then this from the user. Some templates refuse two user messages."""
    if isinstance(messages[-1], HumanMessage):
        return _extend(messages, content)
    return [*messages, HumanMessage(content)]


def _extend(messages: list[BaseMessage], more: str | list[Any]) -> list[BaseMessage]:
    return [*messages[:-1], replace_content(messages[-1], messages[-1].content, more)]


class SentPictures(BaseCallbackHandler):
    """Notes the images that really go to the model, as a user's style or runnable may drop them."""

    def __init__(self) -> None:
        self.uris: list[str] = []

    def on_chat_model_start(self, serialized: Any, messages: Any, **kwargs: Any) -> None:
        blocks = (b for each in messages[0] if isinstance(each.content, list) for b in each.content)
        images = (block.get("image_url") for block in blocks if isinstance(block, dict))
        self.uris += [image["url"] for image in images if isinstance(image, dict)]
