"""What the model is told of changes since the conversation's earlier turns."""

from collections.abc import Collection, Sequence

from research_assistant.agents.briefing import find_database
from research_assistant.agents.conversation import Conversation
from research_assistant.results import DATABASE
from research_assistant.tools.base import ResearchTool
from research_assistant.tools.journal import Journal
from research_assistant.tools.python.tool import PythonTool

_NAMED = 10


def describe_changes(
    conversation: Conversation, journal: Journal, tools: Collection[ResearchTool]
) -> str:
    """A note to put before the question; empty if all is as the earlier turns left it.

    Each change is told in every turn, until the file is read again or Python is run.
    """
    if not tools:
        return ""
    changed, notes = journal.find_changed(conversation.versions, find_database(tools)), []
    if files := [name for name in changed if not name.startswith(DATABASE)]:
        notes.append(
            f"{_list_names(files)} changed after an earlier turn. Earlier results and variables "
            "from there are out of date, so read the new content."
        )
    if len(files) < len(changed):
        notes.append(
            "The database changed after an earlier turn. Earlier results from there are out of "
            "date, so query it again."
        )
    python = next((tool for tool in tools if isinstance(tool, PythonTool)), None)
    if python and conversation.last_kernel is not None:
        notes += _describe_python(python, conversation.last_kernel)
    return f"Note: {' '.join(notes)}\n\n" if notes else ""


def _describe_python(python: PythonTool, last_kernel: int) -> list[str]:
    notes = []
    if python.kernel_id != last_kernel:
        notes.append(
            "Python has restarted, with a new kernel: the variables and imports of earlier turns "
            "are gone."
        )
    if frames := python.list_unloaded_frames():
        notes.append(
            f"{_list_names(frames)}: attached anew, and so without any change that earlier code "
            "made. Repeat those that are needed."
        )
    return notes


def _list_names(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if names[_NAMED:] else ""
    return ", ".join(f"`{name}`" for name in names[:_NAMED]) + more
