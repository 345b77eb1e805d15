"""The steps from an empty file to today's store. A released step is never edited: add another."""

MIGRATIONS: list[tuple[str, ...]] = [
    (
        """CREATE TABLE threads (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            name TEXT NOT NULL UNIQUE,
            reset_after INTEGER NOT NULL
        )""",
        """CREATE TABLE turns (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            thread_id INTEGER NOT NULL REFERENCES threads (id),
            finished_at TEXT NOT NULL,
            answer TEXT NOT NULL
        )""",
        "CREATE INDEX ix_turns_thread_id ON turns (thread_id)",
        """CREATE TABLE studies (
            id INTEGER PRIMARY KEY,
            name TEXT NOT NULL UNIQUE,
            date TEXT NOT NULL,
            settings TEXT NOT NULL
        )""",
        """CREATE TABLE runs (
            study_id INTEGER NOT NULL REFERENCES studies (id),
            key TEXT NOT NULL,
            status TEXT NOT NULL,
            answer TEXT NOT NULL,
            PRIMARY KEY (study_id, key)
        )""",
        "CREATE TABLE saved_files (path TEXT NOT NULL PRIMARY KEY)",
    ),
    # From here on, an answer's JSON also has more fields.
    (
        """CREATE TABLE comparisons (
            study_id INTEGER NOT NULL PRIMARY KEY REFERENCES studies (id),
            layout TEXT NOT NULL
        )""",
    ),
    # An answer's JSON also says when it was made, and from which versions of its inputs.
    (
        """CREATE TABLE marks (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            study TEXT NOT NULL,
            item TEXT NOT NULL,
            value TEXT,
            judged TEXT NOT NULL,
            note TEXT NOT NULL,
            person TEXT NOT NULL,
            made_at TEXT NOT NULL
        )""",
        "CREATE INDEX ix_marks_study ON marks (study)",
        """CREATE TABLE records (
            study TEXT NOT NULL,
            place INTEGER NOT NULL,
            record TEXT NOT NULL,
            PRIMARY KEY (study, place)
        )""",
        "ALTER TABLE studies ADD COLUMN definition TEXT",
        "ALTER TABLE studies ADD COLUMN scores TEXT",
    ),
    (
        "ALTER TABLE threads ADD COLUMN title TEXT",
        "ALTER TABLE threads ADD COLUMN asked_at TEXT",
        "ALTER TABLE threads ADD COLUMN question TEXT",
        "ALTER TABLE threads ADD COLUMN parent_id INTEGER",
        "ALTER TABLE threads ADD COLUMN branch TEXT",
    ),
]
"""A store's version, kept in SQLite's `user_version`, is the number of steps that it has had."""
