"""The reference, the editor and `--help` all show what the code has."""

import inspect
import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from docs.generate import write_pages
from research_assistant import ResearchAssistant, ResearchAssistantError
from research_assistant.agents.recording.file import Recorder
from research_assistant.cli.main import app
from research_assistant.settings import Settings, describe_setting
from research_assistant.store.migrations import MIGRATIONS
from research_assistant.store.schema import metadata

FORMATS = (Path(__file__).parent.parent / "docs/reference/formats.md").read_text(encoding="utf-8")


def test_the_generated_pages_are_up_to_date():
    for path, text in write_pages().items():
        assert path.read_text(encoding="utf-8") == text, "Run `make docs`."


def test_an_editor_and_the_command_show_each_settings_meaning_and_default():
    parameters = inspect.signature(ResearchAssistant).parameters
    shown = "".join(CliRunner().invoke(app, ["ask", "--help"]).output.split())

    assert list(parameters) == [*Settings.model_fields, "listener"]
    assert parameters["max_steps"].default == 10 and "question.[default:10]" in shown
    for name, field in Settings.model_fields.items():
        assert field.description and parameters[name].default == field.default
        assert f"{name}: {describe_setting(name)}" in ResearchAssistant.__init__.__doc__
        assert name == "tools" or "".join(field.description.split()) in shown


def test_an_argument_that_equals_its_default_still_outranks_the_environment(make, monkeypatch):
    monkeypatch.setenv("RESEARCH_ASSISTANT_MAX_STEPS", "3")
    steps = [make(**given).executor.max_iterations for given in ({}, {"max_steps": 10})]
    assert steps == [3, 10]


def test_a_misspelt_setting_is_refused_with_the_nearest_name():
    with pytest.raises(ResearchAssistantError, match="Did you mean `max_steps`"):
        ResearchAssistant(max_step=3)


def test_the_tools_and_their_arguments(make):
    for name, tool in make().tools.items():
        assert f"`{name}({', '.join(tool.args)})`" in FORMATS


def test_the_stores_version_tables_and_columns():
    for name, table in metadata.tables.items():
        columns = ", ".join(f"`{column.name}`" for column in table.columns)
        assert f"| `{name}` | {columns} |" in FORMATS
    assert f"at version {len(MIGRATIONS)}," in FORMATS


def test_a_recordings_first_line(tmp_path):
    header = Recorder(tmp_path / "run.jsonl").path.read_text(encoding="utf-8")
    assert json.loads(re.search(r'`(\{"format".*?\})`', FORMATS)[1]) == json.loads(header)
