"""What the model is told about today, the database and the workspace."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import PurePosixPath

from research_assistant.tools.python.frames import Frame
from research_assistant.tools.sql.database import Database
from research_assistant.tools.sql.schema import SqlTable
from research_assistant.workspace import Workspace

_SCHEMA_CHARS = 6000
_NAMED_FILES = 25
_COUNTED_FILES = 300


@dataclass(frozen=True, kw_only=True)
class Briefing:
    """What the model is told before a question, as text and as the values behind it."""

    text: str
    schema: str
    """The part of the text that describes the tables."""
    variables: str = ""
    """The part that describes attached DataFrames."""
    tables: tuple[SqlTable, ...] = ()
    frames: tuple[str, ...] = ()
    """The names of the attached DataFrames."""
    hint: str = ""
    """What guidance puts just before the question."""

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
    schema = database.describe(chars, plain_schema) if database else ""
    variables = "\n".join(frame.description for frame in frames.values())
    parts = [f"Today is {(today or date.today()).isoformat()}."]
    if workspace:
        parts.append(_describe_files(workspace))
    if database:
        parts.append(f"{database.dialect} database:\n{schema}")
    if frames:
        parts.append(f"Variables that are already in Python:\n{variables}")
    return Briefing(
        text="\n".join(parts),
        schema=schema,
        variables=variables,
        tables=database.tables() if database else (),
        frames=tuple(frames),
    )


def _describe_files(workspace: Workspace) -> str:
    names = list(islice(workspace.files(), _COUNTED_FILES + 1))
    if len(names) <= _NAMED_FILES:
        return f"Workspace files: {', '.join(names) or 'none'}"
    count = f"more than {_COUNTED_FILES}" if len(names) > _COUNTED_FILES else len(names)
    kinds = Counter(PurePosixPath(name).suffix.lower() for name in names)
    folders = dict.fromkeys(name.partition("/")[0] + "/" for name in names if "/" in name)
    where = f", in folders such as {', '.join(islice(folders, 10))}" if folders else ""
    common = ", ".join(kind for kind, _ in kinds.most_common(6) if kind)
    return f"The workspace has {count} files ({common}){where}. Search or list them."
