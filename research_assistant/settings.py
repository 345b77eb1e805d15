"""The assistant's arguments: given directly, or taken from the environment or `.env`."""

import difflib
import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from dotenv import dotenv_values
from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from research_assistant.errors import SettingsError

PREFIX = "RESEARCH_ASSISTANT_"
Verify = Literal["flag", "repair", "off"]


class Settings(BaseSettings):
    """Every argument of `ResearchAssistant`, checked. docs/settings.md gives their meanings."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        hide_input_in_errors=True,
    )

    model: Annotated[Any, NoDecode] = Field(None, repr=False)
    base_url: str | None = Field(None, repr=False)
    api_key: SecretStr | None = None
    temperature: float = Field(0, ge=0, le=2)
    max_tokens: int | None = Field(None, gt=0)
    context_tokens: int | None = Field(None, ge=512)
    model_options: Annotated[dict[str, Any], NoDecode] = Field({}, repr=False)
    guidance: Literal["auto", "on", "off"] = "auto"
    style: str = "auto"
    workspace: Path | None = None
    database: str | None = Field(None, repr=False)
    search: Annotated[tuple[Any, ...] | None, NoDecode] = None
    embeddings: Annotated[Any, NoDecode] = Field(None, repr=False)
    offline: bool = False
    allow_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    tools: Annotated[tuple[Any, ...], NoDecode] = ()
    instructions: str = ""
    prompt: Annotated[Any, NoDecode] = None
    thread: str | None = Field(None, min_length=1, max_length=200)
    home: Path = Field(Path("research_runs"), validate_default=True)
    max_steps: int = Field(10, gt=0)
    timeout: float = Field(600, gt=0, allow_inf_nan=False)
    max_cost: float | None = Field(None, gt=0)
    on_limit: Literal["generate", "force"] = "generate"
    tool_timeout: float = Field(60, gt=0, allow_inf_nan=False)
    max_observation_chars: int | None = Field(None, ge=100)
    sandbox: str = "auto"
    python: str | None = None
    verify: Verify = "flag"
    judge: Annotated[Any, NoDecode] = Field(None, repr=False)
    mcp: Annotated[Any, NoDecode] = Field(None, repr=False)
    record: Path | None = None
    replay: Path | None = None

    @classmethod
    def load(cls, **arguments: Any) -> Self:
        """Check the arguments, and fill in those that are None from the environment."""
        for name in arguments.keys() - cls.model_fields.keys():
            nearest = difflib.get_close_matches(name, cls.model_fields, n=1, cutoff=0)[0]
            raise SettingsError(f"There is no setting `{name}`. Did you mean `{nearest}`?")
        try:
            return cls(**{name: value for name, value in arguments.items() if value is not None})
        except ValidationError as error:
            raise SettingsError(" ".join(map(_explain, error.errors()))) from None
        except UnicodeDecodeError:
            raise SettingsError("`.env` is not UTF-8 text. Save it again as UTF-8.") from None

    @field_validator("search", "allow_hosts", "tools", mode="before")
    @classmethod
    def _as_tuple(cls, value: Any) -> Any:
        if isinstance(value, str):
            return tuple(
                filter(None, (part.strip(" '\"") for part in value.strip("[]").split(",")))
            )
        return value if value is None or isinstance(value, list | tuple | set) else (value,)

    @field_validator("model_options", mode="before")
    @classmethod
    def _as_options(cls, value: Any) -> Any:
        try:
            return json.loads(value) if isinstance(value, str) else value
        except ValueError:
            raise ValueError('it should be a JSON object, such as {"top_p": 0.9}') from None

    @field_validator("database", mode="before")
    @classmethod
    def _as_location(cls, value: Any) -> Any:
        if hasattr(value, "render_as_string"):
            return value.render_as_string(hide_password=False)
        if isinstance(value, str | Path) and "://" not in str(value):
            return str(Path(value).expanduser().absolute())
        return value

    @field_validator("python", mode="before")
    @classmethod
    def _as_program(cls, value: Any) -> Any:
        """Links are not resolved: a virtual environment's Python is one."""
        is_path = isinstance(value, Path) or (isinstance(value, str) and Path(value).exists())
        return str(Path(value).expanduser().absolute()) if is_path else value

    @field_validator("workspace", "home", "record", "replay")
    @classmethod
    def _as_absolute(cls, value: Path | None) -> Path | None:
        return value and value.expanduser().resolve()

    @field_validator("judge")
    @classmethod
    def _as_judge(cls, value: Any) -> Any:
        if not (value is None or (isinstance(value, str) and value) or hasattr(value, "invoke")):
            raise ValueError('it should be "self", a model\'s name or a LangChain chat model')
        return value

    @field_validator("mcp")
    @classmethod
    def _as_servers(cls, value: Any) -> Any:
        """A file is read here, so that a cluster's workers need not have it."""
        try:
            if isinstance(value, str) and value.lstrip().startswith("{"):
                value = json.loads(value)
            elif isinstance(value, str | os.PathLike):
                value = json.loads(Path(value).expanduser().read_bytes())
        except OSError as error:
            raise ValueError(f"the file `{value}` cannot be read ({error.strerror})") from None
        except ValueError as error:
            raise ValueError(f"it is not valid JSON ({error})") from None
        servers = value.get("mcpServers", value.get("servers")) if isinstance(value, dict) else None
        if isinstance(servers, dict) and all(isinstance(each, dict) for each in servers.values()):
            return {"mcpServers": servers}
        if value is not None:
            raise ValueError('it should be {"mcpServers": {name: {…}}}, as a dict or a file')
        return None

    @field_validator("base_url")
    @classmethod
    def _as_url(cls, value: str | None) -> str | None:
        if value and not value.startswith(("http://", "https://")):
            raise ValueError("it should start with http:// or https://")
        return value

    @field_validator("sandbox")
    @classmethod
    def _as_sandbox(cls, value: str) -> str:
        if value not in ("auto", "none") and not value.startswith(("http://", "https://")):
            raise ValueError('it should be "auto", "none" or the URL of a PandoraBox server')
        return value

    @model_validator(mode="after")
    def _check_paths(self) -> Self:
        if self.workspace and not self.workspace.is_dir():
            raise SettingsError(
                f"The workspace `{self.workspace}` is not a folder. Pass the folder that holds "
                "your files as `workspace`."
            )
        if self.home == self.workspace or self.home.is_file():
            raise SettingsError(
                f"`home` ({self.home}) must be a folder of its own, not the workspace or a file. "
                "Try `research_runs`."
            )
        if self.record and self.replay:
            raise SettingsError("`record` and `replay` cannot be used together. Leave one out.")
        return self


def _explain(problem: Any) -> str:
    name = str(problem["loc"][0])
    cause = problem["msg"].removeprefix("Value error, ").replace("Input ", "it ", 1)
    return f"`{name}` (or {PREFIX}{name.upper()}) cannot be used: {cause}."


def read_environment() -> dict[str, str]:
    """The environment laid over `.env`, which is never copied into `os.environ`."""
    from_file = dotenv_values(".env", encoding="utf-8-sig") if Path(".env").is_file() else {}
    return {name: value for name, value in [*from_file.items(), *os.environ.items()] if value}
