"""The script that a kernel starts from. It runs confined, where this package is out of reach."""

import difflib
import errno
import importlib
import json
import linecache
import logging
import random
import site
import sys
import traceback
import warnings
from pathlib import Path
from typing import Any

_USUAL_IMPORTS = {
    "pd": "import pandas as pd",
    "np": "import numpy as np",
    "plt": "import matplotlib.pyplot as plt",
}


class _CappedStream:
    """An output stream that, past a limit, holds back all but the end of a cell's output."""

    def __init__(self, stream: Any, limit: int) -> None:
        self._stream, self._write, self._limit = stream, stream.write, limit
        self._written, self._held = 0, ""
        stream.write = self.write

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        budget = max(0, self._limit - self._written)
        self._written += len(text)
        if budget:
            self._write(text[:budget].encode(errors="replace").decode())
        if len(text) > budget:
            self._held = (self._held + text[max(budget, len(text) - self._limit) :])[-self._limit :]
        return len(text)

    def release(self) -> None:
        held, omitted = self._held, self._written - self._limit - len(self._held)
        self._written, self._held = 0, ""
        if held:
            stream = self._stream
            self._write(held.encode(errors="replace").decode())
            stream.flush()
            content = {"characters": omitted}
            stream.session.send(stream.pub_thread, "omitted", content, stream.parent_header)


def _find_similar_columns(name: str, namespace: dict[str, Any]) -> list[str]:
    """The columns of the code's tables that are spelt almost as `name` is."""
    frame = getattr(sys.modules.get("pandas"), "DataFrame", ())
    tables = [value for value in namespace.values() if isinstance(value, frame)]
    columns = {column for table in tables for column in table.columns if isinstance(column, str)}
    if name in columns:
        return []
    spellings = {column.casefold(): column for column in sorted(columns)}
    return [spellings[near] for near in difflib.get_close_matches(name.casefold(), spellings, n=2)]


def _advise(error: BaseException, namespace: dict[str, Any], without: list[str]) -> str:
    if isinstance(error, KeyError) and error.args and isinstance(error.args[0], str):
        nearest = " or ".join(map(repr, _find_similar_columns(error.args[0], namespace)))
        return nearest and f"Did you mean the column {nearest}?"
    if isinstance(error, NameError) and error.name:
        usual = _USUAL_IMPORTS.get(error.name)
        if usual or error.name in sys.stdlib_module_names:
            return f"Add: {usual or f'import {error.name}'}"
        return "Define it in the code first: earlier results are not variables here."
    if isinstance(error, FileNotFoundError):
        return "Use paths relative to the workspace; os.listdir() shows its files."
    if isinstance(error, MemoryError):
        return "Memory is limited. Work on less data at a time."
    if isinstance(error, OSError) and error.errno == errno.EROFS:
        return "Save files under a relative name."
    if isinstance(getattr(error, "reason", None), OSError) or "Connect" in type(error).__name__:
        return "" if "fetch_web_page" in without else "To read a web page, use fetch_web_page."
    return ""


def _describe(error: BaseException, namespace: dict[str, Any], without: list[str]) -> list[str]:
    """The error, the line of the model's code that led to it, and what to try."""
    message, number, line = str(error), 0, ""
    for frame, at in traceback.walk_tb(error.__traceback__):
        if frame.f_globals is namespace:
            number, line = at, linecache.getline(frame.f_code.co_filename, at)
    if isinstance(error, SyntaxError) and not line:
        message, number, line = error.msg, error.lineno or 0, error.text or ""
    lines = [
        f"{type(error).__name__}: {message}" if message else type(error).__name__,
        f"Line {number}: {line.strip()}" if line.strip() else "",
        _advise(error, namespace, without),
    ]
    return list(filter(None, lines))


def _is_drawing(value: object) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    artist = getattr(sys.modules.get("matplotlib.artist"), "Artist", ())
    return isinstance(first, artist)


def _adapt(shell: Any, limit: int, without: list[str]) -> None:
    """Make the shell's results and errors fit for a model to read."""
    streams = [_CappedStream(stream, limit) for stream in (sys.stdout, sys.stderr)]
    send_error, format_value = shell._showtraceback, shell.display_formatter.format

    def release() -> None:
        for stream in streams:
            stream.release()

    def show_error(kind: type, error: BaseException, _: object) -> None:
        if not (isinstance(error, SystemExit) and not error.code):
            send_error(kind, error, _describe(error, shell.user_ns, without))

    def show_value(value: object, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        if _is_drawing(value):
            return {}, {}
        data, metadata = format_value(value, **options)
        if len(data.get("text/plain", "")) > limit:
            print(data.pop("text/plain"))
        release()
        return data, metadata

    shell._showtraceback = show_error
    shell.display_formatter.format = show_value
    shell.display_formatter.active_types = ["text/plain", "image/png"]
    shell.display_formatter.formatters["text/plain"].max_seq_length = 0
    shell.events.register("post_execute", release)
    shell.register_magic_function(lambda line: None, magic_name="matplotlib")
    shell.user_ns.update(exit=sys.exit, quit=sys.exit)


def _seed_at_first_cell(shell: Any, seed: int) -> None:
    """Seed `random` only then, as IPython draws from it whenever the host asks if it is ready."""

    def seed_once() -> None:
        random.seed(seed)
        shell.events.unregister("pre_execute", seed_once)

    shell.events.register("pre_execute", seed_once)


def main() -> None:
    scratch = Path(__file__).parent.parent
    plan = json.loads((scratch / "kernel.json").read_bytes())
    for folder in plan["packages"]:
        if folder not in sys.path:
            site.addsitedir(folder)
    sys.path += [str(scratch), str(scratch / "modules")]
    sys.dont_write_bytecode = True
    host, files, libraries = (
        importlib.import_module(f"_kernel.{name}") for name in ("host", "file_hooks", "libraries")
    )
    file_functions = files.Files(plan["workspace"], plan["copies"])
    sys.meta_path.insert(0, libraries.AfterImport(plan["seed"], file_functions.watch_readers))
    file_functions.install()

    from ipykernel.kernelapp import IPKernelApp

    app: Any = IPKernelApp.instance()
    app.initialize(
        [
            f"--f={scratch / 'connection.json'}",
            "--HistoryManager.enabled=False",
            "--InteractiveShell.xmode=Minimal",
            "--InteractiveShell.cache_size=0",
            "--Application.log_level=CRITICAL",
        ]
    )
    _adapt(app.shell, plan["max_chars"], plan["without"])
    file_functions.host = channel = host.Host(app.stdin_socket)
    app.shell.events.register("pre_execute", channel.begin_cell)
    app.shell.events.register("post_run_cell", lambda _: channel.end_cell())
    for category in (DeprecationWarning, FutureWarning):
        warnings.simplefilter("ignore", category)
    warnings.filterwarnings("ignore", "To exit: use")
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    _seed_at_first_cell(app.shell, plan["seed"])
    app.start()


if __name__ == "__main__":
    main()
