"""The set-up of a saved notebook, which runs its cells in the sandbox, on the data they had."""

import atexit
import json
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from research_assistant.errors import SettingsError, ToolError
from research_assistant.events import ignore
from research_assistant.models.vision import Vision
from research_assistant.results import DATABASE, FileVersion
from research_assistant.runtime.arm import Arm, ArmSettings
from research_assistant.runtime.resources import Resources
from research_assistant.settings import Settings
from research_assistant.testing import ScriptedChatModel
from research_assistant.tools.base import ResearchTool, ToolResult
from research_assistant.tools.inputs import MAX_INPUT_BYTES
from research_assistant.tools.journal import PICTURES, SQL, digest_output, find_database_files
from research_assistant.tools.kept import copy_file, read_stamp
from research_assistant.tools.outputs import read_output, write_output
from research_assistant.tools.python.frames import Frame
from research_assistant.tools.python.tool import NO_OUTPUT, PythonTool
from research_assistant.tools.python.tool_functions import PYTHON
from research_assistant.tools.sql.files import join_location, split_location
from research_assistant.tools.sql.tool import SqlTool
from research_assistant.workspace import Workspace, prepare_home

__all__ = ["set_up"]

_OWN_CELLS = ("%%sandbox", "%%query", "%%inputs", "from research_assistant.rerun import")
_CELL_SECONDS = 24 * 3600.0
_OPEN_KERNELS = 3
"""Assistants that share a thread take turns, so a notebook may go back to an earlier kernel."""
_DIFFERS = "This is not the output that the answer was given: its data or its packages differ now."


def set_up(
    namespace: dict[str, Any],
    *,
    workspace: str = "",
    inputs: str = "",
    database: str = "",
    data: Sequence[str] = (),
    python: str | None = None,
    sandbox: Literal["auto", "none"] = "auto",
    offline: bool = False,
    allow_hosts: Sequence[str] = (),
) -> None:
    """Make a saved notebook's later cells run in the sandbox; it calls this first.

    Args:
        namespace: The notebook's `globals()`.
        inputs: A folder of files that were handed in.
        data: The folders in which to look for the versions of files that the answers kept.
    """
    from IPython.core.magic import no_var_expand

    if "get_ipython" not in namespace:
        raise SettingsError("A saved notebook needs IPython. Run it in Jupyter.")
    if sandbox not in ("auto", "none"):
        raise SettingsError('A notebook\'s `sandbox` must be "auto" or "none".')
    root = Path(workspace).expanduser().resolve() if workspace else None
    if root and not root.is_dir():
        _warn(f"There is no folder `{root}` now, so only the files that were kept can be read.")
        root = None
    settings = Settings.model_construct(  # Nothing is taken from the environment.
        model=ScriptedChatModel(),
        workspace=root,
        home=prepare_home(Path(tempfile.mkdtemp(prefix="research-assistant-")).resolve()),
        python=python,
        sandbox=sandbox,
        offline=offline,
        allow_hosts=tuple(allow_hosts),
        tool_timeout=_CELL_SECONDS,
    )
    rerun, shell = _Rerun(settings, database, data), namespace["get_ipython"]()
    if earlier := namespace.get("_rerun"):
        earlier.close()
    namespace["_rerun"] = rerun
    atexit.register(rerun.close)
    for name in Workspace(Path(inputs).resolve()).files() if inputs else ():
        rerun.stage(name, Path(inputs, name))
    magics = {"sandbox": rerun.run_code, "query": rerun.run_query, "inputs": rerun.take_inputs}
    for name, method in magics.items():
        magic = no_var_expand(lambda line, cell, method=method: method(line, cell))
        shell.register_magic_function(magic, "cell", name)
    if _route_to_sandbox not in shell.input_transformers_cleanup:
        shell.input_transformers_cleanup.append(_route_to_sandbox)
    _warn(f"Files are written to {rerun.context.outputs}")


def _route_to_sandbox(lines: list[str]) -> list[str]:
    """Send a cell that the user adds to the sandbox too, where the variables are."""
    text = "".join(lines).strip()
    return lines if not text or text.startswith(_OWN_CELLS) else ["%%sandbox\n", *lines]


