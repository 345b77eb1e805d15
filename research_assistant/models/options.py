"""The `model_options` setting, checked against the class of the model that it is for."""

import difflib
import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from pydantic import ConfigDict, ValidationError, create_model

from research_assistant.errors import SettingsError

Chat = TypeVar("Chat", bound=BaseChatModel)

_SET_ELSEWHERE = re.compile(
    r"model(_name)?|\w*api_key|messages|input|stream(ing)?|tools|functions|response_format"
)
_CLIENT_OPTION = re.compile(r"client|headers|query|timeout|retries|proxy|_url|_base|endpoint")
_SECRET = re.compile(r"key$|token$|secret|password|auth|credential|headers|cookie", re.IGNORECASE)


def find_field(kind: type[BaseChatModel], name: str) -> str | None:
    """The field of a model's class that has this name or alias."""
    fields = kind.model_fields.items()
    return next((field for field, about in fields if name in (field, about.alias)), None)


def convert_options(kind: type[BaseChatModel], options: Mapping[str, Any]) -> dict[str, Any]:
    """The options as checked fields of the class. On OpenAI's API, others go in the request."""
    fields: dict[str, Any] = {}
    extra = {}
    for name, value in options.items():
        if _SET_ELSEWHERE.fullmatch(name):
            raise SettingsError(
                f"`model_options` cannot hold `{name}`, which comes from the other settings. "
                "Leave it out."
            )
        if field := find_field(kind, name):
            fields[field] = _validate_option(kind, field, name, value)
        elif "extra_body" in kind.model_fields:
            extra[name] = value
        else:
            nearest = difflib.get_close_matches(name, kind.model_fields, n=1, cutoff=0)[0]
            raise SettingsError(
                f"`model_options` has `{name}`, which {kind.__name__} does not take. "
                f"Did you mean `{nearest}`?"
            )
    if extra:
        fields["extra_body"] = {**(fields.get("extra_body") or {}), **extra}
    return fields


def with_options(chat: Chat, options: Mapping[str, Any]) -> Chat:
    """A copy of the user's own model with these options; the model itself if there are none."""
    fields = convert_options(type(chat), options)
    for name in filter(_CLIENT_OPTION.search, fields):
        raise SettingsError(
            f"`model_options` cannot change `{name}` of a model that is already made. "
            f"Pass it to {type(chat).__name__} instead."
        )
    for name in fields.keys() & {"extra_body", "model_kwargs"}:
        fields[name] = {**(getattr(chat, name) or {}), **(fields[name] or {})}
    return chat.model_copy(update=fields) if fields else chat


def drop_secrets(value: Any) -> Any:
    """Return the options without the entries whose names suggest a key."""
    if isinstance(value, Mapping):
        return {str(k): drop_secrets(v) for k, v in value.items() if not _SECRET.search(str(k))}
    return list(map(drop_secrets, value)) if isinstance(value, list | tuple) else value


def find_secrets(value: Any, secret: bool = False) -> Iterator[str]:
    """The texts in the entries that `without_secrets` leaves out."""
    if isinstance(value, Mapping):
        for name, part in value.items():
            yield from find_secrets(part, secret or bool(_SECRET.search(str(name))))
    elif secret and isinstance(value, str):
        yield value.removeprefix("Bearer ")


def _validate_option(kind: type[BaseChatModel], field: str, name: str, value: Any) -> Any:
    config = ConfigDict(arbitrary_types_allowed=True)
    definition: Any = (kind.model_fields[field].annotation, ...)
    holder = create_model("Option", __config__=config, value=definition)
    try:
        return vars(holder(value=value))["value"]
    except ValidationError as error:
        cause = error.errors()[0]["msg"].replace("Input ", "it ", 1)
        raise SettingsError(f"`{name}` in `model_options` cannot be used: {cause}.") from None
