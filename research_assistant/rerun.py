"""The set-up of a notebook from `Answer.save`, which gives its code the same files and tools."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from research_assistant.assistant import ResearchAssistant
from research_assistant.errors import SettingsError
from research_assistant.testing import ScriptedChatModel
from research_assistant.tools.python.copies import LINKED_BYTES
from research_assistant.tools.python.inside.host import functions_for
from research_assistant.tools.python.tool_functions import Functions
from research_assistant.workspace import UserFiles, Workspace

__all__ = ["set_up"]


def set_up(
    namespace: dict[str, Any], *, workspace: str = "", inputs: str = "", database: str = ""
) -> None:
    """Prepare a saved notebook to run; it calls this first.

    Moves to a new folder with copies of your files (links, over 100 MB), and puts the tools in
    `namespace` as functions.
    """
    roots = [Path(root).expanduser().resolve() for root in (inputs, workspace) if root]
    if missing := [root for root in roots if not root.is_dir()]:
        raise SettingsError(f"There is no folder `{missing[0]}` now. Put in its new place.")
    base = Path(tempfile.mkdtemp(prefix="research-assistant-")).resolve()
    files, folder = UserFiles(tuple(map(Workspace, roots))), base / "work"
    folder.mkdir()
    for name in dict.fromkeys(files.files()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        original = Path(str(files.locate(name)))
        if original.stat().st_size > LINKED_BYTES:
            (folder / name).symlink_to(original)
            print(f"{name} is too large to copy: writing it changes the original.", file=sys.stderr)
        else:
            shutil.copyfile(original, folder / name)
    assistant = ResearchAssistant(
        model=ScriptedChatModel(),
        workspace=roots[-1] if roots else None,
        database=database or None,
        home=base / "home",
    )
    tools: Any = assistant.tools.values()
    functions = Functions.direct(tools)
    namespace.update(functions_for(functions.signatures, functions.call))
    os.chdir(folder)
    print(f"Files are written to {folder}", file=sys.stderr)
