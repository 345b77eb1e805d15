"""Writes the reference pages that are made from the code: `make docs`."""

import ast
import inspect
import textwrap
import typing
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import typer.main

import research_assistant
from research_assistant import documents, errors, rerun, review, sample, testing
from research_assistant.agents.agent import ResearchAgent
from research_assistant.agents.briefing import Briefing
from research_assistant.agents.executor import ResearchExecutor
from research_assistant.cli.main import app
from research_assistant.review.pooling.pooled import Pooled
from research_assistant.review.screening.prisma import Prisma
from research_assistant.review.screening.stopping import StopTest
from research_assistant.settings import Settings, describe_setting
from research_assistant.studies.comparison.comparison import SideBySide
from research_assistant.studies.runs import Question, Run
from research_assistant.studies.scoring.scorers import Score

FOLDER = Path(__file__).parent / "reference"
NOTE = "<!-- Made from the code by docs/generate.py. Change the code, and run `make docs`. -->"

PARTLY_PUBLIC = {
    research_assistant.Model: ("chat", "name", "speaks_openai", "embedded"),
    ResearchExecutor: ("brief",),
    ResearchAgent: ("with_tools",),
    Briefing: ("text", "schema"),
}
RETURNED = (
    Question,
    Run,
    Score,
    SideBySide,
    Pooled,
    Prisma,
    StopTest,
    ResearchExecutor,
    ResearchAgent,
    Briefing,
)
"""Classes whose objects a user is given, but does not import."""

API = """This is all that your code may rely on, with the interfaces of the LangChain classes
that ours extend. **Everything else is private**, and so is the wording of prompts and messages."""
SETTINGS = """Each is a keyword argument of `ResearchAssistant`. All but `tools` are also flags of
[the command](command.md), such as `--max-steps`, and variables, such as
`RESEARCH_ASSISTANT_MAX_STEPS`. An argument or flag comes first, then the environment, then
`./.env`. In a flag or variable, a list has commas between its items, and a dict is JSON.

One more argument exists only in Python: `listener`, a function that gets steps, progress and
notices in place of the progress bars."""
COMMAND = """`research-assistant COMMAND --help` describes each flag. "Settings" means every
[setting](settings.md), as a flag.

Steps go to standard error as they happen, and the answer to standard output. The exit status is 0
when answered, 1 when not, and 2 for a mistake in the settings. The flags, the statuses and the
output of `--json` are public; the layout of other output is not."""


def write_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("|" + "|".join(c.replace("|", r"\|") for c in line) + "|" for line in lines)


def describe(thing: Any) -> str:
    return " ".join((thing.__doc__ or "").split())


def write_signature(name: str, value: Any) -> str:
    """A name, and if it is a function's, its arguments with their defaults."""
    if not (inspect.isfunction(value) or inspect.ismethod(value)):
        return f"`{name}`"
    parameters = inspect.signature(value).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"`{name}{inspect.Signature(bare)}`"


def get_hint(cls: type, name: str) -> Any:
    with suppress(NameError):  # It uses a name that is imported only for type checking.
        return typing.get_type_hints(cls)[name]


def list_choices(annotation: Any) -> list[str]:
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    return [choice for part in typing.get_args(annotation) for choice in list_choices(part)]


def list_members(cls: type) -> Iterator[tuple[str, str, str]]:
    """The name, signature and description of each member that the class itself defines."""
    body = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0].body
    for node, after in pairwise([*body, None]):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            value = getattr(cls, node.name)
            yield node.name, write_signature(node.name, value), describe(value)
        elif isinstance(node, ast.AnnAssign):
            name, text = node.target.id, after.value.value if isinstance(after, ast.Expr) else ""
            choices = ", ".join(
                f"`{each}`" for each in list_choices(get_hint(cls, name)) if f"`{each}`" not in text
            )
            yield (
                name,
                f"`{name}`",
                " ".join([*text.split(), *([f"One of {choices}."] if choices else [])]),
            )


def write_class(cls: type) -> str:
    """Members with no description, whose names say all, share a line."""
    members = [
        (signature, text)
        for name, signature, text in list_members(cls)
        if not (name.startswith("_") or text.startswith("Private"))
        and name in PARTLY_PUBLIC.get(cls, [name])
    ]
    plain = ", ".join(signature for signature, text in members if not text)
    lines = [f"- {plain}"] if plain else []
    lines += [f"- {signature}: {text}" for signature, text in members if text]
    return "\n".join([f"### {cls.__name__}\n\n{describe(cls)}\n", *lines]).rstrip()


def write_module(name: str, members: dict[str, Any]) -> str:
    classes = [c for c in members.values() if inspect.isclass(c) and not issubclass(c, Exception)]
    others = [
        f"- {write_signature(each, value)}: "
        + (describe(value) if inspect.isroutine(value) else f"{value:,}")
        for each, value in members.items()
        if not inspect.isclass(value)
    ]
    return "\n\n".join(filter(None, [f"## {name}", "\n".join(others), *map(write_class, classes)]))


def list_names(module: Any) -> list[str]:
    return ["copy_sample"] if module is sample else module.__all__


def write_api() -> str:
    modules = (research_assistant, review, testing, sample, rerun, documents)
    raised = [each for each in vars(errors).values() if inspect.isclass(each)]
    rows = (
        (f"`{each.__name__}`", f"`{each.__base__.__name__}`", describe(each))
        for each in raised
        if issubclass(each, Exception)
    )
    first, *others = (
        write_module(module.__name__, {name: getattr(module, name) for name in list_names(module)})
        for module in modules
    )
    returned = write_module("Objects that you are given", {c.__name__: c for c in RETURNED})
    table = write_table(("Class", "Subclass of", "Meaning"), rows)
    base = "`ResearchAssistantError` can also be imported from `research_assistant`."
    return "\n\n".join([API, first, returned, *others, f"## {errors.__name__}", base, table])


def write_settings() -> str:
    rows = (
        (
            f"`{n}`",
            "" if f.default in (None, "", (), {}) else f"`{f.default!r}`",
            describe_setting(n),
        )
        for n, f in Settings.model_fields.items()
    )
    return f"{SETTINGS}\n\n{write_table(('Setting', 'Default', 'Meaning'), rows)}"


def write_command() -> str:
    rows = []
    for name, command in typer.main.get_command(app).commands.items():
        if command.hidden:
            continue
        takes_all = {each.name for each in command.params} >= set(Settings.model_fields) - {"tools"}
        own = [p for p in command.params if not (takes_all and p.name in Settings.model_fields)]
        arguments = [p.name.upper() for p in own if not p.opts[0].startswith("-")]
        flags = [f"`{flag}`" for p in own for flag in p.opts if flag.startswith("-")]
        usage, meaning = f"`{' '.join([name, *arguments])}`", " ".join(command.help.split())
        rows.append((usage, meaning, ", ".join([*flags, "settings"] if takes_all else flags)))
    return f"{COMMAND}\n\n{write_table(('Command', 'Does', 'Flags'), rows)}"


def write_pages() -> dict[Path, str]:
    pages = {
        "api": ("The public API", write_api()),
        "settings": ("Settings", write_settings()),
        "command": ("The command", write_command()),
    }
    return {FOLDER / f"{n}.md": f"# {title}\n\n{NOTE}\n\n{t}\n" for n, (title, t) in pages.items()}


if __name__ == "__main__":
    for path, text in write_pages().items():
        path.write_text(text, encoding="utf-8")
