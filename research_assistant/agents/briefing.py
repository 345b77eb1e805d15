"""What the model is told about today, the database and the workspace."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import PurePosixPath

from research_assistant.tools.sql.database import Database
from research_assistant.workspace import Workspace

_NAMED_FILES = 25
_COUNTED_FILES = 300


@dataclass(frozen=True, kw_only=True)
class Briefing:
    """Read afresh for each question, since files and tables come and go."""

    workspace: Workspace | None
    database: Database | None

    def write(self, *, with_tools: bool, max_chars: int) -> str:
        parts = [f"Today is {date.today().isoformat()}."]
        if with_tools and self.workspace:
            parts.append(_describe_files(self.workspace))
        if with_tools and self.database:
            parts.append(f"{self.database.dialect} database:\n{self.database.describe(max_chars)}")
        return "\n".join(parts)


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
