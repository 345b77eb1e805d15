"""Choosing and setting up the model that the settings and the environment name."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel
from pydantic import ValidationError

from research_assistant.errors import SettingsError
from research_assistant.events import Listener
from research_assistant.models.adapted import adapt_provider
from research_assistant.models.http_clients import NO_KEY, OPENAI_URL, make_openai_clients
from research_assistant.models.internals import is_provider
from research_assistant.models.model import Model
from research_assistant.models.options import (
    apply_settings,
    check_options,
    check_sent,
    convert_options,
    find_secrets,
    list_given,
)
from research_assistant.models.providers import Environment, key_variable, make_provider_chat
from research_assistant.models.quirks import require_parameters
from research_assistant.models.vision import find_vision
from research_assistant.redaction import redact
from research_assistant.settings import PREFIX, Settings

_AZURE_API_VERSION = "2024-10-21"
_ACCESS = ("base_url", "api_key")
_NEEDS_DEFAULT_TEMPERATURE = re.compile(r"gemini-([3-9]|\d\d\b|[a-z-]+-latest)")
"""Models that Google warns may loop at a low temperature. Neither profile nor error says so."""


def find_local_spec(settings: Settings, environment: Environment) -> str | None:
    """What follows "local:" when the settings mean the embedded model; otherwise None."""
    name = _get_name(settings, environment)
    if name is None:
        configured = settings.base_url or settings.api_key
        variables = {"OPENAI_API_KEY", "OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT"}
        return None if configured or variables & environment.keys() else ""
    if isinstance(name, str) and not settings.base_url and name.partition(":")[0] == "local":
        return name.partition(":")[2]
    return None


def inherit_access(base: Settings, settings: Settings, own: Collection[str] = ()) -> Settings:
    """Settings made from `base` by changing those in `own`, with its key only where that belongs.

    One server's key does not go to another, and a model object keeps its own address and key.
    """
    providers = {find_provider(base.model), find_provider(settings.model)}
    is_same_provider = base.base_url or None in providers or len(providers) == 1
    if "api_key" not in own and not (is_same_provider and settings.base_url == base.base_url):
        settings = settings.model_copy(update={"api_key": None})
    return _mark_as_defaults(settings, *(name for name in _ACCESS if name not in own))


def switch_model(settings: Settings, model: Any, **changes: Any) -> Settings:
    """The settings for a model that assists the assistant's own, and samples in its own way."""
    switched = settings.model_copy(update={"model": model, "temperature": 0, **changes})
    return _mark_as_defaults(inherit_access(settings, switched), "temperature", "max_tokens")


def _mark_as_defaults(settings: Settings, *names: str) -> Settings:
    """A copy in which these settings are no demand: a model that cannot take them goes without."""
    copy = settings.model_copy()
    copy.model_fields_set.difference_update(names)
    return copy


def find_provider(model: Any) -> str | None:
    """Return the provider in a hosted model's name; None for any other model."""
    if not isinstance(model, str) or (prefix := model.partition(":")[0]) == "local":
        return None
    return prefix if ":" in model and is_provider(prefix) else "openai"


def choose_model(settings: Settings, environment: Environment, listener: Listener) -> Model:
    """The model that the settings mean. The embedded one is fetched and started if need be."""
    check_options(settings)
    name, chosen = _get_name(settings, environment), list_given(settings, "temperature")
    if (spec := find_local_spec(settings, environment)) is not None:
        from research_assistant.models.embedded.chat import start_embedded_model

        model = start_embedded_model(spec, settings, listener)
    elif name is None or isinstance(name, str):
        model = _make_named(name, settings, environment)
        _adjust_temperature(model, settings)
    else:
        model = _copy_object(name, settings, environment)
        # Zero is the usual default, which may be left out. Any other value was meant.
        if "temperature" in name.model_fields_set and vars(model.chat).get("temperature"):
            chosen = ["temperature"]
    options = (*settings.model_options, *chosen)
    check_sent(model.chat, model.name, options)
    vision = None if model.embedded else find_vision(model.chat, model.context_tokens, listener)
    chat = require_parameters(model.chat, options)
    return replace(model, chat=chat, options=options, vision=vision, listener=listener)


