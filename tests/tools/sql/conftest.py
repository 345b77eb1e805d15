import sqlite3
from contextlib import closing

import pytest

SCRIPT = """
CREATE TABLE venues(id INTEGER PRIMARY KEY, name TEXT, country TEXT);
CREATE TABLE papers(id INTEGER PRIMARY KEY, title TEXT, venue INT REFERENCES venues(id),
                    "first seen" DATE, scan);
INSERT INTO venues VALUES (1, 'Apis', 'France'), (2, 'Vespa', 'Peru'), (3, 'Bombus', 'Peru');
INSERT INTO papers VALUES (1, 'Bees', 1, 'last spring', x'00ff'), (2, '蜜蜂', 2, NULL, NULL);
CREATE VIEW titles AS SELECT title FROM papers;
"""


@pytest.fixture
def path(folder):
    """A small database in the workspace, under a name that is awkward in a URI."""
    file = folder / "研究 #1 100%.db"
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(SCRIPT)
    return file


@pytest.fixture
def change(path):
    """Changes the database, as its owner might."""

    def run(script):
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(script)

    return run
