"""The assistant's arguments: given directly, or taken from the environment or `.env`."""

import difflib
import inspect
import json
import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Concatenate, Literal, ParamSpec, Self, TypeVar

from dotenv import dotenv_values
from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from research_assistant.errors import SettingsError

PREFIX = "RESEARCH_ASSISTANT_"
OWN_TOOLS = (
    *("search_academic", "query_sqlite", "manage_files"),
    *("fetch_web_page", "execute_python_code"),
)
Verify = Literal["flag", "repair", "off"]
T = TypeVar("T")
P = ParamSpec("P")

if TYPE_CHECKING:  # Each takes a text or an object, and is converted to the type below.
    Location = Any
    Key = Any
    Text = Any
else:
    Location, Key, Text = Path, SecretStr, str
Secret = Annotated[T, Field(repr=False)]
Object = Annotated[Any, NoDecode, Field(repr=False)]
Items = Annotated[Sequence[T], NoDecode]
Positive = Annotated[T, Field(gt=0)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Settings(BaseSettings):
    """The arguments of `ResearchAssistant`.

    Its signature and docstring, the command's flags and the reference are all made from these.
    """

    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )

    model: Object = None
    """A model's name, "provider:name", "local", "local:<repo or .gguf>" or a LangChain chat model.
    By default, MODEL_NAME, or else the embedded model."""
    base_url: Secret[str | None] = None
    """The address of an OpenAI-compatible server. By default, OPENAI_BASE_URL."""
    api_key: Key | None = None
    """The server's key. By default, OPENAI_API_KEY, which keeps it out of your shell's history."""
    temperature: Annotated[float, Field(ge=0, le=2)] = 0
    """The sampling temperature, where the model takes one."""
    max_tokens: Positive[int | None] = None
    """The most tokens in one reply. By default, the server's limit; 512 on the embedded model."""
    context_tokens: Annotated[int | None, Field(ge=512)] = None
    """The model's context, in tokens. By default, what its profile or its server says."""
    model_options: Secret[Annotated[dict[str, Any], NoDecode]] = {}
    """Options to pass on to the model, such as {"reasoning_effort": "low"}."""
    guidance: Literal["auto", "on", "off"] = "auto"
    """Whether a guide leads the model: "on", "off", or "auto" for an embedded model of up to 10
    billion parameters."""
    style: str = "auto"
    """How the model asks for tools: auto, tools, functions, react, json, code, plan or direct."""
    workspace: Location | None = None
    """The folder that the tools may read."""
    database: Secret[Text | None] = None
    """A SQLite or DuckDB path, or a SQLAlchemy URL. By default, all the workspace's SQLite
    and DuckDB files."""
    search: Annotated[Sequence[Any] | None, NoDecode] = None
    """Where to search. By default, "library" with a workspace, or else "arxiv" and "wikipedia"."""
    embeddings: Object = None
    """To search by meaning too: "local", "provider:name" or a LangChain `Embeddings`."""
    retractions: Location | None = None
    """A Retraction Watch CSV file, by which retracted papers are flagged."""
    offline: bool = False
    """Lets nothing leave this machine but the requests to the chat model and the judge."""
    allow_hosts: Items[str] = ()
    """Each `host` or `host:port` that may be reached even when offline or private."""
    tools: Items[Any] = ()
    """More tools: LangChain tools, or functions with type hints and a docstring."""
    without: Items[str] = ()
    """Built-in tools to leave out, such as "query_sqlite"."""
    instructions: str = ""
    """Text to add to the system prompt."""
    prompt: Object = None
    """A whole prompt in place of ours: a template, its text, or "hub:owner/name"."""
    thread: Annotated[str | None, Field(min_length=1, max_length=200)] = None
    """A name under which the conversation is stored, and can be continued."""
    home: Annotated[Location, Field(validate_default=True)] = "research_runs"
    """The folder for the store, the index and the outputs. Only you can read them."""
    max_steps: Positive[int] = 10
    """The most replies with tool calls in one question."""
    timeout: Seconds = 600
    """The most seconds for one question."""
    max_cost: Positive[float | None] = None
    """The most US dollars for one question, or for one whole report."""
    prices: Annotated[dict[str, float] | None, NoDecode] = None
    """US dollars a million tokens for a model with no known price, as {"input": 1, "output": 4}."""
    on_limit: Literal["generate", "force"] = "generate"
    """At `max_steps`, "generate" asks the model for its best answer, and "force" just stops."""
    tool_timeout: Seconds = 60
    """The most seconds for one tool call."""
    max_observation_chars: Annotated[int | None, Field(ge=100)] = None
    """How much of one tool result the model sees. By default, 8,000 characters; 2,200 on the
    embedded model."""
    sandbox: str = "auto"
    """Where the model's Python runs: "auto" to confine it, "none" not to, or a PandoraBox URL."""
    python: Text | None = None
    """The Python program, or its environment, that runs the model's code. By default, this one."""
    verify: Verify = "flag"
    """What to do about claims that are in no source: "flag" them, have the model "repair" them, or
    check nothing with "off"."""
    judge: Object = None
    """What checks each sentence's meaning: a model, "self", "entailment" or "off". By default,
    "entailment" with the embedded model, and otherwise "off"."""
    mcp: Object = None
    """MCP servers whose tools join the five, as a dict or a JSON file."""
    record: Location | None = None
    """A file to add the model's replies and the tools' results to."""
    replay: Location | None = None
    """A file that `record` wrote, to answer from with no model and no network."""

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

    @field_validator("search", "allow_hosts", "tools", "without", mode="before")
    @classmethod
    def _as_tuple(cls, value: Any) -> Any:
        if isinstance(value, str):
            return tuple(
                filter(None, (part.strip(" '\"") for part in value.strip("[]").split(",")))
            )
        if isinstance(value, list | tuple | set):
            return tuple(value)
        return None if value is None else (value,)

    @field_validator("model_options", mode="before")
    @classmethod
    def _as_options(cls, value: Any) -> Any:
        try:
            return json.loads(value) if isinstance(value, str) else value
        except ValueError:
            raise ValueError('it should be a JSON object, such as {"top_p": 0.9}') from None

    @field_validator("without")
    @classmethod
    def _as_tool_names(cls, value: Sequence[str]) -> Sequence[str]:
        for name in set(value) - set(OWN_TOOLS):
            raise ValueError(f"there is no built-in tool `{name}`. They are {', '.join(OWN_TOOLS)}")
        return tuple(sorted(set(value)))

    @field_validator("prices", mode="before")
    @classmethod
    def _as_prices(cls, value: Any) -> Any:
        with suppress(ValueError, TypeError, AttributeError):
            prices = json.loads(value) if isinstance(value, str) else value
            is_whole = prices.keys() == {"input", "output"}
            if is_whole and all(type(p) is not bool and 0 <= p < math.inf for p in prices.values()):
                return prices
        if value is not None:
            raise ValueError('it should be two prices of 0 or more, as {"input": 1, "output": 4}')
        return None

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

    @field_validator("workspace", "home", "record", "replay", "retractions")
    @classmethod
    def _as_absolute(cls, value: Path | None) -> Path | None:
        return value and value.expanduser().resolve()

    @property
    def has_judge_model(self) -> bool:
        """Whether `judge` is a chat model of its own, or the name of one."""
        return self.judge not in (None, "self", "entailment", "off")

    @field_validator("judge")
    @classmethod
    def _as_judge(cls, value: Any) -> Any:
        if not (value is None or (isinstance(value, str) and value) or hasattr(value, "invoke")):
            raise ValueError(
                'it should be "self", "entailment", "off", a model\'s name or a chat model'
            )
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


