"""A Jupyter kernel on this machine.

It is spoken to through jupyter_client's `Session` on plain sockets. The library's managers and
clients each tie themselves to a thread's event loop, and calls come from any thread.
"""

import functools
import importlib.util
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import weakref
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import zmq
from jupyter_client.session import Session

from research_assistant.deadline import POLL_SECONDS, Deadline
from research_assistant.errors import ToolError
from research_assistant.tools.base import ToolContext
from research_assistant.tools.python.access import (
    Access,
    WorkspaceView,
    package_folders,
    runtime_paths,
    view_of,
)
from research_assistant.tools.python.confinement import Confinement
from research_assistant.tools.python.fonts import Font, find_font
from research_assistant.tools.python.kernel import Execution, Transcript
from research_assistant.tools.python.process import RESTRICT, SupervisedProcess, make_scratch
from research_assistant.tools.python.workdir import mirror

_INTERRUPT_SECONDS = 2.0
_LARGEST_MESSAGE = 64 * 2**20
_WORD = re.compile(r"\w+")
_PORTS = {"shell_port": 1, "iopub_port": 2, "stdin_port": 3, "control_port": 4, "hb_port": 5}


class JupyterKernel:
    """A confined kernel that works in the conversation's output folder."""

    def __init__(self, context: ToolContext, confinement: Confinement) -> None:
        _compile_libraries()
        outputs = context.outputs.resolve()
        self._max_chars, self._secrets = context.max_chars, context.secrets
        self._view = view_of(context.workspace, outputs)
        self._granted = _granted_by_word(self._view)
        mirror(outputs, self._view.links)
        self._session = Session(key=secrets.token_hex(32).encode(), username="assistant")
        font = find_font()
        runtime = runtime_paths(RESTRICT, *([font.path] if font else []))
        scratch = make_scratch()
        access = Access(outputs=outputs, scratch=scratch, workspace=self._view, runtime=runtime)
        try:
            command = confinement.wrap(self._prepare(access, font), access)
            self._process = SupervisedProcess(command, access)
        except BaseException:
            shutil.rmtree(scratch, ignore_errors=True)
            raise
        sockets = zmq.Context()
        self._shell = _connect(sockets, zmq.DEALER, scratch / f"k-{_PORTS['shell_port']}")
        self._iopub = _connect(sockets, zmq.SUB, scratch / f"k-{_PORTS['iopub_port']}")
        self._iopub.subscribe(b"")
        self._release = weakref.finalize(
            self, _release, os.getpid(), self._process, sockets, [self._shell, self._iopub]
        )
        self._ready = False

    @property
    def alive(self) -> bool:
        return self._process.alive

    def is_outdated_for(self, code: str) -> bool:
        # Mounts and Landlock rules hold on to inodes, and editors save by replacing the file.
        for word in self._granted.keys() & _WORD.findall(code):
            for name, path in self._granted[word]:
                with suppress(OSError):
                    if name in code and os.lstat(path).st_ino != self._view.files[path]:
                        return True
        return False

    def execute(self, code: str, deadline: Deadline) -> Execution:
        transcript = Transcript(self._max_chars, self._secrets)
        options = {"silent": False, "allow_stdin": False, "stop_on_error": False}
        request = self._send("execute_request", {"code": code, "store_history": False, **options})
        try:
            if self._follow(request, transcript, deadline):
                return transcript.execution()
        except KeyboardInterrupt:
            self._stop(request, transcript)
            raise
        if not self.alive:
            return replace(transcript.execution(), ending="died")
        stopped = self._stop(request, transcript)
        return replace(transcript.execution(), ending="interrupted" if stopped else "killed")

    def close(self) -> None:
        self._release()

    def _prepare(self, access: Access, font: Font | None) -> list[str]:
        """Fill the scratch folder, and give the command that starts the kernel from it."""
        scratch = access.scratch
        for name in ("startup", "guard", "figures"):
            shutil.copyfile(Path(__file__).with_name(f"{name}.py"), scratch / f"_kernel_{name}.py")
        if font:
            (scratch / ".fonts").mkdir()
            (scratch / ".fonts" / font.path.name).symlink_to(font.path)
            rc = f"font.family: sans-serif, {font.family}\n"
            (scratch / "matplotlibrc").write_text(rc, encoding="utf-8")
        connection = {"transport": "ipc", "ip": str(scratch / "k"), **_PORTS}
        connection["key"] = self._session.key.decode()
        (scratch / "connection.json").write_text(json.dumps(connection), encoding="utf-8")
        script = str(scratch / "_kernel_startup.py")
        arguments = [self._view.root or "", str(self._max_chars), *package_folders()]
        return [sys.executable, "-I", "-X", "utf8", script, *arguments]

    def wait_until_ready(self, deadline: Deadline) -> None:
        while not self._ready:
            if not self.alive:
                raise ToolError(f"Python could not start: {self._process.last_error_line()}")
            if deadline.expired:
                raise ToolError("time ran out while Python was starting. Try again.")
            # Whatever is published before our subscription arrives is lost.
            if self._iopub.poll(int(POLL_SECONDS * 1000)):
                self._ready = True
            elif self._shell.poll(0, zmq.POLLOUT):
                self._send("kernel_info_request", {})

    def _send(self, kind: str, content: dict[str, Any]) -> str:
        while self._shell.poll(0):  # Replies tell nothing that is not also published.
            self._shell.recv_multipart()
        message = self._session.msg(kind, content)
        self._session.send(self._shell, message)
        return str(message["header"]["msg_id"])

    def _follow(self, request: str, transcript: Transcript, deadline: Deadline) -> bool:
        """Gather what the request publishes; whether it finished in time."""
        while not deadline.expired:
            if not self._iopub.poll(int(POLL_SECONDS * 1000)):
                if self.alive:
                    continue
                return False
            _, parts = self._session.feed_identities(self._iopub.recv_multipart())
            message = self._session.deserialize(parts)
            if message["parent_header"].get("msg_id") == request:
                if message["content"].get("execution_state") == "idle":
                    return True
                transcript.add(message["msg_type"], message["content"])
        return False

    def _stop(self, request: str, transcript: Transcript) -> bool:
        """Interrupt the request, or failing that end the kernel; whether the kernel is left."""
        stopped = False
        try:
            # Twice, as a kernel that has not yet begun the code ignores the signal.
            for _ in range(2):
                self._process.interrupt()
                if stopped := self._follow(request, transcript, Deadline(_INTERRUPT_SECONDS / 2)):
                    break
        finally:
            if not stopped:
                self.close()
        return stopped


