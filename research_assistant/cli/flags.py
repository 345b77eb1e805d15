"""The assistant's settings as flags, the same on every command."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any, get_args

import typer

from research_assistant.cli.types import TYPE_HELP
from research_assistant.evidence.doubts import explain_doubt
from research_assistant.settings import Settings, describe_setting

Options = dict[str, Any]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Type = Annotated[
    str | None,
    typer.Option("--type", help=f"The answer's type: {TYPE_HELP}, or a JSON Schema file."),
]

_LISTS = ("search", "allow_hosts", "without")
_FLAGS = [name for name in Settings.model_fields if name != "tools"]


def answer_fields(answer: Any) -> dict[str, Any]:
    """An answer as `--json` prints it."""
    fields = {name: value for name, value in asdict(answer).items() if name != "origin"}
    for check, own in zip(answer.checks, fields["checks"], strict=True):
        own |= {"state": check.state, "reason": "" if check.supported else explain_doubt(check)}
    return fields


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's `options` parameter into one flag for each setting."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    flags = list(map(_make_flag, _FLAGS))

    @functools.wraps(command)
    def run(**values: Any) -> None:
        given = {name: value for name in _FLAGS if (value := values.pop(name)) not in (None, [])}
        options = {k: ",".join(v) if isinstance(v, list) else v for k, v in given.items()}
        command(options=options, **values)

    run.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in [*own, *flags]}
    return run


@functools.cache
def _make_flag(name: str) -> inspect.Parameter:
    """Its value is None unless it is given, so that the environment comes before the default."""
    field = Settings.model_fields[name]
    types = get_args(field.annotation) or (field.annotation,)
    kind: Any = next((each for each in (bool, int, float) if each in types), str)
    meaning = describe_setting(name)
    if name in _LISTS:
        kind, meaning = list[str], f"{meaning} Repeat it, or separate with commas."
    if field.default not in (None, "", (), {}):
        meaning += f"  [default: {field.default}]"
    option = typer.Option(help=meaning, show_default=False)
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, keyword, default=None, annotation=Annotated[kind | None, option])