def describe_setting(name: str) -> str:
    return " ".join(str(Settings.model_fields[name].description).split())


def takes_settings(
    arguments: Callable[P, Settings],
) -> Callable[[Any], Callable[Concatenate[Any, P], None]]:
    """Give an `__init__` that takes `**settings` their names, defaults and descriptions.

    Jupyter and `help` show what is set here. A type checker reads the same from `arguments`.
    """

    def decorate(init: Any) -> Any:
        self, listener, _ = inspect.signature(init).parameters.values()
        fields, keyword = Settings.model_fields, inspect.Parameter.KEYWORD_ONLY
        settings = [inspect.Parameter(n, keyword, default=f.default) for n, f in fields.items()]
        init.__signature__ = inspect.Signature([self, *settings, listener])
        described = "".join(f"\n    {name}: {describe_setting(name)}" for name in fields)
        init.__doc__ = inspect.cleandoc(init.__doc__ or "").replace("Args:", f"Args:{described}")
        return init

    return decorate


def _explain(problem: Any) -> str:
    name = str(problem["loc"][0])
    cause = problem["msg"].removeprefix("Value error, ").replace("Input ", "it ", 1)
    return f"`{name}` (or {PREFIX}{name.upper()}) cannot be used: {cause}."


def read_environment() -> dict[str, str]:
    """The environment laid over `.env`, which is never copied into `os.environ`."""
    from_file = dotenv_values(".env", encoding="utf-8-sig") if Path(".env").is_file() else {}
    return {name: value for name, value in [*from_file.items(), *os.environ.items()] if value}
