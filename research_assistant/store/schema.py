"""The store's tables, as this release has them."""

import sqlalchemy as sa

metadata = sa.MetaData()

threads = sa.Table(
    "threads",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("reset_after", sa.Integer, nullable=False, doc="The last turn before a reset, or 0."),
    sa.Column("title", sa.Text, doc="What the page calls it."),
    sa.Column("asked_at", sa.Text, doc="When the page last put a question to it."),
    sa.Column("question", sa.Text, doc="JSON: that question, which may have no answer yet."),
    sa.Column("parent_id", sa.Integer, doc="The thread that it is a branch of."),
    sa.Column("branch", sa.Text, doc="JSON: where it left its parent, and for which styles."),
    # Ids are never reused, so another process can tell a new thread from a deleted one.
    sqlite_autoincrement=True,
)

turns = sa.Table(
    "turns",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("thread_id", sa.ForeignKey("threads.id"), nullable=False, index=True),
    sa.Column("finished_at", sa.Text, nullable=False),
    sa.Column("answer", sa.Text, nullable=False, doc="JSON, as `codec` writes it."),
    sqlite_autoincrement=True,
)

studies = sa.Table(
    "studies",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("date", sa.Text, nullable=False, doc="The day that its questions are told it is."),
    sa.Column("settings", sa.Text, nullable=False, doc="JSON: what must not change, and no key."),
    sa.Column(
        "definition", sa.Text, doc="JSON: all that opening or resuming it needs, and no key."
    ),
    sa.Column("scores", sa.Text, doc="JSON: what a comparison's scorer last said of each run."),
)

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("study_id", sa.ForeignKey("studies.id"), primary_key=True),
    sa.Column("key", sa.Text, primary_key=True, doc="A digest of arm, repeat and question."),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("answer", sa.Text, nullable=False, doc="JSON, as `codec` writes it."),
)

comparisons = sa.Table(
    "comparisons",
    metadata,
    sa.Column("study_id", sa.ForeignKey("studies.id"), primary_key=True),
    sa.Column("layout", sa.Text, nullable=False, doc="JSON, which only store 2 wrote."),
)

marks = sa.Table(
    "marks",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("study", sa.Text, nullable=False, index=True, doc="The study's name."),
    sa.Column("item", sa.Text, nullable=False, doc="JSON: which run, cell or record."),
    sa.Column("value", sa.Text, doc="JSON, or NULL where the item's mark is taken back."),
    sa.Column("judged", sa.Text, nullable=False),
    sa.Column("note", sa.Text, nullable=False),
    sa.Column("person", sa.Text, nullable=False),
    sa.Column("made_at", sa.Text, nullable=False),
    sqlite_autoincrement=True,
)

records = sa.Table(
    "records",
    metadata,
    sa.Column("study", sa.Text, primary_key=True, doc="The screening's name."),
    sa.Column("place", sa.Integer, primary_key=True, doc="From 0, in the order of arrival."),
    sa.Column("record", sa.Text, nullable=False, doc="JSON: its id, its file and its fields."),
)

saved_files = sa.Table("saved_files", metadata, sa.Column("path", sa.Text, primary_key=True))
