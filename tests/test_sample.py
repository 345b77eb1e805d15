import sqlite3
from contextlib import closing

import pytest

from research_assistant.errors import SettingsError
from research_assistant.sample import copy_sample


def test_the_database_is_built_from_the_script(folder):
    assert copy_sample(folder) == folder
    with closing(sqlite3.connect(folder / "research.db")) as database:
        rows = database.execute("SELECT title, citations FROM papers WHERE year >= 2022")
        assert dict(rows) == {"ReAct": 5300, "Toolformer": 3100, "Chain-of-Thought Prompting": 8900}
    assert {p.name for p in folder.iterdir()} == {"latency.csv", "notes", "pages", "research.db"}


def test_copying_again_restores_missing_files_and_keeps_changed_ones(folder):
    copy_sample(folder)
    (folder / "latency.csv").write_text("mine")
    (folder / "research.db").unlink()
    copy_sample(folder)
    assert (folder / "latency.csv").read_text() == "mine"
    assert (folder / "research.db").exists()


def test_a_destination_that_is_a_file_is_explained(folder):
    (folder / "taken").touch()
    with pytest.raises(SettingsError, match="Choose a folder"):
        copy_sample(folder / "taken")
