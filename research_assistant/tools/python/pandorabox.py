"""A kernel on a PandoraBox server."""

import json
import weakref
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx

from research_assistant import waiting
from research_assistant.deadline import Deadline
from research_assistant.errors import ToolError
from research_assistant.network import explain_failure, open_transport
from research_assistant.redaction import redact
from research_assistant.tools.base import ToolContext
from research_assistant.tools.python.kernel import Execution, Transcript
from research_assistant.tools.python.tool_functions import Functions
from research_assistant.tools.web.download import read_body
from research_assistant.tools.web.guard import choose_proxy

KEY_VARIABLE = "PANDORABOX_API_KEY"

_GRACE_SECONDS = 2.0
_CONTROL_SECONDS = 60.0
_LARGEST_REPLY = 64 * 2**20
_TOO_LARGE = "the code's output was too large. Print a summary or a smaller part."


class _KernelGone(Exception):
    """The error for a kernel that the server no longer has: it closes each after six hours."""


@dataclass(frozen=True)
class PandoraBox:
    """A PandoraBox server's address and key, and the requests to it."""

    url: str
    key: str = field(repr=False)

    def call(self, route: str, seconds: float, kernel: str = "", code: str | None = None) -> Any:
        place = f"The PandoraBox server at {urlsplit(self.url).netloc.rpartition('@')[2]}"
        proxy = choose_proxy(self.url)
        try:
            with (
                httpx.Client(transport=open_transport(proxy)) as client,
                client.stream(
                    "GET" if code is None else "POST",
                    f"{self.url.rstrip('/')}/{route}",
                    headers={"API-KEY": self.key, "KERNEL-ID": kernel},
                    json=None if code is None else {"code": code},
                    timeout=seconds,
                ) as response,
            ):
                body = read_body(response, _LARGEST_REPLY, _TOO_LARGE, Deadline())
            if response.is_success:
                return json.loads(body)
        except (httpx.HTTPError, ValueError) as error:
            if cause := explain_failure(error, proxy):
                raise ToolError(f"{place} was not reached: {cause}.") from None
            cause = type(error).__name__
            raise ToolError(f"{place} gave no usable reply ({cause}). Check `sandbox`.") from None
        detail = redact(body.decode(errors="replace"), [self.key], error=True)[:200]
        if response.status_code == 400:
            raise ToolError(f"{place} refused the key. The user must set {KEY_VARIABLE}.")
        if "KERNEL_ID" in detail or "No sandbox found" in detail:
            raise _KernelGone
        raise ToolError(f"{place} failed with status {response.status_code}: {detail}")

    def close_kernel(self, kernel: str) -> None:
        with suppress(ToolError, _KernelGone):
            self.call("close", 5 * _GRACE_SECONDS, kernel)


class RemoteKernel:
    """A kernel on a PandoraBox server. It interrupts itself, as the server cannot."""

    def __init__(self, context: ToolContext, server: PandoraBox) -> None:
        self._server, self._context = server, context
        self._id = server.call("create", _CONTROL_SECONDS)["kernel_id"]
        self._release = weakref.finalize(self, server.close_kernel, self._id)
        setup = Path(__file__).with_name("pandorabox_setup.txt").read_text(encoding="utf-8")
        server.call("execute", _CONTROL_SECONDS, self._id, f"{setup}\n_limit({context.timeout})")
        context.outputs.mkdir(parents=True, exist_ok=True)

    @property
    def alive(self) -> bool:
        return self._release.alive

    def wait_until_ready(self, deadline: Deadline) -> None:
        """Return at once: the server hands out only kernels that are ready."""

    def execute(self, code: str, deadline: Deadline, tools: Functions | None = None) -> Execution:
        seconds = min(deadline.remaining + 5 * _GRACE_SECONDS, 24 * 3600)
        request = waiting.start(
            lambda: self._server.call("execute", seconds, self._id, code), deadline
        )
        try:
            with suppress(waiting.Expired):
                waiting.finish(request, deadline)
            return self._read_reply(waiting.finish(request, Deadline(_GRACE_SECONDS)))
        except _KernelGone:
            return Execution(ending="died")
        except waiting.Expired:
            return Execution(ending="killed")
        except KeyboardInterrupt:
            self.close()
            raise

    def close(self) -> None:
        self._release()

    def _read_reply(self, reply: dict[str, Any]) -> Execution:
        transcript = Transcript(self._context.max_chars, self._context.secrets)
        for lines in filter(None, (reply["logs"]["stdout"], reply["logs"]["stderr"])):
            transcript.add("stream", {"text": "\n".join(lines) + "\n"})
        for result in reply["results"]:
            transcript.add("display_data", {"data": {result["type"]: result["data"]}})
        if error := reply["error"]:
            if error["name"] == "KeyboardInterrupt":
                return replace(transcript.summarise(), ending="interrupted")
            transcript.add("error", {"traceback": [f"{error['name']}: {error['value']}"]})
            if error["name"] == "FileNotFoundError":
                note = "This Python runs on another machine, which has none of the user's files."
                return replace(transcript.summarise(), notes=(note,))
        return transcript.summarise()
