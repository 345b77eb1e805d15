"""The kernel's side of its channel to the host, and the tools as functions that use it."""

import builtins
import itertools
import json
import os
import pickle
import threading
from collections.abc import Callable, Sequence
from typing import Any

IDENTITY = b"host"


class ToolError(RuntimeError):
    """The error for a tool call that failed."""


class Host:
    """The assistant, reached on the socket that Jupyter keeps for `input()`.

    It listens only while a cell runs, and only to the kernel's own process.
    """

    def __init__(self, socket: Any) -> None:
        self._socket, self._process = socket, os.getpid()
        self._lock = threading.RLock()
        self._numbers = itertools.count()
        self._functions: list[str] = []
        self._in_cell = self._greeted = False

    @property
    def listening(self) -> bool:
        return self._in_cell and os.getpid() == self._process

    def ask(self, *request: Any) -> Any:
        with self._lock:
            if not self._greeted:  # What is sent before the host has connected is dropped.
                self._greeted = bool(self._socket.recv_multipart())
            number = next(self._numbers)
            message = json.dumps([number, *request], default=to_plain).encode()
            self._socket.send_multipart([IDENTITY, message])
            while True:  # The reply to a request that was interrupted may come first.
                answered, reply = pickle.loads(self._socket.recv_multipart()[-1])
                if answered == number:
                    return reply

    def begin_cell(self) -> None:
        """Define the functions that this cell may call, and no others."""
        self._in_cell = True
        for name in self._functions:
            vars(builtins).pop(name, None)
        functions = functions_for(self.ask("functions"), self._call)
        self._functions = [name for name in functions if not hasattr(builtins, name)]
        vars(builtins).update({name: functions[name] for name in self._functions})

    def end_cell(self) -> None:
        self._in_cell = False

    def _call(self, tool: str, arguments: dict[str, Any]) -> tuple[str, Any]:
        if not self.listening:
            raise ToolError(f"`{tool}` cannot be called from another process.")
        return self.ask("call", tool, arguments)


def functions_for(
    tools: dict[str, list[str]], call: Callable[[str, dict[str, Any]], tuple[str, Any]]
) -> dict[str, Callable[..., Any]]:
    """A function for each tool, given its arguments' names. `call` gives a kind and a value."""

    def function(tool: str, names: list[str]) -> Callable[..., Any]:
        def run(*values: Any, **named: Any) -> Any:
            if len(values) > len(names) or named.keys() & names[: len(values)]:
                raise TypeError(f"{tool}() takes each of these once: {', '.join(names)}")
            kind, value = call(tool, dict(zip(names, values, strict=False)) | named)
            if kind == "error":
                raise ToolError(value)
            return make_frame(*value) if kind == "table" else value

        return run

    return {function_name(tool): function(tool, names) for tool, names in tools.items()}


def make_frame(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> Any:
    """A query's rows as a DataFrame, in which a NULL does not make floats of long integers."""
    import pandas as pd

    frame = pd.DataFrame(list(rows), columns=list(names))
    for n, kind in enumerate(frame.dtypes):
        if kind == "float64" and frame.iloc[:, n].abs().max() >= 2**53:
            cells = [row[n] for row in rows]
            if any(type(cell) is int for cell in cells):
                fits = all(
                    cell is None or (type(cell) is int and abs(cell) < 2**63) for cell in cells
                )
                frame.isetitem(n, pd.Series(cells, dtype="Int64" if fits else object))
    return frame


def function_name(tool: str) -> str:
    """A tool's name as Python can write it."""
    return "_" * tool[:1].isdigit() + tool.replace("-", "_")


def to_plain(value: Any) -> Any:
    """Convert NumPy's numbers and arrays to Python's own, and anything else to text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
