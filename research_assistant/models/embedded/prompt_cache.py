"""A cache on disk of what the model computed for a prompt's fixed start.

On a few cores, reading the instructions and examples takes minutes, and loading them takes a
moment. Only that start is stored, never a question or a result. Without guidance, it is the whole
system message, which describes the user's data.
"""

import hashlib
import json
import os
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import httpx

from research_assistant.deadline import Deadline
from research_assistant.events import Listener, Progress
from research_assistant.models.embedded.downloads import get_cache_folder
from research_assistant.models.wire import Json
from research_assistant.waiting import Expired
from research_assistant.workspace import make_private_folder

MOST_BYTES = 2 * 2**30
_FEWEST_STORED, _FEWEST_SHOWN = 32, 128
"""The fewest tokens worth caching, and the fewest worth a progress bar."""
_SLOT = 0


@contextmanager
def track_prompt_progress(task: str, listener: Listener) -> Iterator[Callable[[Json], None]]:
    """Yield a function that turns the server's progress events into `Progress` reports."""
    done = total = 0

    def report(finished: bool) -> None:
        listener(Progress(task=task, done=done, total=total, unit="tokens", finished=finished))

    def follow(event: Json) -> None:
        nonlocal done, total
        state = event.get("prompt_progress")
        if state and state["total"] - state["cache"] >= _FEWEST_SHOWN:
            done, total = state["processed"] - state["cache"], state["total"] - state["cache"]
            report(done >= total)

    try:
        yield follow
    finally:
        if done < total:
            report(True)


def make_prompts_folder() -> Path | None:
    """The cache's folder, which only this user can read; None if it cannot be made."""
    try:
        return make_private_folder(get_cache_folder() / "prompts")
    except OSError:
        return None


class PromptCache:
    """One server's cache of prompt prefixes, each restored from disk or else computed and saved.

    A server with one slot holds only the latest prefix, so each change of prefix loads one again.
    """

    def __init__(self, origin: str, api_key: str, model: Path, folder: Path, slots: int) -> None:
        self._origin, self._folder, self._slots = origin, folder, slots
        # llama.cpp drops a connection after a stream, and the next request on it may be lost.
        self._headers = {"Authorization": f"Bearer {api_key}", "Connection": "close"}
        file = model.stat()
        self._model = [str(model), file.st_size, file.st_mtime_ns, version("xllamacpp")]
        self._loaded: set[str] = set()
        self._lock = threading.Lock()

    def load(self, messages: list[Json], template_options: Json, listener: Listener) -> None:
        """Load these messages into the server's cache. The question's clock is paused meanwhile."""
        key = json.dumps([self._model, messages, template_options])
        name = f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.bin"
        if name in self._loaded:
            return
        # A proxy named in the environment could not reach loopback, and must not see the key.
        client = httpx.Client(
            base_url=self._origin, headers=self._headers, timeout=None, trust_env=False
        )
        # Errors are ignored: the real request then reads these messages, or reports the fault.
        with Deadline.current().pause(), self._lock, client, suppress(httpx.HTTPError, OSError):
            if name not in self._loaded and not self._restore(client, name):
                tokens = _tokenize(client, messages, template_options)
                if len(tokens) >= _FEWEST_STORED:
                    _prefill(client, tokens, listener)
                    self._save(client, name, len(tokens))
        self._loaded = {name} if self._slots == 1 else self._loaded | {name}

    def _restore(self, client: httpx.Client, name: str) -> bool:
        try:
            os.utime(self._folder / name)  # Those used longest ago are deleted first.
        except OSError:
            return False
        return client.post(f"/slots/{_SLOT}?action=restore", json={"filename": name}).is_success

    def _save(self, client: httpx.Client, name: str, tokens: int) -> None:
        partial = self._folder / f"{secrets.token_hex(8)}.partial"
        try:
            saved = _post(client, f"/slots/{_SLOT}?action=save", filename=partial.name)
            if saved["n_saved"] == tokens:  # Otherwise someone's question has taken the slot.
                partial.replace(self._folder / name)
        finally:
            partial.unlink(missing_ok=True)
        budget = MOST_BYTES
        for file in sorted(self._folder.iterdir(), key=lambda each: -each.stat().st_mtime_ns):
            if (budget := budget - file.stat().st_size) < 0:
                file.unlink()


def _post(client: httpx.Client, path: str, **body: object) -> Json:
    return dict(client.post(path, json=body).raise_for_status().json())


def _tokenize(client: httpx.Client, messages: list[Json], template_options: Json) -> list[int]:
    """The tokens that every conversation which opens with these messages starts with."""
    mark = secrets.token_hex(8)
    chat = [*messages, {"role": "user", "content": mark}]
    text = _post(client, "/apply-template", messages=chat, chat_template_kwargs=template_options)
    start = text["prompt"].partition(mark)[0].rstrip()
    return list(_post(client, "/tokenize", content=start, add_special=True)["tokens"])


def _prefill(client: httpx.Client, tokens: list[int], listener: Listener) -> None:
    options = {"n_predict": 0, "id_slot": _SLOT, "stream": True, "return_progress": True}
    with (
        track_prompt_progress("Reading the instructions, once", listener) as follow,
        client.stream("POST", "/completion", json={"prompt": tokens, **options}) as response,
    ):
        for line in response.raise_for_status().iter_lines():
            if Deadline.current().expired:
                raise Expired
            if line.startswith("data: {"):
                follow(json.loads(line.removeprefix("data: ")))