class _Rerun:
    """One run of a notebook: its kernels, its tools, and the versions of files now in use."""

    def __init__(self, settings: Settings, database: str, data: Sequence[str]) -> None:
        self._resources = Resources(ignore)
        self._arm = Arm(ArmSettings("", settings), self._resources)
        self._inputs, self._databases = settings.home / "inputs", settings.home / "databases"
        context = self._arm.tool_context(settings.home / "outputs" / "notebook")
        # Code that looked at a picture must run again, though no model is there to see it.
        self.context = replace(context, inputs=self._inputs, vision=Vision())
        self._original_database = self._database = database
        self._database_files = split_location(database)
        self._join_database_files()
        self._data = [Path(folder).expanduser().absolute() for folder in data]
        self._kernels: dict[int, PythonTool] = {}
        self._kernel = 0

    def take_inputs(self, line: str, cell: str) -> None:
        """Give the following cells the kernel, files and DataFrames that they had."""
        given = json.loads(cell)
        self._kernel = given.get("kernel", self._kernel)
        self.context = replace(
            self.context, max_chars=given.get("max_chars", self.context.max_chars)
        )
        for name, version in given.get("files", {}).items():
            self._use_version(name, FileVersion(**version))
        for name, copy in given.get("outputs", {}).items():
            write_output(self.context.outputs, _check_name(name), self._read_copy(name, copy))
        for name, copy in given.get("frames", {}).items():
            python = self._get_python()
            python.frames = {**python.frames, name: Frame.wrap(name, self._read_copy(name, copy))}

    def run_code(self, line: str, cell: str) -> None:
        """Run Python in the sandbox."""
        options, python = _read_options(line), self._get_python()
        python.context = replace(self.context, timeout=float(options.get("seconds", _CELL_SECONDS)))
        python.others = self._make_tools(needs_database=SQL in cell)
        self._show(python.work(cell), options)

    def run_query(self, line: str, cell: str) -> None:
        """Run one reading SQL statement."""
        tools = self._make_tools(needs_database=True)
        if not (sql := next((tool for tool in tools if isinstance(tool, SqlTool)), None)):
            raise SettingsError("There is no database. Give `database` in the first cell.")
        self._show(sql.work(cell), _read_options(line))

    def stage(self, name: str, path: Path) -> None:
        """Make a copy of the file the one that the cells read under this name."""
        _copy(path, self._inputs / _check_name(name))

    def close(self) -> None:
        while self._kernels:
            self._kernels.popitem()[1].close()
        self._resources.close()
        for folder in (self._inputs, self._databases):
            shutil.rmtree(folder, ignore_errors=True)

    def _use_version(self, name: str, version: FileVersion) -> None:
        path = self._find_copy(version.copy)
        if name.startswith(DATABASE):
            self._use_database(name, path, version)
            return
        if not path:
            path = self.context.workspace.locate(name) if self.context.workspace else None
            _check_version(f"`{name}`", [path] if path else [], version)
        # The sandbox keeps a huge file safe without a copy.
        is_huge = path and path.stat().st_size > MAX_INPUT_BYTES
        if path and not (is_huge and self._arm.settings.sandbox == "auto"):
            self.stage(name, path)
        else:
            (self._inputs / _check_name(name)).unlink(missing_ok=True)

    def _use_database(self, name: str, path: Path | None, version: FileVersion) -> None:
        originals = find_database_files(self._original_database, name)
        if path:
            path = _copy(path, self._databases / _check_name(version.copy))
        else:
            _check_version("The database", originals, version)
        if name == DATABASE:
            self._database = str(path or self._original_database)
        elif path := path or next(iter(originals), None):
            self._database_files[name.removeprefix(f"{DATABASE}/")] = path
            self._join_database_files()

    def _join_database_files(self) -> None:
        """Use those of several files that are there, as a cell needs only the ones that it read."""
        if there := {alias: path for alias, path in self._database_files.items() if path.is_file()}:
            self._database = join_location(there)

    def _find_copy(self, copy: str) -> Path | None:
        return next((f / copy for f in self._data if copy and (f / copy).is_file()), None)

    def _read_copy(self, name: str, copy: str) -> bytes:
        if not (path := self._find_copy(copy)):
            raise SettingsError(
                f"The copy of `{name}` that the answer used cannot be found. Keep the notebook's "
                "`_data` folder beside it, or add that folder to `data` in the first cell."
            )
        return path.read_bytes()

    def _make_tools(self, needs_database: bool) -> list[ResearchTool]:
        """The tools but Python, on the files and the database that are now in use."""
        tools = {tool.name: tool for tool in self._arm.tools(self.context) if tool.name != PYTHON}
        if self._database:
            try:
                database = self._resources.open_database(self._database)
                tools[SQL] = SqlTool(context=self.context, database=database)
            except SettingsError:
                if needs_database:
                    raise
                tools.pop(SQL, None)
        return list(tools.values())

    def _get_python(self) -> PythonTool:
        python = self._kernels.pop(self._kernel, None)
        if python is None:
            python = next(t for t in self._arm.tools(self.context) if isinstance(t, PythonTool))
            python.seed = self._kernel
        self._kernels[self._kernel] = python
        if len(self._kernels) > _OPEN_KERNELS:
            self._kernels.pop(next(iter(self._kernels))).close()
        return python

    def _show(self, result: ToolResult, options: dict[str, str]) -> None:
        from IPython.display import Image, display

        for source in result.sources:
            print(source.text, flush=True)
        outputs = self.context.outputs
        for path in (path for path in result.artifacts if path.suffix.lower() in PICTURES):
            display(Image(read_output(outputs, path.relative_to(outputs), sys.maxsize)))
        if result.failed and "output" in options and "failed" not in options:
            raise ToolError(f"This code ran for the answer, and fails now. {result.note}")
        if note := result.note.replace(NO_OUTPUT, "").strip():
            _warn(note)
        if options.get("output") not in (None, digest_output(result)):
            _warn(_DIFFERS)


def _read_options(line: str) -> dict[str, str]:
    return dict(word.partition("=")[::2] for word in line.split())


def _check_name(name: str) -> Path:
    if (path := Path(name)).anchor or ".." in path.parts:
        raise SettingsError(f"`{name}` would land outside the notebook's folder. Save it anew.")
    return path


def _check_version(what: str, paths: Sequence[Path], version: FileVersion) -> None:
    if version.stamp not in map(read_stamp, paths):
        _warn(
            f"{what} has changed or gone since the answer was given, and there is no copy of it as "
            "it was. The numbers below may differ from the answer's."
        )


def _copy(path: Path, target: Path) -> Path:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        copy_file(path, target)
    except (OSError, sqlite3.Error) as error:
        raise SettingsError(f"Cannot copy `{path}` to `{target.parent}`: {error}.") from None
    return target


def _warn(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
