"""The settings that go to a model, checked against its class. Each is applied or refused."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from pydantic import ConfigDict, ValidationError, create_model

from research_assistant.errors import SettingsError
from research_assistant.models.internals import preview_parameters
from research_assistant.settings import Settings

Chat = TypeVar("Chat", bound=BaseChatModel)

_SET_ELSEWHERE = re.compile(
    r"model(_name)?|\w*api_key|messages|input|stream(ing)?|tools|functions|response_format"
)
_SAMPLING = ("temperature", "max_tokens")
_OTHER_NAMES = {
    "temperature": (),
    "max_tokens": (
        *("max_completion_tokens", "max_output_tokens", "max_tokens_to_sample"),
        *("max_new_tokens", "num_predict"),
    ),
    "context_tokens": ("num_ctx",),
}
"""What models and servers call these settings."""
_PASSED_ON = ("extra_body", "model_kwargs")
_CLIENT_OPTION = re.compile(r"client|headers|query|timeout|retries|proxy|_url|_base|endpoint")
_SECRET = re.compile(r"key$|token$|secret|password|auth|credential|headers|cookie", re.IGNORECASE)


def find_field(kind: type[BaseChatModel], name: str) -> str | None:
    """The field of a model's class that has this name or alias."""
    fields = kind.model_fields.items()
    return next((field for field, about in fields if name in (field, about.alias)), None)


def list_given(settings: Settings, *names: str) -> list[str]:
    """Those of the settings that the user gave, and that are not just defaults."""
    given = settings.model_fields_set
    return [name for name in names if name in given and getattr(settings, name) is not None]


def check_options(settings: Settings) -> None:
    """Refuse an option that another setting decides, as one of the two would be ignored."""
    options = settings.model_options
    for name in filter(_SET_ELSEWHERE.fullmatch, options):
        raise SettingsError(
            f"`model_options` cannot hold `{name}`, which comes from the other settings. "
            "Leave it out."
        )
    holders = [options, *(options.get(name) for name in _PASSED_ON)]
    for setting in list_given(settings, *_OTHER_NAMES):
        value = getattr(settings, setting)
        for name in (setting, *_OTHER_NAMES[setting]):
            if any(isinstance(each, dict) and each.get(name, value) != value for each in holders):
                raise SettingsError(
                    f"`{setting}` and `{name}` in `model_options` differ. Leave one out."
                )


def convert_sampling(kind: type[BaseChatModel], settings: Settings) -> dict[str, Any]:
    """The temperature and the token cap, where the user gave them, as fields of the class."""
    fields = {}
    for setting in list_given(settings, *_SAMPLING):
        found = (find_field(kind, name) for name in (setting, *_OTHER_NAMES[setting]))
        if not (field := next(filter(None, found), None)):
            raise SettingsError(f"{kind.__name__} takes no `{setting}`. Leave it out.")
        fields[field] = getattr(settings, setting)
    return fields


def convert_options(kind: type[BaseChatModel], options: Mapping[str, Any]) -> dict[str, Any]:
    """The options as checked fields of the class. On OpenAI's API, others go in the request."""
    fields: dict[str, Any] = {}
    extra = {}
    for name, value in options.items():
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


def apply_settings(chat: Chat, settings: Settings) -> Chat:
    """A copy of the user's own model with the settings that they gave; itself if there are none."""
    fields = convert_options(type(chat), settings.model_options)
    for name in filter(_CLIENT_OPTION.search, fields):
        raise SettingsError(
            f"`model_options` cannot change `{name}` of a model that is already made. "
            f"Pass it to {type(chat).__name__} instead."
        )
    fields |= convert_sampling(type(chat), settings)
    # The model's own value may be among its extra parameters, which would win over a field.
    given = {*list_given(settings, *_SAMPLING), *settings.model_options}
    replaced = given.union(*(_OTHER_NAMES.get(name, ()) for name in given))
    for name in _PASSED_ON:
        own = getattr(chat, name, None) or {}
        if name in fields or replaced & own.keys():
            kept = {key: value for key, value in own.items() if key not in replaced}
            fields[name] = kept | dict(fields.get(name) or {})
    return chat.model_copy(update=fields) if fields else chat


def check_sent(chat: BaseChatModel, name: str, chosen: Collection[str]) -> None:
    """Refuse a chosen parameter that the class leaves out, as some do for a model that reasons."""
    if not (sampling := [each for each in ("temperature", "top_p", "top_k") if each in chosen]):
        return
    try:
        sent = preview_parameters(chat)
    except ValueError as error:
        raise SettingsError(f"`{name}` cannot take these settings: {error}") from None
    for each in sampling:
        if sent and sent.get(each) is None and getattr(chat, each, None) is not None:
            raise SettingsError(f"`{name}` takes no `{each}`. Leave it out.")


def drop_secrets(value: Any) -> Any:
    """Return the options without the entries whose names suggest a key."""
    if isinstance(value, Mapping):
        return {str(k): drop_secrets(v) for k, v in value.items() if not _SECRET.search(str(k))}
    return list(map(drop_secrets, value)) if isinstance(value, list | tuple) else value


def find_secrets(value: Any, secret: bool = False) -> Iterator[str]:
    """The texts in the entries that `drop_secrets` leaves out."""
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
