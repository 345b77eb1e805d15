"""What the model is told about today, the database and the workspace."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import chain, islice
from pathlib import PurePosixPath

from research_assistant import waiting
from research_assistant.deadline import Deadline
from research_assistant.redaction import redact
from research_assistant.tools.base import ResearchTool
from research_assistant.tools.previews import find_named_tables, preview
from research_assistant.tools.python.frames import Frame
from research_assistant.tools.sql.database import Database, SchemaUnreadable
from research_assistant.tools.sql.tool import SqlTool
from research_assistant.tools.tables.files import SUFFIXES
from research_assistant.workspace import Workspace

_SCHEMA_CHARS = 6000
_NAMED_FILES = 25
_COUNTED_FILES = 300
_PREVIEWED = 3


@dataclass(frozen=True, kw_only=True)
class Briefing:
    """What the model is told before a question."""

    text: str = ""
    """All of it: the date, the files, the database's schema and the attached DataFrames."""
    schema: str = ""
    """The part of the text that describes the tables."""
    database: str = ""
    """Where those tables are."""
    variables: str = ""
    """The part that describes attached DataFrames."""
    hint: str = ""
    """What is put just before the question."""
    files: tuple[str, ...] = ()
    """The names of the workspace's first files."""
    problem: str = ""
    """Why the schema is missing, if it is."""

    @property
    def today(self) -> str:
        return self.text.partition("\n")[0]


def read_briefing(
    workspace: Workspace | None,
    database: Database | None,
    frames: Mapping[str, Frame],
    context_tokens: int,
    today: date | None,
    plain_schema: bool,
) -> Briefing:
    chars = min(_SCHEMA_CHARS, context_tokens // 3)
    try:
        schema, problem = database.describe(chars, plain_schema) if database else "", ""
    except SchemaUnreadable as error:
        schema, problem = error.schema, str(error)
    names = list(islice(workspace.files(), _COUNTED_FILES + 1)) if workspace else []
    variables = "\n".join(frame.description for frame in frames.values())
    parts = [f"Today is {(today or date.today()).isoformat()}."]
    if workspace:
        parts.append(_describe_files(names))
    if database:
        parts.append(f"{database.dialect} database:\n{schema}")
    if frames:
        parts.append(f"Variables that are already in Python:\n{variables}")
    return Briefing(
        text="\n".join(parts),
        schema=schema,
        database=database.location if database else "",
        variables=variables,
        files=tuple(names),
        problem=problem,
    )


def add_files(
    briefing: Briefing, question: str, uploads: Sequence[str], tools: Collection[ResearchTool]
) -> Briefing:
    """The briefing, with the uploaded files and the first rows of each table that is asked about.

    `uploads` are the files that came with this question.
    """
    if not tools:
        return briefing
    context = next(iter(tools)).context
    databases = (tool.database for tool in tools if isinstance(tool, SqlTool))
    database = next((each for each in databases if each.location != briefing.database), None)
    own = list(folder.files()) if (folder := context.uploads) else []
    workspace, many = context.workspace, len(briefing.files) > _COUNTED_FILES
    names = chain(own, workspace.files() if workspace and many else briefing.files)
    brought = [name for name in uploads if name.lower().endswith(SUFFIXES)]
    tables = list(dict.fromkeys([*find_named_tables(question, names), *brought]))[:_PREVIEWED]
    parts = [f"Files that the user has handed in: {', '.join(own)}"] if own else []
    if database:  # It has files that were handed in, and any tables that the briefing describes.
        try:
            schema = database.describe(context.max_chars, plain=True)
        except SchemaUnreadable as error:
            schema = error.schema
        parts.append(f"{database.dialect} database:\n{schema}")
        earlier = rf"\n.+ database:\n{re.escape(briefing.schema)}" if briefing.schema else "(?!)"
        briefing = replace(briefing, text=re.sub(earlier, "", briefing.text), schema=schema)
    for name in tables:
        if path := context.user_files.locate(name):
            read = partial(preview, name, path, context.max_chars // (len(tables) + 1), context)
            deadline = Deadline.current()
            parts.append(waiting.finish(waiting.start(read, deadline), deadline))
    if not any(parts):
        return briefing
    added = redact("".join(f"\n{part}" for part in parts if part), context.secrets)
    return replace(briefing, text=briefing.text + added)


def find_database(tools: Collection[ResearchTool]) -> str:
    """Where the database is that these tools work on; empty if they have none."""
    return next((tool.database.location for tool in tools if isinstance(tool, SqlTool)), "")


def _describe_files(names: list[str]) -> str:
    if len(names) <= _NAMED_FILES:
        return f"Workspace files: {', '.join(names) or 'none'}"
    count = f"more than {_COUNTED_FILES}" if len(names) > _COUNTED_FILES else len(names)
    kinds = Counter(PurePosixPath(name).suffix.lower() for name in names)
    folders = dict.fromkeys(name.partition("/")[0] + "/" for name in names if "/" in name)
    where = f", in folders such as {', '.join(islice(folders, 10))}" if folders else ""
    common = ", ".join(kind for kind, _ in kinds.most_common(6) if kind)
    return f"The workspace has {count} files ({common}){where}. Search or list them."
