"""A Jupyter kernel on this machine.

It is spoken to through jupyter_client's `Session` on plain sockets. The library's managers and
clients each tie themselves to a thread's event loop, and calls come from any thread.
"""

import functools
import importlib.util
import json
import os
import pickle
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
from research_assistant.tools.journal import Journal
from research_assistant.tools.outputs import list_outputs
from research_assistant.tools.python.confinement import Confinement
from research_assistant.tools.python.copies import Copies
from research_assistant.tools.python.fonts import Font, find_font
from research_assistant.tools.python.inside.host import IDENTITY
from research_assistant.tools.python.interpreter import Interpreter
from research_assistant.tools.python.kernel import Ending, Execution, Transcript
from research_assistant.tools.python.process import (
    RESTRICT,
    Access,
    SupervisedProcess,
    make_scratch,
)
from research_assistant.tools.python.table_advice import TableAdvisor
from research_assistant.tools.python.tool_functions import NO_FUNCTIONS, Functions
from research_assistant.workspace import select_matching

_INTERRUPT_SECONDS = 2.0
_LARGEST_MESSAGE = 64 * 2**20
_PORTS = {"shell_port": 1, "iopub_port": 2, "stdin_port": 3, "control_port": 4, "hb_port": 5}
_PICKLE_PROTOCOL = 4
_FOLDER_OR_GLOB = re.compile(
    r"""(?<=["'])(\w[\w /-]*|[^"'\n]*\*[\w.*/]*\.\w+|[\w/-]+/\*)(?=["'])"""
)


