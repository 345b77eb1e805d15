"""A chat model, with what the agent needs to know about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from langchain_core.language_models import BaseChatModel

from research_assistant.events import Listener, ignore
from research_assistant.models.throttle import Throttle
from research_assistant.models.vision import Vision
from research_assistant.redaction import redact

EMBEDDED_REPLY_TOKENS = 512
"""The embedded model's default `max_tokens`: one that repeats itself would fill its context."""


@dataclass(frozen=True, kw_only=True)
class Model:
    """A chat model that is ready to use, as `Style.bind` is given it.

    Only `chat`, `name`, `speaks_openai` and `embedded` are public.
    """

    chat: BaseChatModel = field(repr=False)
    """The LangChain chat model."""
    name: str
    """The model's name. The embedded model's is in full, never just "local"."""
    place: str = "The model's server"
    """How an error message refers to the server."""
    url: str | None = field(default=None, repr=False)
    """The server's address, where it speaks OpenAI's API. Prices depend on it."""
    prices: Mapping[str, float] | None = field(default=None, compare=False)
    """The user's prices, for when it has no known one."""
    key_variable: str = "the provider's key variable"
    secrets: tuple[str, ...] = field(default=(), repr=False)
    context_tokens: int = 128_000
    """The context's size, as far as is known. The agent lowers it after an overflow."""
    options: tuple[str, ...] = ()
    """The parameters that the user chose, so that a refusal of one can be traced to it."""
    speaks_openai: bool = False
    """Whether requests may carry OpenAI's options, such as `response_format`."""
    embedded: bool = False
    """Whether it is the embedded model, whose requests may carry a GBNF `grammar`."""
    guided: bool = False
    """Whether guidance is on: because the model is small, or as the `guidance` setting says."""
    vision: Vision | None = field(default=None, repr=False)
    """None if it is known to take no images."""
    slots: int = 8
    """How many requests to send it at once."""
    throttle: Throttle | None = field(default=None, repr=False)
    """The limit on concurrent requests that the questions of a batch share."""
    listener: Listener = field(default=ignore, repr=False, compare=False)
    """Hears of the requests that are tried again."""
    auto_style: str | None = None
    """What the style `auto` meant when the model was recorded."""

    @property
    def is_free(self) -> bool:
        """Whether it is the embedded model, and the user has put no price on it."""
        return self.embedded and not self.prices

    def redact(self, text: str) -> str:
        """Mask this model's keys in an error, as servers quote a wrong key back."""
        return redact(text, self.secrets, error=True)
