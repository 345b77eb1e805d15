"""The `%%research` cell magic, and which assistant it asks."""

import keyword
import sys
import weakref
from itertools import count
from typing import Any, Protocol

from research_assistant.errors import ResearchAssistantError
from research_assistant.results import Answer

_USAGE = "Write `%%research [--style STYLE] [VARIABLE]`, and the question on the lines below."
_NO_ASSISTANT = (
    "`%%research` has no open assistant to ask. "
    "Make one in an earlier cell: assistant = ResearchAssistant(...)"
)


class Asker(Protocol):
    """The part of an assistant that the magic needs."""

    def ask(self, question: str, style: str | None = None) -> Answer: ...


_open: weakref.WeakValueDictionary[int, Asker] = weakref.WeakValueDictionary()
_serials = count()


def enrol(assistant: Asker) -> int:
    """Make this the assistant that the magic asks. Return the number to pass to `withdraw`."""
    serial = next(_serials)
    _open[serial] = assistant
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    if shell and not shell.find_cell_magic("research"):
        register(shell)
    return serial


def withdraw(serial: int) -> None:
    _open.pop(serial, None)


def register(shell: Any) -> None:
    from IPython.core.error import UsageError
    from IPython.core.magic import no_var_expand

    def research(line: str, cell: str) -> Answer:
        """Ask the newest open ResearchAssistant the question in this cell.

        %%research [--style STYLE] [VARIABLE]

        The Answer is the cell's result, and is also kept in VARIABLE.
        """
        try:
            style, variable = _read_line(line)
            if not (assistants := dict(_open)):
                raise ResearchAssistantError(_NO_ASSISTANT)
            answer = assistants[max(assistants)].ask(cell.strip(), style)
        except ResearchAssistantError as error:
            raise UsageError(str(error)) from None
        if variable:
            shell.user_ns[variable] = answer
        return answer

    shell.register_magic_function(no_var_expand(research), "cell", "research")


def _read_line(line: str) -> tuple[str | None, str | None]:
    words, style = line.replace("--style=", "--style ").split(), None
    if "--style" in words[:-1]:
        at = words.index("--style")
        style, words = words[at + 1], words[:at] + words[at + 2 :]
    if words[1:] or any(not word.isidentifier() or keyword.iskeyword(word) for word in words):
        raise ResearchAssistantError(f"`{' '.join(words)}` is not a variable's name. {_USAGE}")
    return style, words[0] if words else None