class JupyterKernel:
    """A confined kernel that works in the conversation's output folder."""

    def __init__(
        self,
        context: ToolContext,
        confinement: Confinement,
        python: Interpreter,
        seed: int,
        journal: Journal | None,
    ) -> None:
        self._seed, self._journal = seed, journal
        if python.executable == sys.executable:
            _compile_libraries()
        self._context, self._copies = context, Copies(context)
        self._advisor = TableAdvisor(context)
        self._session = Session(key=secrets.token_hex(32).encode(), username="assistant")
        font, scratch = find_font(), make_scratch()
        access = Access(
            python=python.executable,
            outputs=self._copies.outputs,
            scratch=scratch,
            copies=self._copies.folder,
            runtime=python.list_runtime_paths(RESTRICT, *([font.path] if font else [])),
        )
        try:
            command = confinement.wrap(self._prepare(access, python, font), access)
            self._process = SupervisedProcess(command, access)
        except BaseException:
            for folder in (scratch, access.copies):
                shutil.rmtree(folder, ignore_errors=True)
            raise
        sockets = zmq.Context()
        self._shell = _connect(sockets, zmq.DEALER, scratch / f"k-{_PORTS['shell_port']}")
        self._iopub = _connect(sockets, zmq.SUB, scratch / f"k-{_PORTS['iopub_port']}")
        self._iopub.subscribe(b"")
        self._requests = _connect(sockets, zmq.DEALER, scratch / f"k-{_PORTS['stdin_port']}")
        self._requests.send(b"hello")
        self._poller = zmq.Poller()
        for socket in (self._iopub, self._requests):
            self._poller.register(socket, zmq.POLLIN)
        opened = [self._shell, self._iopub, self._requests]
        self._release = weakref.finalize(
            self, _release, os.getpid(), self._process, sockets, opened
        )
        self._ready = False

    @property
    def alive(self) -> bool:
        return self._process.alive

    def execute(self, code: str, deadline: Deadline, tools: Functions | None = None) -> Execution:
        """Run code. Without `tools` it is the library's own, so no user files are copied for it."""
        if tools:
            with deadline.apply():
                self._copies.prepare(code)
                self._note_named_files(code)
        transcript = Transcript(self._context.max_chars, self._context.secrets)
        options = {"silent": False, "allow_stdin": False, "stop_on_error": False}
        request = self._send("execute_request", {"code": code, "store_history": False, **options})
        ending: Ending
        try:
            finished = self._follow(request, transcript, deadline, tools or NO_FUNCTIONS)
        except KeyboardInterrupt:
            self._stop(request, transcript)
            raise
        if finished or not self.alive:
            ending = "finished" if finished else "died"
        else:
            ending = "interrupted" if self._stop(request, transcript) else "killed"
        notes = (*self._copies.notes, *self._advisor.take_notes())
        return replace(transcript.summarise(), ending=ending, notes=notes)

    def close(self) -> None:
        self._release()

    def _note_named_files(self, code: str) -> None:
        """Note the files that the code names, as a library may open them without asking us."""
        if not self._journal:
            return
        folder = self._copies.folder
        names = list(list_outputs(folder))
        named = {name for name in names if name in code}
        for text in set(_FOLDER_OR_GLOB.findall(code)):
            if "*" in text or os.path.isdir(folder / text):  # noqa: PTH112 (it may be too long)
                named.update(select_matching(names, text, folder))
        for name in sorted(named):
            self._journal.note_file(name, by_code=True)

    def _prepare(self, access: Access, python: Interpreter, font: Font | None) -> list[str]:
        """Fill the scratch folder, and give the command that starts the kernel from it."""
        scratch, workspace = access.scratch, self._context.workspace
        for name in ("_kernel", "modules", ".fonts"):
            (scratch / name).mkdir()
        for script in Path(__file__).with_name("inside").glob("*.py"):
            shutil.copyfile(script, scratch / "_kernel" / script.name)
        for module in python.modules:
            with suppress(FileExistsError):  # The first on the path is the one imported.
                (scratch / "modules" / module.name).symlink_to(module)
        if font:
            (scratch / ".fonts" / font.path.name).symlink_to(font.path)
        connection = {"transport": "ipc", "ip": str(scratch / "k"), **_PORTS}
        connection["key"] = self._session.key.decode()
        plan = {
            "workspace": str(workspace.root) if workspace else "",
            "copies": str(access.copies),
            "max_chars": self._context.max_chars,
            "without": self._context.without,
            "packages": python.package_folders,
            "seed": self._seed,
        }
        for name, content in (("connection", connection), ("kernel", plan)):
            (scratch / f"{name}.json").write_text(json.dumps(content), encoding="utf-8")
        return [python.executable, "-I", "-X", "utf8", str(scratch / "_kernel" / "startup.py")]

    def wait_until_ready(self, deadline: Deadline) -> None:
        while not self._ready:
            if not self.alive:
                raise ToolError(f"Python could not start: {self._process.read_last_error()}")
            if deadline.expired:
                raise ToolError("time ran out while Python was starting. Try again.")
            # Whatever is published before our subscription arrives is lost.
            if self._iopub.poll(int(POLL_SECONDS * 1000)):
                self._ready = True
            elif self._shell.poll(0, zmq.POLLOUT):
                self._send("kernel_info_request", {})

    def _send(self, kind: str, content: dict[str, Any]) -> str:
        while self._shell.poll(0):  # Discard replies: iopub publishes all that they say.
            self._shell.recv_multipart()
        message = self._session.msg(kind, content)
        self._session.send(self._shell, message)
        return str(message["header"]["msg_id"])

    def _follow(
        self, request: str, transcript: Transcript, deadline: Deadline, tools: Functions
    ) -> bool:
        """Collect the code's output and serve its requests. Return whether it finished in time."""
        while not deadline.expired:
            ready = dict(self._poller.poll(int(POLL_SECONDS * 1000)))
            if self._requests in ready:
                self._serve(self._requests.recv_multipart()[-1], deadline, tools)
            if self._iopub not in ready:
                if ready or self.alive:
                    continue
                return False
            _, parts = self._session.feed_identities(self._iopub.recv_multipart())
            message = self._session.deserialize(parts)
            if message["parent_header"].get("msg_id") == request:
                if message["content"].get("execution_state") == "idle":
                    return True
                transcript.add(message["msg_type"], message["content"])
        return False

    def _serve(self, message: bytes, deadline: Deadline, tools: Functions) -> None:
        """Reply to one request of `inside/host.py`. It comes as JSON, as the code is untrusted."""
        try:
            number, *request = json.loads(message)
        except (ValueError, TypeError, RecursionError):
            return
        reply: object = None
        with deadline.apply():
            match request:
                case ["functions"]:
                    reply = tools.signatures
                case ["stat", str(name)]:
                    reply = self._copies.stat(name)
                case ["list", str(name)]:
                    reply = self._copies.list_folder(name)
                case ["fetch", str(name)]:
                    reply = self._copies.fetch(name)
                    if self._journal:
                        self._journal.note_file(name, by_code=True)
                case ["read", str(name), sheet, list(options)]:
                    with deadline.pause():
                        self._advisor.check(name, sheet, list(map(str, options)))
                case ["call", str(name), dict(args)]:
                    with deadline.pause():  # A tool has a time limit of its own.
                        reply = tools.call(name, args)
        with suppress(zmq.Again):
            self._requests.send(pickle.dumps((number, reply), _PICKLE_PROTOCOL), zmq.NOBLOCK)

    def _stop(self, request: str, transcript: Transcript) -> bool:
        """Interrupt the request, or else end the kernel. Return whether the kernel survived."""
        stopped = False
        try:
            # Twice, as a kernel that has not yet begun the code ignores the signal.
            for _ in range(2):
                self._process.interrupt()
                grace = Deadline(_INTERRUPT_SECONDS / 2)
                if stopped := self._follow(request, transcript, grace, NO_FUNCTIONS):
                    break
        finally:
            if not stopped:
                self.close()
        return stopped


def _connect(sockets: "zmq.Context[Any]", kind: int, path: Path) -> Any:
    socket = sockets.socket(kind)
    socket.linger = 0
    if kind == zmq.DEALER:
        socket.identity = IDENTITY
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
    """Compile the big libraries if their installer did not, as a confined kernel cannot."""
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
