"""The `mcp` setting: the servers that it names, and how each is reached."""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, Literal
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from research_assistant.errors import SettingsError
from research_assistant.redaction import find_secrets
from research_assistant.tools.base import describe_invalid

_PASSWORD = re.compile(r"://[^\s:/@]*:([^\s@]+)@")
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


class ServerConfig(BaseModel):
    """One entry of `mcpServers`: a command to start, or a URL."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    name: str
    command: str = ""
    args: tuple[str, ...] = Field((), repr=False)
    env: dict[str, str] = Field({}, repr=False)
    cwd: str | None = None
    url: str = Field("", repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    type: Literal["stdio", "http", "streamable-http", "streamable_http", "sse"] | None = None

    @property
    def secrets(self) -> list[str]:
        """The keys in its variables, headers, flags and URLs."""
        words = [part for arg in self.args for part in arg.split("=", 1)]
        pairs = [*self.headers.items(), *pairwise(words), *parse_qsl(self.url.partition("?")[2])]
        named = {name.upper().replace("-", "_"): value for name, value in pairs}
        passwords = _PASSWORD.findall(" ".join([self.url, *self.args, *self.env.values()]))
        bearer = named.get("AUTHORIZATION", "").split()[-1:]
        return [*find_secrets(self.env | named), *bearer, *passwords]


def read_servers(
    setting: Mapping[str, Any] | None, variables: Mapping[str, str]
) -> list[ServerConfig]:
    """The servers that are not `disabled`, with each `${NAME}` filled in from `variables`."""
    servers = []
    for name, entry in (setting or {}).get("mcpServers", {}).items():
        try:
            if entry.get("disabled"):
                continue
            server = ServerConfig.model_validate(_interpolate({**entry, "name": name}, variables))
        except ValidationError as error:
            problem = describe_invalid(error)
        except KeyError as error:
            problem = f"it needs the variable {error}. Set it in the environment or `.env`"
        else:
            if bool(server.command) != server.url.startswith(("http://", "https://")):
                servers.append(server)
                continue
            problem = "it needs either a `command`, or a `url` that starts with http:// or https://"
        raise SettingsError(f"The MCP server `{name}` in `mcp` cannot be used: {problem}.")
    return servers


def _interpolate(value: Any, variables: Mapping[str, str]) -> Any:
    if isinstance(value, Mapping):
        return {key: _interpolate(item, variables) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_interpolate(item, variables) for item in value]
    if not isinstance(value, str):
        return value.__fspath__() if hasattr(value, "__fspath__") else value
    return _VARIABLE.sub(
        lambda m: variables[m[1]] if m[2] is None else variables.get(m[1], m[2]), value
    )
