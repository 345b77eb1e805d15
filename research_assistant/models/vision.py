"""Whether a model takes images: from its profile, its server, or the server's refusals."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from research_assistant.events import Listener, ignore
from research_assistant.models.internals import WITH_KEY

PIXELS_PER_TOKEN = 750
"""What Anthropic's and Qwen's models take. Most others take fewer tokens for a picture."""
MOST_PICTURES = 8
"""How many one request carries, counting from the latest."""

_LONGEST_SIDE = 1568
"""Services scale a larger picture down themselves."""
_CONTEXT_SHARE = 0.25
_SECONDS = 10


@dataclass(eq=False)
class Vision:
    """What is known so far of the pictures that a model takes. All its conversations share it."""

    longest_side: int = _LONGEST_SIDE
    is_confirmed: bool = False
    """Whether its profile says that it takes them, or it has taken one."""
    most_pictures: int = MOST_PICTURES
    """Lower once the server has refused that many."""
    list_capabilities: Callable[[], Any] = list
    """Asks the server, which may not tell."""
    listener: Listener = ignore

    @property
    def takes_images(self) -> bool:
        """False once it is known not to. The server is asked the first time."""
        return self.most_pictures > 0 and (self.is_confirmed or not self._is_denied)

    def learn(self, most_pictures: int) -> None:
        """Keep a limit that worked after a refusal. One bad picture blinds no model."""
        if most_pictures or not self.is_confirmed:
            self.most_pictures = most_pictures

    @cached_property
    def _is_denied(self) -> bool:
        try:
            capabilities = self.list_capabilities()
        except Exception:  # Only Ollama tells, and some of its releases drop a picture unsaid.
            return False
        return bool(capabilities) and "vision" not in capabilities


def find_vision(chat: Any, context_tokens: int, listener: Listener) -> Vision | None:
    """A model's vision; None if it is known to have none. A server's unknown model is tried.

    A class of the user's own must have a profile, as it may turn a picture into text unsaid.
    """
    known = (chat.profile or {}).get("image_inputs")
    is_served = hasattr(chat, "root_client") or hasattr(chat, "_quirks")
    if not (is_served if known is None else known):
        return None
    side = math.isqrt(int(context_tokens * _CONTEXT_SHARE * PIXELS_PER_TOKEN))
    return Vision(
        longest_side=min(side, _LONGEST_SIDE),
        is_confirmed=bool(known),
        list_capabilities=partial(_list_capabilities, chat),
        listener=listener,
    )


def _list_capabilities(chat: Any) -> Any:
    """What Ollama says that a model can do, at its own API or beside its compatible one."""
    if hasattr(chat, "num_ctx"):
        from ollama import Client

        arguments = {**(chat.client_kwargs or {}), **(chat.sync_client_kwargs or {})}
        client = Client(chat.base_url, **(arguments | {"timeout": _SECONDS}))
        return client.show(chat.model).capabilities
    client, options = chat.root_client, {"timeout": _SECONDS, **WITH_KEY}
    running, shown = (str(client.base_url.join(f"../api/{path}")) for path in ("ps", "show"))
    if not (
        chat.openai_api_base and "models" in client.get(running, cast_to=object, options=options)
    ):
        return None
    about = client.post(shown, body={"model": chat.model_name}, cast_to=object, options=options)
    return about["capabilities"]
