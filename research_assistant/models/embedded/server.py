"""Serve a GGUF model on loopback, from a child process that this process's assistants share."""

import atexit
import json
import os
import secrets
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, cast

import httpx

from research_assistant.errors import ModelError, import_extra
from research_assistant.events import Listener, Progress
from research_assistant.models.embedded.families import FAMILIES, Family
from research_assistant.models.embedded.header import read_header
from research_assistant.models.embedded.machine import measure_machine
from research_assistant.models.embedded.prompt_cache import PromptCache, make_prompts_folder
from research_assistant.models.embedded.weights import Weights

USUAL_CONTEXT_TOKENS = 16384
_START_SECONDS = 600
_LOG_LINES = 12


@dataclass(frozen=True, kw_only=True)
class EmbeddedServer:
    """A running OpenAI-compatible server."""

    base_url: str
    api_key: str = field(repr=False)
    slots: int
    """Requests that it serves at once; others wait."""
    context_tokens: int
    """The most that one request's prompt and reply may hold together."""
    parameters: int
    """The model's size, as a count of weights."""
    pid: int
    family: Family = field(default=FAMILIES["llama"], compare=False)
    prompt_cache: PromptCache | None = field(default=None, repr=False)


class _Child:
    """The server's process, and the end of its log."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("child.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # OpenMP's threads otherwise spin for so long that any other work stalls the model.
            env={"GOMP_SPINCOUNT": "10000", **os.environ},
            start_new_session=True,  # Ctrl-C is for the question, not for the server.
        )
        self._log: deque[bytes] = deque(maxlen=_LOG_LINES)
        self._reader = threading.Thread(target=self._collect_log, daemon=True)
        self._reader.start()

    def _collect_log(self) -> None:
        with cast(IO[bytes], self.process.stderr) as lines:
            self._log.extend(lines)

    def start(self, settings: dict[str, Any]) -> str:
        """Wait until the model is loaded, and give the address."""
        stdin, stdout = cast(IO[bytes], self.process.stdin), cast(IO[bytes], self.process.stdout)
        limit = threading.Timer(_START_SECONDS, self.process.kill)
        limit.daemon = True
        limit.start()
        try:
            stdin.write(json.dumps(settings).encode() + b"\n")
            stdin.flush()
            address = stdout.readline().decode().strip()
        finally:
            limit.cancel()
        if not address:
            raise ChildProcessError("it ended while loading")
        return address

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        self._reader.join(timeout=5)
        for pipe in (self.process.stdin, self.process.stdout):
            with suppress(OSError):
                cast(IO[bytes], pipe).close()

    def read_log(self) -> str:
        return b"".join(self._log).decode(errors="replace").strip()


_running: dict[tuple[Path, int], tuple[_Child, EmbeddedServer]] = {}
_lock = threading.RLock()


def ensure_server(
    weights: Weights, listener: Listener, context_tokens: int | None = None
) -> EmbeddedServer:
    """The model's server, started if need be. A restarted one has a new address and key.

    Asking for more context than the usual starts a server of its own.
    """
    context = max(context_tokens or 0, USUAL_CONTEXT_TOKENS)
    key = weights.path.resolve(), context
    with _lock:
        if key in _running and _running[key][0].process.poll() is not None:
            _running.pop(key)[0].stop()
        if key not in _running:
            task = f"Loading {weights.name}"
            listener(Progress(task=task, done=0, total=1, unit="models"))
            try:
                _running[key] = _start(weights, context)
            finally:
                done = int(key in _running)
                listener(Progress(task=task, done=done, total=1, unit="models", finished=True))
        return _running[key][1]


def stop_servers() -> None:
    """Free the memory of every model that this process has loaded."""
    while _running:
        _running.popitem()[1][0].stop()


def _start(weights: Weights, most_context: int) -> tuple[_Child, EmbeddedServer]:
    import_extra("xllamacpp", "local")
    machine = measure_machine()
    api_key = secrets.token_urlsafe(32)
    header = read_header(weights.path)
    context_tokens, folder = min(header.context_tokens, most_context), make_prompts_folder()
    slots = machine.count_slots(weights.measure(), header.token_bytes * context_tokens)
    settings = {
        "path": str(weights.path),
        "api_key": api_key,
        "slots": slots,
        "context_tokens": context_tokens,
        "threads": machine.cores,
        "cache_mib": machine.prompt_cache_mib,
        "cache_folder": f"{folder}{os.sep}" if folder else "",
        "parent": os.getpid(),
    }
    child = _Child()
    try:
        origin = child.start(settings)
        base_url = f"{origin}/v1"
        parameters = _count_parameters(base_url, api_key)
    except BaseException as error:
        child.stop()
        if not isinstance(error, OSError | httpx.HTTPError):
            raise
        raise ModelError(
            f"The server for {weights.name} did not start: {error}. Check that {weights.path} is "
            f"a whole GGUF file and that it fits in memory. The log ended with:\n{child.read_log()}"
        ) from error
    cache = PromptCache(origin, api_key, weights.path, folder, slots) if folder else None
    return child, EmbeddedServer(
        base_url=base_url,
        api_key=api_key,
        slots=slots,
        context_tokens=context_tokens,
        parameters=parameters,
        pid=child.process.pid,
        family=FAMILIES.get(header.architecture, EmbeddedServer.family),
        prompt_cache=cache,
    )


def _count_parameters(base_url: str, api_key: str) -> int:
    headers = {"Authorization": f"Bearer {api_key}"}
    # A proxy named in the environment could not reach loopback, and must not see the key.
    response = httpx.get(f"{base_url}/models", headers=headers, timeout=60, trust_env=False)
    return int(response.raise_for_status().json()["data"][0]["meta"]["n_params"])


def _forget_servers() -> None:
    """Forget the parent's servers in a forked process, which owns none of them."""
    global _lock
    _lock = threading.RLock()
    _running.clear()


atexit.register(stop_servers)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_servers)
