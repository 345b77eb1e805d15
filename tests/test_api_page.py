"""docs/api.md and the code agree: whatever is added to or removed from either fails here."""

import dataclasses
import inspect
import json
import re
import typing
from pathlib import Path

import pytest
import typer.main
from langchain_core.language_models import BaseChatModel

import research_assistant
from research_assistant import ResearchAssistant, documents, errors, rerun, sample, testing
from research_assistant.agents.recording.file import Recorder
from research_assistant.cli.main import app
from research_assistant.settings import Settings
from research_assistant.store.migrations import MIGRATIONS
from research_assistant.store.schema import metadata
from research_assistant.studies.comparison.comparison import SideBySide
from research_assistant.studies.runs import Question, Run
from research_assistant.studies.scoring.scorers import Score

PAGE = (Path(__file__).parent.parent / "docs" / "api.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^#+ `([^`\n]+)`\n(.*?)(?=^#|\Z)", PAGE, re.M | re.S))

MODULES = {
    module.__name__: module for module in (research_assistant, documents, rerun, testing, sample)
}
EXPORTS = {
    name: {each: getattr(module, each) for each in getattr(module, "__all__", ["copy_sample"])}
    for name, module in MODULES.items()
}
CLASSES = {
    value.__name__: value
    for exports in (*EXPORTS.values(), dict(enumerate((Question, Run, Score, SideBySide))))
    for value in exports.values()
    if inspect.isclass(value) and not issubclass(value, Exception)
}
PARTLY_PUBLIC = {
    "Model": lambda assistant: assistant.executor.agent.model,
    "assistant.executor": lambda assistant: assistant.executor,
    "assistant.executor.agent": lambda assistant: assistant.executor.agent,
    "assistant.executor.brief()": lambda assistant: assistant.executor.brief(),
}
WHOLLY_PUBLIC = sorted(CLASSES.keys() - PARTLY_PUBLIC.keys())


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def rows(section):
    """The other cells of a section's table, by each name or signature in the first."""
    lines = re.findall(r"^\| (`.*) \|$", SECTIONS[section], re.M)
    cells = (line.split(" | ") for line in lines)
    return {entry: rest for first, *rest in cells for entry in quoted(first)}


def signature(function):
    """As the page writes it: with defaults, but with no `self` and no types."""
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


def entry(name, value):
    return name + signature(value) if inspect.isroutine(value) else name


def members(cls):
    """The public names that a class adds to those of its bases from other packages."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("research_assistant")]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    if issubclass(cls, BaseChatModel):
        names -= set(dir(BaseChatModel))
    if cls is research_assistant.Toolbox:
        names |= set(vars(cls([])))
    return {name for name in names if not name.startswith("_")}


def choices(annotation):
    """The texts that a `Literal` allows, also when it is optional."""
    if typing.get_origin(annotation) is typing.Literal:
        return set(typing.get_args(annotation))
    return {choice for part in typing.get_args(annotation) for choice in choices(part)}


def test_every_section_is_held_by_a_test_below():
    others = {"assistant.tools", errors.__name__, "research-assistant", "store.sqlite"}
    assert set(SECTIONS) == {*MODULES, *CLASSES, *PARTLY_PUBLIC, *others}


@pytest.mark.parametrize("module", MODULES)
def test_a_modules_names(module):
    assert set(rows(module)) == {entry(*pair) for pair in EXPORTS[module].items()}


@pytest.mark.parametrize("name", WHOLLY_PUBLIC)
def test_a_classes_members(name):
    cls = CLASSES[name]
    assert set(rows(name)) == {entry(each, getattr(cls, each, None)) for each in members(cls)}


def test_the_assistants_arguments_and_attributes(make):
    written = re.search(r"```text\n(.*?)```", SECTIONS["ResearchAssistant"], re.S)[1]
    assert " ".join(written.split()) == f"ResearchAssistant{signature(ResearchAssistant)}"
    assert [name for name in vars(make()) if not name.startswith("_")] == []


@pytest.mark.parametrize("name", ["Answer", "Step", "Source", "Check", "Event", "Style"])
def test_the_values_that_a_field_can_take(name):
    hints = typing.get_type_hints(CLASSES[name])
    allowed = {field: values for field, hint in hints.items() if (values := choices(hint))}
    listed = {field: set(quoted(rows(name)[field][0])) - {"None"} for field in allowed}
    assert allowed and listed == allowed


@pytest.mark.parametrize("name", ["Answer", "Step", "Source", "Check", "Usage"])
def test_answers_are_frozen_dataclasses(name):
    assert dataclasses.is_dataclass(CLASSES[name]) and CLASSES[name].__dataclass_params__.frozen


@pytest.mark.parametrize("section", PARTLY_PUBLIC)
def test_what_is_promised_of_a_partly_public_object_is_there(make, section):
    owner = PARTLY_PUBLIC[section](make())
    names = [each.partition("(")[0] for each in rows(section)]
    assert names and [entry(name, getattr(owner, name)) for name in names] == list(rows(section))


def test_the_tools_and_their_arguments(make):
    tools = {f"{name}({', '.join(tool.args)})" for name, tool in make().tools.items()}
    assert set(rows("assistant.tools")) == tools


def test_the_errors_and_their_bases():
    classes = dict(inspect.getmembers(errors, inspect.isclass))
    bases = {n: [c.__base__.__name__] for n, c in classes.items() if issubclass(c, Exception)}
    assert {name: quoted(row[0]) for name, row in rows(errors.__name__).items()} == bases


def test_the_commands_and_their_flags():
    plain = {f"--{name.replace('_', '-')}" for name in Settings.model_fields if name != "tools"}
    listed = {
        name: {*quoted(flags), *(plain if flags.endswith("settings") else ())}
        for name, (flags,) in rows("research-assistant").items()
    }
    assert listed == {
        name: {flag for each in command.params for flag in each.opts if flag.startswith("-")}
        for name, command in typer.main.get_command(app).commands.items()
    }


def test_the_stores_version_tables_and_columns():
    tables = {name: table.columns.keys() for name, table in metadata.tables.items()}
    assert {name: quoted(row[0]) for name, row in rows("store.sqlite").items()} == tables
    assert f"at version {len(MIGRATIONS)}," in SECTIONS["store.sqlite"]


def test_a_recordings_first_line(tmp_path):
    header = Recorder(tmp_path / "run.jsonl").path.read_text(encoding="utf-8")
    assert json.loads(re.search(r'`(\{"format".*)`', PAGE)[1]) == json.loads(header)