def _copy_object(chat: BaseChatModel, settings: Settings, environment: Environment) -> Model:
    name_of(chat)  # Refuses anything but a chat model.
    if getattr(chat, "stands_in", False):
        return _wrap_chat(chat, settings)
    serves_judge = isinstance(settings.judge, str) and settings.has_judge_model
    for name in () if serves_judge else list_given(settings, *_ACCESS):
        value = getattr(settings, name)
        value = value if isinstance(value, str) else value.get_secret_value()
        # A variable is the default for models that are given by name, as OPENAI_API_KEY is.
        if value != environment.get(PREFIX + name.upper()):
            raise SettingsError(
                f"`{name}` cannot change a model that is already made. Pass it to "
                f"{type(chat).__name__} instead, or give `model` as a name."
            )
    return _wrap_chat(_adapt(apply_settings(chat, settings), settings), settings)


def _make_named(name: str | None, settings: Settings, environment: Environment) -> Model:
    base_url = settings.base_url or environment.get("OPENAI_BASE_URL")
    provider, _, rest = (name or "").partition(":")
    # With a custom server, "a:b" is a model's whole name, not a provider and a name.
    # OPENAI_BASE_URL counts as such a server only when the name came from MODEL_NAME.
    literal = settings.base_url or (base_url and settings.model is None)
    if rest and not literal and is_provider(provider):
        if provider == "openai":
            return _make_compatible(rest, base_url, settings, environment)
        if provider == "azure_openai":
            return _make_azure(rest, settings, environment)
        return _make_other(provider, rest, settings, environment)
    if "AZURE_OPENAI_ENDPOINT" in environment and not (base_url or "OPENAI_API_KEY" in environment):
        return _make_azure(name, settings, environment)
    return _make_compatible(name, base_url, settings, environment)


def _get_name(settings: Settings, environment: Environment) -> Any:
    return environment.get("MODEL_NAME") if settings.model is None else settings.model


def _read_key(settings: Settings, environment: Environment, variable: str) -> str | None:
    key = settings.api_key.get_secret_value() if settings.api_key else environment.get(variable)
    if key and not (key.strip().isascii() and key.strip().isprintable()):
        raise SettingsError(
            f"The key has characters that no key has. Check `api_key` or {variable}."
        )
    return key and key.strip()


def _adjust_temperature(model: Model, settings: Settings) -> None:
    """Set a chosen temperature, which a class may have dropped. Unset a default that is bad."""
    chat: Any = model.chat
    if "temperature" not in type(chat).model_fields:
        return
    if "temperature" in settings.model_options or list_given(settings, "temperature"):
        chat.temperature = settings.model_options.get("temperature", settings.temperature)
        return
    refused = (chat.profile or {}).get("temperature") is False
    if refused or _NEEDS_DEFAULT_TEMPERATURE.search(model.name):
        chat.temperature = None


def _make_openai_chat(
    kind: Any, url: str, settings: Settings, environment: Environment, **fields: Any
) -> BaseChatModel:
    options = convert_options(kind, settings.model_options)
    for name in options.keys() & {"openai_api_base", "azure_endpoint"}:
        raise SettingsError(f"`model_options` cannot hold `{name}`. Use the `base_url` setting.")
    proxy = options.pop("openai_proxy", None) or environment.get("OPENAI_PROXY")
    fields |= {
        "temperature": settings.temperature,
        "max_tokens": settings.max_tokens,
        "max_retries": 0,
        "openai_proxy": None,
        **make_openai_clients(url, proxy),
    }
    try:
        return kind(**(fields | options))
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise SettingsError(f"The model could not be set up: {cause}") from None


def _describe_server(url: str) -> str:
    return f"The server at {urlsplit(url).netloc.rpartition('@')[2]}"


def _make_compatible(
    name: str | None, base_url: str | None, settings: Settings, environment: Environment
) -> Model:
    from research_assistant.models.chat import ServerChat

    if not name:
        raise SettingsError(
            "A key or server is set, but no model is named. Set MODEL_NAME or pass `model`; "
            'model="local" needs no key.'
        )
    key = _read_key(settings, environment, "OPENAI_API_KEY")
    if not key and not base_url:
        raise SettingsError(
            f"There is no key for the model `{name}`. Set OPENAI_API_KEY, or pass `base_url` "
            'for your own server; model="local" needs neither.'
        )
    chat = _make_openai_chat(
        ServerChat,
        base_url or environment.get("OPENAI_API_BASE") or OPENAI_URL,
        settings,
        environment,
        model=name,
        base_url=base_url,
        api_key=key or NO_KEY,
        use_responses_api=False if base_url else None,
    )
    place = _describe_server(base_url) if base_url else "OpenAI"
    return _wrap_chat(chat, settings, key, place=place, key_variable="OPENAI_API_KEY")


