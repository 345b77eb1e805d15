"""The assistant's settings as flags, the same on every command."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

import typer

from research_assistant.cli.types import TYPE_HELP

Options = dict[str, Any]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Type = Annotated[
    str | None,
    typer.Option("--type", help=f"The answer's type: {TYPE_HELP}, or a JSON Schema file."),
]

_FLAGS: dict[str, tuple[Any, str]] = {
    "workspace": (str, "The folder that the tools may read."),
    "database": (str, "A SQLite or DuckDB path, or a SQLAlchemy URL."),
    "model": (str, 'A model\'s name, "provider:name", "local" or "local:<repo or .gguf>".'),
    "base_url": (str, "The address of an OpenAI-compatible server."),
    "api_key": (str, "Its key. OPENAI_API_KEY keeps it out of your shell's history."),
    "temperature": (float, "For each reply."),
    "max_tokens": (int, "For each reply."),
    "context_tokens": (int, "The model's context, where its profile or server gives it wrongly."),
    "model_options": (str, "A JSON object of options to pass on to the model."),
    "guidance": (str, "Help for a small model: auto, on or off."),
    "style": (str, "auto, tools, functions, react, json, code, plan or direct."),
    "search": (list[str], "A search back end; repeat it, or separate with commas."),
    "embeddings": (str, 'Search by meaning too: "local" or "provider:name".'),
    "offline": (bool, "Keep every tool off the network."),
    "allow_hosts": (list[str], "A host that may be fetched though offline or private."),
    "instructions": (str, "Text added to the system prompt."),
    "prompt": (str, 'A whole prompt template, or "hub:owner/name".'),
    "thread": (str, "A name under which the conversation is stored and goes on."),
    "home": (str, "Where the store, the index and the outputs go."),
    "max_steps": (int, "For one question."),
    "timeout": (float, "Seconds for one question."),
    "max_cost": (float, "US dollars for one question."),
    "on_limit": (str, "At --max-steps: generate a best answer, or force a stop."),
    "tool_timeout": (float, "Seconds for one tool call."),
    "max_observation_chars": (int, "Characters of one tool result."),
    "sandbox": (str, "auto, none to run Python unconfined, or a PandoraBox URL."),
    "python": (str, "The Python program, or its environment, that runs the model's code."),
    "verify": (str, "flag unsupported claims, repair them with one more reply, or off."),
    "judge": (str, 'A model, or "self", that checks each cited sentence against its passages.'),
    "mcp": (str, "A JSON file of MCP servers whose tools join the five."),
    "record": (str, "A file to add the model's and the tools' traffic to."),
    "replay": (str, "Such a file, to answer from with no model and no network."),
}


def answer_fields(answer: Any) -> dict[str, Any]:
    """An answer as `--json` prints it."""
    return {name: value for name, value in asdict(answer).items() if name != "origin"}


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's `options` parameter into one flag for each setting."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    flags = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, typer.Option(help=meaning, show_default=False)],
        )
        for name, (kind, meaning) in _FLAGS.items()
    ]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        given = {name: value for name in _FLAGS if (value := values.pop(name)) not in (None, [])}
        options = {k: ",".join(v) if isinstance(v, list) else v for k, v in given.items()}
        command(options=options, **values)

    run.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in [*own, *flags]}
    return run
