"""From settings and environment to a model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from research_assistant.errors import SettingsError
from research_assistant.events import Listener
from research_assistant.models.model import Model
from research_assistant.settings import Settings

Environment = Mapping[str, str]

_AZURE_API_VERSION = "2024-10-21"


def local_spec(settings: Settings, environment: Environment) -> str | None:
    """What follows "local:" when the settings mean the embedded model; otherwise None."""
    name = _name(settings, environment)
    if name is None:
        configured = settings.base_url or settings.api_key
        variables = {"OPENAI_API_KEY", "OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT"}
        return None if configured or variables & environment.keys() else ""
    if isinstance(name, str) and not settings.base_url and name.partition(":")[0] == "local":
        return name.partition(":")[2]
    return None


def choose_model(settings: Settings, environment: Environment, listener: Listener) -> Model:
    """The model that the settings mean. The embedded one is fetched and started if need be."""
    name = _name(settings, environment)
    if (spec := local_spec(settings, environment)) is not None:
        from research_assistant.models.embedded.chat import embedded_model

        return embedded_model(spec, settings, listener)
    if name is not None and not isinstance(name, str):
        return _given(name)
    base_url = settings.base_url or environment.get("OPENAI_BASE_URL")
    provider, _, rest = (name or "").partition(":")
    # OPENAI_BASE_URL makes a name literal too, unless the caller chose the provider in code.
    literal = settings.base_url or (base_url and settings.model is None)
    if rest and not literal and _is_provider(provider):
        if provider == "openai":
            return _compatible(rest, base_url, settings, environment)
        if provider == "azure_openai":
            return _azure(rest, settings, environment)
        return _other_provider(provider, rest, settings, environment)
    if "AZURE_OPENAI_ENDPOINT" in environment and not (base_url or "OPENAI_API_KEY" in environment):
        return _azure(name, settings, environment)
    return _compatible(name, base_url, settings, environment)


def _name(settings: Settings, environment: Environment) -> Any:
    return environment.get("MODEL_NAME") if settings.model is None else settings.model


def _key(settings: Settings, environment: Environment, variable: str) -> str | None:
    key = settings.api_key.get_secret_value() if settings.api_key else environment.get(variable)
    if key and not (key.strip().isascii() and key.strip().isprintable()):
        raise SettingsError(
            f"The key has characters that no key has. Check `api_key` or {variable}."
        )
    return key and key.strip()


def _sampling(settings: Settings) -> dict[str, Any]:
    cap = {"max_tokens": settings.max_tokens} if settings.max_tokens else {}
    return {"temperature": settings.temperature, **cap}


def _client_options(settings: Settings) -> dict[str, Any]:
    return {**_sampling(settings), "max_retries": 0, "timeout": settings.timeout}


def _context(chat: BaseChatModel) -> int:
    return (chat.profile or {}).get("max_input_tokens") or Model.context_tokens


def _place(url: str) -> str:
    return f"The server at {urlsplit(url).netloc.rpartition('@')[2]}"


def _compatible(
    name: str | None, base_url: str | None, settings: Settings, environment: Environment
) -> Model:
    from research_assistant.models.chat import ServerChat

    if not name:
        raise SettingsError(
            "A key or server is set, but no model is named. Set MODEL_NAME or pass `model`; "
            'model="local" needs no key.'
        )
    key = _key(settings, environment, "OPENAI_API_KEY")
    if not key and not base_url:
        raise SettingsError(
            f"There is no key for the model `{name}`. Set OPENAI_API_KEY, or pass `base_url` "
            'for your own server; model="local" needs neither.'
        )
    options = _client_options(settings)
    options["use_responses_api"] = False if base_url else None
    chat = ServerChat(model=name, base_url=base_url, api_key=SecretStr(key or "none"), **options)
    return Model(
        chat=chat,
        name=name,
        place=_place(base_url) if base_url else "OpenAI",
        key_variable="OPENAI_API_KEY",
        secrets=(key or "",),
        context_tokens=_context(chat),
        speaks_openai=True,
    )


def _azure(name: str | None, settings: Settings, environment: Environment) -> Model:
    from research_assistant.models.chat import AzureChat

    endpoint = environment.get("AZURE_OPENAI_ENDPOINT")
    deployment = (
        name
        or environment.get("AZURE_OPENAI_CHAT_DEPLOYMENT_NAME")
        or environment.get("AZURE_OPENAI_DEPLOYMENT_NAME")
    )
    key = _key(settings, environment, "AZURE_OPENAI_API_KEY")
    token = environment.get("AZURE_OPENAI_AD_TOKEN")
    if not (endpoint and deployment and (key or token)):
        raise SettingsError(
            "Azure needs AZURE_OPENAI_ENDPOINT, AZURE_OPENAI_API_KEY (or AZURE_OPENAI_AD_TOKEN), "
            "and a deployment in AZURE_OPENAI_CHAT_DEPLOYMENT_NAME or MODEL_NAME."
        )
    version = environment.get("AZURE_OPENAI_API_VERSION") or environment.get("OPENAI_API_VERSION")
    credentials: dict[str, Any] = {"api_key": key} if key else {"azure_ad_token": token}
    chat = AzureChat(
        azure_endpoint=endpoint,
        azure_deployment=deployment,
        model=deployment,
        api_version=version or _AZURE_API_VERSION,
        use_responses_api=False,
        **credentials,
        **_client_options(settings),
    )
    return Model(
        chat=chat,
        name=deployment,
        place=_place(endpoint),
        key_variable="AZURE_OPENAI_API_KEY",
        secrets=(key or "", token or ""),
        context_tokens=_context(chat),
        speaks_openai=True,
    )


def _is_provider(prefix: str) -> bool:
    from langchain.chat_models.base import _BUILTIN_PROVIDERS

    return prefix in _BUILTIN_PROVIDERS


def _other_provider(
    provider: str, name: str, settings: Settings, environment: Environment
) -> Model:
    from langchain.chat_models import init_chat_model

    variable = f"{provider.partition('_')[0].upper()}_API_KEY"
    key = _key(settings, environment, variable)
    options: dict[str, Any] = _sampling(settings) | ({"api_key": key} if key else {})
    try:
        chat = init_chat_model(name, model_provider=provider, **options)
    except Exception as error:
        cause = str(error).replace(key, "***") if key else str(error)
        raise SettingsError(f"`{provider}:{name}` could not be set up: {cause}") from None
    return replace(_given(chat), name=f"{provider}:{name}", key_variable=variable)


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


def _given(chat: Any) -> Model:
    name = name_of(chat)
    secrets = [value for value in vars(chat).values() if hasattr(value, "get_secret_value")]
    # Importing langchain-openai takes a second, which a model of another make need not wait.
    speaks_openai = hasattr(chat, "root_client")
    if speaks_openai:
        from research_assistant.models.chat import tolerant

        chat = tolerant(chat)
    return Model(
        chat=chat,
        name=name,
        speaks_openai=speaks_openai,
        secrets=tuple(secret.get_secret_value() for secret in secrets),
        context_tokens=_context(chat),
    )