def _make_azure(name: str | None, settings: Settings, environment: Environment) -> Model:
    from research_assistant.models.chat import AzureChat, ServerChat

    endpoint = environment.get("AZURE_OPENAI_ENDPOINT")
    deployment = (
        name
        or environment.get("AZURE_OPENAI_CHAT_DEPLOYMENT_NAME")
        or environment.get("AZURE_OPENAI_DEPLOYMENT_NAME")
    )
    key = _read_key(settings, environment, "AZURE_OPENAI_API_KEY")
    token = environment.get("AZURE_OPENAI_AD_TOKEN")
    if not (endpoint and deployment and (key or token)):
        raise SettingsError(
            "Azure needs AZURE_OPENAI_ENDPOINT, AZURE_OPENAI_API_KEY (or AZURE_OPENAI_AD_TOKEN), "
            "and a deployment in AZURE_OPENAI_CHAT_DEPLOYMENT_NAME or MODEL_NAME."
        )
    version = environment.get("AZURE_OPENAI_API_VERSION") or environment.get("OPENAI_API_VERSION")
    kind: Any
    if endpoint.rstrip("/").endswith("/openai/v1"):  # This API is OpenAI's own, with no versions.
        kind, fields = ServerChat, {"base_url": endpoint, "api_key": key or token}
    else:
        kind, fields = AzureChat, {"api_key": key} if key else {"azure_ad_token": token}
        fields["azure_endpoint"] = endpoint.rstrip("/").removesuffix("/openai")
        fields |= {"azure_deployment": deployment, "api_version": version or _AZURE_API_VERSION}
    chat = _make_openai_chat(
        kind, endpoint, settings, environment, model=deployment, use_responses_api=False, **fields
    )
    place = _describe_server(endpoint)
    return _wrap_chat(chat, settings, key, token, place=place, key_variable="AZURE_OPENAI_API_KEY")


def _make_other(provider: str, name: str, settings: Settings, environment: Environment) -> Model:
    variable = key_variable(provider, environment)
    key = _read_key(settings, environment, variable)
    try:
        chat = make_provider_chat(provider, name, key, settings, environment)
    except SettingsError:
        raise
    except Exception as error:
        # A full validation error quotes its input cut short, and half a key would not be masked.
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
        cause = redact(cause, [key or ""], error=True)
        raise SettingsError(f"`{provider}:{name}` could not be set up: {cause}") from None
    model = _wrap_chat(_adapt(chat, settings), settings, key, key_variable=variable)
    return replace(model, name=f"{provider}:{name}")


def name_of(model: Any) -> str:
    """What a `model` setting is called."""
    if isinstance(model, str) and model:
        return model
    if not isinstance(model, BaseChatModel):
        raise SettingsError(
            f"`model` is a {type(model).__name__}. Pass a model's name, or a LangChain chat model."
        )
    names = (getattr(model, field, None) for field in ("model_name", "model", "deployment_name"))
    return next((name for name in names if name and isinstance(name, str)), type(model).__name__)


def _adapt(chat: BaseChatModel, settings: Settings) -> BaseChatModel:
    """Make a provider's model drop the parameters that it refuses, and leave retries to us."""
    # Importing langchain-openai takes a second, so it is done only for the models that need it.
    if not hasattr(chat, "root_client"):
        return adapt_provider(chat, settings)
    from research_assistant.models.chat import adapt_openai

    return adapt_openai(chat)


def _wrap_chat(chat: Any, settings: Settings, *keys: str | None, **traits: Any) -> Model:
    held = [value for value in vars(chat).values() if hasattr(value, "get_secret_value")]
    secrets = [*keys, *(secret.get_secret_value() for secret in held)]
    client = getattr(chat, "root_client", None)
    context = getattr(chat, "num_ctx", None) or (chat.profile or {}).get("max_input_tokens")
    return Model(
        chat=chat,
        name=name_of(chat),
        url=str(client.base_url) if client else None,
        secrets=(*filter(None, secrets), *find_secrets(settings.model_options)),
        context_tokens=settings.context_tokens or context or Model.context_tokens,
        speaks_openai=hasattr(chat, "root_client"),
        **traits,
    )
