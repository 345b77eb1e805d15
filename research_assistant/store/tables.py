"""The store's tables, as this release has them."""

import sqlalchemy as sa

metadata = sa.MetaData()

threads = sa.Table(
    "threads",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
    sa.Column("reset_after", sa.Integer, nullable=False, doc="The last turn before a reset, or 0."),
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
