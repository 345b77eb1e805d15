"""The interface of a kernel, which runs Python code, and the record of one execution."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from research_assistant.deadline import Deadline
from research_assistant.redaction import redact
from research_assistant.tools.python.tool_functions import Functions

_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_FENCED = re.compile(r"\s*```(?:python3?|py)?[ \t]*\r?\n(.*?)\s*```\s*", re.DOTALL | re.IGNORECASE)
_LONGEST_ERROR = 700
_NOTE_CHARS = 200

Ending = Literal["finished", "interrupted", "killed", "died"]
"""Variables survive the first two. "killed" is for code that ignored an interrupt."""


def extract_code(code: str) -> str:
    """The code without the Markdown fence that models often put around it."""
    return fenced[1] if (fenced := _FENCED.fullmatch(code)) else code


@dataclass(frozen=True, kw_only=True)
class Execution:
    """The output, error and figures of one piece of code."""

    output: str = ""
    """What it printed, then its last expression."""
    omitted: int = 0
    """How many characters are missing from the middle of `output`."""
    error: str = ""
    images: tuple[bytes, ...] = ()
    """The figures that it showed, as PNG."""
    notes: tuple[str, ...] = ()
    """What the model must know of the files that the code read."""
    ending: Ending = "finished"


class Kernel(Protocol):
    """A Python session that keeps its variables. It is given one call at a time."""

    @property
    def alive(self) -> bool:
        """Whether it can still run code."""

    def wait_until_ready(self, deadline: Deadline) -> None:
        """Return once it can take code, or raise `ToolError`."""

    def execute(self, code: str, deadline: Deadline, tools: Functions | None = None) -> Execution:
        """Run the code, stopping it at the deadline or before a KeyboardInterrupt is passed on."""

    def close(self) -> None:
        """End the session and all that it started."""


class Transcript:
    """One execution's messages in bounded memory. It keeps the start and the end of the output."""

    def __init__(self, max_chars: int, secrets: Sequence[str]) -> None:
        self._max_chars, self._secrets = max_chars, secrets
        self._text = ""
        self._length = 0
        self._error = ""
        self._images: list[bytes] = []

    def add(self, kind: str, content: dict[str, Any]) -> None:
        if kind == "stream":
            self._write(content["text"])
        elif kind == "error":
            self._error = _TERMINAL_CODES.sub("", "\n".join(content["traceback"]))
        elif kind == "omitted":
            self._length += content["characters"]
        elif kind in ("execute_result", "display_data"):
            if png := content["data"].get("image/png"):
                self._images.append(base64.b64decode(png))
            elif text := content["data"].get("text/plain"):
                self._write(f"{text}\n" if self._text[-1:] in ("", "\n") else f"\n{text}\n")

    def summarise(self) -> Execution:
        error = redact(self._error, self._secrets)
        if len(error) > _LONGEST_ERROR:
            half = _LONGEST_ERROR // 2
            error = f"{error[:half]} [… {len(error) - 2 * half:,} characters …] {error[-half:]}"
        budget = max(self._max_chars - len(error) - _NOTE_CHARS, self._max_chars // 4, 2)
        output, omitted = self._text, 0
        if self._length > budget:
            # Whole lines where there are some, since half a number reads as another number.
            head, tail = output[: budget // 2], output[-(budget // 2) :]
            head = head.rpartition("\n")[0] if "\n" in head[budget // 4 :] else head
            tail = tail.partition("\n")[2] if "\n" in tail[: budget // 4] else tail
            output, omitted = f"{head}\n[…]\n{tail}", self._length - len(head) - len(tail)
        return Execution(output=output, omitted=omitted, error=error, images=tuple(self._images))

    def _write(self, text: str) -> None:
        text = _TERMINAL_CODES.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
        text = text.encode(errors="replace").decode()
        # Redact the joined text, because a key can arrive in two pieces.
        joined = redact(self._text + text, self._secrets)
        self._length += len(joined) - len(self._text)
        self._text = joined
        if len(self._text) > 2 * self._max_chars:
            self._text = self._text[: self._max_chars] + self._text[-self._max_chars :]
