"""Prompts from the LangChain Hub, read as data: no class that a manifest names is built."""

import importlib.util
import json
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx
from langchain_core.messages import convert_to_messages
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder

from research_assistant import waiting
from research_assistant.deadline import Deadline
from research_assistant.errors import SettingsError
from research_assistant.network import explain_failure, find_proxy, open_transport
from research_assistant.workspace import make_private_folder

_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]+)?", re.ASCII)
_HUB_URL = "https://api.hub.langchain.com"
_SECONDS = 30.0
_ROLES = {"System": "system", "Human": "human", "AI": "ai"}


def pull_prompt(name: str, home: Path, environment: Mapping[str, str]) -> ChatPromptTemplate:
    """The prompt `owner/name`, from the cache under `home` once it has been fetched."""
    if not _NAME.fullmatch(name):
        raise SettingsError(f'`hub:{name}` is not a prompt\'s name. Write "hub:owner/name".')
    cached = _get_cache_path(name, home)
    is_cached = cached.is_file()
    manifest = cached.read_text(encoding="utf-8") if is_cached else _fetch(name, environment)
    try:
        prompt = _build(json.loads(manifest))
    except (ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        fix = f"Delete `{cached}`" if is_cached else "Choose another, or pass its text as `prompt`"
        raise SettingsError(
            f"`hub:{name}` is not a plain prompt template: {error}. {fix}."
        ) from None
    if not is_cached:
        make_private_folder(cached.parent)
        draft = cached.with_suffix(f".{id(prompt)}.part")
        draft.write_text(manifest, encoding="utf-8")
        draft.replace(cached)
    return prompt


def must_fetch(prompt: object, home: Path) -> bool:
    """Whether this `prompt` setting would need the network."""
    if not (isinstance(prompt, str) and prompt.startswith("hub:")):
        return False
    name = prompt.removeprefix("hub:")
    return bool(_NAME.fullmatch(name)) and not _get_cache_path(name, home).is_file()


def find_hub_url(environment: Mapping[str, str]) -> str:
    return environment.get("LANGCHAIN_HUB_API_URL") or _HUB_URL


def _get_cache_path(name: str, home: Path) -> Path:
    return home / "prompts" / "v1" / f"{quote(name, safe='')}.json"


def _fetch(name: str, environment: Mapping[str, str]) -> str:
    key = environment.get("LANGCHAIN_HUB_API_KEY") or environment.get("LANGSMITH_API_KEY")
    deadline = Deadline(_SECONDS)
    # langchainhub warns that it is retired, and on import turns every DeprecationWarning on.
    with warnings.catch_warnings(record=True):
        module = _copy_client_module()
        warnings.simplefilter("ignore")
        client = module.Client(find_hub_url(environment), api_key=key)
        proxy = find_proxy(client.api_url)
        try:
            transport = open_transport(proxy)
            with httpx.Client(transport=transport, timeout=_SECONDS, follow_redirects=True) as http:
                module.requests = http
                pulling = waiting.start(lambda: client.pull(name), deadline)
                return str(waiting.finish(pulling, deadline))
        except Exception as error:
            cause = explain_failure(error, proxy) or str(error).partition("\n")[0] or "no reply"
            raise SettingsError(
                f"`hub:{name}` could not be fetched: {cause}. Check the name "
                "and LANGCHAIN_HUB_API_URL, or pass the prompt's text as `prompt`."
            ) from None


def _copy_client_module() -> Any:
    """A copy of langchainhub's client module, in which `requests` can be replaced.

    The client calls `requests.get`, and takes no session, proxy or certificates.
    """
    spec: Any = importlib.util.find_spec("langchainhub.client")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _build(node: Any) -> ChatPromptTemplate:
    fields = node["kwargs"]
    if _get_kind(node) == "ChatPromptTemplate":
        messages = [_build_message(message) for message in fields["messages"]]
    else:
        messages = [_build_template("human", node)]
    fixed = {k: v for k, v in (fields.get("partial_variables") or {}).items() if isinstance(v, str)}
    return ChatPromptTemplate(messages).partial(**fixed)


def _get_kind(node: Any) -> str:
    return str(node["id"][-1])


def _build_message(node: Any) -> Any:
    kind, fields = _get_kind(node), node["kwargs"]
    if kind == "MessagesPlaceholder":
        return MessagesPlaceholder(fields["variable_name"], optional=bool(fields.get("optional")))
    if role := _ROLES.get(kind.removesuffix("MessagePromptTemplate")):
        return _build_template(role, fields["prompt"])
    if (role := _ROLES.get(kind.removesuffix("Message"))) and isinstance(fields["content"], str):
        return convert_to_messages([(role, fields["content"])])[0]
    raise ValueError(f"it holds a {kind}")


def _build_template(role: str, node: Any) -> Any:
    if _get_kind(node) != "PromptTemplate":
        raise ValueError(f"it holds a {_get_kind(node)}")
    text, notation = node["kwargs"]["template"], node["kwargs"].get("template_format", "f-string")
    if notation not in ("f-string", "mustache") or not isinstance(text, str):
        raise ValueError(f"its {notation} template could run code")
    built = ChatPromptTemplate([(role, text)], template_format=notation)
    if notation == "f-string" and not all(map(str.isidentifier, built.input_variables)):
        raise ValueError("a variable in it reaches into an object")
    return built.messages[0]
