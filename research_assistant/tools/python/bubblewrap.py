"""Confinement by private mount, process and network namespaces."""

import shutil
from pathlib import Path

from research_assistant.errors import ToolError
from research_assistant.tools.python import restrict
from research_assistant.tools.python.access import Access
from research_assistant.tools.python.process import restricted

# bubblewrap rereads the mount table for each mount, and takes at most 9,000 arguments.
_FEW_MOUNTS = 200
_MOST_MOUNTS = 2000


class Bubblewrap:
    """Builds a file system that holds only what the kernel may see."""

    name = "bubblewrap"
    enforces = (
        "Code reads only the workspace's visible files and Python's and the system's libraries, "
        "writes only its output and temporary folders, has no network and sees no other program."
    )

    def wrap(self, command: list[str], access: Access) -> list[str]:
        program = shutil.which("bwrap")
        if program is None:
            raise ToolError("`bwrap` is not installed")
        view = access.workspace
        granted = [*view.folders, *view.files]
        whole = len(granted) > _FEW_MOUNTS
        landlock = whole and restrict.landlock_abi() > 0
        masks = _masks(view.hidden, landlock) if whole else []
        masked_folders = [path for path in masks if Path(path).is_dir()]
        # A venv in a workspace mounted whole is there already, and its links take no mounts.
        runtime = [
            path
            for path in access.runtime
            if not (whole and _is_inside(path, [str(view.root)])) or _is_inside(path, masks)
        ]
        shared_memory = access.scratch / "shm"
        shared_memory.mkdir()

        line = [program, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
        line += ["--proc", "/proc", "--dev", "/dev", "--bind", str(shared_memory), "/dev/shm"]
        line += _binds("--ro-bind-try", [str(view.root)] if whole else granted)
        for path in masks:
            line += (
                ["--tmpfs", path] if path in masked_folders else ["--ro-bind", "/dev/null", path]
            )
        line += _binds("--ro-bind", runtime) + _binds("--bind", access.writable)
        for path in (*masked_folders, "/proc", "/dev", "/"):
            line += ["--remount-ro", path]
        inner = restricted(command, access, landlock=landlock, also_writable=("/dev/shm",))
        return [*line, "--chdir", str(access.outputs), "--", *inner]


def _is_inside(path: str, folders: list[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)


def _binds(option: str, paths: list[str]) -> list[str]:
    return [word for path in paths for word in (option, path, path)]


def _masks(hidden: list[str], landlock: bool) -> list[str]:
    """What to cover in a workspace that is mounted whole. Landlock, if there, needs no covers."""
    if landlock:
        return []
    if len(hidden) > _MOST_MOUNTS:
        raise ToolError(
            f"the workspace has {len(hidden):,} hidden files and folders, and bubblewrap can hide "
            f"only {_MOST_MOUNTS:,} without Landlock. Choose a smaller workspace."
        )
    return hidden