def _granted_by_word(view: WorkspaceView) -> dict[str, list[tuple[str, str]]]:
    """The names and paths of the files granted one by one, under each name's first word."""
    index: dict[str, list[tuple[str, str]]] = {}
    for link, path in view.links.items():
        name = link.rpartition("/")[2]
        if path in view.files and (word := _WORD.search(name)):
            index.setdefault(word[0], []).append((name, path))
    return index


def _connect(sockets: "zmq.Context[Any]", kind: int, path: Path) -> Any:
    socket = sockets.socket(kind)
    socket.linger = 0
    socket.reconnect_ivl = 10
    socket.maxmsgsize = _LARGEST_MESSAGE
    socket.connect(f"ipc://{path}")
    return socket


def _release(
    owner: int, process: SupervisedProcess, sockets: "zmq.Context[Any]", opened: list[Any]
) -> None:
    if os.getpid() == owner:  # A fork of the owner must not end the owner's kernel.
        process.close()
        for socket in opened:
            socket.close()
        sockets.term()


@functools.cache
def _compile_libraries() -> None:
    """Write the bytecode that some installers leave out, which a confined kernel cannot."""
    missing = []
    for module in ("ipykernel.kernelapp", "pandas", "matplotlib.pyplot"):
        spec = importlib.util.find_spec(module.partition(".")[0])
        writable = spec and spec.origin and os.access(spec.origin, os.W_OK)
        if writable and spec and spec.cached and not Path(spec.cached).exists():
            missing.append(module)
    if missing:
        with suppress(OSError, subprocess.TimeoutExpired):
            command = [sys.executable, "-I", "-c", f"import {', '.join(missing)}"]
            subprocess.run(command, capture_output=True, timeout=30)
